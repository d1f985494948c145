// Sums and inner products of arrays: their checks, their axes and their derivatives.
#include "primitives/operands.h"
#include "primitives/reduce.h"
#include "primitives/scratch.h"
#include "runtime/arrays/copy.h"

typedef struct sum_call {
    const char *name;
    weft_array *terms, *factors; // the second is NULL for a plain sum
    int axis;
    int64_t count;
    view views[REDUCE_OPERANDS]; // of one shape, but for the axes that are summed
} sum_call;

// Replaces an array whose elements are not in one line by a dense copy, which a tape follows, of the rows
// that hold the first `count`. `*out_copy` gets the reference.
static weft_status put_in_line(weft_array **array, int64_t count, weft_array **out_copy) {
    const weft_array_info *info = &(*array)->info;
    if (!count || info->ndim == 1 || info->is_contiguous) return WEFT_OK;
    HELD_ARRAY(rows);
    WEFT_TRY(weft_array_slice(*array, &(weft_slice){0, (count - 1) / (info->size / info->shape[0]) + 1, 1}, 1,
                              &rows));
    WEFT_TRY(scratch_like(rows, info->device, out_copy));
    if (rows->grad) WEFT_TRY(weft_array_require_grad(*out_copy));
    *array = *out_copy;
    return weft_array_copy(*out_copy, rows, NULL);
}

static weft_status view_every_axis(sum_call *c, weft_array **out_terms_copy, weft_array **out_factors_copy) {
    weft_array *other = c->factors ? c->factors : c->terms;
    view *terms = &c->views[REDUCE_TERMS], *factors = &c->views[REDUCE_FACTORS];
    if (other->info.size != c->terms->info.size)
        return FAIL(WEFT_MISMATCH,
                    "%s: expected arrays of one size, but found %" PRId64 " and %" PRId64 " elements",
                    c->name, c->terms->info.size, other->info.size);
    WEFT_TRY(resolve_count(c->name, c->terms->info.size, &c->count));
    c->views[REDUCE_SUMS] = (view){.ndim = 1, .shape = {1}};
    *terms = c->terms->view;
    *factors = other->view;
    if (c->count == c->terms->info.size && have_one_shape(terms, factors)) return WEFT_OK;
    WEFT_TRY(put_in_line(&c->terms, c->count, out_terms_copy));
    if (c->factors) WEFT_TRY(put_in_line(&c->factors, c->count, out_factors_copy));
    WEFT_TRY(line_of(c->name, "the input", c->terms, c->count, terms));
    return line_of(c->name, "the input", c->factors ? c->factors : c->terms, c->count, factors);
}

static weft_status view_one_axis(sum_call *c) {
    view *terms = &c->views[REDUCE_TERMS], *factors = &c->views[REDUCE_FACTORS];
    *terms = c->views[REDUCE_SUMS] = c->terms->view;
    *factors = c->factors ? c->factors->view : *terms;
    if (c->axis < -terms->ndim || c->axis >= terms->ndim)
        return FAIL(WEFT_OUT_OF_RANGE, "%s: an array of %d dimensions has no axis %d", c->name, terms->ndim,
                    c->axis);
    if (!have_one_shape(terms, factors))
        return FAIL(WEFT_MISMATCH, "%s: expected arrays of one shape, but found %s and %s", c->name,
                    describe_shape(terms->ndim, terms->shape).chars,
                    describe_shape(factors->ndim, factors->shape).chars);
    if (c->axis < 0) c->axis += terms->ndim;
    WEFT_TRY(resolve_count(c->name, terms->shape[c->axis], &c->count));
    terms->shape[c->axis] = factors->shape[c->axis] = c->count;
    c->views[REDUCE_SUMS].shape[c->axis] = 1;
    return WEFT_OK;
}

// With the operand `first` in the place of the terms. The caller fills in the data.
static reduce_arguments lay_out(const sum_call *c, int first) {
    int64_t bytes = (int64_t)scalar_bytes(c->terms->info.type->scalar);
    reduce_arguments a = {.scalar_bytes = (int)bytes};
    for (int d = 0; d < c->views[first].ndim; d++) {
        bool is_kept = c->axis != WEFT_EVERY_AXIS && d != c->axis;
        axes_add(is_kept ? &a.kept : &a.summed,
                 (reduce_axis){c->views[first].shape[d],
                               {c->views[first].strides_bytes[d], c->views[!first].strides_bytes[d],
                                is_kept ? c->views[REDUCE_SUMS].strides_bytes[d] : 0}});
    }
    axes_add(c->factors ? &a.summed : &a.kept,
             (reduce_axis){type_leaf_count(c->terms->info.type), {bytes, bytes, c->factors ? 0 : bytes}});
    return a;
}

