// Describes indices as index_sums.h says.
//
//     %1 = mul (tid 0), n           the thread index, with the weight n
//     loop 0 (%k) {
//       %2 = add %1, %k             that, and a free part from 0 to m - 1 with the weight 1
//       %3 = add %k, 1
//       yield %3, (lt %3, m)
//     }
#include "compiler/passes/index_sums.h"

#include "compiler/ir/tiles.h"

#include <math.h>

static const thread_digit FREE = {.dimension = NO_DIGIT};

// ---- Numbers and ranges

ir_node *real_apply(summing *s, ir_op op, ir_node *x, ir_node *y) {
    if (op == IR_ADD && (is_real_number(x, 0) || is_real_number(y, 0))) return is_real_number(x, 0) ? y : x;
    if (op == IR_MUL && (is_real_number(x, 0) || is_real_number(y, 0))) return real_number(s, 0);
    if (op == IR_SUB && x == y) return real_number(s, 0);
    if ((op == IR_MIN || op == IR_MAX) && x == y) return x;
    return ir_binary(s->values.b, op, x, y);
}

ir_node *real_value(summing *s, const ir_node *n) {
    ir_node *value = scalar_is_int(n->type) ? launch_value(&s->values, n) : NULL;
    return value ? ir_cast(s->values.b, WEFT_FLOAT64, value) : NULL;
}

static ir_node *plus(summing *s, ir_node *x, double y) { return real_apply(s, IR_ADD, x, real_number(s, y)); }

static ir_node *quotient(summing *s, ir_node *x, ir_node *y) {
    return ir_unary(s->values.b, IR_FLOOR, real_apply(s, IR_DIV, x, y));
}

static value_range range_between(summing *s, double least, double most) {
    return (value_range){real_number(s, least), real_number(s, most)};
}

static value_range range_add(summing *s, value_range x, value_range y) {
    return (value_range){real_apply(s, IR_ADD, x.least, y.least), real_apply(s, IR_ADD, x.most, y.most)};
}

static value_range range_scale(summing *s, value_range x, ir_node *factor) {
    ir_node *first = real_apply(s, IR_MUL, x.least, factor), *last = real_apply(s, IR_MUL, x.most, factor);
    if (!ir_is_const(factor))
        return (value_range){real_apply(s, IR_MIN, first, last), real_apply(s, IR_MAX, first, last)};
    return ir_real_value(factor) < 0 ? (value_range){last, first} : (value_range){first, last};
}

value_range range_either(summing *s, value_range x, value_range y) {
    return (value_range){real_apply(s, IR_MIN, x.least, y.least), real_apply(s, IR_MAX, x.most, y.most)};
}

value_range range_of_tid(summing *s, int dimension) {
    ir_builder *b = s->values.b;
    ir_node *extent = ir_arg(b, WEFT_UINT32, GRID_FIELD(extent, dimension));
    return (value_range){real_number(s, 0), plus(s, ir_cast(b, WEFT_FLOAT64, extent), -1)};
}

value_range part_range(const index_part *part, const value_range *tids) {
    return tids && is_whole_index(&part->digit) ? tids[part->digit.dimension] : part->range;
}

value_range sum_range(summing *s, const index_sum *sum, const value_range *tids) {
    value_range range = sum->rest;
    for (const index_part *part = sum->parts; part < sum->parts + sum->count; part++) {
        if (part->digit.dimension != NO_DIGIT)
            range = range_add(s, range, range_scale(s, part_range(part, tids), part->weight));
    }
    return range;
}

// ---- Sums

static index_sum sum_of_nothing(summing *s) {
    return (index_sum){.rest = range_between(s, 0, 0), .holds = ir_bool(s->values.b, true)};
}

static void require(summing *s, index_sum *sum, ir_node *condition) {
    sum->holds = ir_binary(s->values.b, IR_AND, sum->holds, condition);
}

