// Intrinsics: the builtins that the compiler lowers itself. All others are written in the kernel language.
#ifndef WEFT_COMPILER_LOWER_BUILTINS_INTRINSICS_H
#define WEFT_COMPILER_LOWER_BUILTINS_INTRINSICS_H

#include "compiler/lower/lowering.h"

// What the intrinsic called `name` takes, in words; NULL if there is none.
const char *intrinsic_expects(const char *name);
// Adds their lines of weft_language_listing.
void list_intrinsics(text *t);
// NULL if there is no intrinsic of that name for these arguments.
const value *lower_intrinsic(lowering *l, call *c);
// `wp.tid()`: a tuple if `count` is not 0.
const value *lower_tid(lowering *l, int count);
// Applies a pure operation to each component; a scalar operand goes with every component.
const value *value_map(const lowering *l, ir_op op, const value *x, const value *y);

// ---- constructors.c

const value *lower_construct(lowering *l, const weft_type *type, call *c);
// `wp.vector`, `wp.matrix` and their kin, which infer their type.
const value *lower_construct_generic(lowering *l, weft_type_kind kind, call *c);

// The intrinsics below give NULL if the arguments do not fit.

// ---- printing.c

const value *lower_print(lowering *l, call *c);
const value *lower_printf(lowering *l, call *c);
void print_value(const lowering *l, const value *v, const char *ending);

// ---- objects.c

const value *lower_object(lowering *l, call *c);
const value *lower_descriptor(lowering *l, call *c);
const value *lower_at_byte(lowering *l, call *c);
const value *lower_detach(lowering *l, call *c);
const value *lower_has_gradient(lowering *l, call *c);
const value *lower_stack(lowering *l, call *c);
const value *lower_stack_get(lowering *l, call *c);
const value *lower_stack_set(lowering *l, call *c);

// ---- textures.c

const value *lower_may_stay_call(lowering *l, call *c);
const value *lower_on_gpu(lowering *l, call *c);
const value *lower_texture_unit(lowering *l, call *c);

#endif
