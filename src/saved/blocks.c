// Finds the memory that a graph may reach, and what is known of the types in it.
#include "runtime/arrays/held.h"
#include "runtime/arrays/typed_uses.h"
#include "runtime/objects/object.h"
#include "saved/loaded.h"
#include "saved/saving.h"

typedef struct survey {
    saving *s;
    LIST(block) pieces; // one for each buffer
    LIST(const typed_array *) typed;
    pointer_map *seen;          // buffers and keepers
    pointer_map *typed_by_hash; // some of `typed`
} survey;

// ---- Collecting from visitors, through which nothing may be thrown

typedef struct collection {
    void **items;
    size_t count, capacity;
    void (*release)(void *item); // optional
} collection;

static void free_collection(void *context) {
    collection *c = context;
    for (size_t i = 0; c->release && i < c->count; i++) c->release(c->items[i]);
    free(c->items);
}

static collection *new_collection(saving *s, void (*release)(void *item)) {
    collection *c = NEW(&s->arena, collection);
    c->release = release;
    arena_defer(&s->arena, free_collection, c);
    return c;
}

static weft_status collect(collection *c, void *item) {
    if (c->count == c->capacity) {
        void **grown = realloc(c->items, (2 * c->capacity + 8) * sizeof *grown);
        if (!grown) return OUT_OF_MEMORY();
        c->items = grown;
        c->capacity = 2 * c->capacity + 8;
    }
    c->items[c->count++] = item;
    return WEFT_OK;
}

static bool fails_to_collect(void *c, void *item) { return collect(c, item) != WEFT_OK; }

static const collection *list_kept(saving *s, keeper *k, const kept_kind *kind) {
    collection *c = new_collection(s, NULL);
    if (keeper_find(k, kind, fails_to_collect, c)) arena_throw(&s->arena, WEFT_OUT_OF_MEMORY);
    return c;
}

static weft_status collect_object(void *c, object *o) {
    WEFT_TRY(collect(c, o));
    object_retain(o);
    return WEFT_OK;
}

static weft_status collect_array(void *c, weft_array *array) {
    WEFT_TRY(collect(c, array));
    weft_array_retain(array);
    return WEFT_OK;
}

static void release_array(void *array) { weft_array_release(array); }
static void clear_map(void *map) { pointer_map_clear(map, NULL); }

// ---- Buffers and arrays

static bool is_new(survey *v, void *item) {
    if (pointer_map_get(v->seen, (uintptr_t)item)) return false;
    arena_check(&v->s->arena, pointer_map_set(v->seen, (uintptr_t)item, item));
    return true;
}

static void add_buffer(survey *v, buffer *b) {
    if (!b->size_bytes || b->image || !is_new(v, b)) return;
    block piece = {b->low, b->low + b->size_bytes, .is_temporary = b->is_reusable};
    if (b->device != v->s->device)
        piece.obstacle = arena_format(&v->s->arena, "an array on %s, and the graph is on %s",
                                      b->device->info.alias, v->s->device->info.alias);
    PUSH(&v->s->arena, v->pieces, piece);
}

static uintptr_t place_key(const view *v) {
    return hash_mix(hash_mix(0, (uintptr_t)v->data), (uint64_t)v->element_bytes);
}

// False if it is known already.
static bool add_typed(survey *v, const weft_type *type, const view *elements) {
    arena *a = &v->s->arena;
    uintptr_t key = hash_mix(place_key(elements), (uintptr_t)type);
    for (int d = 0; d < elements->ndim; d++)
        key = hash_mix(hash_mix(key, (uint64_t)elements->shape[d]), (uint64_t)elements->strides_bytes[d]);
    const typed_array *known = pointer_map_get(v->typed_by_hash, key);
    if (known && known->type == type && views_equal(&known->view, elements)) return false;
    typed_array *added = arena_copy(a, &(typed_array){type, *elements}, sizeof *added);
    PUSH(a, v->typed, added);
    arena_check(a, pointer_map_set(v->typed_by_hash, key, added));

    // Of two types in one place, one with arrays decides.
    known = pointer_map_get(&v->s->typed_by_place, place_key(elements));
    if (!known || !known->type->array_count)
        arena_check(a, pointer_map_set(&v->s->typed_by_place, place_key(elements), added));
    return true;
}

// A struct array may describe other arrays now than it did during the capture.
static void add_array(survey *v, const weft_array *array) {
    if (!array || !array->info.size) return;
    add_buffer(v, array->buffer);
    add_array(v, array->grad);
    if (!type_may_hold_addresses(array->info.type) || !add_typed(v, array->info.type, &array->view)) return;
    collection *held = new_collection(v->s, release_array);
    arena_check(&v->s->arena, held_visit(array, collect_array, held));
    for (size_t i = 0; i < held->count; i++) add_array(v, held->items[i]);
}

static void add_typed_use(survey *v, const typed_use *use) {
    weft_array *array;
    arena_check(&v->s->arena, array_in_buffer(use->buffer, use->type, &use->view, &array));
    arena_defer(&v->s->arena, release_array, array);
    add_array(v, array);
}

// ---- Objects

static void release_memories(void *memories) {
    for (int i = 0; i < OBJECT_MEMORIES; i++) weft_array_release(((weft_array **)memories)[i]);
}

