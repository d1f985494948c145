#include "backend/cpu/schedule.h"

schedule schedule_of(const launch_job *job) {
    const launch_grid *grid = (const launch_grid *)job->arguments;
    if (!job->ordered) return (schedule){.outer_count = 1, .unit_count = grid->total, .inner_count = 1};

    // Of the stretches of dimensions that tell worlds apart, the one with the most.
    schedule plan = {.outer_count = 1, .unit_count = 1, .descends = job->adjoint};
    int64_t outer_count = 1, unit_count = 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        unit_count *= grid->extent[d];
        if (!(job->worlds & 1u << d)) outer_count *= unit_count, unit_count = 1;
        if (unit_count > plan.unit_count) plan.outer_count = outer_count, plan.unit_count = unit_count;
    }
    plan.inner_count = grid->total / plan.outer_count / plan.unit_count;
    // Lanes lie along the last dimension that the kernel asks for, and code ascends.
    bool shows_in_lanes = job->facts->lane_count > 1 && !(job->worlds & 1u << job->facts->lane_dimension);
    plan.runs_singly = shows_in_lanes || (plan.descends && plan.inner_count > 1);
    return plan;
}

static void run_items(const launch_job *job, const schedule *plan, const char *arguments, int64_t begin,
                      int64_t end) {
    kernel_entry *entry = (kernel_entry *)job->entry;
    int64_t repeat = ((const launch_grid *)job->arguments)->repeat;
    if (repeat == 1 && !plan->runs_singly) {
        entry(arguments, begin, end, plan->tiles);
        return;
    }
    for (int64_t done = 0; done < end - begin; done++) {
        int64_t index = (plan->descends ? end - 1 - done : begin + done) / repeat;
        entry(arguments, index, index + 1, plan->tiles);
    }
}

void run_units(const launch_job *job, const schedule *plan, const char *arguments, int64_t begin,
               int64_t end) {
    for (int64_t done = 0; done < plan->outer_count; done++) {
        int64_t first = (plan->descends ? plan->outer_count - 1 - done : done) * plan->unit_count;
        run_items(job, plan, arguments, (first + begin) * plan->inner_count,
                  (first + end) * plan->inner_count);
    }
}
