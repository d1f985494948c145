// The CUDA translation unit of a kernel: a grid-stride loop over a flat index.
#include "compiler/emit/cuda/cuda.h"

// The special variant divides by multiplying.
void emit_thread_index(emitter *e, const char *item) {
    if (e->options.general)
        emit_line(e, "index_t rest = (%s) / ARG(u64, %zu), outer;", item, offsetof(launch_grid, repeat));
    else
        emit_line(e, "index_t rest = %s, outer;", item);
    for (int d = e->program->tid_rank - 1; d > 0; d--) {
        if (e->options.general)
            emit_line(e, "outer = rest / ARG(u32, %zu);", GRID_FIELD(extent, d));
        else
            emit_line(e, "outer = (u64)rest * ARG(u32, %zu) >> ARG(u32, %zu);", GRID_FIELD(multiplier, d),
                      GRID_FIELD(shift, d));
        emit_line(e, "i32 tid%d = rest - outer * ARG(u32, %zu);", d, GRID_FIELD(extent, d));
        emit_line(e, "rest = outer;");
    }
    emit_line(e, "i32 tid0 = rest;");
}

// Inlined, the math functions would be most of what a very large kernel costs to build.
static void define_math(emitter *e) {
    bool split = false;
    FOR_EACH(function, e->program->functions) split |= is_split(e, *function);
    emit_line(e, "#define MATH(name) %s", split ? "math_##name" : "name");
    if (!split) return;
    emit_line(e, SPLIT_SOURCE_MARK);
    for (ir_op op = 0; op < IR_OP_COUNT; op++) {
        if (ir_ops[op].class != CLASS_MATH || !e->program->uses[op]) continue;
        for (int narrow = 0; narrow < 2; narrow++) {
            const char *name = arena_format(e->arena, "%s%s", ir_ops[op].name, narrow ? "f" : "");
            emit_line(e, "template <typename... T> FUNCTION auto math_%s(T... x) { return %s(x...); }", name,
                      name);
        }
    }
}

// ---- Branches that are the same for the whole launch
//
// A call needs its own registers on top of all that is live around it, even in a branch that is seldom taken.
// Little is live in the prologue.

static bool is_launch_value(const ir_node *branch, const ir_node *value) {
    return value->invariant || value->block->owner == branch;
}

static bool is_launch_branch(const ir_node *branch) {
    if (branch->op != IR_IF || !ir_condition(branch)->invariant) return false;
    bool is_same = true;
    for (int side = 0; side < 2; side++) {
        FOR_EACH(node, branch->blocks[side]->nodes) {
            const ir_node *n = *node;
            is_same &=
                ir_is_pure(n) || (n->op == IR_CALL && !n->callee->summary.is_impure && !ir_has_effect(n));
            for (int i = 0; i < n->arg_count; i++) is_same &= is_launch_value(branch, n->args[i]);
        }
        FOR_EACH(yield, branch->blocks[side]->yields) is_same &= is_launch_value(branch, *yield);
    }
    return is_same;
}

static const bool *find_launch_branches(const emitter *e) {
    const ir_function *kernel = e->program->main;
    bool *is_hoisted = NEW_ARRAY(e->arena, bool, kernel->node_count);
    if (is_split(e, kernel)) return is_hoisted;
    FOR_EACH(n, kernel->body->nodes) is_hoisted[(*n)->id] = is_launch_branch(*n);
    return is_hoisted;
}

// ---- Several items a thread
//
// A light kernel keeps too few loads in flight to fill the memory bus. So a thread first runs the head of the
// kernel, which only reads, for each of its items, and then the rest for each.

static bool only_reads(const ir_node *n) {
    if (n->op == IR_IF) {
        for (int i = 0; i < 2; i++) {
            FOR_EACH(inner, n->blocks[i]->nodes) {
                if (!only_reads(*inner)) return false;
            }
        }
    }
    return ir_is_pure(n) || n->op == IR_LOAD || n->op == IR_IF || (n->op == IR_CALL && n->callee->is_rare);
}

static int head_length(const ir_block *body) {
    int length = 0;
    while (length < body->nodes.count && only_reads(body->nodes.items[length])) length++;
    return length;
}

typedef struct split_body {
    ir_list head, rest;
} split_body;

