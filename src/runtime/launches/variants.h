// Picks the variant of a launch from how its arrays lie, and finds where they overlap.
#ifndef WEFT_RUNTIME_LAUNCHES_VARIANTS_H
#define WEFT_RUNTIME_LAUNCHES_VARIANTS_H

#include "runtime/launches/command.h"

enum { NO_MEMORY = -1 };

// Between a memory that is written and one that is used.
typedef struct overlaps {
    bool any;
    bool of_arrays;   // and not only of their gradients
    bool show_order;  // threads meet in them
    bool mix_updates; // in a kernel with phases, only one thread without cells would update them in order
    int lost_read,
        lost_to; // a derivative reads the first, and the forward pass may have written it through the second
    int into_object; // it is written, and is also an array of an object that the kernel uses
} overlaps;

// Of a launch's arrays.
typedef struct array_traits {
    bool are_narrow; // 32 bits can count their bytes, and the launch's items
    bool has_strides, has_huge_extent;
    bool has_many_worlds; // of the launch; see kernel_variant
} array_traits;

overlaps launch_find_overlaps(const weft_command *c, const kernel_facts *facts);
// Loads `c->form`, and finds the command's objects.
weft_status launch_load_form(weft_command *c, array_traits traits, overlaps *out);

#endif
