// Each phase is a launch of the kernel's one entry, which the grid tells what to do:
//
//     zero the cells -> count -> scan the threads -> scan the chunks -> the kernel's own work -> fold the
//     bins
//
// All choices here follow from the arguments alone, so equal launches give equal bits.
#include "runtime/launches/phases.h"

enum { WARP = 32 };
// A slot counts cells in 32 bits.
static const uint64_t MOST_CELL_BYTES = (uint64_t)16 << 30;

static uint32_t *first_cell_of(char *arguments, const weft_command *c, int memory) {
    char *slot = arguments + slot_at(c, slot_of_memory(memory))->offset_bytes;
    return (uint32_t *)(slot + offsetof(array_slot, first_cell)) + role_of_memory(memory);
}

// ---- Planning

static uint64_t bins_per_scalar(const memory_facts *facts) {
    return facts->sum_type == WEFT_FLOAT64 ? BINS_PER_DOUBLE : BINS_PER_FLOAT;
}

// Bins are for each scalar from the lowest address of the view to its highest. A gradient lies as its values
// do. Gives the number of cells, of which `*out_before` are in front of the first element's.
static uint64_t count_bins(const weft_command *c, int memory, uint64_t *out_before) {
    const memory_facts *facts = &c->job.facts->memories[memory];
    const weft_array *values = c->slots[slot_of_memory(memory)].values;
    if (!values || !c->memories[memory].data || !view_size(&values->view)) return 0;
    size_t size_bytes, scalar_size = scalar_bytes(facts->sum_type);
    const char *low = view_extent(&values->view, &size_bytes);
    *out_before = (uint64_t)(values->view.data - low) / scalar_size * bins_per_scalar(facts);
    return size_bytes / scalar_size * bins_per_scalar(facts);
}

// Cell 0 stays unused, so that it can stand for none.
static void give_cells(weft_command *c, bool to_bins, bool to_counters) {
    phase_plan *plan = &c->phases;
    uint64_t next = 1, total = (uint64_t)grid_of(c)->total;
    plan->most_sums = 0;
    for (int m = 0; m < memory_count(c); m++) {
        const memory_facts *facts = &c->job.facts->memories[m];
        uint64_t count = 0, before = 0;
        if (facts->is_counter && to_counters) count = 1 + (total + COUNTER_CHUNK - 1) / COUNTER_CHUNK + total;
        if (facts->is_binned && to_bins) {
            count = count_bins(c, m, &before);
            plan->most_sums = max_i64(plan->most_sums, (int64_t)(count / bins_per_scalar(facts)));
        }
        *first_cell_of(c->job.arguments, c, m) = count ? (uint32_t)(next + before) : 0;
        next += count;
    }
    plan->cell_bytes = next > 1 ? next * sizeof(uint64_t) : 0;
}

// Threads that share an index meet even in a memory that is `exclusive`.
static bool repeats_meet(const weft_command *c) {
    for (int m = 0; grid_of(c)->repeat > 1 && m < memory_count(c); m++) {
        const memory_facts *facts = &c->job.facts->memories[m];
        if (facts->updated && !has_cells(facts) && !only_sums_integers(facts)) return true;
    }
    return false;
}

static launch_phase choose_main_phase(const weft_command *c, const overlaps *found) {
    const kernel_facts *facts = c->job.facts;
    // While they count, threads must not miss a write that reaches what they read.
    if (has_counters(facts) && (found->any || grid_of(c)->total > INT32_MAX)) return PHASE_ONE_THREAD;
    if (facts->needs_whole_blocks || (!c->job.ordered && !repeats_meet(c))) return PHASE_ALL_THREADS;
    return c->job.worlds & 1 ? PHASE_WORLDS : PHASE_ONE_THREAD;
}

// A GPU clears and folds about this much in the time that one thread takes for an item without loops.
static bool has_few_items_for_its_cells(const weft_command *c) {
    enum { BYTES_PER_ITEM = 1 << 20, HARMLESS_BYTES = 64 << 20 };
    return !c->job.facts->has_loops && c->phases.cell_bytes > HARMLESS_BYTES &&
           c->phases.cell_bytes / BYTES_PER_ITEM > (uint64_t)grid_of(c)->total;
}

static weft_status check_whole_blocks(const weft_command *c, const overlaps *found) {
    const char *obstacle = NULL;
    if (c->phases.cell_bytes > MOST_CELL_BYTES) obstacle = "the sums would need more than 16 GiB";
    if (c->job.ordered && c->job.adjoint) obstacle = "several of them may store to one element";
    if (repeats_meet(c)) obstacle = "the launch has more dimensions than wp.tid() tells apart";
    if (found->mix_updates) obstacle = "an array that is updated atomically overlaps another";
    if (!obstacle) return WEFT_OK;
    return FAIL(
        WEFT_UNIMPLEMENTED,
        "kernel '%s': deterministic mode has to run the threads one by one where %s, which a GPU cannot "
        "do in a kernel with tiles, or with a native function that counts on the rest of its block",
        c->kernel->function.name, obstacle);
}

