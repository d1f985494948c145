// A launch gets code for its arrays as they are: dense or strided, and apart or one array in several slots.
// Only what is left takes the general variant. A wrong guess at the variant costs a build and nothing else,
// since the form that is loaded is checked against the arrays.
#include "runtime/launches/variants.h"

#include "runtime/kernels/questions.h"
#include "runtime/launches/objects.h"
#include "runtime/objects/object.h"

// A kernel with more slots takes the general variant for anything but dense arrays that are apart.
enum { MOST_SLOT_LAYOUTS = 512 };

typedef struct plan {
    kernel_form form;
    bool has_strides;
    bool has_merges; // the slots say which of them hold one array
    slot_layout slots[MOST_SLOT_LAYOUTS];
} plan;

static bool is_used(const memory_facts *facts) {
    return facts->read || facts->first_write || facts->is_tracked;
}

// ---- Overlaps

typedef struct object_overlap {
    const weft_array *written;
    bool found;
} object_overlap;

static weft_status note_object_overlap(void *context, weft_array *array) {
    object_overlap *search = context;
    search->found |= arrays_overlap(search->written, array);
    return WEFT_OK;
}

static bool overlaps_object(const weft_command *c, const weft_array *written) {
    object_overlap search = {written};
    object_list_visit(c->objects, false, note_object_overlap, &search);
    return search.found;
}

static bool overlaps_itself(const weft_array *array) {
    return !array->info.is_contiguous && view_overlaps_itself(&array->view);
}

// Bins hold a sum back until the launch ends, so nothing else may look at its place.
static bool mixes_updates(const memory_facts *x, const memory_facts *y, bool in_step) {
    if (x->is_binned || y->is_binned) return x->is_binned != y->is_binned;
    if (in_step && x->exclusive && y->exclusive) return false;
    return (x->updated || y->updated) && !(only_sums_integers(x) && only_sums_integers(y));
}

static void note_overlap(const weft_command *c, const kernel_facts *facts, int written, int used,
                         overlaps *found) {
    const memory_facts *writer = &facts->memories[written], *other = &facts->memories[used];
    bool in_step = written != used && writer->partition && writer->partition == other->partition &&
                   views_equal(&array_of_memory(c, written)->view, &array_of_memory(c, used)->view);
    found->any = true;
    found->of_arrays |= !is_gradient_memory(written);
    found->show_order |= !in_step && !(writer->only_sums && other->only_sums);
    found->mix_updates |= mixes_updates(writer, other, in_step);
    if (!is_derivative(c) || is_gradient_memory(written)) return;
    bool is_read_first = in_step && other->last_read < writer->first_write && !other->read_late &&
                         !(other->last_read && writer->read_late);
    if (other->is_tracked || (other->read && !is_read_first)) {
        found->lost_read = used;
        found->lost_to = written;
    }
}

overlaps launch_find_overlaps(const weft_command *c, const kernel_facts *facts) {
    overlaps found = {.lost_read = NO_MEMORY, .into_object = NO_MEMORY};
    int count = (int)facts->memory_count;
    int step = is_derivative(c) ? 1 : MEMORIES_PER_SLOT; // a forward launch uses no gradients
    for (int w = 0; w < count; w += step) {
        if (!facts->memories[w].first_write) continue;
        const weft_array *written = array_of_memory(c, w);
        if (!written) continue;
        if (c->objects && overlaps_object(c, written)) {
            found.any = found.of_arrays = found.show_order = true;
            found.mix_updates |= facts->memories[w].updated;
            found.into_object = w;
        }
        for (int r = 0; r < count; r += step) {
            const weft_array *other = array_of_memory(c, r);
            bool meets = other && (r == w ? overlaps_itself(written) : arrays_overlap(written, other));
            if (meets && is_used(&facts->memories[r])) note_overlap(c, facts, w, r, &found);
        }
    }
    return found;
}

static bool has_any_overlap(const weft_command *c) {
    for (int m = 0; m < memory_count(c); m++) {
        const weft_array *array = array_of_memory(c, m);
        if (!array) continue;
        if (overlaps_itself(array)) return true;
        for (int earlier = 0; earlier < m; earlier++) {
            const weft_array *other = array_of_memory(c, earlier);
            if (other && arrays_overlap(array, other)) return true;
        }
    }
    return false;
}

// ---- Plans

static bool are_one_array(const weft_array *x, const weft_array *y) {
    return x == y || (x && y && x->info.type == y->info.type && x->info.read_only == y->info.read_only &&
                      views_equal(&x->view, &y->view));
}

static const weft_array *gradient_in(const weft_command *c, int slot) {
    return is_derivative(c) ? c->slots[slot].gradient : weft_array_grad(c->slots[slot].values);
}

static bool hold_one_array(const weft_command *c, int x, int y) {
    return are_one_array(c->slots[x].values, c->slots[y].values) &&
           are_one_array(gradient_in(c, x), gradient_in(c, y));
}

static void plan_strides(const weft_command *c, plan *p) {
    bool has_strides = p->has_strides && !p->form.variant.general;
    p->form.variant.slots = NULL;
    if (!has_strides && !p->has_merges) return;
    if (slot_count(c) > MOST_SLOT_LAYOUTS) {
        p->form.variant.general = true;
        return;
    }
    for (int i = 0; i < slot_count(c); i++) {
        const weft_array *array = c->slots[i].values;
        p->slots[i] = (slot_layout){p->has_merges ? p->slots[i].same_as : (uint16_t)i,
                                    has_strides && array && !array->info.is_contiguous};
    }
    p->form.variant.slots = p->slots;
}

