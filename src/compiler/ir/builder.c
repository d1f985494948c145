#include "compiler/ir/builder.h"

#include "compiler/ir/dependence.h"
#include "compiler/ir/tiles.h"

enum { MAX_NODES = 1 << 22, MAX_DEPTH = 1000 };

ir_program *ir_program_like(arena *a, const ir_program *like) {
    ir_program *program = NEW(a, ir_program);
    *program = (ir_program){.arena = a,
                            .signature = like->signature,
                            .tid_rank = like->tid_rank,
                            .block_dim = like->block_dim,
                            .snippet_bytes = like->snippet_bytes};
    return program;
}

ir_builder *ir_begin_function(ir_program *program) {
    ir_builder *b = NEW(program->arena, ir_builder);
    b->arena = program->arena;
    b->program = program;
    b->function = NEW(b->arena, ir_function);
    b->function->body = ir_open(b, false);
    return b;
}

ir_function *ir_end_function(ir_builder *b) {
    b->function->id = b->program->functions.count;
    b->function->first_number = b->program->node_count;
    b->program->node_count += b->function->node_count;
    PUSH(b->arena, b->program->functions, b->function);
    return b->function;
}

// Another thread's writes become visible at an exchange, which is how locks are taken. Native code may be a
// barrier.
static bool is_fence(const ir_node *n) {
    return n->op == IR_ATOMIC_CAS || n->op == IR_ATOMIC_EXCH || n->op == IR_NATIVE;
}

static void summarize_call(ir_summary *s, const ir_node *call) {
    const ir_summary *inner = &call->callee->summary;
    s->is_impure |= inner->is_impure;
    s->has_hidden_sources |= call->op == IR_CALL ? inner->has_hidden_sources : inner->is_impure;
    if (call->op != IR_CALL) return;
    s->has_atomics |= inner->has_atomics;
    s->asks_thread |= inner->asks_thread;
    s->uses_block |= inner->uses_block;
    s->reads_unknown |= inner->reads_unknown;
    s->writes_unknown |= inner->writes_unknown;
    s->read_slots |= inner->read_slots;
    s->written_slots |= inner->written_slots;
}

static void summarize_node(ir_summary *s, const ir_node *n) {
    bool is_own = ir_is_access(n) && ir_is_internal(n);
    s->uses_block |= ir_class_of(n) == CLASS_BLOCK || n->op == IR_EACH || n->op == IR_LANE;
    s->is_impure |= s->uses_block;
    s->is_impure |= ir_is_access(n) || ir_class_of(n) == CLASS_OUTPUT || n->op == IR_STACK ||
                    n->op == IR_NATIVE || n->op == IR_OBJECT ||
                    (ir_class_of(n) == CLASS_SOURCE && !ir_is_const(n));
    s->has_effects |= ir_has_effect(n) && !is_own;
    s->has_atomics |= ir_is_atomic(n);
    s->asks_thread |= n->op == IR_TID || n->op == IR_PRINT;
    s->writes_unknown |= is_fence(n);
    s->has_hidden_sources |= n->op == IR_NATIVE || (n->op == IR_LOAD && n->memory == UNKNOWN_MEMORY);
    if (n->callee) summarize_call(s, n);
    if (!ir_is_access(n) || is_own) return;
    bool reads = n->op != IR_STORE, writes = ir_is_write(n);
    if (n->memory == UNKNOWN_MEMORY) {
        s->reads_unknown |= reads;
        s->writes_unknown |= writes;
    } else {
        s->read_slots |= reads ? memory_bit(n->memory) : 0;
        s->written_slots |= writes ? memory_bit(n->memory) : 0;
    }
}

