#include "backend/cpu/worker_memory.h"

#include "base/abi.h"
#include "base/pool.h"

enum { CACHE_LINE_BYTES = 64, MOST_KEPT_BYTES = 256 << 20 };

struct worker_memory {
    size_t block_bytes;
    int worker_count;
    char data[];
};

static _Atomic(worker_memory *) spare;

weft_status worker_memory_take(size_t block_bytes, worker_memory **out) {
    *out = block_bytes ? atomic_exchange(&spare, NULL) : NULL;
    if (!block_bytes) return WEFT_OK;
    int worker_count = pool_size();
    if (*out && (*out)->block_bytes >= block_bytes && (*out)->worker_count >= worker_count) return WEFT_OK;
    free(*out);
    block_bytes = round_up(block_bytes, CACHE_LINE_BYTES);
    *out = calloc(1, sizeof **out + block_bytes * (size_t)worker_count + CACHE_LINE_BYTES +
                         2 * (size_t)TILE_MARGIN_BYTES);
    if (!*out) return OUT_OF_MEMORY();
    (*out)->block_bytes = block_bytes;
    (*out)->worker_count = worker_count;
    return WEFT_OK;
}

int worker_memory_limit(const worker_memory *memory, int threads) {
    return memory && memory->worker_count < threads ? memory->worker_count : threads;
}

char *worker_memory_of(worker_memory *memory, int worker) {
    if (!memory) return NULL;
    return (char *)round_up((uintptr_t)memory->data + TILE_MARGIN_BYTES, CACHE_LINE_BYTES) +
           (size_t)worker * memory->block_bytes;
}

void worker_memory_give_back(worker_memory *memory) {
    if (!memory) return;
    bool is_kept = memory->block_bytes * (size_t)memory->worker_count <= MOST_KEPT_BYTES;
    free(is_kept ? atomic_exchange(&spare, memory) : memory);
}