// Slots that hold one array become one if the kernel writes through any of them.
static void plan_merges(const weft_command *c, const kernel_facts *forward, plan *p) {
    if (slot_count(c) > MOST_SLOT_LAYOUTS) return;
    for (int i = 0; i < slot_count(c); i++) p->slots[i].same_as = (uint16_t)i;
    for (int w = 0; w < slot_count(c); w++) {
        if (!c->slots[w].values || !forward->memories[values_memory(w)].first_write) continue;
        for (int i = 0, first = -1; i < slot_count(c); i++) {
            if (!is_used(&forward->memories[values_memory(i)]) || !hold_one_array(c, w, i)) continue;
            p->has_merges |= first >= 0;
            first = first < 0 ? i : first;
            p->slots[i].same_as = (uint16_t)first;
        }
    }
}

static weft_status copy_merges(const weft_command *c, const loaded_form *forward, plan *p) {
    if (!forward->form.variant.slots || slot_count(c) > MOST_SLOT_LAYOUTS) return WEFT_OK;
    for (int i = 0; i < slot_count(c); i++) {
        int first = i < forward->kernel->signature->slots.count ? forward->slots[i].same_as : i;
        p->slots[i].same_as = (uint16_t)first;
        p->has_merges |= first != i;
        if (hold_one_array(c, first, i)) continue;
        return fail_argument(
            c, WEFT_GRADIENT_ERROR, slot_at(c, i)->name,
            "it is the same array as '%s', but has been given another gradient since the launch",
            slot_at(c, first)->name);
    }
    return WEFT_OK;
}

// A derivative on a tape has to read the values that the tape has kept for it, in a log too.
static weft_status allow_overlap(const weft_command *c, kernel_form *general) {
    general->variant.may_overlap |= !c->follows_forward;
    return general->variant.may_overlap || c->kernel->has_log ? WEFT_OK
                                                              : kernel_allow_overlap(c->kernel, general);
}

static weft_status plan_general(const weft_command *c, plan *p) {
    p->form.variant.general = true;
    p->form.variant.has_many_worlds = false;
    plan_strides(c, p);
    return allow_overlap(c, &p->form);
}

// A derivative on a tape cannot give up the merges of its forward pass.
static weft_status fall_back(const weft_command *c, plan *p) {
    if (!p->form.variant.slots || (c->follows_forward && p->has_merges) ||
        kernel_find_form(c->kernel, c->device, &p->form))
        return WEFT_OK;
    kernel_form general = p->form;
    general.variant = (kernel_variant){.general = true, .may_overlap = true, .lanes = c->lanes};
    if (!kernel_prefers_general(c->kernel, c->device, &p->form, &general)) return WEFT_OK;
    p->has_merges = false;
    return plan_general(c, p);
}

// Looks at the overlaps before anything is built.
static weft_status plan_overlaps(const weft_command *c, plan *p) {
    const kernel_facts *facts = NULL;
    if (!c->follows_forward)
        WEFT_TRY(kernel_analyze(c->kernel, &(kernel_form){.variant.lanes = c->lanes}, &facts));
    if (facts) plan_merges(c, facts, p);
    plan_strides(c, p);
    if (p->form.variant.general || kernel_find_form(c->kernel, c->device, &p->form)) return WEFT_OK;
    WEFT_TRY(kernel_analyze(c->kernel, &p->form, &facts));
    return facts && launch_find_overlaps(c, facts).any ? plan_general(c, p) : WEFT_OK;
}

// ---- Loading

static weft_status check_form(weft_command *c, const loaded_form *form, overlaps *out) {
    if (form->facts->object_use_count)
        WEFT_TRY(c->objects ? object_list_refresh(c->objects) : launch_find_objects(c, form->facts, false));
    *out = launch_find_overlaps(c, form->facts);
    return WEFT_OK;
}

static weft_status load_plan(weft_command *c, plan *p, const loaded_form **out_form, overlaps *out) {
    WEFT_TRY(fall_back(c, p));
    WEFT_TRY(kernel_load(c->kernel, c->device, &p->form, out_form));
    return check_form(c, *out_form, out);
}

static bool suits(const weft_command *c, const kernel_variant *variant, const overlaps *found) {
    return found->of_arrays && !c->follows_forward ? variant->may_overlap : !found->any || variant->general;
}

weft_status launch_load_form(weft_command *c, array_traits traits, overlaps *out) {
    plan p;
    p.form = (kernel_form){.adjoint = c->job.adjoint, .tangent = c->job.tangent, .variant.lanes = c->lanes};
    p.form.variant.has_many_worlds = traits.has_many_worlds;
    p.has_strides = traits.has_strides;
    p.has_merges = false;
    if (c->follows_forward) {
        p.form.variant.may_overlap = c->form->form.variant.may_overlap;
        WEFT_TRY(copy_merges(c, c->form, &p));
    }
    plan_strides(c, &p);
    if (!traits.are_narrow || p.form.variant.may_overlap) WEFT_TRY(plan_general(c, &p));

    const loaded_form *form = kernel_find_form(c->kernel, c->device, &p.form);
    if (form) WEFT_TRY(check_form(c, form, out));
    if (!form || out->any) {
        if (form || has_any_overlap(c)) WEFT_TRY(plan_overlaps(c, &p));
        WEFT_TRY(load_plan(c, &p, &form, out));
    }
    if (!suits(c, &p.form.variant, out)) {
        WEFT_TRY(plan_general(c, &p));
        WEFT_TRY(load_plan(c, &p, &form, out));
    }
    c->form = form;
    return WEFT_OK;
}