// Whether `n` uses none of the nodes that stay behind the head, and reads no memory that they write.
static bool may_join_head(const ir_node *n, const ir_list *behind) {
    if (!ir_is_pure(n) && (n->op != IR_LOAD || n->memory == UNKNOWN_MEMORY)) return false;
    FOR_EACH(other, *behind) {
        if (n->op == IR_LOAD && (*other)->op == IR_STORE && (*other)->memory == n->memory) return false;
        for (int i = 0; i < n->arg_count; i++) {
            if (n->args[i] == *other) return false;
        }
    }
    return true;
}

// The head also takes loads that only stores to other memories come before. No two memories overlap here.
static split_body split_at_head(const emitter *e, const ir_block *body) {
    split_body parts = {0};
    int length = head_length(body);
    bool is_open = true;
    for (int i = 0; i < body->nodes.count; i++) {
        ir_node *n = body->nodes.items[i];
        bool is_known_store = n->op == IR_STORE && n->memory != UNKNOWN_MEMORY;
        if (i >= length) is_open &= ir_is_pure(n) || n->op == IR_LOAD || is_known_store;
        if (i < length || (is_open && may_join_head(n, &parts.rest)))
            PUSH(e->arena, parts.head, n);
        else
            PUSH(e->arena, parts.rest, n);
    }
    return parts;
}

static int choose_item_count(const emitter *e) {
    enum { LIGHTEST_COST = 24, LIGHT_COST = 112 };
    const ir_block *body = e->program->main->body;
    bool reads = false, head_reads = false;
    if (e->options.general || e->program->block_dim || e->facts->cost > LIGHT_COST || e->facts->has_loops ||
        e->facts->can_fail || e->facts->serial || e->facts->is_likely_ordered || e->program->uses[IR_STACK] ||
        e->program->uses[IR_NATIVE] || e->facts->has_phases)
        return 1;
    for (uint32_t m = 0; m < e->facts->memory_count; m++) {
        reads |= e->facts->memories[m].read;
        if (e->facts->memories[m].update_count) return 1; // atomic operations are the bottleneck
    }
    for (int i = head_length(body); i--;) head_reads |= !ir_is_pure(body->nodes.items[i]);
    if (reads && !head_reads) return 1;
    return e->facts->cost <= LIGHTEST_COST ? 4 : 2;
}

static ir_list values_of(const emitter *e, ir_node *const *nodes, int count) {
    ir_list values = {0};
    for (int i = 0; i < count; i++) {
        if (in_prologue(e, nodes[i])) continue;
        if (ir_has_value(nodes[i]) && !ir_is_const(nodes[i])) PUSH(e->arena, values, nodes[i]);
        FOR_EACH(result, nodes[i]->results) PUSH(e->arena, values, *result);
    }
    return values;
}

static void open_items(emitter *e, uint32_t count) {
    emit_line(e, "#pragma unroll");
    emit_open(e, "for (int k = 0; k < %u; k++)", count);
    emit_line(e, "bool is_live = !k || item + k * stride < total;");
    emit_thread_index(e, "is_live ? item + k * stride : item");
}

// Past the end, the head reads the thread's first item again, so it needs no branch.
static void emit_heads(emitter *e, const ir_list *head, const ir_list *held, uint32_t count) {
    open_items(e, count);
    emit_scalar_nodes(e, head->items, head->count);
    FOR_EACH(n, *held) emit_line(e, "held%d[k] = v%d;", (*n)->id, (*n)->id);
    emit_close(e);
}

static void emit_items(emitter *e) {
    split_body body = split_at_head(e, e->program->main->body);
    ir_list held = values_of(e, body.head.items, body.head.count);
    FOR_EACH(n, held) emit_line(e, "%s held%d[%u];", type_name((*n)->type), (*n)->id, e->facts->lane_count);
    emit_open(e, "if (stride < total)");
    emit_heads(e, &body.head, &held, e->facts->lane_count);
    emit_else(e);
    emit_heads(e, &body.head, &held, 1);
    emit_close(e);
    open_items(e, e->facts->lane_count);
    emit_line(e, "if (!is_live) break;");
    FOR_EACH(n, held) emit_line(e, "%s v%d = held%d[k];", type_name((*n)->type), (*n)->id, (*n)->id);
    emit_scalar_nodes(e, body.rest.items, body.rest.count);
    emit_close(e);
}

// ---- The unit

