// The adjoint of a write takes the gradient out of the array, so that it does not reach what was overwritten.
// What it takes from a gradient that is to be retained is put aside, and goes back when the whole pass is
// over.
#include "runtime/launches/retain.h"
#include "runtime/arrays/copy.h"
#include "runtime/arrays/held.h"
#include "runtime/launches/launch.h"
#include "runtime/launches/objects.h"

// `less` has the layout of `part`, which also stands in for it where it is missing.
weft_status array_accumulate(weft_array *total, weft_array *part, weft_array *less) {
    bool subtracts = less;
    weft_arg args[4] = {[3] = weft_arg_value(weft_type_scalar(WEFT_BOOL), &subtracts)};
    weft_launch_desc desc = {
        .device = total->info.device, .ndim = WEFT_MAX_DIMS, .args = args, .arg_count = 4};
    WEFT_TRY(library_kernel(KERNEL_ACCUMULATE, &desc.kernel));
    view views[3] = {total->view, part->view};
    views_simplify(&views[0], &views[1]);
    views[2] = views[1];
    if (less) views[2].data = less->view.data;
    memcpy(desc.dim, views[0].shape, sizeof desc.dim);
    weft_array *arrays[3] = {total, part, less ? less : part};
    weft_command *command = NULL;
    weft_status status = WEFT_OK;
    for (int i = 0; i < 3 && status == WEFT_OK; i++)
        status = array_view(arrays[i], &views[i], &args[i].array);
    if (status == WEFT_OK) status = weft_command_create(&desc, &command);
    if (status == WEFT_OK) status = launch_submit(command);
    weft_command_release(command);
    for (int i = 0; i < 3; i++) weft_array_release(args[i].array);
    return status;
}

typedef struct retained {
    region_node node;
    struct retained *next_watched;
    weft_array *gradient;
    weft_array *taken, *before; // in its layout; `before` only while an adjoint runs
} retained;

static retained *retained_at(region_node *node) { return OWNER_OF(node, retained, node); }

static weft_status find_retained(retention *r, weft_array *gradient, retained **out) {
    region place = region_of_array(gradient);
    for (region_node *n = NULL; (n = regions_next_alike(&r->gradients, &place, n));) {
        *out = retained_at(n);
        if (views_equal(&(*out)->gradient->view, &gradient->view)) return WEFT_OK;
    }
    if (r->is_closed)
        return FAIL(
            WEFT_UNIMPLEMENTED,
            "a captured derivative of a checkpointed loop in a conditional cannot retain the gradient "
            "of a part of its state, or of an array that a step makes");
    retained *made = *out = calloc(1, sizeof *made);
    if (!made) return OUT_OF_MEMORY();
    made->gradient = weft_array_retain(gradient);
    regions_add(&r->gradients, &made->node, place);
    return array_create_shadow(gradient, &made->taken);
}

static bool is_retained(const weft_array *gradient) {
    return gradient && gradient->buffer->is_retained && gradient->info.size;
}

weft_status retention_expect(retention *r, weft_array *gradient) {
    retained *known;
    return is_retained(gradient) ? find_retained(r, gradient, &known) : WEFT_OK;
}

weft_status retention_before(retention *r, weft_array *gradient) {
    if (!is_retained(gradient)) return WEFT_OK;
    retained *known;
    WEFT_TRY(find_retained(r, gradient, &known));
    if (known->before) return WEFT_OK;
    WEFT_TRY(array_create_shadow(gradient, &known->before));
    known->next_watched = r->first_watched;
    r->first_watched = known;
    return array_copy_values(known->before, gradient);
}

typedef struct indirect_writes {
    retention *retention;
    const weft_command *adjoint;
} indirect_writes;

// The facts do not say which arrays a kernel writes through ids and struct arrays. Watching one that it does
// not write is harmless, unless it reads that one: what the adjoint adds would count as taken.
static weft_status before_indirect_write(void *context, weft_array *array) {
    const indirect_writes *w = context;
    const weft_command *c = w->adjoint;
    if (!is_retained(array->grad)) return WEFT_OK;
    bool may_be_read = c->job.facts->adds_unknown;
    for (int slot = 0; slot < slot_count(c); slot++) {
        const weft_array *argument = c->slots[slot].values;
        may_be_read |= argument && slot_facts(c, slot)->read && arrays_overlap(argument, array);
    }
    if (!may_be_read) return retention_before(w->retention, array->grad);
    warn("kernel '%s' may both read and write an array with retain_grad through an id or a struct array; "
         "where "
         "it writes, that array's own gradient is not retained; write it as an argument",
         c->kernel->function.name);
    return WEFT_OK;
}

weft_status retention_before_launch(retention *r, const weft_command *adjoint) {
    bool writes_indirectly = adjoint->job.facts->replaces_unknown;
    indirect_writes w = {r, adjoint};
    for (int slot = 0; slot < slot_count(adjoint); slot++) {
        if (slot_facts(adjoint, slot)->first_write)
            WEFT_TRY(retention_before(r, adjoint->slots[slot].gradient));
        if (writes_indirectly) WEFT_TRY(held_visit(adjoint->slots[slot].values, before_indirect_write, &w));
    }
    return writes_indirectly ? object_list_visit(adjoint->objects, false, before_indirect_write, &w)
                             : WEFT_OK;
}

weft_status retention_after(retention *r) {
    for (retained *known; (known = r->first_watched); r->first_watched = known->next_watched) {
        WEFT_TRY(array_accumulate(known->taken, known->before, known->gradient));
        weft_array_release(known->before);
        known->before = NULL;
    }
    return WEFT_OK;
}

static void release_retained(region_node *node) {
    retained *known = retained_at(node);
    weft_array_release(known->gradient);
    weft_array_release(known->taken);
    weft_array_release(known->before);
    free(known);
}

weft_status retention_end(retention *r, weft_status status) {
    for (region_node *n = NULL; status == WEFT_OK && (n = regions_next(&r->gradients, n));)
        status = array_accumulate(retained_at(n)->gradient, retained_at(n)->taken, NULL);
    regions_clear(&r->gradients, release_retained);
    r->first_watched = NULL;
    return status;
}
