// The steps of the primitives, as saved graphs know them.
#ifndef WEFT_PRIMITIVES_SAVED_STEPS_H
#define WEFT_PRIMITIVES_SAVED_STEPS_H

#include "runtime/routines/saved_steps.h"

// Scans, sorts and sums are in saved_steps.c, and the others in runs.c and cast.c.
extern const cpu_step_kind primitive_cpu_steps[], runs_cpu_steps[], cast_cpu_steps[];
extern const gpu_step_kind primitive_gpu_steps[], runs_gpu_steps[];

#endif