// Free parts are told apart by their weights, and the others by their digits.
static index_part *find_part(const index_sum *sum, const index_part *like) {
    for (int i = 0; i < sum->count; i++) {
        const index_part *part = &sum->parts[i];
        if (digits_equal(&part->digit, &like->digit) &&
            (like->digit.dimension != NO_DIGIT || part->weight == like->weight))
            return (index_part *)part;
    }
    return NULL;
}

// Leaves `rest` to the caller.
static void add_part(summing *s, index_sum *sum, index_part part) {
    index_part *known = find_part(sum, &part);
    if (known && part.digit.dimension == NO_DIGIT)
        known->range = range_add(s, known->range, part.range);
    else if (known)
        known->weight = real_apply(s, IR_ADD, known->weight, part.weight);
    else if (sum->count < MOST_PARTS)
        sum->parts[sum->count++] = part;
    else
        sum->holds = ir_bool(s->values.b, false);
}

static void add_free_part(summing *s, index_sum *sum, ir_node *weight, value_range range) {
    add_part(s, sum, (index_part){weight, FREE, range});
    sum->rest = range_add(s, sum->rest, range_scale(s, range, weight));
}

static void add_multiple(summing *s, index_sum *sum, const index_sum *other, ir_node *factor) {
    for (int i = 0; i < other->count; i++) {
        index_part part = other->parts[i];
        part.weight = real_apply(s, IR_MUL, part.weight, factor);
        add_part(s, sum, part);
    }
    sum->rest = range_add(s, sum->rest, range_scale(s, other->rest, factor));
    require(s, sum, other->holds);
}

static index_sum sum_within(summing *s, value_range range) {
    index_sum sum = sum_of_nothing(s);
    add_free_part(s, &sum, real_number(s, 1), range);
    return sum;
}

// A digit that `other` lacks, or weighs otherwise, becomes a free part.
static index_sum keep_shared_digits(summing *s, const index_sum *sum, const index_sum *other) {
    index_sum kept = {.rest = sum->rest, .holds = sum->holds};
    for (const index_part *part = sum->parts; part < sum->parts + sum->count; part++) {
        const index_part *same = find_part(other, part);
        if (part->digit.dimension == NO_DIGIT || (same && same->weight == part->weight))
            add_part(s, &kept, *part);
        else
            add_free_part(s, &kept, part->weight, part->range);
    }
    return kept;
}

index_sum sum_either(summing *s, const index_sum *x, const index_sum *y) {
    index_sum both = keep_shared_digits(s, x, y), second = keep_shared_digits(s, y, x);
    value_range zero = range_between(s, 0, 0);
    for (index_part *part = both.parts; part < both.parts + both.count; part++) {
        const index_part *other = find_part(&second, part);
        part->range = range_either(s, part->range, other ? other->range : zero);
    }
    for (const index_part *part = second.parts; part < second.parts + second.count; part++) {
        if (!find_part(&both, part))
            add_part(s, &both, (index_part){part->weight, FREE, range_either(s, part->range, zero)});
    }
    both.rest = range_either(s, both.rest, second.rest);
    require(s, &both, second.holds);
    return both;
}

index_sum sum_merged(summing *s, const index_sum *sum) {
    index_sum merged = sum_within(s, sum->rest);
    merged.holds = sum->holds;
    for (const index_part *part = sum->parts; part < sum->parts + sum->count; part++) {
        if (part->digit.dimension != NO_DIGIT) add_part(s, &merged, *part);
    }
    return merged;
}

// ---- Values

static const index_sum *describe(summing *s, const ir_node *value, int depth);

static index_sum sum_of_anything(summing *s, weft_scalar type) {
    double count = ldexp(1, 8 * (int)scalar_bytes(type));
    return sum_within(s, scalar_is_signed(type) ? range_between(s, -count / 2, count / 2 - 1)
                                                : range_between(s, 0, count - 1));
}

