// Products of a matrix and a vector, and their derivatives.
#include "sparse/parts.h"

#include <stdio.h>

enum { STAGE_BYTES = 4640, BUSY_THREADS = 65536 };

// How many blocks a warp keeps in shared memory; 0 if they are too large for that. Large blocks get up to
// twice the room, so that a lane has some 4 of them.
static int stage_blocks(const weft_type *block) {
    int64_t fitting = STAGE_BYTES / (int64_t)(block->size_bytes + sizeof(int));
    int count = (int)min_i64(384, max_i64(fitting, min_i64(116, 2 * fitting)));
    return block->scalar < WEFT_FLOAT32 || count < 48 || block->columns > 8 ? 0 : count;
}

// The lanes for a row: enough to keep a small matrix busy, and each lane's blocks to about `share`.
static int lanes_for(const bsr_operand *m, double share) {
    double length = (double)m->matrix.nnz / m->view.row_count;
    int lanes = 1;
    while (lanes < 32 && (length > share * lanes ||
                          ((int64_t)m->view.row_count * lanes < BUSY_THREADS && length > 4 * lanes)))
        lanes *= 2;
    return lanes;
}

program_defines bsr_mv_defines(const weft_type *block) {
    program_defines defines;
    snprintf(defines.chars, sizeof defines.chars,
             "%s\n#define ROWS %d\n#define COLUMNS %d\n#define STAGE_BLOCKS %d",
             bsr_values_defines(block->scalar, block->scalar), block->rows, block->columns,
             stage_blocks(block));
    return defines;
}

static void *advance(const void *vector, int64_t bytes) { return vector ? (char *)vector + bytes : NULL; }

bsr_mv_arguments bsr_one_vector(const bsr_mv_arguments *a, int64_t index, bool transposes) {
    const int64_t bytes = index * (int64_t)scalar_bytes((weft_scalar)a->a.scalar),
                  down = bytes * a->a.row_count * a->a.block_rows,
                  across = bytes * a->a.column_count * a->a.block_columns;
    bsr_mv_arguments one = *a;
    one.x = advance(a->x, transposes ? down : across);
    one.y = advance(a->y, transposes ? across : down);
    one.z = advance(a->z, transposes ? across : down);
    one.vector_count = 1;
    return one;
}

static weft_status multiply_on_gpu(routine *r, const bsr_operand *m, bsr_mv_arguments *a) {
    int stage = stage_blocks(m->matrix.values->info.type);
    bool is_staged = stage && !a->a.counts;
    program_defines defines = bsr_mv_defines(m->matrix.values->info.type);
    a->grid.block_lanes = lanes_for(m, is_staged ? stage / 32.0 : 4);
    int64_t threads = (int64_t)a->a.row_count * a->grid.block_lanes * (is_staged ? 1 : a->a.block_rows);
    unsigned per_block = is_staged ? 32 * BSR_STAGED_WARPS : BSR_THREADS;
    return routine_on_gpu(r, &(program_launch){"bsr_mv.cu", is_staged ? "bsr_mv_staged" : "bsr_mv",
                                               defines.chars, (threads + per_block - 1) / per_block,
                                               per_block, a, sizeof *a});
}

// It makes `sums`, unless an earlier vector has.
static weft_status multiply_transposed(routine *r, const bsr_operand *m, bsr_mv_arguments *a) {
    const bsr_arithmetic *arithmetic = bsr_arithmetic_for(a->a.scalar, a->a.scalar);
    int64_t size = (int64_t)a->a.column_count * a->a.block_columns, work = bsr_work(m);
    size_t bytes = (size_t)size * (arithmetic->bits == 32 ? sizeof(float) : sizeof(double));
    if (!routine_is_on_gpu(r)) {
        a->parts = (int)min_i64(bsr_threads_for(work), 1 + work / size / 2);
        if (!a->sums) WEFT_TRY(routine_scratch(r, bytes * (size_t)a->parts, &a->sums));
        return routine_on_cpu(r, arithmetic->mv_transposed, a, sizeof *a);
    }
    if (!a->sums) WEFT_TRY(routine_scratch(r, bytes, &a->sums));
    WEFT_TRY(routine_zero(r, a->sums, bytes));
    a->grid = bsr_row_grid(m, 1, a->a.block_rows);
    WEFT_TRY(BSR_RUN(r, ((bsr_step){"bsr_values.cu", "bsr_scatter_row", arithmetic->defines}), *a, 0));
    a->grid = bsr_flat_grid(size);
    return BSR_RUN(r, ((bsr_step){"bsr_values.cu", "bsr_blend_sums", arithmetic->defines}), *a, 0);
}

