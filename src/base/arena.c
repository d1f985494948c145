#include "base/arena.h"

#include "base/hash.h"

#include <stdio.h>

struct arena_chunk {
    struct arena_chunk *next;
    max_align_t data[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*release)(void *);
    void *object;
};

struct name_entry {
    const char *name;
    void *value;
};

enum { FIRST_CHUNK_BYTES = 2048, LARGEST_CHUNK_BYTES = 1 << 20 };

weft_status arena_catch(arena *a, void (*body)(void *), void *context) {
    IN_STANDARD_FLOAT_MODE;
    jmp_buf here;
    jmp_buf *outer = a->catcher;
    a->catcher = &here;
    int thrown = setjmp(here);
    if (!thrown) body(context);
    a->catcher = outer;
    return (weft_status)thrown;
}

void arena_throw(arena *a, weft_status status) { longjmp(*a->catcher, (int)status); }

static void *try_alloc(arena *a, size_t size_bytes) {
    size_bytes = round_up(size_bytes ? size_bytes : 1, 8);
    if (size_bytes > a->left_bytes) {
        size_t chunk_bytes = a->total_bytes / 2 + FIRST_CHUNK_BYTES;
        if (chunk_bytes > LARGEST_CHUNK_BYTES) chunk_bytes = LARGEST_CHUNK_BYTES;
        if (chunk_bytes < size_bytes) chunk_bytes = size_bytes;
#ifdef WEFT_FUZZ
        chunk_bytes = size_bytes; // so that the sanitizer sees where each block ends
#endif
        struct arena_chunk *chunk = malloc(sizeof *chunk + chunk_bytes);
        if (!chunk) return NULL;
        chunk->next = a->chunks;
        a->chunks = chunk;
        a->next = (char *)chunk->data;
        a->left_bytes = chunk_bytes;
        a->total_bytes += chunk_bytes;
    }
    void *memory = memset(a->next, 0, size_bytes); // so the unused end of a chunk costs no page
    a->next += size_bytes;
    a->left_bytes -= size_bytes;
    return memory;
}

void *arena_alloc(arena *a, size_t size_bytes) {
    void *memory = size_bytes < SIZE_MAX / 2 ? try_alloc(a, size_bytes) : NULL;
    if (!memory) arena_throw(a, OUT_OF_MEMORY());
    return memory;
}

void *arena_copy(arena *a, const void *data, size_t size_bytes) {
    void *copy = arena_alloc(a, size_bytes);
    return size_bytes ? memcpy(copy, data, size_bytes) : copy;
}

char *arena_text(arena *a, const char *chars, size_t length) {
    return memcpy(arena_alloc(a, length + 1), chars, length);
}

char *arena_format(arena *a, const char *format, ...) {
    text t = {.arena = a};
    va_list args;
    va_start(args, format);
    text_vprintf(&t, format, args);
    va_end(args);
    return t.chars;
}

void arena_defer(arena *a, void (*release)(void *), void *object) {
    if (!release || !object) return;
    struct arena_cleanup *cleanup = try_alloc(a, sizeof *cleanup);
    if (!cleanup) {
        release(object);
        arena_throw(a, OUT_OF_MEMORY());
    }
    *cleanup = (struct arena_cleanup){a->cleanups, release, object};
    a->cleanups = cleanup;
}

void arena_free(arena *a) {
    for (struct arena_cleanup *c = a->cleanups; c; c = c->next) c->release(c->object);
    while (a->chunks) {
        struct arena_chunk *chunk = a->chunks;
        a->chunks = chunk->next;
        free(chunk);
    }
    *a = (arena){0};
}

void *list_grow(arena *a, void *items, int *capacity, size_t item_bytes) {
    int grown = *capacity ? 2 * *capacity : 4;
    void *moved = arena_alloc(a, (size_t)grown * item_bytes);
    if (*capacity) memcpy(moved, items, (size_t)*capacity * item_bytes);
    *capacity = grown;
    return moved;
}

static void text_reserve(text *t, size_t more) {
    if (t->chars && t->length + more < t->capacity) return;
    t->capacity = 2 * t->capacity + more + 32;
    char *chars = arena_alloc(t->arena, t->capacity);
    if (t->chars) memcpy(chars, t->chars, t->length);
    t->chars = chars;
}

void text_add(text *t, const char *chars, size_t length) {
    text_reserve(t, length);
    memcpy(t->chars + t->length, chars, length);
    t->length += length;
    t->chars[t->length] = 0;
}

void text_put(text *t, const char *chars) { text_add(t, chars, strlen(chars)); }

void text_vprintf(text *t, const char *format, va_list args) {
    char brief[256];
    va_list again;
    va_copy(again, args);
    size_t length = (size_t)vsnprintf(brief, sizeof brief, format, again);
    va_end(again);
    if (length < sizeof brief) {
        text_add(t, brief, length);
        return;
    }
    text_reserve(t, length);
    t->length += (size_t)vsnprintf(t->chars + t->length, length + 1, format, args);
}

void text_printf(text *t, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_vprintf(t, format, args);
    va_end(args);
}

static struct name_entry *name_slot(const name_map *map, const char *name) {
    uint32_t i = (uint32_t)hash_quick(name, strlen(name));
    for (;; i++) {
        struct name_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->name || same_text(entry->name, name)) return entry;
    }
}

void *name_map_get(const name_map *map, const char *name) {
    return map->capacity ? name_slot(map, name)->value : NULL;
}

void name_map_set(arena *a, name_map *map, const char *name, void *value) {
    if (2 * map->count >= map->capacity) {
        name_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
        grown.entries = NEW_ARRAY(a, struct name_entry, grown.capacity);
        for (uint32_t i = 0; i < map->capacity; i++) {
            if (map->entries[i].name) *name_slot(&grown, map->entries[i].name) = map->entries[i];
        }
        *map = grown;
    }
    struct name_entry *entry = name_slot(map, name);
    map->count += !entry->name;
    *entry = (struct name_entry){name, value};
}