static index_sum describe_form(summing *s, const index_form *form, int depth) {
    index_sum sum = sum_of_nothing(s);
    if (form->constant)
        add_free_part(s, &sum, real_number(s, 1),
                      range_between(s, (double)form->constant, (double)form->constant));
    for (const index_term *term = form->terms; term < form->terms + form->count; term++) {
        ir_node *weight = real_number(s, 1), *scale = real_number(s, (double)term->scale);
        const ir_node *variable = NULL;
        int variable_count = 0;
        for (int i = 0; i < term->count; i++) {
            ir_node *factor = term->factors[i]->op == IR_INDEX ? NULL : real_value(s, term->factors[i]);
            if (factor)
                weight = real_apply(s, IR_MUL, weight, factor);
            else
                variable = term->factors[i], variable_count++;
        }
        if (variable_count > 1 || (variable && variable->op == IR_INDEX))
            add_free_part(s, &sum, weight, sum_of_anything(s, WEFT_INT64).rest);
        else if (variable)
            add_multiple(s, &sum, describe(s, variable, depth), real_apply(s, IR_MUL, weight, scale));
        else
            add_free_part(s, &sum, weight, (value_range){scale, scale});
    }
    return sum;
}

static index_sum describe_operand(summing *s, const ir_node *value, int depth) {
    return describe_form(s, form_of_value(s->program->arena, value), depth);
}

// The most trips after the first.
static ir_node *most_repeats(summing *s, const ir_node *loop, int depth) {
    ir_builder *b = s->values.b;
    ir_node *bound, *unbounded = real_number(s, 0x1p63), *counter = ir_loop_counter(loop, &bound);
    ir_node *step =
        counter && scalar_is_signed(counter->type) ? real_value(s, ir_induction_step(counter)) : NULL;
    if (!step) return unbounded;
    arena *a = s->program->arena;
    const index_form *length = form_add_product(
        a, form_of_value(a, bound), form_of_value(a, ir_passed(loop, counter)), &(index_form){-1});
    if (!length) return unbounded;
    index_sum sum = describe_form(s, length, depth);
    value_range range = sum_range(s, &sum, NULL);
    bool falls = ir_is_const(ir_induction_step(counter)) && ir_real_value(step) < 0;
    ir_node *distance = falls ? ir_unary(b, IR_NEG, range.least) : range.most;
    if (falls) step = ir_unary(b, IR_NEG, step);
    ir_node *repeats = real_apply(s, IR_MAX, quotient(s, plus(s, distance, -1), step), real_number(s, 0));
    return ir_select(b, ir_binary(b, IR_AND, sum.holds, ir_binary(b, IR_LT, real_number(s, 0), step)),
                     repeats, unbounded);
}

static index_sum describe_counter(summing *s, const ir_node *param, int depth) {
    const ir_node *loop = param->block->owner, *step = ir_induction_step(param);
    if (loop->op == IR_EACH)
        return sum_within(s, range_between(s, 0, loop->details->shape.extents[param->position] - 1));
    bool is_wide = param->type == WEFT_INT32 || param->type == WEFT_INT64;
    ir_node *weight = step && is_wide ? real_value(s, step) : NULL;
    if (!weight) return sum_of_anything(s, param->type);
    index_sum sum = describe_operand(s, ir_passed(loop, param), depth);
    add_free_part(s, &sum, weight, (value_range){real_number(s, 0), most_repeats(s, loop, depth)});
    return sum;
}

static index_sum describe_parameter(summing *s, const ir_node *param, int depth) {
    const ir_list *calls = &s->values.calls[param->block->function->id];
    index_sum sum = describe_operand(s, ir_passed(calls->items[0], param), depth);
    for (int i = 1; i < calls->count; i++) {
        index_sum other = describe_operand(s, ir_passed(calls->items[i], param), depth);
        sum = sum_either(s, &sum, &other);
    }
    return sum;
}

static index_sum describe_choice(summing *s, const ir_node *x, const ir_node *y, int depth) {
    index_sum first = describe_operand(s, x, depth), second = describe_operand(s, y, depth);
    return sum_either(s, &first, &second);
}

