// What a graph finds out about the replays of its checkpointed loops. Saved graphs hold it too.
#ifndef WEFT_RUNTIME_TAPE_DIVERGENCE_H
#define WEFT_RUNTIME_TAPE_DIVERGENCE_H

#include "runtime/launches/failures.h"

// What the kernels leave. `end` is 0 if all is well.
typedef struct divergence {
    int64_t first, end;
    int64_t state_index; // negative for the launches
} divergence;

record_reader report_divergence;

#endif
