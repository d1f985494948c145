// Cuts a launch into units that can run side by side, and runs some of them in the order that the launch
// needs.
//
// A unit is one item if the order does not show. Otherwise it is a world: all items that have the same
// indices in some neighbouring dimensions. With the dimensions (step, world, body), a worker that has worlds
// 3 to 5 runs their bodies for step 0, then for step 1, and so on.
#ifndef WEFT_BACKEND_CPU_SCHEDULE_H
#define WEFT_BACKEND_CPU_SCHEDULE_H

#include "backend/kernels.h"

typedef void kernel_entry(const char *arguments, int64_t begin, int64_t end, char *tiles);

// Item (outer * unit_count + unit) * inner_count + inner.
typedef struct schedule {
    int64_t outer_count, unit_count, inner_count;
    bool runs_singly; // even neighbours within a row have to run one after another
    bool descends;
    char *tiles; // the memory of a block
} schedule;

schedule schedule_of(const launch_job *job);
void run_units(const launch_job *job, const schedule *plan, const char *arguments, int64_t begin,
               int64_t end);

#endif