// A launch value under which a test of signs fails in every thread.
static ir_node *is_never_true(summing *s, const ir_node *test, int depth, int levels) {
    ir_builder *b = s->values.b;
    if (test->op == IR_LT && ir_is_int(test->args[1], 0)) {
        ir_node *known = real_value(s, test->args[0]);
        if (known) return ir_binary(b, IR_LE, real_number(s, 0), known);
        const index_sum *sum = test->args[0]->op == IR_REM ? describe(s, test->args[0], depth) : NULL;
        return sum && sum->parts[0].digit.dimension != NO_DIGIT ? sum->holds : ir_bool(b, false);
    }
    if (!levels || (test->op != IR_AND && test->op != IR_NE) || test->args[0]->type != WEFT_BOOL)
        return ir_bool(b, false);
    return ir_binary(b, test->op == IR_AND ? IR_OR : IR_AND,
                     is_never_true(s, test->args[0], depth, levels - 1),
                     is_never_true(s, test->args[1], depth, levels - 1));
}

// A division that rounds down takes 1 off where the signs differ, which they do not in a digit.
static index_sum describe_selection(summing *s, const ir_node *n, int depth) {
    ir_node *never = ir_is_int(n->args[2], 0) ? is_never_true(s, n->args[0], depth, 2) : NULL;
    if (!never || ir_is_int(never, 0)) return describe_choice(s, n->args[1], n->args[2], depth);
    index_sum zero = sum_of_nothing(s);
    zero.holds = never;
    return zero;
}

// The digit that a sum is, but for a fixed offset to a whole thread index; or NULL.
static const index_part *only_digit(const index_sum *sum) {
    const index_part *found = NULL;
    for (const index_part *part = sum->parts; part < sum->parts + sum->count; part++) {
        if (part->digit.dimension == NO_DIGIT) continue;
        if (found || !is_real_number(part->weight, 1)) return NULL;
        found = part;
    }
    if (!found || sum->rest.least != sum->rest.most) return NULL;
    return is_whole_index(&found->digit) || is_real_number(sum->rest.least, 0) ? found : NULL;
}

static index_sum split_digit(summing *s, const index_sum *whole, ir_node *divisor, bool is_remainder) {
    ir_builder *b = s->values.b;
    index_sum sum = sum_of_nothing(s);
    index_part part = *only_digit(whole);
    value_range range = sum_range(s, whole, NULL);
    ir_node *zero = real_number(s, 0);
    part.digit.offset = real_apply(s, IR_ADD, part.digit.offset, whole->rest.least);
    require(s, &sum, ir_binary(b, IR_AND, whole->holds, ir_binary(b, IR_LE, zero, range.least)));
    require(s, &sum, ir_binary(b, IR_LT, zero, divisor));
    if (part.digit.size)
        require(s, &sum, ir_binary(b, IR_EQ, ir_binary(b, IR_REM, part.digit.size, divisor), zero));
    if (is_remainder) {
        part.digit.size = divisor;
        part.range = (value_range){zero, plus(s, divisor, -1)};
    } else {
        part.digit.low = real_apply(s, IR_MUL, part.digit.low, divisor);
        if (part.digit.size) part.digit.size = real_apply(s, IR_DIV, part.digit.size, divisor);
        part.range = (value_range){zero, quotient(s, range.most, divisor)};
    }
    add_part(s, &sum, part);
    return sum;
}

// The number that an operation divides by, if a launch knows it.
static ir_node *divisor_of(summing *s, const ir_node *n) {
    enum { LONGEST_SHIFT = 30 };
    const ir_node *y = n->args[1];
    if (n->op == IR_DIV || n->op == IR_REM) return real_value(s, y);
    if (!ir_is_const(y) || y->bits >= INT32_MAX) return NULL;
    if (n->op == IR_SHR) return y->bits <= LONGEST_SHIFT ? real_number(s, ldexp(1, (int)y->bits)) : NULL;
    return y->bits & (y->bits + 1) ? NULL : real_number(s, (double)y->bits + 1);
}

