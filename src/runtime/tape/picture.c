// Draws a tape in Graphviz's DOT language: a node for each step and for each array, and an edge for each use.
#include "runtime/tape/tape.h"

typedef struct array_node {
    const char *label;
    const weft_array *array;
    bool is_given, is_marked, is_written;
} array_node;

typedef struct listed_label {
    const weft_array_label *label;
    const struct listed_label *next;
} listed_label;

typedef struct edge {
    int step, node;
    bool writes;
} edge;

typedef struct picture {
    arena arena;
    const weft_tape *tape;
    const weft_picture_desc *desc;
    text out;
    LIST(const entry *) steps;
    LIST(array_node) nodes;
    LIST(edge) edges;
    name_map node_numbers; // by the array's address and shape; each is its index plus one
    name_map labels;       // likewise, to the first of a list of listed_label
} picture;

// One use of an array by a step.
typedef struct use {
    const weft_array *array;
    const char *name;
    bool reads, writes;
} use;

static int use_count(const entry *e) {
    if (e->launch) return slot_count(e->launch);
    if (e->callback) return e->callback->array_count;
    return e->dest ? 2 : 0; // the source and the destination
}

static use use_of(const entry *e, int i) {
    if (e->callback) return (use){e->callback->arrays[i], "array", true, true};
    if (!e->launch) return i ? (use){e->dest, "dest", false, true} : (use){e->source, "src", true, false};
    const memory_facts *facts = slot_facts(e->launch, i);
    return (use){e->launch->slots[i].values, e->launch->kernel->signature->slots.items[i].name, facts->read,
                 facts->first_write != 0};
}

static const char *step_name(const entry *e) {
    if (e->launch) return e->launch->kernel->function.name;
    if (e->kind == ENTRY_ROUTINE) return ((const routine_desc *)e->callback->user)->name;
    if (e->kind == ENTRY_GRAPH) return "graph";
    if (e->kind == ENTRY_CONDITIONAL) return "conditional";
    if (e->kind == ENTRY_LOOP) return "checkpointed loop";
    if (e->callback) return "callback";
    return e->source ? "copy" : "fill";
}

static void put_label(picture *p, const char *chars) {
    text_put(&p->out, "label=\"");
    for (; *chars; chars++) {
        if (strchr("\n\"\\", *chars)) text_put(&p->out, "\\");
        text_printf(&p->out, "%c", *chars == '\n' ? 'n' : *chars);
    }
    text_put(&p->out, "\"");
}

// ---- Arrays

static const char *key_of(picture *p, const weft_array *array) {
    return arena_format(&p->arena, "%p %s", array->info.data,
                        describe_shape(array->info.ndim, array->info.shape).chars);
}

static void list_labels(picture *p) {
    for (int i = p->desc->label_count - 1; i >= 0; i--) {
        const weft_array_label *label = &p->desc->labels[i];
        if (!label->array) continue;
        const char *key = key_of(p, label->array);
        listed_label *listed = NEW(&p->arena, listed_label);
        *listed = (listed_label){label, name_map_get(&p->labels, key)};
        name_map_set(&p->arena, &p->labels, key, listed);
    }
}

static int node_of(picture *p, use u) {
    const char *key = key_of(p, u.array);
    int number = (int)(intptr_t)name_map_get(&p->node_numbers, key);
    if (!number) {
        PUSH(&p->arena, p->nodes, ((array_node){u.name, u.array}));
        number = p->nodes.count;
        name_map_set(&p->arena, &p->node_numbers, key, (void *)(intptr_t)number);
    }
    array_node *node = &p->nodes.items[number - 1];
    if (p->desc->prefers_long_names && !node->is_given && strlen(u.name) > strlen(node->label))
        node->label = u.name;
    node->is_written |= u.writes;
    for (const listed_label *listed = name_map_get(&p->labels, key); listed; listed = listed->next) {
        const weft_array_label *label = listed->label;
        if (!views_equal(&label->array->view, &u.array->view)) continue;
        node->is_marked |= label->is_marked;
        node->is_given |= label->text != NULL;
        if (label->text) node->label = label->text;
    }
    return number - 1;
}

// ---- Steps

static void draw_step(picture *p, int index) {
    const entry *e = p->steps.items[index];
    text_printf(&p->out, "step%d [shape=box style=filled fillcolor=lightyellow ", index);
    put_label(p, step_name(e));
    text_put(&p->out, "]\n");
    for (int i = 0; i < use_count(e); i++) {
        use u = use_of(e, i);
        if (u.array && u.reads) PUSH(&p->arena, p->edges, ((edge){index, node_of(p, u), false}));
        if (u.array && u.writes) PUSH(&p->arena, p->edges, ((edge){index, node_of(p, u), true}));
    }
}

// The arrays that only a repeat uses share the nodes of the step that is drawn for it.
static void merge_step(picture *p, const entry *drawn, const entry *repeat) {
    for (int i = 0; i < use_count(drawn); i++) {
        use first = use_of(drawn, i), again = use_of(repeat, i);
        const char *key = first.array && again.array ? key_of(p, again.array) : NULL;
        if (key && !name_map_get(&p->node_numbers, key))
            name_map_set(&p->arena, &p->node_numbers, key, (void *)(intptr_t)(node_of(p, first) + 1));
    }
}

