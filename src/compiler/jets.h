// The types of jets, and the members of their spaces.
#ifndef WEFT_COMPILER_JETS_H
#define WEFT_COMPILER_JETS_H

#include "compiler/types.h"
#include "weft/jet.h"

// The fields of a jet, by the order of their derivatives.
enum { JET_VALUE, JET_GRAD, JET_HESS };

static inline bool type_is_jet(const weft_type *t) { return t->jet_value; }
static inline bool type_is_jet_space(const weft_type *t) { return t->jet_order && !t->jet_value; }

// How many leaves a field of a jet has for each component of its value.
static inline int jet_leaves_per_component(const weft_type *jet, int field) {
    if (field == JET_VALUE) return 1;
    return field == JET_GRAD ? jet->jet_width : jet->jet_width * jet->jet_width;
}

// The jet of `plain`, with the width and order of a jet or a space.
static inline const weft_type *jet_like(const weft_type *like, const weft_type *plain) {
    return weft_type_jet(plain, like->jet_width, like->jet_order);
}

typedef enum jet_action {
    JET_SEED,
    JET_DIRECTIONAL,
    JET_VARIABLE,
    JET_WITH_GRAD,
    JET_CONSTRUCT, // calls the type `result`
    JET_BUILTIN,   // calls `builtin`
} jet_action;

// A member of a space that kernels can call.
typedef struct jet_function {
    const char *name;
    jet_action action;
    const char *parameters; // separated by commas; NULL if they follow from the slots
    const char *result;     // the member that is its type; NULL likewise
    const char *builtin;
} jet_function;

// NULL if there is none of that name.
const jet_function *jet_function_named(const char *name);
// The jet that is the member `name` of the space, or NULL.
const weft_type *jet_type_named(const weft_type *space, const char *name);

#endif
