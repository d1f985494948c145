// Picks the variant of a launch from how its arrays lie, and finds where they overlap.
#ifndef WEFT_RUNTIME_VARIANTS_H
#define WEFT_RUNTIME_VARIANTS_H

#include "runtime/command.h"

enum { NO_MEMORY = -1 };

// Between a memory that is written and one that is used.
typedef struct overlaps {
    bool any;
    bool of_arrays;  // and not only of their gradients
    bool show_order; // threads meet in them
    int lost_read, lost_to; // a derivative reads the first, and the forward pass may have written it through the second
    int into_object;        // it is written, and is also an array of an object that the kernel uses
} overlaps;

// Loads `c->form`, and finds the command's objects. `is_narrow` says that 32 bits can count its items and bytes.
weft_status command_load_form(weft_command *c, bool is_narrow, overlaps *out);

#endif
