// What kernel.c, which lowers a kernel, shares with forms.c, which builds it, and questions.c.
#ifndef WEFT_RUNTIME_KERNEL_H
#define WEFT_RUNTIME_KERNEL_H

#include "compiler/pipeline.h"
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

// One run of the pipeline, which stops at `listing`.
typedef struct form_build {
    arena arena;
    weft_kernel *kernel;
    kernel_form form;
    weft_listing listing;
    const char *text;
    const kernel_facts *facts;
} form_build;

weft_status form_plan(weft_kernel *kernel, const weft_build_desc *desc, form_build *out, digest *out_key);
// Runs the form_build `context`, and frees its arena. Either result may be NULL.
weft_status form_source(void *context, blob *source, blob *facts);

#endif
