// Finds where an access lies in its array, and compares two of them dimension by dimension.
#include "compiler/ir/dependence.h"

// ---- Locations

static const index_form ZERO = {0}, ONE = {1};

// How many elements of the argument one step along a slice passes. NULL if that has no form.
static const index_form *elements_per_step(arena *a, const ir_node *stride) {
    if (stride->op == IR_STRIDE) return &ONE;
    const index_form *inner = elements_per_step(a, stride->args[0]);
    return inner ? form_add_product(a, &ZERO, inner, form_of_value(a, stride->args[1])) : NULL;
}

// Within a slice, an index that may wrap is not looked into, since it counts from the end of the slice.
static bool add_step(arena *a, ir_axis *axis, const ir_node *step, bool is_only_step) {
    if (is_only_step && ir_step_stride(step)->op == IR_STRIDE) {
        *axis = (ir_axis){form_of_value(a, ir_step_index(step)), step, step->wraps != 0};
        return true;
    }
    const index_form *index = step->wraps ? form_opaque(a, step) : form_of_value(a, ir_step_index(step)),
                     *elements = elements_per_step(a, ir_step_stride(step));
    axis->index = elements ? form_add_product(a, axis->index ? axis->index : &ZERO, index, elements) : NULL;
    return axis->index;
}

// A step to a field or a component, whose stride is a constant.
static bool add_inner_step(arena *a, ir_location *at, const ir_node *step) {
    const ir_node *index = ir_step_index(step), *extent = ir_step_extent(step);
    int64_t stride = ir_step_stride(step)->integer;
    if (!ir_is_const(ir_step_stride(step)) || !ir_is_const(extent) || llabs(stride) > INT32_MAX ||
        extent->bits > INT32_MAX)
        return false;
    int64_t least = 0, most = (extent->integer - 1) * stride;
    if (ir_is_const(index) && index->bits < extent->bits) {
        least = most = index->integer * stride;
        at->offset_bytes += least;
    } else if (at->axis_count < MOST_AXES) {
        at->axes[at->axis_count++] = (ir_axis){form_of_value(a, index), step, step->wraps != 0};
    } else {
        return false;
    }
    at->first_byte += min_i64(least, most);
    at->end_byte += max_i64(least, most);
    return true;
}

static bool fill_location(const ir_program *program, const ir_node *access, ir_location *at) {
    const weft_type *type = ir_slot_of(program, access->memory)->type;
    int64_t offset = (int64_t)access->offset_bytes;
    *at = (ir_location){.ndim = type->ndim,
                        .axis_count = type->ndim,
                        .offset_bytes = offset,
                        .first_byte = offset,
                        .end_byte = offset + (int64_t)scalar_bytes(access->type)};
    int step_counts[WEFT_MAX_DIMS] = {0};
    for (const ir_node *step = ir_address(access); step->op == IR_INDEX; step = ir_step_base(step)) {
        const ir_node *stride = ir_stride_root(ir_step_stride(step));
        if (stride) step_counts[ir_stride_dimension(stride)]++;
    }
    for (const ir_node *step = ir_address(access); step->op == IR_INDEX; step = ir_step_base(step)) {
        const ir_node *stride = ir_stride_root(ir_step_stride(step));
        int d = stride ? ir_stride_dimension(stride) : 0;
        if (stride ? !add_step(program->arena, &at->axes[d], step, step_counts[d] == 1)
                   : !add_inner_step(program->arena, at, step))
            return false;
    }
    for (int d = 0; d < type->ndim; d++) {
        if (!step_counts[d]) return false;
    }
    return at->first_byte >= 0 && at->end_byte <= (int64_t)type->element->size_bytes;
}

const ir_location *ir_locate(const ir_program *program, const ir_node *access) {
    static const ir_location ANYWHERE = {0};
    if (access->location) return access->location;
    ir_location at;
    bool is_known = access->memory != UNKNOWN_MEMORY && !access->scale && !ir_is_exposure(access) &&
                    fill_location(program, access, &at);
    ((ir_node *)access)->location = is_known ? arena_copy(program->arena, &at, sizeof at) : &ANYWHERE;
    return access->location;
}

