// Mesh files and marching cubes.
#include "ext.h"

// Takes over the arrays.
static PyObject *pair_of(const weft_surface *surface) {
    PyObject *points = new_array(surface->points, NULL);
    if (!points) weft_array_release(surface->indices);
    return points ? Py_BuildValue("NN", points, new_array(surface->indices, NULL)) : NULL;
}

// (bytes, name, format, device)
static PyObject *surface_decode(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer data;
    weft_surface_file file;
    PyObject *where;
    if (!PyArg_ParseTuple(args, "y*ziO", &data, &file.name, &file.format, &where)) return NULL;
    weft_device *device = device_from(where);
    weft_surface surface;
    bool ok = device &&
              SUCCEEDED_UNLOCKED(weft_surface_decode(data.buf, (size_t)data.len, &file, device, &surface));
    PyBuffer_Release(&data);
    return ok ? pair_of(&surface) : NULL;
}

// (points, indices, name, format)
static PyObject *surface_encode(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *points, *indices;
    weft_surface_file file;
    weft_surface surface;
    void *data;
    size_t size_bytes;
    if (!PyArg_ParseTuple(args, "OOzi", &points, &indices, &file.name, &file.format) ||
        !(surface.points = array_from(points)) || !(surface.indices = array_from(indices)) ||
        !SUCCEEDED_UNLOCKED(weft_surface_encode(&surface, &file, &data, &size_bytes)))
        return NULL;
    PyObject *bytes = PyBytes_FromStringAndSize(data, (Py_ssize_t)size_bytes);
    free(data);
    return bytes;
}

// `storage` holds what `*out` points to, unless `object` is None.
static bool parse_corner(PyObject *object, float storage[3], const float **out) {
    *out = object == Py_None ? NULL : storage;
    return !*out || PyArg_Parse(object, "(fff)", &storage[0], &storage[1], &storage[2]);
}

// (field, threshold, lower, upper)
static PyObject *marching_cubes(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *field, *lower, *upper;
    weft_marching_desc desc;
    weft_surface surface;
    float corners[2][3];
    bool ok = PyArg_ParseTuple(args, "OfOO", &field, &desc.threshold, &lower, &upper) &&
              (desc.field = array_from(field)) && parse_corner(lower, corners[0], &desc.lower) &&
              parse_corner(upper, corners[1], &desc.upper) &&
              SUCCEEDED_UNLOCKED(weft_marching_cubes(&desc, &surface));
    return ok ? pair_of(&surface) : NULL;
}

// The bytes of each table.
static PyObject *marching_tables(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
#define BYTES(table) (const char *)tables->table, (Py_ssize_t)sizeof tables->table
    const weft_marching_tables *tables = weft_marching_cubes_tables();
    return Py_BuildValue("y#y#y#y#", BYTES(corners), BYTES(edges), BYTES(triangle_counts), BYTES(triangles));
}

PyMethodDef surface_functions[] = {{"surface_decode", surface_decode, METH_VARARGS, NULL},
                                   {"surface_encode", surface_encode, METH_VARARGS, NULL},
                                   {"marching_cubes", marching_cubes, METH_VARARGS, NULL},
                                   {"marching_tables", marching_tables, METH_NOARGS, NULL},
                                   {0}};
