// Adam and SGD: from their settings to the numbers that the kernels of optimizer.weft take.
#include "optim/step.h"

#include <math.h>

const update_rule adam_rule = {KERNEL_ADAM_STEP, 2}, sgd_rule = {KERNEL_SGD_STEP, 1};

static weft_status check_finite(const char *name, double value) {
    return isfinite(value) ? WEFT_OK
                           : FAIL(WEFT_INVALID_ARGUMENT, "expected a finite %s, but found %g", name, value);
}

static weft_status check_beta(const char *name, double value) {
    if (value >= 0 && value < 1) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "expected a %s of at least 0 and less than 1, but found %g", name,
                value);
}

weft_status weft_adam_step(weft_adam *adam, const weft_trainable *items, int count) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(adam);
    WEFT_TRY(check_finite("lr", adam->lr));
    WEFT_TRY(check_beta("beta1", adam->beta1));
    WEFT_TRY(check_beta("beta2", adam->beta2));
    WEFT_TRY(check_finite("eps", adam->eps));
    if (adam->eps < 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected an eps of at least 0, but found %g", adam->eps);

    // Differences from 1 are taken here, since float32 would lose most of their digits.
    double t = (double)adam->step_count + 1;
    step_plan plan = {&adam_rule,
                      {adam->lr / (1 - pow(adam->beta1, t)), adam->beta1, 1 - adam->beta1, adam->beta2,
                       1 - adam->beta2, 1 / sqrt(1 - pow(adam->beta2, t)), adam->eps}};
    if (1 - pow(fmax(adam->beta1, adam->beta2), t) < 1)
        plan.depends_on_count = "Adam's bias correction stays as it is now";
    return optimizer_step(&plan, items, count, &adam->step_count);
}

weft_status weft_sgd_step(weft_sgd *sgd, const weft_trainable *items, int count) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(sgd);
    WEFT_TRY(check_finite("lr", sgd->lr));
    WEFT_TRY(check_finite("momentum", sgd->momentum));
    WEFT_TRY(check_finite("dampening", sgd->dampening));
    WEFT_TRY(check_finite("weight_decay", sgd->weight_decay));
    step_plan plan = {
        &sgd_rule,
        {sgd->lr, sgd->weight_decay, sgd->momentum, 1 - sgd->dampening, sgd->step_count == 0, sgd->nesterov},
        .ignores_state = sgd->momentum == 0};
    if (sgd->momentum != 0 && sgd->step_count == 0) plan.depends_on_count = "SGD never gathers momentum";
    return optimizer_step(&plan, items, count, &sgd->step_count);
}
