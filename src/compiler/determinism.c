// Deterministic mode: atomic updates come out the same on every run.
//
// A kernel keeps its threads where their order makes no difference. Otherwise it gets the result of threads
// that run one after another: on the CPU side by side all the same where each world updates slices of its
// own, and where the sums can be recorded, to be added up in order. gpu_determinism.c has the ways of a GPU.
#include "compiler/stages.h"

bool updates_show_order(const pipeline *p, const kernel_facts *facts, uint32_t m) {
    const memory_facts *memory = &facts->memories[m];
    bool keep_apart = !p->form->variant.general && memory->exclusive && p->program->block_dim <= 1;
    bool is_log = m && (int)m == p->program->signature->log_memory;
    return memory->updated && !is_log && !only_sums_integers(memory) && !keep_apart;
}

// Nothing reads what the sums go to, and in all else threads provably keep apart.
static bool can_record_sums(const pipeline *p, const kernel_facts *facts) {
    if (p->form->variant.general || p->program->block_dim || has_log(p) || threads_are_ordered(p->threads) ||
        facts->reads_unknown || facts->writes_unknown)
        return false;
    for (const memory_facts *memory = facts->memories; memory < facts->memories + facts->memory_count;
         memory++) {
        if ((memory->stored || memory->updated) && !memory->exclusive && !memory->only_sums) return false;
    }
    return true;
}

void make_deterministic(pipeline *p, const access_summary *summary) {
    kernel_facts *facts = summary->facts;
    facts->serial = facts->writes_unknown && summary->program->main->summary.has_atomics;
    bool by_world = !facts->serial && !has_log(p), by_list = by_world;
    for (uint32_t m = 0; m < facts->memory_count; m++) {
        if (!updates_show_order(p, facts, m)) continue;
        facts->serial = true;
        by_world &= facts->memories[m].is_by_world;
        by_list &= facts->memories[m].is_by_world || facts->memories[m].is_by_list;
    }
    if (!facts->serial) return;
    if (p->form->target.is_gpu) {
        make_deterministic_on_gpu(p, summary);
    } else if (!by_world && can_record_sums(p, facts)) {
        facts->records_sums = true;
        override_order(p->threads, false);
    } else {
        order_within_slices(p->threads, by_world, by_list);
    }
}
