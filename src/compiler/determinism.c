// Deterministic mode: atomic updates take effect as if the threads ran one after another.
//
// A kernel keeps its threads where that makes no difference. On the CPU it also does where each world updates
// slices of its own, and where the sums can be recorded, to be added up in order. Otherwise it has one
// thread.
#include "compiler/stages.h"

// Sums of integers, and updates of elements that one thread has to itself, come out the same in any order.
static bool shows_order(const pipeline *p, const access_summary *summary, uint32_t m) {
    const memory_facts *memory = &summary->facts->memories[m];
    bool commutes = memory->only_sums && !scalar_is_float(memory->sum_type);
    bool keep_apart = !p->form->variant.general && memory->exclusive && summary->program->block_dim <= 1;
    bool is_log = m && (int)m == summary->program->signature->log_memory;
    return memory->updated && !is_log && !commutes && !keep_apart;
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

static void check_for_one_gpu_thread(const pipeline *p) {
    if (p->program->block_dim > 1) {
        arena_throw(
            p->arena,
            FAIL(WEFT_UNIMPLEMENTED,
                 "on a GPU, Weft cannot make the atomic updates of a kernel with tiles deterministic"));
    }
    if (p->program->uses[IR_NATIVE]) {
        arena_throw(
            p->arena,
            FAIL(WEFT_UNIMPLEMENTED,
                 "a deterministic kernel with atomic updates runs on one GPU thread, so it cannot call a "
                 "native function, which may count on the rest of its block"));
    }
}

void make_deterministic(pipeline *p, const access_summary *summary) {
    kernel_facts *facts = summary->facts;
    facts->serial = facts->writes_unknown && summary->program->main->summary.has_atomics;
    bool by_world = !facts->serial && !has_log(p), by_list = by_world;
    for (uint32_t m = 0; m < facts->memory_count; m++) {
        if (!shows_order(p, summary, m)) continue;
        facts->serial = true;
        by_world &= facts->memories[m].is_by_world;
        by_list &= facts->memories[m].is_by_world || facts->memories[m].is_by_list;
    }
    if (!facts->serial) return;
    if (p->form->target.is_gpu) {
        check_for_one_gpu_thread(p);
        override_order(p->threads, true);
    } else if (!by_world && can_record_sums(p, facts)) {
        facts->records_sums = true;
        override_order(p->threads, false);
    } else {
        order_within_slices(p->threads, by_world, by_list);
    }
}
