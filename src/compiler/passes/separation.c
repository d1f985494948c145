// Proves that different threads touch different elements of an array.
//
// Take two accesses that meet, and so have equal indices. If one part of an index weighs more than all the
// other parts can make up for, then that part is equal in both: it is *determined*, and drops out of the
// comparison. Once the digits of a thread index are determined, so is the index, and the two threads agree in
// it.
//
//     a[i * n + k], for k in range(m)    separates the threads if |n| > m - 1, which the launch works out
#include "compiler/passes/index_sums.h"

#include <math.h>

struct separator {
    summing summing;
    ir_builder *b;
};

separator *separator_new(arena *a, const ir_program *program, ir_builder *b) {
    separator *s = NEW(a, separator);
    *s = (separator){{a, program, launch_values_of(a, program, b, false),
                      NEW_ARRAY(a, const index_sum *, program->node_count)},
                     b};
    return s;
}

bool has_thread_digit(separator *s, const ir_node *value) {
    const index_sum *sum = value->op == IR_INDEX ? NULL : sum_of_value(&s->summing, value);
    if (!sum) return false;
    for (int i = 0; i < sum->count; i++) {
        if (sum->parts[i].digit.dimension != NO_DIGIT) return true;
    }
    return false;
}

// ---- The threads that come to an access

// Narrows the ranges of the thread indices by a comparison of one with a launch value.
static void narrow_by_comparison(separator *s, const ir_node *comparison, bool holds, value_range *tids) {
    summing *numbers = &s->summing;
    bool is_second = comparison->args[1]->op == IR_TID;
    const ir_node *tid = comparison->args[is_second];
    ir_node *bound = tid->op == IR_TID ? real_value(numbers, comparison->args[!is_second]) : NULL;
    if (!bound) return;
    value_range *range = &tids[tid->dimension];
    if (comparison->op == IR_EQ || comparison->op == IR_NE) {
        if ((comparison->op == IR_EQ) == holds)
            *range = (value_range){bound, bound};
        else if (bound == range->least)
            range->least = real_apply(numbers, IR_ADD, bound, real_number(numbers, 1));
        return;
    }
    if (range->least == range->most) return;
    bool is_below = holds != is_second, is_strict = (comparison->op == IR_LT) == holds;
    int inward = is_below ? -1 : 1;
    bound = real_apply(numbers, IR_ADD, bound, real_number(numbers, is_strict ? inward : 0));
    if (is_below)
        range->most = real_apply(numbers, IR_MIN, range->most, bound);
    else
        range->least = real_apply(numbers, IR_MAX, range->least, bound);
}

static void narrow(separator *s, const ir_node *condition, bool holds, value_range *tids, int *budget) {
    if (--*budget < 0) return;
    if (condition->op == IR_NOT) narrow(s, condition->args[0], !holds, tids, budget);
    if (condition->op == (holds ? IR_AND : IR_OR)) {
        for (int i = 0; i < 2; i++) narrow(s, condition->args[i], holds, tids, budget);
    }
    if (ir_class_of(condition) == CLASS_COMPARE) narrow_by_comparison(s, condition, holds, tids);
}

static void find_tid_ranges(separator *s, const ir_block *block, value_range *tids) {
    enum { MOST_CONDITIONS = 64 };
    for (int d = 0; d < WEFT_MAX_DIMS; d++) tids[d] = range_of_tid(&s->summing, d);
    for (int budget = MOST_CONDITIONS; block->owner && budget > 0; block = block->parent) {
        if (block->owner->op == IR_IF)
            narrow(s, ir_condition(block->owner), block == block->owner->then_block, tids, &budget);
    }
}

// ---- What the indices determine

// One way to write the index along one dimension of the array.
typedef struct equation {
    index_sum sum;
    ir_node *spans[MOST_PARTS]; // how much each part can differ between two accesses
    ir_node *is_determined[MOST_PARTS];
} equation;

typedef struct proof {
    separator *s;
    value_range tids[WEFT_MAX_DIMS];
    int count;
    equation equations[2 * WEFT_MAX_DIMS];
} proof;

