// Graphs that are launched while a tape records.
//
// The tape saves what such a graph overwrites, but has no derivative of it. That is an error only where a
// gradient would have to pass: where the graph has computed an array from one that has a gradient, or has
// replaced values that the tape had used, and the array's gradient is not zero on the way back.
#include "runtime/objects/object.h"
#include "runtime/tape/tape.h"

typedef struct graph_access {
    weft_array *array;
    unsigned kinds;
} graph_access;

// The accesses to floats that a derivative could pass through.
typedef struct graph_step {
    graph_access *accesses;
    size_t count, capacity;
    bool varies; // after a review: it reads something that has a derivative
} graph_step;

static graph_step *step_of(const entry *e) { return e->callback->user; }

static void release_step(void *user) {
    graph_step *step = user;
    for (size_t i = 0; i < step->count; i++) weft_array_release(step->accesses[i].array);
    free(step->accesses);
    free(step);
}

static bool feeds_gradient(const graph_access *a) {
    return a->kinds & ACCESS_FEEDS && (a->array->grad || a->kinds & ACCESS_LATE_GRADIENT);
}

// ---- Recording

// A loop needs no reads of what the graph itself writes: it keeps that as it was before each interval.
static weft_status prepare_access(void *context, weft_array *array, unsigned kinds) {
    weft_tape *tape = context;
    if (kinds & ACCESS_WRITES) return tape_before_write(tape, array);
    return tape->loop && kinds & ACCESS_READS ? loop_note_read(tape->loop, array) : WEFT_OK;
}

static weft_status list_access(void *context, weft_array *array, unsigned kinds) {
    graph_step *step = context;
    if (!(kinds & (ACCESS_FEEDS | ACCESS_DERIVES | ACCESS_REPLACES)) || !type_has_floats(array->info.type))
        return WEFT_OK;
    if (step->count == step->capacity) {
        size_t capacity = 2 * step->capacity + 4;
        graph_access *grown = realloc(step->accesses, capacity * sizeof *grown);
        if (!grown) return OUT_OF_MEMORY();
        step->accesses = grown;
        step->capacity = capacity;
    }
    step->accesses[step->count++] = (graph_access){weft_array_retain(array), kinds};
    return WEFT_OK;
}

// What the graph has computed is no input, so a later fill or copy takes its gradient away.
static weft_status give_results_a_past(weft_tape *tape, const graph_step *step) {
    bool varies = false;
    for (size_t i = 0; i < step->count; i++) varies |= feeds_gradient(&step->accesses[i]);
    for (size_t i = 0; varies && i < step->count; i++) {
        buffer_notes *notes;
        if (!(step->accesses[i].kinds & ACCESS_DERIVES)) continue;
        WEFT_TRY(tape_notes_for(tape, step->accesses[i].array, &notes));
        notes->is_used = true;
    }
    return WEFT_OK;
}

weft_status tape_graph(weft_tape *tape, const footprint *f) {
    CLAIM(tape);
    // The tape has recorded the graph's work while it was captured, which stands for one launch.
    bool is_recorded = footprint_tape(f) && footprint_tape(f) == tape->capture_number;
    if (is_recorded && !pointer_map_get(&tape->launched, footprint_number(f)))
        return pointer_map_set(&tape->launched, footprint_number(f), tape);
    WEFT_TRY(footprint_visit(f, prepare_access, tape));
    tape->has_graphs |= tape->loop != NULL;
    if (tape->loop) return WEFT_OK;
    graph_step *step = calloc(1, sizeof *step);
    if (!step) return OUT_OF_MEMORY();
    weft_status status = footprint_visit(f, list_access, step);
    if (status == WEFT_OK) status = give_results_a_past(tape, step);
    if (status != WEFT_OK || !step->count) {
        release_step(step);
        return status;
    }
    tape->has_graphs = true;
    return tape_add_callback(tape, ENTRY_GRAPH, &(weft_callback_desc){.user = step, .release = release_step});
}

void graph_review(const weft_tape *tape, const entry *e) {
    graph_step *step = step_of(e);
    step->varies = false;
    for (size_t i = 0; i < step->count; i++) {
        const graph_access *a = &step->accesses[i];
        step->varies |= feeds_gradient(a) || (a->kinds & ACCESS_FEEDS && tape_is_cut(tape, a->array));
    }
    for (size_t i = 0; step->varies && i < step->count; i++) {
        buffer_notes *notes = tape_find_used(tape, step->accesses[i].array);
        if (notes && step->accesses[i].kinds & ACCESS_DERIVES) notes->is_cut = true;
    }
}

