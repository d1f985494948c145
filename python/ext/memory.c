// Pools, and access between GPUs.
#include "ext.h"

// Asking the CPU is a ValueError, where asking a GPU that lacks the feature is a RuntimeError.
static bool succeeded_on(const weft_device *device, weft_status status) {
    return succeeded(status == WEFT_MISMATCH && !weft_device_describe(device)->is_cuda ? WEFT_INVALID_ARGUMENT
                                                                                       : status);
}

static PyObject *pool_is_enabled(PyObject *Py_UNUSED(module), PyObject *object) {
    weft_device *device;
    return parse_device(object, &device) ? PyBool_FromLong(weft_pool_is_enabled(device)) : NULL;
}

static PyObject *pool_set_enabled(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_device *device;
    int enabled;
    return none_if(PyArg_ParseTuple(args, "O&p", parse_device, &device, &enabled) &&
                   succeeded_on(device, weft_pool_set_enabled(device, enabled)));
}

static PyObject *set_pools_by_default(PyObject *Py_UNUSED(module), PyObject *flag) {
    weft_set_pools_by_default(flag == Py_True);
    Py_RETURN_NONE;
}

// (release threshold, used, most used)
static PyObject *pool_describe(PyObject *Py_UNUSED(module), PyObject *object) {
    weft_device *device;
    weft_pool_info info;
    if (!parse_device(object, &device) || !succeeded_on(device, weft_pool_describe(device, &info)))
        return NULL;
    return Py_BuildValue("KKK", (unsigned long long)info.release_threshold_bytes,
                         (unsigned long long)info.used_bytes, (unsigned long long)info.most_used_bytes);
}

static PyObject *pool_set_threshold(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_device *device;
    unsigned long long size_bytes;
    return none_if(PyArg_ParseTuple(args, "O&K", parse_device, &device, &size_bytes) &&
                   succeeded_on(device, weft_pool_set_release_threshold(device, size_bytes)));
}

typedef struct access_pair {
    weft_access kind;
    weft_device *target, *peer;
    int enabled;
} access_pair;

// (is_pool, target, peer[, enabled])
static bool parse_pair(PyObject *args, access_pair *out) {
    int is_pool = 0;
    bool ok = PyArg_ParseTuple(args, "pO&O&|p", &is_pool, parse_device, &out->target, parse_device,
                               &out->peer, &out->enabled);
    out->kind = is_pool ? WEFT_ACCESS_POOL : WEFT_ACCESS_PEER;
    return ok;
}

static PyObject *access_is_supported(PyObject *Py_UNUSED(module), PyObject *args) {
    access_pair p = {0};
    return parse_pair(args, &p) ? PyBool_FromLong(weft_access_is_supported(p.kind, p.target, p.peer)) : NULL;
}

static PyObject *access_is_enabled(PyObject *Py_UNUSED(module), PyObject *args) {
    access_pair p = {0};
    bool enabled;
    return parse_pair(args, &p) && succeeded(weft_access_is_enabled(p.kind, p.target, p.peer, &enabled))
               ? PyBool_FromLong(enabled)
               : NULL;
}

static PyObject *access_set_enabled(PyObject *Py_UNUSED(module), PyObject *args) {
    access_pair p = {0};
    return none_if(parse_pair(args, &p) &&
                   succeeded_on(weft_device_describe(p.peer)->is_cuda ? p.target : p.peer,
                                weft_access_set_enabled(p.kind, p.target, p.peer, p.enabled)));
}

// (device, owner, kind)
static PyObject *can_access(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_device *device, *owner;
    int kind;
    return PyArg_ParseTuple(args, "O&O&i", parse_device, &device, parse_device, &owner, &kind)
               ? PyBool_FromLong(weft_device_can_access(device, owner, (weft_memory_kind)kind))
               : NULL;
}

static PyObject *set_reach_checked_late(PyObject *Py_UNUSED(module), PyObject *flag) {
    weft_set_reach_checked_late(flag == Py_True);
    Py_RETURN_NONE;
}

static PyObject *set_launches_reach_out(PyObject *Py_UNUSED(module), PyObject *flag) {
    weft_set_launches_reach_out(flag == Py_True);
    Py_RETURN_NONE;
}

PyMethodDef memory_functions[] = {
    {"can_access", can_access, METH_VARARGS, NULL},
    {"set_reach_checked_late", set_reach_checked_late, METH_O, NULL},
    {"set_launches_reach_out", set_launches_reach_out, METH_O, NULL},
    {"pool_is_enabled", pool_is_enabled, METH_O, NULL},
    {"pool_set_enabled", pool_set_enabled, METH_VARARGS, NULL},
    {"set_pools_by_default", set_pools_by_default, METH_O, NULL},
    {"pool_describe", pool_describe, METH_O, NULL},
    {"pool_set_threshold", pool_set_threshold, METH_VARARGS, NULL},
    {"access_is_supported", access_is_supported, METH_VARARGS, NULL},
    {"access_is_enabled", access_is_enabled, METH_VARARGS, NULL},
    {"access_set_enabled", access_set_enabled, METH_VARARGS, NULL},
    {0},
};
