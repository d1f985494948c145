// Pools, and access between GPUs.
#include "keywords.h"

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

static PyObject *pool_describe(PyObject *Py_UNUSED(module), PyObject *object) {
    weft_device *device;
    weft_pool_info info;
    if (!parse_device(object, &device) || !succeeded_on(device, weft_pool_describe(device, &info)))
        return NULL;
    return Py_BuildValue("{sK sK sK}", "release_threshold_bytes",
                         (unsigned long long)info.release_threshold_bytes, "used_bytes",
                         (unsigned long long)info.used_bytes, "most_used_bytes",
                         (unsigned long long)info.most_used_bytes);
}

static PyObject *pool_set_threshold(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_device *device;
    unsigned long long size_bytes;
    return none_if(PyArg_ParseTuple(args, "O&K", parse_device, &device, &size_bytes) &&
                   succeeded_on(device, weft_pool_set_release_threshold(device, size_bytes)));
}

static PyObject *access_is_supported(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_access kind = WEFT_ACCESS_PEER;
    weft_device *target = NULL, *peer = NULL;
    const keyword table[] = {KEYWORD("kind", kind), KEYWORD("target", target), KEYWORD("peer", peer), {0}};
    if (!PARSE_KEYWORDS(table)) return NULL;
    return PyBool_FromLong(weft_access_is_supported(kind, target, peer));
}

static PyObject *access_is_enabled(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_access kind = WEFT_ACCESS_PEER;
    weft_device *target = NULL, *peer = NULL;
    const keyword table[] = {KEYWORD("kind", kind), KEYWORD("target", target), KEYWORD("peer", peer), {0}};
    if (!PARSE_KEYWORDS(table)) return NULL;
    bool enabled;
    return succeeded(weft_access_is_enabled(kind, target, peer, &enabled)) ? PyBool_FromLong(enabled) : NULL;
}

static PyObject *access_set_enabled(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_access kind = WEFT_ACCESS_PEER;
    weft_device *target = NULL, *peer = NULL;
    bool enabled = false;
    const keyword table[] = {KEYWORD("kind", kind),
                             KEYWORD("target", target),
                             KEYWORD("peer", peer),
                             KEYWORD("enabled", enabled),
                             {0}};
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_status status = weft_access_set_enabled(kind, target, peer, enabled);
    return none_if(succeeded_on(weft_device_describe(peer)->is_cuda ? target : peer, status));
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
    FAST_METHOD("access_is_supported", access_is_supported, NULL),
    FAST_METHOD("access_is_enabled", access_is_enabled, NULL),
    FAST_METHOD("access_set_enabled", access_set_enabled, NULL),
    {0},
};
