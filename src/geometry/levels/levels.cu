// Level sets on a GPU. The headers define a kernel for each of their steps.
#include "geometry/levels/bounds_device.h"
#include "geometry/levels/cell_list_device.h"
#include "geometry/levels/marching_device.h"
#include "geometry/levels/nets_device.h"
#include "geometry/levels/octree_device.h"

// A warp reads the nodes of its 32 words together, one word after another.
extern "C" __global__ void classify_words(const __grid_constant__ node_grid a) {
    long long word = own_item(), read = word < a.word_count ? word : 0, row = read / a.row_words;
    int lane = threadIdx.x % WORD_NODES, k = (int)(read - row * a.row_words) * WORD_NODES;
    long long offset = row / a.shape[1] * a.strides_bytes[0] + row % a.shape[1] * a.strides_bytes[1] +
                       k * a.strides_bytes[2];
    float values[WORD_NODES];
#pragma unroll
    for (int n = 0; n < WORD_NODES; n++) {
        const char *first = a.field + __shfl_sync(~0u, offset, n);
        int last = a.shape[2] - 1 - __shfl_sync(~0u, k, n);
        values[n] = *(const float *)(first + (lane < last ? lane : last) * a.strides_bytes[2]);
    }
    unsigned own = 0;
#pragma unroll
    for (int n = 0; n < WORD_NODES; n++) {
        unsigned bits = __ballot_sync(~0u, !(values[n] < a.threshold));
        if (n == lane) own = bits;
    }
    if (word < a.word_count) a.above[word] = own & low_bits(a.shape[2] - k);
}