static ir_node *new_node(ir_builder *b, const ir_node *model, ir_block *block) {
    if (b->function->node_count == MAX_NODES) {
        span_throw(b->arena, b->where, WEFT_COMPILE_ERROR,
                   "the kernel grows past %d operations once its loops are unrolled and its calls inlined",
                   MAX_NODES);
    }
    ir_node *n = arena_copy(b->arena, model, sizeof *n);
    n->args = arena_copy(b->arena, model->args, (size_t)model->arg_count * sizeof(ir_node *));
    if (model->details) n->details = arena_copy(b->arena, model->details, sizeof *model->details);
    if (ir_is_collective(n)) b->recent_count = 0; // other lanes may have written
    n->id = b->function->node_count++;
    b->program->uses[n->op] = true;
    n->block = block;
    n->where = b->where;
    summarize_node(&b->function->summary, n);
    if (ir_class_of(n) != CLASS_BOUND) PUSH(b->arena, block->nodes, n);
    return n;
}

static ir_node *add_param(ir_builder *b, ir_block *block, weft_scalar type) {
    ir_node *param = new_node(
        b, &(ir_node){.op = IR_PARAM, .type = type, .position = (uint64_t)block->params.count}, block);
    PUSH(b->arena, block->params, param);
    return param;
}

ir_node *ir_function_param(ir_builder *b, weft_scalar type) { return add_param(b, b->function->body, type); }

ir_node *ir_loop_param(ir_builder *b, ir_block *body, ir_node *init) {
    PUSH(b->arena, body->inits, init);
    return add_param(b, body, init->type);
}

// ---- Sharing and placing pure nodes

static bool same_node(const ir_node *a, const ir_node *b) {
    if (a->op != b->op || a->type != b->type || a->immediate != b->immediate || a->scale != b->scale ||
        a->order != b->order || a->flags != b->flags || a->arg_count != b->arg_count)
        return false;
    for (int i = 0; i < a->arg_count; i++) {
        if (a->args[i] != b->args[i]) return false;
    }
    return true;
}

static ir_node **table_slot(const ir_builder *b, const ir_node *n) {
    uint64_t hash = hash_mix(hash_mix(n->op * 16u + n->type, n->immediate), n->immediate >> 32);
    for (int i = 0; i < n->arg_count; i++) hash = hash_mix(hash, (uint64_t)n->args[i]->id);
    for (;; hash++) {
        ir_node **slot = &b->table[hash & (b->table_capacity - 1)];
        if (!*slot || same_node(*slot, n)) return slot;
    }
}

static void table_grow(ir_builder *b) {
    ir_node **old = b->table;
    uint32_t old_capacity = b->table_capacity;
    b->table_capacity = old_capacity ? 4 * old_capacity : 64;
    b->table = NEW_ARRAY(b->arena, ir_node *, b->table_capacity);
    for (uint32_t i = 0; i < old_capacity; i++) {
        if (old[i]) *table_slot(b, old[i]) = old[i];
    }
}

// A loop's block runs at least once, so what it computes from outer values can go in front of it. Integer
// work on invariant values cannot fail and costs little, so it goes to the top even from inside a branch.
static ir_node *share(ir_builder *b, ir_node *candidate) {
    if (2 * b->table_count >= b->table_capacity) table_grow(b);
    ir_node **slot = table_slot(b, candidate);
    if (*slot && (*slot)->block->is_open) return *slot;

    int depth = 0;
    bool invariant = candidate->op != IR_TID && candidate->op != IR_LANE;
    for (int i = 0; i < candidate->arg_count; i++) {
        depth = (int)max_i64(depth, candidate->args[i]->block->depth);
        invariant &= candidate->args[i]->invariant;
    }
    // Only an id that the launch has checked is sure to be safe to look at.
    bool may_fault =
        candidate->op == IR_LOAD || (candidate->op == IR_OBJECT && candidate->args[0]->op != IR_ARG);
    bool to_top = !candidate->arg_count || (invariant && !may_fault && !scalar_is_float(candidate->type));
    ir_block *block = to_top ? b->function->body : b->block;
    // Some lanes may have no element of an `each`.
    while (block->is_loop && block->depth > depth && !(block->is_each && may_fault)) block = block->parent;
    candidate->invariant = invariant && block->depth == 0;

    b->table_count += !*slot;
    *slot = new_node(b, candidate, block);
    return *slot;
}

