// Textures and registered OpenGL textures, as capsules that weft.Texture and weft.GLTextureResource wrap.
#include "ext.h"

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

// The fields of weft_texture_desc, in order.
static PyObject *create(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_texture_desc d = {0};
    long long size[3];
    int filter, mip_filter, address[3], counts_texels, surface_access;
    if (!PyArg_ParseTuple(args, "iO&O&O&(LLL)iO&ii(iii)pip", &d.ndim, parse_device, &d.device,
                          parse_optional_array, &d.data, parse_address, &d.cuda_array, &size[0], &size[1],
                          &size[2], &d.channels, parse_optional_type, &d.scalar, &filter, &mip_filter,
                          &address[0], &address[1], &address[2], &counts_texels, &d.level_count,
                          &surface_access))
        return NULL;
    for (int axis = 0; axis < 3; axis++) {
        d.size[axis] = size[axis];
        d.address[axis] = (weft_texture_address)address[axis];
    }
    d.filter = (weft_texture_filter)filter;
    d.mip_filter = (weft_texture_filter)mip_filter;
    d.counts_texels = counts_texels;
    d.surface_access = surface_access;
    weft_texture *t;
    return new_texture(SUCCEEDED_UNLOCKED(weft_texture_create(&d, &t)), &t);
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

// (texture, array, whether the texture is written)
static PyObject *copy_array(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_texture *t;
    weft_array *array;
    int writes;
    return none_if(PyArg_ParseTuple(args, "O&O&p", to_texture, &t, parse_array, &array, &writes) &&
                   SUCCEEDED_UNLOCKED((writes ? weft_texture_write : weft_texture_read)(t, array)));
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

// The fields of weft_gl_texture_desc, in order.
static PyObject *register_gl(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_gl_texture_desc d = {0};
    int access, surface_access, gather;
    if (!PyArg_ParseTuple(args, "IIO&ipp", &d.name, &d.target, parse_device, &d.device, &access,
                          &surface_access, &gather))
        return NULL;
    d.access = (weft_gl_access)access;
    d.surface_access = surface_access;
    d.gather = gather;
    weft_gl_texture *shared;
    if (!succeeded(weft_gl_texture_register(&d, &shared))) return NULL;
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

PyMethodDef texture_functions[] = {
    FUNCTION(type_of_rank, METH_VARARGS),
    FUNCTION(create, METH_VARARGS),
    FUNCTION(find, METH_VARARGS),
    FUNCTION(describe, METH_O),
    FUNCTION(copy_array, METH_VARARGS),
    FUNCTION(copy, METH_VARARGS),
    FUNCTION(mark_write, METH_O),
    FUNCTION(register_gl, METH_VARARGS),
    FUNCTION(map_gl, METH_O),
    FUNCTION(unmap_gl, METH_O),
    {0},
};
