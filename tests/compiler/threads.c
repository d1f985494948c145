// The proof that threads keep apart, against brute force. A kernel of two dimensions stores twice to `m` in a
// loop, by random indices and under a random condition, and each launch's worlds are compared with the stores
// that collide.
#include "compiler/passes/passes.h"
#include "ir_text.h"

enum { KERNELS = 6000, LAUNCHES = 12, LARGEST_EXTENT = 6, MOST_STORES = 4096 };

typedef struct drawing {
    arena *arena;
    uint64_t state;
} drawing;

static const char *pick(drawing *d, const char *const *choices, size_t count) {
    return choices[draw(&d->state, 0, (int)count - 1)];
}

static const char *draw_uniform(drawing *d) {
    static const char *const uniforms[] = {"1",  "2",    "3",    "4",          "6",         "-1",
                                           "-3", "size", "size", "mul size 2", "add size 1"};
    return pick(d, uniforms, COUNT_OF(uniforms));
}

static const char *draw_digit(drawing *d) {
    static const char *const bases[] = {"tid 0",       "tid 0",          "tid 1", "tid 1",
                                        "add tid 0 1", "sub tid 1 size", "%k"};
    static const char *const operations[] = {"div", "rem", "div", "rem", "min", "max", "and", "shr"};
    const char *digit = pick(d, bases, COUNT_OF(bases));
    while (!draw(&d->state, 0, 2)) {
        const char *y = draw_uniform(d), *both = arena_format(d->arena, "%s %s", digit, y);
        if (draw(&d->state, 0, 4))
            digit = arena_format(d->arena, "%s %s", pick(d, operations, COUNT_OF(operations)), both);
        else // rounded down
            digit = arena_format(d->arena, "sub div %s select and ne rem %s 0 ne lt rem %s 0 lt %s 0 1 0",
                                 both, both, both, y);
    }
    return digit;
}

static const char *draw_index(drawing *d) {
    const char *index = draw_digit(d);
    for (int count = draw(&d->state, 0, 2); count; count--) {
        const char *term = draw(&d->state, 0, 3) ? draw_digit(d) : "1";
        index = arena_format(d->arena, "add mul %s %s %s", index, draw_uniform(d), term);
    }
    return index;
}

static const char *draw_kernel(drawing *d) {
    static const char *const conditions[] = {"lt size 100",      "lt size 100", "lt 0 tid 0",
                                             "le tid 1 size",    "eq tid 0 1",  "not eq tid 1 0",
                                             "not lt tid 0 size"};
    static const char *const firsts[] = {"0", "0", "tid 0", "mul tid 1 size"};
    const char *row = draw_index(d), *column = draw_index(d), *first = pick(d, firsts, COUNT_OF(firsts));
    if (!draw(&d->state, 0, 7)) {
        const char *tid = draw(&d->state, 0, 1) ? "tid 0" : "add tid 1 size", *width = draw_uniform(d);
        row = arena_format(d->arena, "div %s %s", tid, width);
        column = arena_format(d->arena, "rem %s %s", tid, draw(&d->state, 0, 3) ? width : draw_uniform(d));
    }
    const char *other =
        draw(&d->state, 0, 1) ? column : arena_format(d->arena, "add %s %s", column, draw_uniform(d));
    const char *condition = pick(d, conditions, COUNT_OF(conditions)),
               *step = draw(&d->state, 0, 2) ? "1" : "add size 1";
    return arena_format(
        d->arena,
        "kernel { %%x = cast float32 add tid 0 tid 1 if %s { loop ( %%k %s ) { store m [ %s , %s ] %%x"
        " store m [ %s , %s ] %%x %%next = add %%k %s yield %%next lt %%next add %s %s } } { } }",
        condition, first, row, column, row, other, step, first, draw_uniform(d));
}

// ---- Brute force

typedef struct store {
    int tids[2];
    int64_t indices[2];
} store;

typedef struct trace {
    const char *arguments;
    uint64_t *values;
    int tids[2];
    store stores[MOST_STORES];
    int count;
} trace;

