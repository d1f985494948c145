// What code is generated for. A back end describes it, and the compiler asks for its abilities.
#ifndef WEFT_BASE_TARGET_H
#define WEFT_BASE_TARGET_H

#include <stdbool.h>
#include <stdint.h>

// The language of the source, and so the emitter. Nothing else depends on it.
typedef enum target_kind { TARGET_CPU, TARGET_CUDA } target_kind;

// A zeroed one is a CPU that runs scalar code.
typedef struct code_target {
    target_kind kind;
    int arch;      // as in weft_device_info
    char name[16]; // of a GPU's architecture, for messages: "sm_90"

    // All threads run at once and in no order, also the lanes of a block, each with registers of its own.
    // Otherwise a few workers each run a range of them, one after another.
    bool is_gpu;
    // The most memory that the lanes of a block can share, or 0 if they share ordinary memory.
    int64_t block_memory_bytes;
    bool lacks_local_atomics; // an atomic operation cannot reach a thread's own memory
    bool has_fma;
    int vector_bytes;        // of a SIMD register: 32 with AVX2; 0 for scalar code
    bool forces_world_lanes; // wherever they are allowed, whether they pay or not; for tests
    // Whether the C library has a vector form of the math function `name`. Optional.
    bool (*has_vector_math)(const char *name);
} code_target;

#endif
