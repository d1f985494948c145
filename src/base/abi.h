// What the compiler, the back ends and the runtime agree on: the argument block, and facts about built code.
//
// An argument block is a launch_grid, then an array_slot for each array (those inside struct parameters
// included) cut off after its last dimension, then the bytes of the other parameters.
#ifndef WEFT_BASE_ABI_H
#define WEFT_BASE_ABI_H

#include "weft/type.h"

// The name of the function that a built kernel exports.
#define KERNEL_ENTRY "weft_main"

// What the first thread to fail a check leaves. It starts as zeros.
enum { FAILURE_NUMBERS = 6 };
typedef struct launch_failure {
    int64_t check; // the id of the `fail` node, plus one
    int64_t numbers[FAILURE_NUMBERS];
} launch_failure;

// A launch is `total` items. Item n has the thread index of n / repeat, row-major in `extent`.
typedef struct launch_grid {
    int64_t total;
    int64_t repeat; // the product of the dimensions that the kernel does not ask for; 1 in the fast variant
    uint32_t extent[WEFT_MAX_DIMS]; // at most 2^31
    // For n < 2^31, n / extent[d] is (n * multiplier[d]) >> shift[d]. Set for GPUs.
    uint32_t multiplier[WEFT_MAX_DIMS], shift[WEFT_MAX_DIMS];
    uint64_t failure;      // the address of a launch_failure, for a kernel that can fail or refuse
    int32_t block_dim;     // what wp.block_dim() gives
    int32_t parts_repeats; // for a kernel that stores factors: 1 to part repeated values
} launch_grid;

// An array's values and its gradient are two memories: number 2 * slot, and the one after it.
typedef struct array_slot {
    uint64_t memory[2];
    uint32_t unshared[2]; // on the CPU: no other thread updates the addresses that this one does
    struct {
        int64_t extent, stride_bytes;
    } dims[WEFT_MAX_DIMS];
} array_slot;

static inline size_t array_slot_bytes(int ndim) { return offsetof(array_slot, dims) + 16 * (size_t)ndim; }

// The columns of a fabric array's table, which has a row for each bucket and one for the end.
enum { BUCKET_FIRST, BUCKET_DATA, BUCKET_LENGTHS, BUCKET_COLUMNS };

// Slots that are 64 apart share a bit.
static inline uint64_t slot_bit(int slot) { return (uint64_t)1 << slot % 64; }

// What a kernel does with one memory.
typedef struct memory_facts {
    bool read;      // by a load
    bool read_late; // by a derivative, which needs what the forward launch left, not what it found
    bool assumed;   // a gradient that hand-written code uses without asking if it is there
    bool stored;    // by a plain store
    bool updated;   // by an atomic operation
    bool only_sums; // every access is an atomic addition to a `sum_type` whose result is unused
    bool exclusive; // proven: no two threads touch one element
    uint8_t sum_type;
    // Nonzero if threads seem to keep to elements of their own, and equal for memories that they index alike.
    uint32_t partition;
    uint64_t sources;      // a bit for each slot that the floats written here have a derivative by
    uint32_t update_count; // an estimate, per thread
    // Places in the order of the forward pass; 0 for none. In a derivative, of the early loads that it needs.
    uint32_t first_write, last_read;
    // Every thread accesses the memory, at an index whose greatest value in dimension d is
    // offset + scale * (the last thread index of dimension `tid`). `tid` is -1 if that is not known.
    uint32_t always_accessed; // the id of such an access in the forward pass, plus one; or 0
    struct {
        int32_t tid, scale, offset;
        uint32_t access; // likewise
    } reach[WEFT_MAX_DIMS];
} memory_facts;

// The first word of an object's descriptor has a hash of its kind's name, and above that one of its
// variant's. A kernel that takes any variant looks only at the lower half.
enum { OBJECT_ALIGNMENT = 256, MOST_OBJECT_USES = 64 };

static inline uint64_t object_tag(const char *kind, const char *variant) {
    uint32_t hash = 2166136261u; // FNV-1a
    for (; *kind; kind++) hash = (hash ^ (uint8_t)*kind) * 16777619u;
    return (variant ? object_tag(variant, NULL) << 32 : 0) | hash | 1;
}

// An id that goes to a builtin.
typedef struct object_use {
    uint64_t tag;
    uint32_t offset_bytes; // in the argument block; 0 if it comes from elsewhere
} object_use;

// Slots that hold parts of decompositions: what depends on singular values or eigenvalues, and what shows
// their vectors. A function of the whole matrix is neither.
typedef struct stored_factors {
    uint64_t values, vectors;
    bool are_chained; // it decomposes a matrix that it has made from both parts of another
} stored_factors;

typedef struct kernel_facts {
    uint32_t cost;       // an estimate of one thread's operations
    uint32_t lane_count; // items that a thread works on at once
    uint32_t memory_count;
    bool ordered;                       // the order of the threads would show
    bool serial;                        // a GPU too runs them one after another
    bool reads_unknown, writes_unknown; // through addresses that do not trace back to an argument
    bool prints;
    bool can_fail;   // and end a thread
    bool can_refuse; // a derivative can fail, and run on
    bool assumes_gradients;
    // In a derivative, the id plus one of a load that is right only if the launch has one thread; or 0.
    uint32_t needs_one_thread;
    bool has_rules; // its derivatives may read any of its arrays
    bool has_loops;
    bool has_sums;           // threads keep partial sums, which they add to memory when they end
    uint64_t object_sources; // as `sources`, for what it stores into objects
    stored_factors factors;
    uint32_t object_use_count;
    object_use object_uses[MOST_OBJECT_USES];
    memory_facts memories[];
} kernel_facts;

static inline size_t kernel_facts_bytes(uint32_t memory_count) {
    return sizeof(kernel_facts) + memory_count * sizeof(memory_facts);
}

// What code is generated for.
typedef struct code_target {
    int cuda_arch;    // 0 for the CPU
    int vector_bytes; // 32 on a CPU with AVX2; 0 for scalar code
    bool has_fma;
    // Whether the C library has a vector form of the math function `name`. Optional.
    bool (*has_vector_math)(const char *name);
} code_target;

#endif