static void run_block(trace *t, const ir_block *block) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        uint64_t operands[4] = {0}, *value = &t->values[n->id];
        for (int i = 0; i < n->arg_count; i++) operands[i] = t->values[n->args[i]->id];
        if (n->op == IR_IF) run_block(t, n->blocks[!operands[0]]);
        for (bool goes_on = n->op == IR_LOOP; goes_on;) {
            t->values[n->blocks[0]->params.items[0]->id] = operands[0];
            run_block(t, n->blocks[0]);
            operands[0] = t->values[n->blocks[0]->yields.items[0]->id];
            goes_on = t->values[ir_loop_condition(n->blocks[0])->id];
        }
        if (n->op == IR_STORE) {
            const ir_node *column = n->args[0], *row = column->args[0];
            t->stores[t->count++] =
                (store){{t->tids[0], t->tids[1]},
                        {(int64_t)t->values[row->args[1]->id], (int64_t)t->values[column->args[1]->id]}};
        }
        if (n->op == IR_CONST) *value = n->bits;
        if (n->op == IR_TID) *value = (uint64_t)t->tids[n->dimension];
        if (n->op == IR_ARG) *value = scalar_read(n->type, t->arguments + n->offset_bytes);
        if (n->arg_count && ir_is_pure(n) && n->op != IR_INDEX)
            *value = ir_evaluate(n->op, n->type, n->args[n->arg_count - 1]->type, operands);
    }
}

// Gives `m` the least extents that its indices allow, so that negative ones meet others. Returns the
// dimensions of the launch in which no two threads that collide differ.
static unsigned find_worlds(trace *t, array_slot *slot) {
    for (int d = 0; d < 2; d++) {
        int64_t extent = 1;
        for (store *s = t->stores; s < t->stores + t->count; s++)
            extent = max_i64(extent, s->indices[d] < 0 ? -s->indices[d] : s->indices[d] + 1);
        for (store *s = t->stores; s < t->stores + t->count; s++)
            s->indices[d] += s->indices[d] < 0 ? extent : 0;
        slot->dims[d].extent = extent;
    }
    unsigned worlds = ALL_DIMENSIONS;
    for (const store *x = t->stores; x < t->stores + t->count; x++) {
        for (const store *y = t->stores; y < x; y++) {
            for (int d = 0; d < 2 && x->indices[0] == y->indices[0] && x->indices[1] == y->indices[1]; d++)
                worlds &= ~((unsigned)(x->tids[d] != y->tids[d]) << d);
        }
    }
    return worlds;
}

// Returns how many dimensions were proven.
static int check_launch(drawing *d, const ir_program *program, const kernel_facts *facts,
                        const char *source) {
    char *arguments = arena_alloc(d->arena, program->signature->size_bytes);
    launch_grid *grid = (launch_grid *)arguments;
    int size = draw(&d->state, 0, LARGEST_EXTENT + 2);
    memcpy(arguments + program->signature->values_offset_bytes, &size, sizeof size);
    for (int i = 0; i < 2; i++) grid->extent[i] = (uint32_t)draw(&d->state, 2, LARGEST_EXTENT);
    static trace t;
    t.arguments = arguments;
    t.values = NEW_ARRAY(d->arena, uint64_t, program->node_count);
    t.count = 0;
    for (t.tids[0] = 0; t.tids[0] < (int)grid->extent[0]; t.tids[0]++) {
        for (t.tids[1] = 0; t.tids[1] < (int)grid->extent[1]; t.tids[1]++) run_block(&t, program->main->body);
    }
    unsigned actual =
        find_worlds(&t, (array_slot *)(arguments + program->signature->slots.items[2].offset_bytes));
    uint64_t values[MOST_LAUNCH_STEPS];
    ir_run_steps(facts, facts->threads.step_count, arguments, values);
    unsigned proven = (unsigned)(values[facts->threads.worlds] | values[facts->threads.unordered]);
    if (proven & ~actual)
        arena_throw(d->arena,
                    FAIL(WEFT_INTERNAL, "worlds %u are wrong for %u x %u threads and size %d in: %s", proven,
                         grid->extent[0], grid->extent[1], size, source));
    return __builtin_popcount(proven & 3);
}

void test_threads(void *context) {
    arena *a = context;
    drawing d = {.state = 1};
    int proven = 0;
    for (int i = 0; i < KERNELS; i++) {
        arena own = {.catcher = a->catcher};
        d.arena = &own;
        const char *source = draw_kernel(&d);
        ir_program *read = read_ir(&own, source);
        read->tid_rank = 2;
        const ir_program *program = pass_drop_wraps(&own, read);
        access_summary summary = analyze_access(&own, program);
        const kernel_facts *facts =
            add_thread_facts(analyze_threads(&own, &own, &summary, false), summary.facts, NULL);
        for (int k = 0; k < LAUNCHES; k++) proven += check_launch(&d, program, facts, source);
        arena_free(&own);
    }
    if (proven < KERNELS * LAUNCHES / 4)
        arena_throw(a, FAIL(WEFT_INTERNAL, "only %d dimensions were proven", proven));
}
