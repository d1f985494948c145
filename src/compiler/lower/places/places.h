// Places: what can be read, assigned and updated atomically.
#ifndef WEFT_COMPILER_LOWER_PLACES_PLACES_H
#define WEFT_COMPILER_LOWER_PLACES_PLACES_H

#include "compiler/lower/lowering.h"

typedef struct choice {
    ir_node *when;
    int shift; // added to each leaf number
} choice;

// Some leaves of a root, which is a value or an element in memory. A runtime index into memory moves the
// address. One into a value makes a list of choices, of which exactly one holds, so values need no memory.
struct place {
    const value *root; // NULL in memory
    int variable;      // that holds the root, or NO_VARIABLE
    ir_node *address, *grad_delta;
    const weft_type *root_type;
    const weft_type *type; // NULL if the root is not data
    int *leaves;           // of the root, for each leaf of `type`; NULL for all of them
    LIST(choice) choices;
    bool is_slice; // or a row, of a vector or matrix
    bool is_in_tile;
    // A part of a jet is a jet whose fields lie apart. Each then has a place of its own.
    const place *fields;
};

place place_of(const value *v);
place place_in_memory(const weft_type *type, ir_node *address, ir_node *grad_delta);
static inline int place_leaf(const place *p, int i) { return p->leaves ? p->leaves[i] : i; }
// The place of one field of a struct.
place place_attribute(lowering *l, place p, const char *name);
place place_of_field(const lowering *l, const place *p, int field);
// Makes the place of a jet that of a part of it, given the places of the part's fields and the type of its
// value.
void narrow_jet(const lowering *l, place *p, place *fields, const weft_type *plain);
place lower_place(lowering *l, const ast *node);
// A load, store or atomic operation on one leaf of a place in memory.
ir_node *access_leaf(const lowering *l, const place *p, int i, ir_op op, ir_node *x, ir_node *y);
const value *place_read(const lowering *l, const place *p);
void place_write(lowering *l, const place *p, const value *v);
const value *lower_read(lowering *l, const ast *node);
void lower_assign(lowering *l, const ast *target, const value *v);
void lower_augmented(lowering *l, const ast *statement);
// An atomic operation on an element: (array, indices..., operands...). Returns the old value.
const value *lower_atomic(lowering *l, const call *c, ir_op op, bool negate);

#endif
