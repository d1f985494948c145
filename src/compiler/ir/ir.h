// The IR: typed, structured SSA over scalars.
//
// A block is a list of nodes, each of which may use nodes that come before it in that block or in an
// enclosing one. An `if` runs one of two blocks, and its results are what that block yields. A `loop` runs
// its block at least once: its operands are the first values of the block's parameters, the block yields
// their next values and then whether to go on, and the results are the values yielded last. There are no
// jumps.
//
// A program never changes once built. A pass makes a new one, and keeps its notes in tables indexed by `id`.
#ifndef WEFT_COMPILER_IR_IR_H
#define WEFT_COMPILER_IR_IR_H

#include "base/abi.h"
#include "base/hash.h"
#include "compiler/source.h"
#include "compiler/types.h"

typedef enum ir_op {
#define OP(name, ...) IR_##name,
#include "compiler/ir/ops.def"
#undef OP
    IR_OP_COUNT
} ir_op;

// The class of an operation says what types it takes, and what effects it has. Up to CLASS_MATH they are
// pure.
typedef enum ir_class {
    CLASS_SOURCE,
    CLASS_NUMBER,  // operands and result of one integer or float type
    CLASS_BITS,    // of one integer type, or bool
    CLASS_COMPARE, // operands of one type, and a bool result
    CLASS_MIXED,   // of types of its own
    CLASS_FLOAT,   // of one float type
    CLASS_MATH,    // the same, but the last bits depend on the device, so never folded
    CLASS_BOUND,   // defined by its owner, and in no block's list
    CLASS_ACCESS,
    CLASS_ATOMIC,
    CLASS_PRIVATE,
    CLASS_BLOCK,
    CLASS_OUTPUT,
    CLASS_CONTROL,
    CLASS_RULE, // attaches a *rule*: an adjoint, a tangent or a replay that is written by hand
} ir_class;

// ops.def describes the formulas.
typedef struct ir_op_info {
    const char *name;
    int operand_count; // -1 for any
    ir_class class;
    int cost;
    const char *value;
    union {
        const char *derivatives[3];
        struct {
            const char *by_a, *by_b, *by_c;
        };
    };
    bool commutes;         // in its first two operands
    bool chooses;          // its derivative drops the seed for some operands
    bool is_for_library;   // the library can call it, as `_name`
    bool inlines_function; // a pass has to see it together with its uses, so no call may come between them
} ir_op_info;

extern const ir_op_info ir_ops[IR_OP_COUNT];

// IR_OP_COUNT if there is none of that name.
ir_op ir_op_named(const char *name, size_t length);

// The pure operation that an atomic one other than an exchange applies.
ir_op ir_atomic_operation(ir_op atomic);

typedef struct ir_node ir_node;
typedef struct ir_block ir_block;
typedef struct ir_function ir_function;
typedef LIST(ir_node *) ir_list;

enum { UNKNOWN_MEMORY = -1 };

// The flags of a call go to the writes in it, when it is inlined.
enum {
    FLAG_DETACHED = 1,   // a write whose adjoint is hand-written
    FLAG_TRUSTED = 2,    // a write in a function with a rule, which is trusted to leave what later loads read
    FLAG_EARLY = 4,      // a load whose value is used only where the launch has not written it
    FLAG_LATE = 8,       // a load in a derivative, of what the forward launch left behind
    FLAG_IN_RULE = 16,   // an access in a hand-written rule
    FLAG_SHARED = 32,    // a load in a derivative that is right only if threads keep to their own elements
    FLAG_OPTIONAL = 64,  // native code that runs only for its results
    FLAG_VARIABLE = 128, // stack memory that holds a vector or matrix variable
    FLAG_STATEFUL = 256, // native code that prints, or has memory of its own
    FLAG_OWN_LANES = 512,   // an `each` whose elements are left out where their lane does not reach it
    FLAG_UNROLLED = 1024,   // a loop that a GPU's compiler is to unroll
    FLAG_ADDS = 2048,       // a product that is added to its result
    FLAG_EXPORTS = 4096,    // native code that takes the results of a call, whose function snippets call too
    FLAG_CALLS_BACK = 8192, // native code that calls such a function, and so takes the kernel's arguments
    FLAG_CHANGING = 16384,  // a load in the replay of a log, which has a derivative but no value
    FLAG_WALKS_RUN =
        32768, // a loop over one run of a query, which neighbouring threads are likely to walk too
};

