// Where each lane has a world: copies of the worlds' slices of an array, with a vector for each word.
//
// A kernel that goes through all pairs of a world's bodies reads each position many times, and each time by a
// gather. From a copy that is a plain load. The slices of the lanes are copied before their first item, if
// they are short and likely to be read as often as they have words.
#include "compiler/emit/cpu/cpu.h"

enum { MOST_COPIED_ARRAYS = 4, MOST_WORDS = 1024, VECTOR_BYTES = 64 };

// Its offset is the world's index times the slice, plus what is the same in all lanes.
bool may_read_copied_slice(const emitter *e, const ir_node *n) {
    if (!cpu_of(e)->across_worlds || n->op != IR_LOAD || n->memory == UNKNOWN_MEMORY ||
        e->function != e->program->main || e->parts)
        return false;
    const memory_facts *facts = &e->facts->memories[n->memory];
    const weft_type *array = ir_slot_of(e->program, n->memory)->type;
    const char *step;
    return facts->is_by_world && !facts->stored && !facts->updated && array->ndim > 1 &&
           scalar_bytes(n->type) == 4 && n->scale == array->element->size_bytes && n->scale % 4 == 0 &&
           n->offset_bytes % 4 == 0 && is_varying(e, ir_offset(n)) && first_offset(e, ir_offset(n), &step);
}

static bool is_copied(const emitter *e, int memory) {
    FOR_EACH(copied, cpu_of(e)->copied_memories) {
        if (*copied == memory) return true;
    }
    return false;
}

// The one that is read most, of those that are not copied yet; or UNKNOWN_MEMORY.
static int choose_memory(const emitter *e, const ir_list *nodes) {
    int best = UNKNOWN_MEMORY;
    FOR_EACH(item, *nodes) {
        const ir_node *n = *item;
        if (!may_read_copied_slice(e, n) || is_copied(e, n->memory) || is_staged(e, n)) continue;
        if (best == UNKNOWN_MEMORY ||
            e->facts->memories[n->memory].load_count > e->facts->memories[best].load_count)
            best = n->memory;
    }
    return best;
}

static void emit_copy(emitter *e, int m) {
    const ir_slot *slot = ir_slot_of(e->program, m);
    size_t extent_offset = slot->offset_bytes + array_slot_bytes(0);
    text words = {.arena = e->arena};
    text_printf(&words, "%zu", slot->type->element->size_bytes / 4);
    for (int d = 1; d < slot->type->ndim; d++)
        text_printf(&words, " * (u64)ARG(i64, %zu)", slot->offset_bytes + array_slot_bytes(d));
    emit_line(e, "u64 slice_words%d = %s;", m, words.chars);
    emit_line(e, "vf32 *slices%d = 0;", m);
    // This runs ahead of the kernel's own tests, so the array may lack these worlds, or a gradient.
    const char *exists = arena_format(e->arena, "MEMORY(%zu) && tid0 < ARG(i64, %zu)",
                                      ir_address_offset(e->program, m), extent_offset);
    emit_open(e, "if (slice_words%d >= 4 && slice_words%d <= LESSER(%d, world_items * %u) && %s)", m, m,
              MOST_WORDS, e->facts->memories[m].load_count, exists);
    emit_line(e, "vi32 worlds = tid0 + LANE_NUMBERS;");
    emit_line(e, "slices%d = (vf32 *)(tiles + %u);", m, e->facts->tile_bytes);
    emit_line(e,
              "read_long_rows((char *)MEMORY(%zu), worlds * (i32)slice_words%d * 4, mask0 & (worlds < "
              "(i32)ARG(i64, %zu)), slices%d, slice_words%d);",
              ir_address_offset(e->program, m), m, extent_offset, m, m);
    emit_close(e);
    need_row_helper(e, "DEFINE_READ_ROWS(4)");
    need_row_helper(e, "DEFINE_READ_LONG_ROWS");
    e->facts->tile_bytes += MOST_WORDS * VECTOR_BYTES;
}

void emit_slice_copies(emitter *e) {
    ir_list nodes = ir_flatten(e->arena, e->program->main);
    for (int m; cpu_of(e)->copied_memories.count < MOST_COPIED_ARRAYS &&
                (m = choose_memory(e, &nodes)) != UNKNOWN_MEMORY;) {
        PUSH(e->arena, cpu_of(e)->copied_memories, m);
        emit_copy(e, m);
    }
}

const char *prefer_copied_slice(const emitter *e, const ir_node *n, const char *type, const char *otherwise) {
    if (!may_read_copied_slice(e, n) || !is_copied(e, n->memory)) return otherwise;
    const char *step;
    int m = n->memory;
    return arena_format(
        e->arena, "(slices%d ? *(%s *)(slices%d + (%s * %u + %d - tid0 * (i32)slice_words%d)) : %s)", m, type,
        m, first_offset(e, ir_offset(n), &step), n->scale / 4, (int)n->offset_bytes / 4, m, otherwise);
}
