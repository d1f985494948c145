// Volumes, as capsules that weft.Volume wraps.
#include "keywords.h"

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

// A value of Weft's, which gives the type too, or None for an index volume.
static int parse_background(PyObject *object, void *out) {
    weft_volume_desc *desc = out;
    if (object == Py_None) return true;
    desc->type = require_type((PyObject *)Py_TYPE(object));
    desc->background = desc->type ? data_of(object, desc->type->size_bytes) : NULL;
    return desc->background != NULL;
}

// Three rows of three.
static int parse_transform(PyObject *object, void *out) {
    double *numbers = out;
    return PyArg_Parse(object, "(O&O&O&)", parse_double_triple, numbers, parse_double_triple, numbers + 3,
                       parse_double_triple, numbers + 6);
}

static int parse_counts(PyObject *object, void *out) {
    weft_volume_counts *counts = out;
    const keyword table[] = {
        KEYWORD("voxels", counts->voxels),
        KEYWORD("tiles", counts->tiles),
        KEYWORD("lower_nodes", counts->lower_nodes),
        KEYWORD("upper_nodes", counts->upper_nodes),
        {0},
    };
    return parse_dict("a volume's capacity", table, object);
}

static int parse_desc(PyObject *object, void *out) {
    weft_volume_desc *desc = out;
    const keyword table[] = {
        KEYWORD_AS("background", *desc, parse_background),
        KEYWORD("by_voxels", desc->by_voxels),
        KEYWORD_AS("voxel_size", desc->voxel_size, parse_double_triple),
        KEYWORD_AS("transform", desc->transform, parse_transform),
        KEYWORD_AS("translation", desc->translation, parse_double_triple),
        KEYWORD("rebuildable", desc->rebuildable),
        KEYWORD_AS("capacity", desc->capacity, parse_counts),
        {0},
    };
    return parse_dict("a volume", table, object);
}

static int parse_points(PyObject *object, void *out) {
    weft_volume_points *points = out;
    const keyword table[] = {
        KEYWORD("points", points->points),
        KEYWORD("mask", points->mask),
        KEYWORD("status", points->status),
        {0},
    };
    return parse_dict("a volume's points", table, object);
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

static PyObject *create(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_volume_desc desc = {0};
    weft_volume_points points = {0};
    const keyword table[] = {
        KEYWORD_AS("desc", desc, parse_desc),
        KEYWORD_AS("points", points, parse_points),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_volume *v;
    return new_volume(SUCCEEDED_UNLOCKED(weft_volume_create(&desc, &points, &v)), &v);
}

static PyObject *create_box(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_volume_desc desc = {0};
    weft_volume_box box = {0};
    weft_device *device = NULL;
    const keyword table[] = {
        KEYWORD_AS("desc", desc, parse_desc),
        KEYWORD_AS("min", box.min, parse_double_triple),
        KEYWORD_AS("max", box.max, parse_double_triple),
        KEYWORD("in_world_space", box.in_world_space),
        KEYWORD("device", device),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_volume *v;
    return new_volume(SUCCEEDED_UNLOCKED(weft_volume_create_box(&desc, &box, device, &v)), &v);
}

static PyObject *rebuild(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_volume *v;
    weft_volume_points points = {0};
    return none_if(PyArg_ParseTuple(args, "O&O&", to_volume, &v, parse_points, &points) &&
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

static PyObject *counts_dict(weft_volume_counts c) {
    return Py_BuildValue("{sL sL sL sL}", "voxels", (long long)c.voxels, "tiles", (long long)c.tiles,
                         "lower_nodes", (long long)c.lower_nodes, "upper_nodes", (long long)c.upper_nodes);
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
        "counts", counts_dict(v->counts), "grid_index", v->grid_index, "grid_count", v->grid_count,
        "feature_count", v->feature_count, "transform", triple(v->transform), triple(v->transform + 3),
        triple(v->transform + 6), "translation", triple(v->translation), "voxel_size", triple(v->voxel_size));
}

static PyObject *count(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_volume *v;
    weft_volume_counts counts;
    return to_volume(capsule, &v) && SUCCEEDED_UNLOCKED(weft_volume_count(v, &counts)) ? counts_dict(counts)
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
    return Py_BuildValue("{sN sN sn sL ss}", "name", text_of(f.name), "address",
                         PyLong_FromVoidPtr(start + f.offset_bytes), "value_bytes", (Py_ssize_t)f.value_bytes,
                         "value_count", (long long)f.value_count, "type_name", f.type_name);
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

static PyObject *list(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_volume *v = NULL;
    weft_array *out = NULL;
    bool of_voxels = false;
    const keyword table[] = {
        KEYWORD_AS("volume", v, to_volume),
        KEYWORD("out", out),
        KEYWORD("of_voxels", of_voxels),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED((of_voxels ? weft_volume_voxels : weft_volume_tiles)(v, out)));
}

static PyObject *copy_box(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_volume *v = NULL;
    int32_t origin[3] = {0};
    weft_array *dense = NULL;
    bool into_volume = false;
    const keyword table[] = {
        KEYWORD_AS("volume", v, to_volume),
        KEYWORD_AS("origin", origin, parse_int32_triple),
        KEYWORD("dense", dense),
        KEYWORD("into_volume", into_volume),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(
        SUCCEEDED_UNLOCKED((into_volume ? weft_volume_write : weft_volume_read)(v, origin, dense)));
}

#define FUNCTION(name, flags) {"volume_" #name, name, flags, NULL}
#define KEYWORD_FUNCTION(name) FAST_METHOD("volume_" #name, name, NULL)

PyMethodDef volume_functions[] = {
    FUNCTION(decode, METH_VARARGS),
    FUNCTION(from_bytes, METH_VARARGS),
    FUNCTION(from_address, METH_VARARGS),
    FUNCTION(next_grid, METH_O),
    KEYWORD_FUNCTION(create),
    KEYWORD_FUNCTION(create_box),
    FUNCTION(rebuild, METH_VARARGS),
    FUNCTION(save, METH_VARARGS),
    FUNCTION(describe, METH_O),
    FUNCTION(count, METH_O),
    FUNCTION(bounds, METH_O),
    FUNCTION(describe_feature, METH_VARARGS),
    FUNCTION(feature_array, METH_VARARGS),
    KEYWORD_FUNCTION(list),
    KEYWORD_FUNCTION(copy_box),
    {0},
};
