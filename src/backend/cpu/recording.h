// What the CPU captures: a list of steps that can be run again. It keeps nothing alive.
#ifndef WEFT_BACKEND_CPU_RECORDING_H
#define WEFT_BACKEND_CPU_RECORDING_H

#include "backend/backend.h"

#include <stdio.h>

typedef struct recording {
    struct recorded_step *first, *last;
} recording;

// Its launch, copy and fill add to the recording that they are given as their stream.
extern const backend recording_backend;

// Copies the arguments.
weft_status recording_add_call(recording *r, cpu_function *function, const void *arguments,
                               size_t argument_bytes);
weft_status recording_add_child(recording *r, const recording *child);
// Gives the two bodies, which are empty. A loop has no use for the second.
weft_status recording_add_condition(recording *r, const int32_t *flag, bool loops, recording **out_bodies);
weft_status recording_run(const recording *r);
void recording_write_dot(const recording *r, FILE *file);
void recording_free(recording *r);

#endif