static void add_object(survey *v, object *o) {
    arena *a = &v->s->arena;
    weft_array **memories = NEW_ARRAY(a, weft_array *, OBJECT_MEMORIES);
    arena_defer(a, release_memories, memories);
    object_memories(o, memories);
    for (int i = 0; i < OBJECT_MEMORIES; i++) add_array(v, memories[i]);
    arena_check(a, pointer_map_set(&v->s->objects_by_tag, object_tag(o->kind->name, o->variant), o));
    if (device_is_gpu(o->device) && same_text(o->kind->name, "Texture"))
        PUSH(a, v->pieces, ((block){o->id, o->id + DESCRIPTOR_BYTES, .obstacle = "a texture on a GPU"}));
}

// An array may have been given the id of any of them since the capture.
static void add_live_objects(survey *v) {
    collection *objects = new_collection(v->s, kept_object.release);
    arena_check(&v->s->arena, objects_visit(v->s->device, 0, collect_object, objects));
    for (size_t i = 0; i < objects->count; i++) add_object(v, objects->items[i]);
}

// ---- Graphs

static void add_readers(saving *s, keeper *k) {
    const collection *checks = list_kept(s, k, &kept_check);
    for (size_t i = 0; i < checks->count; i++) {
        weft_array *record;
        record_reader *read = reader_of_check(checks->items[i], &record);
        if (read == report_divergence)
            PUSH(&s->arena, s->divergences, record->info.data);
        else if (read)
            refuse_to_save(s, "it has the derivative of a solver, which the host checks after each launch");
    }
}

static void add_graph(survey *v, const device_graph *graph, int depth);

static void add_list(survey *v, const command_list *list, int depth) {
    if (depth > MOST_NESTED_LISTS && list->first) refuse_nesting(v->s);
    for (const listed_command *item = list->first; item; item = item->next) {
        const device_command *c = &item->command;
        if (c->kind == COMMAND_GRAPH) add_graph(v, c->graph, depth + 1);
        if (c->kind == COMMAND_CONDITIONAL) {
            add_list(v, c->conditional.body, depth + 1);
            add_list(v, c->conditional.otherwise, depth + 1);
        }
        if (c->kind != COMMAND_LAUNCH) continue;
        const kernel_facts *facts = c->launch->facts;
        v->s->has_snippets |= facts->has_snippets;
        for (uint32_t i = 0; i < facts->object_use_count; i++)
            v->s->has_stored_ids |= !facts->object_uses[i].offset_bytes;
    }
}

static void add_graph(survey *v, const device_graph *graph, int depth) {
    saving *s = v->s;
    if (!is_new(v, graph->keeper)) return;
    if (loaded_graph_of(graph->keeper))
        refuse_to_save(s, "it is, or launches, a graph that was loaded from a file");
    add_readers(s, graph->keeper);
    const collection *kept = list_kept(s, graph->keeper, &kept_buffer);
    for (size_t i = 0; i < kept->count; i++) add_buffer(v, kept->items[i]);
    kept = list_kept(s, graph->keeper, &kept_typed_use);
    for (size_t i = 0; i < kept->count; i++) add_typed_use(v, kept->items[i]);
    kept = list_kept(s, graph->keeper, &kept_object);
    for (size_t i = 0; i < kept->count; i++) {
        const object *o = kept->items[i];
        const weft_array *named;
        for (size_t position = 0; (named = pointer_map_next(&o->replayed, &position));) add_array(v, named);
    }
    add_list(v, &graph->commands, depth);
}

// ---- Blocks

static int by_address(const void *x, const void *y) {
    uintptr_t a = ((const block *)x)->low, b = ((const block *)y)->low;
    return (a > b) - (a < b);
}

static void merge_pieces(survey *v) {
    saving *s = v->s;
    if (v->pieces.count) qsort(v->pieces.items, (size_t)v->pieces.count, sizeof(block), by_address);
    FOR_EACH(piece, v->pieces) {
        block *last = s->blocks.count ? &s->blocks.items[s->blocks.count - 1] : NULL;
        if (!last || piece->low >= last->high) {
            PUSH(&s->arena, s->blocks, *piece);
            continue;
        }
        if (piece->high > last->high) last->high = piece->high;
        if (piece->obstacle) last->obstacle = piece->obstacle;
        last->is_temporary |= piece->is_temporary;
    }
}

void find_blocks(saving *s, const device_graph *graph, const weft_graph_save_desc *desc) {
    survey v = {s, .seen = NEW(&s->arena, pointer_map), .typed_by_hash = NEW(&s->arena, pointer_map)};
    arena_defer(&s->arena, clear_map, v.seen);
    arena_defer(&s->arena, clear_map, v.typed_by_hash);
    add_graph(&v, graph, 1);
    for (int i = 0; i < desc->param_count; i++) add_array(&v, desc->params[i].array);
    add_live_objects(&v);
    merge_pieces(&v);
    FOR_EACH(typed, v.typed) {
        block *b = block_at(s, (uintptr_t)(*typed)->view.data);
        if (b) PUSH(&s->arena, b->typed, *typed);
    }
}

block *block_at(const saving *s, uintptr_t address) {
    int below = 0; // the number of blocks that start at or before it
    for (int end = s->blocks.count; below < end;) {
        int middle = below + (end - below) / 2;
        if (s->blocks.items[middle].low <= address)
            below = middle + 1;
        else
            end = middle;
    }
    return below && address <= s->blocks.items[below - 1].high ? &s->blocks.items[below - 1] : NULL;
}

const weft_type *type_at(const saving *s, const view *v) {
    const typed_array *typed = pointer_map_get(&s->typed_by_place, place_key(v));
    return typed && typed->view.data == v->data && typed->view.element_bytes == v->element_bytes ? typed->type
                                                                                                 : NULL;
}
