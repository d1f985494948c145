// Volumes, as capsules that weft.Volume wraps.
#include "ext.h"

static const char CAPSULE[] = "weft.Volume";

static void release_capsule(PyObject *capsule) {
    weft_volume_release(PyCapsule_GetPointer(capsule, CAPSULE));
}

// Takes over the reference in `*volume`, which is read only once `ok` is known. NULL becomes None.
static PyObject *new_volume(bool ok, weft_volume *const *volume) {
    if (!ok || !*volume) return none_if(ok);
    PyObject *capsule = PyCapsule_New(*volume, CAPSULE, release_capsule);
    if (!capsule) weft_volume_release(*volume);
    return capsule;
}

// ---- Converters

static int to_volume(PyObject *object, void *out) {
    return (*(weft_volume **)out = PyCapsule_GetPointer(object, CAPSULE)) != NULL;
}

#define THREE(x) &(x)[0], &(x)[1], &(x)[2]

// (background or None, by_voxels, voxel size, the rows of the transform, translation, rebuildable, capacity)
static int to_desc(PyObject *object, void *out) {
    weft_volume_desc *d = out;
    PyObject *background;
    int by_voxels, rebuildable;
    long long room[4];
    if (!PyArg_ParseTuple(object, "Op(ddd)((ddd)(ddd)(ddd))(ddd)p(LLLL)", &background, &by_voxels,
                          THREE(d->voxel_size), THREE(d->transform), THREE(d->transform + 3),
                          THREE(d->transform + 6), THREE(d->translation), &rebuildable, THREE(room),
                          &room[3]) ||
        !parse_optional_type(background == Py_None ? background : (PyObject *)Py_TYPE(background), &d->type))
        return 0;
    d->by_voxels = by_voxels;
    d->rebuildable = rebuildable;
    d->capacity = (weft_volume_counts){room[0], room[1], room[2], room[3]};
    d->background = d->type ? data_of(background, d->type->size_bytes) : NULL;
    return !d->type || d->background;
}

// (points, mask, status)
static int to_points(PyObject *object, void *out) {
    weft_volume_points *p = out;
    return PyArg_ParseTuple(object, "O&O&O&", parse_optional_array, &p->points, parse_optional_array,
                            &p->mask, parse_optional_array, &p->status);
}

// ---- Making and saving

static PyObject *decode(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer file;
    weft_device *device;
    weft_volume *v;
    if (!PyArg_ParseTuple(args, "y*O&", &file, parse_device, &device)) return NULL;
    bool ok = SUCCEEDED_UNLOCKED(weft_volume_decode(file.buf, (size_t)file.len, device, &v));
    PyBuffer_Release(&file);
    return new_volume(ok, &v);
}

static PyObject *from_bytes(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *bytes;
    int copy;
    weft_volume *v;
    return new_volume(PyArg_ParseTuple(args, "O&p", parse_optional_array, &bytes, &copy) &&
                          SUCCEEDED_UNLOCKED(weft_volume_from_bytes(bytes, copy, &v)),
                      &v);
}

static PyObject *from_address(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long address;
    Py_ssize_t size;
    weft_device *device;
    weft_volume *v;
    return new_volume(PyArg_ParseTuple(args, "KnO&", &address, &size, parse_device, &device) &&
                          SUCCEEDED_UNLOCKED(
                              weft_volume_from_address((void *)(uintptr_t)address, (size_t)size, device, &v)),
                      &v);
}

static PyObject *next_grid(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_volume *v, *next;
    return new_volume(to_volume(capsule, &v) && SUCCEEDED_UNLOCKED(weft_volume_next_grid(v, &next)), &next);
}

static PyObject *create(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_volume_desc desc;
    weft_volume_points points;
    weft_volume *v;
    return new_volume(PyArg_ParseTuple(args, "O&O&", to_desc, &desc, to_points, &points) &&
                          SUCCEEDED_UNLOCKED(weft_volume_create(&desc, &points, &v)),
                      &v);
}

static PyObject *create_box(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_volume_desc desc;
    weft_volume_box box;
    int in_world_space;
    weft_device *device;
    weft_volume *v;
    if (!PyArg_ParseTuple(args, "O&(ddd)(ddd)pO&", to_desc, &desc, THREE(box.min), THREE(box.max),
                          &in_world_space, parse_device, &device))
        return NULL;
    box.in_world_space = in_world_space;
    return new_volume(SUCCEEDED_UNLOCKED(weft_volume_create_box(&desc, &box, device, &v)), &v);
}

static PyObject *rebuild(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_volume *v;
    weft_volume_points points;
    return none_if(PyArg_ParseTuple(args, "O&O&", to_volume, &v, to_points, &points) &&
                   SUCCEEDED_UNLOCKED(weft_volume_rebuild(v, &points)));
}

static PyObject *save(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_volume *v;
    const char *path;
    int codec;
    return none_if(PyArg_ParseTuple(args, "O&yi", to_volume, &v, &path, &codec) &&
                   SUCCEEDED_UNLOCKED(weft_volume_save(v, path, (weft_codec)codec)));
}

