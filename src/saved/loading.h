// What the files that load a graph share. All of it throws into the arena of the loaded graph, but for
// recapture.c.
//
// The reader checks all that it and the back ends use to find memory: each count, number of a record, offset
// and extent. What built code and the steps of routines do with their arguments is trusted, as the code is.
#ifndef WEFT_SAVED_LOADING_H
#define WEFT_SAVED_LOADING_H

#include "backend/cache.h"
#include "linear/gemm.h"
#include "saved/loaded.h"

// What is left of a record's data.
typedef struct cursor {
    const char *name; // of the record
    const char *at, *end;
} cursor;

typedef struct loaded_block {
    buffer *buffer;
    char *data;
    size_t size_bytes;
} loaded_block;

// A null address has no block.
typedef struct place {
    const loaded_block *block;
    char *data;
} place;

typedef struct loaded_slot {
    uint32_t offset_bytes;
    int64_t element_bytes;
    int ndim;
} loaded_slot;

typedef struct loaded_check {
    int64_t number; // as in a launch_failure
    weft_status status;
    const char *message, *source_line; // the first as in a `fail` node; the second is "file:line", or empty
} loaded_check;

typedef struct loaded_kernel {
    const char *name;
    void *const *entry;
    kernel_facts *facts;
    loaded_slot *slots;
    uint64_t least_argument_bytes; // to the end of the last slot
    LIST(loaded_check) checks;
} loaded_kernel;

// A command, and what it takes to capture it again.
typedef struct loaded_command {
    device_command command;      // only the kind, for a child graph, a conditional or a product
    const loaded_kernel *kernel; // of a launch that can fail,
    weft_array *failure;         // and its record
    weft_array *flag;            // of a conditional
    const gemm_arguments *product;
    struct loaded_list *lists[2]; // a child graph; or a body and an `otherwise`, of which either may be NULL
} loaded_command;

typedef struct loaded_list {
    LIST(loaded_command) commands;
    int height;        // 1, and one more for each level of lists within it
    bool is_taken;     // a body, by its conditional
    weft_graph *graph; // once it is captured; the loading releases it
} loaded_list;

typedef struct loading {
    loaded_graph *loaded;
    arena *arena; // that one's
    weft_device *device;
    const char *name, *data;
    size_t size_bytes;
    const char *version; // of the library that has saved it

    LIST(cursor) records[SAVED_RECORD_END];
    LIST(saved_record) list_order; // the kind of each body and graph, as they come in the file
    loaded_block *blocks;
    char *patched;  // the contents of one, from malloc; here, so that they are freed after a failure
    void **entries; // for each record of code
    loaded_kernel *kernels;
    LIST(loaded_list *) bodies, graphs;
    LIST(weft_array *) divergences;
    offered_entries basic_programs;
} loading;

static inline loaded_list *outermost_list(const loading *l) { return l->graphs.items[l->graphs.count - 1]; }

// ---- input.c

// The text follows "cannot load the graph 'name': ".
_Noreturn void refuse_to_load(loading *l, const char *format, ...) PRINTF_LIKE(2);
// Refuses the file as damaged, and names `what` is wrong, unless the condition holds.
static inline void require_sound(loading *l, bool condition, const char *what) {
    if (!condition) refuse_to_load(l, "it is damaged: %s", what);
}

// Checks the frame, and lists the records.
void read_records(loading *l);
uint64_t get_number(loading *l, cursor *c, uint64_t most);
// The number of items that follow, of which each has at least one number.
int get_count(loading *l, cursor *c);
// They stay in the file.
blob get_bytes(loading *l, cursor *c);
const char *get_text(loading *l, cursor *c);
// For the number, from 1, of one of `count` things. It gives that less one: -1 for none, if that is allowed.
int get_index(loading *l, cursor *c, int count, bool may_be_none);
static inline void expect_end(loading *l, const cursor *c) {
    require_sound(l, c->at == c->end, "a record is longer than its contents");
}

// ---- read_memory.c

void read_blocks(loading *l);
void read_params(loading *l);
void read_divergences(loading *l);
place get_place(loading *l, cursor *c);
// Checks the extents and strides, and that the view lies within the block. With no block it has to be empty.
void check_view(loading *l, const view *v, const loaded_block *block);
// `out_block` may be NULL.
view get_view(loading *l, cursor *c, const loaded_block **out_block);
// Bytes with their fixups applied, in the arena.
blob get_patched(loading *l, cursor *c);
// The place of one value of that type, as an array that the loaded graph keeps.
weft_array *get_value_array(loading *l, cursor *c, const weft_type *type);

// ---- read_code.c

void read_code(loading *l);
void read_kernels(loading *l);
void read_basic_programs(loading *l);
// A failure_reporter, for a loaded_kernel.
weft_status report_loaded_failure(const void *kernel, const launch_failure *failure);

// ---- read_commands.c

void read_lists(loading *l);

// ---- recapture.c

// Gives each of `graphs` its graph.
weft_status capture_graphs(const loading *l);

#endif
