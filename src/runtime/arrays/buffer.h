// Buffers: the memory behind arrays.
#ifndef WEFT_RUNTIME_ARRAYS_BUFFER_H
#define WEFT_RUNTIME_ARRAYS_BUFFER_H

#include "runtime/arrays/regions.h"
#include "runtime/queues/queue.h"

// What is known of memory whose int32 ascend from 0, such as the starts of a grid's cells. See
// routines/offsets.h.
typedef struct offset_notes {
    bool are_offsets;
    bool ascend_now;   // and not only once a graph has run, because the memory was not made in a capture
    int32_t limit;     // nothing that has been queued or captured so far writes a larger one
    uint64_t fixed_in; // the scope of a capture whose own work has last written them within that limit, or 0
} offset_notes;

// A step of a checkpointed loop, or the body of a captured one. Outside any, both are 0.
typedef struct loop_step {
    uint32_t loop_number, step;
} loop_step;

// Memory that arrays share.
typedef struct buffer {
    refcount references;
    weft_device *device;
    weft_memory_kind kind;
    uintptr_t low;
    size_t size_bytes;

    // Where it comes from
    void *data;                         // NULL unless Weft allocated it
    struct device_allocator *allocator; // a caller's, if that made it
    size_t skipped_bytes;               // of what that gave, before `data`
    void (*release)(void *owner);       // for wrapped memory
    void *owner;
    device_image *image; // if it stands for one: see images.h
    struct tracked *tracked;

    // When it can go
    _Atomic(struct holdings *) held;
    atomic_bool has_unordered_uses; // see backend/memory.h
    retiree retiree;
    void *fence; // for `uses_have_ended`

    // For reuse within a capture: see spares.c
    _Atomic uint64_t made_in; // the scope that it was made in; 0 once another stream has used it
    const weft_stream *made_on;
    bool is_reusable, is_spare; // it was made in a capture; it is listed by `spare`
    region_node spare;

    // For tapes
    _Atomic uint32_t write_count;     // of launches, copies and fills
    _Atomic uint32_t count_at_replay; // after the last launch of a graph in which a tape has recorded its use
    atomic_bool has_had_grad;         // an array in it has been given a gradient
    atomic_bool varies;               // these two are for tape/adopt.c
    _Atomic(weft_array *) gradient;
    loop_step born_in; // that was running when it was made
    bool is_retained;  // it is a gradient with retain_grad
    bool is_internal;  // to an object, so a checkpointed loop keeps it as state that nobody names
    offset_notes offsets;
} buffer;

extern const kept_kind kept_buffer;
extern _Thread_local loop_step running_step; // for `born_in`

// What new memory holds at first.
typedef enum first_contents {
    CONTENTS_ANY,
    CONTENTS_ZEROS,
    CONTENTS_UNTOUCHED, // any, but in a capture no earlier work of the graph writes to it
} first_contents;

// WEFT_MEMORY_UNKNOWN is the device's choice.
weft_status buffer_create(weft_device *device, weft_memory_kind kind, size_t size_bytes,
                          first_contents contents, buffer **out);
void buffer_release(buffer *b);
// Checks that the device has the kind, and replaces it by the one that Weft allocates for it.
weft_status memory_choose(const weft_device *device, weft_memory_kind *kind);
// Declares that the queue's work uses the buffer.
weft_status queue_use_buffer(const queue *q, buffer *b);
// Each launch, copy and fill counts its writes first, on or off a tape.
void buffer_count_write(buffer *b);

// ---- spares.c

// Gives up a reference to a reusable buffer. True if it was the last.
bool spare_release(buffer *b);
// A reference to a buffer that can stand in for `wanted`, or NULL.
buffer *spare_take(const buffer *wanted);

#endif
