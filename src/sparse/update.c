// Adding matrices to the blocks that another has. Every call that moves values is built on it, and it is
// its own adjoint and tangent.
#include "sparse/parts.h"

static weft_status update_adjoint(const routine_desc *desc) {
    const bsr_sum *s = desc->settings;
    bsr_operand seed = bsr_gradient_of(&s->dest), dx = bsr_gradient_of(&s->x), dy = bsr_gradient_of(&s->y);
    if (dx.matrix.values) WEFT_TRY(bsr_update(desc->name, (bsr_sum){dx, 1, seed, s->alpha, s->transposes}));
    if (dy.matrix.values) WEFT_TRY(bsr_update(desc->name, (bsr_sum){dy, 1, seed, s->gamma}));
    return bsr_update(desc->name, (bsr_sum){seed, s->beta});
}

// The places of the operands' values among the reads.
enum { X_VALUES = 6, Y_VALUES = 10 };

static weft_status update_tangent(const routine_desc *desc, weft_array *const *of_reads,
                                  weft_array *const *of_writes) {
    const bsr_sum *s = desc->settings;
    weft_array *dx = of_reads[X_VALUES], *dy = of_reads[Y_VALUES];
    if (!of_writes[0]) return WEFT_OK;
    return bsr_update(desc->name, (bsr_sum){.dest = bsr_with_values(&s->dest, of_writes[0]),
                                            .beta = s->beta,
                                            .x = bsr_with_values(&s->x, dx),
                                            .alpha = dx ? s->alpha : 0,
                                            .transposes = dx && s->transposes,
                                            .y = bsr_with_values(&s->y, dy),
                                            .gamma = dy ? s->gamma : 0});
}

weft_status bsr_update(const char *name, bsr_sum s) {
    if (s.alpha == 0) s.x = (bsr_operand){0};
    if (s.gamma == 0) s.y = (bsr_operand){0};
    if (!s.x.matrix.values && !s.y.matrix.values && s.beta == 1) return WEFT_OK;
    const weft_bsr *d = &s.dest.matrix;
    // A derivative needs the structure of all three matrices, and no values.
    ROUTINE(r, name, d->values->info.device,
            {d->offsets, d->row_counts, d->columns, BSR_ARRAYS(&s.x.matrix), BSR_ARRAYS(&s.y.matrix),
             s.beta == 0 ? NULL : d->values},
            {d->values}, update_adjoint, 0x3bf, &s, sizeof s, .tangent = update_tangent);
    bsr_update_arguments a = {
        bsr_row_grid(&s.dest, 1, 4), s.dest.view, s.x.view, s.y.view, s.alpha, s.beta, s.gamma, s.transposes,
        data_or_null(s.sources)};
    WEFT_TRY(routine_use(&r, s.sources));
    const bsr_arithmetic *arithmetic =
        bsr_arithmetic_for(a.dest.scalar, s.x.matrix.values ? a.x.scalar : a.dest.scalar);
    return BSR_RUN(&r, BSR_VALUE_STEP(arithmetic, update), a, bsr_work(&s.dest));
}
