// A kernel for each stage. The number of items is read here, because a captured build does not know it.
#include "volume/stages_device.h"

#define KERNEL(name, items)                                                                                  \
    extern "C" __global__ void volume_##name(const __grid_constant__ stage_arguments arguments) {            \
        const stage_arguments *a = &arguments;                                                               \
        long long count = items, step = (long long)gridDim.x * blockDim.x;                                   \
        for (long long item = (long long)blockIdx.x * blockDim.x + threadIdx.x; item < count; item += step)  \
            stage_##name(a, item);                                                                           \
    }
VOLUME_STAGES(KERNEL, present_nodes)