// ---- Describing

static PyObject *counts_tuple(weft_volume_counts c) {
    return tuple_of((int64_t[]){c.voxels, c.tiles, c.lower_nodes, c.upper_nodes}, 4);
}

static PyObject *text_of(const char *name) {
    return PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "replace");
}

static PyObject *triple(const double *x) { return Py_BuildValue("(ddd)", x[0], x[1], x[2]); }

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_volume *volume;
    if (!to_volume(capsule, &volume)) return NULL;
    const weft_volume_info *v = weft_volume_describe(volume);
    return Py_BuildValue(
        "{sKsNsNsnsNsNsssNsNsNsNsisisis(NNN)sNsN}", "id", (unsigned long long)v->id, "device",
        device_object(v->device), "bytes", new_array(weft_array_retain(v->bytes), NULL), "size_bytes",
        (Py_ssize_t)v->size_bytes, "type", v->type ? type_object(v->type) : Py_NewRef(Py_None), "name",
        text_of(v->name), "type_name", v->type_name, "is_index", PyBool_FromLong(v->is_index),
        "is_rebuildable", PyBool_FromLong(v->is_rebuildable), "by_voxels", PyBool_FromLong(v->by_voxels),
        "counts", counts_tuple(v->counts), "grid_index", v->grid_index, "grid_count", v->grid_count,
        "feature_count", v->feature_count, "transform", triple(v->transform), triple(v->transform + 3),
        triple(v->transform + 6), "translation", triple(v->translation), "voxel_size", triple(v->voxel_size));
}

static PyObject *count(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_volume *v;
    weft_volume_counts counts;
    return to_volume(capsule, &v) && SUCCEEDED_UNLOCKED(weft_volume_count(v, &counts)) ? counts_tuple(counts)
                                                                                       : NULL;
}

static PyObject *bounds(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_volume *v;
    int32_t low[3], high[3];
    if (!to_volume(capsule, &v) || !SUCCEEDED_UNLOCKED(weft_volume_bounds(v, low, high))) return NULL;
    return Py_BuildValue("(iii)(iii)", low[0], low[1], low[2], high[0], high[1], high[2]);
}

static PyObject *describe_feature(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_volume *v;
    int index;
    weft_volume_feature f;
    if (!PyArg_ParseTuple(args, "O&i", to_volume, &v, &index) ||
        !succeeded(weft_volume_describe_feature(v, index, &f)))
        return NULL;
    char *start = weft_array_describe(weft_volume_describe(v)->bytes)->data;
    return Py_BuildValue("NNnLs", text_of(f.name), PyLong_FromVoidPtr(start + f.offset_bytes),
                         (Py_ssize_t)f.value_bytes, (long long)f.value_count, f.type_name);
}

// ---- Contents

static PyObject *feature_array(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_volume *v;
    int index;
    const weft_type *type;
    weft_array *array;
    bool ok = PyArg_ParseTuple(args, "O&iO&", to_volume, &v, &index, parse_optional_type, &type) &&
              succeeded(weft_volume_feature_array(v, index, type, &array));
    return ok ? new_array(array, NULL) : NULL;
}

static PyObject *list(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_volume *v;
    weft_array *out;
    int voxels;
    return none_if(PyArg_ParseTuple(args, "O&O&p", to_volume, &v, parse_optional_array, &out, &voxels) &&
                   SUCCEEDED_UNLOCKED((voxels ? weft_volume_voxels : weft_volume_tiles)(v, out)));
}

static PyObject *copy_box(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_volume *v;
    int32_t origin[3];
    weft_array *dense;
    int writes;
    return none_if(PyArg_ParseTuple(args, "O&(iii)O&p", to_volume, &v, THREE(origin), parse_optional_array,
                                    &dense, &writes) &&
                   SUCCEEDED_UNLOCKED((writes ? weft_volume_write : weft_volume_read)(v, origin, dense)));
}

#define FUNCTION(name, flags) {"volume_" #name, name, flags, NULL}

PyMethodDef volume_functions[] = {
    FUNCTION(decode, METH_VARARGS),
    FUNCTION(from_bytes, METH_VARARGS),
    FUNCTION(from_address, METH_VARARGS),
    FUNCTION(next_grid, METH_O),
    FUNCTION(create, METH_VARARGS),
    FUNCTION(create_box, METH_VARARGS),
    FUNCTION(rebuild, METH_VARARGS),
    FUNCTION(save, METH_VARARGS),
    FUNCTION(describe, METH_O),
    FUNCTION(count, METH_O),
    FUNCTION(bounds, METH_O),
    FUNCTION(describe_feature, METH_VARARGS),
    FUNCTION(feature_array, METH_VARARGS),
    FUNCTION(list, METH_VARARGS),
    FUNCTION(copy_box, METH_VARARGS),
    {0},
};
