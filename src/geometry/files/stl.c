// Reads STL, as text or binary, and joins equal corners into one point.
#include "geometry/files/reader.h"

#include <inttypes.h>

enum { TITLE_BYTES = 80, HEADER_BYTES = 84, NORMAL_BYTES = 12, TRIANGLE_BYTES = 50 };

// ---- Joining

// An open hash table of one more than the index of each point.
typedef struct point_table {
    int32_t *slots;
    size_t capacity;
} point_table;

static int32_t *slot_for(const reader *r, const point_table *table, const file_point *point) {
    uint32_t bits[3], other[3];
    memcpy(bits, point, sizeof bits);
    uint64_t hash = 0;
    for (int d = 0; d < 3; d++) hash = (hash ^ hash >> 29 ^ bits[d]) * 0x9e3779b97f4a7c15u;
    for (size_t i = hash >> 32;; i++) {
        int32_t *slot = &table->slots[i & (table->capacity - 1)];
        if (!*slot ||
            memcmp(bits, memcpy(other, &r->points.items[*slot - 1], sizeof other), sizeof bits) == 0)
            return slot;
    }
}

static void add_joined(reader *r, point_table *table, file_point point) {
    if (2 * (size_t)r->points.count >= table->capacity) {
        table->capacity = table->capacity ? 2 * table->capacity : 256;
        table->slots = NEW_ARRAY(&r->arena, int32_t, table->capacity);
        for (int i = 0; i < r->points.count; i++) *slot_for(r, table, &r->points.items[i]) = i + 1;
    }
    for (int d = 0; d < 3; d++) point.at[d] += 0.0f; // -0 becomes 0
    int32_t *slot = slot_for(r, table, &point);
    if (!*slot) {
        add_point(r, point);
        *slot = r->points.count;
    }
    add_corner(r, *slot - 1);
}

// ---- Binary

static int64_t declared_triangles(const reader *r) {
    return (int64_t)load_bytes(r->start + TITLE_BYTES, 4, false);
}

// Each triangle ends with a count of the bytes that follow it. Most tools write 0 there, and many a colour.
static size_t attribute_bytes(const char *triangle) {
    return load_bytes(triangle + TRIANGLE_BYTES - 2, 2, false);
}

// Where the triangles end if those are counts; NULL if that is past the end of the file.
static const char *end_with_attributes(const reader *r) {
    const char *at = r->start + HEADER_BYTES;
    for (int64_t left = declared_triangles(r); left; left--) {
        if (r->end - at < TRIANGLE_BYTES || (size_t)(r->end - at) - TRIANGLE_BYTES < attribute_bytes(at))
            return NULL;
        at += TRIANGLE_BYTES + attribute_bytes(at);
    }
    return at;
}

bool has_stl_size(const reader *r) {
    int64_t size = r->end - r->start;
    return size >= HEADER_BYTES && (size == HEADER_BYTES + TRIANGLE_BYTES * declared_triangles(r) ||
                                    end_with_attributes(r) == r->end);
}

// Only the size of the file can say. Padding may follow: any bytes that are fewer than a triangle's, or blank
// ones that do not come out as whole triangles.
static bool has_attributes(reader *r) {
    int64_t count = declared_triangles(r), room = (r->end - r->start - HEADER_BYTES) / TRIANGLE_BYTES;
    r->at = r->start + HEADER_BYTES + TRIANGLE_BYTES * min_i64(count, room);
    const char *other_end = end_with_attributes(r);
    if (other_end == r->end) return true;
    bool is_padded = count < room && is_padding(r->at, r->end) && (r->end - r->at) % TRIANGLE_BYTES;
    if (count != room && !is_padded)
        reader_fail(r, "the header of binary STL counts %" PRId64 " triangles, but the file %s %" PRId64,
                    count, room < count ? "ends after" : "has room for", room);
    if (other_end && count && other_end != r->at + attribute_bytes(r->at - TRIANGLE_BYTES))
        reader_fail(r, "the size of the file does not show whether its triangles have colours or further "
                       "attribute bytes; export it without either");
    return false;
}

static void read_binary(reader *r) {
    point_table table = {0};
    r->line = 0;
    r->at = r->end;
    if (r->end - r->start < HEADER_BYTES) reader_fail(r, "the file ends within the header of binary STL");
    bool skips_attributes = has_attributes(r);
    r->at = r->start + HEADER_BYTES;
    for (int64_t left = declared_triangles(r); left; left--) {
        const char *number = r->at + NORMAL_BYTES;
        for (int corner = 0; corner < 3; corner++) {
            file_point point;
            for (int d = 0; d < 3; d++, number += 4)
                point.at[d] = float_of_bits(load_bytes(number, 4, false));
            add_joined(r, &table, point);
        }
        r->at += TRIANGLE_BYTES + (skips_attributes ? attribute_bytes(r->at) : 0);
    }
}

// ---- Text

// Some tools write `end loop` for `endloop`, and so on.
static bool is_end_of(reader *r, token t, const char *word) {
    if (t.length < 3 || !token_is((token){t.chars, 3}, "end")) return false;
    return token_is(t.length > 3 ? (token){t.chars + 3, t.length - 3} : next_token(r), word);
}

static void read_facet(reader *r, point_table *table) {
    token t = next_token_anywhere(r);
    if (token_is(t, "normal")) { // which is not read, since it may be NaN in any spelling
        for (int i = 0; i < 4 && !token_is(t, "outer"); i++) t = next_token_anywhere(r);
    }
    if (!token_is(t, "outer") || !token_is(t = next_token_anywhere(r), "loop"))
        reader_expected(r, "'outer loop'", t);
    int count = 0;
    for (; token_is(t = next_token_anywhere(r), "vertex"); count++) {
        file_point point;
        for (int d = 0; d < 3; d++) point.at[d] = narrowed(r, real_of(r, next_token(r)));
        add_joined(r, table, point);
    }
    if (count < 3 || !is_end_of(r, t, "loop")) reader_expected(r, count < 3 ? "'vertex'" : "'endloop'", t);
    if (!is_end_of(r, t = next_token_anywhere(r), "facet")) reader_expected(r, "'endfacet'", t);
    end_face(r);
}

static void read_text(reader *r) {
    point_table table = {0};
    for (token t; (t = next_token_anywhere(r)).length; skip_line(r)) {
        if (!token_is(t, "solid")) reader_expected(r, "'solid'", t);
        skip_line(r);
        while (token_is(t = next_token_anywhere(r), "facet")) read_facet(r, &table);
        if (!is_end_of(r, t, "solid")) reader_expected(r, "'facet' or 'endsolid'", t);
    }
}

// The title of a binary file may start with "solid" too. Its count has a zero byte, up to 2^24 triangles.
void read_stl(reader *r) {
    const char *start = r->start, *end = r->end;
    if (!has_stl_size(r)) {
        begin_text(r);
        drop_padding(r);
        size_t looked = (size_t)min_i64(r->end - r->start, (int64_t)4 * HEADER_BYTES);
        if (!memchr(r->start, 0, looked)) {
            read_text(r);
            return;
        }
    }
    r->start = start;
    r->end = end;
    read_binary(r);
}
