// Mesh files and marching cubes.
#include "keywords.h"

// Takes over the arrays.
static PyObject *pair_of(const weft_surface *surface) {
    PyObject *points = new_array(surface->points, NULL);
    if (!points) weft_array_release(surface->indices);
    return points ? Py_BuildValue("NN", points, new_array(surface->indices, NULL)) : NULL;
}

static PyObject *surface_decode(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    PyObject *given = NULL;
    weft_surface_file file = {0};
    weft_device *device = NULL;
    const keyword table[] = {
        KEYWORD("data", given),
        KEYWORD("name", file.name),
        KEYWORD("format", file.format),
        KEYWORD("device", device),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    Py_buffer data;
    if (!PyArg_Parse(given, "y*", &data)) return NULL;
    weft_surface surface;
    bool ok = SUCCEEDED_UNLOCKED(weft_surface_decode(data.buf, (size_t)data.len, &file, device, &surface));
    PyBuffer_Release(&data);
    return ok ? pair_of(&surface) : NULL;
}

static PyObject *surface_encode(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_surface surface = {0};
    weft_surface_file file = {0};
    const keyword table[] = {
        KEYWORD_AS("points", surface.points, parse_array),
        KEYWORD_AS("indices", surface.indices, parse_array),
        KEYWORD("name", file.name),
        KEYWORD("format", file.format),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    void *data;
    size_t size_bytes;
    if (!SUCCEEDED_UNLOCKED(weft_surface_encode(&surface, &file, &data, &size_bytes))) return NULL;
    PyObject *bytes = PyBytes_FromStringAndSize(data, (Py_ssize_t)size_bytes);
    free(data);
    return bytes;
}

// `storage` holds what `*out` points to, unless `object` is None.
static bool parse_corner(PyObject *object, float storage[3], const float **out) {
    *out = object == Py_None ? NULL : storage;
    return !*out || PyArg_Parse(object, "(fff)", &storage[0], &storage[1], &storage[2]);
}

static PyObject *marching_cubes(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_marching_desc desc = {0};
    PyObject *lower = NULL, *upper = NULL;
    const keyword table[] = {
        KEYWORD_AS("field", desc.field, parse_array),
        KEYWORD("threshold", desc.threshold),
        KEYWORD("lower", lower),
        KEYWORD("upper", upper),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    float lower_storage[3], upper_storage[3];
    weft_surface surface;
    bool ok = parse_corner(lower, lower_storage, &desc.lower) &&
              parse_corner(upper, upper_storage, &desc.upper) &&
              SUCCEEDED_UNLOCKED(weft_marching_cubes(&desc, &surface));
    return ok ? pair_of(&surface) : NULL;
}

// The bytes of each table, by its name.
static PyObject *marching_tables(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
#define BYTES(table) #table, (const char *)tables->table, (Py_ssize_t)sizeof tables->table
    const weft_marching_tables *tables = weft_marching_cubes_tables();
    return Py_BuildValue("{sy# sy# sy# sy#}", BYTES(corners), BYTES(edges), BYTES(triangle_counts),
                         BYTES(triangles));
}

PyMethodDef surface_functions[] = {FAST_METHOD("surface_decode", surface_decode, NULL),
                                   FAST_METHOD("surface_encode", surface_encode, NULL),
                                   FAST_METHOD("marching_cubes", marching_cubes, NULL),
                                   {"marching_tables", marching_tables, METH_NOARGS, NULL},
                                   {0}};
