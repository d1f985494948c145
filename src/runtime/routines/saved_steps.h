// What saving a graph has to know about the steps of routines: where their arguments have addresses.
//
// A step that no table in saved/steps.c lists is refused. A file holds a step's arguments as they lie in
// memory, and names a step of the CPU, whose code is the loading library's. So when the arguments of such a
// step change, or what it expects of the memory behind them, its name gets a new number. Old files then need
// a step with the old name that converts, or they are refused.
#ifndef WEFT_RUNTIME_ROUTINES_SAVED_STEPS_H
#define WEFT_RUNTIME_ROUTINES_SAVED_STEPS_H

#include "backend/commands.h"
#include "base/pool.h"

typedef struct step_arguments {
    size_t size_bytes;
    const size_t *address_offsets;
    size_t address_count;
} step_arguments;

// For a table at file scope. The offsets of the addresses follow the size.
#define STEP_ARGUMENTS(size_bytes, ...)                                                                      \
    {size_bytes, (const size_t[]){__VA_ARGS__}, sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t)}

// Stops the build when a struct has changed without its description.
#define SAVED_AS_BYTES(type, size_bytes)                                                                     \
    _Static_assert(sizeof(type) == (size_bytes), "saved graphs hold a " #type ": see saved_steps.h")

// A table of these ends with a NULL name.
typedef struct cpu_step_kind {
    const char *name; // "scan 1"
    host_function *function;
    step_arguments arguments;
    pool_task *task; // optional: the arguments start with this pointer, which tells such steps apart
} cpu_step_kind;

// A file has a GPU's code itself, so this needs no name. A table of these ends with a NULL file.
typedef struct gpu_step_kind {
    const char *file;
    const char *entry; // NULL for all of the file's
    step_arguments arguments;
} gpu_step_kind;

#endif