// ---- Values in loops

static bool is_fixed_within(const ir_node *n, const ir_block *body, int *budget) {
    if (!ir_block_contains(body, n->block)) return true;
    if (!ir_is_pure(n) || --*budget <= 0) return false;
    for (int i = 0; i < n->arg_count; i++) {
        if (!is_fixed_within(n->args[i], body, budget)) return false;
    }
    return true;
}

bool ir_is_fixed_in(const ir_node *value, const ir_node *loop) {
    enum { MOST_VISITS = 256 };
    return !loop || is_fixed_within(value, loop->body, &(int){MOST_VISITS});
}

static const ir_node *step_in(const ir_node *value, const ir_node *loop) {
    return loop && value->block == loop->body ? ir_induction_step(value) : NULL;
}

bool ir_moves_evenly(const ir_program *program, const ir_node *access, const ir_node *loop) {
    const ir_location *at = ir_locate(program, access);
    for (const ir_axis *axis = at->axes; axis < at->axes + at->axis_count; axis++) {
        for (const index_term *term = axis->index->terms; term < axis->index->terms + axis->index->count;
             term++) {
            int counters = 0;
            for (int i = 0; i < term->count; i++) {
                counters += step_in(term->factors[i], loop) != NULL;
                if (!step_in(term->factors[i], loop) && !ir_is_fixed_in(term->factors[i], loop)) return false;
            }
            if (counters > 1) return false;
        }
    }
    return at->ndim;
}

// ---- Comparing

// When two accesses run: with the same values, on different trips of `loop`, or at any time.
typedef struct occasion {
    const ir_node *loop;
    bool is_any_time;
} occasion;

static bool is_alike_in_both(const ir_node *value, occasion when) {
    return when.is_any_time ? value->invariant : ir_is_fixed_in(value, when.loop);
}

static bool is_term_alike(const index_term *term, occasion when) {
    for (int i = 0; i < term->count; i++) {
        if (!is_alike_in_both(term->factors[i], when)) return false;
    }
    return true;
}

static int64_t gcd(int64_t x, int64_t y) { return y ? gcd(y, x % y) : llabs(x); }

// The second index less the first is `constant + per_trip * trips + divisor * k`, for some `trips` > 0 and
// some integer `k`.
typedef struct difference {
    int64_t constant, per_trip, divisor;
} difference;

static difference subtract(const index_form *x, const index_form *y, occasion when) {
    enum { LARGEST_STEP = 1 << 16 };
    difference d = {.constant = y->constant - x->constant};
    for (const index_term *term = x->terms; term < x->terms + x->count; term++) {
        int64_t other = form_scale_of(y, term);
        const ir_node *step = term->count == 1 ? step_in(term->factors[0], when.loop) : NULL;
        bool is_even = step && ir_is_const(step) && scalar_is_signed(step->type) &&
                       scalar_bytes(step->type) >= 4 &&
                       (uint64_t)step->bits + LARGEST_STEP <= 2 * (uint64_t)LARGEST_STEP;
        if (is_term_alike(term, when))
            d.divisor = gcd(d.divisor, other - term->scale);
        else if (is_even && other == term->scale)
            d.per_trip += term->scale * step->integer;
        else
            d.divisor = gcd(gcd(d.divisor, term->scale), other);
    }
    for (const index_term *term = y->terms; term < y->terms + y->count; term++) {
        if (!form_scale_of(x, term)) d.divisor = gcd(d.divisor, term->scale);
    }
    return d;
}

static bool may_be_zero(difference d) {
    if (d.divisor) return d.constant % gcd(d.divisor, d.per_trip) == 0;
    return d.per_trip ? d.constant % d.per_trip == 0 && d.constant / d.per_trip < 0 : d.constant == 0;
}

