// Decompositions whose factors one launch stores, and another multiplies.
//
// At repeated singular values or eigenvalues, such a product has to be differentiated beside the repeat; see
// library/decomposition.weft. So the launch that stores the factors first runs on copies of its outputs, with
// the repeats parted. The copy of the values is their *twin*. A launch that reads both values and vectors
// gets a saved entry on either side, which put the twin in place while its derivative runs.
#include "runtime/tape/tape.h"

enum { HOLDS_VALUES = 1, HOLDS_VECTORS = 2 };

static weft_array *argument(const weft_command *launch, int slot) { return launch->arrays[2 * (size_t)slot]; }
static const memory_facts *facts_of(const weft_command *launch, int slot) {
    return &launch->job.facts->memories[2 * (size_t)slot];
}
static int slot_count(const weft_command *launch) { return launch->kernel->signature->slots.count; }

// NULL for an array that no gradient passes through.
static factor_notes *notes_of(const weft_tape *tape, const weft_array *array) {
    buffer_notes *used = weft_array_grad(array) ? tape_find_used(tape, array) : NULL;
    return used ? &used->factors : NULL;
}

static void forget_twin(void *context) {
    factor_notes *notes = context;
    weft_array_release(notes->original);
    weft_array_release(notes->twin);
    notes->original = notes->twin = NULL;
}

void factors_forget_twins(weft_tape *tape) { pointer_map_clear(&tape->twinned, forget_twin); }

void factors_before_write(const weft_tape *tape, const weft_array *array) {
    buffer_notes *used = tape->has_factors ? tape_find_used(tape, array) : NULL;
    if (used && used->factors.twin && arrays_overlap(used->factors.original, array))
        forget_twin(&used->factors);
}

static void note_write(const weft_tape *tape, const weft_array *array, unsigned holds) {
    factor_notes *notes = notes_of(tape, array);
    if (notes) notes->holds = (uint8_t)(holds | (array_is_whole(array) ? 0 : notes->holds));
}

void factors_note_copy(const weft_tape *tape, const weft_array *dest, const weft_array *source) {
    if (!tape->has_factors) return;
    const factor_notes *from = notes_of(tape, source);
    note_write(tape, dest, from ? from->holds : 0);
}

// The slots from which the launch reads such a factor, for an output that has a gradient.
static uint64_t slots_that_hold(const weft_tape *tape, const weft_command *launch, unsigned holds) {
    uint64_t found = 0, wanted = 0;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const factor_notes *notes = notes_of(tape, argument(launch, slot));
        if (weft_array_grad(argument(launch, slot))) wanted |= facts_of(launch, slot)->sources;
        if (notes && (notes->holds & holds) && facts_of(launch, slot)->read) found |= slot_bit(slot);
    }
    return found & wanted;
}

// ---- The launch that multiplies

static bool is_written_by(const weft_command *launch, const weft_array *array) {
    for (int slot = 0; slot < slot_count(launch); slot++) {
        if (facts_of(launch, slot)->first_write && argument(launch, slot) &&
            arrays_overlap(argument(launch, slot), array))
            return true;
    }
    return false;
}

// NULL if there is no twin that can stand for the argument. With a twin, a launch that stores factors itself
// would get other vectors in its derivative than those that it stored.
static const factor_notes *find_twin(const weft_tape *tape, const weft_command *launch, int slot) {
    const weft_array *array = argument(launch, slot);
    const factor_notes *notes = notes_of(tape, array);
    bool fits = notes && notes->twin && !launch->job.facts->factors.vectors &&
                (views_equal(&notes->original->view, &array->view) || array_covers(notes->original, array));
    return fits && !is_written_by(launch, notes->original) ? notes : NULL;
}

static void part_earlier_launches(weft_tape *tape) {
    for (; tape->parted_count < tape->entries.count; tape->parted_count++) {
        const weft_command *launch = tape->entries.items[tape->parted_count].launch;
        if (launch) ((launch_grid *)launch->job.arguments)->parts_repeats = 1;
    }
}

