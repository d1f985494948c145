// Reads PLY: text, and binary in either byte order.
#include "geometry/files/reader.h"

#include <inttypes.h>
#include <math.h>

typedef struct number_type {
    const char *name, *sized_name;
    size_t size_bytes;
    bool is_signed, is_float;
} number_type;

static const number_type NUMBER_TYPES[] = {
    {"char", "int8", 1, true},           {"uchar", "uint8", 1},
    {"short", "int16", 2, true},         {"ushort", "uint16", 2},
    {"int", "int32", 4, true},           {"uint", "uint32", 4},
    {"long", "int64", 8, true},          {"ulong", "uint64", 8},
    {"float", "float32", 4, true, true}, {"double", "float64", 8, true, true}};

// The first three are axes.
typedef enum role { ROLE_X, ROLE_Y, ROLE_Z, ROLE_POLYGON, ROLE_STRIPS, ROLE_NONE } role;

typedef struct property {
    const number_type *type, *length_type; // the second only for a list
    role role;
} property;

typedef struct element {
    token name;
    int64_t count;
    LIST(property) properties;
    unsigned roles;   // a bit for each
    int needed_count; // of the properties: up to the last that has a role
} element;

typedef struct ply {
    reader *r;
    bool is_binary, big_endian;
    LIST(element) elements;
    int64_t point_count;
} ply;

// ---- The header

static void read_format(ply *p) {
    token t = next_token(p->r);
    p->big_endian = token_is(t, "binary_big_endian");
    p->is_binary = p->big_endian || token_is(t, "binary_little_endian");
    if (!p->is_binary && !token_is(t, "ascii"))
        reader_expected(p->r, "'ascii', 'binary_little_endian' or 'binary_big_endian'", t);
    next_token(p->r); // there is one version
    end_line(p->r);
}

static void declare_element(ply *p) {
    element e = {.name = next_token(p->r)};
    token count = next_token(p->r);
    if (!parse_integer(count, &e.count) || e.count < 0) reader_expected(p->r, "a number of elements", count);
    if (token_is(e.name, "vertex")) {
        if (p->point_count) reader_fail(p->r, "the header has a second element 'vertex'");
        p->point_count = e.count;
    }
    PUSH(&p->r->arena, p->elements, e);
    end_line(p->r);
}

static const number_type *find_type(token name) {
    for (size_t i = 0; i < COUNT_OF(NUMBER_TYPES); i++) {
        if (token_is(name, NUMBER_TYPES[i].name) || token_is(name, NUMBER_TYPES[i].sized_name))
            return &NUMBER_TYPES[i];
    }
    return NULL;
}

static const number_type *type_named(reader *r, token name) {
    if (!find_type(name)) reader_expected(r, "a type of PLY, such as 'float' or 'uchar'", name);
    return find_type(name);
}

static role role_of(const element *e, token name, bool is_list) {
    bool lists_vertices = is_list && (token_is(name, "vertex_indices") || token_is(name, "vertex_index"));
    if (lists_vertices && token_is(e->name, "face")) return ROLE_POLYGON;
    if (lists_vertices && token_is(e->name, "tristrips")) return ROLE_STRIPS;
    if (is_list || !token_is(e->name, "vertex")) return ROLE_NONE;
    if (token_is(name, "x")) return ROLE_X;
    if (token_is(name, "y")) return ROLE_Y;
    if (token_is(name, "z")) return ROLE_Z;
    return ROLE_NONE;
}

static void declare_property(ply *p) {
    reader *r = p->r;
    if (!p->elements.count) reader_fail(r, "expected an element before its property");
    element *e = &p->elements.items[p->elements.count - 1];
    property made = {0};
    token t = next_token(r);
    if (token_is(t, "list")) {
        made.length_type = type_named(r, next_token(r));
        t = next_token(r);
    }
    made.type = type_named(r, t);
    if (!(t = next_token(r)).length) reader_expected(r, "the name of the property", t);
    made.role = role_of(e, t, made.length_type);
    if (made.role != ROLE_NONE && e->roles >> made.role & 1)
        reader_expected(r, "a property of a new name", t);
    e->roles |= 1u << made.role;
    PUSH(&r->arena, e->properties, made);
    if (made.role != ROLE_NONE) e->needed_count = e->properties.count;
    end_line(r);
}

