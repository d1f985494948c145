// What the files that save a graph share. All of it throws into the arena.
//
// A file has no address, but places in *blocks*. A block is the memory of a buffer, or of several that
// overlap, so views and aliases stay what they were. It goes into the file once something that is saved
// points into it. Addresses are found by the types of arguments and elements, and never by how a number
// looks.
#ifndef WEFT_SAVED_SAVING_H
#define WEFT_SAVED_SAVING_H

#include "backend/graphs.h"
#include "base/pointer_map.h"
#include "runtime/kernels/forms.h"
#include "saved/format.h"

// An array whose elements may hold addresses or ids.
typedef struct typed_array {
    const weft_type *type;
    view view;
} typed_array;

typedef struct block {
    uintptr_t low, high;
    const char *obstacle; // why it cannot be saved, or NULL
    bool is_temporary;    // it was made in a capture, and so may hold anything until the graph has run
    uint64_t number;      // in the file, from 1; 0 while nothing points into it
    LIST(const typed_array *) typed;
} block;

typedef struct saving {
    arena arena;
    weft_device *device;
    bool adds_ptx;

    // The file so far
    blob file;
    size_t capacity_bytes;
    uint64_t record_counts[SAVED_RECORD_END];

    // What blocks.c has found
    LIST(block) blocks; // by address
    LIST(block *) numbered;
    pointer_map typed_by_place; // see type_at
    pointer_map objects_by_tag; // one of each
    bool has_stored_ids;        // some kernel uses ids that are not its arguments
    bool has_snippets;
    LIST(const void *) divergences; // of the checkpointed loops of the graph and its children

    // What has its record already
    pointer_map kernels, graphs;
    name_map programs;
    cache_entry entry; // here, so that it is freed after a failure
} saving;

// ---- output.c

// For work that cannot be saved. The text follows "cannot save the graph: ".
_Noreturn void refuse_to_save(saving *s, const char *format, ...) PRINTF_LIKE(2);

static inline _Noreturn void refuse_nesting(saving *s) {
    refuse_to_save(s, "its conditionals and child graphs are nested over %d deep", MOST_NESTED_LISTS);
}

void put_number(text *out, uint64_t number);
void put_bytes(text *out, const void *data, size_t size_bytes);
static inline void put_text(text *out, const char *chars) { put_bytes(out, chars, strlen(chars)); }

// Makes the file longer. The new bytes stay where they are until the next call.
char *file_extend(saving *s, size_t size_bytes);
// Gives the record's number among those of its kind, from 1.
uint64_t add_record(saving *s, saved_record kind, const char *name, const text *data);

// ---- blocks.c

// Lists all memory that the graph may reach.
void find_blocks(saving *s, const device_graph *graph, const weft_graph_save_desc *desc);
// NULL if there is none. The address may be the block's end.
block *block_at(const saving *s, uintptr_t address);
// The type of the graph's array that starts where the view does, if that may hold addresses. Else NULL.
const weft_type *type_at(const saving *s, const view *v);

// ---- addresses.c

// A copy of some bytes, out of which addresses are taken. Each leaves zeros, and a *fixup* that the loader
// applies.
typedef struct patch {
    char *bytes;
    const char *owner; // for messages: "kernel 'step'"
    bool may_be_garbage;
    text fixups;
    uint64_t fixup_count;
} patch;

patch patch_of(saving *s, const void *bytes, size_t size_bytes, const char *owner);
void take_address(saving *s, patch *p, size_t offset_bytes);
// For a value of `type` in the arguments of a kernel, which gets the arrays from its slots.
void take_from_argument(saving *s, patch *p, size_t offset_bytes, const weft_type *type);
void take_from_element(saving *s, patch *p, size_t offset_bytes, const weft_type *type);
// Refuses a kernel that has addresses in a form that cannot be told from numbers.
void check_hidden_addresses(saving *s, const loaded_form *form);

void put_address(saving *s, text *out, const void *address, const char *owner);
void put_view(saving *s, text *out, const view *v, const char *owner);
void put_patch(text *out, const patch *p, size_t size_bytes);
// Adds each block that something points into, and so those that its contents point into.
void add_blocks(saving *s);

// ---- write_code.c. These give the number of a record, which they add once.

uint64_t kernel_number(saving *s, const loaded_form *form);
uint64_t program_number(saving *s, const program_launch *program);
void add_basic_programs(saving *s);

static inline const loaded_form *form_of_entry(void *const *entry) {
    return OWNER_OF(entry, loaded_form, entry);
}

#endif
