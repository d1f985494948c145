// The memory for tiles. Each worker has that of one block, and that of all is kept for the next launch.
#ifndef WEFT_BACKEND_CPU_TILE_MEMORY_H
#define WEFT_BACKEND_CPU_TILE_MEMORY_H

#include "base/base.h"

typedef struct tile_memory tile_memory;

// Gives NULL for no bytes.
weft_status tile_memory_take(size_t block_bytes, tile_memory **out);
// These two take NULL too.
char *tile_memory_of(tile_memory *memory, int worker);
void tile_memory_give_back(tile_memory *memory);

#endif