// The names of the flags, by bit, and then NULL.
extern const char *const ir_flag_names[];

struct ir_node {
    ir_op op;
    weft_scalar type; // of the value, or of what is stored
    int id;           // dense within the function
    int arg_count;
    ir_node **args;
    // The constant that an operation has beside its operands. All members have 64 bits.
    union {
        uint64_t immediate;      // whichever it is, for code that copies, compares or prints any node
        uint64_t bits;           // const; an integer is extended to 64
        int64_t integer;         // const of a signed type
        uint64_t offset_bytes;   // arg: in the argument block. An access: from its address.
        uint64_t dimension;      // tid
        uint64_t memory_number;  // memory
        uint64_t stride_number;  // stride; see ir_stride_slot
        uint64_t position;       // param, result: among those of its owner
        uint64_t wraps;          // index: a negative one counts from the end
        uint64_t keeps_rounding; // pow: it may no longer become products
        uint64_t drops_zeros;    // arithmetic on the derivatives of a jet: zero times anything is zero
        uint64_t jet_order;      // is_perturbed: of the jets that are decomposed, or 0
        uint64_t exposes_floats; // expose_read, expose_write
        uint64_t size_bytes;     // stack
        uint64_t length;         // local
        uint64_t fold;           // each, across: the ir_op that combines the values
        uint64_t status;         // fail, refuse: a weft_status
        uint64_t text_hash;      // native
    };
    ir_block *block; // where the value is defined
    span where;
    unsigned flags;
    bool invariant; // the same for the whole launch, and defined at the top of the kernel

    // Accesses. While `scale` is 0, the operands start with the address and the distance to the gradient.
    // The address pass turns them into a base and an offset that counts `scale` bytes.
    int memory;
    uint32_t scale;
    uint32_t order; // of a load in an adjoint: its place in the forward pass

    // What dependence.h has worked out, once it is asked. Nobody asks about a lowered program.
    const struct index_form *form;
    const struct ir_location *location;

    ir_node *owner; // of a result
    union {
        ir_block *blocks[2]; // as many as ir_block_count says
        ir_block *body;      // loop, each
        struct {
            ir_block *then_block, *else_block;
        };
    };
    ir_function *callee;
    const char *text;
    const struct tile_details *details; // of a `tile`, an `each` or a `product`
    ir_list results;
};

struct ir_block {
    ir_function *function;
    ir_block *parent;
    ir_node *owner; // NULL for the body of a function
    int depth;
    bool is_loop, is_open;
    bool is_each; // and so a loop too, though it carries nothing
    ir_list params, nodes, yields;
    ir_list inits;                      // of a loop that is being built
    LIST(struct ir_binding *) bindings; // of the builder's variables
};

// What a call of a function may do, with all that it calls. The builder keeps it up to date.
typedef struct ir_summary {
    bool is_impure;   // it takes arrays, touches memory, or asks about the launch
    bool has_effects; // so a call runs even if nothing uses its results
    bool has_atomics, asks_thread;
    bool uses_block;         // or takes tiles, so that it must be inlined
    bool has_hidden_sources; // its results may have derivatives by more than its arguments and `read_slots`
    bool reads_unknown, writes_unknown; // a fence counts as a write to unknown memory
    uint64_t read_slots, written_slots; // as `slot_bit` gives them
} ir_summary;

struct ir_function {
    ir_block *body;
    int id; // its position in the program
    int node_count;
    int first_number; // that of its node 0, among all nodes of the program
    int call_count;   // places that call it
    bool must_inline; // as lowered: its callers have to see where its addresses come from, or its author has
                      // asked
    bool stays_call;  // its author has asked for that
    bool is_rare;     // it stays a call, counts as free, makes no calls itself, and runs one lane at a time
    ir_summary summary;
};

// An array that a launch passes.
typedef struct ir_slot {
    const weft_type *type;
    const char *name; // "body.points" for one inside a struct
    uint32_t offset_bytes;
} ir_slot;

// What a form of a kernel takes for granted about the array in a slot.
typedef struct slot_layout {
    uint16_t same_as; // the first slot that holds this very array
    uint16_t is_strided;
} slot_layout;

