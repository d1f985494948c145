// Sums of gradients, and gradients that a backward pass retains.
#ifndef WEFT_RUNTIME_LAUNCHES_RETAIN_H
#define WEFT_RUNTIME_LAUNCHES_RETAIN_H

#include "runtime/launches/command.h"

// What adjoints have taken out of gradients that are to be retained. A zeroed one is empty.
typedef struct retention {
    region_index gradients;
    struct retained *first_watched; // those that the running adjoint may take from
    bool is_closed;                 // in a captured conditional: it takes no gradient that it does not know
} retention;

// Makes the gradient known, if it is to be retained. It may be NULL.
weft_status retention_expect(retention *r, weft_array *gradient);
// Call this for each array that an adjoint's forward step wrote, then run the adjoint, and then call that.
weft_status retention_before(retention *r, weft_array *gradient);
weft_status retention_before_launch(retention *r, const weft_command *adjoint);
weft_status retention_after(retention *r);
// Puts it all back if `status` is WEFT_OK, and empties `r`.
weft_status retention_end(retention *r, weft_status status);
// total += part - less, for their floats; `less` may be NULL. The arrays have one type, shape and device.
weft_status array_accumulate(weft_array *total, weft_array *part, weft_array *less);

#endif
