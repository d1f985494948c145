// Four floats at a time on the CPU, computed in float64 whatever their type in memory.
#ifndef WEFT_LINEAR_LANES_H
#define WEFT_LINEAR_LANES_H

#include "linear/floats.h"

#pragma GCC diagnostic ignored "-Wpsabi" // WIDE functions pass no vectors

enum { LANE_COUNT = 4 };
typedef double lanes __attribute__((vector_size(LANE_COUNT * sizeof(double))));
typedef float narrow_lanes __attribute__((vector_size(LANE_COUNT * sizeof(float))));

// Those past `count` are 0.
INLINE lanes lanes_load(int type, const void *data, int64_t i, int count) {
    lanes wide = {0};
    if (count == LANE_COUNT && type == FLOAT_32) {
        const float *at = (const float *)data + i;
        wide = (lanes){at[0], at[1], at[2], at[3]};
    } else if (count == LANE_COUNT && type == FLOAT_64) {
        memcpy(&wide, (const double *)data + i, sizeof wide);
    } else {
        for (int lane = 0; lane < count; lane++) wide[lane] = float_load(type, data, i + lane);
    }
    return wide;
}

INLINE void lanes_store(int type, void *data, int64_t i, int count, const lanes *wide) {
    if (count == LANE_COUNT && type == FLOAT_32) {
        narrow_lanes narrow = __builtin_convertvector(*wide, narrow_lanes);
        memcpy((float *)data + i, &narrow, sizeof narrow);
    } else if (count == LANE_COUNT && type == FLOAT_64) {
        memcpy((double *)data + i, wide, sizeof *wide);
    } else {
        for (int lane = 0; lane < count; lane++) float_store(type, data, i + lane, (*wide)[lane]);
    }
}

INLINE double lanes_sum(const lanes *wide) { return ((*wide)[0] + (*wide)[1]) + ((*wide)[2] + (*wide)[3]); }

#endif
