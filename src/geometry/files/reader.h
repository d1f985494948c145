// What the readers of mesh files share. They throw on the arena, and never read past `end`.
#ifndef WEFT_GEOMETRY_FILES_READER_H
#define WEFT_GEOMETRY_FILES_READER_H

#include "base/arena.h"
#include "weft/surface.h"

#include <locale.h>

typedef struct file_point {
    float at[3];
} file_point;

typedef struct token {
    const char *chars;
    size_t length; // 0 at the end of a line
} token;

typedef struct reader {
    arena arena;
    const char *name;
    const char *start, *at, *end;
    int64_t line;      // from 1; 0 in binary data, where an error gives the byte
    bool has_comments; // `#` starts one, and a backslash joins two lines
    locale_t plain;
    LIST(file_point) points;
    LIST(int32_t) corners;   // of all polygons, one after another
    LIST(int32_t) face_ends; // in `corners`
} reader;

// ---- scanner.c

_Noreturn void reader_fail(reader *r, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void reader_expected(reader *r, const char *what, token found);

// Goes past a byte order mark. Text in UTF-16 is replaced by a copy in single bytes.
void begin_text(reader *r);
// Leaves out the zero bytes at the end, for a file that is all text.
void drop_padding(reader *r);
// Whether all that is left is zero bytes and white space.
bool is_padding(const char *at, const char *end);
// The next word of this line.
token next_token(reader *r);
// The next word of this line or a later one; empty at the end of the file.
token next_token_anywhere(reader *r);
void skip_line(reader *r);
// Fails if the line has another word.
void end_line(reader *r);
// In any case.
bool token_is(token t, const char *word);
bool parse_integer(token t, int64_t *out);
// It takes a decimal comma too.
double real_of(reader *r, token t);
// Fails unless it is a number, of any size or in any spelling of NaN, for a field that is not read.
void check_number(reader *r, token t);

// ---- polygons.c

// Fails where a finite number is too large for float32.
float narrowed(reader *r, double value);
void add_point(reader *r, file_point point);
void add_corner(reader *r, int64_t index);
// Ends the polygon that the latest corners make.
void end_face(reader *r);
// Replaces the corners by those of triangles. All must be indices of points.
void triangulate(reader *r);

// ---- obj.c, stl.c and ply.c

void read_obj(reader *r);
void read_stl(reader *r);
// Whether the bytes are as many as a binary STL file's header says.
bool has_stl_size(const reader *r);
void read_ply(reader *r);

// An unsigned number of up to eight bytes.
static inline uint64_t load_bytes(const char *bytes, size_t count, bool big_endian) {
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++) bits = bits << 8 | (uint8_t)bytes[big_endian ? i : count - 1 - i];
    return bits;
}

static inline float float_of_bits(uint64_t bits) {
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
    return value;
}

// ---- surface.c

// WEFT_SURFACE_AUTO if the name, which may be NULL, has no extension of a format.
weft_surface_format format_by_name(const char *name);

#endif
