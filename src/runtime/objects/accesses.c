// The arrays behind the objects of a footprint.
#include "runtime/objects/object.h"

typedef struct visit_context {
    access_visitor *visit;
    void *context;
    unsigned kinds;
} visit_context;

// No kernel writes a descriptor.
static weft_status visit_object(void *context, object *o) {
    const visit_context *v = context;
    weft_array *memories[OBJECT_MEMORIES];
    object_memories(o, memories);
    weft_status status = v->visit(v->context, memories[0], ACCESS_READS);
    for (int i = 1; i <= OBJECT_ARRAYS && status == WEFT_OK; i++) {
        if (memories[i]) status = v->visit(v->context, memories[i], v->kinds);
    }
    for (int i = 0; i < OBJECT_MEMORIES; i++) weft_array_release(memories[i]);
    return status;
}

static weft_status visit_objects(void *context, const object_access *a) {
    visit_context v = *(const visit_context *)context;
    v.kinds = a->kinds;
    if (a->tag) return objects_visit(a->device, a->tag, visit_object, &v);
    const object_kind *former;
    object *o = a->id ? object_find(a->id, &former) : NULL;
    weft_status status = o ? visit_object(&v, o) : WEFT_OK;
    object_release(o);
    return status;
}

weft_status footprint_visit(const footprint *f, access_visitor *visit, void *context) {
    WEFT_TRY(footprint_visit_arrays(f, visit, context));
    return footprint_visit_objects(f, visit_objects, &(visit_context){visit, context});
}
