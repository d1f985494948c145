// Source text, places in it, and the errors that point at those places.
#ifndef WEFT_COMPILER_SOURCE_H
#define WEFT_COMPILER_SOURCE_H

#include "base/arena.h"
#include "weft/function.h"

struct weft_source {
    refcount references;
    char *name;
    char *text; // lines end in '\n' alone, the last one too; no byte-order mark
    uint32_t *line_starts;
    int line_count;
};

typedef struct span {
    weft_source *source; // NULL for code that has no text
    uint32_t offset, length;
} span;

weft_source *source_retain(weft_source *source);
// weft_source_release, for arena_defer.
void source_release_untyped(void *source);
// Keeps `source` alive as long as the arena.
void source_keep(arena *a, weft_source *source);
int span_line(span where);

// Sets the error text to "file:line:column: message", the line itself and a caret.
weft_status span_fail(span where, weft_status status, const char *message);
_Noreturn void span_throw(arena *a, span where, weft_status status, const char *format, ...) PRINTF_LIKE(4);

#endif
