// Optimizers: Adam and SGD, for arrays of any layout whose elements are floats, or vectors, matrices,
// quaternions or transforms of floats. Each component is updated by itself.
//
// The caller keeps the settings and the state, and may change, save or restore them between steps. A step
// checks every argument and builds its kernels before it writes anything, and then launches once for each
// array, on that array's device. A tape that is recording sees the overwrite, but does not differentiate it.
#ifndef WEFT_OPTIMIZER_H
#define WEFT_OPTIMIZER_H

#include "weft/array.h"

// One array to optimize. It holds no references.
typedef struct weft_trainable {
    weft_array *param;
    weft_array *grad;     // of the type, shape and device of `param`; default: its own gradient
    weft_array *state[2]; // Adam's two moments; or SGD's velocity, which only momentum needs
} weft_trainable;

// One state array for `param`: zeros of its shape, device and type, with float32 in place of a 16-bit float.
// If `old`, which may be NULL, is such an array, the result is a new reference to it, with its contents.
// If it is one on another device, the result is a copy of it.
WEFT_CHECKED weft_status weft_optimizer_state(const weft_array *param, weft_array *old, weft_array **out);

// Kingma and Ba, "Adam: A Method for Stochastic Optimization", algorithm 1.
typedef struct weft_adam {
    double lr;
    double beta1, beta2; // at least 0, and less than 1
    double eps;          // at least 0
    int64_t step_count;  // so far; a step that succeeds adds 1
} weft_adam;

static inline weft_adam weft_adam_defaults(void) {
    weft_adam adam = {1e-3, 0.9, 0.999, 1e-8, 0};
    return adam;
}

WEFT_CHECKED weft_status weft_adam_step(weft_adam *adam, const weft_trainable *items, int count);

// With g = grad + weight_decay * param, the velocity starts as g, and then becomes
// momentum * velocity + (1 - dampening) * g. The parameter moves by -lr times: g without momentum,
// g + momentum * velocity with `nesterov`, and otherwise the velocity.
typedef struct weft_sgd {
    double lr, momentum, dampening, weight_decay;
    bool nesterov;
    int64_t step_count; // so far; a step that succeeds adds 1
} weft_sgd;

WEFT_CHECKED weft_status weft_sgd_step(weft_sgd *sgd, const weft_trainable *items, int count);

#endif