static weft_status multiply(routine *r, const bsr_operand *m, const void *x, const void *y, void *z,
                            int count, double alpha, double beta, bool transposes) {
    bsr_mv_arguments a = {bsr_flat_grid(m->view.row_count),
                          m->view,
                          x,
                          y,
                          z,
                          .alpha = alpha,
                          .beta = beta,
                          .vector_count = count};
    if (alpha == 0) a.a.capacity = 0;
    if (!(transposes ? a.a.column_count : a.a.row_count)) return WEFT_OK;
    if (!transposes && !routine_is_on_gpu(r))
        return BSR_RUN(r, (bsr_step){.task = bsr_arithmetic_for(a.a.scalar, a.a.scalar)->mv}, a,
                       bsr_work(m) / 2 * count);
    for (int i = 0; i < count; i++) {
        bsr_mv_arguments one = bsr_one_vector(&a, i, transposes);
        WEFT_TRY(transposes ? multiply_transposed(r, m, &one) : multiply_on_gpu(r, m, &one));
        a.sums = one.sums;
    }
    return WEFT_OK;
}

weft_status bsr_mv_step(routine *r, const weft_bsr *a, const void *x, const void *y, void *z, int count,
                        double alpha, double beta) {
    bsr_operand m = bsr_operand_of(a);
    return multiply(r, &m, x, y, z, count, alpha, beta, false);
}

weft_status bsr_outer_step(routine *r, const weft_bsr *dest, void *u, void *v, int count, double alpha) {
    bsr_operand m = bsr_operand_of(dest);
    bsr_update_arguments a = {.grid = bsr_row_grid(&m, 1, 1), .dest = m.view, .alpha = alpha};
    if (alpha == 0) return WEFT_OK;
    const bsr_mv_arguments all = {.a = m.view, .x = v, .z = u};
    for (int i = 0; i < count; i++) {
        bsr_mv_arguments one = bsr_one_vector(&all, i, false);
        a.x.values = one.z;
        a.y.values = (void *)one.x;
        WEFT_TRY(BSR_RUN(r, BSR_VALUE_STEP(bsr_arithmetic_for(m.view.scalar, m.view.scalar), add_outer), a,
                         bsr_work(&m)));
    }
    return WEFT_OK;
}

// ---- The routine

typedef struct mv_settings {
    bsr_operand m;
    weft_array *x, *y;
    int count;
    double alpha, beta;
    bool transposes;
} mv_settings;

static weft_status mv_adjoint(const routine_desc *desc) {
    const mv_settings *s = desc->settings;
    bsr_operand dm = bsr_gradient_of(&s->m);
    weft_array *dx = s->x->grad, *dy = s->y->grad;
    ROUTINE(r, desc->name, desc->device, {BSR_ARRAYS(&s->m.matrix), s->x}, {dm.matrix.values, dx, dy});
    void *seed = dy->info.data, *x = s->x->info.data;
    if (dx)
        WEFT_TRY(
            multiply(&r, &s->m, seed, dx->info.data, dx->info.data, s->count, s->alpha, 1, !s->transposes));
    if (dm.matrix.values)
        WEFT_TRY(bsr_outer_step(&r, &dm.matrix, s->transposes ? x : seed, s->transposes ? seed : x, s->count,
                                s->alpha));
    if (s->beta == 0) return routine_zero(&r, seed, dy->extent_bytes);
    return s->beta == 1 ? WEFT_OK
                        : multiply(&r, &s->m, NULL, seed, seed, s->count, 0, s->beta, s->transposes);
}

