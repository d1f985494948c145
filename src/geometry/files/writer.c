// Writes OBJ and PLY.
#include "base/files.h"
#include "geometry/files/reader.h"

#include <inttypes.h>
#include <stdio.h>

// On the host.
typedef struct triples {
    float *points;
    int32_t *indices;
    int64_t point_count, triangle_count;
} triples;

// `out` is the address of a pointer, which the caller frees.
static weft_status fetch(weft_array *array, weft_scalar scalar, const char *what, void *out,
                         int64_t *out_count) {
    const weft_array_info *info = weft_array_describe(array);
    const weft_type *single = weft_type_scalar(scalar);
    bool is_flat = info->type == single && info->ndim == 1 && scalar == WEFT_INT32 && info->size % 3 == 0;
    bool has_rows = info->type == single && info->ndim == 2 && info->shape[1] == 3;
    bool has_vectors =
        info->type == weft_type_named(scalar == WEFT_INT32 ? "vec3i" : "vec3f") && info->ndim == 1;
    if (!is_flat && !has_rows && !has_vectors)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "expected %s as triples of %s, but found %" PRId64 " of %s in %d dimensions", what,
                    single->name, info->size, info->type->name, info->ndim);
    size_t bytes = (size_t)info->size * info->type->size_bytes;
    void *data = malloc(bytes + 1);
    memcpy(out, &data, sizeof data);
    *out_count = (int64_t)(bytes / (3 * single->size_bytes));
    if (!data) return OUT_OF_MEMORY();
    return bytes ? weft_array_read(array, data, bytes) : WEFT_OK;
}

static weft_status fetch_surface(const weft_surface *surface, triples *out) {
    WEFT_TRY(fetch(surface->points, WEFT_FLOAT32, "points", &out->points, &out->point_count));
    WEFT_TRY(fetch(surface->indices, WEFT_INT32, "indices", &out->indices, &out->triangle_count));
    for (int64_t i = 0; i < 3 * out->triangle_count; i++) {
        if (out->indices[i] < 0 || out->indices[i] >= out->point_count)
            return FAIL(WEFT_OUT_OF_RANGE,
                        "triangle %" PRId64 " has the index %d, but there are %" PRId64 " points", i / 3,
                        out->indices[i], out->point_count);
    }
    return WEFT_OK;
}

// Nine digits tell any two float32 apart.
static void write_text(FILE *file, const triples *t, const char *point_mark, const char *face_mark,
                       int64_t base) {
    for (const float *p = t->points; p < t->points + 3 * t->point_count; p += 3)
        fprintf(file, "%s%.9g %.9g %.9g\n", point_mark, p[0], p[1], p[2]);
    for (const int32_t *i = t->indices; i < t->indices + 3 * t->triangle_count; i += 3)
        fprintf(file, "%s%" PRId64 " %" PRId64 " %" PRId64 "\n", face_mark, base + i[0], base + i[1],
                base + i[2]);
}

static void write_ply(FILE *file, const triples *t, bool is_text) {
    const char *binary =
        __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "binary_big_endian" : "binary_little_endian";
    fprintf(file,
            "ply\nformat %s 1.0\nelement vertex %" PRId64
            "\nproperty float x\nproperty float y\nproperty float z\n"
            "element face %" PRId64 "\nproperty list uchar int vertex_indices\nend_header\n",
            is_text ? "ascii" : binary, t->point_count, t->triangle_count);
    if (is_text) {
        write_text(file, t, "", "3 ", 0);
        return;
    }
    fwrite(t->points, 3 * sizeof *t->points, (size_t)t->point_count, file);
    for (int64_t i = 0; i < t->triangle_count; i++) {
        char face[1 + 3 * sizeof *t->indices] = {3};
        memcpy(face + 1, t->indices + 3 * i, sizeof face - 1);
        fwrite_unlocked(face, sizeof face, 1, file);
    }
}

static weft_status write_to_memory(const triples *t, weft_surface_format format, blob *out) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    FILE *file = plain ? open_memstream(&out->data, &out->size_bytes) : NULL;
    bool is_written = file;
    if (file) {
        locale_t before = uselocale(plain);
        if (format == WEFT_SURFACE_OBJ) {
            fprintf(file, "# %" PRId64 " points, %" PRId64 " triangles\n", t->point_count, t->triangle_count);
            write_text(file, t, "v ", "f ", 1);
        } else {
            write_ply(file, t, format == WEFT_SURFACE_PLY_TEXT);
        }
        uselocale(before);
        is_written = !ferror(file);
        is_written &= fclose(file) == 0;
    }
    if (plain) freelocale(plain);
    return is_written && out->data ? WEFT_OK : OUT_OF_MEMORY();
}

weft_status weft_surface_encode(const weft_surface *surface, const weft_surface_file *file, void **out_data,
                                size_t *out_size_bytes) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out_data);
    *out_data = NULL;
    REQUIRE(out_size_bytes);
    *out_size_bytes = 0;
    REQUIRE(surface && surface->points && surface->indices);
    REQUIRE(file);
    weft_surface_format format = file->format ? file->format : format_by_name(file->name);
    if (format == WEFT_SURFACE_STL) return FAIL(WEFT_UNIMPLEMENTED, "Weft writes OBJ and PLY, but not STL");
    if (format != WEFT_SURFACE_OBJ && format != WEFT_SURFACE_PLY && format != WEFT_SURFACE_PLY_TEXT)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "expected a format, or a name that ends in .obj or .ply, but found '%s'",
                    file->name ? file->name : "");
    triples t = {0};
    blob contents = {0};
    weft_status status = fetch_surface(surface, &t);
    if (status == WEFT_OK) status = write_to_memory(&t, format, &contents);
    free(t.points);
    free(t.indices);
    if (status == WEFT_OK)
        *out_data = contents.data, *out_size_bytes = contents.size_bytes;
    else
        free(contents.data);
    return status;
}

weft_status weft_surface_save(const weft_surface *surface, const char *path) {
    REQUIRE(path);
    void *data;
    size_t size_bytes;
    WEFT_TRY(weft_surface_encode(surface, &(weft_surface_file){path}, &data, &size_bytes));
    weft_status status = file_write(path, data, size_bytes);
    free(data);
    return status;
}