static bool is_alike(const entry *a, const entry *b) {
    if (a->kind != b->kind || use_count(a) != use_count(b)) return false;
    if (a->kind == ENTRY_SCOPE) return a->name && b->name ? same_text(a->name, b->name) : a->name == b->name;
    return same_text(step_name(a), step_name(b));
}

// How often the steps from `first` repeat, at the period that covers the most. A period holds whole scopes.
static int find_repeats(const picture *p, int first, int end, int *out_period) {
    enum { LONGEST_PERIOD = 256 };
    const entry *const *steps = p->steps.items + first;
    int best = *out_period = 1;
    for (int period = 1, depth = 0;
         !p->desc->keeps_repeats && period <= min_i64((end - first) / 2, LONGEST_PERIOD); period++) {
        if (steps[period - 1]->kind == ENTRY_SCOPE) depth += steps[period - 1]->name ? 1 : -1;
        if (depth < 0) break;
        int length = period;
        while (!depth && first + length < end && is_alike(steps[length - period], steps[length])) length++;
        if (length / period < 2 || length / period * period <= best * *out_period) continue;
        best = length / period;
        *out_period = period;
    }
    return best;
}

static void open_cluster(picture *p, const char *label) {
    text_printf(&p->out, "subgraph cluster%zu {\n", p->out.length);
    put_label(p, label);
    text_put(&p->out, "\n");
}

static void draw_steps(picture *p, int first, int end) {
    for (int i = first, period, repeats; i < end; i += period * repeats) {
        repeats = find_repeats(p, i, end, &period);
        const entry *const *steps = p->steps.items + i;
        if (repeats > 1) {
            open_cluster(p, arena_format(&p->arena, "repeated %dx", repeats));
            draw_steps(p, i, i + period);
            for (int k = period; k < period * repeats; k++) merge_step(p, steps[k % period], steps[k]);
        } else if (steps[0]->kind != ENTRY_SCOPE) {
            draw_step(p, i);
        } else if (steps[0]->name) {
            open_cluster(p, steps[0]->name);
        }
        if (repeats > 1 || (steps[0]->kind == ENTRY_SCOPE && !steps[0]->name)) text_put(&p->out, "}\n");
    }
}

static void draw(void *context) {
    picture *p = context;
    const weft_picture_desc *desc = p->desc;
    list_labels(p);
    FOR_EACH(e, p->tape->entries) {
        if (e->kind != ENTRY_SAVED && !e->hidden && !(e->kind == ENTRY_SCOPE && desc->ignores_scopes))
            PUSH(&p->arena, p->steps, e);
    }
    text_printf(&p->out, "digraph tape {\nrankdir=%s\n", desc->direction ? desc->direction : "LR");
    draw_steps(p, 0, p->steps.count);
    for (int i = 0; !desc->ignores_scopes && i < p->tape->scope_depth; i++) text_put(&p->out, "}\n");

    bool *is_hidden = NEW_ARRAY(&p->arena, bool, p->nodes.count);
    for (int i = 0; i < p->nodes.count; i++) {
        const array_node *node = &p->nodes.items[i];
        const weft_array_info *info = &node->array->info;
        is_hidden[i] = desc->hides_inputs && !node->is_written && !node->is_marked;
        if (is_hidden[i]) continue;
        const char *colour = node->array->grad ? "palegreen" : "lightgrey";
        text_printf(&p->out, "array%d [style=filled fillcolor=%s ", i, node->is_marked ? "orange" : colour);
        put_label(p, arena_format(&p->arena, "%s\n%s %s", node->label, info->type->name,
                                  describe_shape(info->ndim, info->shape).chars));
        text_put(&p->out, "]\n");
    }
    FOR_EACH(e, p->edges) {
        if (is_hidden[e->node]) continue;
        if (e->writes)
            text_printf(&p->out, "step%d -> array%d\n", e->step, e->node);
        else
            text_printf(&p->out, "array%d -> step%d\n", e->node, e->step);
    }
    text_put(&p->out, "}\n");
}

weft_status weft_tape_picture(const weft_tape *tape, const weft_picture_desc *desc, char **out) {
    REQUIRE(out);
    *out = NULL;
    CLAIM((weft_tape *)tape);
    picture p = {.tape = tape, .desc = desc ? desc : &(const weft_picture_desc){0}, .out.arena = &p.arena};
    REQUIRE(p.desc->labels || p.desc->label_count <= 0);
    const char *direction = p.desc->direction;
    if (direction && (strlen(direction) != 2 || strchr(direction, ' ') || !strstr("LR RL TB BT", direction)))
        return FAIL(WEFT_INVALID_ARGUMENT, "expected LR, RL, TB or BT as the direction, but found '%s'",
                    direction);
    weft_status status = arena_catch(&p.arena, draw, &p);
    if (status == WEFT_OK) *out = strdup(p.out.chars);
    arena_free(&p.arena);
    return status == WEFT_OK && !*out ? OUT_OF_MEMORY() : status;
}
