// The state of lowering, and its errors. The headers beside this one describe its subjects.
//
// Each function is lowered once for each combination of argument types.
#ifndef WEFT_COMPILER_LOWER_LOWERING_H
#define WEFT_COMPILER_LOWER_LOWERING_H

#include "compiler/ir/builder.h"
#include "compiler/lower/lower.h"

typedef struct value value;
typedef struct place place;
typedef struct argument argument;
typedef struct call call;
typedef struct instance instance;
typedef struct loop_scope loop_scope;

// One kernel, or one call from outside a kernel.
typedef struct compilation {
    arena *arena;
    ir_program *program;
    int max_unroll;
    bool debug;
    kernel_block *block;         // NULL outside a kernel
    name_map instances;          // by function name; each is the head of a chain
    int depth;                   // of the recursion over expressions and statements
    LIST(instance *) unfinished; // those that are being lowered, outermost first
    bool unrolls_for_any_static; // see lower_range_loop
    int64_t shared_tile_bytes;   // of all tiles that ask for shared storage
    bool has_extern_shared;      // some snippet declares such memory, and gets that many bytes
    arena *scratch;              // for the derivatives of one call with jets
    ir_list array_addresses;     // what `ptr` has given
} compilation;

typedef struct change {
    int variable;
    const value *before, *after;
} change;
typedef LIST(change) change_list;

// One function that is being lowered.
typedef struct lowering lowering;
struct lowering {
    compilation *unit;
    arena *arena;
    const lowering *caller;
    const weft_function *function; // NULL for a call from outside a kernel
    ir_builder *b;
    bool is_kernel;
    span where;

    name_map variable_numbers; // see variable_number
    LIST(const char *) variable_names;
    const value **variables;      // NULL until assigned, and for those in memory
    change_list journal;          // of all changes to them, so that a branch costs only as much as it changes
    LIST(int) changed_by_calls;   // the variables that loops must carry, though they do not assign them
    struct variable_notes *notes; // for each variable
    const weft_function *rule_of; // the function that this one is a hand-written rule for
    int adjoint_count;  // in a hand-written gradient: the parameters that have a variable for their adjoint
    bool may_stay_call; // a builtin that reads an object is otherwise always inlined
    name_map operators; // what the host has said of `add` and its kin
    const value *fresh_array; // the latest local array, if no variable owns it yet
    loop_scope *loop;         // the innermost runtime loop
    int loop_depth;           // unrolled ones included
    int unrolled_depth;       // those alone
    bool may_skip_trip;       // a runtime condition inside an unrolled loop guards this code
    bool is_ruled_out;        // this code is lowered only for the types that it gives
    bool has_block_work;      // so far
    int collective_count;     // of the operations so far that all lanes must reach
};

// Starts a program for a call from outside a kernel.
lowering lowering_outside(compilation *unit, arena *a);
// Throws an error at the current place; in a builtin, at the call that led there.
_Noreturn void lower_fail(const lowering *l, weft_status status, const char *format, ...) PRINTF_LIKE(3);
// Makes `where` the current place, and returns the one before, which goes to lower_leave.
span lower_enter(lowering *l, span where);
void lower_leave(lowering *l, span previous);

#endif
