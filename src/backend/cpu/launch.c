// Runs a launch on the pool, and decides how its atomic operations are done.
//
// Generated code updates a memory plainly if the launch marks it as unshared, and atomically otherwise. A
// memory is unshared on one thread, where threads provably keep apart, and where each worker sums into a copy
// of its own.
#include "backend/cpu/cpu.h"
#include "backend/cpu/printing.h"
#include "backend/cpu/schedule.h"
#include "backend/cpu/trials.h"
#include "base/pool.h"

#include <stdio.h>

// In units of about a cycle.
enum {
    CHUNK_WORK = 10000,
    SHORT_SHARE_WORK = 160000,
    ATOMIC_COST = 25,
    BYTES_PER_COST = 4, // zeroing a private copy and adding it up
};
static const size_t MOST_PRIVATE_BYTES = (size_t)1 << 30, MOST_KEPT_BYTES = (size_t)256 << 20;

typedef struct run {
    const launch_job *job;
    const schedule *plan;
    printout *printouts; // for each worker; NULL if prints go straight out
    int64_t first, end;  // units
    int threads;
    bool *is_private;                  // for each memory
    char *arguments[WEFT_MAX_THREADS]; // each worker's block, and behind it its private copies
    const char *shared_arguments;      // for a worker that has none
    size_t private_bytes;
} run;

static array_slot *slot_in(char *arguments, const launch_job *job, uint32_t memory) {
    return (array_slot *)(arguments + job->memories[memory].slot_offset_bytes);
}

static void set_unshared(char *arguments, const launch_job *job, uint32_t memory, uint32_t unshared) {
    memcpy(arguments + job->memories[memory].slot_offset_bytes + offsetof(array_slot, unshared) +
               sizeof unshared * (size_t)role_of_memory((int)memory),
           &unshared, sizeof unshared);
}

static char **address_in(char *arguments, const launch_job *job, uint32_t memory) {
    return (char **)slot_in(arguments, job, memory) + role_of_memory((int)memory);
}

// The block of a job is set for one thread.
void cpu_prepare(launch_job *job) {
    ((launch_grid *)job->arguments)->block_dim = job->block_dim;
    ((launch_grid *)job->arguments)->print = (uintptr_t)kernel_print;
    for (uint32_t m = 0; m < job->facts->memory_count; m++) set_unshared(job->arguments, job, m, true);
}

// ---- Private copies

// Fresh pages cost more than the work in them, so each worker's block is kept, all zeros, for the next
// launch.
typedef struct spare_block {
    size_t size_bytes;
    _Alignas(16) char data[];
} spare_block;
static _Atomic(spare_block *) spare_blocks[WEFT_MAX_THREADS];

static char *take_block(int worker, size_t size_bytes) {
    spare_block *block = atomic_exchange(&spare_blocks[worker], NULL);
    if (block && block->size_bytes >= size_bytes) return block->data;
    free(block);
    block = calloc(1, sizeof *block + size_bytes);
    if (block) block->size_bytes = size_bytes;
    return block ? block->data : NULL;
}

static void give_back_block(const run *r, int worker) {
    if (!r->arguments[worker]) return;
    spare_block *block = (spare_block *)(r->arguments[worker] - offsetof(spare_block, data));
    memset(block->data, 0, r->job->argument_bytes);
    bool is_kept = block->size_bytes * (size_t)pool_size() <= MOST_KEPT_BYTES;
    free(is_kept ? atomic_exchange(&spare_blocks[worker], block) : block);
}

static char *make_private_block(const run *r, int worker) {
    const launch_job *job = r->job;
    size_t used = round_up(job->argument_bytes, 64);
    char *block = take_block(worker, used + r->private_bytes);
    if (!block) return NULL;
    memcpy(block, r->shared_arguments, job->argument_bytes);
    for (uint32_t m = 0; m < job->facts->memory_count; m++) {
        if (!r->is_private[m]) continue;
        *address_in(block, job, m) = block + used;
        set_unshared(block, job, m, true);
        used += round_up(job->memories[m].size_bytes, 64);
    }
    return block;
}

typedef struct merge {
    run *run;
    uint32_t memory;
} merge;

// An element that got nothing is left alone: it may be another field of a struct, or -0.0.
#define ADD_COPY(type)                                                                                       \
    {                                                                                                        \
        typedef type numbers __attribute__((vector_size(sizeof(piece))));                                    \
        piece kept = (piece)((numbers)part == 0);                                                            \
        return (kept & old) | (~kept & (piece)((numbers)old + (numbers)part));                               \
    }

