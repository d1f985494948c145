// The step that bounds vectors of three int32 or float32. An item is a run of them.
#ifndef WEFT_GEOMETRY_LEVELS_BOUNDS_DEVICE_H
#define WEFT_GEOMETRY_LEVELS_BOUNDS_DEVICE_H

#include "geometry/levels/steps_device.h"

typedef struct level_box {
    double lower[3], upper[3];
} level_box;

typedef struct bounds_arguments {
    long long item_count, vector_count, run_length;
    const void *vectors;
    bool are_integers;
    level_box empty, *boxes; // one for each run
} bounds_arguments;

LEVEL_FUNCTION void widen_box(level_box *box, int axis, double lower, double upper) {
    box->lower[axis] = lower < box->lower[axis] ? lower : box->lower[axis];
    box->upper[axis] = upper > box->upper[axis] ? upper : box->upper[axis];
}

// A NaN makes the upper bound infinite.
LEVEL_FUNCTION void bound_run(const bounds_arguments *a, long long run) {
    level_box box = a->empty;
    for (long long n = run * a->run_length; n < (run + 1) * a->run_length && n < a->vector_count; n++) {
        UNROLLED for (int d = 0; d < 3; d++) {
            double x = a->are_integers ? (double)((const int *)a->vectors)[3 * n + d]
                                       : (double)((const float *)a->vectors)[3 * n + d];
            widen_box(&box, d, x, x == x ? x : a->empty.lower[d]);
        }
    }
    a->boxes[run] = box;
}
DEFINE_STEP(bound_run, bounds_arguments)

#endif
