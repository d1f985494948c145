// What the compiler, the back ends and the runtime agree on: the argument block, and facts about built code.
//
// An argument block is a launch_grid, then an array_slot for each array (those inside struct parameters
// included) cut off after its last dimension, then the bytes of the other parameters.
#ifndef WEFT_BASE_ABI_H
#define WEFT_BASE_ABI_H

#include "base/target.h"
#include "weft/type.h"

// The name of the function that a built kernel exports.
#define KERNEL_ENTRY "weft_main"

// A line in a GPU's source that says that it has been split into parts, which has cost it some speed already.
#define SPLIT_SOURCE_MARK "// split into parts"

// Saved graphs hold built code, which depends on the entry's parameters, on TILE_MARGIN_BYTES,
// launch_failure, launch_grid, sum_records and array_slot, and on the meaning of the facts in
// saved/facts.def. A change to any of those raises this number. So does a back end that comes to need another
// fact, unless zero is safe for it.
enum { KERNEL_ABI_VERSION = 1 };

enum { DEFAULT_BLOCK_DIM = 256, LARGEST_BLOCK_DIM = 1024 };

// On the CPU, a kernel may read this far before and after the memory of its tiles.
enum { TILE_MARGIN_BYTES = 4096 };

// What the first thread to fail a check leaves. It starts as zeros.
enum { FAILURE_NUMBERS = 6 };
typedef struct launch_failure {
    int64_t check; // the number of the `fail` node, plus one
    int64_t numbers[FAILURE_NUMBERS];
} launch_failure;

// What a launch of a kernel that `has_phases` does; see runtime/launches/phases.c.
typedef enum launch_phase {
    // The kernel's own work: side by side, with a thread for each first index, or with one for all.
    PHASE_ALL_THREADS,
    PHASE_WORLDS,
    PHASE_ONE_THREAD,
    // Before it, for counters.
    PHASE_COUNT,
    PHASE_SCAN_THREADS,
    PHASE_SCAN_CHUNKS,
    // After it, for bins.
    PHASE_FOLD,
} launch_phase;

// Such a launch has scratch memory of 64-bit *cells*. prelude_bins.cuh and prelude_counters.cuh say what is
// in them.
enum { BINS_PER_FLOAT = 3, BINS_PER_DOUBLE = 4, COUNTER_CHUNK = 1024 };

// A launch is `total` items. Item n has the thread index of n / repeat, row-major in `extent`. An item is a
// thread, or a block if the lanes of that work together.
typedef struct launch_grid {
    int64_t total;
    int64_t
        repeat; // the product of the dimensions that the kernel does not ask for; 1 in the special variant
    uint32_t extent[WEFT_MAX_DIMS]; // at most 2^31
    // For n < 2^31, n / extent[d] is (n * multiplier[d]) >> shift[d]. Set for GPUs, from d = 1 on.
    uint32_t multiplier[WEFT_MAX_DIMS];
    union {
        uint32_t shift[WEFT_MAX_DIMS];
        uint32_t phase; // a launch_phase
    };
    uint64_t failure; // the address of a launch_failure, for a kernel that can fail or refuse
    union {
        uint64_t print;   // on the CPU: void print(int64_t item, const char *format, ...)
        uint64_t records; // there, the address of the worker's sum_records, for a kernel that `records_sums`
        uint64_t cells;   // on a GPU, that of the launch's cells, for such a kernel
    };
    int32_t block_dim;        // what wp.block_dim() gives
    int32_t perturbs_repeats; // for a kernel that stores factors: 1 to perturb repeated values
    // Where an item is a block that may lie anywhere among the threads: their number, and then how many of
    // them share their first index, their first two, and so on.
    int64_t thread_counts[1 + WEFT_MAX_DIMS];
} launch_grid;

// Where a kernel records its sums. prelude_records.h has the same.
typedef struct sum_records {
    char *next, *end;
    // The kernel calls this when a record has no room. It has the earlier ones applied, and empties the
    // buffer.
    void (*flush)(struct sum_records *self);
    // The kernel sets this. It adds records to memory, in the order of the threads.
    void (*apply)(const char *arguments, const char *first, const char *end);
} sum_records;

// Each array argument has a *slot*, and each slot two *memories*: the array's values, and its gradient.
enum { VALUES_MEMORY, GRADIENT_MEMORY, MEMORIES_PER_SLOT };

