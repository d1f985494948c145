// What a test can set and see in the driver's double. It finds this with dlsym, as "double_controls".
#ifndef WEFT_TESTS_DOUBLE_CONTROLS_H
#define WEFT_TESTS_DOUBLE_CONTROLS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum object_kind {
    CONTEXT,
    STREAM,
    EVENT,
    MODULE,
    GRAPH,
    EXECUTABLE,
    USER_OBJECT,
    ALLOCATION,
    CUDA_ARRAY,
    SAMPLER, // a texture or surface object
    TASK,    // it is live while it is queued
    OTHER,
    KIND_COUNT
} object_kind;

typedef struct controls {
    // The machine. Set these before the driver's first call.
    int gpu_count, version;
    bool lacks_pool[2], lacks_peers;

    // Stands in for every generated kernel. Without it, they do nothing.
    void (*kernel)(const void *arguments);
    // The next call of this function fails with `refusal`.
    const char *refused_call;
    int refusal;
    int sticky_error; // every call on a context fails with it

    unsigned last_blocks, last_threads; // of a generated kernel
    long wait_count;                    // of calls that block the host
    long made[KIND_COUNT], live[KIND_COUNT];
    // For `kernel`: ends the process unless the running launch may use this memory.
    void (*touch)(const void *data, size_t size_bytes);
} controls;

#endif
