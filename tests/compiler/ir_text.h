// IR for tests, in a notation that nests pure operations. Each word is separated by a space.
//
//     function @f ( int32 %i ) { yield load float32 a [ %i ] }
//     kernel { %x = call @f ( tid 0 )  store b [ tid 0 , 2 ] add %x 1.5 }
//
// The kernel has the arrays `a` and `b` of float32, `m` of float32 with two dimensions, and `n` of int32.
// `a'` is the gradient of `a`, `a [ i ]` its address at an index that may wrap, and `a [ ! i ]` at one that
// does not. `size` is an int32 argument. A number with a point is a float32, and another an int32 unless it
// ends in `L`.
//
//     %r %s = if condition { ... yield x y } { ... yield z w }
//     %r = loop ( %k first ) { ... yield next goes_on }
#ifndef WEFT_TESTS_IR_TEXT_H
#define WEFT_TESTS_IR_TEXT_H

#include "compiler/ir/builder.h"

ir_program *read_ir(arena *a, const char *source);
// A text that is equal for programs that differ only in the order and numbers of their pure nodes.
const char *canonical_ir(arena *a, const ir_program *program);

// A seeded random integer.
static inline int draw(uint64_t *state, int least, int most) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return least + (int)((*state >> 33) % (uint64_t)(most - least + 1));
}

// The groups of tests. They throw.
void test_passes(void *arena);
void test_dependence(void *arena);
void test_threads(void *arena);
void test_bounds(void *arena);
void test_formulas(void *arena);

#endif
