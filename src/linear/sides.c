// A solve for several right sides: a batch with one operator, perhaps in another precision, and its
// diagnostics.
//
// The way from b to x is made of public calls, so a tape differentiates it as it does them.
#include "linear/krylov.h"
#include "runtime/hook.h"
#include "weft/primitives.h"

#include <inttypes.h>
#include <math.h>

#include "linear/sides_device.h"

static const char name[] = "KrylovSolve";

// ---- Checks

static bool is_usual_float(const weft_type *type) {
    return type == weft_type_scalar(WEFT_FLOAT32) || type == weft_type_scalar(WEFT_FLOAT64);
}

static weft_status check_vectors(const weft_sides_desc *d) {
    const weft_array *x = d->solve.x, *vectors[] = {x, d->solve.b, d->guess ? d->guess : x};
    const char *labels[] = {"out", "rhs", "x0"};
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        WEFT_TRY(vector_check(name, labels[i], vectors[i], i ? x : NULL));
        const weft_array_info *info = &vectors[i]->info;
        if (!is_usual_float(info->type) || !info->is_contiguous || info->size != x->info.size)
            return FAIL(WEFT_MISMATCH,
                        "%s: expected `%s` to be %" PRId64 " contiguous float32 or float64, but "
                        "found shape %s of %s",
                        name, labels[i], x->info.size, describe_shape(info->ndim, info->shape).chars,
                        info->type->name);
    }
    if (x->info.read_only) return FAIL(WEFT_MISMATCH, "%s: `out` is read-only", name);
    if (d->count > 0 && x->info.size % d->count == 0 && x->info.size <= INT32_MAX) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "%s: expected fewer than 2^31 floats that make %d sides, but found %" PRId64,
                name, d->count, x->info.size);
}

static weft_status check_result(const weft_sides_desc *d, const char *label, const weft_array *array,
                                weft_scalar scalar, int64_t least) {
    if (!array) return FAIL(WEFT_INVALID_ARGUMENT, "%s: `%s` is missing", name, label);
    if (array->info.device != d->solve.x->info.device || array->info.read_only)
        return FAIL(WEFT_MISMATCH, "%s: expected `%s` to be writable, and on the device of `out`", name,
                    label);
    return solve_check_list(name, label, array, scalar, least);
}

static weft_status check_diagnostics(const weft_sides_desc *d) {
    const weft_sides_diagnostics *g = &d->diagnostics;
    WEFT_TRY(check_result(d, "iterations", g->iterations, WEFT_INT32, d->count));
    WEFT_TRY(check_result(d, "absolute_residuals", g->absolute_residuals, WEFT_FLOAT64, d->count));
    WEFT_TRY(check_result(d, "relative_residuals", g->relative_residuals, WEFT_FLOAT64, d->count));
    WEFT_TRY(check_result(d, "tolerances", g->tolerances, WEFT_FLOAT64, d->count));
    WEFT_TRY(check_result(d, "converged", g->converged, WEFT_INT32, d->count));
    WEFT_TRY(check_result(d, "totals", g->totals, WEFT_INT32, TOTAL_COUNT));
    return check_result(d, "largest_residuals", g->largest_residuals, WEFT_FLOAT64, 2);
}

static weft_status check(const weft_sides_desc *d) {
    WEFT_TRY(check_vectors(d));
    const weft_solve_desc *s = &d->solve;
    const weft_type *working = d->working_type ? d->working_type : s->x->info.type;
    if (!is_usual_float(working) || (working != s->x->info.type && !s->a.sparse))
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "%s: only a sparse `A` can have another working type, which is "
                    "float32 or float64, but found %s",
                    name, working->name);
    if (s->a.repeats > 1 || (s->preconditioner.repeats > 1 && !d->preconditioner_is_batch))
        return FAIL(WEFT_MISMATCH, "%s: expected operators for one side, but one is repeated", name);
    WEFT_TRY(check_result(d, "iterations", s->outputs.iterations, WEFT_INT32, 1));
    WEFT_TRY(check_result(d, "squared_residuals", s->outputs.squared_residuals, working->scalar, d->count));
    WEFT_TRY(check_result(d, "squared_tolerances", s->outputs.squared_tolerances, working->scalar, d->count));
    const weft_array *fresh = d->fresh_squared_residuals;
    if (fresh)
        WEFT_TRY(check_result(d, "fresh_squared_residuals", fresh,
                              is_usual_float(fresh->info.type) ? fresh->info.type->scalar : WEFT_FLOAT64,
                              d->count));
    return d->diagnostics.iterations ? check_diagnostics(d) : WEFT_OK;
}

