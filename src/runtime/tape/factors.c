// Decompositions whose factors one launch stores, and another multiplies. All of the tape's part is here.
//
// At repeated singular values or eigenvalues, such a product has to be differentiated at a nearby matrix
// whose values differ; library/decomposition.weft says why. So the launch that stores the factors first runs
// on copies of its outputs, with the repeats perturbed. A launch that reads both values and vectors gets a
// saved entry on either side, which put the perturbed copy of the values in place while its derivative runs.
#include "compiler/passes/passes.h"
#include "runtime/arrays/copy.h"
#include "runtime/launches/launch.h"
#include "runtime/tape/tape.h"

enum { HOLDS_VALUES = 1, HOLDS_VECTORS = 2 };

// What a buffer holds of a decomposition.
typedef struct factor_notes {
    unsigned holds;
    weft_array *original, *perturbed; // both or neither
} factor_notes;

typedef struct tape_factors {
    pointer_map notes;   // by buffer
    pointer_map copies;  // those of the notes that may have a perturbed copy
    int perturbed_count; // the derivatives of the first so many entries perturb repeated values
} tape_factors;

// ---- Notes

static void forget_copy(void *context) {
    factor_notes *notes = context;
    weft_array *original = notes->original, *perturbed = notes->perturbed;
    notes->original = notes->perturbed = NULL;
    weft_array_release(original);
    weft_array_release(perturbed);
}

void factors_free(tape_factors *factors) {
    if (!factors) return;
    pointer_map_clear(&factors->copies, forget_copy);
    pointer_map_clear(&factors->notes, free);
    free(factors);
}

void factors_before_write(const weft_tape *tape, const weft_array *array) {
    if (!tape->factors) return;
    if (!array) {
        pointer_map_clear(&tape->factors->copies, forget_copy);
        return;
    }
    factor_notes *notes = pointer_map_get(&tape->factors->notes, (uintptr_t)array->buffer);
    if (notes && notes->perturbed && arrays_overlap(notes->original, array)) forget_copy(notes);
}

// NULL for an array that no gradient passes through, or that has never held a factor.
static factor_notes *notes_of(const weft_tape *tape, const weft_array *array) {
    return weft_array_grad(array) ? pointer_map_get(&tape->factors->notes, (uintptr_t)array->buffer) : NULL;
}

// The tape keeps the buffer of an array that it uses, so its address stays a valid key.
static weft_status note_write(const weft_tape *tape, const weft_array *array, unsigned holds) {
    if (!weft_array_grad(array) || !tape_find_used(tape, array)) return WEFT_OK;
    factor_notes *notes = notes_of(tape, array);
    if (!notes) {
        if (!holds) return WEFT_OK;
        notes = calloc(1, sizeof *notes);
        weft_status status =
            notes ? pointer_map_set(&tape->factors->notes, (uintptr_t)array->buffer, notes) : OUT_OF_MEMORY();
        if (status != WEFT_OK) {
            free(notes);
            return status;
        }
    }
    notes->holds = holds | (array_is_whole(array) ? 0 : notes->holds);
    return WEFT_OK;
}

weft_status factors_note_copy(const weft_tape *tape, const weft_array *dest, const weft_array *source) {
    if (!tape->factors) return WEFT_OK;
    const factor_notes *from = notes_of(tape, source);
    return note_write(tape, dest, from ? from->holds : 0);
}

// The slots from which the launch reads such a factor, for an output that has a gradient.
static uint64_t slots_that_hold(const weft_tape *tape, const weft_command *launch, unsigned holds) {
    uint64_t found = 0, wanted = 0;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const weft_array *array = launch->slots[slot].values;
        const factor_notes *notes = notes_of(tape, array);
        if (weft_array_grad(array)) wanted |= slot_facts(launch, slot)->sources;
        if (notes && (notes->holds & holds) && slot_facts(launch, slot)->read) found |= slot_bit(slot);
    }
    return found & wanted;
}

// ---- The launch that multiplies

static bool is_written_by(const weft_command *launch, const weft_array *array) {
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const weft_array *argument = launch->slots[slot].values;
        if (argument && slot_facts(launch, slot)->first_write && arrays_overlap(argument, array)) return true;
    }
    return false;
}