static inline int values_memory(int slot) { return MEMORIES_PER_SLOT * slot + VALUES_MEMORY; }
static inline int gradient_memory(int slot) { return MEMORIES_PER_SLOT * slot + GRADIENT_MEMORY; }
static inline int slot_of_memory(int memory) { return memory / MEMORIES_PER_SLOT; }
// VALUES_MEMORY or GRADIENT_MEMORY.
static inline int role_of_memory(int memory) { return memory % MEMORIES_PER_SLOT; }
static inline bool is_gradient_memory(int memory) { return role_of_memory(memory) == GRADIENT_MEMORY; }

typedef struct array_slot {
    uint64_t memory[MEMORIES_PER_SLOT];
    union {
        // On the CPU: no other thread updates the addresses that this one does.
        uint32_t unshared[MEMORIES_PER_SLOT];
        // On a GPU: the number of a counter's first cell, or of that for the first element's bins; 0 for
        // none.
        uint32_t first_cell[MEMORIES_PER_SLOT];
    };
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
    bool read;       // by a load
    bool read_late;  // by a derivative, which needs what the forward launch left, not what it found
    bool is_tracked; // a derivative keeps what a thread writes here in values, and would miss other writes
    bool may_mix; // a derivative needs threads to keep apart here, and only the arguments can show that they
                  // do
    bool assumed; // a gradient that hand-written code uses without asking if it is there
    bool stored;  // by a plain store
    bool updated; // by an atomic operation
    bool only_sums; // every access is an atomic addition to a `sum_type` whose result is unused
    bool exclusive; // proven: no two threads touch one element
    // The first index of every access is the first thread index; or is what the kernel's `world_list` has
    // there.
    bool is_by_world, is_by_list;
    // In a kernel with phases, its additions go to bins, or take their results from a scan.
    bool is_binned, is_counter;
    uint8_t sum_type;
    // For a form whose arrays may overlap: nonzero if threads keep to elements of their own, and equal for
    // memories in which each thread has the same ones.
    uint32_t partition;
    uint64_t sources; // a bit for each slot that the floats written here have a derivative by
    uint32_t load_count, update_count; // estimates, per thread
    // Places in the order of the forward pass; 0 for none. In a derivative, of the early loads that it needs.
    uint32_t first_write, last_read;
    // Every thread accesses the memory, at an index whose greatest value in dimension d is
    // offset + scale * (the last thread index of dimension `tid`). `tid` is -1 if that is not known.
    uint32_t always_accessed; // the number of such an access in the forward pass, plus one; or 0
    struct {
        int32_t tid, scale, offset;
        uint32_t access; // likewise
    } reach[WEFT_MAX_DIMS];
    // A step that gives the number plus one of an access which the first thread is sure to make, or else 0.
    uint16_t first_thread_access;
} memory_facts;

static inline bool has_cells(const memory_facts *facts) { return facts->is_binned || facts->is_counter; }

// Some facts depend on the arguments. A launch works them out by a straight list of pure operations, in which
// step 0 is zero.
typedef struct launch_step {
    uint8_t op, type; // an ir_op and a weft_scalar
    uint8_t operand_count;
    uint16_t operands[3];
    uint64_t immediate; // as in ir_node
} launch_step;

enum { MOST_LAUNCH_STEPS = 1024 };

// A thread's place in a log is an int32.
enum { MOST_LOG_ROWS = 1 << 30 };

// A bit for each dimension of a launch.
enum { ALL_DIMENSIONS = (1 << WEFT_MAX_DIMS) - 1 };

// Steps that give sets of dimensions. Two threads that differ in one of them:
typedef struct thread_facts {
    uint16_t unordered;  // may run in any order, if the kernel is not `ordered`
    uint16_t worlds;     // provably cannot affect each other
    uint16_t unmixed;    // in a derivative: do not write what it loads for the other
    uint16_t step_count; // the first steps, which suffice for these
} thread_facts;

// The first word of an object's descriptor has a hash of its kind's name, and above that one of its
// variant's. A kernel that takes any variant looks only at the lower half.
enum { OBJECT_ALIGNMENT = 256, MOST_OBJECT_USES = 64 };

static inline uint64_t object_tag(const char *kind, const char *variant) {
    uint32_t hash = 2166136261u; // FNV-1a
    for (; *kind; kind++) hash = (hash ^ (uint8_t)*kind) * 16777619u;
    return (variant ? object_tag(variant, NULL) << 32 : 0) | hash | 1;
}