static ir_node *either_holds(ir_builder *b, ir_node *x, ir_node *y) { return ir_binary(b, IR_OR, x, y); }
static ir_node *both_hold(ir_builder *b, ir_node *x, ir_node *y) { return ir_binary(b, IR_AND, x, y); }

static void add_equation(proof *p, const index_sum *sum) {
    summing *numbers = &p->s->summing;
    equation *e = &p->equations[p->count++];
    e->sum = *sum;
    for (int i = 0; i < sum->count; i++) {
        value_range range = part_range(&sum->parts[i], p->tids);
        ir_node *width = real_apply(numbers, IR_SUB, range.most, range.least);
        if (!ir_is_const(width)) width = real_apply(numbers, IR_MAX, width, real_number(numbers, 0));
        e->spans[i] = real_apply(numbers, IR_MUL, width, ir_unary(p->s->b, IR_ABS, sum->parts[i].weight));
        e->is_determined[i] = ir_bool(p->s->b, is_real_number(width, 0));
    }
}

// Negative indices count from the end, so two indices are the same if they lie an extent apart.
static ir_node *cannot_meet_by_wrapping(proof *p, const index_sum *sum, const ir_node *step) {
    summing *numbers = &p->s->summing;
    ir_builder *b = p->s->b;
    value_range range = sum_range(numbers, sum, p->tids);
    ir_node *extent = real_value(numbers, ir_step_extent(step)),
            *is_positive = ir_binary(b, IR_LE, real_number(numbers, 0), range.least);
    if (!extent) return is_positive;
    return either_holds(b, is_positive,
                        ir_binary(b, IR_LT, real_apply(numbers, IR_SUB, range.most, range.least), extent));
}

static void add_axis(proof *p, const ir_list *accesses, int axis) {
    summing *numbers = &p->s->summing;
    index_sum sum = {0};
    const index_form *previous = NULL;
    const ir_node *wrapping_step = NULL;
    FOR_EACH(access, *accesses) {
        const ir_axis *along = &ir_locate(numbers->program, *access)->axes[axis];
        if (along->wraps) wrapping_step = along->step;
        if (along->index == previous) continue;
        index_sum own = sum_of_form(numbers, along->index);
        sum = previous ? sum_either(numbers, &sum, &own) : own;
        previous = along->index;
    }
    int free_count = 0;
    for (int i = 0; i < sum.count; i++) free_count += sum.parts[i].digit.dimension == NO_DIGIT;
    if (free_count == sum.count) return;
    if (wrapping_step)
        sum.holds = both_hold(p->s->b, sum.holds, cannot_meet_by_wrapping(p, &sum, wrapping_step));
    add_equation(p, &sum);
    if (free_count < 2) return;
    sum = sum_merged(numbers, &sum);
    add_equation(p, &sum);
}

// As in `a[i + j]`. Only a range of one value would get such a part determined, which is not worth a test.
static bool is_plainly_outweighed(const equation *e, int position, int other) {
    const ir_node *weight = e->sum.parts[position].weight, *rival = e->sum.parts[other].weight;
    return ir_is_int(e->is_determined[other], 0) && ir_is_const(weight) && ir_is_const(rival) &&
           fabs(scalar_to_real(WEFT_FLOAT64, weight->bits)) <=
               fabs(scalar_to_real(WEFT_FLOAT64, rival->bits));
}

static ir_node *outweighs_the_rest(proof *p, const equation *e, int position) {
    summing *numbers = &p->s->summing;
    ir_builder *b = p->s->b;
    ir_node *zero = real_number(numbers, 0), *rest = zero;
    for (int i = 0; i < e->sum.count; i++) {
        if (i == position) continue;
        if (is_plainly_outweighed(e, position, i)) return ir_bool(b, false);
        rest = real_apply(numbers, IR_ADD, rest, ir_select(b, e->is_determined[i], zero, e->spans[i]));
    }
    return both_hold(b, e->sum.holds,
                     ir_binary(b, IR_LT, rest, ir_unary(b, IR_ABS, e->sum.parts[position].weight)));
}

