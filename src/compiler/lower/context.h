// What the parts of lowering share.
//
// An expression becomes a `value`: data, as one IR node for each leaf of its type, or something that exists
// only while compiling, such as a type or a function. Values never change; a variable is rebound to a new
// one. Each function is lowered once for each combination of argument types.
#ifndef WEFT_COMPILER_LOWER_CONTEXT_H
#define WEFT_COMPILER_LOWER_CONTEXT_H

#include "compiler/ir/builder.h"
#include "compiler/lower/lower.h"

typedef enum value_kind {
    VALUE_DATA,      // `type`, `parts`
    VALUE_TUPLE,     // `items`
    VALUE_RANGE,     // `items`: start, stop and step
    VALUE_SLICE,     // `items`: the same, or None
    VALUE_REFERENCE, // to a `type` in memory; `parts`: its address, and the distance to its gradient
    VALUE_ELEMENTS,  // `items`: a shape, for a loop of the library over the elements of a tile
    VALUE_META,      // `known`: None, a string, a type, a function, a builtin or an object of the host
} value_kind;

typedef struct tile_window tile_window;

typedef struct value value;
struct value {
    value_kind kind;
    const weft_type *type;
    int count; // of the parts or items
    ir_node **parts;
    const value **items;
    // For data: set if it is a literal or a named constant, which keeps all its digits until it is converted.
    weft_value known;
    const int64_t *local_shape; // for the whole of an array from `wp.zeros`, which assignment copies
    const tile_window *tile;    // for a tile
};

typedef struct instance instance;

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
} compilation;

typedef struct loop_scope loop_scope;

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

    name_map variable_numbers; // each is its index plus one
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

typedef struct variable_notes {
    bool needs_address;                  // it lives on the stack
    bool is_indexed;                     // by something other than a literal
    int assignments;                     // statements and parameters that give it a value
    bool is_given_literal;               // by one of those, as in `x = 0`
    int mentions;                        // of its name in the body
    bool is_loop_variable;               // of a `for` so far, so its type may have changed
    bool knows_life, is_local_to_blocks; // see variable_is_local_to_blocks
    const value *reference;              // where it lives, if that is in memory
    const value *local_array;            // the one that it owns
} variable_notes;

typedef struct place place;

typedef struct argument {
    const char *keyword; // NULL for a positional one
    const value *value;
    const ast *written; // optional
    const place *place; // what `written` names
} argument;

typedef struct call {
    const char *name;
    LIST(argument) arguments;
} call;

// ---- errors.c

// Throws an error at the current place; in a builtin, at the call that led there.
_Noreturn void lower_fail(const lowering *l, weft_status status, const char *format, ...) PRINTF_LIKE(3);
// Makes `where` the current place, and returns the one before, which goes to lower_leave.
span lower_enter(lowering *l, span where);
void lower_leave(lowering *l, span previous);
// "float32", "a tuple of 2 values", "the type vec3f"
const char *value_describe(const lowering *l, const value *v);
// "(float32, axis=vec3f)"
const char *call_describe(const lowering *l, const call *c);

// ---- entry.c

// Starts a program for a call from outside a kernel.
lowering lowering_outside(compilation *unit, arena *a);

// ---- values.c

const weft_type *checked_type(const lowering *l, const weft_type *type);
value *value_new(const lowering *l, const weft_type *type);
const value *value_scalar(const lowering *l, ir_node *node);
const value *value_zero(const lowering *l, const weft_type *type);
value *value_tuple(const lowering *l, int count);
const value *value_from_host(const lowering *l, weft_value known);
static inline const value *value_int(const lowering *l, int64_t integer) {
    return value_from_host(l, (weft_value){.kind = WEFT_VALUE_INT, .integer = integer});
}
static inline const value *value_type(const lowering *l, const weft_type *type) {
    return value_from_host(l, (weft_value){.kind = WEFT_VALUE_TYPE, .type = type});
}
static inline const value *value_none(const lowering *l) {
    return value_from_host(l, (weft_value){.kind = WEFT_VALUE_NONE});
}