static void check_roles(const ply *p) {
    FOR_EACH(e, p->elements) {
        if (!e->count) continue;
        if (token_is(e->name, "vertex") && (e->roles & 7) != 7)
            reader_fail(p->r, "the element 'vertex' needs the properties x, y and z");
        if ((token_is(e->name, "face") || token_is(e->name, "tristrips")) &&
            !(e->roles & (1 << ROLE_POLYGON | 1 << ROLE_STRIPS)))
            reader_fail(p->r, "the faces need a list called 'vertex_indices'");
    }
}

// Exporters sign a file without the word `comment`. But a declaration with a damaged keyword, or data where
// `end_header` is missing, must not pass for that.
static void skip_free_text(reader *r, token first) {
    token second = next_token(r), third = next_token(r), fourth = next_token(r);
    bool is_property = (find_type(second) && third.length && !fourth.length) ||
                       (token_is(second, "list") && find_type(third));
    bool is_element =
        (token_is(second, "vertex") || token_is(second, "face") || token_is(second, "tristrips")) &&
        parse_integer(third, &(int64_t){0});
    bool is_data = !first.length || (strchr("+-.0123456789", *first.chars) &&
                                     (!second.length || strchr("+-.0123456789", *second.chars)));
    if (is_property || is_element || is_data)
        reader_expected(r, "'element', 'property', 'comment' or 'end_header'", first);
    skip_line(r);
}

static void read_header(ply *p) {
    reader *r = p->r;
    token t = next_token_anywhere(r);
    if (!token_is(t, "ply")) reader_expected(r, "'ply'", t);
    bool has_format = false;
    while (!token_is(t = next_token_anywhere(r), "end_header")) {
        if (token_is(t, "comment") || token_is(t, "obj_info")) {
            skip_line(r);
        } else if (token_is(t, "format")) {
            read_format(p);
            has_format = true;
        } else if (token_is(t, "element")) {
            declare_element(p);
        } else if (token_is(t, "property")) {
            declare_property(p);
        } else {
            skip_free_text(r, t);
        }
    }
    if (!has_format) reader_fail(r, "the header has no 'format'");
    check_roles(p);
    end_line(r);
    if (p->is_binary)
        r->line = 0;
    else
        drop_padding(r);
}

// ---- The data

static double next_number(const ply *p, const number_type *type) {
    reader *r = p->r;
    if (!p->is_binary) return real_of(r, next_token(r));
    if ((size_t)(r->end - r->at) < type->size_bytes)
        reader_fail(r, "the file ends before all the elements that its header counts");
    uint64_t bits = load_bytes(r->at, type->size_bytes, p->big_endian);
    r->at += type->size_bytes;
    if (type->is_float && type->size_bytes == sizeof(float)) return float_of_bits(bits);
    if (type->is_float) {
        double wide;
        memcpy(&wide, &bits, sizeof wide);
        return wide;
    }
    if (!type->is_signed) return (double)bits;
    switch (type->size_bytes) {
    case 1: return (int8_t)bits;
    case 2: return (int16_t)bits;
    case 4: return (int32_t)bits;
    default: return (double)(int64_t)bits;
    }
}

static void skip_number(const ply *p, const number_type *type) {
    if (p->is_binary)
        next_number(p, type);
    else
        check_number(p->r, next_token(p->r));
}

