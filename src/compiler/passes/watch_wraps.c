// Has a derivative check that negative indices, which count from the end, do not mislead it.
//
// overwrites.c takes two different indices for two different elements, which is wrong if they are an extent
// apart. Only the launch can show that, so a derivative watches how far such indices spread.
//
//     %1 = add k, -1     =>    %1 = add k, -1
//     %2 = load a[%1]          %2 = load a[%1]
//     store a[k], %2           store a[k], %2
//                              %3 = min 0, %1, k
//                              %4 = max 0, %1 + 1, k + 1
//                              %5 = lt %3 + extent, %4
//                              refuse %5
#include "compiler/ir/dependence.h"
#include "compiler/passes/derivative.h"

// The indices along one dimension of a memory that differ only by constants.
typedef struct watch {
    const ir_node *access; // the first of them
    int dimension;
    const index_form *index;
    bool wraps, spreads, reads, writes;
    ir_variable least, end; // the range so far, which always takes in zero
} watch;

typedef struct watch_list {
    const ir_program *program;
    LIST(watch) all;
} watch_list;

// The axis of an access, if a watch could be about it; or NULL.
static const ir_axis *watched_axis(const ir_program *program, const ir_node *access, int dimension) {
    if (!ir_is_access(access) || access->block->function != program->main) return NULL;
    const ir_location *at = ir_locate(program, access);
    const ir_axis *axis = dimension < at->ndim ? &at->axes[dimension] : NULL;
    return axis && axis->step && axis->index->count ? axis : NULL;
}

static watch *find_watch(const watch_list *watches, const ir_node *access, int dimension) {
    const ir_axis *axis = watched_axis(watches->program, access, dimension);
    FOR_EACH(w, watches->all) {
        if (axis && w->access->memory == access->memory && w->dimension == dimension &&
            forms_differ_by_constant(w->index, axis->index))
            return w;
    }
    return NULL;
}

static void note_index(arena *a, watch_list *watches, const ir_node *access, int dimension) {
    const ir_axis *axis = watched_axis(watches->program, access, dimension);
    if (!axis) return;
    if (!find_watch(watches, access, dimension))
        PUSH(a, watches->all,
             ((watch){access, dimension, axis->index, .least = {WEFT_INT64}, .end = {WEFT_INT64}}));
    watch *w = find_watch(watches, access, dimension);
    w->wraps |= axis->wraps;
    w->reads |= access->op == IR_LOAD;
    w->writes |= ir_is_write(access);
    w->spreads |= axis->index->constant != w->index->constant;
    for (int i = 0; i < axis->index->count; i++) {
        const index_term *term = &axis->index->terms[i];
        for (int k = 0; k < term->count; k++) w->spreads |= ir_induction_step(term->factors[k]) != NULL;
    }
}

static bool watch_access(cloner *c, const ir_node *n) {
    const watch_list *watches = c->pass->user;
    ir_builder *b = c->b;
    if (!ir_is_access(n)) return false;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        watch *w = find_watch(watches, n, d);
        if (!w) continue;
        ir_node *index =
            ir_cast(b, WEFT_INT64, clone_of(c, ir_step_index(watched_axis(watches->program, n, d)->step)));
        ir_node *next = ir_binary(b, IR_ADD, index, ir_int(b, WEFT_INT64, 1));
        ir_set(b, &w->least, ir_binary(b, IR_MIN, ir_get(b, &w->least), index));
        ir_set(b, &w->end, ir_binary(b, IR_MAX, ir_get(b, &w->end), next));
    }
    return false;
}

static void refuse_meeting(ir_builder *b, watch *w) {
    const ir_slot *slot = ir_slot_of(b->program, w->access->memory);
    ir_node *extent = ir_extent(b, slot, w->dimension);
    ir_node *meet =
        ir_binary(b, IR_LT, ir_binary(b, IR_ADD, ir_get(b, &w->least), extent), ir_get(b, &w->end));
    b->where = w->access->where;
    ir_make(b,
            &(ir_node){.op = IR_REFUSE,
                       .status = WEFT_GRADIENT_ERROR,
                       .memory = w->access->memory,
                       .text =
                           "the gradient needs values of this array, but a thread that writes it may have "
                           "reached one element by both a negative and a positive index; use only one kind"},
            &meet);
}

ir_program *pass_watch_wraps(arena *a, const access_summary *summary) {
    const ir_program *program = summary->program;
    watch_list watches = {program};
    for (int m = 0; m < ir_memory_count(program); m++) {
        const memory_facts *facts = &summary->facts->memories[m];
        watch_list found = {program};
        if (facts->read && facts->first_write) {
            for (int d = 0; d < WEFT_MAX_DIMS; d++) {
                FOR_EACH(access, summary->by_memory[m]) note_index(a, &found, *access, d);
            }
        }
        FOR_EACH(w, found.all) {
            if (w->wraps && w->spreads && w->reads && w->writes) PUSH(a, watches.all, *w);
        }
    }
    if (!watches.all.count) return NULL;

    ir_pass pass = {.rewrite = watch_access, .user = &watches};
    ir_pass_begin(&pass, a, program);
    ir_builder *b = ir_begin_function(pass.program);
    cloner c = ir_pass_cloner(&pass, b, program->main);
    clone_block(&c, program->main->body);
    FOR_EACH(w, watches.all) refuse_meeting(b, w);
    pass.program->main = ir_end_function(b);
    return pass.program;
}

static bool drop_idle_watch(cloner *c, const ir_node *n) {
    const kernel_facts *facts = c->pass->user;
    return n->op == IR_REFUSE && !facts->memories[n->memory].read;
}

ir_program *pass_drop_idle_watches(arena *a, const ir_program *derivative) {
    return ir_pass_run(&(ir_pass){.rewrite = drop_idle_watch, .user = analyze_access(a, derivative).facts}, a,
                       derivative);
}
