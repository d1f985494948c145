// Hands a flag to the conditional nodes of a graph.
#include "backend/cuda/condition_arguments.h"

extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

extern "C" __global__ void weft_main(const condition_arguments arguments) {
    const bool is_set = *arguments.flag != 0;
    if (arguments.is_used[0]) cudaGraphSetConditional(arguments.handles[0], is_set);
    if (arguments.is_used[1]) cudaGraphSetConditional(arguments.handles[1], !is_set);
}
