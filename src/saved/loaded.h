// What a graph that was loaded from a file owns: its memory, its code and its parameters.
#ifndef WEFT_SAVED_LOADED_H
#define WEFT_SAVED_LOADED_H

#include "runtime/arrays/array.h"
#include "saved/format.h"

// The keepers of the graph and of its children hold it.
typedef struct loaded_graph {
    refcount references;
    arena arena; // which also releases the buffers, the arrays and the code
    LIST(weft_graph_param) params;
    name_map params_by_name; // to their arrays
} loaded_graph;

extern const kept_kind kept_loaded_graph;

// NULL for the keeper of any other graph, also of one that launches a loaded one.
const loaded_graph *loaded_graph_of(keeper *k);

#endif