static inline bool value_is(const value *v, weft_value_kind kind) {
    return v->kind == VALUE_META && v->known.kind == kind;
}
static inline bool value_is_builtin(const value *v, const char *name) {
    return value_is(v, WEFT_VALUE_BUILTIN) && same_text(v->known.text, name);
}
static inline bool value_is_callable(const value *v) {
    return value_is(v, WEFT_VALUE_BUILTIN) || value_is(v, WEFT_VALUE_FUNCTION);
}
static inline bool value_has_kind(const value *v, weft_type_kind kind) {
    return v->kind == VALUE_DATA && v->type->kind == kind;
}
// In any layout.
static inline bool value_is_array(const value *v) { return v->kind == VALUE_DATA && v->type->element; }
static inline bool value_is_numeric(const value *v) {
    return v->kind == VALUE_DATA && type_is_numeric(v->type);
}
static inline bool value_is_integer(const value *v) {
    return value_has_kind(v, WEFT_TYPE_SCALAR) && scalar_is_int(v->type->scalar);
}
static inline bool value_is_literal(const value *v) {
    return v->kind == VALUE_DATA && (v->known.kind == WEFT_VALUE_INT || v->known.kind == WEFT_VALUE_FLOAT);
}
// Whether `v` is an integer that is known while compiling.
bool value_constant_int(const value *v, int64_t *out);

// A scalar, converted as a constructor does.
ir_node *value_convert(const lowering *l, const value *v, weft_scalar to);
// A literal that fits as a `to`; any other value as it is.
const value *value_adopt(const lowering *l, const value *v, weft_scalar to);
// `v` as a `type`, or an error that says "expected <type> for <purpose>".
const value *value_expect(const lowering *l, const value *v, const weft_type *type, const char *purpose);
// `v` as a tuple of these types, or NULL if it does not fit. With `adopt`, literals change type.
const value *value_as_tuple(const lowering *l, const value *v, weft_tuple tuple, bool adopt);
ir_node *value_truth(const lowering *l, const value *v);

// The form of a value is all but its nodes. Values of one form can be merged, passed and returned alike.
bool value_same_form(const value *a, const value *b);
void value_flatten(const lowering *l, const value *v, ir_list *out);
// A value of the form of `model`, whose nodes are taken from `*nodes`, which advances.
const value *value_rebuild(const lowering *l, const value *model, ir_node ***nodes);
const value *value_zero_like(const lowering *l, const value *model);
// The same nodes, but not a literal or a named constant.
const value *value_as_variable(const lowering *l, const value *v);
// A value of the form of `model`, made of new parameters of the function. With `floats_only`, its other
// leaves are zero.
const value *value_parameter(const lowering *l, const value *model, bool floats_only);
void value_flatten_floats(const lowering *l, const value *v, ir_list *out);
// The same as value_rebuild, but the leaves that are not floats are those of `model`.
const value *value_rebuild_floats(const lowering *l, const value *model, ir_node ***nodes);

// ---- names.c

enum { NO_VARIABLE = -1 };
// What a loop's variable holds where paths meet that give it different types. It can be assigned, but not
// read.
extern const value mixed_types;
int variable_number(const lowering *l, const char *name);
int variable_declare(lowering *l, const char *name);
// The variable that holds the adjoint of a parameter.
const char *adjoint_name(const lowering *l, const char *parameter);
// NULL if it has no value yet.
const value *variable_read(const lowering *l, int number);
// As ast_is_local_to_blocks. A parameter never is.
bool variable_is_local_to_blocks(lowering *l, int number);
const value *lower_name(lowering *l, const char *name);
// The user's own function called `name`, or NULL.
const value *lower_find_function(lowering *l, const char *name);
// The items of a tuple of the host's; NULL if it is something else.
const value *lower_host_tuple(lowering *l, const value *object);
// An attribute of a type or of something of the host's.
const value *lower_meta_attribute(lowering *l, const value *base, const char *name);
const value *lower_static(lowering *l, const ast *node);

