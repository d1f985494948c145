#include "compiler/source.h"

#include <stdio.h>

enum { LOOK_AHEAD = 3 }; // bytes that the lexer may read past the end

static size_t count_of(char wanted, const char *chars, size_t size_bytes) {
    size_t count = 0;
    for (const char *at = chars; (at = memchr(at, wanted, size_bytes - (size_t)(at - chars))); at++) count++;
    return count;
}

// Ends every line with a line feed alone, and notes where each starts.
static void split_lines(weft_source *source) {
    uint32_t length = 0;
    for (const char *line = source->text; line;) {
        size_t width = strcspn(line, "\r\n");
        const char *next =
            line[width] ? line + width + 1 + (line[width] == '\r' && line[width + 1] == '\n') : NULL;
        memmove(source->text + length, line, width);
        length += (uint32_t)width;
        source->text[length++] = '\n';
        source->line_starts[++source->line_count] = length;
        line = next;
    }
    memset(source->text + length, 0, LOOK_AHEAD);
}

weft_status weft_source_create(const char *file_name, const char *chars, size_t size_bytes,
                               weft_source **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(file_name);
    REQUIRE(chars);
    if (size_bytes >= INT32_MAX) return FAIL(WEFT_INVALID_ARGUMENT, "'%s' is larger than 2 GiB", file_name);
    if (memchr(chars, 0, size_bytes)) {
        return FAIL(WEFT_SYNTAX_ERROR, "'%s' holds a zero byte; kernel source must be saved as UTF-8 text",
                    file_name);
    }
    size_t breaks = count_of('\n', chars, size_bytes) + count_of('\r', chars, size_bytes);

    weft_source *source = calloc(1, sizeof *source);
    if (!source) return OUT_OF_MEMORY();
    source->references = 1;
    source->name = strdup(file_name);
    source->text = calloc(size_bytes + 1 + LOOK_AHEAD, 1);
    source->line_starts = calloc(breaks + 2, sizeof(uint32_t));
    if (!source->name || !source->text || !source->line_starts) {
        weft_source_release(source);
        return OUT_OF_MEMORY();
    }

    size_t first = size_bytes >= 3 && memcmp(chars, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    memcpy(source->text, chars + first, size_bytes - first);
    split_lines(source);
    *out = source;
    return WEFT_OK;
}

weft_source *source_retain(weft_source *source) {
    refcount_retain(&source->references);
    return source;
}

void weft_source_release(weft_source *source) {
    if (!source || !refcount_release(&source->references)) return;
    free(source->name);
    free(source->text);
    free(source->line_starts);
    free(source);
}

void source_release_untyped(void *source) { weft_source_release(source); }
void source_keep(arena *a, weft_source *source) {
    arena_defer(a, source_release_untyped, source_retain(source));
}

int span_line(span where) {
    int low = 0, high = where.source->line_count - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (where.source->line_starts[middle] <= where.offset)
            low = middle;
        else
            high = middle - 1;
    }
    return low + 1;
}

weft_status span_fail(span where, weft_status status, const char *message) {
    if (!where.source) return FAIL(status, "%s", message);
    enum { WIDEST = 400 };
    int line = span_line(where);
    const char *start = where.source->text + where.source->line_starts[line - 1];
    const char *place = where.source->text + where.offset;
    int length = (int)min_i64((int64_t)strcspn(start, "\n"), WIDEST);

    // One mark for each character, and tabs kept, so that the caret lines up.
    char marks[WIDEST + 2];
    int count = 0, column = 1;
    for (const char *c = start;
         c <= start + length && (c <= place || (c < place + where.length && *c != '\n')); c++) {
        if ((*c & 0xC0) == 0x80) continue;
        column += c < place;
        char mark = *c == '\t' ? '\t' : ' ';
        if (c >= place) mark = c == place ? '^' : '~';
        marks[count++] = mark;
    }
    return FAIL(status, "%s:%d:%d: %s\n    %.*s\n    %.*s", where.source->name, line, column, message, length,
                start, count, marks);
}

void span_throw(arena *a, span where, weft_status status, const char *format, ...) {
    char message[ERROR_TEXT_BYTES / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    arena_throw(a, span_fail(where, status, message));
}
