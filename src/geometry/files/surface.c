// Picks the reader of a mesh file, and makes arrays of what it finds.
#include "base/files.h"
#include "geometry/files/reader.h"

void weft_surface_release(weft_surface *surface) {
    if (!surface) return;
    weft_array_release(surface->points);
    weft_array_release(surface->indices);
    *surface = (weft_surface){0};
}

weft_surface_format format_by_name(const char *name) {
    const char *dot = name ? strrchr(name, '.') : NULL;
    token extension = {dot, dot ? strlen(dot) : 0};
    if (token_is(extension, ".obj")) return WEFT_SURFACE_OBJ;
    if (token_is(extension, ".stl")) return WEFT_SURFACE_STL;
    if (token_is(extension, ".ply")) return WEFT_SURFACE_PLY;
    return WEFT_SURFACE_AUTO;
}

static weft_surface_format format_of(reader *r) {
    if (has_stl_size(r)) return WEFT_SURFACE_STL;
    const char *start = r->start, *end = r->end;
    r->end = start + min_i64(end - start, 1024);
    begin_text(r);
    token first = next_token_anywhere(r);
    r->start = r->at = start;
    r->end = end;
    if (token_is(first, "ply")) return WEFT_SURFACE_PLY;
    if (token_is(first, "solid")) return WEFT_SURFACE_STL;
    return format_by_name(r->name);
}

typedef struct decoding {
    reader reader;
    weft_surface_format format;
    weft_device *device;
    weft_surface *out;
} decoding;

static void make_array(decoding *d, const char *type, const void *items, int count, weft_array **out) {
    weft_array_desc desc = {weft_type_named(type), d->device, .shape = {count}, .uninitialized = true};
    arena_check(&d->reader.arena, weft_array_create(&desc, out));
    if (count)
        arena_check(&d->reader.arena, weft_array_write(*out, items, (size_t)count * desc.type->size_bytes));
}

static void decode(void *context) {
    decoding *d = context;
    reader *r = &d->reader;
    if (r->start == r->end) reader_fail(r, "the file is empty");
    if (is_lfs_pointer(r->start, (size_t)(r->end - r->start))) reader_fail(r, LFS_ADVICE);
    switch (d->format ? d->format : format_of(r)) {
    case WEFT_SURFACE_AUTO:
    case WEFT_SURFACE_OBJ: read_obj(r); break;
    case WEFT_SURFACE_STL: read_stl(r); break;
    case WEFT_SURFACE_PLY:
    case WEFT_SURFACE_PLY_TEXT: read_ply(r); break;
    default:
        arena_throw(&r->arena,
                    FAIL(WEFT_INVALID_ARGUMENT, "%d is not a format of mesh files", (int)d->format));
    }
    triangulate(r);
    make_array(d, "vec3f", r->points.items, r->points.count, &d->out->points);
    make_array(d, "int32", r->corners.items, r->corners.count, &d->out->indices);
}

weft_status weft_surface_decode(const void *data, size_t size_bytes, const weft_surface_file *file,
                                weft_device *device, weft_surface *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = (weft_surface){0};
    REQUIRE(data || !size_bytes);
    const char *bytes = size_bytes ? data : "";
    decoding d = {{.name = file && file->name ? file->name : "<mesh>",
                   .start = bytes,
                   .at = bytes,
                   .end = bytes + size_bytes,
                   .plain = newlocale(LC_ALL_MASK, "C", (locale_t)0)},
                  file ? file->format : WEFT_SURFACE_AUTO,
                  device,
                  out};
    if (!d.reader.plain) return OUT_OF_MEMORY();
    weft_status status = arena_catch(&d.reader.arena, decode, &d);
    arena_free(&d.reader.arena);
    freelocale(d.reader.plain);
    if (status != WEFT_OK) weft_surface_release(out);
    return status;
}

weft_status weft_surface_load(const char *path, weft_device *device, weft_surface *out) {
    REQUIRE(out);
    *out = (weft_surface){0};
    REQUIRE(path);
    blob contents;
    WEFT_TRY(file_read(path, &contents));
    weft_status status =
        weft_surface_decode(contents.data, contents.size_bytes, &(weft_surface_file){path}, device, out);
    free(contents.data);
    return status;
}
