// The bytes of the file that is being saved.
#include "saved/saving.h"

void refuse_to_save(saving *s, const char *format, ...) {
    text reason = {&s->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&reason, format, args);
    va_end(args);
    arena_throw(&s->arena, FAIL(WEFT_UNIMPLEMENTED, "cannot save the graph: %s", reason.chars));
}

void put_number(text *out, uint64_t number) { text_add(out, (const char *)&number, sizeof number); }

void put_bytes(text *out, const void *data, size_t size_bytes) {
    put_number(out, size_bytes);
    if (size_bytes) text_add(out, data, size_bytes);
}

// It is not in the arena, which would keep each shorter copy.
char *file_extend(saving *s, size_t size_bytes) {
    size_t needed_bytes = s->file.size_bytes + size_bytes;
    if (needed_bytes > s->capacity_bytes) {
        char *grown = realloc(s->file.data, needed_bytes + needed_bytes / 2);
        if (!grown) arena_throw(&s->arena, OUT_OF_MEMORY());
        s->file.data = grown;
        s->capacity_bytes = needed_bytes + needed_bytes / 2;
    }
    s->file.size_bytes = needed_bytes;
    return s->file.data + needed_bytes - size_bytes;
}

uint64_t add_record(saving *s, saved_record kind, const char *name, const text *data) {
    record_header header = {kind, (uint32_t)strlen(name), data->length};
    char *at = file_extend(s, sizeof header + header.name_bytes + data->length);
    at = mempcpy(at, &header, sizeof header);
    at = mempcpy(at, name, header.name_bytes);
    memcpy(at, text_chars(data), data->length);
    return ++s->record_counts[kind];
}
