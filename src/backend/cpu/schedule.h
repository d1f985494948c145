// Cuts a launch into units that can run side by side, and runs some of them in the order that the launch
// needs.
//
// A unit is one item if the order does not show. Otherwise it is a world: all items that have the same
// indices in some neighbouring dimensions. With the dimensions (step, world, body), a worker that has worlds
// 3 to 5 runs their bodies for step 0, then for step 1, and so on.
#ifndef WEFT_BACKEND_CPU_SCHEDULE_H
#define WEFT_BACKEND_CPU_SCHEDULE_H

#include "backend/cpu/worker_memory.h"
#include "backend/kernels.h"

// Work is counted in units of about a cycle.
enum {
    WORK_PER_WAKING = 40000,   // below this, waking a thread costs more than it saves
    WORK_PER_HANDOVER = 12000, // the same, at least, for one that is still spinning after an earlier launch
    CYCLES_PER_NANOSECOND = 3,
};

typedef void kernel_entry(const char *arguments, int64_t begin, int64_t end, char *tiles);

// Item (outer * unit_count + unit) * inner_count + inner.
typedef struct schedule {
    int64_t outer_count, unit_count, inner_count;
    int64_t vector_units;  // that fill the lanes of a vector
    bool has_whole_worlds; // a unit is one index in the first dimension
    bool runs_singly;      // even neighbours within a row have to run one after another
    bool descends;
    worker_memory *tiles;
} schedule;

schedule schedule_of(const launch_job *job);
// The one whose units are whole worlds, for a job that has worlds along its first dimension.
schedule schedule_by_worlds(const launch_job *job);
double estimate_unit_cost(const launch_job *job, const schedule *plan);
int choose_thread_count(double work);
// For a job with listed worlds: where the stretch of first indices from `first` on ends in which the list
// names no world twice.
int64_t end_of_distinct_worlds(const launch_job *job, int64_t first);
void run_units(const launch_job *job, const schedule *plan, int worker, const char *arguments, int64_t begin,
               int64_t end);

#endif
