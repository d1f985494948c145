// The steps of solvers and dense products, as saved graphs know them.
#ifndef WEFT_LINEAR_SAVED_STEPS_H
#define WEFT_LINEAR_SAVED_STEPS_H

#include "runtime/routines/saved_steps.h"

extern const cpu_step_kind linear_cpu_steps[];
extern const gpu_step_kind linear_gpu_steps[];

#endif
