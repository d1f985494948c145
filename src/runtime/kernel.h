// What kernel.c, which lowers a kernel, shares with forms.c, which builds it.
#ifndef WEFT_RUNTIME_KERNEL_H
#define WEFT_RUNTIME_KERNEL_H

#include "runtime/runtime.h"

typedef struct lowered_kernel {
    arena arena;
    weft_kernel *kernel;
    ir_program *program;
    digest key; // of the IR and the options
} lowered_kernel;

typedef struct factor_route {
    struct factor_route *next;
    stored_factors loaded, stored;
} factor_route;

weft_status require_lowered(weft_kernel *kernel);
void form_free(loaded_form *form);

#endif
