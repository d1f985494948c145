// Delaunay edge flips on a GPU. Each kernel but the last has a thread for each half-edge.
#include "geometry/tools/flips_device.h"

extern "C" __global__ void flips_name(const __grid_constant__ flip_job j) {
    int place = own_item(3 * j.triangles.count);
    if (place == 0) j.progress->goes_on = 1;
    if (place >= 0) name_half_edge(&j, place);
}

extern "C" __global__ void flips_test(const __grid_constant__ flip_job j) {
    int edge = own_item(3 * j.triangles.count);
    if (edge >= 0 && j.stale[edge]) test_edge(&j, edge);
}

extern "C" __global__ void flips_choose(const __grid_constant__ flip_job j) {
    int edge = own_item(3 * j.triangles.count);
    if (edge >= 0 && j.illegal[edge]) choose_edge(&j, edge);
}

extern "C" __global__ void flips_flip(const __grid_constant__ flip_job j) {
    int edge = own_item(3 * j.triangles.count);
    bool flips = edge >= 0 && j.chosen[edge];
    if (flips) flip_edge(&j, edge);
    int in_warp = __popc(__ballot_sync(~0u, flips));
    if (in_warp && threadIdx.x % 32 == 0) atomicAdd(j.flip_count, in_warp);
}

extern "C" __global__ void flips_end_pass(const __grid_constant__ flip_job j) { end_pass(&j); }
