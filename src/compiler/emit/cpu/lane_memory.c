// Loads and stores of whole vectors, and gathers.
#include "compiler/emit/cpu/cpu.h"

#include <inttypes.h>

// Lane 0 of a clamped index, with the scalar tests under which no lane is clamped or wrapped; or NULL.
static const char *unclamped(const emitter *e, const ir_node *n, text *tests, int depth) {
    if (!is_varying(e, n)) return variation_of(e, n).lane_step == 1 ? scalar_operand(e, n) : NULL;
    if (depth > 6 || n->type != WEFT_INT32) return NULL;
    bool wraps = n->op == IR_SELECT && n->args[0]->op == IR_LT && n->args[0]->args[0] == n->args[2];
    if (!wraps && n->op != IR_ADD && n->op != IR_MIN && n->op != IR_MAX) return NULL;
    const ir_node *pair = wraps ? n->args[0] : n;
    int side = !wraps && is_uniform(variation_of(e, pair->args[0]));
    const char *inner = is_uniform(variation_of(e, pair->args[!side]))
                            ? unclamped(e, pair->args[side], tests, depth + 1)
                            : NULL;
    if (!inner) return NULL;
    const char *other = scalar_operand(e, pair->args[!side]);
    if (n->op == IR_ADD) return arena_format(e->arena, "(%s + %s)", inner, other);
    if (n->op == IR_MIN)
        text_printf(tests, " && (i64)%s + (LANES - 1) <= %s", inner, other);
    else
        text_printf(tests, " && %s >= %s && %s <= 0x7fffffff - LANES", inner, other, inner);
    return inner;
}

// Whether a store of whole registers fills an array that the kernel does not otherwise use.
static bool is_streamed(const emitter *e, const ir_node *n) {
    if (!lanes_of(e)->interior) return false;
    const memory_facts *facts = &e->facts->memories[n->memory];
    return facts->exclusive && !facts->read && !facts->updated &&
           (int)scalar_bytes(n->type) * lanes_of(e)->count == e->options.target->vector_bytes;
}

void emit_vector_access(emitter *e, ir_node *const *item, lane_form form) {
    lane_state *lanes = lanes_of(e);
    const ir_node *n = *item;
    const char *type = type_name(n->type), *offsets = vector_operand(e, ir_offset(n)),
               *base = scalar_operand(e, ir_address(n));
    size_t size = scalar_bytes(n->type);
    if (n->op == IR_SUM) {
        emit_line(e, "%s += BLEND(%s, mask%d, %s, (v%s){0});", sum_variable(e, n), type, lanes->mask,
                  vector_operand(e, ir_written_value(n)), type);
        return;
    }
    text tests = {.arena = e->arena};
    const char *start = form == FORM_LIKELY_NEAR ? unclamped(e, ir_offset(n), &tests, 0) : NULL;
    const char *first =
        form == FORM_VECTOR
            ? lane_address(e, n)
            : arena_format(e->arena, "AT(%s, %s, %s%s, %u, %" PRId64 ")", type, base, start ? start : offsets,
                           start ? "" : "[0]", n->scale, (int64_t)n->offset_bytes);
    // A thread goes down a column of its log, a cache line a step. The next threads need the line beside it.
    if (n->memory > 0 && n->memory == e->program->signature->log_memory && form == FORM_VECTOR)
        emit_line(e, "__builtin_prefetch((const char *)%s + 64, 0, 2);", first);
    bool is_full = has_all_lanes(e);
    const char *loaded =
        is_full ? arena_format(e->arena, "LOAD_ALL(%s, %s)", type, first)
                : arena_format(e->arena, "(v%s)LOAD%zu(%s, mask%d)", type, size, first, lanes->mask);
    const char *near =
        start ? arena_format(e->arena, "__builtin_expect(1%s, 1)", tests.length ? tests.chars : "")
        : form == FORM_LIKELY_NEAR ? arena_format(e->arena, "CONSECUTIVE(%s, mask%d)", offsets, lanes->mask)
                                   : "1";
    if (n->op == IR_LOAD) {
        const char *gathered = arena_format(e->arena, "(v%s)GATHER%zu(%s, %s * %u + %d, mask%d)", type, size,
                                            base, offsets, n->scale, (int)n->offset_bytes, lanes->mask);
        if (ir_is_in_object(n)) { // which may have more bytes than an int32 counts
            gathered = arena_format(e->arena, "(v%s)GATHER_WORDS(%s + %d, %s, mask%d)", type, base,
                                    (int)n->offset_bytes, offsets, lanes->mask);
        }
        if (form == FORM_LIKELY_NEAR)
            emit_line(e, "v%s v%d = %s ? %s : %s;", type, n->id, near, loaded, gathered);
        else
            emit_line(e, "v%s v%d = %s;", type, n->id, form == FORM_VECTOR ? loaded : gathered);
        return;
    }
    bool adds = n->op == IR_ATOMIC_ADD, is_sure = form == FORM_VECTOR && !adds;
    if (is_sure && is_full && is_streamed(e, n)) {
        emit_line(e, "STREAM(%s, %s, %s, stream_bits);", type, first, vector_operand(e, ir_written_value(n)));
        cpu_of(e)->streams = true;
        return;
    }
    if (!is_sure) emit_open(e, "if (%s && %s)", adds ? unshared_flag(e, n) : "1", near);
    emit_line(e, "STORE(%s, %zu, %s, %s%s%s, mask%d, bits%d);", type, size, first, adds ? loaded : "",
              adds ? " + " : "", vector_operand(e, ir_written_value(n)), lanes->mask, lanes->mask);
    if (is_sure) return;
    emit_else(e);
    emit_per_lane(e, item, 1);
    emit_close(e);
}

void emit_vector_local(emitter *e, const ir_node *n) {
    const char *type = type_name(n->type);
    if (n->op == IR_LOCAL) {
        emit_line(e, "v%s v%d[%" PRIu64 "];", type, n->id, n->length);
        return;
    }
    const char *slot = expand(e, "%0[%1]", n, scalar_operand);
    if (n->op == IR_LOCAL_GET)
        emit_line(e, "v%s v%d = %s;", type, n->id, slot);
    else
        emit_line(e, "%s = BLEND(%s, mask%d, %s, %s);", slot, type, lanes_of(e)->mask,
                  vector_operand(e, n->args[2]), slot);
}
