#include "backend/cpu/schedule.h"

#include "base/pool.h"

// For an ordered job. Lanes lie along one dimension, and code ascends, but within the worlds of its lanes.
static void keep_order(const launch_job *job, schedule *plan) {
    const kernel_facts *facts = job->facts;
    unsigned worlds = job->worlds | job->has_listed_worlds;
    plan->descends = job->adjoint;
    bool shows_in_lanes = facts->lane_count > 1 && !(worlds & 1u << facts->lane_dimension);
    plan->runs_singly =
        !facts->has_world_lanes && (shows_in_lanes || (plan->descends && plan->inner_count > 1));
}

schedule schedule_by_worlds(const launch_job *job) {
    const launch_grid *grid = (const launch_grid *)job->arguments;
    schedule plan = {.outer_count = 1,
                     .unit_count = grid->extent[0],
                     .inner_count = grid->total / grid->extent[0],
                     .has_whole_worlds = true};
    plan.vector_units = job->facts->has_world_lanes || plan.inner_count == 1 ? job->facts->lane_count : 1;
    if (job->ordered) keep_order(job, &plan);
    return plan;
}

// Workers that have whole worlds update their slices of an array plainly.
static bool prefers_whole_worlds(const launch_job *job) {
    enum { WORLDS_PER_THREAD = 4 };
    if (job->has_listed_worlds) return true;
    if (job->facts->has_world_lanes) return job_has_worlds(job);
    if (job->general || job->facts->waits || !job_has_worlds(job) ||
        ((const launch_grid *)job->arguments)->extent[0] < WORLDS_PER_THREAD * (uint32_t)pool_size())
        return false;
    for (uint32_t m = 0; m < job->facts->memory_count; m++) {
        const memory_facts *memory = &job->facts->memories[m];
        if (memory->updated && memory->is_by_world && !memory->exclusive) return true;
    }
    return false;
}

schedule schedule_of(const launch_job *job) {
    const launch_grid *grid = (const launch_grid *)job->arguments;
    if (prefers_whole_worlds(job)) return schedule_by_worlds(job);
    if (!job->ordered)
        return (schedule){.outer_count = 1,
                          .unit_count = grid->total,
                          .inner_count = 1,
                          .vector_units = job->facts->lane_count};

    // A bundle may have no other code than that with worlds in its lanes, which then takes one at a time.
    if (job->facts->has_world_lanes)
        return (schedule){
            1, 1, grid->total, .vector_units = 1, .runs_singly = true, .descends = job->adjoint};

    // Of the stretches of dimensions that tell worlds apart, the one with the most.
    schedule plan = {.outer_count = 1, .unit_count = 1};
    int64_t outer_count = 1, unit_count = 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        unit_count *= grid->extent[d];
        if (!(job->worlds & 1u << d)) outer_count *= unit_count, unit_count = 1;
        if (unit_count > plan.unit_count) plan.outer_count = outer_count, plan.unit_count = unit_count;
    }
    plan.inner_count = grid->total / plan.outer_count / plan.unit_count;
    plan.has_whole_worlds = plan.outer_count == 1 && plan.unit_count == grid->extent[0];
    plan.vector_units = plan.inner_count == 1 ? job->facts->lane_count : 1;
    keep_order(job, &plan);
    return plan;
}

// Worlds whose numbers are far apart may share a bit, which only ends a stretch early. A negative number
// counts from the end of an array, and so may be any world. A thread past the end of the list cannot read it.
int64_t end_of_distinct_worlds(const launch_job *job, int64_t first) {
    enum { WORDS = 256 };
    const launch_memory *list = &job->memories[job->facts->world_list - 1];
    const array_slot *slot = (const array_slot *)(job->arguments + list->slot_offset_bytes);
    int64_t count = ((const launch_grid *)job->arguments)->extent[0],
            listed = min_i64(count, slot->dims[0].extent);
    uint64_t seen[WORDS] = {0};
    for (int64_t at = first; at < listed; at++) {
        int32_t world;
        memcpy(&world, list->data + at * slot->dims[0].stride_bytes, sizeof world);
        if (world < 0) return max_i64(at, first + 1);
        uint64_t *word = &seen[world / 64 % WORDS], bit = (uint64_t)1 << world % 64;
        if (*word & bit) return at;
        *word |= bit;
    }
    return count;
}

// Lanes do not speed up memory, so a vector counts as a few.
double estimate_unit_cost(const launch_job *job, const schedule *plan) {
    enum { MOST_GAIN_FROM_LANES = 4 };
    int64_t gain = plan->runs_singly ? 1 : min_i64((job->facts->lane_count + 1) / 2, MOST_GAIN_FROM_LANES);
    return (double)job->facts->cost * (double)(plan->outer_count * plan->inner_count) / (double)gain;
}

int choose_thread_count(double work) {
    if (work < 2 * WORK_PER_HANDOVER) return 1;
    enum { WORK_PER_HANDOVER_NANOSECOND = 45 }; // the job's arguments and its end take several more handovers
    int64_t handover =
        max_i64(WORK_PER_HANDOVER, (int64_t)pool_handover_nanoseconds() * WORK_PER_HANDOVER_NANOSECOND);
    double threads = work / (double)(pool_is_awake() ? min_i64(handover, WORK_PER_WAKING) : WORK_PER_WAKING);
    return threads < pool_size() ? (int)max_i64((int64_t)threads, 1) : pool_size();
}

static void run_items(const launch_job *job, const schedule *plan, char *tiles, const char *arguments,
                      int64_t begin, int64_t end) {
    kernel_entry *entry = (kernel_entry *)*job->entry;
    const launch_grid *grid = (const launch_grid *)job->arguments;
    if (grid->repeat == 1 && !plan->runs_singly) {
        entry(arguments, begin, end, tiles);
        return;
    }
    int64_t step = job->facts->has_world_lanes ? grid->total / grid->extent[0] : 1;
    for (int64_t done = 0; done < end - begin; done += step) {
        int64_t index = (plan->descends ? end - step - done : begin + done) / grid->repeat;
        entry(arguments, index, index + step, tiles);
    }
}

void run_units(const launch_job *job, const schedule *plan, int worker, const char *arguments, int64_t begin,
               int64_t end) {
    for (int64_t done = 0; done < plan->outer_count; done++) {
        int64_t first = (plan->descends ? plan->outer_count - 1 - done : done) * plan->unit_count;
        run_items(job, plan, worker_memory_of(plan->tiles, worker), arguments,
                  (first + begin) * plan->inner_count, (first + end) * plan->inner_count);
    }
}
