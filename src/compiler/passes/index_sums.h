// An index over all threads of a launch, as a weighted sum of parts with known ranges. In a launch of `m`
// threads, with `for k in range(n)`:
//
//     i * n + k      n * (the thread index, 0 to m - 1)  +  1 * (anything from 0 to n - 1)
//     i / w          1 * (the digit of the thread index that starts at w)
//
// Weights and ranges are launch values. They are float64, which no product overflows.
#ifndef WEFT_COMPILER_PASSES_INDEX_SUMS_H
#define WEFT_COMPILER_PASSES_INDEX_SUMS_H

#include "compiler/passes/threads.h"

typedef struct value_range {
    ir_node *least, *most;
} value_range;

// (tid + offset) / low % size, where `size` may be NULL.
typedef struct thread_digit {
    int dimension; // NO_DIGIT for a part that is free to have any value in its range
    ir_node *offset, *low, *size;
} thread_digit;

enum { NO_DIGIT = -1, MOST_PARTS = 6 };

typedef struct index_part {
    ir_node *weight;
    thread_digit digit;
    value_range range;
} index_part;

typedef struct index_sum {
    int count;
    index_part parts[MOST_PARTS];
    value_range rest; // of the sum of the free parts; it may be narrower than they suggest
    ir_node *holds;   // a launch value: otherwise nothing is known
} index_sum;

typedef struct summing {
    arena *arena;
    const ir_program *program;
    launch_values values;
    const index_sum **known; // by number
} summing;

index_sum sum_of_form(summing *s, const index_form *form);
const index_sum *sum_of_value(summing *s, const ir_node *value);
// What holds of a value that is one or the other.
index_sum sum_either(summing *s, const index_sum *x, const index_sum *y);
// The sum with all its free parts merged into one.
index_sum sum_merged(summing *s, const index_sum *sum);
// `tids` are the ranges of the thread indices; NULL for the whole launch.
value_range sum_range(summing *s, const index_sum *sum, const value_range *tids);
value_range part_range(const index_part *part, const value_range *tids);
value_range range_of_tid(summing *s, int dimension);
value_range range_either(summing *s, value_range x, value_range y);

static inline ir_node *real_number(summing *s, double x) { return ir_real(s->values.b, WEFT_FLOAT64, x); }
// Applies an operation as ir_binary does, but knows that numbers are finite.
ir_node *real_apply(summing *s, ir_op op, ir_node *x, ir_node *y);
// An integer's launch value as a float64, or NULL.
ir_node *real_value(summing *s, const ir_node *n);

static inline bool digits_equal(const thread_digit *x, const thread_digit *y) {
    return x->dimension == y->dimension && x->offset == y->offset && x->low == y->low && x->size == y->size;
}

static inline bool is_real_number(const ir_node *n, double x) {
    return ir_is_const(n) && ir_real_value(n) == x;
}

static inline bool is_whole_index(const thread_digit *digit) {
    return digit->dimension != NO_DIGIT && is_real_number(digit->low, 1) && !digit->size;
}

#endif
