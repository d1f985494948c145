// Marching cubes on a GPU. Each kernel has a thread for each word.
#include "geometry/marching_device.h"

static __device__ long long own_word() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

// A warp reads the nodes of its 32 words together, one word after another.
extern "C" __global__ void marching_classify_words(const __grid_constant__ marching_arguments a) {
    long long word = own_word(), read = word < a.word_count ? word : 0, row = read / a.row_words;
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

extern "C" __global__ void marching_count_words(const __grid_constant__ marching_arguments a) {
    if (own_word() < a.word_count) marching_count(&a, own_word());
}

extern "C" __global__ void marching_write_words(const __grid_constant__ marching_arguments a) {
    if (own_word() < a.word_count) marching_write(&a, own_word());
}