// The places among the reads.
enum { MATRIX_VALUES = 3, VECTOR };

static weft_status mv_tangent(const routine_desc *desc, weft_array *const *of_reads,
                              weft_array *const *of_writes) {
    const mv_settings *s = desc->settings;
    bsr_operand dm = bsr_with_values(&s->m, of_reads[MATRIX_VALUES]);
    weft_array *dx = of_reads[VECTOR], *dy = of_writes[0];
    if (!dy) return WEFT_OK;
    ROUTINE(r, desc->name, desc->device, .reads = {BSR_ARRAYS(&s->m.matrix), s->x, dm.matrix.values, dx},
            .writes = {dy});
    void *sum = dy->info.data;
    WEFT_TRY(
        multiply(&r, &s->m, data_or_null(dx), sum, sum, s->count, dx ? s->alpha : 0, s->beta, s->transposes));
    if (!dm.matrix.values) return WEFT_OK;
    return multiply(&r, &dm, s->x->info.data, sum, sum, s->count, s->alpha, 1, s->transposes);
}

// A derivative needs the first five reads: the matrix and x.
static weft_status run_mv(const mv_settings *s) {
    ROUTINE(r, "bsr_mv", bsr_device(&s->m.matrix),
            {BSR_ARRAYS(&s->m.matrix), s->x, s->beta == 0 ? NULL : s->y}, {s->y}, mv_adjoint, 0x1f, s,
            sizeof *s, .tangent = mv_tangent);
    return multiply(&r, &s->m, s->x->info.data, s->y->info.data, s->y->info.data, s->count, s->alpha, s->beta,
                    s->transposes);
}

static weft_status check_vector(const char *label, const weft_array *array, const weft_bsr *a, int32_t count,
                                bool is_across) {
    WEFT_TRY(bsr_check_scalars("bsr_mv", label, array, a));
    const weft_type *block = a->values->info.type;
    int64_t wanted =
        is_across ? (int64_t)a->column_count * block->columns : (int64_t)a->row_count * block->rows;
    int64_t found = array->info.size * array->info.type->rows * array->info.type->columns;
    if (count ? found % count == 0 && found / count == wanted : !found) return WEFT_OK;
    if (count != 1)
        return REFUSE("bsr_mv: expected %d vectors of %lld scalars in `%s`, but found %lld scalars", count,
                      (long long)wanted, label, (long long)found);
    return REFUSE("bsr_mv: expected %lld scalars in `%s`, but found %lld", (long long)wanted, label,
                  (long long)found);
}

weft_status weft_bsr_mv_batch(const weft_bsr *a, weft_array *x, weft_array *y, int32_t count, double alpha,
                              double beta, bool transposes) {
    IN_STANDARD_FLOAT_MODE;
    WEFT_TRY(bsr_check("bsr_mv", "A", a));
    if (count < 0) return REFUSE("bsr_mv: there cannot be %d vectors", count);
    WEFT_TRY(check_vector("x", x, a, count, !transposes));
    WEFT_TRY(check_vector("y", y, a, count, transposes));
    if (y->info.read_only) return REFUSE("bsr_mv: `y` is read-only");
    HELD_ARRAY(in);
    HELD_ARRAY(out);
    in = weft_array_retain(x);
    out = weft_array_retain(y);
    if (!y->info.is_contiguous || arrays_overlap(y, a->values))
        WEFT_TRY(bsr_replace_by_copy(&out, beta != 0));
    if (!x->info.is_contiguous || arrays_overlap(x, out)) WEFT_TRY(bsr_replace_by_copy(&in, true));
    WEFT_TRY(run_mv(&(mv_settings){bsr_operand_of(a), in, out, count, alpha, beta, transposes}));
    return out == y ? WEFT_OK : weft_array_copy(y, out, NULL);
}

weft_status weft_bsr_mv(const weft_bsr *a, weft_array *x, weft_array *y, double alpha, double beta,
                        bool transposes) {
    return weft_bsr_mv_batch(a, x, y, 1, alpha, beta, transposes);
}