// ---- Where a derivative meets a graph

// An array that the derivative passes through: one of a step, a loss, or an output.
typedef struct site {
    region_node node;
    weft_array *array;
    int first_use; // the entry; for an output, the number of entries
} site;

typedef struct site_search {
    graph_checks *checks;
    int position;
} site_search;

static site *site_at(region_node *node) { return OWNER_OF(node, site, node); }

static weft_status add_site(void *context, weft_array *array) {
    const site_search *search = context;
    if (!weft_array_grad(array)) return WEFT_OK;
    region r = region_of_array(array);
    for (region_node *n = NULL; (n = regions_next_alike(&search->checks->sites, &r, n));) {
        const weft_array *known = site_at(n)->array;
        if (views_equal(&known->view, &array->view) && known->grad->view.data == array->grad->view.data)
            return WEFT_OK;
    }
    site *made = malloc(sizeof *made);
    if (!made) return OUT_OF_MEMORY();
    *made = (site){.array = weft_array_retain(array), .first_use = search->position};
    regions_add(&search->checks->sites, &made->node, r);
    return WEFT_OK;
}

weft_status graph_checks_add_output(graph_checks *checks, weft_array *array) {
    if (!array || !checks->tape->has_graphs) return WEFT_OK;
    checks->has_outputs = true;
    return add_site(&(site_search){checks, checks->tape->entries.count}, array);
}

// The sites of the outer tape that it has used before this one, or the others.
static weft_status inherit_sites(graph_checks *checks, bool are_earlier) {
    graph_place place = checks->tape->place;
    if (!place.checks) return WEFT_OK;
    checks->has_outputs = place.checks->has_outputs;
    site_search search = {checks, are_earlier ? -1 : checks->tape->entries.count};
    for (region_node *n = NULL; (n = regions_next(&place.checks->sites, n));) {
        if ((site_at(n)->first_use < place.index) == are_earlier)
            WEFT_TRY(add_site(&search, site_at(n)->array));
    }
    return WEFT_OK;
}

weft_status graph_checks_begin(graph_checks *checks, const weft_tape *tape) {
    *checks = (graph_checks){tape};
    if (!tape->has_graphs) return WEFT_OK;
    WEFT_TRY(inherit_sites(checks, true));
    for (int i = 0; i < tape->entries.count; i++) {
        const entry *e = &tape->entries.items[i];
        if (e->kind != ENTRY_SAVED) WEFT_TRY(entry_visit(e, add_site, &(site_search){checks, i}));
    }
    return inherit_sites(checks, false);
}

static void release_site(region_node *node) {
    weft_array_release(site_at(node)->array);
    free(site_at(node));
}

void graph_checks_end(graph_checks *checks) { regions_clear(&checks->sites, release_site); }

// The next site that overlaps the array. `after` is NULL at first.
static site *next_site(const graph_checks *checks, const weft_array *array, const site *after) {
    region r = region_of_array(array);
    for (const region_node *last = after ? &after->node : NULL;;) {
        region_node *n = regions_next_meeting(&checks->sites, r, last);
        if (!n || arrays_overlap(site_at(n)->array, array)) return n ? site_at(n) : NULL;
        last = n;
    }
}

// Whether the graph of entry `index` has written what a derivative cannot pass through.
static bool blocks(const graph_checks *checks, int index, const graph_access *a) {
    if (a->kinds & ACCESS_DERIVES && step_of(&checks->tape->entries.items[index])->varies) return true;
    if (!(a->kinds & ACCESS_REPLACES)) return false;
    for (const site *s = NULL; (s = next_site(checks, a->array, s));) {
        if (s->first_use < index) return true;
    }
    return checks->tape->is_replay;
}

static weft_status refuse(const weft_array *array) {
    return FAIL(WEFT_GRADIENT_ERROR,
                "the gradient would have to pass through a graph that was launched while the tape recorded, "
                "and that writes an array of %s with shape %s; launch its kernels on the tape instead, "
                "record the tape inside the capture, or launch the graph before the tape begins",
                array->info.type->name, describe_shape(array->info.ndim, array->info.shape).chars);
}