static void open_entry(emitter *e, const char *attributes) {
    enum { MOST_PARAMETER_BYTES = 32764 };
    bool is_in_memory = e->facts->has_arguments_in_memory =
        e->program->signature->size_bytes > MOST_PARAMETER_BYTES;
    emit_open(e, "extern \"C\" __global__ void %s" KERNEL_ENTRY "(%s)", attributes,
              is_in_memory ? "const argument_block *__restrict__ address"
                           : "const __grid_constant__ argument_block arguments");
    e->facts->awaits_earlier_kernel = e->options.target->overlaps_starts;
    if (e->facts->awaits_earlier_kernel) emit_line(e, "if (!await_earlier_kernel()) return;");
    if (is_in_memory) emit_line(e, "ARGUMENTS = *address;");
    if (e->facts->records_sums) emit_line(e, "if (runs_other_phase(arguments)) return;");
    emit_prologue(e);
}

enum { PER_PROCESSOR = 65536 }; // registers

// What the kernel's hints allow a thread; 0 if they allow all that it could take.
static int most_registers(const emitter *e) {
    enum { LEAST = 32, MOST = 255, GRAIN = 8 };
    int most = e->options.max_registers > 0 ? e->options.max_registers : MOST;
    if (e->options.resident_threads > 0)
        most = (int)min_i64(most, (int64_t)PER_PROCESSOR / e->options.resident_threads / GRAIN * GRAIN);
    return most >= MOST ? 0 : (int)max_i64(most, LEAST);
}

// A kernel for blocks of one size says how many should fit, since it cannot have both attributes.
static const char *bounds_attribute(const emitter *e) {
    enum { WARP = 32 };
    int registers = most_registers(e), threads = (int)round_up((size_t)e->program->block_dim, WARP);
    if (!threads) return registers ? arena_format(e->arena, "MOST_REGISTERS(%d) ", registers) : "";
    int blocks = registers ? PER_PROCESSOR / (registers * threads) : 0;
    return blocks ? arena_format(e->arena, "__launch_bounds__(BLOCK, %d) ", blocks)
                  : "__launch_bounds__(BLOCK) ";
}

// The special variant has a block for each item: a compiler would hoist all addresses out of a loop, into
// registers.
static void emit_block_entry(emitter *e) {
    bool loops = e->options.general || e->facts->serial;
    open_entry(e, bounds_attribute(e));
    emit_line(e, "__builtin_assume(threadIdx.x < BLOCK);");
    emit_line(e, "i32 block_lane = threadIdx.x;");
    emit_line(e, "index_t item = blockIdx.x;");
    if (loops)
        emit_open(e, "for (; item < ARG(index_t, %zu); item += gridDim.x)", offsetof(launch_grid, total));
    bool descends = e->facts->serial && e->facts->descends;
    emit_thread_index(
        e, descends ? arena_format(e->arena, "ARG(index_t, %zu) - 1 - item", offsetof(launch_grid, total))
                    : "item");
    if (e->program->snippet_bytes) {
        emit_line(e, "for (u32 i = threadIdx.x; i < %u; i += BLOCK) ((u32 *)tiles)[i] = 0;",
                  e->program->snippet_bytes / 4);
        emit_line(e, "__syncthreads();");
    }
    emit_scalar_block(e, e->program->main->body);
    if (loops) {
        emit_line(e, "__syncthreads();"); // the next item must not write what a lane still reads
        emit_close(e);
    }
    emit_close(e);
}

static void emit_entry(emitter *e) {
    open_entry(e, bounds_attribute(e));
    emit_line(e, "index_t total = ARG(index_t, %zu);", offsetof(launch_grid, total));
    // A serial kernel gets one warp, whose other threads only take part in adding up partial sums.
    if (e->facts->serial) {
        emit_line(e, "index_t item = threadIdx.x ? total : 0, stride = 1;");
    } else {
        emit_line(e, "index_t item = (index_t)blockIdx.x * blockDim.x + threadIdx.x;");
        emit_line(e, "index_t stride = (index_t)gridDim.x * blockDim.x;");
    }
    emit_line(e, "bool has_batches = START_DRAWS(total);");
    emit_line(e, "#pragma unroll 1");
    emit_open(e, "for (; item < total; item += %u * stride)", e->facts->lane_count);
    if (e->facts->lane_count > 1) {
        emit_items(e);
    } else {
        emit_thread_index(e, e->facts->serial && e->facts->descends ? "total - 1 - item" : "item");
        emit_scalar_block(e, e->program->main->body);
    }
    emit_close(e);
    emit_epilogue(e);
    emit_close(e);
}

