// The bytes of the file that is being loaded.
#include "saved/loading.h"
#include "weft/config.h"

void refuse_to_load(loading *l, const char *format, ...) {
    text reason = {l->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&reason, format, args);
    va_end(args);
    arena_throw(l->arena, FAIL(WEFT_MISMATCH, "cannot load the graph '%s': %s", l->name, reason.chars));
}

// ---- Records

static bool starts_with(const loading *l, const char *magic) {
    return l->size_bytes >= strlen(magic) && memcmp(l->data, magic, strlen(magic)) == 0;
}

static void check_frame(loading *l) {
    bundle_header header;
    uint64_t checksum;
    if (is_lfs_pointer(l->data, l->size_bytes)) refuse_to_load(l, LFS_ADVICE);
    if (starts_with(l, "WRP1"))
        refuse_to_load(l, "it is in Warp's format; capture and save it again with Weft");
    if (!starts_with(l, SAVED_GRAPH_MAGIC)) refuse_to_load(l, "it is not a saved graph");
    if (l->size_bytes < sizeof header + sizeof checksum) refuse_to_load(l, "it is cut short");
    memcpy(&header, l->data, sizeof header);
    memcpy(&checksum, l->data + l->size_bytes - sizeof checksum, sizeof checksum);
    if (header.version > WEFT_SAVED_GRAPH_VERSION)
        refuse_to_load(l, "it has format version %llu, and Weft %s reads up to version %d; update Weft",
                       (unsigned long long)header.version, weft_version(), WEFT_SAVED_GRAPH_VERSION);
    if (!header.version || checksum != saved_checksum(l->data, l->size_bytes - sizeof checksum))
        refuse_to_load(l, "it is damaged or cut short: its checksum does not match");
}

static const char *copy_text(loading *l, blob chars) {
    require_sound(l, !memchr(chars.data, 0, chars.size_bytes), "a text has a zero byte");
    return arena_text(l->arena, chars.data, chars.size_bytes);
}

void read_records(loading *l) {
    check_frame(l);
    const char *at = l->data + sizeof(bundle_header), *end = l->data + l->size_bytes - sizeof(uint64_t);
    while (at < end) {
        record_header header = {.data_bytes = UINT64_MAX};
        size_t left = (size_t)(end - at);
        if (left >= sizeof header) memcpy(&header, at, sizeof header);
        require_sound(
            l, header.data_bytes <= left && sizeof header + header.name_bytes + header.data_bytes <= left,
            "a record runs past its end");
        blob name = {(char *)at + sizeof header, header.name_bytes};
        cursor c = {copy_text(l, name), name.data + name.size_bytes,
                    name.data + name.size_bytes + header.data_bytes};
        at = c.end;
        if (header.kind < SAVED_LIBRARY || header.kind >= SAVED_RECORD_END) continue;
        PUSH(l->arena, l->records[header.kind], c);
        if (header.kind == SAVED_BODY || header.kind == SAVED_GRAPH)
            PUSH(l->arena, l->list_order, header.kind);
    }
}

// ---- Their data

static size_t bytes_left(const cursor *c) { return (size_t)(c->end - c->at); }

uint64_t get_number(loading *l, cursor *c, uint64_t most) {
    uint64_t number;
    require_sound(l, bytes_left(c) >= sizeof number, "a record is shorter than its contents");
    memcpy(&number, c->at, sizeof number);
    c->at += sizeof number;
    require_sound(l, number <= most, "a number is out of range");
    return number;
}

int get_count(loading *l, cursor *c) {
    uint64_t count = get_number(l, c, INT32_MAX / MEMORIES_PER_SLOT);
    require_sound(l, count <= bytes_left(c) / sizeof count, "a record is shorter than its contents");
    return (int)count;
}

blob get_bytes(loading *l, cursor *c) {
    size_t size_bytes = get_number(l, c, SIZE_MAX);
    require_sound(l, size_bytes <= bytes_left(c), "a record is shorter than its contents");
    blob bytes = {(char *)c->at, size_bytes};
    c->at += size_bytes;
    return bytes;
}

const char *get_text(loading *l, cursor *c) { return copy_text(l, get_bytes(l, c)); }

int get_index(loading *l, cursor *c, int count, bool may_be_none) {
    uint64_t number = get_number(l, c, UINT64_MAX);
    require_sound(l, number <= (uint64_t)count && (number || may_be_none),
                  "it refers to a record that it lacks");
    return (int)number - 1;
}