// Where a kernel's arguments lie in the argument block.
typedef struct ir_signature {
    LIST(ir_slot) slots;
    bool has_nested_arrays;  // the elements of some slot are structs with arrays
    uint32_t *value_offsets; // for each parameter that is not an array
    uint32_t values_offset_bytes, size_bytes;
    int log_memory;        // 0 unless the kernel keeps a log for its derivatives; see passes/log.h
    uint64_t logged_slots; // those whose loads go into it, beside the ones that it writes
} ir_signature;

typedef struct ir_object_name {
    uint64_t tag;
    const char *name;
} ir_object_name;

typedef struct ir_program {
    arena *arena;
    ir_function *main;
    LIST(ir_function *) functions; // callees before their callers
    const ir_signature *signature;
    int node_count;
    int tid_rank;           // how many indices the kernel asks for
    int block_dim;          // 0 unless the lanes of a block work together
    uint32_t snippet_bytes; // of a GPU's shared memory, in front of the tiles, for `extern __shared__`
    bool uses[IR_OP_COUNT]; // dead nodes count too
    span tile_rule; // as lowered: a function with tiles and a hand-written rule, which no derivative uses
    LIST(ir_object_name) object_names; // as lowered
    bool has_raw_addresses; // as lowered: it makes an array from an integer that may be no array's `ptr`
} ir_program;

// ---- Operands by name

// The operands of an access. Its address comes first.
static inline ir_node *ir_address(const ir_node *access) { return access->args[0]; }
// The second is the distance to the gradient before the address pass,
static inline ir_node *ir_gradient_distance(const ir_node *access) { return access->args[1]; }
// and after it the offset from the address, in units of `scale`.
static inline ir_node *ir_offset(const ir_node *access) { return access->args[1]; }
// What a write stores, or combines with what is there.
static inline ir_node *ir_written_value(const ir_node *write) { return write->args[write->arg_count - 1]; }

// The operands of an `index`, which is one step of an address: base + index * stride.
static inline ir_node *ir_step_base(const ir_node *step) { return step->args[0]; }
static inline ir_node *ir_step_index(const ir_node *step) { return step->args[1]; }
static inline ir_node *ir_step_extent(const ir_node *step) { return step->args[2]; }
static inline ir_node *ir_step_stride(const ir_node *step) { return step->args[3]; }

// The condition of an `if` or a `select`.
static inline ir_node *ir_condition(const ir_node *choice) { return choice->args[0]; }
// What a block yields for a result of its owner or, in a loop, for a parameter's next trip.
static inline ir_node *ir_yielded(const ir_block *block, const ir_node *n) {
    return block->yields.items[n->position];
}
// The operand of a loop or a call that a parameter starts as.
static inline ir_node *ir_passed(const ir_node *owner, const ir_node *param) {
    return owner->args[param->position];
}

static inline int ir_block_count(const ir_node *n) { return (n->blocks[0] != NULL) + (n->blocks[1] != NULL); }
static inline int ir_stride_slot(const ir_node *stride) {
    return (int)(stride->stride_number / WEFT_MAX_DIMS);
}
static inline int ir_stride_dimension(const ir_node *stride) {
    return (int)(stride->stride_number % WEFT_MAX_DIMS);
}

// ---- The argument block

// The offset of one item of an array in the launch_grid.
#define GRID_FIELD(field, index)                                                                             \
    (offsetof(launch_grid, field) + sizeof((launch_grid){0}.field[0]) * (size_t)(index))

static inline const ir_slot *ir_slot_of(const ir_program *p, int memory) {
    return &p->signature->slots.items[slot_of_memory(memory)];
}
// Where the argument block has the address of a memory.
static inline size_t ir_address_offset(const ir_program *p, int memory) {
    return ir_slot_of(p, memory)->offset_bytes + sizeof(uint64_t) * (size_t)role_of_memory(memory);
}
// The bit of its slot, in a set of slots.
static inline uint64_t memory_bit(int memory) { return slot_bit(slot_of_memory(memory)); }

// Whether a memory ends the same in any order of the threads, because they only add integers to it.
static inline bool only_sums_integers(const memory_facts *facts) {
    return facts->only_sums && !scalar_is_float(facts->sum_type);
}