// ---- Steps

weft_status sides_write_offsets_on_cpu(const void *arguments) {
    write_offsets(arguments);
    return WEFT_OK;
}

weft_status sides_note_on_cpu(const void *arguments) {
    note_sides(arguments);
    return WEFT_OK;
}

static weft_status run_step(routine *r, host_function *on_cpu, const char *entry, const sides_arguments *a) {
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, on_cpu, a, sizeof *a);
    return routine_on_gpu(r,
                          &(program_launch){"sides.cu", entry, float_defines(FLOAT_64), 1, 1, a, sizeof *a});
}

static weft_status create_offsets(const weft_sides_desc *d, weft_array **out) {
    weft_device *device = d->solve.x->info.device;
    WEFT_TRY(
        scratch_array((weft_array_desc){weft_type_scalar(WEFT_INT32), device, 1, {d->count + 1LL}}, out));
    ROUTINE(r, name, device, .writes = {*out});
    sides_arguments a = {d->count, (int)(d->solve.x->info.size / d->count), (*out)->info.data};
    return run_step(&r, sides_write_offsets_on_cpu, "sides_write_offsets", &a);
}

// ---- The solve

// Zeros of `type`, or with `source` its values, in one dimension. It has a gradient if it `varies`.
static weft_status stage(const weft_type *type, const weft_array *like, weft_array *source, bool varies,
                         weft_array **out) {
    WEFT_TRY(scratch_array((weft_array_desc){type,
                                             like->info.device,
                                             1,
                                             {like->info.size},
                                             .requires_grad = varies,
                                             .uninitialized = source != NULL},
                           out));
    return source && source->info.size ? weft_array_cast(*out, source, WEFT_ALL) : WEFT_OK;
}

static bool varies(const weft_array *array) { return recording_tape() && weft_array_grad(array); }

// `a` is repeated, and `b` is a copy.
static weft_status solve_batch(const weft_sides_desc *d, const weft_operator *a, weft_array *b) {
    const weft_type *type = d->working_type ? d->working_type : b->info.type;
    weft_array *x = d->solve.x;
    HELD_ARRAY(working_b);
    HELD_ARRAY(working_x);
    HELD_ARRAY(working_values);
    HELD_ARRAY(offsets);
    weft_solve_desc batch = d->solve;
    weft_bsr working_matrix;
    batch.a = *a;
    if (type != b->info.type) {
        weft_array *values = a->sparse->values;
        const weft_type *block = values->info.type;
        block = block->kind == WEFT_TYPE_MATRIX ? weft_type_matrix(type->scalar, block->rows, block->columns)
                                                : type;
        WEFT_TRY(stage(block, values, values, varies(values), &working_values));
        WEFT_TRY(stage(type, b, b, varies(b), &working_b));
        working_matrix = *a->sparse;
        working_matrix.values = working_values;
        batch.a.sparse = &working_matrix;
    }
    WEFT_TRY(stage(type, x, d->guess, varies(x), &working_x));
    WEFT_TRY(create_offsets(d, &offsets));
    batch.b = working_b ? working_b : b;
    batch.x = working_x;
    if (!d->preconditioner_is_batch) batch.preconditioner.repeats = d->count;
    batch.batch_offsets = offsets;
    batch.max_batch_length = (int32_t)(x->info.size / d->count);
    WEFT_TRY(weft_solve(&batch, NULL));
    return x->info.size ? weft_array_cast(x, working_x, WEFT_ALL) : WEFT_OK;
}