// A half is only ever chosen, stored, and converted to and from float32, in which its arithmetic is done.
static bool needs_widening(const ir_node *n) {
    if (!n->arg_count || n->op == IR_SELECT || n->op == IR_BITCAST) return false;
    weft_scalar from = n->args[0]->type;
    if (n->op != IR_CAST) return scalar_is_half(from);
    return ir_touches_half(n) && from != n->type && from != WEFT_FLOAT32 && n->type != WEFT_FLOAT32;
}

static ir_node *make_pure(ir_builder *b, ir_op op, weft_scalar type, uint64_t immediate,
                          ir_node *const *args) {
    ir_node *operands[4] = {0};
    ir_node candidate = {.op = op,
                         .type = type,
                         .immediate = immediate,
                         .arg_count = ir_ops[op].operand_count,
                         .args = operands};
    for (int i = 0; i < candidate.arg_count; i++) operands[i] = args[i];
    // No index wraps in an array of an object.
    if (op == IR_INDEX && ir_address_root(args[0])->op == IR_FIELD) candidate.wraps = 0;
    if (needs_widening(&candidate)) {
        for (int i = 0; i < candidate.arg_count; i++) operands[i] = ir_cast(b, WEFT_FLOAT32, operands[i]);
        return ir_cast(b, type, op == IR_CAST ? operands[0] : ir_apply(b, op, operands));
    }
    ir_node *simpler = candidate.arg_count ? ir_fold(b, &candidate) : NULL;
    return simpler ? simpler : share(b, &candidate);
}

ir_node *ir_source(ir_builder *b, ir_op op, weft_scalar type, uint64_t immediate) {
    return share(b, &(ir_node){.op = op, .type = type, .immediate = immediate});
}

ir_node *ir_int(ir_builder *b, weft_scalar type, int64_t value) {
    return ir_const(b, type, scalar_from_int(type, value));
}
ir_node *ir_real(ir_builder *b, weft_scalar type, double value) {
    return ir_const(b, type, scalar_from_real(type, value));
}

ir_node *ir_apply(ir_builder *b, ir_op op, ir_node *const *args) {
    return make_pure(b, op, ir_ops[op].class == CLASS_COMPARE ? WEFT_BOOL : args[op == IR_SELECT]->type, 0,
                     args);
}

ir_node *ir_cast(ir_builder *b, weft_scalar type, ir_node *x) {
    return make_pure(b, IR_CAST, type, 0, (ir_node *[4]){x});
}

ir_node *ir_bitcast(ir_builder *b, weft_scalar type, ir_node *x) {
    return make_pure(b, IR_BITCAST, type, 0, (ir_node *[4]){x});
}

ir_node *ir_index(ir_builder *b, ir_node *address, ir_node *index, ir_node *extent, ir_node *stride,
                  bool wraps) {
    return make_pure(b, IR_INDEX, WEFT_UINT64, wraps, (ir_node *[]){address, index, extent, stride});
}

ir_node *ir_rebase(ir_builder *b, ir_node *address, int memory) {
    if (address->op != IR_INDEX) return ir_memory(b, memory);
    return ir_index(b, ir_rebase(b, ir_step_base(address), memory), ir_step_index(address),
                    ir_step_extent(address), ir_step_stride(address), address->wraps);
}

ir_node *ir_wrap(ir_builder *b, ir_node *index, ir_node *extent) {
    ir_node *negative = ir_binary(b, IR_LT, index, ir_int(b, index->type, 0));
    return ir_select(b, negative, ir_binary(b, IR_ADD, index, ir_cast(b, index->type, extent)), index);
}

// ---- Memory

static bool may_be_anywhere(const ir_node *access) {
    return access->memory == UNKNOWN_MEMORY && !ir_is_internal(access);
}

// `writer` is an access, a call or native code.
static bool may_overwrite(const ir_builder *b, const ir_node *writer, const ir_node *known) {
    if (is_fence(writer)) return true;
    if (writer->op == IR_CALL) {
        const ir_summary *callee = &writer->callee->summary;
        bool is_named = b->memory->distinct && known->memory != UNKNOWN_MEMORY;
        return callee->writes_unknown ||
               (callee->written_slots & (is_named ? memory_bit(known->memory) : UINT64_MAX));
    }
    if (writer->memory != known->memory)
        return !b->memory->distinct || may_be_anywhere(writer) || may_be_anywhere(known);
    if (!b->memory->distinct && ir_address(writer) != ir_address(known)) return true;
    return ir_depend_now(b->program, writer, known) != DEPENDENCE_APART;
}

