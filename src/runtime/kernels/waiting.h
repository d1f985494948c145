// Builds that wait for the end of a capture.
//
// A launch needs its facts at once, but its code only when it runs. So a capture gathers the sources of its
// new kernels, and its end builds them side by side, the longest first.
#ifndef WEFT_RUNTIME_KERNELS_WAITING_H
#define WEFT_RUNTIME_KERNELS_WAITING_H

#include "backend/keeper.h"
#include "runtime/kernels/forms.h"

// Gives a new form its facts, and keeps its source.
weft_status form_put_off_build(loaded_form *form);
// Takes NULL too.
void waiting_build_release(void *build);

// Before a launch runs: builds the code if it is still missing.
weft_status form_require_code(const loaded_form *form);
// Before it is captured: leaves that to `keeper_build_waiting`. The keeper has to have the kernel too.
weft_status keeper_add_waiting(keeper *k, const loaded_form *form);
weft_status keeper_build_waiting(keeper *k);

#endif