// ---- Questions about one node

// Indexes the tables that cover a whole program.
static inline int ir_number(const ir_node *n) { return n->block->function->first_number + n->id; }
static inline ir_class ir_class_of(const ir_node *n) { return ir_ops[n->op].class; }
static inline bool ir_is_pure(const ir_node *n) { return ir_class_of(n) <= CLASS_MATH; }
static inline bool ir_may_drop_zeros(const ir_node *n) {
    return n->op == IR_ADD || n->op == IR_SUB || n->op == IR_MUL || n->op == IR_DIV || n->op == IR_NEG ||
           n->op == IR_GUARD || n->op == IR_DERIVED_AS;
}
static inline bool ir_is_atomic(const ir_node *n) { return ir_class_of(n) == CLASS_ATOMIC; }
static inline bool ir_is_access(const ir_node *n) {
    return ir_class_of(n) == CLASS_ACCESS || ir_is_atomic(n);
}
static inline bool ir_is_write(const ir_node *n) {
    return ir_is_access(n) && n->op != IR_LOAD && n->op != IR_EXPOSE_READ;
}
static inline bool ir_is_exposure(const ir_node *n) {
    return n->op == IR_EXPOSE_READ || n->op == IR_EXPOSE_WRITE;
}
static inline bool ir_is_rule(const ir_node *n) { return ir_class_of(n) == CLASS_RULE; }
// Facts and failures name a node by this, so that 0 is left for none.
static inline uint32_t ir_label(const ir_node *n) { return (uint32_t)ir_number(n) + 1; }
// Where an address's chain of indices starts.
ir_node *ir_address_root(const ir_node *address);
// Whether the node is an access to a tile.
static inline bool ir_is_in_tile(const ir_node *n) {
    return ir_is_access(n) && ir_address_root(ir_address(n))->op == IR_TILE;
}
// Whether it writes what its first operand points into.
static inline bool ir_writes_operand(const ir_node *n) {
    return ir_is_write(n) || n->op == IR_TILE_RESET || n->op == IR_TILE_COPY || n->op == IR_PRODUCT;
}
// The tile that the node itself writes, or NULL.
static inline ir_node *ir_written_tile(const ir_node *n) {
    ir_node *root = ir_writes_operand(n) ? ir_address_root(n->args[0]) : NULL;
    return root && root->op == IR_TILE ? root : NULL;
}
// Whether it has to run even if nothing uses it. A rule that takes arrays may write their gradients.
static inline bool ir_has_effect(const ir_node *n) {
    if (n->op == IR_NATIVE) return !(n->flags & FLAG_OPTIONAL);
    if (n->callee) return n->op == IR_CALL ? n->callee->summary.has_effects : n->callee->summary.is_impure;
    return (ir_writes_operand(n) && !ir_written_tile(n)) || ir_class_of(n) == CLASS_OUTPUT ||
           n->op == IR_BARRIER;
}
static inline bool ir_is_const(const ir_node *n) { return n->op == IR_CONST; }
static inline bool ir_is_int(const ir_node *n, int64_t value) {
    return ir_is_const(n) && !scalar_is_float(n->type) && n->bits == (uint64_t)value;
}
static inline bool ir_has_value(const ir_node *n) {
    if (ir_class_of(n) == CLASS_BLOCK) return n->op == IR_TILE || n->op == IR_ACROSS;
    return ir_class_of(n) < CLASS_OUTPUT && n->op != IR_STORE && n->op != IR_SUM && n->op != IR_LOCAL_SET;
}
static inline bool ir_touches_half(const ir_node *cast) {
    return scalar_is_half(cast->type) || scalar_is_half(cast->args[0]->type);
}
static inline bool ir_is_seldom_run(const ir_block *block) {
    const ir_node *owner = block->owner;
    return owner && owner->op == IR_IF && ir_condition(owner)->op == IR_SELDOM && block == owner->then_block;
}
// The `if` that the node is a result of, or NULL.
static inline ir_node *ir_branch_of(const ir_node *n) {
    return n->op == IR_RESULT && n->owner->op == IR_IF ? n->owner : NULL;
}
static inline ir_node *ir_loop_condition(const ir_block *body) {
    return body->yields.items[body->params.count];
}
static inline int ir_memory_count(const ir_program *p) {
    return MEMORIES_PER_SLOT * p->signature->slots.count;
}
// Whether the node is an extent, or another number that a launch writes in front of the values. None is
// negative.
static inline bool ir_is_extent(const ir_program *p, const ir_node *n) {
    return n->op == IR_ARG && n->offset_bytes < p->signature->values_offset_bytes;
}

