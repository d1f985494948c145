// What the runtime asks the compiler about a kernel without building it.
#ifndef WEFT_RUNTIME_KERNELS_QUESTIONS_H
#define WEFT_RUNTIME_KERNELS_QUESTIONS_H

#include "runtime/kernels/forms.h"

// The facts of a form, but for those that only its code decides; NULL if it has an error. It builds nothing.
weft_status kernel_analyze(weft_kernel *kernel, const kernel_form *form, const kernel_facts **out);

// Which values of the array in `slot` a derivative of a launch of that form may read: those from before the
// launch, or from after it. It builds nothing. If in doubt, also on failure, the answer is both.
enum { READS_EARLY = 1, READS_LATE = 2 };
weft_status form_derivative_reads(const loaded_form *forward, int slot, unsigned *out);
// Sets `may_overlap` in the general variant of a derivative, unless it would then read other values, or
// have a condition to meet at its launch, which the tape has checked only for the variant without.
weft_status kernel_allow_overlap(weft_kernel *kernel, kernel_form *general);

// Built code knows no source places, so these two run the passes again. The first puts the place of the node
// that the facts call `number` into the error text.
weft_status form_locate_error(const loaded_form *form, uint32_t number, weft_status status);
weft_status form_report_failure(const loaded_form *form, const launch_failure *failure);

#endif