// A thread takes a run of items: one, those of a world, or all.
static void emit_entry_with_phases(emitter *e) {
    open_entry(e, bounds_attribute(e));
    emit_line(e, "index_t total = ARG(index_t, %zu), run_count = total, length = 1;",
              offsetof(launch_grid, total));
    emit_line(e, "if (%s) run_count = ARG(u32, %zu), length = total / run_count;", is_phase(e, PHASE_WORLDS),
              GRID_FIELD(extent, 0));
    emit_line(e, "if (%s) run_count = 1, length = total;", is_phase(e, PHASE_ONE_THREAD));
    emit_line(e, "index_t run = (index_t)blockIdx.x * blockDim.x + threadIdx.x, step = 0;");
    emit_line(e, "#pragma unroll 1");
    emit_open(e, "while (run < run_count)");
    emit_thread_index(e, e->facts->descends ? "run * length + (length - 1 - step)" : "run * length + step");
    emit_scalar_block(e, e->program->main->body);
    emit_line(e, "if (++step == length) run += (index_t)gridDim.x * blockDim.x, step = 0;");
    emit_close(e);
    emit_epilogue(e);
    emit_close(e);
}

static void emit_preludes(emitter *e) {
    emit_natives(e);
    emit_line(e, "#define FAST_MATH %d", e->options.fast_math);
    text_put(e->out, embedded_text("prelude_types.h"));
    text_put(e->out, embedded_text("prelude_cuda.cuh"));
    text_put(e->out, embedded_text("prelude_half.h"));
    if (e->facts->awaits_earlier_kernel) text_put(e->out, embedded_text("await.cuh"));
    emit_line(e, "#define START_DRAWS(total) %s", e->facts->draws_together ? "start_draws(total)" : "false");
    if (e->facts->draws_together) {
        emit_line(e, "enum { DRAW_COUNT = %d };", cuda_of(e)->draw_count);
        text_put(e->out, embedded_text("prelude_draws.cuh"));
    }
    if (e->program->block_dim) {
        emit_line(e, "enum { BLOCK = %d, TILE_BYTES = %u };", e->program->block_dim, e->facts->tile_bytes);
        text_put(e->out, embedded_text("prelude_block.cuh"));
    }
    if (e->program->uses[IR_PRODUCT]) text_put(e->out, embedded_text("prelude_product.cuh"));
    if (cuda_of(e)->shares_divisors) text_put(e->out, embedded_text("prelude_divide.cuh"));
    if (e->program->uses[IR_SAMPLE]) text_put(e->out, embedded_text("prelude_texture.cuh"));
    if (e->facts->records_sums) emit_cell_preludes(e);
    if (cuda_of(e)->group_count) {
        emit_line(e, "#define STAGED_WORDS %d", cuda_of(e)->staged_bytes / 4);
        emit_line(e, "#define GROUP_LINKAGE %s", cuda_of(e)->group_count > 1 ? "FUNCTION" : "INLINE");
        text_put(e->out, embedded_text("prelude_warp.cuh"));
    }
    define_math(e);
}

static const char *print_opening(const emitter *e) {
    (void)e;
    return "printf(";
}

void emit_cuda(emitter common) {
    static const emitter_hooks hooks = {
        .emit_node = emit_cuda_node, .print_opening = print_opening, .emit_group = emit_cuda_group};
    cuda_emitter cuda = {common};
    emitter *e = &cuda.common;
    const ir_program *program = e->program;
    e->hooks = &hooks;
    e->loads_constant = !e->options.general && !e->facts->writes_unknown;
    e->is_hoisted = find_launch_branches(e);
    e->facts->lane_count = (uint32_t)choose_item_count(e);

    // The code is made first, since it shows which preludes are needed.
    text code = {.arena = e->arena};
    e->out = &code;
    emit_line(e, "typedef %s index_t;", e->options.general ? "u64" : "u32");
    emit_line(e, "struct argument_block { u64 words[%u]; };", program->signature->size_bytes / 8);
    if (e->facts->records_sums) emit_other_phases(e);
    FOR_EACH(function, program->functions) {
        if (*function != program->main) emit_scalar_function(e, *function);
    }
    emit_exports(e);
    emit_parts(e, program->main, emit_scalar_nodes);
    if (program->block_dim)
        emit_block_entry(e);
    else if (e->facts->has_phases)
        emit_entry_with_phases(e);
    else
        emit_entry(e);

    e->out = common.out;
    emit_preludes(e);
    text_add(e->out, code.chars, code.length);
}
