// A hash table from words, such as addresses, to pointers. It owns neither, and takes no lock.
#ifndef WEFT_BASE_POINTER_MAP_H
#define WEFT_BASE_POINTER_MAP_H

#include "base/base.h"

typedef struct pointer_pair {
    uintptr_t key;
    void *value; // NULL in a free slot
} pointer_pair;

// A zeroed map is empty.
typedef struct pointer_map {
    pointer_pair *slots;
    size_t count, capacity;
} pointer_map;

// NULL if the key has no value.
void *pointer_map_get(const pointer_map *map, uintptr_t key);
// `value` is not NULL. A failure leaves the map as it was.
weft_status pointer_map_set(pointer_map *map, uintptr_t key, void *value);
// Gives the values in no order, and then NULL. `*position` starts at 0.
void *pointer_map_next(const pointer_map *map, size_t *position);
// Empties the map, and calls `release`, which may be NULL, with each value.
void pointer_map_clear(pointer_map *map, void (*release)(void *value));

#endif
