// Builds that wait for one another outside a capture.
//
// A pass over a tape knows all its launches before it runs any. So their forms wait as those of a capture do
// (waiting.h), and are then built side by side.
#ifndef WEFT_RUNTIME_KERNELS_GATHERING_H
#define WEFT_RUNTIME_KERNELS_GATHERING_H

#include "runtime/kernels/forms.h"

// Calls `load`, and then builds the forms that it has added on this thread.
weft_status gather_builds(weft_status (*load)(void *context), void *context);
bool is_gathering_builds(void);
// For each form that a launch has resolved to, also one whose build has failed before.
weft_status gathering_add(const loaded_form *form);

#endif
