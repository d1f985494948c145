// Finds the arrays that have a slice for each world.
//
//     %1 = load a[tid 0, j]       a: by world
//     %2 = load list[tid 0]
//     store b[%2, j], %1          b: by the list, which is the kernel's world list
//
// Unlike a proof that threads keep apart, this says which elements a world has, and so holds from one launch
// to the next.
#include "compiler/passes/threads.h"

typedef struct world_search {
    const ir_program *program;
    const ir_list *calls;
    const ir_node **origins; // by number, of parameters
} world_search;

// The value itself, or for a function's parameter what all calls pass for it, if they agree.
static const ir_node *origin_of(const world_search *s, const ir_node *value) {
    return s->origins[ir_number(value)] ? s->origins[ir_number(value)] : value;
}

static void find_origins(const world_search *s, const ir_function *function) {
    const ir_list *calls = &s->calls[function->id];
    if (!calls->count) return;
    FOR_EACH(param, function->body->params) {
        const ir_node *origin = origin_of(s, ir_passed(calls->items[0], *param));
        FOR_EACH(call, *calls) origin = origin_of(s, ir_passed(*call, *param)) == origin ? origin : NULL;
        s->origins[ir_number(*param)] = origin;
    }
}

// The one value that is the first index of an access, or NULL.
static const ir_node *first_index(const world_search *s, const ir_node *access) {
    if (access->memory == UNKNOWN_MEMORY || ir_is_exposure(access)) return NULL;
    const ir_location *at = ir_locate(s->program, access);
    if (!at->ndim) return NULL;
    const index_form *form = at->axes[0].index;
    bool is_one_value =
        !form->constant && form->count == 1 && form->terms->scale == 1 && form->terms->count == 1;
    return is_one_value ? origin_of(s, form->terms->factors[0]) : NULL;
}

static bool is_first_tid(const ir_node *index) {
    return index && index->op == IR_TID && index->dimension == 0;
}

// The memory that the index is read from, at the first thread index; or UNKNOWN_MEMORY.
static int list_of(const world_search *s, const kernel_facts *facts, const ir_node *index) {
    if (!index || index->op != IR_LOAD || !is_first_tid(first_index(s, index))) return UNKNOWN_MEMORY;
    const weft_type *array = ir_slot_of(s->program, index->memory)->type;
    bool is_list = array->ndim == 1 && array->element == weft_type_scalar(WEFT_INT32);
    return is_list && !facts->memories[index->memory].first_write ? index->memory : UNKNOWN_MEMORY;
}

int find_world_slices(arena *a, const access_summary *summary) {
    const ir_program *program = summary->program;
    kernel_facts *facts = summary->facts;
    world_search s = {program, ir_find_calls(a, program), NEW_ARRAY(a, const ir_node *, program->node_count)};
    for (int id = program->functions.count - 1; id >= 0; id--) find_origins(&s, program->functions.items[id]);

    int list = UNKNOWN_MEMORY;
    FOR_EACH(access, summary->accesses) {
        if (ir_is_write(*access) && list == UNKNOWN_MEMORY)
            list = list_of(&s, facts, first_index(&s, *access));
    }
    for (uint32_t m = 0; m < facts->memory_count; m++) {
        memory_facts *memory = &facts->memories[m];
        memory->is_by_world = summary->by_memory[m].count;
        memory->is_by_list = summary->by_memory[m].count && list != UNKNOWN_MEMORY;
        FOR_EACH(access, summary->by_memory[m]) {
            const ir_node *index = first_index(&s, *access);
            memory->is_by_world &= is_first_tid(index);
            memory->is_by_list &= list_of(&s, facts, index) == list;
        }
    }
    return list;
}
