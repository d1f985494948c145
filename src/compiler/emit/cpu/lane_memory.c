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

// Where the lanes' elements lie, if they are side by side.
typedef struct vector_place {
    const char *first; // the element of lane 0
    const char *test;  // whether they are
} vector_place;

static vector_place find_place(const emitter *e, const ir_node *n, lane_form form) {
    if (form == FORM_VECTOR) return (vector_place){lane_address(e, n), "1"};
    text tests = {.arena = e->arena};
    const char *start = unclamped(e, ir_offset(n), &tests, 0), *test;
    if (start) {
        test = arena_format(e->arena, "__builtin_expect(1%s, 1)", text_chars(&tests));
    } else {
        const char *offsets = vector_operand(e, ir_offset(n));
        start = arena_format(e->arena, "%s[0]", offsets);
        test = arena_format(e->arena, "CONSECUTIVE(%s, mask%d)", offsets, lanes_of(e)->mask);
    }
    const char *first =
        arena_format(e->arena, "AT(%s, %s, %s, %u, %" PRId64 ")", type_name(n->type),
                     scalar_operand(e, ir_address(n)), start, n->scale, (int64_t)n->offset_bytes);
    return (vector_place){first, test};
}

static const char *vector_load(const emitter *e, const ir_node *n, const char *first) {
    const char *type = type_name(n->type);
    if (has_all_lanes(e)) return arena_format(e->arena, "LOAD_ALL(%s, %s)", type, first);
    return arena_format(e->arena, "(v%s)LOAD%zu(%s, mask%d)", type, scalar_bytes(n->type), first,
                        lanes_of(e)->mask);
}

static const char *gather(const emitter *e, const ir_node *n) {
    const char *type = type_name(n->type), *base = scalar_operand(e, ir_address(n)),
               *offsets = vector_operand(e, ir_offset(n));
    int mask = lanes_of(e)->mask;
    if (ir_is_in_object(n)) // which may have more bytes than an int32 counts
        return arena_format(e->arena, "(v%s)GATHER_WORDS(%s + %d, %s, mask%d)", type, base,
                            (int)n->offset_bytes, offsets, mask);
    return arena_format(e->arena, "(v%s)GATHER%zu(%s, %s * %u + %d, mask%d)", type, scalar_bytes(n->type),
                        base, offsets, n->scale, (int)n->offset_bytes, mask);
}

static void emit_vector_write(emitter *e, ir_node *const *item, lane_form form, vector_place place) {
    const ir_node *n = *item;
    const char *type = type_name(n->type), *value = vector_operand(e, ir_written_value(n));
    bool adds = n->op == IR_ATOMIC_ADD, is_sure = form == FORM_VECTOR && !adds;
    if (is_sure && has_all_lanes(e) && is_streamed(e, n)) {
        emit_line(e, "STREAM(%s, %s, %s, stream_bits);", type, place.first, value);
        cpu_of(e)->streams = true;
        return;
    }
    if (adds) value = arena_format(e->arena, "%s + %s", vector_load(e, n, place.first), value);
    if (!is_sure) emit_open(e, "if (%s && %s)", adds ? unshared_flag(e, n) : "1", place.test);
    int mask = lanes_of(e)->mask;
    emit_line(e, "STORE(%s, %zu, %s, %s, mask%d, bits%d);", type, scalar_bytes(n->type), place.first, value,
              mask, mask);
    if (is_sure) return;
    emit_else(e);
    emit_per_lane(e, item, 1);
    emit_close(e);
}

void emit_vector_access(emitter *e, ir_node *const *item, lane_form form) {
    const ir_node *n = *item;
    const char *type = type_name(n->type);
    if (n->op == IR_SUM) {
        emit_line(e, "%s += BLEND(%s, mask%d, %s, (v%s){0});", sum_variable(e, n), type, lanes_of(e)->mask,
                  vector_operand(e, ir_written_value(n)), type);
        return;
    }
    if (form == FORM_GATHER) {
        emit_line(e, "v%s v%d = %s;", type, n->id, gather(e, n));
        return;
    }
    vector_place place = find_place(e, n, form);
    // A thread goes down a column of its log, a cache line a step. The next threads need the line beside it.
    if (n->memory > 0 && n->memory == e->program->signature->log_memory && form == FORM_VECTOR)
        emit_line(e, "__builtin_prefetch((const char *)%s + 64, 0, 2);", place.first);
    if (n->op != IR_LOAD)
        emit_vector_write(e, item, form, place);
    else if (form == FORM_VECTOR)
        emit_line(e, "v%s v%d = %s;", type, n->id, vector_load(e, n, place.first));
    else
        emit_line(e, "v%s v%d = %s ? %s : %s;", type, n->id, place.test, vector_load(e, n, place.first),
                  gather(e, n));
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
