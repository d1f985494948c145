// Objects that kernels reach by a uint64 id: meshes, trees, grids, volumes and textures.
//
// The id is the device address of a descriptor: a tag, then array fields, then plain values. A launch knows
// from the kernel's facts which of its arguments are ids. It checks them and holds their objects, and so do
// graphs and tapes. A tape saves the descriptor and the arrays before anything overwrites them. An id that is
// 0, destroyed or of another kind reads as a descriptor of zeros, so zeros must mean "nothing here".
//
// To add a kind of object:
//  1. Make `object` the first member of its struct, and call object_init and object_update. Update again when
//     an array is replaced or a value changes. Write the arrays only in routines that name them. If a value
//     is the id of another object, make it the first, and list that one's arrays too.
//  2. In src/compiler/library, declare a struct of those arrays, in order, and then the values. The element
//     types may differ from the C side's, but `len` is the C side's. Where an element is a multiple of 16
//     bytes, the array must be aligned to that, and a GPU reads 16 at a time. hash_grid.weft is an example.
//       _object(id, Struct, "Kind", variant)   reads it; the variant, a type or a string, is optional. Fields
//                                              cost nothing in loops. Negative indices do not wrap.
//       _at_byte(array, offset, T)             an array of T, with no gradient, from that byte of another
//       _detach(x)                             x, with no derivative through its floats and arrays
//       _has_gradient(array), _prefetch(i, address)   the second gives i, and is a hint to the CPU
//       _stack(n), _stack_set(s, i, v), _stack_get(s, i)
//                                              n int32, unset at first, for a function that detaches all the
//                                              floats that it reads. A derivative runs that again as a whole.
//  3. A class whose name has no underscore in front is `wp.Name`. A `ref[T]` parameter is an output.
//  4. `for i in query` calls `_advance(query)`, which gives (the next state, i, whether there was one). Keep
//     the id in the state, not the arrays, and no stack: derivatives checkpoint it. A query whose items lie
//     in runs also has `_current_run`, `_next_run`, `_in_run` and `_take`, which make a faster loop.
//     So does `while f(query, i)`, if `f` is marked `@advances_query`.
#ifndef WEFT_RUNTIME_OBJECTS_OBJECT_H
#define WEFT_RUNTIME_OBJECTS_OBJECT_H

#include "base/pointer_map.h"
#include "runtime/arrays/footprint.h"

enum { OBJECT_ARRAYS = 12, DESCRIPTOR_BYTES = 1024 };

typedef struct object object;

typedef struct object_kind {
    const char *name;          // "Mesh"
    void (*destroy)(object *); // releases what the struct around it holds, and frees that
    // Optional: fails if a launch may not use the object now.
    weft_status (*check_use)(const object *);
} object_kind;

typedef struct object_contents {
    // One-dimensional and contiguous, or NULL for an empty one. The object takes references.
    weft_array *arrays[OBJECT_ARRAYS];
    int array_count;
    const void *values;
    size_t values_bytes;
} object_contents;

struct object {
    refcount references;
    const object_kind *kind;
    const char *variant;
    weft_device *device;
    uint64_t id;

    struct descriptor_slot *slot;
    weft_array *descriptor;
    weft_array *arrays[OBJECT_ARRAYS], *grads[OBJECT_ARRAYS];
    int array_count;
    uint64_t written[DESCRIPTOR_BYTES / 8]; // to the descriptor, last
    bool is_replayed;                       // a graph or a checkpointed loop may write the descriptor again
    pointer_map replayed;                   // all that such a descriptor may name
};

// `o` is zeroed. `variant` may be NULL, and must outlive it. Release it even if this fails.
weft_status object_init(object *o, const object_kind *kind, const char *variant, weft_device *device);
// Writes the descriptor, in stream order and in sight of graphs and the tape. Call it outside a ROUTINE.
weft_status object_update(object *o, const object_contents *contents);
object *object_retain(object *o);
void object_release(object *o);

// An array that keeps the object alive. As a field beside the id, it has structs and their arrays do so too.
weft_status object_create_anchor(object *o, weft_array **out);
// NULL for any other array.
object *object_of_anchor(const weft_array *array);

// ---- For launches

extern const kept_kind kept_object;
// Writes the descriptor again if an array has another gradient now.
weft_status object_refresh(object *o);
// Gives references to the descriptor, the arrays and their gradients. Any may be NULL.
enum { OBJECT_MEMORIES = 1 + 2 * OBJECT_ARRAYS };
void object_memories(object *o, weft_array *out[OBJECT_MEMORIES]);

// ---- descriptors.c

// Gives the object its id.
weft_status descriptor_take(object *o);
void descriptor_give_back(object *o);
// A reference, or NULL. `*out_former` is the kind of the destroyed object that had the id, or NULL.
object *object_find(uint64_t id, const object_kind **out_former);
// Calls `visit` with each live object of the device that fits `tag`; with a tag of 0, with all.
weft_status objects_visit(const weft_device *device, uint64_t tag, weft_status (*visit)(void *, object *),
                          void *context);

static inline bool object_fits(const object *o, uint64_t tag) {
    return object_tag(o->kind->name, tag_has_variant(tag) ? o->variant : NULL) == tag;
}

// ---- accesses.c

// Visits each access of a graph, with the arrays that structs and objects hold now.
weft_status footprint_visit(const footprint *f, access_visitor *visit, void *context);

#endif
