// Indices and slices.
#ifndef WEFT_COMPILER_LOWER_PLACES_SUBSCRIPTS_H
#define WEFT_COMPILER_LOWER_PLACES_SUBSCRIPTS_H

#include "compiler/lower/places/places.h"

// An index, or a slice with optional start, stop and step.
typedef struct subscript {
    const value *index;
    const value *bounds[3];
    bool is_literal;   // the index is written as a number
    ir_node *is_whole; // optional: where it holds, a slice of an array leaves its dimension as it is
} subscript;

// The subscript that an integer or a `slice` stands for.
subscript subscript_of(const lowering *l, const value *v);

typedef struct slice_nodes {
    ir_node *start, *count, *step;
} slice_nodes;

const value *expect_index(const lowering *l, const value *v);
slice_nodes resolve_slice(const lowering *l, const subscript *s, ir_node *extent);
// Counts a constant index from the start. `of` says what is indexed.
int constant_position(const lowering *l, const subscript *s, int64_t index, int extent, const char *of);
void index_composite(lowering *l, place *p, const subscript *subscripts, int count);
// Adds debug mode's check of an index. `what` says what is indexed, and has a %d for each of `numbers` after
// the first.
void check_index(const lowering *l, ir_node *index, ir_node *extent, const char *what, ir_node **numbers,
                 int count);
// Gives an element of a strided array, or a view if dimensions are left.
place index_array(const lowering *l, const value *array, const subscript *subscripts, int count);
place place_subscript(lowering *l, place p, const ast_list *items);
// The elements of `array[a:b:c]`, where the array has one dimension and the bounds are constant.
void spread_array_slice(lowering *l, const value *array, const ast *written, call *out);

// ---- indirect.c: arrays in any layout

ir_node *array_extent(const lowering *l, const value *array, int dimension);
place index_any_array(lowering *l, const value *array, const subscript *subscripts, int count);
// `_reaches(array, i, ...)`: whether the indices that are looked up there are in range. NULL if the arguments
// do not fit.
const value *lower_reaches(lowering *l, call *c);

#endif
