// Launches of a kernel that `has_phases`, as one does in deterministic mode on a GPU.
#ifndef WEFT_RUNTIME_LAUNCHES_PHASES_H
#define WEFT_RUNTIME_LAUNCHES_PHASES_H

#include "runtime/launches/variants.h"

// Decides how many threads the arguments allow, and gives the memories their cells. The job is complete but
// for that.
weft_status plan_phases(weft_command *c, const overlaps *found);

typedef weft_status submit_launch_function(const queue *q, const device_command *launch);
// Hands each phase to `submit`.
weft_status submit_phases(const queue *q, const weft_command *c, submit_launch_function *submit);

#endif