typedef uint64_t piece __attribute__((vector_size(16)));

static inline piece added(weft_scalar type, piece old, piece part) {
    switch (type) {
    case WEFT_FLOAT32: ADD_COPY(float)
    case WEFT_FLOAT64: ADD_COPY(double)
    case WEFT_INT32:
    case WEFT_UINT32: ADD_COPY(uint32_t)
    default: return old + part;
    }
}

// Leaves the copy as zeros.
static inline void merge_piece(weft_scalar type, char *target, char *copy, size_t size_bytes) {
    piece part = {0}, old = {0};
    memcpy(&part, copy, size_bytes);
    if (!(part[0] | part[1])) return;
    memcpy(&old, target, size_bytes);
    old = added(type, old, part);
    memcpy(target, &old, size_bytes);
    memset(copy, 0, size_bytes);
}

static void merge_range(void *context, int worker, int64_t begin, int64_t end) {
    enum { PIECE_BYTES = sizeof(piece) };
    (void)worker;
    const merge *task = context;
    const launch_job *job = task->run->job;
    char *target = job->memories[task->memory].data;
    weft_scalar type = job->facts->memories[task->memory].sum_type;
    for (int w = 1; w < task->run->threads; w++) {
        char *copy = *address_in(task->run->arguments[w], job, task->memory);
        int64_t at = begin;
        for (; at + PIECE_BYTES <= end; at += PIECE_BYTES)
            merge_piece(type, target + at, copy + at, PIECE_BYTES);
        merge_piece(type, target + at, copy + at, (size_t)(end - at));
    }
}

// ---- Launching

static void run_chunk(void *context, int worker, int64_t begin, int64_t end) {
    run *r = context;
    printout *outer = r->printouts ? hold_prints(&r->printouts[worker]) : NULL;
    run_units(r->job, r->plan, worker, r->arguments[worker] ? r->arguments[worker] : r->shared_arguments,
              r->first + begin, r->first + end);
    if (r->printouts) hold_prints(outer);
}

// Chooses the private memories, and returns what sharing will cost one thread.
static double plan_sharing(run *r, char *shared_arguments, double items) {
    const launch_job *job = r->job;
    double cost = 0;
    for (uint32_t m = 0; m < job->facts->memory_count; m++) {
        const memory_facts *facts = &job->facts->memories[m];
        size_t bytes = job->memories[m].size_bytes;
        if (!facts->updated || !job->memories[m].data || (facts->exclusive && !job->general)) continue;
        // A private copy of such a memory would also round otherwise than deterministic mode promises.
        if (r->plan->has_whole_worlds &&
            (facts->is_by_world || (facts->is_by_list && job->has_listed_worlds)))
            continue;
        double atomic_cost = items * facts->update_count * ATOMIC_COST / r->threads,
               private_cost = (double)bytes / BYTES_PER_COST;
        r->is_private[m] = facts->only_sums && !job->general && job->memories[m].is_dense &&
                           private_cost < atomic_cost &&
                           (r->private_bytes + bytes) * (size_t)r->threads <= MOST_PRIVATE_BYTES;
        // The first worker has the memory itself for its copy.
        set_unshared(shared_arguments, job, m, r->is_private[m]);
        if (r->is_private[m]) r->private_bytes += round_up(bytes, 64);
        cost += r->is_private[m] ? private_cost : atomic_cost;
    }
    return cost;
}

// A piece that another thread takes over has to change caches, which costs more than an uneven finish unless
// the work is long or its length unknown. So a short share is one piece.
static int64_t choose_grain(const run *r, int64_t units, double unit_cost) {
    const kernel_facts *facts = r->job->facts;
    int64_t share = (units - 1) / r->threads + 1;
    bool is_short = !facts->has_loops && unit_cost * (double)share < SHORT_SHARE_WORK;
    // Workers that go through the outer dimensions side by side would share the cache lines of small pieces.
    bool is_whole = is_short || r->plan->outer_count > 1;
    return (int64_t)round_up(is_whole ? (size_t)share : (size_t)(CHUNK_WORK / unit_cost) + 1,
                             (size_t)r->plan->vector_units);
}

