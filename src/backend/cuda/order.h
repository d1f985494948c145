// Which commands of a stretch have to follow which.
#ifndef WEFT_BACKEND_CUDA_ORDER_H
#define WEFT_BACKEND_CUDA_ORDER_H

#include "backend/commands.h"
#include "backend/cuda/driver.h"

// One node of the driver's graph: a command, or several that have been fused.
typedef struct graph_step {
    const listed_command *first;
    int command_count;
    cu_handle node;
    bool is_kernel;
    bool awaits; // it begins with the call of base/await.cuh
    // Bit `i` is for the step that comes `i + 1` places before it. The first has only the steps that it has
    // to follow directly, and the second also those that these follow.
    uint64_t follows, ancestors;
    bool is_followed;
} graph_step;

// Sets the last three fields of each step.
void find_order(graph_step *steps, int count);

#endif
