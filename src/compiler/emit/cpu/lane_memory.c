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
    if (!lanes_of(e)->interior || e->options.target->has_neon) return false;
    const memory_facts *facts = &e->facts->memories[n->memory];
    return facts->exclusive && !facts->read && !facts->updated &&
           (int)scalar_bytes(n->type) * lanes_of(e)->count == e->options.target->vector_bytes;
}

lane_places places_of(const emitter *e, const ir_node *n) {
    const char *offsets = vector_operand(e, ir_offset(n));
    if (is_in_world_tile(e, n))
        return (lane_places){"tiles", arena_format(e->arena, "(%s * LANES + LANE_NUMBERS * %zu)",
                                                   tile_offset(e, n, offsets), scalar_bytes(n->type))};
    return (lane_places){arena_format(e->arena, "(char *)%s", scalar_operand(e, ir_address(n))),
                         arena_format(e->arena, "(%s * %u + %d)", offsets, n->scale, (int)n->offset_bytes)};
}

near_place find_near_place(const emitter *e, const ir_node *n) {
    if (!is_varying(e, ir_offset(n))) return (near_place){lane_address(e, n), "1"};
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
    return (near_place){first, test};
}

// A load extends one or two bytes with zeros.
static const char *as_loaded(const emitter *e, const ir_node *n, const char *bits) {
    if (n->type == WEFT_BOOL) return arena_format(e->arena, "(%s != 0)", bits);
    bool extends_sign = scalar_bytes(n->type) < 4 && scalar_is_signed(n->type);
    return arena_format(e->arena, extends_sign ? "WRAP_%s(%s)" : "(v%s)%s", type_name(n->type), bits);
}

// Tiles have a margin around them.
static const char *vector_load(const emitter *e, const ir_node *n, const char *first) {
    size_t size = scalar_bytes(n->type);
    int mask = lanes_of(e)->mask;
    if ((has_all_lanes(e) || ir_is_in_tile(n)) && size >= 4)
        return arena_format(e->arena, "LOAD_ALL(%s, %s)", type_name(n->type), first);
    return as_loaded(e, n, arena_format(e->arena, "LOAD%zu(%s, mask%d, bits%d)", size, first, mask, mask));
}

static const char *gather(emitter *e, const ir_node *n) {
    static const char *const by_size[] = {[1] = "u8", [2] = "u16", [4] = "f32", [8] = "f64"};
    const char *type = by_size[scalar_bytes(n->type)];
    int mask = lanes_of(e)->mask;
    if (ir_is_in_object(n)) { // which may have more bytes than an int32 counts
        need_helper(e, "DEFINE_GATHER(gather_words, f32, 4)");
        return as_loaded(e, n,
                         arena_format(e->arena, "gather_words((char *)%s, (%s + %d) & mask%d)",
                                      scalar_operand(e, ir_address(n)), vector_operand(e, ir_offset(n)),
                                      (int)n->offset_bytes / 4, mask));
    }
    lane_places at = places_of(e, n);
    need_helper(e, arena_format(e->arena, "DEFINE_GATHER(gather_%s, %s, 1)", type, type));
    return as_loaded(e, n,
                     arena_format(e->arena, "gather_%s(%s, %s & mask%d)", type, at.base, at.bytes, mask));
}

// No other lane or thread has a part in it, so inactive lanes may load and store what they have.
static void emit_world_tile_access(emitter *e, const ir_node *n) {
    const char *type = type_name(n->type),
               *place = arena_format(e->arena, "IN_TILE(%s, %s)", type,
                                     tile_offset(e, n, scalar_operand(e, ir_offset(n))));
    if (n->op == IR_LOAD) {
        emit_line(e, "v%s v%d = %s;", type, n->id, place);
        return;
    }
    const char *value = vector_operand(e, ir_written_value(n));
    if (n->op == IR_ATOMIC_ADD) value = arena_format(e->arena, "%s + %s", place, value);
    if (lanes_of(e)->mask)
        emit_line(e, "%s = BLEND(%s, mask%d, %s, %s);", place, type, lanes_of(e)->mask, value, place);
    else
        emit_line(e, "%s = %s;", place, value);
}

static void emit_vector_write(emitter *e, ir_node *const *item, lane_form form, near_place place) {
    const ir_node *n = *item;
    const char *type = type_name(n->type), *value = vector_operand(e, ir_written_value(n));
    if (n->type == WEFT_BOOL) value = arena_format(e->arena, "-%s", value);
    bool adds = n->op == IR_ATOMIC_ADD, is_sure = form == FORM_VECTOR && !adds;
    if (is_sure && has_all_lanes(e) && is_streamed(e, n)) {
        emit_line(e, "STREAM(%s, %s, %s, stream_bits);", type, place.first, value);
        cpu_of(e)->streams = true;
        return;
    }
    if (adds) value = arena_format(e->arena, "%s + %s", vector_load(e, n, place.first), value);
    if (!is_sure) emit_open(e, "if (%s && %s)", adds ? unshared_flag(e, n) : "1", place.test);
    int mask = lanes_of(e)->mask;
    emit_line(e, "STORE%s(%s, %zu, %s, %s, mask%d, bits%d);", scalar_bytes(n->type) < 4 ? "_NARROW" : "",
              type, scalar_bytes(n->type), place.first, value, mask, mask);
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
    if (form == FORM_SCATTERED && n->op == IR_LOAD) {
        emit_line(e, "v%s v%d = %s;", type, n->id,
                  prefer_copied_slice(e, n, declared_type(e, n), gather(e, n)));
        return;
    }
    if (form == FORM_SCATTERED) {
        lane_places at = places_of(e, n);
        emit_line(e, "scatter_words(%s, %s, (vf32)%s, bits%d);", at.base, at.bytes,
                  vector_operand(e, ir_written_value(n)), lanes_of(e)->mask);
        return;
    }
    if (is_in_world_tile(e, n)) {
        emit_world_tile_access(e, n);
        return;
    }
    near_place place = find_near_place(e, n);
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
