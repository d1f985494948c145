// The dependence analysis: whether two accesses can touch the same bytes. Every pass that cares asks here.
//
// An access is a memory and an index for each of its dimensions, whatever slices it goes through. An index is
// a polynomial in values that are not looked into, such as thread indices, loop counters and loads.
//
// Two things are assumed, both of which the language demands: each index is in range, and the sums and
// products that make it do not overflow. A launch sees to it that the elements of an array are distinct.
#ifndef WEFT_COMPILER_IR_DEPENDENCE_H
#define WEFT_COMPILER_IR_DEPENDENCE_H

#include "compiler/ir/ir.h"

// ---- index_form.c

enum { MOST_FACTORS = 3, MOST_TERMS = 8 };

typedef struct index_term {
    int64_t scale;
    int count;
    const ir_node *factors[MOST_FACTORS]; // by id
} index_term;

// `constant` plus the terms, no two of which have the same factors.
typedef struct index_form {
    int64_t constant;
    int count;
    index_term terms[];
} index_form;

// These allocate in `a`, which must be the arena of the program.
const index_form *form_of_value(arena *a, const ir_node *value);
// The form that does not look into `value`.
const index_form *form_opaque(arena *a, const ir_node *value);
// `x + y * z`, or NULL if that has too many terms or factors.
const index_form *form_add_product(arena *a, const index_form *x, const index_form *y, const index_form *z);
// The scale of the term in `form` that has the factors of `like`; 0 if there is none.
int64_t form_scale_of(const index_form *form, const index_term *like);
bool forms_differ_by_constant(const index_form *x, const index_form *y);

// ---- dependence.c

// A dimension of an array, or one of a vector or matrix in its elements that has a run-time index.
typedef struct ir_axis {
    const index_form *index;
    const ir_node *step; // the `index` node, unless the dimension is reached through a slice
    bool wraps;          // a negative index counts from the end
} ir_axis;

enum { MOST_AXES = WEFT_MAX_DIMS + 2 };

typedef struct ir_location {
    int ndim; // 0 if the access may be anywhere in its memory
    int axis_count;
    ir_axis axes[MOST_AXES];
    int64_t offset_bytes;         // within the element, if the indices past `ndim` are zero
    int64_t first_byte, end_byte; // within the element, whatever those are
} ir_location;

// Where an access lies in its array. Only valid before the address pass.
const ir_location *ir_locate(const ir_program *program, const ir_node *access);

typedef enum ir_dependence {
    DEPENDENCE_APART,
    // Apart, unless the two indices of one dimension lie an extent apart, so that one counts from the end.
    // Those differ by a constant or by trips of a loop.
    DEPENDENCE_APART_UNLESS_WRAPPED,
    DEPENDENCE_MAY_MEET,
    DEPENDENCE_SAME,
} ir_dependence;

// The three questions differ in when the accesses run. Both accesses are to one memory.

// By one thread in one call of their function, on the same trip of each loop that has both.
ir_dependence ir_depend_now(const ir_program *program, const ir_node *x, const ir_node *y);
// The same, but `later` runs on a later trip of `loop` than `earlier`.
ir_dependence ir_depend_across(const ir_program *program, const ir_node *earlier, const ir_node *later,
                               const ir_node *loop);
// At any time, by any threads. They may be in different functions.
ir_dependence ir_depend_ever(const ir_program *program, const ir_node *x, const ir_node *y);

// Whether a value is the same on every trip of `loop`, which may be NULL.
bool ir_is_fixed_in(const ir_node *value, const ir_node *loop);
// Whether each index of the access changes by the same amount, perhaps zero, on every trip of `loop`.
bool ir_moves_evenly(const ir_program *program, const ir_node *access, const ir_node *loop);

#endif
