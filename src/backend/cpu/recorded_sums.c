// Runs a launch whose kernel records its sums.
//
// Workers take chunks of items in the order of the launch, and run them side by side. Each then waits for its
// *turn*, which comes when the sums of all earlier chunks are in memory, and applies its own. So the result
// is that of one thread, for any number of them.
#include "backend/cpu/cpu.h"
#include "backend/cpu/schedule.h"
#include "base/pool.h"

#include <sched.h>

enum { BUFFER_BYTES = 256 << 10, ALIGNMENT = 64, SCALAR_RECORD_BYTES = 24 };

typedef struct recording {
    const launch_job *job;
    worker_memory *memory; // for each worker, its argument block and its buffer
    size_t buffer_bytes;
    int64_t total, chunk_items, chunk_count;
    _Alignas(ALIGNMENT) _Atomic int64_t next_chunk;
    _Alignas(ALIGNMENT) _Atomic int64_t turn;
} recording;

typedef struct recorder {
    sum_records records;
    recording *launch;
    char *arguments, *buffer;
    int64_t chunk;
} recorder;

// Every earlier chunk is in the hands of a worker that is running.
static void flush(sum_records *records) {
    enum { SPINS_PER_YIELD = 1024 };
    recorder *r = (recorder *)records;
    for (unsigned spins = 1; r->launch->turn != r->chunk; spins++) {
        pool_relax();
        if (spins % SPINS_PER_YIELD == 0) sched_yield();
    }
    if (records->apply) records->apply(r->arguments, r->buffer, records->next);
    records->next = r->buffer;
}

// An adjoint descends. Vector code does so as it applies its records, which therefore have to fit the buffer.
static void run_chunk(const recorder *r) {
    const recording *launch = r->launch;
    const launch_job *job = launch->job;
    kernel_entry *entry = (kernel_entry *)*job->entry;
    int64_t begin = r->chunk * launch->chunk_items, end = min_i64(begin + launch->chunk_items, launch->total);
    if (!job->adjoint) {
        entry(r->arguments, begin, end, NULL);
    } else if (job->facts->lane_count > 1) {
        entry(r->arguments, launch->total - end, launch->total - begin, NULL);
    } else {
        for (int64_t done = begin; done < end; done++)
            entry(r->arguments, launch->total - done - 1, launch->total - done, NULL);
    }
}

static void work(void *context, int worker, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    recording *launch = context;
    const launch_job *job = launch->job;
    char *buffer = worker_memory_of(launch->memory, worker);
    recorder r = {
        {buffer, buffer + launch->buffer_bytes, flush}, launch, buffer + launch->buffer_bytes, buffer};
    memcpy(r.arguments, job->arguments, job->argument_bytes);
    ((launch_grid *)r.arguments)->records = (uintptr_t)&r.records;
    while ((r.chunk = launch->next_chunk++) < launch->chunk_count) {
        run_chunk(&r);
        flush(&r.records);
        launch->turn++;
    }
}

// As many as are sure to fit the buffer, or in scalar code are likely to. A row of the launch may end in a
// vector with one lane, and code from a bundle may have half the lanes.
static int64_t count_chunk_items(const launch_job *job, size_t buffer_bytes) {
    const kernel_facts *facts = job->facts;
    if (facts->lane_count > 1) {
        int64_t row_items = ((const launch_grid *)job->arguments)->extent[facts->lane_dimension];
        return ((int64_t)(buffer_bytes / facts->record_bytes) - 2) *
               min_i64(facts->lane_count / 2, row_items) / 2;
    }
    int64_t sum_count = 1;
    for (uint32_t m = 0; m < facts->memory_count; m++) sum_count += facts->memories[m].update_count;
    return (int64_t)buffer_bytes / SCALAR_RECORD_BYTES / sum_count / 2 + 1;
}

weft_status run_recording_sums(const launch_job *job) {
    enum { FEWEST_RECORDS = 8, CHUNKS_PER_THREAD = 4 };
    recording launch = {job, .total = ((const launch_grid *)job->arguments)->total};
    launch.buffer_bytes = (size_t)max_i64(BUFFER_BYTES, FEWEST_RECORDS * (int64_t)job->facts->record_bytes);
    WEFT_TRY(worker_memory_take(launch.buffer_bytes + job->argument_bytes, &launch.memory));
    schedule plan = schedule_of(job);
    int threads = choose_thread_count(estimate_unit_cost(job, &plan) * (double)plan.unit_count);
    threads = worker_memory_limit(launch.memory, threads);
    size_t share = round_up((size_t)(launch.total / threads / CHUNKS_PER_THREAD + 1), job->facts->lane_count);
    launch.chunk_items = min_i64(count_chunk_items(job, launch.buffer_bytes), (int64_t)share);
    launch.chunk_count = (launch.total - 1) / launch.chunk_items + 1;
    pool_run_apart(work, &launch, threads, 1, threads);
    worker_memory_give_back(launch.memory);
    return WEFT_OK;
}
