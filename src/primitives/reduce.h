// Sums over strided scalars, as steps of a routine.
#ifndef WEFT_PRIMITIVES_REDUCE_H
#define WEFT_PRIMITIVES_REDUCE_H

#include "primitives/reduce_arguments.h"
#include "runtime/routines/routine.h"

// ---- reduce.c

// Both take the data, the scalar's size, and axes in any order and number, without their `size`.
weft_status routine_reduce(routine *r, reduce_arguments a);
weft_status routine_spread(routine *r, reduce_arguments a);
// total += part, for arrays of floats with one type and shape. Elements of `total` that share an address all
// add to it, except that this is an error for floats of 16 bits.
weft_status routine_accumulate(routine *r, weft_array *total, weft_array *part);

static inline void axes_add(reduce_axes *axes, reduce_axis axis) { axes->axes[axes->count++] = axis; }

// ---- reduce_cpu.c

enum { REDUCE_CPU_WIDTH = 1024, REDUCE_CPU_UNIT_TERMS = 1 << 14 };

host_function reduce_on_cpu, spread_on_cpu;

#endif
