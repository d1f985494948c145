// Constant bounds, against brute force: random integers in a counted loop, under a random condition.
#include "ir_text.h"

enum { KERNELS = 20000 };

static const char *draw_number(arena *a, uint64_t *state) {
    static const char *const rare[] = {"2147483647", "-2147483648", "1073741824", "size"};
    return draw(state, 0, 7) ? arena_format(a, "%d", draw(state, -6, 9))
                             : rare[draw(state, 0, COUNT_OF(rare) - 1)];
}

static const char *draw_value(arena *a, uint64_t *state, int depth) {
    static const char *const operations[] = {
        "add", "add", "sub", "mul", "min", "max", "and", "rem", "select lt size 0"};
    if (!depth || !draw(state, 0, 2)) return "%k";
    const char *operation = operations[draw(state, 0, COUNT_OF(operations) - 1)],
               *x = draw_value(a, state, depth - 1);
    return arena_format(a, "%s %s %s", operation, x, draw(state, 0, 3) ? draw_number(a, state) : "%k");
}

// Returns whether every value that is stored lies within its bounds. It stops an endless loop.
static bool run_block(const ir_block *block, uint64_t *values, int size, int *bounded) {
    enum { MOST_TRIPS = 40 };
    bool holds = true;
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        uint64_t operands[4] = {0};
        for (int i = 0; i < n->arg_count; i++) operands[i] = values[n->args[i]->id];
        if (n->op == IR_IF) holds &= run_block(n->blocks[!operands[0]], values, size, bounded);
        for (int trip = 0; n->op == IR_LOOP && trip < MOST_TRIPS; trip++) {
            values[n->blocks[0]->params.items[0]->id] = operands[0];
            holds &= run_block(n->blocks[0], values, size, bounded);
            operands[0] = values[n->blocks[0]->yields.items[0]->id];
            if (!values[ir_loop_condition(n->blocks[0])->id]) break;
        }
        if (n->op == IR_STORE) {
            ir_bounds bounds = ir_bounds_at(n->args[2], block);
            holds &= bounds.least <= (int64_t)operands[2] && (int64_t)operands[2] <= bounds.most;
            *bounded += bounds.most - bounds.least < MOST_TRIPS;
        }
        if (n->op == IR_CONST || n->op == IR_ARG)
            values[n->id] = n->op == IR_CONST ? n->bits : (uint64_t)size;
        if (n->arg_count && ir_is_pure(n) && n->op != IR_INDEX)
            values[n->id] = ir_evaluate(n->op, n->type, n->args[n->arg_count - 1]->type, operands);
    }
    return holds;
}

void test_bounds(void *context) {
    arena *a = context;
    uint64_t state = 1;
    int bounded = 0;
    for (int i = 0; i < KERNELS; i++) {
        arena own = {.catcher = a->catcher};
        const char *first = draw_number(&own, &state), *end = draw_number(&own, &state),
                   *step = draw_number(&own, &state), *value = draw_value(&own, &state, 3),
                   *sides[] = {draw_value(&own, &state, 1), draw_number(&own, &state)};
        int side = draw(&state, 0, 1), falls = draw(&state, 0, 1);
        const char *source = arena_format(&own,
                                          "kernel { loop ( %%k %s ) { if %s %s %s { store n [ 0 ] %s } { } "
                                          "%%next = add %%k %s yield %%next lt %s %s } }",
                                          first, i % 2 ? "lt" : "le", sides[side], sides[!side], value, step,
                                          falls ? end : "%next", falls ? "%next" : end);
        const ir_program *program = read_ir(&own, source);
        if (!run_block(program->main->body, NEW_ARRAY(&own, uint64_t, program->node_count),
                       draw(&state, -5, 5), &bounded))
            arena_throw(a, FAIL(WEFT_INTERNAL, "a value leaves its bounds in: %s", source));
        arena_free(&own);
    }
    if (bounded < KERNELS / 4)
        arena_throw(a, FAIL(WEFT_INTERNAL, "only %d values had close bounds", bounded));
}
