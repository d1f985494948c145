// Streams, events, graphs and memory settings.
#ifndef WEFT_PYTHON_STREAM_H
#define WEFT_PYTHON_STREAM_H

#include "ext.h"

extern PyTypeObject stream_type, event_type, graph_type;
extern PyMethodDef graph_functions[], memory_functions[], diagnostic_functions[], allocator_functions[];

// Converters for "O&". None gives the current device, and NULL for a stream or an event.
int parse_device(PyObject *object, void *out);
int parse_stream(PyObject *object, void *out);
int parse_address(PyObject *object, void *out);

#endif