static void forget_overwritten(ir_builder *b, const ir_node *writer) {
    int kept = 0;
    for (int i = 0; i < b->recent_count; i++) {
        if (!may_overwrite(b, writer, b->recent[i])) b->recent[kept++] = b->recent[i];
    }
    b->recent_count = kept;
}

static void remember(ir_builder *b, ir_node *access) {
    if (b->recent_count == REMEMBERED_ACCESSES) {
        b->recent_count /= 2;
        memmove(b->recent, b->recent + b->recent_count, (size_t)b->recent_count * sizeof(ir_node *));
    }
    b->recent[b->recent_count++] = access;
}

static ir_node *make_load(ir_builder *b, ir_node *load) {
    if (ir_is_in_object(load)) return new_node(b, load, b->block);
    if (load->memory != UNKNOWN_MEMORY && b->memory->constant[load->memory]) return share(b, load);
    for (int i = b->recent_count - 1; i >= 0; i--) {
        ir_node *known = b->recent[i];
        if (known->block->is_open && known->memory == load->memory && known->order == load->order &&
            (known->op == IR_STORE || known->flags == load->flags) &&
            ir_depend_now(b->program, known, load) == DEPENDENCE_SAME) {
            return known->op == IR_STORE ? ir_written_value(known) : known;
        }
    }
    ir_node *made = new_node(b, load, b->block);
    remember(b, made);
    return made;
}

ir_node *ir_atomic_result(ir_builder *b, const ir_node *atomic, ir_node *old, ir_node *const *args) {
    if (atomic->op == IR_ATOMIC_EXCH) return args[2];
    if (atomic->op != IR_ATOMIC_CAS) return ir_binary(b, ir_atomic_operation(atomic->op), old, args[2]);
    weft_scalar word = scalar_bytes(old->type) == 8 ? WEFT_UINT64 : WEFT_UINT32;
    return ir_select(b, ir_binary(b, IR_EQ, ir_bitcast(b, word, old), ir_bitcast(b, word, args[2])), args[3],
                     old);
}

// Steps of a known size at the end of the chain become part of the byte offset.
static void fold_constant_steps(ir_node *access) {
    while (ir_address(access)->op == IR_INDEX) {
        const ir_node *step = ir_address(access), *index = ir_step_index(step),
                      *stride = ir_step_stride(step);
        if (!ir_is_const(index) || !ir_is_const(stride) || index->integer < 0) return;
        access->offset_bytes += index->bits * stride->bits;
        access->args[0] = ir_step_base(step);
    }
}

static ir_node *make_access(ir_builder *b, ir_node *access) {
    if (ir_is_write(access)) access->flags |= b->write_flags;
    if (!access->scale && ir_is_atomic(access) && ir_is_on_stack(access)) {
        ir_node *const *args = access->args;
        ir_node *old =
            ir_access(b, IR_LOAD, access->type, args[0], args[1], access->offset_bytes, NULL, NULL);
        ir_access(b, IR_STORE, access->type, args[0], args[1], access->offset_bytes,
                  ir_atomic_result(b, access, old, args), NULL);
        return old;
    }
    if (!access->scale) {
        if (!ir_is_exposure(access)) fold_constant_steps(access);
        access->memory = ir_address_memory(ir_address(access));
        // The gradient of a known memory is the next one, so the distance to it is not needed.
        if (access->memory != UNKNOWN_MEMORY) access->args[1] = ir_no_gradient(b);
    }
    if (!b->memory || ir_is_in_tile(access)) return new_node(b, access, b->block);
    if (access->op == IR_LOAD) return make_load(b, access);
    if (access->op == IR_EXPOSE_READ) return new_node(b, access, b->block);

    forget_overwritten(b, access);
    ir_node *made = new_node(b, access, b->block);
    if (made->op == IR_STORE && !(made->flags & FLAG_TRUSTED)) remember(b, made);
    return made;
}

