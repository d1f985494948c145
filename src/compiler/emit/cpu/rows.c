// Groups in vector code: each lane moves its adjacent words as rows of up to four, and not one by one.
#include "compiler/emit/cpu/cpu.h"
#include "compiler/emit/groups.h"

#include <inttypes.h>

void need_helper(emitter *e, const char *definition) {
    row_helpers *helpers = &cpu_of(e)->helpers;
    if (!name_map_get(&helpers->known, definition)) text_printf(&helpers->definitions, "%s\n", definition);
    name_map_set(e->arena, &helpers->known, definition, e);
}

void need_row_helper(emitter *e, const char *definition) {
    cpu_of(e)->helpers.has_rows = true;
    need_helper(e, definition);
}

// For a write: a base, and each lane's distance from it in bytes.
static const char *place_of(const emitter *e, const ir_node *n) {
    variation offset = e->variations[ir_offset(n)->id];
    if (!offset.varying)
        return arena_format(e->arena, "(char *)%s, LANE_NUMBERS * %d", lane_address(e, n),
                            (int32_t)((uint32_t)offset.lane_step * n->scale));
    return arena_format(e->arena, "(char *)%s + %" PRId64 ", %s * %u", scalar_operand(e, ir_address(n)),
                        (int64_t)n->offset_bytes, vector_operand(e, ir_offset(n)), n->scale);
}

static void emit_shared_additions(emitter *e, const access_group *group) {
    const char *type = type_name(group->members[0]->type);
    text values = {.arena = e->arena};
    for (int i = 0; i < group->count; i++)
        text_printf(&values, ", %s", vector_operand(e, ir_written_value(group->members[i])));
    need_row_helper(e, arena_format(e->arena, "DEFINE_ADD_SHARED(%s)", type));
    emit_line(e, "add_shared_%s(%s, bits%d, %d, (v%s[]){%s});", type, place_of(e, group->members[0]),
              lanes_of(e)->mask, group->count, type, text_after_comma(&values));
}

static const char *first_within(const emitter *e, const ir_node *offset, const char **out_step, int depth) {
    enum { MOST_DEPTH = 4 };
    variation v = variation_of(e, offset);
    if (!v.varying) {
        *out_step = arena_format(e->arena, "%d", v.lane_step);
        return scalar_operand(e, offset);
    }
    if ((offset->op != IR_ADD && offset->op != IR_MUL) || depth == MOST_DEPTH) return NULL;
    int side = is_uniform(variation_of(e, offset->args[0]));
    const ir_node *other = offset->args[!side];
    const char *first =
        is_uniform(variation_of(e, other)) ? first_within(e, offset->args[side], out_step, depth + 1) : NULL;
    if (!first) return NULL;
    if (offset->op == IR_MUL)
        *out_step = arena_format(e->arena, "%s * %s", *out_step, scalar_operand(e, other));
    return arena_format(e->arena, "(%s %c %s)", first, offset->op == IR_MUL ? '*' : '+',
                        scalar_operand(e, other));
}

const char *first_offset(const emitter *e, const ir_node *offset, const char **out_step) {
    return first_within(e, offset, out_step, 0);
}

// Tiles have a margin around them, from which inactive lanes can read.
static bool may_read_past(const emitter *e, const ir_node *n) {
    enum { MOST_LANES = 16 };
    variation offset = variation_of(e, ir_offset(n));
    return n->op == IR_LOAD && ir_is_in_tile(n) && !offset.varying &&
           llabs(offset.lane_step * (int64_t)n->scale) * MOST_LANES <= TILE_MARGIN_BYTES;
}

// Where all lanes are active and their rows lie at even distances: the first row and that distance. Else
// NULL.
static const char *even_place_of(const emitter *e, const ir_node *n) {
    const char *step, *first = (has_all_lanes(e) || may_read_past(e, n)) && !ir_is_atomic(n)
                                   ? first_offset(e, ir_offset(n), &step)
                                   : NULL;
    if (!first) return NULL;
    const char *address =
        is_varying(e, ir_offset(n))
            ? arena_format(e->arena, "AT(char, %s, %s, %u, %" PRId64 ")", scalar_operand(e, ir_address(n)),
                           first, n->scale, (int64_t)n->offset_bytes)
            : lane_address(e, n);
    return arena_format(e->arena, "(char *)%s, (i64)(%s) * %u", address, step, n->scale);
}

