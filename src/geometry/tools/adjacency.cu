// Pairs the edges of triangles on a GPU.
#include "geometry/tools/adjacency_device.h"

extern "C" __global__ void adjacency_enter(const __grid_constant__ pairing p) {
    long long triangle = (long long)blockIdx.x * EDGE_BLOCK + threadIdx.x;
    if (triangle < p.triangles.count) enter_triangle(&p, (int)triangle);
}

extern "C" __global__ void adjacency_find_twins(const __grid_constant__ pairing p) {
    long long half_edge = (long long)blockIdx.x * EDGE_BLOCK + threadIdx.x;
    if (half_edge < 3 * p.triangles.count) find_twin(&p, (int)half_edge);
}
