// An object's references, and the contents of its descriptor.
#include "runtime/objects/object.h"

#include "runtime/arrays/copy.h"
#include "runtime/routines/routine.h"

#include <pthread.h>

// For the arrays of all objects, which a launch on another thread may be looking at.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

weft_status object_init(object *o, const object_kind *kind, const char *variant, weft_device *device) {
    *o = (object){.references = 1, .kind = kind, .variant = variant, .device = device};
    WEFT_TRY(descriptor_take(o));
    weft_array_desc desc = {
        .type = weft_type_vector(WEFT_UINT64, DESCRIPTOR_BYTES / 8), .device = device, .shape = {1}};
    return weft_array_wrap(&desc, &(weft_foreign_memory){.data = (void *)(uintptr_t)o->id}, &o->descriptor);
}

object *object_retain(object *o) {
    if (o) refcount_retain(&o->references);
    return o;
}

static void release_array(void *array) { weft_array_release(array); }

void object_release(object *o) {
    if (!o || !refcount_release(&o->references)) return;
    descriptor_give_back(o);
    weft_array_release(o->descriptor);
    for (int i = 0; i < OBJECT_ARRAYS; i++) {
        weft_array_release(o->arrays[i]);
        weft_array_release(o->grads[i]);
    }
    pointer_map_clear(&o->replayed, release_array);
    o->kind->destroy(o);
}

void object_memories(object *o, weft_array *out[OBJECT_MEMORIES]) {
    out[0] = weft_array_retain(o->descriptor);
    pthread_mutex_lock(&lock);
    for (int i = 0; i < OBJECT_ARRAYS; i++) {
        out[1 + i] = weft_array_retain(o->arrays[i]);
        out[1 + OBJECT_ARRAYS + i] = weft_array_retain(o->grads[i]);
    }
    pthread_mutex_unlock(&lock);
}

// The descriptor may still name the array when the graph or the tape that wrote it is gone.
static weft_status keep_for_replays(object *o, weft_array *array) {
    if (!array || pointer_map_get(&o->replayed, (uintptr_t)array)) return WEFT_OK;
    WEFT_TRY(pointer_map_set(&o->replayed, (uintptr_t)array, array));
    weft_array_retain(array);
    return WEFT_OK;
}

static void release_kept(void *o) { object_release(o); }
const kept_kind kept_object = {release_kept};

weft_status object_create_anchor(object *o, weft_array **out) {
    weft_array_desc desc = {.type = weft_type_scalar(WEFT_UINT64), .device = o->device, .shape = {1}};
    weft_foreign_memory tag = {.data = (void *)(uintptr_t)o->id,
                               .read_only = true,
                               .release = release_kept,
                               .owner = object_retain(o)};
    return weft_array_wrap(&desc, &tag, out);
}

object *object_of_anchor(const weft_array *array) {
    return array && array->buffer->release == release_kept ? array->buffer->owner : NULL;
}

static weft_status write_descriptor(object *o, const uint64_t *words, weft_array *const *arrays) {
    bool captures = is_captured(o->device);
    o->is_replayed |= captures || running_step.loop_number;
    for (int i = 0; (captures || running_step.loop_number) && i < OBJECT_ARRAYS; i++) {
        WEFT_TRY(keep_for_replays(o, o->arrays[i])); // it names these until the graph is launched
        WEFT_TRY(keep_for_replays(o, o->grads[i]));
        WEFT_TRY(keep_for_replays(o, arrays[i]));
        WEFT_TRY(keep_for_replays(o, weft_array_grad(arrays[i])));
    }
    if (!o->is_replayed && memcmp(words, o->written, sizeof o->written) == 0) return WEFT_OK;
    ROUTINE(r, o->kind->name, o->device, .writes = {o->descriptor});
    if (r.q.scope.keeper) WEFT_TRY(keeper_add(r.q.scope.keeper, &kept_object, o));
    return array_fill_values(o->descriptor, words);
}

// `words` has the tag and the values.
static weft_status publish(object *o, uint64_t *words, weft_array *const *arrays) {
    for (int i = 0; i < OBJECT_ARRAYS; i++) {
        if (!arrays[i]) continue;
        arrays[i]->buffer->is_internal |= !type_has_floats(arrays[i]->info.type);
        weft_array_field field;
        WEFT_TRY(weft_array_to_field(arrays[i], &field));
        memcpy((char *)(words + 1) + (size_t)i * sizeof field, &field, offsetof(weft_array_field, flags));
    }
    o->descriptor->buffer->is_internal = true;
    WEFT_TRY(write_descriptor(o, words, arrays));
    weft_array *old[2 * OBJECT_ARRAYS];
    pthread_mutex_lock(&lock);
    memcpy(o->written, words, sizeof o->written);
    for (int i = 0; i < OBJECT_ARRAYS; i++) {
        old[i] = o->arrays[i];
        old[OBJECT_ARRAYS + i] = o->grads[i];
        o->arrays[i] = weft_array_retain(arrays[i]);
        o->grads[i] = weft_array_retain(weft_array_grad(arrays[i]));
    }
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < COUNT_OF(old); i++) weft_array_release(old[i]);
    return WEFT_OK;
}

weft_status object_update(object *o, const object_contents *contents) {
    uint64_t words[DESCRIPTOR_BYTES / 8] = {object_tag(o->kind->name, o->variant)};
    size_t fields_bytes = (size_t)contents->array_count * sizeof(weft_array_field);
    REQUIRE(sizeof *words + fields_bytes + contents->values_bytes <= sizeof words);
    for (int i = 0; i < OBJECT_ARRAYS; i++) {
        const weft_array *array = contents->arrays[i];
        REQUIRE(!array || (i < contents->array_count && array->info.ndim == 1 && array->info.is_contiguous));
    }
    if (contents->values)
        memcpy((char *)(words + 1) + fields_bytes, contents->values, contents->values_bytes);
    o->array_count = contents->array_count;
    return publish(o, words, contents->arrays);
}

weft_status object_refresh(object *o) {
    uint64_t words[DESCRIPTOR_BYTES / 8];
    weft_array *arrays[OBJECT_ARRAYS];
    bool is_stale = false;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < OBJECT_ARRAYS; i++) is_stale |= weft_array_grad(o->arrays[i]) != o->grads[i];
    for (int i = 0; is_stale && i < OBJECT_ARRAYS; i++) arrays[i] = weft_array_retain(o->arrays[i]);
    if (is_stale) memcpy(words, o->written, sizeof words);
    pthread_mutex_unlock(&lock);
    if (!is_stale) return WEFT_OK;
    weft_status status = publish(o, words, arrays);
    for (int i = 0; i < OBJECT_ARRAYS; i++) weft_array_release(arrays[i]);
    return status;
}