static int64_t next_whole(const ply *p, const number_type *type, int64_t least, int64_t most,
                          const char *what) {
    const char *first = p->r->at;
    double value = next_number(p, type);
    if (value >= (double)least && value <= (double)most && value == floor(value)) return (int64_t)value;
    p->r->at = first;
    reader_fail(p->r, "expected %s from 0 to %" PRId64 ", but found %.15g", what, most, value);
}

// Returns its length. In a strip, each point makes a triangle with the two before it, and -1 starts anew.
static int64_t read_list(const ply *p, const property *list) {
    int64_t length = next_whole(p, list->length_type, 0, INT32_MAX, "the length of a list"), last[2] = {0};
    bool is_strip = list->role == ROLE_STRIPS;
    for (int64_t run = 0, done = 0; done < length; done++) {
        if (list->role == ROLE_NONE) {
            skip_number(p, list->type);
            continue;
        }
        int64_t index = next_whole(p, list->type, -is_strip, p->point_count - 1, "the index of a point");
        bool ends_triangle =
            index >= 0 && run >= 2 && index != last[0] && index != last[1] && last[0] != last[1];
        if (is_strip && ends_triangle) {
            add_corner(p->r, last[0]);
            add_corner(p->r, last[1]);
        }
        if (!is_strip || ends_triangle) add_corner(p->r, index);
        if (is_strip) end_face(p->r);
        last[run % 2] = index;
        run = index < 0 ? 0 : run + 1;
    }
    if (list->role == ROLE_POLYGON) end_face(p->r);
    return length;
}

// Returns whether it has a polygon of under three corners.
static bool read_properties(const ply *p, const element *e, int count) {
    file_point point = {0};
    bool is_short = false;
    for (const property *each = e->properties.items; each < e->properties.items + count; each++) {
        if (each->length_type)
            is_short |= read_list(p, each) < 3 && each->role == ROLE_POLYGON;
        else if (each->role == ROLE_NONE)
            skip_number(p, each->type);
        else
            point.at[each->role] = narrowed(p->r, next_number(p, each->type));
    }
    if (e->roles >> ROLE_X & 1) add_point(p->r, point);
    return is_short;
}

static bool has_lists(const element *e) {
    FOR_EACH(each, e->properties) {
        if (each->length_type) return true;
    }
    return false;
}

// An element is one line, whose fields after those that are read need not be as declared. So a wrong count in
// the header has to show in other ways: in points with different numbers of fields, or in a point that passes
// for a short face.
static void read_lines(const ply *p, const element *e) {
    reader *r = p->r;
    int64_t first_extra_count = 0;
    for (int64_t i = 0; i < e->count; i++) {
        token first = next_token_anywhere(r);
        check_number(r, first);
        r->at = first.chars;
        bool is_short = read_properties(p, e, e->needed_count);
        int64_t extra_count = 0;
        for (token t; (t = next_token(r)).length; extra_count++) check_number(r, t);
        if (!i) first_extra_count = extra_count;
        if (e->roles >> ROLE_X & 1 && !has_lists(e) && extra_count != first_extra_count)
            reader_fail(r,
                        "this point has %" PRId64 " fields, and the first has %" PRId64
                        "; the header's count of points may be wrong",
                        e->needed_count + extra_count, e->needed_count + first_extra_count);
        if (is_short && extra_count && e->needed_count == e->properties.count)
            reader_fail(r, "a face of under three corners has further fields; the header's count of points "
                           "may be wrong");
        skip_line(r);
    }
}

void read_ply(reader *r) {
    ply p = {r};
    begin_text(r);
    read_header(&p);
    FOR_EACH(e, p.elements) {
        if (!e->properties.count) continue;
        if (!p.is_binary) read_lines(&p, e);
        for (int64_t i = 0; p.is_binary && i < e->count; i++) read_properties(&p, e, e->properties.count);
    }
    if (is_padding(r->at, r->end)) return;
    if (!p.is_binary) next_token_anywhere(r);
    reader_fail(r, "the file goes on after all the elements that its header counts%s",
                p.is_binary ? ", or they have fields that it does not declare" : "");
}
