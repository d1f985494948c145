// The objects whose ids a launch passes: checking them, and keeping them alive.
#include "runtime/launches/objects.h"
#include "runtime/arrays/held.h"
#include "runtime/objects/object.h"

#include <inttypes.h>

typedef struct listed_object {
    object *object;
    weft_array *memories[OBJECT_MEMORIES];
} listed_object;

// It does not change once a command has it.
typedef struct object_list {
    refcount references;
    size_t count, capacity;
    listed_object items[];
} object_list;

object_list *object_list_retain(object_list *list) {
    if (list) refcount_retain(&list->references);
    return list;
}

static void release_memories(weft_array *const *memories) {
    for (int i = 0; i < OBJECT_MEMORIES; i++) weft_array_release(memories[i]);
}

void object_list_release(object_list *list) {
    if (!list || !refcount_release(&list->references)) return;
    for (size_t i = 0; i < list->count; i++) {
        object_release(list->items[i].object);
        release_memories(list->items[i].memories);
    }
    free(list);
}

static weft_status add_object(void *context, object *o) {
    object_list **list = context;
    size_t count = *list ? (*list)->count : 0;
    if (!*list || count == (*list)->capacity) {
        object_list *grown = realloc(*list, sizeof *grown + (2 * count + 1) * sizeof(listed_object));
        if (!grown) return OUT_OF_MEMORY();
        *grown = (object_list){1, count, 2 * count + 1};
        *list = grown;
    }
    WEFT_TRY(object_refresh(o));
    listed_object *item = &(*list)->items[(*list)->count++];
    item->object = object_retain(o);
    object_memories(o, item->memories);
    return WEFT_OK;
}

// ---- Checks

static const char *parameter_at(const weft_kernel *kernel, uint32_t offset_bytes) {
    const char *name = "";
    for (int i = 0; i < kernel->function.parameter_count; i++) {
        uint32_t start = kernel->signature->value_offsets[i];
        if (start && start <= offset_bytes) name = kernel->function.parameters[i].name;
    }
    return name;
}

// An argument that goes to builtins of several kinds may be any of them.
static weft_status check_object(const weft_command *c, const kernel_facts *facts, const object_use *use,
                                uint64_t id, const object *o, const object_kind *former) {
    bool fits = false;
    for (uint32_t i = 0; o && i < facts->object_use_count; i++) {
        const object_use *other = &facts->object_uses[i];
        // Of one kind, a use that names a variant decides.
        bool yields = tag_kind(other->tag) == tag_kind(use->tag) && tag_has_variant(use->tag) &&
                      !tag_has_variant(other->tag);
        fits |= other->offset_bytes == use->offset_bytes && !yields && object_fits(o, other->tag);
    }
    if (fits && o->device == c->device) return WEFT_OK;
    const char *name = parameter_at(c->kernel, use->offset_bytes),
               *expected = kernel_object_name(c->kernel, use->tag);
    if (fits)
        return fail_argument(c, WEFT_MISMATCH, name,
                             "expected a %s on %s, where the kernel is launched, but it is on %s",
                             o->kind->name, c->device->info.alias, o->device->info.alias);
    if (o)
        return fail_argument(c, WEFT_MISMATCH, name, "expected the id of a %s, but found that of a %s%s%s",
                             expected, o->kind->name, o->variant ? " of " : "", o->variant ? o->variant : "");
    if (former)
        return fail_argument(c, WEFT_MISMATCH, name,
                             "this is the id of a %s that has been destroyed; keep the object itself, not "
                             "only its id",
                             former->name);
    return fail_argument(c, WEFT_MISMATCH, name, "expected the id of a %s, but found %" PRIu64, expected, id);
}

static weft_status add_argument(const weft_command *c, const kernel_facts *facts, const object_use *use,
                                object_list **list) {
    uint64_t id;
    memcpy(&id, c->job.arguments + use->offset_bytes, sizeof id);
    if (!id) return WEFT_OK;
    const object_kind *former;
    object *o = object_find(id, &former);
    weft_status status = check_object(c, facts, use, id, o, former);
    bool is_listed = false;
    for (size_t i = 0; *list && i < (*list)->count; i++) is_listed |= (*list)->items[i].object == o;
    if (status == WEFT_OK && !is_listed) status = add_object(list, o);
    object_release(o);
    return status;
}

weft_status launch_find_objects(weft_command *c, const kernel_facts *facts, bool with_stored_ids) {
    object_list *list = NULL;
    weft_status status = WEFT_OK;
    for (uint32_t i = 0; i < facts->object_use_count && status == WEFT_OK; i++) {
        const object_use *use = &facts->object_uses[i];
        if (use->offset_bytes) status = add_argument(c, facts, use, &list);
    }
    for (uint32_t i = 0; with_stored_ids && i < facts->object_use_count && status == WEFT_OK; i++) {
        const object_use *use = &facts->object_uses[i];
        if (!use->offset_bytes) status = objects_visit(c->device, use->tag, add_object, &list);
    }
    object_list_release(status == WEFT_OK ? c->objects : list);
    if (status == WEFT_OK) c->objects = list;
    return status;
}

static weft_status check_anchor(void *context, weft_array *array) {
    const weft_command *c = context;
    const object *o = object_of_anchor(array);
    if (o && o->device != c->device)
        return FAIL(WEFT_MISMATCH, "expected each %s in the arguments on %s, but one is on %s", o->kind->name,
                    c->device->info.alias, o->device->info.alias);
    return o && o->kind->check_use ? o->kind->check_use(o) : WEFT_OK;
}

weft_status launch_check_anchors(const weft_command *c) {
    for (int slot = 0; slot < slot_count(c); slot++) {
        WEFT_TRY(check_anchor((void *)c, c->slots[slot].values));
        WEFT_TRY(held_visit(c->slots[slot].values, check_anchor, (void *)c));
    }
    return WEFT_OK;
}

// ---- Using

weft_status object_list_refresh(const object_list *list) {
    for (size_t i = 0; list && i < list->count; i++) WEFT_TRY(object_refresh(list->items[i].object));
    return WEFT_OK;
}

weft_status object_list_visit(const object_list *list, bool with_descriptors,
                              weft_status (*visit)(void *, weft_array *), void *context) {
    for (size_t i = 0; list && i < list->count; i++) {
        for (int k = !with_descriptors; k <= OBJECT_ARRAYS; k++) {
            if (list->items[i].memories[k]) WEFT_TRY(visit(context, list->items[i].memories[k]));
        }
    }
    return WEFT_OK;
}

// A recorded launch sees the arrays that an object has now, and a derivative those that it had.
weft_status queue_use_objects(const queue *q, const object_list *list) {
    weft_status status = WEFT_OK;
    for (size_t i = 0; list && (q->stream || q->scope.keeper) && i < list->count && status == WEFT_OK; i++) {
        const listed_object *item = &list->items[i];
        if (q->scope.keeper) WEFT_TRY(keeper_add(q->scope.keeper, &kept_object, item->object));
        weft_array *now[OBJECT_MEMORIES];
        object_memories(item->object, now);
        for (int k = 0; k < OBJECT_MEMORIES && status == WEFT_OK; k++) {
            status = queue_use(q, now[k]);
            if (status == WEFT_OK && item->memories[k] != now[k]) status = queue_use(q, item->memories[k]);
        }
        release_memories(now);
    }
    return status;
}
