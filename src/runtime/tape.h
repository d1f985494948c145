// The tape.
//
// It remembers which arrays each launch has read. Before anything overwrites one of them that the launch's
// adjoint needs, the old contents are saved in an entry of their own. Going backward swaps each saved copy
// with its array, and going forward again afterwards swaps them back.
#ifndef WEFT_RUNTIME_TAPE_H
#define WEFT_RUNTIME_TAPE_H

#include "runtime/runtime.h"

typedef struct entry {
    weft_command *launch;
    weft_array *dest;   // of a copy or a fill; or the array that was saved
    weft_array *source; // of a copy, if it has a gradient
    weft_array *saved;
} entry;

// An array that a recorded launch has read, and that nothing has overwritten since.
typedef struct pending_read {
    struct pending_read *next;
    const weft_array *array;
    weft_kernel *kernel; // NULL for an array inside a struct array, which is taken to be needed
    int slot;
    unsigned timing; // READS_EARLY or READS_LATE
} pending_read;

// Memory that some entry uses.
typedef struct used_buffer {
    struct used_buffer *next;
    const buffer *buffer;
} used_buffer;

enum { BUCKET_COUNT = 256 };

struct weft_tape {
    arena arena;
    LIST(entry) entries;
    pending_read *reads[BUCKET_COUNT]; // by buffer
    used_buffer *used[BUCKET_COUNT];
    refcount references; // the owner's, and one while it records
    atomic_bool is_recording;
    entry new_entry; // on its way into `entries`
};

#endif
