// weft._core: Python objects over the public C API.
//
// Functions that return a pointer or a bool return NULL or false with a Python exception set.
#ifndef WEFT_PYTHON_EXT_H
#define WEFT_PYTHON_EXT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "weft/weft.h"

#define TYPE_HEAD {PyObject_HEAD_INIT(NULL) 0}
#define FAST_METHOD(name, function, doc) {name, (PyCFunction)(function), METH_FASTCALL | METH_KEYWORDS, doc}

// ---- module.c

// What the Python package has registered with `_core.configure`.
typedef struct package_hooks {
    PyObject *error_classes; // by status
    PyObject *array_class, *launch_class;
    PyObject *class_of; // Type -> class
    PyObject *convert;  // (Type, object) -> an instance of its class
    PyObject *pick;     // (array, a key with arrays of indices) -> an indexed array
} package_hooks;

extern package_hooks hooks;

// Raises the exception for `status`, unless it is WEFT_OK.
bool succeeded(weft_status status);
// The same for a call that may take long, and so runs without the interpreter's lock.
#define SUCCEEDED_UNLOCKED(call)                                                                             \
    __extension__({                                                                                          \
        PyThreadState *unlocked = PyEval_SaveThread();                                                       \
        weft_status unlocked_status = (call);                                                                \
        PyEval_RestoreThread(unlocked);                                                                      \
        succeeded(unlocked_status);                                                                          \
    })
static inline PyObject *none_if(bool ok) { return ok ? Py_NewRef(Py_None) : NULL; }
// For a callback of the library: keeps the exception that is set for `succeeded` to raise, and gives a
// failure.
weft_status defer_exception(void);
// Raises that exception after a call that has succeeded in spite of it. False if there is none.
bool raise_deferred(void);
// Calls from the library, with or without the interpreter's lock. A negative `index` is no argument.
weft_status call_back(PyObject *callable, int64_t index);
// Around a callback that cannot fail: holds the interpreter's lock, and puts a pending exception aside. One
// that is raised in between is reported against `callable`.
typedef struct callback_state {
    PyGILState_STATE lock;
    PyObject *type, *value, *traceback;
} callback_state;
callback_state callback_enter(void);
void callback_leave(const callback_state *state, PyObject *callable);
// Py_DECREF, from any thread.
void release_object(void *object);

// ---- arguments.c

// Sorts fastcall arguments into `out`, by the NULL-terminated `names`. None and absent both give NULL.
bool parse_arguments(const char *function, const char *const *names, int required, PyObject *const *args,
                     Py_ssize_t count, PyObject *keywords, PyObject **out);
// An int or a sequence of ints.
bool parse_shape(PyObject *object, int *out_ndim, int64_t out[WEFT_MAX_DIMS]);
bool parse_flag(PyObject *object, bool *out);

// Converters for "O&". None gives the current device, and NULL where a thing is optional or an address.
int parse_device(PyObject *object, void *out);
int parse_array(PyObject *object, void *out);
int parse_optional_array(PyObject *object, void *out);
int parse_optional_type(PyObject *object, void *out);
int parse_address(PyObject *object, void *out);

// ---- constants.c

bool add_constants(PyObject *module);

// ---- device.c

extern PyTypeObject device_type;
// A Device, an alias, or NULL or None for the current device.
weft_device *device_from(PyObject *object);
PyObject *device_object(weft_device *device);
// While it is set, it is the current device of this thread, and `set_device` changes only it.
extern _Thread_local weft_device *threads_device;

// ---- types.c

extern PyTypeObject type_type;
PyObject *type_object(const weft_type *type);
// The type that a Type, class or annotation stands for; NULL, with no exception, if it is none.
const weft_type *type_from(PyObject *object);
// The same, or a TypeError.
const weft_type *require_type(PyObject *object);
// The bytes of an instance of a value class, which stay where they are while it lives.
void *data_of(PyObject *instance, size_t size_bytes);

// ---- host.c

typedef struct function_object {
    PyObject_HEAD
    weft_function *function;
} function_object;

extern PyTypeObject source_type, function_type;
// A converter for "O&", into a weft_function *.
int parse_optional_function(PyObject *object, void *out);

// ---- array.c

typedef struct array_object {
    PyObject_HEAD
    weft_array *array;
    PyObject *dtype;
    PyObject *grad; // the Python object of the gradient, once asked for
    PyObject *base; // of a view: the array that it came from first, whose finalizers must wait
    PyObject *ptr;  // once asked for; None if the array is empty and the program has said so
} array_object;

extern PyTypeObject array_type;
weft_array *array_from(PyObject *object);
// Takes over the reference to `array`. `dtype` may be NULL.
PyObject *new_array(weft_array *array, PyObject *dtype);
PyObject *tuple_of(const int64_t *values, int count);

// ---- indirect.c

extern PyTypeObject indirect_type;
// Either side may be a strided array.
bool indirect_copy(PyObject *dest, PyObject *source, weft_stream *stream);

// ---- stream.c

extern PyTypeObject stream_type, event_type;
// A converter for "O&". NULL and None give NULL.
int parse_stream(PyObject *object, void *out);

// ---- surface.c and trees.c

// The points and the indices. Takes over both arrays.
PyObject *surface_pair(const weft_surface *surface);
// A converter for "O&", into a weft_mesh *.
int parse_mesh(PyObject *object, void *out);

// ---- kernel.c, launch.c and tape.c

extern PyTypeObject kernel_type, command_type, tape_type;
weft_kernel *kernel_from(PyObject *object);
const weft_command *command_of(PyObject *object);
weft_tape *tape_of(PyObject *self);
// Whether the program has asked for a device, or made a tape.
extern bool has_started;
// Whether this thread is recording on a tape, which lists its steps in `launches`.
bool is_listing_steps(void);
// Makes `tape`, which may be NULL, that one, and gives the one before. Each comes with its reference.
PyObject *exchange_listing_tape(PyObject *tape);
// A captured conditional is one step of a tape, so what its body launches is not listed.
weft_status call_captured_body(PyObject *callable);
// Takes over the reference to `step`, which may be NULL after an error.
bool list_step(PyObject *step);
bool list_copy(PyObject *dest, PyObject *source, const weft_copy_range *range);

// The arrays inside a struct that is an argument.
typedef struct struct_arrays {
    PyObject *list;
    weft_array **arrays;
} struct_arrays;

// Sets `arg->arrays` if `arg->type` has any. `held` starts zeroed, and is released also on failure.
bool struct_arrays_hold(struct_arrays *held, PyObject *object, weft_arg *arg);
void struct_arrays_release(const struct_arrays *held);

// ---- What only module.c needs of the other files

extern PyTypeObject graph_type, gl_buffer_type, bvh_type, mesh_type, hash_grid_type;
extern PyMethodDef fem_functions[], level_functions[];
extern PyMethodDef allocator_functions[], array_functions[], device_functions[], diagnostic_functions[],
    dlpack_functions[], foreign_functions[], gradcheck_functions[], graph_functions[], host_functions[],
    ipc_functions[], jet_functions[], kernel_functions[], launch_functions[], map_functions[],
    matmul_functions[], memory_functions[], optimizer_functions[], primitive_functions[],
    quadrature_functions[], solver_functions[], sparse_functions[], surface_functions[], tape_functions[],
    texture_functions[], type_functions[], value_functions[], xla_functions[], preconditioner_functions[],
    mesh_tool_functions[], volume_functions[];

#endif
