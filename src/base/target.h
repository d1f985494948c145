// What code is generated for. A back end describes it, and the compiler asks for its abilities.
#ifndef WEFT_BASE_TARGET_H
#define WEFT_BASE_TARGET_H

#include <stdbool.h>
#include <stdint.h>

// The language of the source, and so the emitter. Nothing else depends on it.
typedef enum target_kind { TARGET_CPU, TARGET_CUDA } target_kind;

// An architecture is a number: that of weft_device_info, where 0 stands for this machine's CPU, or one of
// these.
enum {
    ARCH_CPU_BASELINE = -1, // what every processor of this machine's family has
    ARCH_CPU_AVX2 = -2,
    ARCH_CPU_AVX512 = -3,
    ARCH_PORTABLE = 1 << 16, // added to a GPU's: code that the driver finishes, and so suits later GPUs too
};

// A zeroed one is a CPU that runs scalar code.
typedef struct code_target {
    target_kind kind;
    int arch;      // never 0 in what a back end describes
    char name[24]; // for messages and bundles: "sm_90", "x86_64+avx2"

    // All threads run at once and in no order, also the lanes of a block, each with registers of its own.
    // Otherwise a few workers each run a range of them, one after another.
    bool is_gpu;
    // The most memory that the lanes of a block can share, or 0 if they share ordinary memory.
    int64_t block_memory_bytes;
    bool lacks_local_atomics; // an atomic operation cannot reach a thread's own memory
    bool has_fma;
    bool overlaps_starts;    // see base/await.cuh
    int vector_bytes;        // of a SIMD register: 32 with AVX2, 16 with NEON; 0 for scalar code
    bool has_neon;           // and so has no wider vectors, nor stores that go past the caches
    bool forces_world_lanes; // wherever they are allowed, whether they pay or not; for tests
    // Whether the C library has a vector form of the math function `name`. Optional.
    bool (*has_vector_math)(const char *name);
} code_target;

#endif
