// Forms: a kernel in one direction and variant, built for one target and loaded on one device.
#ifndef WEFT_RUNTIME_KERNELS_FORMS_H
#define WEFT_RUNTIME_KERNELS_FORMS_H

#include "backend/cache.h"
#include "compiler/pipeline.h"
#include "runtime/kernels/kernel.h"

// Without a device, it has only been analyzed.
typedef struct loaded_form {
    struct loaded_form *next;
    weft_kernel *kernel;
    weft_device *device;
    kernel_form form;
    bool is_bundled;
    bool serves_any_worlds; // its bundle has no form for the other number of worlds
    void *module, *entry;
    struct waiting_build *waiting; // if the code was not built when the form was loaded; see waiting.h
    kernel_facts *facts;           // NULL for an analysis that has failed
    _Atomic uint64_t
        harmless_extents; // a bit for each one of the first slots that launches/extents.c has passed
    _Atomic(uint8_t *) derivative_reads; // for each slot
    lane_trial trial;                    // of its launches outside graphs
    _Atomic(memo *) inspector;           // see launches/inspection.c
    slot_layout slots[];                 // those of its variant
} loaded_form;

kernel_form form_described(const weft_kernel *kernel, const weft_build_desc *desc);
weft_status kernel_obtain(weft_kernel *kernel, const kernel_form *form, cache_entry *out);
// The kernel keeps these forms, whose targets are not looked at. The first gives NULL for one that it has not
// loaded.
const loaded_form *kernel_find_form(const weft_kernel *kernel, const weft_device *device,
                                    const kernel_form *form);
// In a capture, or while builds are gathered, the form may have only its facts so far.
weft_status kernel_load(weft_kernel *kernel, weft_device *device, const kernel_form *form,
                        const loaded_form **out);
// Whether `has_many_worlds` can matter in its variants. The kernel is lowered.
bool kernel_may_have_worlds(const weft_kernel *kernel, const weft_device *device);
// Whether a form for strided or repeated arrays is better left to `general`: the kernel has many such forms
// already, or a bundle has only the general one.
bool kernel_prefers_general(weft_kernel *kernel, weft_device *device, const kernel_form *special,
                            const kernel_form *general);

// ---- targets.c

// The best architecture in which a bundle has the form for the device; 0 if none has it.
int form_bundled_arch(weft_kernel *kernel, const weft_device *device, const kernel_form *form);
// That, or else the one to build it for.
int form_choose_arch(weft_kernel *kernel, const weft_device *device, const kernel_form *form);
// The same for a form that is being loaded, which binds the kernel's later ones.
int form_settle_arch(weft_kernel *kernel, const weft_device *device, const kernel_form *form);

// ---- The steps of a build

static inline size_t layout_bytes(const weft_kernel *kernel, const kernel_form *form) {
    return form->variant.slots ? (size_t)kernel->signature->slots.count * sizeof(slot_layout) : 0;
}
// Leaves the code in the cache.
weft_status form_build_only(weft_kernel *kernel, kernel_form form);
// Loads the form's code from the entry, and frees that.
weft_status form_load_code(loaded_form *form, cache_entry *entry);

// A form that has nothing but its key, with a copy of its slots. NULL if there is no memory.
loaded_form *form_new(weft_kernel *kernel, weft_device *device, const kernel_form *form);
void form_free(loaded_form *form);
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

// Of all that the passes read, but for the target's architecture. The kernel is lowered.
digest form_key(const weft_kernel *kernel, const kernel_form *form);
weft_status form_plan(weft_kernel *kernel, const kernel_form *form, form_build *out, digest *out_key);
// Runs the form_build `context`, and frees its arena. Either result may be NULL.
weft_status form_source(void *context, blob *source, blob *facts);

#endif
