#include "runtime/kernels/gathering.h"

#include "backend/graphs.h"
#include "runtime/kernels/waiting.h"

// The keeper is made for the first form, since most passes load none.
static _Thread_local keeper **gathered;

weft_status gather_builds(weft_status (*load)(void *context), void *context) {
    keeper *own = NULL, **outer = gathered;
    gathered = &own;
    weft_status status = load(context);
    gathered = outer;
    if (status == WEFT_OK && own) status = keeper_build_waiting(own);
    keeper_free(own);
    return status;
}

bool is_gathering_builds(void) { return gathered; }

static void release_kernel(void *kernel) { weft_kernel_release(kernel); }

// A capture builds its forms at its own end.
weft_status gathering_add(const loaded_form *form) {
    static const kept_kind kept_kernel = {release_kernel};
    weft_device *device = form->device;
    if (!gathered || !form->waiting || device->backend->graphs->is_capturing(device)) return WEFT_OK;
    if (!*gathered) WEFT_TRY(keeper_create(gathered));
    WEFT_TRY(keeper_add(*gathered, &kept_kernel, form->kernel->origin ? form->kernel->origin : form->kernel));
    return keeper_add_waiting(*gathered, form);
}
