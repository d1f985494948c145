// What all optimizers share: checking the arrays, and launching a kernel on each.
#ifndef WEFT_OPTIM_STEP_H
#define WEFT_OPTIM_STEP_H

#include "runtime/arrays/array.h"

enum { SETTING_COUNT = 7 };

// A kernel of optimizer.weft. It takes a parameter, its gradient, its state arrays and the settings.
typedef struct update_rule {
    const char *kernel_name;
    int state_count;
    _Atomic(weft_kernel *) kernel;
} update_rule;

typedef struct step_plan {
    update_rule *rule;
    double settings[SETTING_COUNT];
    bool ignores_state;
    const char *depends_on_count; // NULL, or what goes wrong if a graph repeats this very step
} step_plan;

// Adds 1 to `*step_count` if it succeeds.
weft_status optimizer_step(const step_plan *plan, const weft_trainable *items, int count,
                           int64_t *step_count);

#endif
