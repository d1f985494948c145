// Packs and unpacks offsets on a GPU. A block takes a stretch of the output, which in a long one is mostly
// all alike.
#include "runtime/routines/offsets_arguments.h"

extern "C" __global__ void offsets_count(const __grid_constant__ offsets_arguments a) {
    long long length = (a.out_count - 1ll) / gridDim.x + 1, first = blockIdx.x * length;
    long long end = min(first + length, (long long)a.out_count);
    bool is_long = length > OFFSETS_BLOCK && first < end;
    int least = is_long ? count_below(&a, (int)first) : 0;
    bool are_alike = is_long && (least == a.value_count || a.values[least] >= end - 1);
    for (long long i = first + threadIdx.x; i < end; i += OFFSETS_BLOCK)
        a.out[i] = are_alike ? least : count_below(&a, (int)i);
}