static index_sum describe_division(summing *s, const ir_node *n, int depth) {
    ir_node *divisor = divisor_of(s, n);
    if (!divisor || (n->type != WEFT_INT32 && n->type != WEFT_INT64)) return sum_of_anything(s, n->type);
    bool is_remainder = n->op == IR_REM || n->op == IR_AND;
    index_sum whole = describe_operand(s, n->args[0], depth);
    if (only_digit(&whole) && !is_real_number(divisor, 1))
        return split_digit(s, &whole, divisor, is_remainder);
    if (!is_remainder) return sum_of_anything(s, n->type);
    // The operand may be a hash that has overflowed, so its range says nothing of its sign.
    ir_builder *b = s->values.b;
    ir_node *most = real_apply(s, IR_MAX, plus(s, ir_unary(b, IR_ABS, divisor), -1), real_number(s, 0));
    return sum_within(s,
                      (value_range){n->op == IR_AND ? real_number(s, 0) : ir_unary(b, IR_NEG, most), most});
}

// Only a bound that the launch knows is taken from an operand, since the others may have overflowed.
static index_sum describe_extreme(summing *s, const ir_node *n, int depth) {
    value_range ranges[2];
    for (int i = 0; i < 2; i++) {
        const ir_node *x = n->args[i];
        ir_node *known = real_value(s, x);
        bool is_bounded = x->op == IR_MIN || x->op == IR_MAX || x->op == IR_TID;
        ranges[i] = known        ? (value_range){known, known}
                    : is_bounded ? sum_range(s, describe(s, x, depth), NULL)
                                 : sum_of_anything(s, n->type).rest;
    }
    return sum_within(s, (value_range){real_apply(s, n->op, ranges[0].least, ranges[1].least),
                                       real_apply(s, n->op, ranges[0].most, ranges[1].most)});
}

static index_sum describe_new(summing *s, const ir_node *n, int depth) {
    switch (n->op) {
    case IR_TID: {
        index_sum sum = sum_of_nothing(s);
        thread_digit whole = {(int)n->dimension, .offset = real_number(s, 0), .low = real_number(s, 1)};
        add_part(s, &sum, (index_part){real_number(s, 1), whole, range_of_tid(s, (int)n->dimension)});
        return sum;
    }
    case IR_LANE: return sum_within(s, range_between(s, 0, s->program->block_dim - 1));
    case IR_PARAM: return (n->block->owner ? describe_counter : describe_parameter)(s, n, depth);
    case IR_SELECT: return describe_selection(s, n, depth);
    case IR_RESULT:
        if (n->owner->op != IR_IF) break;
        return describe_choice(s, ir_yielded(n->owner->then_block, n), ir_yielded(n->owner->else_block, n),
                               depth);
    case IR_DIV:
    case IR_REM:
    case IR_SHR:
    case IR_AND: return describe_division(s, n, depth);
    case IR_MIN:
    case IR_MAX: return describe_extreme(s, n, depth);
    default: break;
    }
    return sum_of_anything(s, n->type);
}

// Describes a value that a form does not look into.
static const index_sum *describe(summing *s, const ir_node *value, int depth) {
    enum { MOST_DEPTH = 128 };
    const index_sum **known = &s->known[ir_number(value)];
    if (*known) return *known;
    bool is_plain = (scalar_is_signed(value->type) || value->op == IR_TID) && depth < MOST_DEPTH;
    index_sum sum = is_plain ? describe_new(s, value, depth + 1) : sum_of_anything(s, value->type);
    *known = arena_copy(s->arena, &sum, sizeof sum);
    return *known;
}

index_sum sum_of_form(summing *s, const index_form *form) { return describe_form(s, form, 0); }
const index_sum *sum_of_value(summing *s, const ir_node *value) { return describe(s, value, 0); }
