// Sums that are recorded, so that threads can run side by side and still add up in their order.
//
// Scalar code records each addition as it comes. Vector code, which has none in a loop, fills one record with
// all additions of its lanes. The function `apply_sums` goes through that lane by lane.
#include "compiler/emit/cpu/cpu.h"

enum { MOST_SUMS_IN_LANES = 512, MOST_UNROLLED_SUMS = 8 };

static bool is_recorded(const emitter *e, const ir_node *n) {
    return e->facts->records_sums && n->op == IR_ATOMIC_ADD && n->memory != UNKNOWN_MEMORY &&
           !e->facts->memories[n->memory].exclusive;
}

static ir_list find_sums(const emitter *e) {
    ir_list nodes = ir_flatten_program(e->arena, e->program), sums = {0};
    FOR_EACH(n, nodes) {
        if (is_recorded(e, *n)) PUSH(e->arena, sums, *n);
    }
    return sums;
}

bool records_allow_lanes(const emitter *e) {
    ir_list sums = find_sums(e);
    FOR_EACH(n, sums) {
        if ((*n)->block->function != e->program->main || ir_outermost_loop(*n) ||
            ir_address(*n)->op != IR_MEMORY)
            return false;
    }
    return sums.count <= MOST_SUMS_IN_LANES && !is_split(e, e->program->main);
}

static const char *records_of(const emitter *e) {
    return arena_format(e->arena, "((sum_records *)ARG(u64, %zu))", offsetof(launch_grid, records));
}

// The additions to the components of one element share its place, which the first of them records.
static const ir_node *leader_of(const ir_list *sums, const ir_node *n) {
    for (ir_node *const *first = sums->items;; first++) {
        if ((*first)->block == n->block && ir_offset(*first) == ir_offset(n)) return *first;
    }
}

bool emit_recorded_sum(emitter *e, const ir_node *n) {
    if (!is_recorded(e, n)) return false;
    if (lanes_of(e)->count == 1) {
        emit_line(e, "RECORD_SUM(%s, %s, %d, %s, %s);", records_of(e), type_name(n->type), n->type,
                  scalar_address(e, n), scalar_operand(e, ir_written_value(n)));
        return true;
    }
    if (leader_of(&cpu_of(e)->recorded_sums, n) == n) {
        emit_line(e, "record->active%d = bits%d;", n->id, lanes_of(e)->mask);
        emit_line(e, "record->offset%d = %s;", n->id, vector_operand(e, ir_offset(n)));
    }
    emit_line(e, "record->value%d = %s;", n->id, vector_operand(e, ir_written_value(n)));
    return true;
}

void emit_vector_record(emitter *e) {
    const ir_list *sums = &cpu_of(e)->recorded_sums;
    emit_line(e, "vector_record *record = new_record(%s, sizeof *record);", records_of(e));
    FOR_EACH(n, *sums) {
        if (leader_of(sums, *n) == *n) emit_line(e, "record->active%d = 0;", (*n)->id);
    }
}

void emit_records_opening(emitter *e) { emit_line(e, "%s->apply = apply_sums;", records_of(e)); }

// ---- Applying

static void emit_scalar_application(emitter *e, const ir_list *sums) {
    bool has_type[WEFT_SCALAR_COUNT] = {0};
    FOR_EACH(n, *sums) has_type[(*n)->type] = true;
    emit_open(e, "for (const one_sum *sum = (void *)first; sum < (const one_sum *)end; sum++)");
    for (int type = 0; type < WEFT_SCALAR_COUNT; type++) {
        const char *name = type_name(type);
        if (has_type[type])
            emit_line(e, "if (sum->type == %d) *(%s *)sum->address += sum->as_%s;", type, name, name);
    }
    emit_close(e);
}

// The widest vector has 64 bytes.
static void emit_record_type(emitter *e, const ir_list *sums) {
    enum { VECTOR_BYTES = 64 };
    emit_open(e, "typedef struct vector_record");
    FOR_EACH(n, *sums) {
        if (leader_of(sums, *n) == *n) emit_line(e, "vi32 offset%d;", (*n)->id);
        emit_line(e, "v%s value%d;", type_name((*n)->type), (*n)->id);
        e->facts->record_bytes += (size_t)(1 + (leader_of(sums, *n) == *n)) * VECTOR_BYTES + sizeof(uint32_t);
    }
    FOR_EACH(n, *sums) {
        if (leader_of(sums, *n) == *n) emit_line(e, "u32 active%d;", (*n)->id);
    }
    e->facts->record_bytes = (uint32_t)round_up(e->facts->record_bytes + 1, VECTOR_BYTES);
    e->indent--;
    emit_line(e, "} vector_record;");
}

static void emit_vector_application(emitter *e, const ir_list *sums) {
    bool descends = e->facts->descends;
    FOR_EACH(n, *sums)
        emit_line(e, "u64 memory%d = MEMORY(%zu);", (*n)->id, ir_address_offset(e->program, (*n)->memory));
    emit_open(
        e, descends
               ? "for (const vector_record *record = (void *)end; record-- > (const vector_record *)first;)"
               : "for (const vector_record *record = (void *)first; record < (const vector_record *)end; "
                 "record++)");
    if (sums->count <= MOST_UNROLLED_SUMS) emit_line(e, "#pragma GCC unroll 16");
    emit_open(e, descends ? "for (int lane = LANES - 1; lane >= 0; lane--)"
                          : "for (int lane = 0; lane < LANES; lane++)");
    for (int i = 0; i < sums->count;) {
        const ir_node *leader = leader_of(sums, sums->items[i]);
        emit_open(e, "if (__builtin_expect(record->active%d >> lane & 1, 1))", leader->id);
        emit_line(e, "i32 offset = record->offset%d[lane];", leader->id);
        for (int first = i; i < sums->count && leader_of(sums, sums->items[i]) == leader; i++) {
            const ir_node *n = sums->items[i];
            const ir_node *base = n->memory == sums->items[first]->memory ? sums->items[first] : n;
            emit_line(e, "*AT(%s, memory%d, offset, %u, %d) += record->value%d[lane];", type_name(n->type),
                      base->id, n->scale, (int)n->offset_bytes, n->id);
        }
        emit_close(e);
    }
    emit_close(e);
    emit_close(e);
}

void emit_apply_function(emitter *e) {
    const ir_list *sums = &cpu_of(e)->recorded_sums;
    cpu_of(e)->recorded_sums = find_sums(e);
    if (lanes_of(e)->count > 1) emit_record_type(e, sums);
    emit_open(e, "FUNCTION void apply_sums(ARGUMENTS, const char *first, const char *end)");
    (lanes_of(e)->count > 1 ? emit_vector_application : emit_scalar_application)(e, sums);
    emit_close(e);
}