ir_node *ir_make(ir_builder *b, const ir_node *model, ir_node *const *args) {
    if (ir_is_pure(model)) return make_pure(b, model->op, model->type, model->immediate, args);
    ir_node *operands[4] = {0};
    for (int i = 0; i < ir_ops[model->op].operand_count; i++) operands[i] = args[i];
    ir_node candidate = {.op = model->op,
                         .type = model->type,
                         .immediate = model->immediate,
                         .arg_count = ir_ops[model->op].operand_count,
                         .args = operands,
                         .memory = model->memory,
                         .scale = model->scale,
                         .order = model->order,
                         .flags = model->flags,
                         .text = model->text,
                         .details = model->details};
    if (ir_is_access(model)) return make_access(b, &candidate);
    bool is_memory = model->op == IR_STACK || model->op == IR_TILE;
    return new_node(b, &candidate, is_memory ? b->function->body : b->block);
}

ir_node *ir_stack(ir_builder *b, size_t size_bytes) {
    return ir_make(b, &(ir_node){.op = IR_STACK, .type = WEFT_UINT64, .size_bytes = size_bytes}, NULL);
}

ir_node *ir_local_access(ir_builder *b, ir_node *local, ir_node *index, ir_node *value) {
    return ir_make(b, &(ir_node){.op = value ? IR_LOCAL_SET : IR_LOCAL_GET, .type = local->type},
                   (ir_node *[]){local, index, value});
}

ir_node *ir_access(ir_builder *b, ir_op op, weft_scalar type, ir_node *address, ir_node *grad_delta,
                   uint64_t offset_bytes, ir_node *x, ir_node *y) {
    return ir_make(b, &(ir_node){.op = op, .type = type, .offset_bytes = offset_bytes},
                   (ir_node *[]){address, grad_delta, x, y});
}

// ---- Control flow

ir_block *ir_open(ir_builder *b, bool is_loop) {
    ir_block *block = NEW(b->arena, ir_block);
    *block = (ir_block){.function = b->function,
                        .parent = b->block,
                        .depth = b->block ? b->block->depth + 1 : 0,
                        .is_loop = is_loop,
                        .is_open = true};
    if (block->depth > MAX_DEPTH) {
        span_throw(b->arena, b->where, WEFT_COMPILE_ERROR, "branches and loops nest more than %d deep here",
                   MAX_DEPTH);
    }
    if (is_loop) b->recent_count = 0; // a later part of the block may write before the next trip
    b->block = block;
    return block;
}

void ir_close(ir_builder *b) {
    variables_close(b->block);
    b->block->is_open = false;
    b->block = b->block->parent;
}

static ir_node *add_control(ir_builder *b, ir_node model, ir_node *const *typed_like, int result_count) {
    ir_node *n = new_node(b, &model, b->block);
    for (int i = 0; i < ir_block_count(n); i++) n->blocks[i]->owner = n;
    for (int i = 0; i < result_count; i++) {
        ir_node result = {.op = IR_RESULT, .type = typed_like[i]->type, .position = (uint64_t)i, .owner = n};
        PUSH(b->arena, n->results, new_node(b, &result, b->block));
    }
    return n;
}

static ir_node **add_if(ir_builder *b, ir_node *condition, ir_block *then_block, ir_block *else_block) {
    // A choice between two outer values needs no result.
    int count = then_block->yields.count, kept = 0;
    ir_node **results = NEW_ARRAY(b->arena, ir_node *, count);
    for (int i = 0; i < count; i++) {
        ir_node *x = then_block->yields.items[i], *y = else_block->yields.items[i];
        if (x->block != then_block && y->block != else_block) {
            results[i] = ir_select(b, condition, x, y);
        } else {
            then_block->yields.items[kept] = x;
            else_block->yields.items[kept++] = y;
        }
    }
    then_block->yields.count = else_block->yields.count = kept;
    if (!then_block->nodes.count && !else_block->nodes.count) return results;

    ir_node model = {
        .op = IR_IF, .arg_count = 1, .args = &condition, .then_block = then_block, .else_block = else_block};
    ir_node *n = add_control(b, model, then_block->yields.items, kept), **gap = results;
    FOR_EACH(result, n->results) {
        while (*gap) gap++;
        *gap = *result;
    }
    return results;
}

