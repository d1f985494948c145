// The memory that a command uses. It decides which commands of a graph have to keep their order.
#ifndef WEFT_BACKEND_USES_H
#define WEFT_BACKEND_USES_H

#include "backend/commands.h"

typedef struct memory_use {
    uintptr_t start, end; // equal if nothing is used
    bool is_written;
} memory_use;

memory_use use_of_view(const view *v, bool is_written);
// Of one of the launch's memories.
memory_use use_of_launch(const launch_job *job, uint32_t memory);

static inline bool uses_conflict(memory_use x, memory_use y) {
    return x.start < y.end && y.start < x.end && (x.is_written || y.is_written);
}

// Whether the launch has no effect but on the memories that its facts name.
bool launch_names_its_writes(const launch_job *job);
// Whether it also reads no others.
bool launch_names_its_reads(const launch_job *job);

#endif
