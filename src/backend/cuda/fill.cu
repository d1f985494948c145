// Repeats a pattern of `shape[4]` words of 16 bytes over dense memory. The grid is a multiple of the pattern,
// so a thread stores one word throughout.
#include "backend/cuda/copy_arguments.h"

struct alignas(16) wide_word {
    long long low, high;
};

extern "C" __global__ void weft_main(const __grid_constant__ copy_arguments a) {
    unsigned first = blockIdx.x * blockDim.x + threadIdx.x;
    const long long *halves = (const long long *)a.value + first % (unsigned)a.shape[4] * 2;
    wide_word word = {halves[0], halves[1]};
    for (long long i = first; i < a.word_count; i += gridDim.x * blockDim.x) ((wide_word *)a.dest)[i] = word;
}
