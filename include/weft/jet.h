// Jets: values that carry their derivatives in several directions through a kernel. See docs/jets.md.
//
// Like the calls of type.h, those that give a type return NULL, and set the error text, for bad arguments.
#ifndef WEFT_JET_H
#define WEFT_JET_H

#include "weft/host.h"

#define WEFT_MAX_JET_WIDTH 1024

// The jet of a float, or of a vector, matrix, quaternion or transform of floats, in `width` directions. It is
// a struct with these fields, the last only if `order` is 2:
//
//     field    of a float               of a value with n components
//     value    that float               that value
//     grad     vector(width)            matrix((n, width)), with a row for each component
//     hess     matrix((width, width))   matrix((n * width, width)), with a square block for each
WEFT_API const weft_type *weft_type_jet(const weft_type *value, int width, int order);

typedef struct weft_jet_space_desc {
    // The values to differentiate by: floats, vec2, vec3 or quat and, for the first order, mat22, mat33,
    // mat32 or mat23, all of one scalar. Default: each is a `dtype`.
    const weft_type *const *slots;
    int slot_count;
    const weft_type *dtype; // default: the scalar of the slots, or else float32
    int width;              // default: the number of components in the slots
    int order;              // 1 or 2; default: 1
} weft_jet_space_desc;

// What `wp.JetSpace` and `wp.JetSpace2` give: a struct with a field for each slot. A host hands it to the
// compiler as a WEFT_VALUE_TYPE.
WEFT_CHECKED weft_status weft_jet_space(const weft_jet_space_desc *desc, const weft_type **out);
// What `space.<name>` means in a kernel: a type, a number or a builtin; else WEFT_VALUE_UNDEFINED. The
// `text` of a builtin is static, and its `type` is the space.
WEFT_CHECKED weft_status weft_jet_space_member(const weft_type *space, const char *name, weft_value *out);
// The jet of a type that could be a slot of the space.
WEFT_CHECKED weft_status weft_jet_space_type(const weft_type *space, const weft_type *value,
                                             const weft_type **out);

#endif