// NULL if no perturbed copy can stand for the argument. With one, a launch that stores factors itself would
// get other vectors in its derivative than those that it stored.
static const factor_notes *find_copy(const weft_tape *tape, const weft_command *launch, int slot) {
    const weft_array *array = launch->slots[slot].values;
    const factor_notes *notes = notes_of(tape, array);
    bool fits = notes && notes->perturbed && !launch->job.facts->factors.vectors &&
                (views_equal(&notes->original->view, &array->view) || array_covers(notes->original, array));
    return fits && !is_written_by(launch, notes->original) ? notes : NULL;
}

static void perturb_earlier_launches(const weft_tape *tape) {
    for (int *next = &tape->factors->perturbed_count; *next < tape->entries.count; ++*next) {
        const weft_command *launch = tape->entries.items[*next].launch;
        if (launch) grid_of(launch)->perturbs_repeats = 1;
    }
}

static void warn_of_missing_copy(const weft_command *launch, int slot) {
    if (!is_first_warning(launch->kernel, WARNED_REPEATS)) return;
    warn("kernel '%s', argument '%s': the array comes from stored singular values or eigenvalues, and the "
         "kernel also reads their vectors. If it multiplies the two, the gradient is incomplete where values "
         "repeat; decompose in this kernel",
         launch->kernel->function.name, slot_at(launch, slot)->name);
}

// On the way back, the entry after the launch brings in the perturbed copy, and the one before it the
// original.
static weft_status add_swaps(weft_tape *tape, const weft_command *launch, bool is_after) {
    uint64_t values = slots_that_hold(tape, launch, HOLDS_VALUES);
    if (!values || !slots_that_hold(tape, launch, HOLDS_VECTORS)) return WEFT_OK;
    if (!is_after) perturb_earlier_launches(tape);
    for (int slot = 0; slot < slot_count(launch); slot++) {
        if (!(values & slot_bit(slot))) continue;
        const factor_notes *notes = find_copy(tape, launch, slot);
        if (!notes)
            warn_of_missing_copy(launch, slot);
        else if (is_after)
            WEFT_TRY(tape_add(tape, (entry){ENTRY_SAVED, .dest = weft_array_retain(notes->original),
                                            .saved = weft_array_retain(notes->perturbed)}));
        else
            WEFT_TRY(tape_save(tape, notes->original));
    }
    return WEFT_OK;
}

// ---- The launch that stores

// Whether a second run, on copies of its outputs, would leave no trace.
static bool can_run_twice(const weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    uint64_t with_gradient = 0;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        if (weft_array_grad(launch->slots[slot].values)) with_gradient |= slot_bit(slot);
    }
    return (facts->factors.values & with_gradient) && (facts->factors.vectors & with_gradient) &&
           !facts->writes_unknown && !facts->prints;
}

// What the launch does not write of an array keeps its earlier perturbed values.
static weft_status copy_output(const weft_tape *tape, weft_array **place) {
    weft_array *array = *place, *copy;
    const factor_notes *notes = notes_of(tape, array);
    bool has_copy = notes && notes->perturbed && views_equal(&notes->original->view, &array->view) &&
                    notes->original->info.type == array->info.type;
    WEFT_TRY(array_create_like(array, array->info.device, &copy));
    *place = copy;
    weft_status status = array_copy_values(copy, has_copy ? notes->perturbed : array);
    weft_array_release(array);
    return status;
}

// The caller releases `*out`, also on failure.
static weft_status run_perturbed(const weft_tape *tape, const weft_command *launch, weft_command **out) {
    WEFT_TRY(command_clone(launch, false, out));
    weft_command *c = *out;
    for (int slot = 0; slot < slot_count(c); slot++) {
        if (c->slots[slot].values && slot_facts(c, slot)->first_write)
            WEFT_TRY(copy_output(tape, &c->slots[slot].values));
    }
    WEFT_TRY(launch_resolve(c));
    grid_of(c)->perturbs_repeats = 1;
    return launch_submit(c);
}

static void warn_of_chain(const weft_command *launch) {
    if (!is_first_warning(launch->kernel, WARNED_REPEATS)) return;
    warn(
        "kernel '%s' stores the factors of a matrix that it makes from other factors, so its gradient may be "
        "wrong where the values of both repeat; store that matrix, and decompose it in another kernel",
        launch->kernel->function.name);
}

// ---- The launch that passes factors on

// Where a kernel stores factors, if it loads these.
typedef struct factor_route {
    memo memo;
    stored_factors loaded, stored;
} factor_route;

static void release_route(memo *m) { free(m); }

typedef struct routing {
    arena arena;
    const weft_kernel *kernel;
    factor_route route;
} routing;

