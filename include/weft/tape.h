// The tape: records launches, copies and fills, and runs their adjoints in reverse.
//
// While it records, it saves the contents of any array that is about to be overwritten and that an adjoint
// will read. It cannot see writes made after recording has ended, or through a raw pointer.
#ifndef WEFT_TAPE_H
#define WEFT_TAPE_H

#include "weft/array.h"

typedef struct weft_tape weft_tape;

WEFT_CHECKED weft_status weft_tape_create(weft_tape **out);
WEFT_API void weft_tape_release(weft_tape *tape);

// Records the calling thread's work until weft_tape_end. A thread records on one tape at a time.
WEFT_CHECKED weft_status weft_tape_begin(weft_tape *tape);
WEFT_CHECKED weft_status weft_tape_end(weft_tape *tape);

// Sets the gradient of `array`, an output, to `grad`. An array without a gradient takes `grad` as its own.
WEFT_CHECKED weft_status weft_tape_seed(weft_tape *tape, weft_array *array, weft_array *grad);

// Adds to the gradients of the inputs. `loss`, a single float with a gradient, is seeded with 1; it may be
// NULL when the outputs' gradients are set. Every adjoint is built before any runs, so a build error changes
// nothing. Arrays hold their final values again afterwards.
WEFT_CHECKED weft_status weft_tape_backward(weft_tape *tape, weft_array *loss);

// Zeroes the gradients of all arrays on the tape.
WEFT_CHECKED weft_status weft_tape_zero(weft_tape *tape);

// Zeroes the gradients, and forgets what was recorded.
WEFT_CHECKED weft_status weft_tape_reset(weft_tape *tape);

#endif