static inline uint32_t tag_kind(uint64_t tag) { return (uint32_t)tag; }
static inline bool tag_has_variant(uint64_t tag) { return tag >> 32; }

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
    uint32_t cost;           // an estimate of one thread's operations
    uint32_t lane_count;     // items that a thread works on at once, at most
    uint32_t lane_dimension; // on the CPU, the one along which those lie
    uint32_t memory_count;
    uint32_t block_dim;          // 0 unless an item is a block
    uint32_t tile_bytes;         // the memory that the lanes of a block share
    bool ordered;                // the order of the threads would show, whatever the arguments
    bool is_likely_ordered;      // unless some dimension has only one thread
    bool forbids_lanes;          // neighbours in the last dimension must run one after the other
    bool forbids_world_lanes;    // the same of neighbours in the first
    bool gains_from_world_lanes; // so the variant for many worlds has them
    bool needs_lane_trial;       // but only timing shows whether they pay; see backend/cpu/trials.h
    bool has_world_lanes; // then the code takes only ranges of whole worlds, and ascends or descends within
                          // each
    bool waits;           // a thread may wait for one before it
    bool serial;          // a GPU too runs them one after another
    bool reads_unknown, writes_unknown;  // through addresses that do not trace back to an argument
    bool writes_elsewhere;               // some such write may reach an array that is no argument
    bool adds_unknown, replaces_unknown; // some such write may be a sum; some may be another kind
    bool prints;
    bool has_snippets;
    bool has_only_plain_snippets; // which keep to the arrays that they are given
    bool awaits_earlier_kernel;   // see base/await.cuh
    bool draws_together;          // on a GPU, the threads of a block do so from a counter
    bool has_arguments_in_memory; // they are too large for a GPU's launch, which passes their address
    bool waits_in_snippet;        // for its block
    bool can_fail;                // and end a thread
    bool can_refuse;              // a derivative can fail, and run on
    bool assumes_gradients;
    // In a derivative, the number plus one of a load that is right only if no other thread writes its
    // element; or 0.
    uint32_t shared_load;
    bool mixes_unknown; // as `may_mix`, through an unknown address
    thread_facts threads;
    // The memory, plus one, of an int32 array that the kernel only reads; or 0. Threads cannot affect each
    // other if it has different numbers at their first indices, none of which is negative.
    uint32_t world_list;
    uint32_t step_count;
    uint32_t log_rows;     // that a thread needs, or at least needs if its log has loops
    bool log_has_loops;    // so the launch counts the rows that it needs; see compiler/passes/log.c
    bool has_local_arrays; // or other memory of a thread's own
    bool descends;         // a serial launch runs from its last thread to its first
    bool has_rules;        // its derivatives may read any of its arrays
    bool has_loops;
    // In deterministic mode on the CPU: additions to memories that are not `exclusive` go to sum_records.
    // With lanes, each vector makes one record of at most `record_bytes`. On a GPU: some memory has cells,
    // which a launch reads and writes beside its memories.
    bool records_sums;
    uint32_t record_bytes;
    bool has_phases;         // in deterministic mode on a GPU, in place of `serial`
    bool needs_whole_blocks; // so it has no phase with fewer threads
    bool has_sums;           // threads keep partial sums, which they add to memory when they end
    uint64_t object_sources; // as `sources`, for what it stores into objects
    stored_factors factors;
    uint32_t object_use_count;
    object_use object_uses[MOST_OBJECT_USES];
    memory_facts memories[]; // followed by the steps
} kernel_facts;

static inline size_t kernel_facts_bytes(uint32_t memory_count, uint32_t step_count) {
    return sizeof(kernel_facts) + memory_count * sizeof(memory_facts) + step_count * sizeof(launch_step);
}

static inline launch_step *kernel_facts_steps(const kernel_facts *facts) {
    return (launch_step *)(facts->memories + facts->memory_count);
}

static inline bool has_counters(const kernel_facts *facts) {
    for (uint32_t m = 0; m < facts->memory_count; m++) {
        if (facts->memories[m].is_counter) return true;
    }
    return false;
}

// In the source of a kernel for the CPU, this line follows its snippets, if it has any.
#define END_OF_SNIPPETS "// The snippets end here."
// This one stands in a kernel that gains from AVX-512. Any other would be slower for it, or no faster.
#define WIDE_LANES_BEGIN "#ifdef __AVX512F__ // twice the lanes"

#endif