// ---- Diagnostics, which no tape sees

// `*out` has shape (count, 1).
static weft_status square_sides(weft_array *vector, int32_t count, weft_array **out) {
    HELD_ARRAY(sides);
    WEFT_TRY(weft_array_reshape(vector, 2, (int64_t[]){count, vector->info.size / count}, &sides));
    WEFT_TRY(scratch_array((weft_array_desc){vector->info.type, vector->info.device, 2, {count, 1}}, out));
    return weft_array_inner(*out, sides, sides, 1, WEFT_ALL, NULL);
}

static weft_status measure_residuals(const weft_sides_desc *d, const weft_operator *a, weft_array *b) {
    weft_array *fresh = d->fresh_squared_residuals;
    ROUTINE(r, name, b->info.device, .reads = {b, d->solve.x, OPERATOR_ARRAYS(a)}, .writes = {fresh},
            .obstacle = "a residual is a constant; compute it with bsr_mv for its gradient");
    HELD_ARRAY(residual);
    HELD_ARRAY(x);
    HELD_ARRAY(squares);
    WEFT_TRY(vector_make_dense(b, true, true, &residual));
    WEFT_TRY(weft_array_reshape(d->solve.x, 1, &b->info.size, &x));
    WEFT_TRY(operator_step(&r, a, x, residual, residual, -1, 1));
    WEFT_TRY(square_sides(residual, d->count, &squares));
    return weft_array_cast(fresh, squares, d->count);
}

static side_floats floats_of(const weft_array *array) {
    return (side_floats){array->info.data, float_type_of(array)};
}

static weft_status note_diagnostics(const weft_sides_desc *d, weft_array *b) {
    const weft_sides_diagnostics *g = &d->diagnostics;
    const weft_solve_outputs *o = &d->solve.outputs;
    weft_array *residuals = d->fresh_squared_residuals ? d->fresh_squared_residuals : o->squared_residuals;
    ROUTINE(r, name, b->info.device,
            .reads = {b, o->iterations, residuals, o->squared_tolerances, g->totals, g->largest_residuals},
            .writes = {g->iterations, g->absolute_residuals, g->relative_residuals, g->tolerances,
                       g->converged, g->totals, g->largest_residuals},
            .inert_reads = ~0U);
    HELD_ARRAY(norms);
    WEFT_TRY(square_sides(b, d->count, &norms));
    sides_arguments a = {.count = d->count,
                         .most_iterations = o->iterations->info.data,
                         .squared_residuals = floats_of(residuals),
                         .squared_tolerances = floats_of(o->squared_tolerances),
                         .squared_norms = floats_of(norms),
                         .iterations = g->iterations->info.data,
                         .converged = g->converged->info.data,
                         .totals = g->totals->info.data,
                         .absolute_residuals = g->absolute_residuals->info.data,
                         .relative_residuals = g->relative_residuals->info.data,
                         .tolerances = g->tolerances->info.data,
                         .largest_residuals = g->largest_residuals->info.data};
    return run_step(&r, sides_note_on_cpu, "sides_note", &a);
}

weft_status weft_solve_sides(const weft_sides_desc *desc) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(desc);
    WEFT_TRY(check(desc));
    weft_array *given = desc->solve.b;
    weft_operator a = desc->solve.a;
    a.repeats = desc->count;
    WEFT_TRY(operator_check(name, "A", &a, given, given));
    HELD_ARRAY(b);
    WEFT_TRY(stage(given->info.type, given, given, varies(given), &b));
    WEFT_TRY(solve_batch(desc, &a, b));
    if (desc->fresh_squared_residuals) WEFT_TRY(measure_residuals(desc, &a, b));
    return desc->diagnostics.iterations ? note_diagnostics(desc, b) : WEFT_OK;
}