static ir_dependence compare_axes(const ir_axis *x, const ir_axis *y, occasion when, bool is_inner) {
    difference d = subtract(x->index, y->index, when);
    bool is_exact = !d.divisor && !d.per_trip;
    if (may_be_zero(d)) return is_exact && x->wraps == y->wraps ? DEPENDENCE_SAME : DEPENDENCE_MAY_MEET;
    if (!x->wraps && !y->wraps) return DEPENDENCE_APART;
    if (!x->index->count && !y->index->count)
        return (x->index->constant < 0) == (y->index->constant < 0) ? DEPENDENCE_APART : DEPENDENCE_MAY_MEET;
    return !d.divisor && x->step && y->step && !is_inner ? DEPENDENCE_APART_UNLESS_WRAPPED
                                                         : DEPENDENCE_MAY_MEET;
}

// Whether two accesses go to the same vector or matrix within an element, by the same kind of indices.
static bool have_same_inner_axes(const ir_location *x, const ir_location *y) {
    bool are_same = x->axis_count == y->axis_count && x->offset_bytes == y->offset_bytes;
    for (int i = x->ndim; are_same && i < x->axis_count; i++) {
        const ir_node *p = x->axes[i].step, *q = y->axes[i].step;
        are_same = ir_step_extent(p)->bits == ir_step_extent(q)->bits &&
                   ir_step_stride(p)->bits == ir_step_stride(q)->bits;
    }
    return are_same;
}

// What holds of any memory, and after the address pass too.
static ir_dependence compare_addresses(const ir_node *x, const ir_node *y, occasion when) {
    bool share_address = x->args[0] == y->args[0] && x->args[1] == y->args[1] && x->scale == y->scale &&
                         is_alike_in_both(x->args[0], when) && is_alike_in_both(x->args[1], when);
    if (!share_address || ir_is_exposure(x) || ir_is_exposure(y)) return DEPENDENCE_MAY_MEET;
    int64_t distance = (int64_t)(y->offset_bytes - x->offset_bytes);
    if (distance >= (int64_t)scalar_bytes(x->type) || -distance >= (int64_t)scalar_bytes(y->type))
        return DEPENDENCE_APART;
    return !distance && x->type == y->type ? DEPENDENCE_SAME : DEPENDENCE_MAY_MEET;
}

static ir_dependence compare(const ir_program *program, const ir_node *x, const ir_node *y, occasion when) {
    ir_dependence found = compare_addresses(x, y, when);
    if (found != DEPENDENCE_MAY_MEET) return found;
    const ir_location *p = ir_locate(program, x), *q = ir_locate(program, y);
    if (!p->ndim || !q->ndim || x->memory != y->memory) return DEPENDENCE_MAY_MEET;
    if (p->end_byte <= q->first_byte || q->end_byte <= p->first_byte) return DEPENDENCE_APART;

    bool are_alike_within = have_same_inner_axes(p, q) && x->type == y->type;
    found = are_alike_within ? DEPENDENCE_SAME : DEPENDENCE_MAY_MEET;
    for (int i = 0; i < (are_alike_within ? p->axis_count : p->ndim); i++) {
        ir_dependence along = compare_axes(&p->axes[i], &q->axes[i], when, i >= p->ndim);
        if (along < found) found = along;
    }
    return found;
}

ir_dependence ir_depend_now(const ir_program *program, const ir_node *x, const ir_node *y) {
    return compare(program, x, y, (occasion){0});
}

ir_dependence ir_depend_across(const ir_program *program, const ir_node *earlier, const ir_node *later,
                               const ir_node *loop) {
    return compare(program, earlier, later, (occasion){.loop = loop});
}

ir_dependence ir_depend_ever(const ir_program *program, const ir_node *x, const ir_node *y) {
    return compare(program, x, y, (occasion){.is_any_time = true});
}