ir_node **ir_if(ir_builder *b, ir_node *condition, ir_block *then_block, ir_block *else_block) {
    variables_yield(b, then_block, else_block);
    int count = then_block->yields.count;
    ir_node **results = add_if(b, condition, then_block, else_block);
    variables_merge(b, then_block, results, count);
    return results;
}

ir_node **ir_close_when(ir_builder *b, ir_node *condition) {
    ir_block *then_block = b->block;
    ir_close(b);
    ir_block *else_block = ir_open(b, false);
    FOR_EACH(yield, then_block->yields) ir_yield(b, else_block, ir_int(b, (*yield)->type, 0));
    ir_close(b);
    return ir_if(b, condition, then_block, else_block);
}

ir_node **ir_loop(ir_builder *b, ir_block *body, ir_node *condition) {
    variables_yield(b, body, NULL);
    ir_yield(b, body, condition);
    ir_node model = {
        .op = IR_LOOP, .arg_count = body->inits.count, .args = body->inits.items, .blocks = {body}};
    ir_node *loop = add_control(b, model, body->inits.items, body->inits.count);
    ir_node **results = NEW_ARRAY(b->arena, ir_node *, loop->arg_count);
    for (int i = 0; i < loop->arg_count; i++) {
        results[i] = body->yields.items[i] == body->params.items[i] ? loop->args[i] : loop->results.items[i];
    }
    variables_merge(b, body, results, loop->arg_count);
    return results;
}

ir_block *ir_open_each(ir_builder *b, const ir_shape *shape) {
    ir_block *body = ir_open(b, true);
    body->is_each = true;
    for (int d = 0; d < shape->ndim; d++) add_param(b, body, WEFT_INT32);
    return body;
}

ir_node **ir_close_each(ir_builder *b, const ir_shape *shape, ir_op fold, unsigned flags) {
    ir_block *body = b->block;
    ir_close(b);
    ir_node model = {
        .op = IR_EACH, .fold = fold, .flags = flags, .blocks = {body}, .details = &(tile_details){*shape}};
    return add_control(b, model, body->yields.items, body->yields.count)->results.items;
}

// ---- Calls and effects

ir_node **ir_make_variadic(ir_builder *b, const ir_node *model, ir_node *const *args) {
    if (model->callee) model->callee->call_count++;
    if (b->memory && (model->op == IR_NATIVE || model->op == IR_CALL)) forget_overwritten(b, model);
    ir_node copy = {.op = model->op,
                    .arg_count = model->arg_count,
                    .args = (ir_node **)args,
                    .immediate = model->immediate,
                    .flags = model->flags,
                    .callee = model->callee,
                    .details = model->details,
                    .text = model->op == IR_PRINT ? arena_text(b->arena, model->text, strlen(model->text))
                                                  : model->text};
    return add_control(b, copy, model->results.items, model->results.count)->results.items;
}

ir_node **ir_call(ir_builder *b, ir_function *callee, ir_node *const *args) {
    ir_node model = {.op = IR_CALL,
                     .arg_count = callee->body->params.count,
                     .flags = b->write_flags,
                     .callee = callee,
                     .results = callee->body->yields};
    return ir_make_variadic(b, &model, args);
}

void ir_printf(ir_builder *b, const char *format, ir_node *const *args, int count) {
    ir_make_variadic(b, &(ir_node){.op = IR_PRINT, .arg_count = count, .text = format}, args);
}

void ir_fail_if(ir_builder *b, ir_node *condition, weft_status status, const char *message,
                ir_node *const *args, int count) {
    if (ir_is_int(condition, 0)) return;
    ir_open(b, false);
    ir_node **numbers = NEW_ARRAY(b->arena, ir_node *, count);
    for (int i = 0; i < count; i++) numbers[i] = ir_cast(b, WEFT_INT64, args[i]);
    ir_make_variadic(b, &(ir_node){.op = IR_FAIL, .arg_count = count, .status = status, .text = message},
                     numbers);
    ir_close_when(b, condition);
}