static weft_status sum_adjoint(const routine_desc *desc) {
    const sum_call *c = desc->settings;
    weft_array *seed = desc->writes[0]->grad;
    ROUTINE(r, desc->name, desc->device, {c->terms, c->factors},
            {seed, weft_array_grad(c->terms), weft_array_grad(c->factors)});
    for (int i = 0; i < 2; i++) {
        const weft_array *gradient = weft_array_grad(desc->reads[i]), *other = desc->reads[!i];
        if (!gradient) continue;
        reduce_arguments a = lay_out(c, i);
        a.data[REDUCE_TERMS] = gradient->view.data;
        a.data[REDUCE_FACTORS] = other ? other->view.data : NULL;
        a.data[REDUCE_SUMS] = seed->view.data;
        WEFT_TRY(routine_spread(&r, a));
    }
    return array_fill_values(seed, NULL);
}

// A step: the sums of the call for other arrays that have the layouts of its own. `factors` may be NULL.
static weft_status add_up(routine *r, const sum_call *c, const weft_array *terms, const weft_array *factors,
                          const weft_array *sums) {
    reduce_arguments a = lay_out(c, REDUCE_TERMS);
    a.data[REDUCE_TERMS] = terms->view.data;
    a.data[REDUCE_FACTORS] = data_or_null(factors);
    a.data[REDUCE_SUMS] = sums->view.data;
    return routine_reduce(r, a);
}

static weft_status sum_tangent(const routine_desc *desc, weft_array *const *of_reads,
                               weft_array *const *of_writes) {
    const sum_call *c = desc->settings;
    weft_array *of_terms = of_reads[0], *of_factors = of_reads[1], *of_sums = of_writes[0];
    if (!of_sums) return WEFT_OK;
    if (!of_terms && !of_factors) return array_fill_values(of_sums, NULL);
    ROUTINE(r, desc->name, desc->device, .reads = {c->terms, c->factors, of_terms, of_factors},
            .writes = {of_sums});
    if (!of_terms) return add_up(&r, c, c->terms, of_factors, of_sums);
    WEFT_TRY(add_up(&r, c, of_terms, c->factors, of_sums));
    if (!of_factors) return WEFT_OK;
    HELD_ARRAY(second);
    WEFT_TRY(array_create_shadow(of_sums, &second));
    WEFT_TRY(add_up(&r, c, c->terms, of_factors, second));
    return routine_accumulate(&r, of_sums, second);
}

static weft_status sum_into(sum_call *c, weft_array *dest, const weft_type *type) {
    view *sums = &c->views[REDUCE_SUMS];
    WEFT_TRY(require_elements(c->name, "the result", dest, type));
    if (!have_one_shape(sums, &dest->view))
        return FAIL(WEFT_MISMATCH, "%s: expected a result of shape %s, but found %s", c->name,
                    describe_shape(sums->ndim, sums->shape).chars,
                    describe_shape(dest->info.ndim, dest->info.shape).chars);
    *sums = dest->view;
    for (int i = 0; i < 2; i++)
        WEFT_TRY(require_apart(c->name, "the result and an input", sums, &c->views[i]));
    ROUTINE(r, c->name, c->terms->info.device, {c->terms, c->factors}, {dest}, sum_adjoint,
            c->factors ? 3 : 0, c, sizeof *c, .tangent = sum_tangent);
    return add_up(&r, c, c->terms, c->factors, dest);
}

static weft_status sum(sum_call *c, weft_array *dest, weft_array **out) {
    const weft_type *type = c->terms->info.type;
    if (!dest && !out) return FAIL(WEFT_INVALID_ARGUMENT, "%s: both `dest` and `out` are NULL", c->name);
    if (c->factors) WEFT_TRY(require_elements(c->name, "the second array", c->factors, type));
    if (!type_is_numeric(type) || type->scalar < WEFT_FLOAT32)
        return FAIL(WEFT_MISMATCH, "%s: expected scalars of float32 or float64, but found %s", c->name,
                    type->name);
    HELD_ARRAY(terms_copy);
    HELD_ARRAY(factors_copy);
    WEFT_TRY(c->axis == WEFT_EVERY_AXIS ? view_every_axis(c, &terms_copy, &factors_copy) : view_one_axis(c));
    weft_array_desc desc = {
        c->factors ? weft_type_scalar(type->scalar) : type, c->terms->info.device, c->views[REDUCE_SUMS].ndim,
        .requires_grad = c->terms->grad || weft_array_grad(c->factors), .uninitialized = true};
    memcpy(desc.shape, c->views[REDUCE_SUMS].shape, sizeof desc.shape);
    if (dest)
        weft_array_retain(dest);
    else
        WEFT_TRY(weft_array_create(&desc, &dest));
    weft_status status = sum_into(c, dest, desc.type);
    if (status == WEFT_OK && out)
        *out = dest;
    else
        weft_array_release(dest);
    return status;
}

weft_status weft_array_sum(weft_array *dest, weft_array *source, int axis, int64_t count, weft_array **out) {
    if (out) *out = NULL;
    REQUIRE(source);
    return sum(&(sum_call){"array_sum", source, NULL, axis, count}, dest, out);
}

weft_status weft_array_inner(weft_array *dest, weft_array *a, weft_array *b, int axis, int64_t count,
                             weft_array **out) {
    if (out) *out = NULL;
    REQUIRE(a);
    REQUIRE(b);
    return sum(&(sum_call){"array_inner", a, b, axis, count}, dest, out);
}