// ---- journal.c

// Rebinds a variable, with no check.
void variable_set(lowering *l, int number, const value *v);
// One change for each variable that has been set since the journal had the length `mark`, in their order.
change_list changes_since(const lowering *l, int mark);
void undo_changes(lowering *l, int mark);

// ---- expressions.c

const value *lower_expression(lowering *l, const ast *node);
// Whether a condition is decided by the source, so that the other branch need not compile.
bool condition_is_static(const lowering *l, const value *condition, bool *out);
// Lowers the expressions of a list, with `*x` spread.
void lower_arguments(lowering *l, const ast_list *items, call *out);

// ---- places.c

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
};

place place_of(const value *v);
place place_in_memory(const weft_type *type, ir_node *address, ir_node *grad_delta);
static inline int place_leaf(const place *p, int i) { return p->leaves ? p->leaves[i] : i; }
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

// ---- subscripts.c

// An index, or a slice with optional start, stop and step.
typedef struct subscript {
    const value *index;
    const value *bounds[3];
    bool is_literal;   // the index is written as a number
    ir_node *is_whole; // optional: where it holds, a slice of an array leaves its dimension as it is
} subscript;

// Of an integer or a `slice`.
subscript subscript_of(const lowering *l, const value *v);

typedef struct slice_nodes {
    ir_node *start, *count, *step;
} slice_nodes;

const value *expect_index(const lowering *l, const value *v);
slice_nodes resolve_slice(const lowering *l, const subscript *s, ir_node *extent);
// Counts a constant index from the start. `of` says what is indexed.
int constant_position(const lowering *l, const subscript *s, int64_t index, int extent, const char *of);
void index_composite(lowering *l, place *p, const subscript *subscripts, int count);
// In debug mode. `what` says what is indexed, and has a %d for each of `numbers` after the first.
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

// ---- references.c

// Variables that are on the stack for the length of a call.
typedef struct spill {
    int variable;
    place memory;
} spill;
typedef LIST(spill) spill_list;

// Finds the variables whose address the function takes, and those that are given a literal.
void find_addressed_variables(lowering *l);
// Whether a variable that is first given `v` lives on the stack.
bool variable_belongs_on_stack(const lowering *l, int number, const value *v);
const value *reference_to_stack(lowering *l, const value *initial);
place place_of_reference(const value *reference);
const value *reference_to_place(const lowering *l, const place *p);
// Fails unless the argument for a `wp.ref` parameter can be assigned to.
void expect_assignable(const lowering *l, const argument *given, const char *parameter);
// What a `wp.ref` parameter of `f` gets. Variables go onto `spills`.
const value *pass_by_reference(lowering *l, const weft_function *f, int position, const argument *given,
                               spill_list *spills);
void restore_spills(lowering *l, const spill_list *spills);
// These builtins give NULL if the arguments do not fit.
const value *lower_address_of(lowering *l, call *c);
const value *lower_cast(lowering *l, call *c);
ir_node *address_step(const lowering *l, ir_node *address, ir_node *index, int64_t extent,
                      size_t stride_bytes);

// ---- local_arrays.c

// These builtins give NULL if the arguments do not fit.
const value *lower_zeros(lowering *l, call *c);
const value *lower_empty(lowering *l, call *c);
const value *lower_array(lowering *l, call *c);
// Copies a local array into `to`, which has its form, or into a new one if that is NULL.
const value *local_array_copy(lowering *l, const value *to, const value *from);
// A local array as a plain one that shares its elements; any other value as it is.
const value *local_array_view(const lowering *l, const value *v);
// A new one with the components of a vector.
const value *local_array_of(lowering *l, const value *vector);

