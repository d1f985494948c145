// Mesh files.
#include "keywords.h"

PyObject *surface_pair(const weft_surface *surface) {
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
    return ok ? surface_pair(&surface) : NULL;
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

PyMethodDef surface_functions[] = {FAST_METHOD("surface_decode", surface_decode, NULL),
                                   FAST_METHOD("surface_encode", surface_encode, NULL),
                                   {0}};