// In a kernel of a size that allows two ways to do an access, where the lanes' elements are likely to be
// neighbours: a test for that, and the first row and their distance.
static bool find_likely_place(const emitter *e, const ir_node *n, near_place *out) {
    variation offset = variation_of(e, ir_offset(n));
    if (!cpu_of(e)->inlines_helpers || ir_is_atomic(n) || (offset.varying && !follows_lanes(e, ir_offset(n))))
        return false;
    near_place near = find_near_place(e, n);
    out->test = arena_format(e->arena, "ALL_LANES(bits%d) && %s", lanes_of(e)->mask, near.test);
    out->first = arena_format(e->arena, "(char *)%s, %" PRId64, near.first,
                              (offset.varying ? 1 : offset.lane_step) * (int64_t)n->scale);
    return true;
}

static bool lie_packed(const emitter *e, const ir_node *n, int row_bytes) {
    variation offset = variation_of(e, ir_offset(n));
    if (offset.varying)
        return follows_lanes(e, ir_offset(n)) && (int)n->scale == row_bytes && !even_place_of(e, n);
    return offset.lane_step * (int64_t)n->scale == row_bytes;
}

// Defines the function that moves even rows, and returns its name.
static const char *even_helper(emitter *e, const ir_node *n, int count) {
    bool is_packed = count == 3 && lie_packed(e, n, 4 * count), reads = n->op == IR_LOAD;
    need_row_helper(e, arena_format(e->arena, "DEFINE_%s_%s_ROWS(%d)", reads ? "READ" : "STORE",
                                    is_packed ? "PACKED" : "EVEN", count));
    cpu_of(e)->helpers.has_even_rows = true;
    return arena_format(e->arena, "%s_%s_rows%d", reads ? "read" : "store", is_packed ? "packed" : "even",
                        count);
}

static const char *read_anywhere(emitter *e, const ir_node *n, const char *kind, const char *definition,
                                 int count) {
    lane_places at = places_of(e, n);
    need_row_helper(e, arena_format(e->arena, "%s(%d)", definition, count));
    return arena_format(e->arena, "read_%s%d(%s, %s & mask%d)", kind, count, at.base, at.bytes,
                        lanes_of(e)->mask);
}

static void emit_row_load(emitter *e, const ir_node *const *members, int count) {
    const ir_node *n = members[0];
    const char *even = even_place_of(e, n), *rows;
    near_place likely;
    if (even) {
        rows = arena_format(e->arena, "%s(%s)", even_helper(e, n, count), even);
    } else {
        rows = read_anywhere(e, n, "rows", "DEFINE_READ_ROWS", count);
        if (find_likely_place(e, n, &likely))
            rows = arena_format(e->arena, "%s ? %s(%s) : %s", likely.test, even_helper(e, n, count),
                                likely.first, rows);
    }
    emit_line(e, "words row%d = %s;", n->id, prefer_copied_slice(e, n, "words", rows));
    for (int i = 0; i < count; i++) {
        const char *type = type_name(members[i]->type);
        emit_line(e, "v%s v%d = (v%s)row%d.%c;", type, members[i]->id, type, n->id, 'a' + i);
    }
}

// Up to four adjacent bytes are read as one word.
static int emit_byte_row_load(emitter *e, ir_node *const *nodes, int most) {
    access_group group = find_group(e, nodes, most, 4);
    if (group.count < 2) return 0;
    ir_list others = nodes_beside(e, &group, nodes);
    emit_lanes_nodes(e, others.items, others.count);
    const ir_node *n = group.members[0];
    int size = (int)scalar_bytes(n->type), count = size * group.count;
    const char *word = read_anywhere(e, n, "bytes", "DEFINE_READ_BYTES", count);
    near_place likely;
    if (lie_packed(e, n, count) && find_likely_place(e, n, &likely))
        word = arena_format(e->arena, "%s ? read_packed_bytes%d(%s) : %s", likely.test, count, likely.first,
                            word);
    emit_line(e, "vu32 word%d = %s;", n->id, word);
    for (int i = 0; i < group.count; i++) {
        const char *type = type_name(group.members[i]->type);
        emit_line(e, "v%s v%d = WRAP_%s(word%d >> %d);", type, group.members[i]->id, type, n->id,
                  8 * size * i);
    }
    return group.span;
}

static void emit_row_write(emitter *e, const ir_node *const *members, int count) {
    const ir_node *n = members[0];
    text values = {.arena = e->arena};
    for (int i = 0; i < 4; i++)
        text_printf(&values, ", (vf32)%s", vector_operand(e, ir_written_value(members[i % count])));
    const char *type = type_name(n->type), *even = even_place_of(e, n);
    if (even) {
        emit_line(e, "%s(%s%s);", even_helper(e, n, count), even, values.chars);
        return;
    }
    near_place likely;
    if (find_likely_place(e, n, &likely))
        emit_line(e, "if (%s) %s(%s%s); else", likely.test, even_helper(e, n, count), likely.first,
                  values.chars);
    need_row_helper(e, n->op == IR_STORE ? arena_format(e->arena, "DEFINE_STORE_ROWS(%d)", count)
                                         : arena_format(e->arena, "DEFINE_ADD_ROWS(%s, %d)", type, count));
    emit_line(e, "%s%d(%s, bits%d%s);",
              n->op == IR_STORE ? "store_rows" : arena_format(e->arena, "add_%s_rows", type), count,
              place_of(e, n), lanes_of(e)->mask, values.chars);
}

