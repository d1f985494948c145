// Checks of a launch against the facts of the form that it has loaded.
#ifndef WEFT_RUNTIME_LAUNCHES_CHECKS_H
#define WEFT_RUNTIME_LAUNCHES_CHECKS_H

#include "compiler/inspect.h"
#include "runtime/launches/variants.h"

// ---- checks.c

// That no array that the kernel is sure to use is missing or too small, and none that it writes read-only.
weft_status check_arrays(const weft_command *c);
// That a derivative loses no value by the overlaps.
weft_status check_overlaps(const weft_command *c, const overlaps *found);

// ---- extents.c

// That the form takes no extent of the arrays as an int32 which is too large for one.
weft_status check_extents(const weft_command *c);

// ---- order.c

// Decides whether the threads have to run in order, and fails for a derivative whose threads may meet.
weft_status order_threads(weft_command *c, const overlaps *found);
// Says at the debug level if a complete job keeps a GPU's threads in order.
void log_gpu_order(const weft_command *c);
// Whether the threads of a derivative's launch keep apart where they have to: by a proof, or else by a trial.
weft_status launch_find_meeting(const weft_command *c, thread_meeting *out);

// ---- inspection.c

// That trial.
weft_status launch_inspect(const weft_command *c, thread_meeting *out);

#endif