static void analyze_route(void *context) {
    routing *r = context;
    kernel_form general = form_described(r->kernel, &(weft_build_desc){.general = true});
    optimized_kernel analyzed =
        pipeline_run(&r->arena, r->kernel->lowered->program, &r->kernel->options, &general, FACTS_PASS);
    r->route.stored = find_stored_factors(&r->arena, analyzed.program, r->route.loaded);
}

// It builds nothing.
static weft_status find_route(weft_kernel *kernel, stored_factors loaded, stored_factors *out) {
    for (const memo *m = kernel->memos; m; m = m->next) {
        if (m->release != release_route) continue;
        const factor_route *known = (const factor_route *)m;
        *out = known->stored;
        if (known->loaded.values == loaded.values && known->loaded.vectors == loaded.vectors) return WEFT_OK;
    }
    routing r = {.kernel = kernel, .route = {.memo.release = release_route, .loaded = loaded}};
    weft_status status = arena_catch(&r.arena, analyze_route, &r);
    arena_free(&r.arena);
    WEFT_TRY(status);
    factor_route *kept = malloc(sizeof *kept);
    if (!kept) return OUT_OF_MEMORY();
    *kept = r.route;
    kernel_keep_memo(kernel, &kept->memo);
    *out = r.route.stored;
    return WEFT_OK;
}

// ---- Any launch

static weft_status keep_copy(const weft_tape *tape, weft_array *original, weft_array *perturbed) {
    factor_notes *notes = notes_of(tape, original);
    if (!notes) return WEFT_OK;
    WEFT_TRY(pointer_map_set(&tape->factors->copies, (uintptr_t)notes, notes));
    forget_copy(notes);
    notes->original = weft_array_retain(original);
    notes->perturbed = weft_array_retain(perturbed);
    return WEFT_OK;
}

// What it makes of the factors that it reads may still be factors, though they have no perturbed copy.
static weft_status note_outputs(const weft_tape *tape, const weft_command *launch,
                                const weft_command *perturbed) {
    stored_factors loaded = {slots_that_hold(tape, launch, HOLDS_VALUES),
                             slots_that_hold(tape, launch, HOLDS_VECTORS)};
    stored_factors passed = {0}, made = launch->job.facts->factors;
    if (loaded.values || loaded.vectors) WEFT_TRY(find_route(launch->kernel, loaded, &passed));
    for (int slot = 0; slot < slot_count(launch); slot++) {
        if (!slot_facts(launch, slot)->first_write) continue;
        weft_array *array = launch->slots[slot].values;
        unsigned holds = 0;
        if ((made.values | passed.values) & slot_bit(slot)) holds |= HOLDS_VALUES;
        if ((made.vectors | passed.vectors) & slot_bit(slot)) holds |= HOLDS_VECTORS;
        WEFT_TRY(note_write(tape, array, holds));
        if (perturbed && (made.values & slot_bit(slot)))
            WEFT_TRY(keep_copy(tape, array, perturbed->slots[slot].values));
    }
    return WEFT_OK;
}

static weft_status prepare_launch(weft_tape *tape, const weft_command *launch, weft_command **out_perturbed) {
    const stored_factors *made = &launch->job.facts->factors;
    WEFT_TRY(add_swaps(tape, launch, false));
    if (made->are_chained && made->vectors && launch_writes_gradient(launch)) warn_of_chain(launch);
    return can_run_twice(launch) ? run_perturbed(tape, launch, out_perturbed) : WEFT_OK;
}

weft_status factors_record_launch(weft_tape *tape, const weft_command *launch,
                                  weft_status (*record)(weft_tape *, const weft_command *)) {
    const stored_factors *made = &launch->job.facts->factors;
    bool has_derivative = !launch->kernel->options.disable_backward;
    if (!tape->factors) {
        if (!has_derivative || !(made->values || made->vectors)) return record(tape, launch);
        tape->factors = calloc(1, sizeof *tape->factors);
        if (!tape->factors) return OUT_OF_MEMORY();
    }
    weft_command *perturbed = NULL;
    weft_status status = has_derivative ? prepare_launch(tape, launch, &perturbed) : WEFT_OK;
    if (status == WEFT_OK) status = record(tape, launch);
    if (status == WEFT_OK && has_derivative) status = add_swaps(tape, launch, true);
    if (status == WEFT_OK) status = note_outputs(tape, launch, perturbed);
    weft_command_release(perturbed);
    return status;
}
