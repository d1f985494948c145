// Applying a function to each element of arrays, with NumPy's rules for broadcasting.
#ifndef WEFT_MAP_H
#define WEFT_MAP_H

#include "weft/launch.h"

// The most inputs, and the most results, that a map can have.
#define WEFT_MAP_MAX_VALUES 32

// A callee, and the kernels that have been made to apply it. Threads may share one.
typedef struct weft_mapper weft_mapper;

// `callee` is a WEFT_VALUE_FUNCTION, a WEFT_VALUE_BUILTIN, or a WEFT_VALUE_TYPE for its constructor.
WEFT_CHECKED weft_status weft_mapper_create(const weft_value *callee, weft_mapper **out);
WEFT_API void weft_mapper_release(weft_mapper *mapper);

typedef struct weft_map_input {
    weft_arg arg; // an array, or one value for all elements
    // `arg` is an int64, uint64 or float64 that stands for a number in source: an int32 or float32 if the
    // callee takes that, else of the type of its parameter or of another input's scalars.
    bool is_literal;
} weft_map_input;

typedef struct weft_map_desc {
    weft_mapper *mapper;
    const weft_map_input *inputs; // at least one is an array
    int input_count;
    // One for each result, of its type and the broadcast shape. They may share memory with the inputs, which
    // are then read as they were before the call. Default: new arrays, with gradients if an input has one.
    weft_array *const *outputs;
    int output_count;
    weft_device *device; // default: that of the first array
    int block_dim;       // as for a launch
} weft_map_desc;

typedef struct weft_map_results {
    int count;
    weft_array *arrays[WEFT_MAP_MAX_VALUES]; // the caller releases each, also those that it gave
} weft_map_results;

// Launches a kernel that calls the callee for each element. A tape that is recording differentiates it.
WEFT_CHECKED weft_status weft_map(const weft_map_desc *desc, weft_map_results *out);

// That kernel's function, for weft_kernel_create; nothing runs. Its parameters are the inputs, then the
// outputs, and it is launched with the shape of the outputs.
WEFT_CHECKED weft_status weft_map_function(const weft_map_desc *desc, weft_function **out);

#endif
