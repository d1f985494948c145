// Arenas, and the lists and text buffers that live in them.
//
// Code that owns nothing but arena memory reports an error by throwing: it jumps back to the arena_catch that
// encloses it. A throw never crosses a callback, because a callback that enters Weft uses an arena of its
// own.
#ifndef WEFT_BASE_ARENA_H
#define WEFT_BASE_ARENA_H

#include "base/base.h"

#include <setjmp.h>
#include <stdarg.h>

// A zeroed arena is empty.
typedef struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t left_bytes, total_bytes;
    struct arena_cleanup *cleanups;
    jmp_buf *catcher;
} arena;

// Runs `body`, and returns the status that it throws, or WEFT_OK.
weft_status arena_catch(arena *a, void (*body)(void *), void *context);
// The error text must be set.
_Noreturn void arena_throw(arena *a, weft_status status);
static inline void arena_check(arena *a, weft_status status) {
    if (status != WEFT_OK) arena_throw(a, status);
}

// Zeroed memory. Throws when there is none, so call it under arena_catch only.
void *arena_alloc(arena *a, size_t size_bytes);
void *arena_copy(arena *a, const void *data, size_t size_bytes);
char *arena_text(arena *a, const char *text, size_t length);
char *arena_format(arena *a, const char *format, ...) PRINTF_LIKE(2);
// Has arena_free call `release(object)`.
void arena_defer(arena *a, void (*release)(void *), void *object);
void arena_free(arena *a);

#define NEW(a, type) ((type *)arena_alloc(a, sizeof(type)))
#define NEW_ARRAY(a, type, count) ((type *)arena_alloc(a, sizeof(type) * (size_t)(count)))

// A zeroed list is empty. Pushing may move the items, but the old copy stays readable.
#define LIST(type)                                                                                           \
    struct {                                                                                                 \
        type *items;                                                                                         \
        int count, capacity;                                                                                 \
    }
#define PUSH(a, list, item)                                                                                  \
    do {                                                                                                     \
        __typeof__(*(list).items) pushed_ = (item);                                                          \
        if ((list).count == (list).capacity)                                                                 \
            (list).items = list_grow(a, (list).items, &(list).capacity, sizeof pushed_);                     \
        (list).items[(list).count++] = pushed_;                                                              \
    } while (0)
#define FOR_EACH(item, list)                                                                                 \
    for (__typeof__(*(list).items) *item = (list).items,                                                     \
                                   *item##_end = (list).count ? item + (list).count : item;                  \
         item != item##_end; item++)
void *list_grow(arena *a, void *items, int *capacity, size_t item_bytes);

typedef struct text {
    arena *arena;
    char *chars; // terminated; NULL until something is added
    size_t length, capacity;
} text;

void text_add(text *t, const char *chars, size_t length);
void text_put(text *t, const char *chars);
void text_printf(text *t, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(text *t, const char *format, va_list args);
static inline const char *text_chars(const text *t) { return t->chars ? t->chars : ""; }

// Of a list whose items each start with ", ".
static inline const char *text_after_comma(const text *t) { return t->length ? t->chars + 2 : ""; }

// A map from names to pointers. A zeroed map is empty; the names must outlive it.
typedef struct name_map {
    struct name_entry *entries;
    uint32_t count, capacity;
} name_map;

void *name_map_get(const name_map *map, const char *name);
void name_map_set(arena *a, name_map *map, const char *name, void *value);

#endif