weft_status plan_phases(weft_command *c, const overlaps *found) {
    phase_plan *plan = &c->phases;
    *plan = (phase_plan){.main = choose_main_phase(c, found), .folds_apart = found->any};
    give_cells(c, true, plan->main == PHASE_ALL_THREADS);
    if (c->job.facts->needs_whole_blocks) return check_whole_blocks(c, found);
    if (plan->cell_bytes > MOST_CELL_BYTES || found->mix_updates || has_few_items_for_its_cells(c)) {
        plan->main = PHASE_ONE_THREAD;
        give_cells(c, false, false);
    }
    return WEFT_OK;
}

// ---- Submitting

typedef struct phase_runner {
    const queue *q;
    const weft_command *c;
    submit_launch_function *submit;
    launch_job job; // with arguments of its own
    uint64_t cells;
} phase_runner;

// Starts from the command's job again.
static launch_grid *begin_phase(phase_runner *r, launch_phase phase) {
    char *arguments = r->job.arguments;
    r->job = r->c->job;
    r->job.arguments = memcpy(arguments, r->c->job.arguments, r->job.argument_bytes);
    launch_grid *grid = (launch_grid *)arguments;
    grid->phase = phase;
    grid->cells = r->cells;
    return grid;
}

static weft_status submit_helper(phase_runner *r, const char *name) {
    return r->submit(r->q, &(device_command){COMMAND_LAUNCH, name, true, .launch = &r->job});
}

static int blocks_for(int64_t threads, int64_t block_dim) {
    return (int)min_i64((threads - 1) / block_dim + 1, INT32_MAX);
}

static weft_status submit_scan(phase_runner *r, launch_phase phase, int64_t warp_count) {
    r->job.block_dim = begin_phase(r, phase)->block_dim = WARP;
    r->job.max_blocks = (int)warp_count;
    return submit_helper(r, "scan_counters");
}

static weft_status prepare_counters(phase_runner *r) {
    int64_t total = begin_phase(r, PHASE_COUNT)->total;
    r->job.max_blocks = 0;
    WEFT_TRY(submit_helper(r, "count_slots"));
    WEFT_TRY(submit_scan(r, PHASE_SCAN_THREADS, blocks_for(total, COUNTER_CHUNK)));
    return submit_scan(r, PHASE_SCAN_CHUNKS, 1);
}

static weft_status submit_main(phase_runner *r, bool scans) {
    launch_phase phase = r->c->phases.main;
    const launch_grid *grid = begin_phase(r, phase);
    const weft_function *f = &r->c->kernel->function;
    if (scans) r->job.max_blocks = 0;
    if (phase != PHASE_ALL_THREADS)
        r->job.max_blocks = blocks_for(phase == PHASE_WORLDS ? grid->extent[0] : 1, grid->block_dim);
    return r->submit(r->q, &(device_command){COMMAND_LAUNCH, f->name, f->is_builtin, .launch = &r->job});
}

// Folds the bins of one memory, or with NO_MEMORY of all.
static weft_status submit_fold(phase_runner *r, int memory) {
    enum { MOST_THREADS = 1 << 24 };
    launch_grid *grid = begin_phase(r, PHASE_FOLD);
    for (int m = 0; memory != NO_MEMORY && m < memory_count(r->c); m++) {
        if (m != memory) *first_cell_of(r->job.arguments, r->c, m) = 0;
    }
    int64_t threads_per_item = max_i64(r->job.facts->block_dim, 1);
    grid->total = blocks_for(min_i64(r->c->phases.most_sums, MOST_THREADS), threads_per_item);
    grid->repeat = 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) grid->extent[d] = d ? 1 : (uint32_t)grid->total;
    if (!r->job.facts->block_dim) r->job.block_dim = grid->block_dim = DEFAULT_BLOCK_DIM;
    r->job.max_blocks = 0;
    return submit_helper(r, "fold_sums");
}

static weft_status submit_all(phase_runner *r) {
    const weft_command *c = r->c;
    bool scans = has_counters(c->job.facts) && c->phases.main == PHASE_ALL_THREADS;
    if (scans) WEFT_TRY(prepare_counters(r));
    WEFT_TRY(submit_main(r, scans));
    if (!c->phases.folds_apart) return c->phases.most_sums ? submit_fold(r, NO_MEMORY) : WEFT_OK;
    for (int m = 0; m < memory_count(c); m++) {
        if (*first_cell_of(c->job.arguments, c, m)) WEFT_TRY(submit_fold(r, m));
    }
    return WEFT_OK;
}

weft_status submit_phases(const queue *q, const weft_command *c, submit_launch_function *submit) {
    buffer *cells = NULL;
    if (c->phases.cell_bytes) {
        weft_memory_kind kind = c->device->info.has_pool ? WEFT_MEMORY_POOLED : WEFT_MEMORY_UNKNOWN;
        WEFT_TRY(buffer_create(c->device, kind, c->phases.cell_bytes, CONTENTS_ZEROS, &cells));
    }
    phase_runner r = {q, c, submit, .job.arguments = malloc(c->job.argument_bytes),
                      .cells = cells ? (uintptr_t)cells->data : 0};
    weft_status status = r.job.arguments ? submit_all(&r) : OUT_OF_MEMORY();
    free(r.job.arguments);
    buffer_release(cells);
    return status;
}
