// The statements that CUDA has a form of its own for: loops, the work of a block, and samples of textures.
#include "compiler/emit/cuda/cuda.h"
#include "compiler/ir/tiles.h"

// ---- Loops

// A branch back costs as much as several operations.
static bool is_worth_unrolling(const ir_block *body) {
    enum { MOST_COST = 24 };
    int cost = 0;
    FOR_EACH(node, body->nodes)
        cost += ir_is_pure(*node) || (*node)->op == IR_LOAD ? ir_ops[(*node)->op].cost : MOST_COST;
    return cost < MOST_COST;
}

static void emit_unrolling(emitter *e, const ir_node *loop) {
    if (loop->flags & FLAG_UNROLLED)
        emit_line(e, "#pragma unroll");
    else if (is_worth_unrolling(loop->body))
        emit_line(e, "#pragma unroll 4");
    else if (e->program->block_dim)
        emit_line(e, "#pragma unroll 1"); // NVRTC would unroll all loops over a lane's tiles, for minutes
}

// The branch that ends a loop's body, if it only works out `b` for the condition `a and b`. Given a way out
// for each, a GPU's compiler sees that `while k > 0 and ...` has few trips.
static const ir_node *first_of_two_tests(const ir_block *body) {
    const ir_node *condition = ir_loop_condition(body), *both[2];
    if (condition->op != IR_RESULT || !ir_split_conjunction(condition, both)) return NULL;
    const ir_node *branch = condition->owner;
    bool is_last = body->nodes.count && body->nodes.items[body->nodes.count - 1] == branch;
    if (!is_last || branch->else_block->nodes.count) return NULL;
    for (int i = 0; i < body->params.count; i++) {
        if (body->yields.items[i]->owner == branch) return NULL;
    }
    return branch;
}

static void emit_loop(emitter *e, const ir_node *loop) {
    const ir_block *body = loop->body;
    emit_loop_variables(e, loop);
    emit_unrolling(e, loop);
    emit_loop_open(e, loop);
    const ir_node *test = e->parts ? NULL : first_of_two_tests(body);
    if (test) {
        int before_test = body->nodes.count - 1;
        emit_scalar_nodes(e, body->nodes.items, before_test);
        emit_open(e, "if (!%s)", scalar_operand(e, ir_condition(test)));
        assign_results(e, loop, body->yields.items);
        emit_line(e, "break;");
        emit_close(e);
        emit_scalar_nodes(e, body->nodes.items + before_test, 1);
    } else {
        emit_scalar_block(e, body);
    }
    emit_loop_close(e, loop);
}

// ---- Blocks

// A private tile has the type of its scalars, so that a compiler can keep those in registers.
static void declare_private(emitter *e, const ir_node *tile) {
    const weft_type *element = tile_element(tile);
    int64_t count =
        (int64_t)tile_page_stride(e->program, tile) / e->program->block_dim * tile->details->page_count;
    emit_line(e, "alignas(%zu) %s tile%d[%lld];", element->alignment_bytes,
              type_is_numeric(element) ? type_name(element->scalar) : "u8", tile->id,
              (long long)count *
                  (type_is_numeric(element) ? type_leaf_count(element) : (long long)element->size_bytes));
}

// When a lane has failed, the others end at the next barrier.
static void emit_barrier(emitter *e) {
    if (e->facts->can_fail)
        emit_line(e, "if (__syncthreads_or(*(volatile i64 *)%s != 0)) return;", failure_record(e));
    else
        emit_line(e, "__syncthreads();");
}

static void emit_across(emitter *e, const ir_node *n) {
    if (e->facts->can_fail) emit_barrier(e);
    emit_line(e, "%s v%d = across(%s, fold_%s());", type_name(n->type), n->id, scalar_operand(e, n->args[0]),
              ir_ops[n->fold].name);
}

// ---- Textures. prelude_texture.cuh has the functions.

static void emit_sample(emitter *e, const ir_node *n) {
    text list = {.arena = e->arena};
    for (int i = 0; i < n->arg_count; i++) text_printf(&list, ", %s", scalar_operand(e, n->args[i]));
    emit_line(e, "float4 channels%d = %s(%s);", n->id,
              e->variations[n->args[0]->id].differs ? "sample_apart" : "sample", text_after_comma(&list));
    FOR_EACH(result, n->results)
        emit_line(e, "f32 v%d = channels%d.%c;", (*result)->id, n->id, "xyzw"[(*result)->position]);
}

// ---- Numbers

static bool emit_rough(emitter *e, const ir_node *n) {
    if (n->type != WEFT_FLOAT32) return false;
    emit_line(e, "f32 v%d = %s(%s);", n->id, ir_ops[n->op].name, scalar_operand(e, n->args[0]));
    return true;
}

bool emit_cuda_node(emitter *e, const ir_node *n) {
    switch (n->op) {
    case IR_ROUGH_ROOT:
    case IR_ROUGH_INVERSE_ROOT: return emit_rough(e, n);
    case IR_LOOP: emit_loop(e, n); return true;
    case IR_BARRIER: emit_barrier(e); return true;
    case IR_ACROSS: emit_across(e, n); return true;
    case IR_PRODUCT: emit_cuda_product(e, n); return true;
    case IR_SAMPLE: emit_sample(e, n); return true;
    case IR_ATOMIC_ADD:
        if (!goes_to_cells(e, n)) return emit_draw(e, n);
        emit_update_of_cells(e, n);
        return true;
    case IR_TILE:
        if (n->details->place.is_private) declare_private(e, n);
        return true;
    default: return false;
    }
}