// ---- objects.c: NULL if the arguments do not fit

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

// ---- statements.c

// Variables that say how control is leaving; they come before the user's.
enum { FLOW_SKIP, FLOW_STOP, FLOW_RETURNED, FLOW_RESULT, FLOW_VARIABLE_COUNT };

// Lowers the function's body with its parameters bound to `arguments`, and gives what it returns.
const value *lower_body(lowering *l, const value *const *arguments);
void lower_statements(lowering *l, const ast_list *statements);
void variable_assign(lowering *l, int number, const value *v);

// A two-way branch under construction. Variables that differ between the arms are merged at its end.
typedef struct branch {
    ir_node *condition;
    ir_block *then_block;
    int mark; // the length of the journal at its start
    change_list in_then;
    bool may_skip_trip;   // as it is around the branch
    int collective_count; // at its start
} branch;

branch branch_begin(lowering *l, ir_node *condition);
void branch_else(lowering *l, branch *br);
// Returns the results for what the caller itself has yielded in both arms.
ir_node **branch_end(lowering *l, branch *br);
// Ends a branch that has only its first arm, and gives `holds` from there, or else false.
ir_node *branch_end_when(lowering *l, branch *br, ir_node *holds);
// Code between these runs only if no `break`, `continue` or `return` has. False if it never can run.
bool guard_begin(lowering *l, branch *out);
void guard_end(lowering *l, branch *guard);
ir_node *flow_get(const lowering *l, int variable);
void flow_set(lowering *l, int variable, ir_node *flag);

// ---- ruled_out.c

// Calls `lower`, and is false if that throws an error in the source. The blocks that it has left open are
// then dropped. Its changes to variables stay, for the caller to undo.
bool lower_attempt(lowering *l, void (*lower)(lowering *l, void *context), void *context);
// Fills in the `mentions` of the variables.
void count_mentions(lowering *l, const ast_list *body);
// Stands for statements that never run. A variable that they are the first to assign gets its type.
void rule_out_statements(lowering *l, const ast_list *statements);
// The type of an expression that is never evaluated; NULL if it has none, or has an error.
const weft_type *ruled_out_type(lowering *l, const ast *node);

// ---- loops.c

void lower_while(lowering *l, const ast *node);
void lower_for(lowering *l, const ast *node);
// What a variable holds on a path that has not assigned it: its value from an earlier trip, else zero.
const value *unassigned_value(lowering *l, int number, const value *model);

// ---- calls.c

// A function, lowered for the forms of its arguments.
struct instance {
    instance *next;
    const weft_function *function;
    const weft_function *within; // the innermost function whose rule it was lowered for
    const value **arguments;     // their forms
    ir_function *code;           // NULL while it is being lowered
    const value *result;         // its form
    bool has_block_work, is_collective;
    ir_function *rules[WEFT_RULE_COUNT];
};

// Starts on the IR function for `f`, or for generated code if that is NULL.
lowering lowering_inside(const lowering *l, const weft_function *f);
const value *lower_call(lowering *l, const value *callee, call *c);
const value *call_builtin(lowering *l, call *c);
// A function of the library, for one argument. NULL if no overload takes it.
const value *call_library(lowering *l, const char *name, const value *x);
// An operator: the user's overload of that name if one fits, else the builtin. `y` is NULL for a
// unary one, which cannot be overloaded for numbers.
const value *call_operator(lowering *l, const char *name, const value *x, const value *y);
// The same with the user's overloads alone. NULL if none fits.
const value *call_own_operator(lowering *l, const char *name, const value *x, const value *y);
// Takes the argument of that keyword out of the call. NULL if there is none, or it is None.
const value *call_take(call *c, const char *keyword);
// Orders the arguments as the comma-separated `names`; a missing one is NULL. False if they do not fit.
bool call_bind(const call *c, const char *names, const value **out);

// ---- custom.c

