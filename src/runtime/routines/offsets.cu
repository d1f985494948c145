// Packs and unpacks offsets on a GPU.
#include "runtime/routines/offsets_arguments.h"

extern "C" __global__ void offsets_count(const __grid_constant__ offsets_arguments a) {
    long long i = (long long)blockIdx.x * OFFSETS_BLOCK + threadIdx.x;
    if (i < a.out_count) a.out[i] = count_below(&a, (int)i);
}
