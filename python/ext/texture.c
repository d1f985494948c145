// Textures and registered OpenGL textures, as capsules that weft.Texture and weft.GLTextureResource wrap.
#include "keywords.h"

static const char TEXTURE[] = "weft.Texture", SHARED[] = "weft.GLTextureResource";

static void release_texture(PyObject *capsule) {
    weft_texture_release(PyCapsule_GetPointer(capsule, TEXTURE));
}
static void release_shared(PyObject *capsule) {
    weft_gl_texture_release(PyCapsule_GetPointer(capsule, SHARED));
}

// Takes over `*texture`, which is read only once `ok` is known.
static PyObject *new_texture(bool ok, weft_texture *const *texture) {
    PyObject *capsule = ok ? PyCapsule_New(*texture, TEXTURE, release_texture) : NULL;
    if (ok && !capsule) weft_texture_release(*texture);
    return capsule;
}

static int to_texture(PyObject *object, void *out) {
    return (*(weft_texture **)out = PyCapsule_GetPointer(object, TEXTURE)) != NULL;
}

static PyObject *type_of_rank(PyObject *Py_UNUSED(module), PyObject *args) {
    int ndim;
    return PyArg_ParseTuple(args, "i", &ndim) ? type_object(weft_type_texture(ndim)) : NULL;
}

static PyObject *create(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_texture_desc desc = {0};
    const keyword table[] = {
        KEYWORD("ndim", desc.ndim),
        KEYWORD("device", desc.device),
        KEYWORD("data", desc.data),
        KEYWORD("cuda_array", desc.cuda_array),
        KEYWORD_AS("size", desc.size, parse_int64_triple),
        KEYWORD("channels", desc.channels),
        KEYWORD("scalar", desc.scalar),
        KEYWORD("filter", desc.filter),
        KEYWORD("mip_filter", desc.mip_filter),
        KEYWORD_AS("address", desc.address, parse_int32_triple),
        KEYWORD("counts_texels", desc.counts_texels),
        KEYWORD("level_count", desc.level_count),
        KEYWORD("surface_access", desc.surface_access),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_texture *t;
    return new_texture(SUCCEEDED_UNLOCKED(weft_texture_create(&desc, &t)), &t);
}

static PyObject *find(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long id;
    weft_texture *t;
    return new_texture(PyArg_ParseTuple(args, "K", &id) && succeeded(weft_texture_find(id, &t)), &t);
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_texture *t;
    if (!to_texture(capsule, &t)) return NULL;
    const weft_texture_info *info = weft_texture_describe(t);
    const weft_texture_desc *d = &info->desc;
    return Py_BuildValue(
        "{si sN s(iii) si sN si si s(iii) si si sN sK sK sy# sN}", "ndim", d->ndim, "device",
        device_object(d->device), "size", info->value.size[0], info->value.size[1], info->value.size[2],
        "channels", d->channels, "scalar", type_object(d->scalar), "filter", d->filter, "mip_filter",
        d->mip_filter, "address", d->address[0], d->address[1], d->address[2], "counts_texels",
        d->counts_texels, "level_count", d->level_count, "cuda_array", PyLong_FromVoidPtr(d->cuda_array),
        "cuda_texture", (unsigned long long)info->cuda_texture, "cuda_surface",
        (unsigned long long)info->cuda_surface, "value", (const char *)&info->value,
        (Py_ssize_t)sizeof info->value, "anchor", new_array(weft_array_retain(info->anchor), NULL));
}

static PyObject *copy_array(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_texture *t = NULL;
    weft_array *array = NULL;
    bool into_texture = false;
    const keyword table[] = {
        KEYWORD_AS("texture", t, to_texture),
        KEYWORD_AS("texels", array, parse_array),
        KEYWORD("into_texture", into_texture),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED((into_texture ? weft_texture_write : weft_texture_read)(t, array)));
}

static PyObject *copy(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_texture *dest, *source;
    return none_if(PyArg_ParseTuple(args, "O&O&", to_texture, &dest, to_texture, &source) &&
                   SUCCEEDED_UNLOCKED(weft_texture_copy(dest, source)));
}

static PyObject *mark_write(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_texture *t;
    return none_if(to_texture(capsule, &t) && succeeded(weft_texture_mark_write(t)));
}

static PyObject *register_gl(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_gl_texture_desc desc = {0};
    const keyword table[] = {
        KEYWORD("name", desc.name),
        KEYWORD("target", desc.target),
        KEYWORD("device", desc.device),
        KEYWORD("access", desc.access),
        KEYWORD("surface_access", desc.surface_access),
        KEYWORD("gather", desc.gather),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_gl_texture *shared;
    if (!succeeded(weft_gl_texture_register(&desc, &shared))) return NULL;
    PyObject *capsule = PyCapsule_New(shared, SHARED, release_shared);
    if (!capsule) weft_gl_texture_release(shared);
    return capsule;
}

static PyObject *map_gl(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_gl_texture *shared = PyCapsule_GetPointer(capsule, SHARED);
    weft_texture *t;
    return new_texture(shared && succeeded(weft_gl_texture_map(shared, &t)), &t);
}

static PyObject *unmap_gl(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_gl_texture *shared = PyCapsule_GetPointer(capsule, SHARED);
    return none_if(shared && succeeded(weft_gl_texture_unmap(shared)));
}

#define FUNCTION(name, flags) {"texture_" #name, name, flags, NULL}
#define KEYWORD_FUNCTION(name) FAST_METHOD("texture_" #name, name, NULL)

PyMethodDef texture_functions[] = {
    FUNCTION(type_of_rank, METH_VARARGS),
    KEYWORD_FUNCTION(create),
    FUNCTION(find, METH_VARARGS),
    FUNCTION(describe, METH_O),
    KEYWORD_FUNCTION(copy_array),
    FUNCTION(copy, METH_VARARGS),
    FUNCTION(mark_write, METH_O),
    KEYWORD_FUNCTION(register_gl),
    FUNCTION(map_gl, METH_O),
    FUNCTION(unmap_gl, METH_O),
    {0},
};