// `r` has its job, plan, printouts, units and number of threads.
static void run_threaded(run *r, double unit_cost) {
    enum { MERGE_GRAIN_BYTES = 1 << 16 };
    const launch_job *job = r->job;
    int64_t units = r->end - r->first;
    double work = unit_cost * (double)units,
           items = (double)(units * r->plan->outer_count * r->plan->inner_count);
    char *shared = malloc(job->argument_bytes + job->facts->memory_count);
    bool is_worthwhile = shared;
    if (is_worthwhile) {
        r->shared_arguments = memcpy(shared, job->arguments, job->argument_bytes);
        r->is_private = memset(shared + job->argument_bytes, 0, job->facts->memory_count);
        is_worthwhile = work / r->threads + plan_sharing(r, shared, items) < work;
    }
    for (int w = 1; is_worthwhile && r->private_bytes && w < r->threads; w++) {
        r->arguments[w] = make_private_block(r, w);
        if (!r->arguments[w]) r->threads = w;
    }
    if (is_worthwhile) {
        pool_run_apart(run_chunk, r, units, choose_grain(r, units, unit_cost), r->threads);
        for (uint32_t m = 0; m < job->facts->memory_count; m++) {
            if (r->is_private[m])
                pool_run_apart(merge_range, &(merge){r, m}, (int64_t)job->memories[m].size_bytes,
                               MERGE_GRAIN_BYTES, r->threads);
        }
    } else {
        run_units(job, r->plan, 0, job->arguments, r->first, r->end);
    }
    for (int w = 1; w < r->threads; w++) give_back_block(r, w);
    free(shared);
}

static void run_range(const launch_job *job, const schedule *plan, printout *printouts, int64_t first,
                      int64_t end) {
    const kernel_facts *facts = job->facts;
    // Nothing says how long a loop is, so time a few units.
    double unit_cost = estimate_unit_cost(job, plan);
    int64_t sample = plan->vector_units;
    if (facts->has_loops && end - first > 2 * sample &&
        unit_cost * (double)(end - first) < (double)WORK_PER_WAKING * pool_size()) {
        int64_t start = clock_nanoseconds();
        run_units(job, plan, 0, job->arguments, first, first + sample);
        first += sample;
        unit_cost += (double)((clock_nanoseconds() - start) * CYCLES_PER_NANOSECOND) / (double)sample;
    }
    int threads = (int)min_i64(choose_thread_count(unit_cost * (double)(end - first)), end - first);
    threads = worker_memory_limit(plan->tiles, threads);
    if (threads > 1)
        run_threaded(&(run){job, plan, printouts, first, end, threads}, unit_cost);
    else
        run_units(job, plan, 0, job->arguments, first, end);
}

static void run_launch(const launch_job *job, const schedule *plan, printout *printouts) {
    for (int64_t first = 0, end; first < plan->unit_count; first = end) {
        end = job->has_listed_worlds ? end_of_distinct_worlds(job, first) : plan->unit_count;
        run_range(job, plan, printouts, first, end);
    }
}

static void run_printing(const launch_job *job, const schedule *plan) {
    bool is_in_order = plan->unit_count == 1 && (job->facts->lane_count == 1 || plan->runs_singly);
    printout printouts[WEFT_MAX_THREADS] = {0};
    hold_prints(is_in_order ? NULL : printouts);
    run_launch(job, plan, is_in_order ? NULL : printouts);
    hold_prints(NULL);
    write_prints(printouts, pool_largest_size());
    fflush(stdout);
}

// For the many small launches, which need no plan.
static bool is_brief(const launch_job *job) {
    const launch_grid *grid = (const launch_grid *)job->arguments;
    return !job->ordered && !job->general && !job->facts->prints && !job->facts->has_loops &&
           !job->facts->tile_bytes && grid->total * job->facts->cost < 2 * (int64_t)WORK_PER_HANDOVER;
}

static weft_status launch_on_trial(const launch_job *job) {
    launch_job chosen = trial_choose(job);
    int64_t start = clock_nanoseconds();
    weft_status status = cpu_launch(NULL, NULL, &chosen);
    trial_add_time(job, clock_nanoseconds() - start);
    trial_end_launch(job);
    return status;
}

weft_status cpu_launch(weft_device *device, void *stream, const launch_job *job) {
    (void)device, (void)stream;
    if (job->rival.trial) return launch_on_trial(job);
    if (job->facts->records_sums) return run_recording_sums(job);
    if (is_brief(job)) {
        ((kernel_entry *)*job->entry)(job->arguments, 0, ((const launch_grid *)job->arguments)->total, NULL);
        return WEFT_OK;
    }
    schedule plan = schedule_of(job);
    WEFT_TRY(worker_memory_take(job->facts->tile_bytes, &plan.tiles));
    if (job->facts->prints)
        run_printing(job, &plan);
    else
        run_launch(job, &plan, NULL);
    worker_memory_give_back(plan.tiles);
    return WEFT_OK;
}
