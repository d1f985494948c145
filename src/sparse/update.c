// Adding one matrix to the blocks that another has. Every call that moves values is built on it, and it is
// its own adjoint.
#include "sparse/parts.h"

typedef struct update_settings {
    bsr_operand dest, x;
    double alpha, beta;
    bool transposes;
} update_settings;

static weft_status update_adjoint(const routine_desc *desc) {
    const update_settings *s = desc->settings;
    bsr_operand seed = bsr_gradient_of(&s->dest), dx = bsr_gradient_of(&s->x);
    if (dx.matrix.values) WEFT_TRY(bsr_update(desc->name, &dx, &seed, s->alpha, 1, s->transposes));
    return bsr_update(desc->name, &seed, NULL, 0, s->beta, false);
}

weft_status bsr_update(const char *name, const bsr_operand *dest, const bsr_operand *x, double alpha,
                       double beta, bool transposes) {
    update_settings s = {*dest, .alpha = alpha, .beta = beta};
    if (x && alpha != 0) {
        s.x = *x;
        s.transposes = transposes;
    } else if (beta == 1) {
        return WEFT_OK;
    }
    const weft_bsr *d = &dest->matrix;
    ROUTINE(r, name, d->values->info.device,
            {d->offsets, d->row_counts, d->columns, BSR_ARRAYS(&s.x.matrix), beta == 0 ? NULL : d->values},
            {d->values}, update_adjoint, 0x3f, &s, sizeof s);
    bsr_update_arguments a = {bsr_row_grid(dest, 1, 3), dest->view, s.x.view,
                              .alpha = alpha,           beta,       s.transposes};
    const bsr_arithmetic *arithmetic =
        bsr_arithmetic_for(a.dest.scalar, s.x.matrix.values ? a.x.scalar : a.dest.scalar);
    return BSR_RUN(&r, BSR_VALUE_STEP(arithmetic, update), a, bsr_work(dest));
}

weft_status bsr_update_from(const char *name, const weft_bsr *dest, const weft_bsr *x, double alpha,
                            double beta) {
    bsr_operand to = bsr_operand_of(dest), from = bsr_operand_of(x);
    return bsr_update(name, &to, x->values ? &from : NULL, alpha, beta, false);
}
