// Reads Wavefront OBJ.
#include "geometry/files/reader.h"

#include <ctype.h>
#include <inttypes.h>

// A face may come before its points, so the highest index is checked at the end.
typedef struct highest_index {
    int64_t value, line;
} highest_index;

// A weight or a colour may follow.
static void read_point(reader *r) {
    file_point point;
    for (int d = 0; d < 3; d++) point.at[d] = narrowed(r, real_of(r, next_token(r)));
    for (token t; (t = next_token(r)).length;) check_number(r, t);
    add_point(r, point);
}

// Of `v`, `v/vt`, `v//vn` or `v/vt/vn`.
static int64_t corner_index(reader *r, token corner) {
    int64_t indices[3] = {0};
    const char *at = corner.chars, *end = at + corner.length;
    for (size_t part = 0; at; part++) {
        const char *slash = memchr(at, '/', (size_t)(end - at));
        token number = {at, (size_t)((slash ? slash : end) - at)};
        if (part == COUNT_OF(indices) || (number.length && !parse_integer(number, &indices[part])))
            reader_expected(r, "a corner such as 7, 7/2, 7//3 or 7/2/3", corner);
        at = slash ? slash + 1 : NULL;
    }
    if (!indices[0]) reader_expected(r, "the index of a point, which counts from 1", corner);
    return indices[0];
}

// One with under three corners is a loose edge or point, unless the file has been cut off there.
static void read_face(reader *r, highest_index *highest) {
    int count = 0;
    for (token corner; (corner = next_token(r)).length; count++) {
        int64_t index = corner_index(r, corner);
        if (index < -r->points.count)
            reader_fail(r, "a face has the index %" PRId64 ", but %d points come before it", index,
                        r->points.count);
        if (index > highest->value) *highest = (highest_index){index, r->line};
        add_corner(r, index < 0 ? r->points.count + index : index - 1);
    }
    if (count < 3 && r->at == r->end) reader_expected(r, "at least three corners", (token){0});
    end_face(r);
}

// A damaged `v` that was passed over would shift all later indices. So an unknown statement has to be a
// word, and not one that has run into its first number.
static bool may_be_statement(token keyword) {
    bool has_run_on =
        keyword.length > 1 && strchr("vVfF", keyword.chars[0]) && isdigit((unsigned char)keyword.chars[1]);
    for (size_t i = 0; i < keyword.length; i++) {
        char c = keyword.chars[i];
        bool is_letter = ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_';
        if (!is_letter && !(i && (isdigit((unsigned char)c) || c == ':'))) return false;
    }
    return !has_run_on && !token_is(keyword, "nan") && !token_is(keyword, "inf");
}

static bool has_no_faces(token keyword) {
    static const char *const others[] = {
        "vt",   "vn",         "vp",        "vc",     "vw",     "g",      "o",     "s",        "l",
        "p",    "usemtl",     "mtllib",    "usemap", "maplib", "mg",     "bevel", "c_interp", "d_interp",
        "lod",  "shadow_obj", "trace_obj", "ctech",  "stech",  "cstype", "deg",   "bmat",     "step",
        "curv", "curv2",      "parm",      "sp",     "con",    "end"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (token_is(keyword, others[i])) return true;
    }
    return false;
}

void read_obj(reader *r) {
    static const char STATEMENT[] = "a statement of OBJ, such as 'v' or 'f'";
    highest_index highest = {0};
    token first_unknown = {0};
    int64_t first_unknown_line = 0;
    begin_text(r);
    drop_padding(r);
    r->has_comments = true;
    for (token keyword; (keyword = next_token_anywhere(r)).length;) {
        if (token_is(keyword, "v")) {
            read_point(r);
        } else if (token_is(keyword, "f") || token_is(keyword, "fo")) {
            read_face(r, &highest);
        } else if (token_is(keyword, "surf")) {
            reader_fail(r, "Weft does not read free-form surfaces; export them as polygons");
        } else if (token_is(keyword, "call")) {
            reader_fail(r, "Weft does not read the files that `call` names; export one file");
        } else if (!has_no_faces(keyword)) {
            if (!may_be_statement(keyword)) reader_expected(r, STATEMENT, keyword);
            if (!first_unknown.length) first_unknown = keyword, first_unknown_line = r->line;
            skip_line(r);
        } else if (token_is(keyword, "g") || token_is(keyword, "o") || token_is(keyword, "usemtl") ||
                   token_is(keyword, "mtllib")) {
            skip_line(r); // a name may end with a backslash
        } else {
            while (next_token(r).length) continue;
        }
    }
    if (first_unknown.length && !r->points.count) { // so it is some other text
        r->line = first_unknown_line;
        reader_expected(r, STATEMENT, first_unknown);
    }
    if (highest.value <= r->points.count) return;
    r->line = highest.line;
    reader_fail(r, "a face has the index %" PRId64 ", but the file has %d points", highest.value,
                r->points.count);
}
