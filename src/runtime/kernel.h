// What kernel.c, which lowers a kernel, shares with forms.c, which builds it, and questions.c.
#ifndef WEFT_RUNTIME_KERNEL_H
#define WEFT_RUNTIME_KERNEL_H

#include "compiler/lower/lower.h"
#include "compiler/pipeline.h"
#include "runtime/runtime.h"

typedef struct lowered_kernel {
    arena arena;
    weft_kernel *kernel;
    ir_program *program;
    kernel_block block;
    digest key; // of the IR and the options
} lowered_kernel;

typedef struct factor_route {
    struct factor_route *next;
    stored_factors loaded, stored;
} factor_route;

// `types` is NULL, or has one for each parameter.
weft_status kernel_create(weft_function *function, const weft_type *const *types,
                          const weft_kernel_options *options, weft_kernel **out);
weft_status require_lowered(weft_kernel *kernel);
// A form that has nothing but its key, with a copy of its slots. NULL if there is no memory.
loaded_form *form_new(weft_kernel *kernel, weft_device *device, const kernel_form *form);
void form_free(loaded_form *form);
typedef struct form_inspector form_inspector;
void form_inspector_free(form_inspector *inspector);
void kernel_keep_form(weft_kernel *kernel, loaded_form *form);

// One run of the pipeline, which stops at `listing`.
typedef struct form_build {
    arena arena;
    weft_kernel *kernel;
    kernel_form form;
    weft_listing listing;
    const char *last_pass; // for WEFT_LISTING_IR; NULL for the last of all
    bool wants_text;
    const char *text;
    const kernel_facts *facts;
} form_build;

weft_status form_plan(weft_kernel *kernel, const kernel_form *form, form_build *out, digest *out_key);
// Runs the form_build `context`, and frees its arena. Either result may be NULL.
weft_status form_source(void *context, blob *source, blob *facts);

// ---- progress.c

// These stand around a build. The first tells whether it has shown a line.
bool progress_begin(const char *kernel_name, size_t source_bytes);
void progress_end(bool is_shown, double milliseconds);

#endif
