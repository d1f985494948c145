// A graph's footprint: the arrays that its launches, copies, fills and routines read and write.
//
// It has what a recording tape would have seen of that work, so adjoints and a tape's own copies are left
// out. It holds no references, since a temporary has to come free for reuse; the graph's keeper keeps the
// memory alive.
#ifndef WEFT_RUNTIME_ARRAYS_FOOTPRINT_H
#define WEFT_RUNTIME_ARRAYS_FOOTPRINT_H

#include "runtime/arrays/array.h"

typedef struct footprint footprint;

enum {
    ACCESS_READS = 1,
    ACCESS_WRITES = 2,
    ACCESS_FEEDS = 4,     // something that is written has a derivative by it
    ACCESS_DERIVES = 8,   // what is written has a derivative by something that is read
    ACCESS_REPLACES = 16, // the derivative by its earlier values does not just pass through
    ACCESS_INPUT = ACCESS_READS | ACCESS_FEEDS,
    ACCESS_CONSTANT = ACCESS_WRITES | ACCESS_REPLACES,
    ACCESS_OUTPUT = ACCESS_CONSTANT | ACCESS_DERIVES,
    ACCESS_LATE_GRADIENT = 32, // its memory has got its first gradient since the capture
};

// Of the object with an id, or where the id comes from an array, of all that fit a tag.
typedef struct object_access {
    weft_device *device;
    uint64_t id, tag;
    unsigned kinds;
    struct object_access *next; // with the same key
} object_access;

weft_status footprint_create(footprint **out);
void footprint_free(footprint *f);
// Hands the footprint to the keeper of a capture that has just begun.
void footprint_attach(footprint *f, keeper *k);
// NULL for another library's capture.
footprint *footprint_of(keeper *k);

// ---- During a capture. These do nothing for a scope without a footprint.

// Leaves the thread's work out, as a derivative that repeats steps and then restores their arrays needs it.
// Gives the setting before.
bool footprints_pause(bool pauses);
bool footprint_is_wanted(const capture_scope *scope);
// `array` may be NULL.
weft_status footprint_add(const capture_scope *scope, const weft_array *array, unsigned kinds);
// The same, with `held_kinds` for the arrays that its structs describe.
weft_status footprint_add_with_held(const capture_scope *scope, const weft_array *array, unsigned kinds,
                                    unsigned held_kinds);
weft_status footprint_add_object(const capture_scope *scope, object_access access);
weft_status footprint_add_child(const capture_scope *scope, const footprint *child);
// For a copy that has just been queued, or without `source`, a fill.
weft_status footprint_add_write(const weft_array *dest, const weft_array *source);

// ---- When the graph is launched

// No other footprint ever has it.
uint64_t footprint_number(const footprint *f);
// What the tape's `note_capture` gave for all of the work, or 0.
uint64_t footprint_tape(const footprint *f);
void footprint_count_writes(const footprint *f);
// Visits each access to an array, and the arrays that its structs hold now. `visit` may keep the array.
typedef weft_status access_visitor(void *context, weft_array *array, unsigned kinds);
weft_status footprint_visit_arrays(const footprint *f, access_visitor *visit, void *context);
weft_status footprint_visit_objects(const footprint *f, weft_status (*visit)(void *, const object_access *),
                                    void *context);

#endif
