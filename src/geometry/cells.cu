// The steps of a hash grid's build before and after its sort.
#include "geometry/cells_arguments.h"

extern "C" __global__ void cells_make_keys(const __grid_constant__ cells_job j) {
    long long i = (long long)blockIdx.x * CELLS_BLOCK + threadIdx.x;
    if (i == 0) *j.header = j.made;
    if (i < j.made.point_count) set_cell_key(&j, i);
}

// Leaves the size of each cell in `starts`, which were zeros: the end of its run less the beginning.
extern "C" __global__ void cells_count(const __grid_constant__ cells_job j) {
    long long i = (long long)blockIdx.x * CELLS_BLOCK + threadIdx.x;
    if (i >= j.made.point_count) return;
    if (j.made.has_groups) j.groups[i] = group_at(&j, i);
    int cell = cell_at(&j, i), following = i + 1 < j.made.point_count ? cell_at(&j, i + 1) : -1;
    if (following == cell) return;
    atomicAdd(j.starts + cell, (int)i + 1);
    if (following >= 0) atomicSub(j.starts + following, (int)i + 1);
}
