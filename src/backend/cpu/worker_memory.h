// Memory for the tiles or the records of a launch. Each worker has a block, and all are kept for the next
// launch.
#ifndef WEFT_BACKEND_CPU_WORKER_MEMORY_H
#define WEFT_BACKEND_CPU_WORKER_MEMORY_H

#include "base/base.h"

typedef struct worker_memory worker_memory;

// Gives NULL for no bytes.
weft_status worker_memory_take(size_t block_bytes, worker_memory **out);
// These two take NULL too.
char *worker_memory_of(worker_memory *memory, int worker);
void worker_memory_give_back(worker_memory *memory);
// Of `threads`, those that it has room for. It may be NULL.
int worker_memory_limit(const worker_memory *memory, int threads);

#endif
