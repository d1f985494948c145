// Open addressing in a table whose size is a power of two, and that is at most half full.
#include "base/pointer_map.h"

#include "base/hash.h"

static pointer_pair *slot_for(const pointer_map *map, uintptr_t key) {
    for (size_t i = hash_mix(0, key);; i++) {
        pointer_pair *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value || slot->key == key) return slot;
    }
}

void *pointer_map_get(const pointer_map *map, uintptr_t key) {
    return map->capacity ? slot_for(map, key)->value : NULL;
}

static weft_status grow(pointer_map *map) {
    pointer_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots) return OUT_OF_MEMORY();
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value) *slot_for(&grown, map->slots[i].key) = map->slots[i];
    }
    free(map->slots);
    *map = grown;
    return WEFT_OK;
}

weft_status pointer_map_set(pointer_map *map, uintptr_t key, void *value) {
    if (2 * map->count >= map->capacity) WEFT_TRY(grow(map));
    pointer_pair *slot = slot_for(map, key);
    map->count += !slot->value;
    *slot = (pointer_pair){key, value};
    return WEFT_OK;
}

void *pointer_map_next(const pointer_map *map, size_t *position) {
    while (*position < map->capacity) {
        void *value = map->slots[(*position)++].value;
        if (value) return value;
    }
    return NULL;
}

void pointer_map_clear(pointer_map *map, void (*release)(void *value)) {
    pointer_map old = *map;
    *map = (pointer_map){0};
    for (size_t i = 0; release && i < old.capacity; i++) {
        if (old.slots[i].value) release(old.slots[i].value);
    }
    free(old.slots);
}
