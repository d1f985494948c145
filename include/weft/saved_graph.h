// Saved graphs: a graph in one file, with its built code and the contents of its arrays. A program loads and
// launches it with no Python, C compiler or kernel source.
//
// The file holds code that the process runs, so trust it as you would a shared library.
#ifndef WEFT_SAVED_GRAPH_H
#define WEFT_SAVED_GRAPH_H

#include "weft/graph.h"

enum { WEFT_SAVED_GRAPH_VERSION = 1 };

// An array that the user of a loaded graph can reach by name. It may be a view, and may overlap others.
typedef struct weft_graph_param {
    const char *name;
    weft_array *array;
} weft_graph_param;

// Zeros give no parameters.
typedef struct weft_graph_save_desc {
    const weft_graph_param *params; // on the graph's device; their elements cannot have arrays
    int param_count;
    bool adds_ptx; // for a GPU's graph: code that the driver finishes for later GPUs
} weft_graph_save_desc;

// Saves the arrays with the contents that they have now, so nothing may write them meanwhile. Work that
// cannot be saved is WEFT_UNIMPLEMENTED, with its name. A reader sees all of the file or none, and a failure
// leaves an older file as it was. `desc` may be NULL. Blocks.
WEFT_CHECKED weft_status weft_graph_save(const weft_graph *graph, const weft_graph_save_desc *desc,
                                         const char *path);

// A graph with memory of its own, on `device` or with NULL on that of weft_device_get(NULL). A file that is
// damaged, newer than the library, or for another kind of device is WEFT_MISMATCH, with the reason. Blocks.
WEFT_CHECKED weft_status weft_graph_load(const char *path, weft_device *device, weft_graph **out);
// The same for bytes in memory, which are copied. `name` stands for the path in messages.
WEFT_CHECKED weft_status weft_graph_parse(const char *name, const void *data, size_t size_bytes,
                                          weft_device *device, weft_graph **out);

WEFT_API bool weft_graph_is_loaded(const weft_graph *graph);

// The parameters of a loaded graph, in the order in which they were saved; NULL past the last. Their arrays
// are the graph's own memory, and the graph keeps the references. Each has the shape, strides and type that
// it was saved with, but a struct has become a vector of its bytes.
WEFT_API const weft_graph_param *weft_graph_param_at(const weft_graph *graph, int index);
// NULL if there is none of that name.
WEFT_API weft_array *weft_graph_find_param(const weft_graph *graph, const char *name);

// Copy the bytes of all elements, in row-major order, as weft_array_copy does. The array has as many bytes as
// the parameter, and where that is strided, its shape too.
WEFT_CHECKED weft_status weft_graph_set_param(weft_graph *graph, const char *name, weft_array *source);
WEFT_CHECKED weft_status weft_graph_get_param(weft_graph *graph, const char *name, weft_array *dest);

#endif
