#include "runtime/launches/accesses.h"

#include "runtime/arrays/footprint.h"
#include "runtime/arrays/held.h"

void launch_count_writes(const weft_command *launch) {
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const weft_array *array = launch->slots[slot].values;
        if (array && slot_facts(launch, slot)->first_write) array_count_write(array);
    }
}

// ---- For a graph's footprint

// What the launch does with memory that it reaches through structs and ids.
static unsigned indirect_kinds(const weft_command *launch) {
    return ACCESS_INPUT | (launch->job.facts->writes_unknown ? ACCESS_OUTPUT : 0);
}

static unsigned argument_kinds(const weft_command *launch, int slot, uint64_t sources) {
    const kernel_facts *facts = launch->job.facts;
    const memory_facts *memory = slot_facts(launch, slot);
    bool has_hidden_sources = facts->reads_unknown || facts->object_use_count || facts->has_rules;
    bool has_hidden_results = facts->writes_unknown || facts->has_rules;
    unsigned kinds = 0;
    if (memory->read) kinds |= ACCESS_READS;
    if (memory->read && (has_hidden_results || sources & slot_bit(slot))) kinds |= ACCESS_FEEDS;
    if (!memory->first_write) return kinds;
    if (!memory->only_sums) kinds |= ACCESS_REPLACES;
    if (memory->sources || has_hidden_sources) kinds |= ACCESS_DERIVES;
    return kinds | ACCESS_WRITES;
}

weft_status footprint_add_launch(const capture_scope *scope, const weft_command *launch) {
    if (!footprint_is_wanted(scope) || is_derivative(launch)) return WEFT_OK;
    const kernel_facts *facts = launch->job.facts;
    bool is_constant = launch->skip_tape || launch->kernel->options.disable_backward;
    unsigned possible = is_constant ? ACCESS_READS | ACCESS_WRITES : ACCESS_INPUT | ACCESS_OUTPUT;
    unsigned indirect = indirect_kinds(launch) & possible;
    unsigned held_kinds = facts->reads_unknown || facts->writes_unknown ? indirect : 0;
    uint64_t sources = 0;
    for (int slot = 0; slot < slot_count(launch); slot++) sources |= slot_facts(launch, slot)->sources;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        unsigned kinds = argument_kinds(launch, slot, sources) & possible;
        WEFT_TRY(footprint_add_with_held(scope, launch->slots[slot].values, kinds, held_kinds));
    }
    for (uint32_t i = 0; i < facts->object_use_count; i++) {
        const object_use *use = &facts->object_uses[i];
        object_access a = {launch->device, .kinds = indirect};
        if (use->offset_bytes)
            memcpy(&a.id, launch->job.arguments + use->offset_bytes, sizeof a.id);
        else
            a.tag = use->tag;
        WEFT_TRY(footprint_add_object(scope, a));
    }
    return WEFT_OK;
}

// ---- For the arrays that struct arrays hold

// Whether an array that the type describes has structs that describe arrays.
static bool is_nested(const weft_type *type) {
    if (type->element) return type->element->array_count;
    for (int i = 0; type->array_count && i < type->field_count; i++) {
        if (is_nested(type->fields[i].type)) return true;
    }
    return false;
}

static const weft_array *struct_argument(const weft_command *launch, int slot) {
    const weft_array *array = launch->slots[slot].values;
    return array && array->info.type->array_count ? array : NULL;
}

static bool may_store_elements(const weft_command *launch, int slot) {
    const weft_array *array = struct_argument(launch, slot);
    if (!array) return false;
    return slot_facts(launch, slot)->first_write ||
           (launch->job.facts->writes_unknown && is_nested(array->info.type));
}

static weft_status pin_sources(const weft_command *launch, const weft_array *dest) {
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const weft_array *source = struct_argument(launch, slot);
        if (!source || !slot_facts(launch, slot)->read) continue;
        if (source->buffer != dest->buffer || is_nested(source->info.type)) WEFT_TRY(held_pin(source));
    }
    return WEFT_OK;
}

weft_status held_note_launch(const weft_command *launch, bool runs_now) {
    if (!launch->job.entry || !launch->kernel->signature->has_nested_arrays) return WEFT_OK;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        if (!may_store_elements(launch, slot)) continue;
        const weft_array *dest = launch->slots[slot].values;
        WEFT_TRY(held_note_store(dest, runs_now && !is_captured(launch->device)));
        WEFT_TRY(pin_sources(launch, dest));
    }
    return WEFT_OK;
}