static weft_status add_swaps(weft_tape *tape, const weft_command *launch, bool is_after) {
    uint64_t values = slots_that_hold(tape, launch, HOLDS_VALUES);
    if (!values || !slots_that_hold(tape, launch, HOLDS_VECTORS)) return WEFT_OK;
    if (!is_after) part_earlier_launches(tape);
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const factor_notes *notes = values & slot_bit(slot) ? find_twin(tape, launch, slot) : NULL;
        if (!notes) {
            if (values & slot_bit(slot)) tape_warn_of_repeats(launch, slot);
        } else if (is_after) {
            WEFT_TRY(tape_add(tape, (entry){ENTRY_SAVED, .dest = weft_array_retain(notes->original),
                                            .saved = weft_array_retain(notes->twin)}));
        } else {
            WEFT_TRY(tape_save(tape, notes->original));
        }
    }
    return WEFT_OK;
}

// ---- The launch that stores

// Whether a second run, on copies of its outputs, would leave no trace.
static bool can_run_twice(const weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    uint64_t with_gradient = 0;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        if (weft_array_grad(argument(launch, slot))) with_gradient |= slot_bit(slot);
    }
    return (facts->factors.values & with_gradient) && (facts->factors.vectors & with_gradient) &&
           !facts->writes_unknown && !facts->prints;
}

// What the launch does not write of an array keeps its earlier twin.
static weft_status copy_output(const weft_tape *tape, weft_array **place) {
    weft_array *array = *place, *copy;
    const factor_notes *notes = notes_of(tape, array);
    bool has_twin = notes && notes->twin && views_equal(&notes->original->view, &array->view) &&
                    notes->original->info.type == array->info.type;
    WEFT_TRY(array_create_like(array, array->info.device, &copy));
    *place = copy;
    weft_status status = array_copy_values(copy, has_twin ? notes->twin : array);
    weft_array_release(array);
    return status;
}

static weft_status run_parted(const weft_tape *tape, weft_command *parted) {
    for (int slot = 0; slot < slot_count(parted); slot++) {
        if (argument(parted, slot) && facts_of(parted, slot)->first_write)
            WEFT_TRY(copy_output(tape, &parted->arrays[2 * (size_t)slot]));
    }
    WEFT_TRY(command_resolve(parted));
    ((launch_grid *)parted->job.arguments)->parts_repeats = 1;
    return command_run(parted);
}

// ---- Both

weft_status factors_before_launch(weft_tape *tape, const weft_command *launch, weft_command **out_parted) {
    *out_parted = NULL;
    if (launch->kernel->options.disable_backward) return WEFT_OK;
    const stored_factors *made = &launch->job.facts->factors;
    tape->has_factors |= made->values || made->vectors;
    if (!tape->has_factors) return WEFT_OK;
    WEFT_TRY(add_swaps(tape, launch, false));
    if (made->are_chained && made->vectors && launch_writes_gradient(launch)) tape_warn_of_chain(launch);
    if (!can_run_twice(launch)) return WEFT_OK;
    WEFT_TRY(command_clone(launch, false, out_parted));
    return run_parted(tape, *out_parted);
}

weft_status factors_after_launch(weft_tape *tape, const weft_command *launch, const weft_command *parted) {
    if (!tape->has_factors) return WEFT_OK;
    if (!launch->kernel->options.disable_backward) WEFT_TRY(add_swaps(tape, launch, true));

    // What it makes of the factors that it reads may still be factors, though they have no twin.
    stored_factors loaded = {slots_that_hold(tape, launch, HOLDS_VALUES),
                             slots_that_hold(tape, launch, HOLDS_VECTORS)};
    stored_factors passed = {0}, made = launch->job.facts->factors;
    if (loaded.values || loaded.vectors) WEFT_TRY(kernel_route_factors(launch->kernel, loaded, &passed));
    for (int slot = 0; slot < slot_count(launch); slot++) {
        weft_array *array = argument(launch, slot);
        factor_notes *notes = facts_of(launch, slot)->first_write ? notes_of(tape, array) : NULL;
        if (!notes) continue;
        note_write(tape, array,
                   ((made.values | passed.values) & slot_bit(slot) ? HOLDS_VALUES : 0) |
                       ((made.vectors | passed.vectors) & slot_bit(slot) ? HOLDS_VECTORS : 0));
        if (!parted || !(made.values & slot_bit(slot))) continue;
        WEFT_TRY(pointer_map_set(&tape->twinned, (uintptr_t)notes, notes));
        forget_twin(notes);
        notes->original = weft_array_retain(array);
        notes->twin = weft_array_retain(argument(parted, slot));
    }
    return WEFT_OK;
}
