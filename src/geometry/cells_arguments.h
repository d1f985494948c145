// What the steps of a hash grid's build are given, and how both devices find the key of a point.
#ifndef WEFT_GEOMETRY_CELLS_ARGUMENTS_H
#define WEFT_GEOMETRY_CELLS_ARGUMENTS_H

#ifdef __cplusplus
#define INLINE static __device__ inline
#else
#define INLINE static inline
#endif

#include "compiler/emit/prelude_half.h"

enum { CELLS_REACH = 1 << 29, CELLS_BLOCK = 256 };

// All that a build changes is in the device's memory, so graphs replay it and tapes restore it.
typedef struct cells_header {
    double inverse_width;
    int point_count;
    int has_groups;
} cells_header;

typedef struct cells_job {
    cells_header made;
    const char *points, *source_groups;
    long long point_stride, group_stride;
    int scalar_bytes, dims[3];
    void *keys; // the cell, above the group if there are groups

    cells_header *header;
    int *starts, *groups;
    int starts_ascend; // before the build
} cells_job;

// The floor of a number that has been clamped to the reach. A NaN gives 0.
#define CELLS_FLOOR(x)                                                                                       \
    ((x) > -CELLS_REACH && (x) < CELLS_REACH ? (int)(x) - ((x) < (int)(x))                                   \
                                             : CELLS_REACH * (((x) > 0) - ((x) < 0)))

INLINE int cell_along(const cells_job *j, const char *point, int axis) {
    int cell, dim = j->dims[axis];
    if (j->scalar_bytes == 8) {
        double x = ((const double *)point)[axis] * j->made.inverse_width;
        cell = CELLS_FLOOR(x);
    } else {
        float x = j->scalar_bytes == 4 ? ((const float *)point)[axis]
                                       : from_f16(((const unsigned short *)point)[axis]);
        x *= (float)j->made.inverse_width;
        cell = CELLS_FLOOR(x);
    }
    if (!(dim & (dim - 1))) return cell & (dim - 1);
    cell %= dim;
    return cell < 0 ? cell + dim : cell;
}

INLINE void set_cell_key(const cells_job *j, long long i) {
    const char *point = j->points + i * j->point_stride;
    unsigned cell = (cell_along(j, point, 2) * j->dims[1] + cell_along(j, point, 1)) * j->dims[0] +
                    cell_along(j, point, 0);
    if (j->made.has_groups) {
        unsigned group = (unsigned)*(const int *)(j->source_groups + i * j->group_stride) ^ 1u << 31;
        ((unsigned long long *)j->keys)[i] = (unsigned long long)cell << 32 | group;
    } else {
        ((unsigned *)j->keys)[i] = cell;
    }
}

INLINE int cell_at(const cells_job *j, long long i) {
    return j->made.has_groups ? (int)(((const unsigned long long *)j->keys)[i] >> 32)
                              : ((const int *)j->keys)[i];
}

INLINE int group_at(const cells_job *j, long long i) {
    return (int)((unsigned)((const unsigned long long *)j->keys)[i] ^ 1u << 31);
}

#endif