// Splats add to neighbouring elements, by indices that wrapping or rounding hides that from the compiler. So
// the interior looks. This opens a branch, and returns whether it has.
static bool emit_paired_additions(emitter *e, const ir_list *additions) {
    const ir_node *first = additions->items[0];
    if (!has_all_lanes(e) || additions->count % 2 || !is_varying(e, ir_offset(first))) return false;
    text apart = {.arena = e->arena};
    for (ir_node **pair = additions->items; pair < additions->items + additions->count; pair += 2) {
        if (pair[0]->scale != 4 || pair[1]->scale != 4 || ir_offset(pair[0]) == ir_offset(pair[1]))
            return false;
        text_printf(&apart, " | (%s - %s != %d)", vector_operand(e, ir_offset(pair[1])),
                    vector_operand(e, ir_offset(pair[0])),
                    1 + (int)((int64_t)(pair[0]->offset_bytes - pair[1]->offset_bytes) / 4));
    }
    const char *type = type_name(first->type);
    need_row_helper(e, arena_format(e->arena, "DEFINE_ADD_PAIRS(%s)", type));
    emit_open(e, "if (!BITS((vb8){0}%s))", apart.chars);
    for (ir_node **pair = additions->items; pair < additions->items + additions->count; pair += 2) {
        const char *x = vector_operand(e, ir_written_value(pair[0])),
                   *y = vector_operand(e, ir_written_value(pair[1]));
        emit_line(e, "add_%s_pairs2(%s, bits0, (vf32)%s, (vf32)%s, (vf32)%s, (vf32)%s);", type,
                  place_of(e, pair[0]), x, y, x, y);
    }
    emit_else(e);
    return true;
}

// Additions of single words to one array go lane by lane, since those of a lane tend to share cache lines.
static int emit_scattered_additions(emitter *e, ir_node *const *nodes, int most) {
    const ir_node *first = nodes[0];
    ir_list additions = {0};
    int taken = 0;
    for (; taken < most && additions.count < LARGEST_GROUP; taken++) {
        ir_node *n = nodes[taken];
        if (n->op == IR_ATOMIC_ADD && ir_address(n) == ir_address(first) && n->type == first->type &&
            !e->uses[n->id] &&
            e->variations[ir_offset(n)->id].varying == e->variations[ir_offset(first)->id].varying &&
            (!taken || find_group(e, nodes + taken, most - taken, 8).count == 1))
            PUSH(e->arena, additions, n);
        else if (!ir_is_pure(n))
            break;
        else
            emit_lanes_nodes(e, nodes + taken, 1);
    }
    emit_open(e, "if (__builtin_expect(%s, 1))", unshared_flag(e, first));
    bool has_branch = emit_paired_additions(e, &additions);
    e->is_unshared = true;
    emit_per_lane(e, additions.items, additions.count);
    e->is_unshared = false;
    if (has_branch) emit_close(e);
    emit_else(e);
    FOR_EACH(n, additions) emit_shared_additions(e, &(access_group){{*n}, 1});
    emit_close(e);
    return taken;
}

int emit_rows(emitter *e, ir_node *const *nodes, int most) {
    if (scalar_bytes(nodes[0]->type) < 4) return emit_byte_row_load(e, nodes, most);
    access_group group = find_group(e, nodes, most, 4 * LARGEST_GROUP);
    bool adds = nodes[0]->op == IR_ATOMIC_ADD;
    if (group.count < 2 && adds) return emit_scattered_additions(e, nodes, most);
    if (group.count < 2 && (nodes[0]->op != IR_LOAD || !even_place_of(e, nodes[0]))) return 0;
    ir_list others = nodes_beside(e, &group, nodes);
    emit_lanes_nodes(e, others.items, others.count);
    if (adds) emit_open(e, "if (__builtin_expect(%s, 1))", unshared_flag(e, nodes[0]));
    for (int done = 0, count; done < group.count; done += count) {
        count = group.count - done == 5 ? 3 : (int)min_i64(group.count - done, 4);
        (nodes[0]->op == IR_LOAD ? emit_row_load : emit_row_write)(e, group.members + done, count);
    }
    if (adds) {
        emit_else(e);
        emit_shared_additions(e, &group);
        emit_close(e);
    }
    return group.span;
}
