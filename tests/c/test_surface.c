// Marching cubes and mesh files through the C API.
#include "harness.h"

#include <locale.h>

static int64_t size_of(const weft_array *array) { return weft_array_describe(array)->size; }

// One low node in the middle of 3 x 3 x 3.
static weft_surface make_octahedron(weft_device *device) {
    float values[27] = {[13] = -4}, lower[3] = {-1, -1, -1}, upper[3] = {1, 1, 1};
    weft_array *field;
    weft_surface surface;
    OK(weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_FLOAT32), device, 3, {3, 3, 3}}, &field));
    OK(weft_array_write(field, values, sizeof values));
    FAILS(weft_marching_cubes(&(weft_marching_desc){field, NAN}, &surface), WEFT_INVALID_ARGUMENT, "NaN");
    OK(weft_marching_cubes(&(weft_marching_desc){field, -1, lower, upper}, &surface));
    weft_array_release(field);
    return surface;
}

static void check_octahedron(const weft_surface *surface) {
    float p[6][3];
    int32_t faces[8][3];
    CHECK(size_of(surface->points) == 6 && size_of(surface->indices) == 24);
    OK(weft_array_read(surface->points, p, sizeof p));
    OK(weft_array_read(surface->indices, faces, sizeof faces));
    for (int f = 0; f < 8; f++) {
        const float *a = p[faces[f][0]], *b = p[faces[f][1]], *c = p[faces[f][2]];
        float volume = 0;
        for (int d = 0; d < 3; d++)
            volume += a[d] * (b[(d + 1) % 3] * c[(d + 2) % 3] - b[(d + 2) % 3] * c[(d + 1) % 3]);
        CHECK(volume == 0.75f * 0.75f * 0.75f);
    }
}

static void a_level_set_goes_through_files(weft_device *device) {
    weft_surface made = make_octahedron(device), loaded;
    check_octahedron(&made);
    for (int i = 0; i < 2; i++) {
        const char *path = i ? "test_surface.ply" : "test_surface.obj";
        OK(weft_surface_save(&made, path));
        OK(weft_surface_load(path, device, &loaded));
        check_octahedron(&loaded);
        weft_surface_release(&loaded);
        CHECK(remove(path) == 0);
        FAILS(weft_surface_load(path, device, &loaded), WEFT_IO_ERROR, path);
    }
    weft_surface_release(&made);
}

// From a copy of just that size, so that a sanitizer sees a read past its end.
static bool decodes(const char *bytes, size_t size, size_t changed, char to) {
    char *copy = malloc(size + !size);
    CHECK(copy);
    memcpy(copy, bytes, size);
    if (changed < size) copy[changed] = to;
    weft_surface surface;
    weft_status status = weft_surface_decode(copy, size, NULL, the_cpu(), &surface);
    free(copy);
    CHECK(status == WEFT_OK || (status == WEFT_INVALID_ARGUMENT && strstr(weft_last_error(), "<mesh>:")));
    for (int64_t i = 0; status == WEFT_OK && i < size_of(surface.indices); i++) {
        int32_t index = ((const int32_t *)weft_array_describe(surface.indices)->data)[i];
        CHECK(index >= 0 && index < size_of(surface.points));
    }
    weft_surface_release(&surface);
    return status == WEFT_OK;
}

// `slack` is how many bytes can go missing unnoticed.
static void damage(const char *bytes, size_t size, size_t slack) {
    static const char replacements[] = "\0\n -9/\\\xff";
    CHECK(decodes(bytes, size, size, 0));
    for (size_t i = 0; i < size; i++) {
        CHECK(!decodes(bytes, i, size, 0) || i + slack >= size || i == 1); // "s" and "p" are OBJ
        for (size_t r = 0; r + 1 < sizeof replacements; r++) decodes(bytes, size, i, replacements[r]);
    }
}

static void damaged_files_give_errors_or_valid_meshes(void) {
    static const char obj[] = "v 0 0 0\nv 2 0 0\nv 1 .5 0\nv 1 2e0 \\\n0\nf 1/1 2//2 -2 -1 # a\n";
    static const char text_stl[] = "solid\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\n"
                                   "vertex 0 1 0\nendloop\nendfacet\nendsolid";
    static const char binary_stl[184] = {'s', 'o', 'l', 'i', 'd', ' ', [80] = 2, [99] = 64};
    damage(obj, sizeof obj - 1, sizeof obj);
    damage(text_stl, sizeof text_stl - 1, 0);
    damage(binary_stl, sizeof binary_stl, 0);
    weft_surface surface = make_octahedron(the_cpu());
    for (weft_surface_format format = WEFT_SURFACE_PLY; format <= WEFT_SURFACE_PLY_TEXT; format++) {
        void *data;
        size_t size;
        OK(weft_surface_encode(&surface, &(weft_surface_file){.format = format}, &data, &size));
        damage(data, size, format == WEFT_SURFACE_PLY_TEXT);
        free(data);
    }
    weft_surface_release(&surface);
}

int main(void) {
    setlocale(LC_ALL, "de_DE.UTF-8"); // with a decimal comma, where it is installed
    on_each_device(a_level_set_goes_through_files);
    damaged_files_give_errors_or_valid_meshes();
    return 0;
}