// A digit is determined wherever it stands, and a whole thread index determines all its digits.
static bool determines(const index_part *known, const index_part *other) {
    if (known->digit.dimension == NO_DIGIT) return known == other;
    if (is_whole_index(&known->digit)) return other->digit.dimension == known->digit.dimension;
    return digits_equal(&other->digit, &known->digit);
}

// Notes what follows `when` a part is determined.
static void determine(proof *p, const index_part *part, ir_node *when) {
    for (equation *e = p->equations; e < p->equations + p->count; e++) {
        for (int i = 0; i < e->sum.count; i++) {
            if (determines(part, &e->sum.parts[i]))
                e->is_determined[i] = either_holds(p->s->b, e->is_determined[i], when);
        }
    }
}

static void solve(proof *p) {
    int rounds = 0;
    for (int k = 0; k < p->count; k++) rounds = (int)max_i64(rounds, p->equations[k].sum.count);
    for (int round = 0; round < rounds; round++) {
        for (equation *e = p->equations; e < p->equations + p->count; e++) {
            for (int i = 0; i < e->sum.count; i++) {
                if (!ir_is_int(e->is_determined[i], 1))
                    determine(p, &e->sum.parts[i], outweighs_the_rest(p, e, i));
            }
        }
    }
}

// Determined digits from the lowest up give the index modulo `covered`, which is enough for that many
// threads.
static ir_node *is_index_determined(proof *p, int dimension) {
    enum { MOST_DIGITS = 4 };
    summing *numbers = &p->s->summing;
    ir_builder *b = p->s->b;
    value_range range = p->tids[dimension];
    if (range.least == range.most) return ir_bool(b, true);
    ir_node *whole = ir_bool(b, false), *one = real_number(numbers, 1), *covered = one, *offset = NULL;
    for (int round = 0, digit_count = 1; round < digit_count && round < MOST_DIGITS; round++) {
        digit_count = 0;
        for (const equation *e = p->equations; e < p->equations + p->count; e++) {
            for (int i = 0; i < e->sum.count; i++) {
                const thread_digit *digit = &e->sum.parts[i].digit;
                if (digit->dimension != dimension) continue;
                if (is_whole_index(digit) && !round) whole = either_holds(b, whole, e->is_determined[i]);
                if (is_whole_index(digit) || (offset && digit->offset != offset)) continue;
                offset = digit->offset;
                digit_count++;
                ir_node *is_next = both_hold(b, both_hold(b, e->sum.holds, e->is_determined[i]),
                                             ir_binary(b, IR_EQ, digit->low, covered));
                ir_node *size = digit->size ? digit->size : real_number(numbers, 0x1p32);
                covered = ir_select(b, is_next, real_apply(numbers, IR_MUL, covered, size), covered);
            }
        }
    }
    if (covered == one) return whole;
    return either_holds(b, whole,
                        ir_binary(b, IR_LT, real_apply(numbers, IR_SUB, range.most, range.least), covered));
}

separation separate_threads(separator *s, const ir_list *accesses, unsigned axes) {
    proof p = {.s = s};
    int ndim = WEFT_MAX_DIMS;
    const ir_block *previous = NULL;
    FOR_EACH(access, *accesses) {
        ndim = (int)min_i64(ndim, ir_locate(s->summing.program, *access)->ndim);
        if ((*access)->block == previous) continue;
        value_range tids[WEFT_MAX_DIMS];
        find_tid_ranges(s, (*access)->block, tids);
        for (int d = 0; d < WEFT_MAX_DIMS; d++)
            p.tids[d] = previous ? range_either(&s->summing, p.tids[d], tids[d]) : tids[d];
        previous = (*access)->block;
    }
    if (previous) {
        for (int axis = 0; axis < ndim; axis++) {
            if (axes & 1u << axis) add_axis(&p, accesses, axis);
        }
    }
    solve(&p);
    separation found;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        bool is_counted = previous && d < s->summing.program->tid_rank;
        found.along[d] = is_counted ? is_index_determined(&p, d) : ir_bool(s->b, true);
    }
    return found;
}
