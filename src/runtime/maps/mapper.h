// What a mapper remembers: for each combination of input types a typing, and for each layout of that a
// kernel.
#ifndef WEFT_RUNTIME_MAPS_MAPPER_H
#define WEFT_RUNTIME_MAPS_MAPPER_H

#include "runtime/arrays/array.h"

// How the kernel reaches its inputs. Layouts are compared as bytes.
typedef struct map_layout {
    uint8_t ndim; // of the outputs
    struct {
        uint8_t ndim;      // 0 for a value
        uint8_t stretched; // a bit for each dimension whose one element serves all indices
        uint8_t output; // if it is an output, and so has no parameter of its own: that one's index plus one
    } inputs[WEFT_MAP_MAX_VALUES];
} map_layout;

typedef struct map_typing {
    struct map_typing *next;
    int input_count, result_count;
    uint32_t literals; // a bit for each input
    const weft_type *given[WEFT_MAP_MAX_VALUES];
    const weft_type *passed[WEFT_MAP_MAX_VALUES]; // as given, but for literals
    const weft_type *results[WEFT_MAP_MAX_VALUES];
    bool gives_tuple;
    _Atomic(struct map_kernel *) kernels;
} map_typing;

const char *mapper_name(const weft_mapper *mapper);
// The mapper keeps what these two give. The inputs of `desc` have been checked.
weft_status mapper_typing(const weft_map_desc *desc, map_typing **out);
weft_status mapper_kernel(weft_mapper *mapper, map_typing *typing, const map_layout *layout,
                          weft_kernel **out);

weft_status mapper_function(weft_mapper *mapper, const map_typing *typing, const map_layout *layout,
                            weft_function **out);

#endif