// Lowers the hand-written rules of a new instance.
void lower_rules(lowering *l, instance *made);
// The flags for the writes of a function that has these rules.
unsigned write_flags_for(ir_function *const *rules);
// Puts a function's result under its rules. `arguments` are the operands of the call.
const value *attach_rules(const lowering *l, ir_function *const *rules, const ir_list *arguments,
                          const value *result);
// What `wp.adjoint[x]` starts as: zeros, and the gradients of arrays.
const value *initial_adjoint(const lowering *l, const value *x);
// A call of `wp.grad(f)`.
const value *call_gradient(lowering *l, const value *callee, const call *c);

// ---- snippets/native.c

// `given` has the argument for each parameter.
const value *call_native(lowering *l, const weft_function *f, const argument *given);

// ---- printing.c: NULL if the arguments do not fit

const value *lower_print(lowering *l, call *c);
const value *lower_printf(lowering *l, call *c);
void print_value(const lowering *l, const value *v, const char *ending);

// ---- tiles/: what the rest of lowering needs of tiles. Those that take any value pass on one without tiles.

bool holds_tiles(const value *v);
bool same_tile_form(const value *x, const value *y);
// What a variable holds once it is assigned `v`.
const value *tiles_for_variable(lowering *l, const value *v);
// Whether `v` has tiles, which the variable holds only until the end of the block. It then needs no common
// tile where paths meet.
bool is_block_tile(lowering *l, int variable, const value *v);
// What a variable that a loop assigns starts it with, and what it starts the next trip with.
const value *tiles_for_loop(lowering *l, const value *v);
const value *tiles_for_next_trip(lowering *l, const value *first, const value *next);
// Gives the values of the two arms of a branch the same tiles.
void merge_tiles(lowering *l, ir_block *const arms[2], const value *values[2]);
// A call passes and returns the roots of a value's tiles after its parts. A returned tile is copied.
void flatten_roots(lowering *l, const value *v, ir_list *out);
const value *tiles_as_parameters(lowering *l, const value *v);
const value *tiles_from_results(lowering *l, const value *v, ir_node **roots);

place index_tile(lowering *l, const value *tile, const subscript *subscripts, int count);
// A lane's own write to a place goes between these two, if the first returns true.
bool begin_lane_write(lowering *l, const place *p);
void end_lane_write(lowering *l);
void assign_to_view(lowering *l, const value *view, const value *source);
// `tile += operand` and its kin. False for an operator that makes a new tile.
bool update_tile(lowering *l, const char *operator, const value * tile, const value *operand);
// NULL unless the call is of an operator on tiles, or the like.
const value *lower_tile_operator(lowering *l, call *c);

bool is_in_each(const lowering *l);
void lower_each_loop(lowering *l, const ast *node, const value *elements);
void lower_barrier(lowering *l);
// In debug mode, fails unless the lanes that have not returned agree on it.
void check_lanes_agree(lowering *l, ir_node *condition);

// As rule_expects and its kin.
const char *tile_rule_expects(const char *name);
void tile_rule_list(text *t);
const value *tile_rule_apply(lowering *l, call *c);

// ---- rules.c and constructors.c

// What the rule called `name` takes, in words; NULL if there is none.
const char *rule_expects(const char *name);
// Adds their lines of weft_language_listing.
void rule_list(text *t);
// NULL if there is no rule of that name for these arguments.
const value *rule_apply(lowering *l, call *c);
// `wp.tid()`: a tuple if `count` is not 0.
const value *lower_tid(lowering *l, int count);
// Applies a pure operation to each component; a scalar operand goes with every component.
const value *value_map(const lowering *l, ir_op op, const value *x, const value *y);
const value *lower_construct(lowering *l, const weft_type *type, call *c);
// `wp.vector`, `wp.matrix` and their kin, which infer their type.
const value *lower_construct_generic(lowering *l, weft_type_kind kind, call *c);

#endif
