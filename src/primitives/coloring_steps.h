// Graph colouring as steps of a routine. The caller fills in the arguments that describe its arrays, and the
// steps add their scratch.
#ifndef WEFT_PRIMITIVES_COLORING_STEPS_H
#define WEFT_PRIMITIVES_COLORING_STEPS_H

#include "primitives/coloring_arguments.h"
#include "runtime/routines/routine.h"
#include "weft/coloring.h"

weft_status coloring_assign(routine *r, coloring_arguments *a, weft_coloring_order order);
weft_status coloring_balance(routine *r, coloring_arguments *a);
// Sorts the numbers of the nodes by colour into `nodes`, and writes the offsets.
weft_status coloring_group(routine *r, coloring_arguments *a, int32_t *nodes);

#endif