weft_status graph_check_forward(const graph_checks *checks, int index) {
    const graph_step *step = step_of(&checks->tape->entries.items[index]);
    for (size_t i = 0; i < step->count; i++) {
        const graph_access *a = &step->accesses[i];
        if (next_site(checks, a->array, NULL) && blocks(checks, index, a)) return refuse(a->array);
    }
    return WEFT_OK;
}

// ---- Going backward

// Looks only at the part that was written, where the site has all of that.
static weft_status is_zero_at(const site *s, const weft_array *written, bool *out) {
    if (s->array->info.type != written->info.type || !array_covers(s->array, written))
        return gradient_is_zero(s->array->grad, out);
    weft_array *part;
    WEFT_TRY(array_view(s->array, &written->view, &part));
    weft_status status = gradient_is_zero(part->grad, out);
    weft_array_release(part);
    return status;
}

// A gradient that only the graph knows of may be left over from another tape. It counts if the graph reads
// an array of this one, or if the caller has named no output and so has set gradients by hand.
static bool counts_own_gradients(const graph_checks *checks, const graph_step *step) {
    bool counts = !checks->has_outputs;
    for (size_t i = 0; i < step->count && !counts; i++)
        counts = step->accesses[i].kinds & ACCESS_FEEDS && next_site(checks, step->accesses[i].array, NULL);
    return counts;
}

static weft_status has_no_gradient(const graph_checks *checks, const weft_array *written, bool with_own,
                                   bool *out) {
    const site *s = next_site(checks, written, NULL);
    *out = true;
    if (!s && with_own) return gradient_is_zero(written->grad, out);
    for (; s && *out; s = next_site(checks, written, s)) WEFT_TRY(is_zero_at(s, written, out));
    return WEFT_OK;
}

typedef struct overlap_search {
    const graph_step *step;
    bool is_found;
} overlap_search;

static weft_status find_written(void *context, weft_array *array) {
    overlap_search *search = context;
    for (size_t i = 0; array && i < search->step->count && !search->is_found; i++) {
        const graph_access *a = &search->step->accesses[i];
        search->is_found = a->kinds & ACCESS_WRITES && arrays_overlap(a->array, array);
    }
    return WEFT_OK;
}

// Whether the nearest step in the direction is one that the caller has recorded by hand, for an array that
// the graph writes. That is how a program gives a graph its adjoint.
static weft_status find_adjoint(const weft_tape *tape, int index, int direction, bool *out) {
    overlap_search search = {step_of(&tape->entries.items[index])};
    for (int i = index; i >= 0 && i < tape->entries.count; i += direction) {
        const entry *e = &tape->entries.items[i];
        if (e->kind == ENTRY_GRAPH || e->kind == ENTRY_SAVED || e->kind == ENTRY_SCOPE || e->hidden) continue;
        if (e->is_by_hand) WEFT_TRY(entry_visit(e, find_written, &search));
        break;
    }
    *out |= search.is_found;
    return WEFT_OK;
}

static weft_status refuse_without_adjoint(const weft_tape *tape, int index, const weft_array *written) {
    static atomic_bool warned;
    bool has_adjoint = false;
    WEFT_TRY(find_adjoint(tape, index, 1, &has_adjoint));
    WEFT_TRY(find_adjoint(tape, index, -1, &has_adjoint));
    if (!has_adjoint) return refuse(written);
    if (!atomic_exchange(&warned, true))
        warn("the tape has no derivative of a graph that was launched while it recorded; the gradient is "
             "right only if the function or launch that was recorded by hand next to it is its adjoint");
    return WEFT_OK;
}

weft_status graph_check_backward(const graph_checks *checks, int index) {
    const graph_step *step = step_of(&checks->tape->entries.items[index]);
    bool with_own = counts_own_gradients(checks, step);
    for (size_t i = 0; i < step->count; i++) {
        const graph_access *a = &step->accesses[i];
        bool is_zero = true;
        if (blocks(checks, index, a)) WEFT_TRY(has_no_gradient(checks, a->array, with_own, &is_zero));
        if (!is_zero) return refuse_without_adjoint(checks->tape, index, a->array);
    }
    return WEFT_OK;
}