// ---- Questions about structure

// Every node of a function in program order, each before the nodes of its blocks.
ir_list ir_flatten(arena *a, const ir_function *function);
// The same for the kernel and all that it calls, callers first. Hand-written rules are not called.
ir_list ir_flatten_program(arena *a, const ir_program *program);
// For each function, the calls of it among those nodes.
const ir_list *ir_find_calls(arena *a, const ir_program *program);
// For each id, how often the value is an operand or is yielded.
int *ir_count_uses(arena *a, const ir_function *function);
bool ir_block_contains(const ir_block *outer, const ir_block *inner);
// The loop around `block`, or NULL.
ir_node *ir_enclosing_loop(const ir_block *block);
ir_node *ir_outermost_loop(const ir_node *n);
// What a loop adds to its parameter `param` on each trip, if that is an integer from outside the loop.
ir_node *ir_induction_step(const ir_node *param);
// Whether a bool holds only if two others do, as `x & y` and `x and y` do.
bool ir_split_conjunction(const ir_node *condition, const ir_node *out[2]);
// The parameter that a loop moves toward `*out_bound`, which is from outside the loop, and short of which it
// stays on every trip but the first; or NULL.
ir_node *ir_loop_counter(const ir_node *loop, ir_node **out_bound);

// bounds.c: constants between which an int32 lies whenever `block` runs.
typedef struct ir_bounds {
    int64_t least, most;
} ir_bounds;
ir_bounds ir_bounds_at(const ir_node *value, const ir_block *block);

// `value` is `*base` (NULL for nothing) plus the constant that is returned.
int64_t ir_split_constant(ir_node *value, ir_node **base);
static inline bool ir_is_on_stack(const ir_node *access) {
    return ir_address_root(ir_address(access))->op == IR_STACK;
}
// Whether it reaches memory that no other thread or block has.
static inline bool ir_is_internal(const ir_node *access) {
    return ir_is_on_stack(access) || ir_is_in_tile(access);
}
// Whether it reaches an array of an object. A launch sees to it that no argument which is written is one.
static inline bool ir_is_in_object(const ir_node *access) {
    return ir_address_root(ir_address(access))->op == IR_FIELD;
}
// The memory that an address points into, or UNKNOWN_MEMORY.
int ir_address_memory(const ir_node *address);
// The `stride` that a stride is a multiple of, as that of a slice is; or NULL.
ir_node *ir_stride_root(const ir_node *stride);

// ---- Values

// Scalars as the `bits` of a constant.
uint64_t scalar_from_real(weft_scalar type, double real);
uint64_t scalar_from_int(weft_scalar type, int64_t integer);
double scalar_to_real(weft_scalar type, uint64_t bits);
static inline double ir_real_value(const ir_node *constant) {
    return scalar_to_real(constant->type, constant->bits);
}
uint64_t scalar_read(weft_scalar type, const void *memory);
void scalar_write(weft_scalar type, uint64_t bits, void *memory);
// Applies a pure operation. `operand_type` is that of the last operand.
uint64_t ir_evaluate(ir_op op, weft_scalar type, weft_scalar operand_type, const uint64_t *operands);
// Works out the first `count` steps of the facts for an argument block.
void ir_run_steps(const kernel_facts *facts, uint32_t count, const char *arguments, uint64_t *values);
// Runs a function that touches no memory but its own stack.
void ir_interpret(arena *a, const ir_function *function, const uint64_t *arguments, uint64_t *results);
// Sets the error text for a `fail` whose operands had these values, and returns its status.
weft_status ir_report_failure(const ir_node *fail, const int64_t *operands);

void ir_print(text *out, const ir_program *program);
// Hashes all that decides the generated code. Source places do only if it prints them.
void ir_digest(digest *d, const ir_program *program, bool with_places);
// Throws WEFT_INTERNAL if the program is not valid IR.
void ir_verify(const ir_program *program, const char *stage);

#endif
