// What launches and the tape know of each other.
#ifndef WEFT_PYTHON_TAPE_H
#define WEFT_PYTHON_TAPE_H

#include "ext.h"

extern PyMethodDef tape_functions[];
// The `launches` of the tape that this thread is recording on, borrowed; or NULL.
PyObject *recorded_launches(void);
const weft_command *command_of(PyObject *object);

#endif
