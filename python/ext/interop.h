// Arrays of other libraries, other processes and OpenGL.
#ifndef WEFT_PYTHON_INTEROP_H
#define WEFT_PYTHON_INTEROP_H

#include "ext.h"

// A converter for "O&".
int parse_ipc_handle(PyObject *object, void *out);

// Another library's array that a launch uses. It starts zeroed, but for `named`.
typedef struct borrowed_array {
    weft_stream *named; // the launch's stream, if it names one
    bool is_foreign;    // also after a failure
    PyObject *array;
    weft_stream *stream; // what the lender's stream has to wait for afterwards
    uintptr_t lender;
} borrowed_array;

// False, with no exception, if `object` is no such array.
bool borrow_array(borrowed_array *b, const weft_kernel *kernel, const weft_parameter *parameter,
                  PyObject *object, weft_arg *out);
// After the launch, or after a failure.
void borrowed_array_release(const borrowed_array *b);

#endif
