// What all optimizers share: checking the arrays, and launching a kernel on each.
#ifndef WEFT_OPTIM_STEP_H
#define WEFT_OPTIM_STEP_H

#include "runtime/arrays/array.h"
#include "runtime/kernels/kernel.h"

enum { SETTING_COUNT = 7 };

// A kernel of optimizer.weft. It takes a parameter, its gradient, its state arrays and the settings.
typedef struct update_rule {
    library_kernel_id kernel;
    int state_count;
} update_rule;

typedef struct step_plan {
    const update_rule *rule;
    double settings[SETTING_COUNT];
    bool ignores_state;
    const char *depends_on_count; // NULL, or what goes wrong if a graph repeats this very step
} step_plan;

// Adds 1 to `*step_count` if it succeeds.
weft_status optimizer_step(const step_plan *plan, const weft_trainable *items, int count,
                           int64_t *step_count);

// The rule's kernel for arrays of `ndim` dimensions, whose elements are `width` scalars. It stays the
// library's.
weft_status optimizer_kernel(const update_rule *rule, weft_scalar scalar, int width, int ndim,
                             weft_kernel **out);
extern const update_rule adam_rule, sgd_rule;

#endif
