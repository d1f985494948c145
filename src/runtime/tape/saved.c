// Saved arrays, and putting them back.
//
// Only the step that saves a copy ever writes it. So a graph that holds the forward pass refreshes the copy
// at each launch, and any number of derivatives, captured or not, find it at the same address and intact.
#include "runtime/arrays/copy.h"
#include "runtime/arrays/held.h"
#include "runtime/routines/offsets.h"
#include "runtime/tape/tape.h"

weft_status array_restore(const weft_array *dest, const weft_array *copy) {
    if (dest->buffer->offsets.are_offsets) return offsets_restore(dest, copy);
    WEFT_TRY(held_inherit(dest, copy));
    return array_copy_values(dest, copy);
}

weft_status array_snapshot(const weft_array *array, weft_array **out) {
    WEFT_TRY(offsets_pack(array, out));
    if (*out) return WEFT_OK;
    weft_array *copy;
    WEFT_TRY(array_create_like(array, array->info.device, &copy));
    weft_status status = array_restore(copy, array);
    if (status != WEFT_OK) weft_array_release(copy);
    WEFT_TRY(status);
    *out = copy;
    return WEFT_OK;
}

weft_status tape_save(weft_tape *tape, weft_array *array) {
    weft_array *saved;
    WEFT_TRY(array_snapshot(array, &saved));
    return tape_add(tape, (entry){ENTRY_SAVED, .dest = weft_array_retain(array), .saved = saved});
}

// ---- Going back, and forward again

// What an array held before an entry's saved values went back into it.
typedef struct displaced {
    region_node node;
    const weft_array *array;
    weft_array *values;
} displaced;

static bool is_displaced(const history *h, const weft_array *array) {
    region r = region_of_array(array);
    for (region_node *n = NULL; (n = regions_next_alike(&h->regions, &r, n));) {
        if (array_covers(OWNER_OF(n, displaced, node)->array, array)) return true;
    }
    return false;
}

static weft_status displace(history *h, int index) {
    const weft_array *array = h->tape->entries.items[index].dest;
    if (!h->displaced) h->displaced = calloc((size_t)h->tape->entries.count, sizeof(displaced *));
    if (!h->displaced) return OUT_OF_MEMORY();
    if (h->displaced[index] || (!h->keeps_all && is_displaced(h, array))) return WEFT_OK;
    displaced *made = calloc(1, sizeof *made);
    if (!made) return OUT_OF_MEMORY();
    weft_status status = array_snapshot(array, &made->values);
    if (status != WEFT_OK) free(made);
    WEFT_TRY(status);
    made->array = array;
    regions_add(&h->regions, &made->node, region_of_array(array));
    h->displaced[index] = made;
    return WEFT_OK;
}

// A loop restores the arrays of its replays itself.
weft_status history_undo(history *h, int index) {
    const entry *e = &h->tape->entries.items[index];
    if (!h->tape->is_replay || h->keeps_all) WEFT_TRY(displace(h, index));
    return array_restore(e->dest, e->saved);
}

weft_status history_redo(const history *h, int index) {
    const displaced *later = h->displaced ? h->displaced[index] : NULL;
    return later ? array_restore(later->array, later->values) : WEFT_OK;
}

static void release_displaced(region_node *node) {
    displaced *later = OWNER_OF(node, displaced, node);
    weft_array_release(later->values);
    free(later);
}

// The last entry that has a byte has displaced its final value, and comes last here too.
weft_status history_end(history *h, int first, weft_status status) {
    for (int i = first; h->displaced && i < h->tape->entries.count; i++) {
        weft_status restored = history_redo(h, i);
        if (status == WEFT_OK) status = restored;
    }
    regions_clear(&h->regions, release_displaced);
    free(h->displaced);
    return status;
}
