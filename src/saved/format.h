// The bytes of a saved graph, which docs/saved-graphs.md describes. The header and the records
// have the form of a bundle's. No number here may change.
#ifndef WEFT_SAVED_FORMAT_H
#define WEFT_SAVED_FORMAT_H

#include "bundle/format.h"
#include "runtime/routines/saved_steps.h"
#include "runtime/tape/divergence.h"
#include "weft/saved_graph.h"

#define SAVED_GRAPH_MAGIC "WEFTGRPH"

typedef enum saved_record {
    SAVED_LIBRARY = 1,
    SAVED_BLOCK,
    SAVED_CODE,
    SAVED_KERNEL,
    SAVED_BODY,
    SAVED_GRAPH,
    SAVED_PARAM,
    SAVED_BASIC_PROGRAM,
    SAVED_DIVERGENCE,
    SAVED_RECORD_END,
} saved_record;

typedef enum saved_command {
    SAVED_LAUNCH = 1,
    SAVED_COPY,
    SAVED_FILL,
    SAVED_CPU_STEP,
    SAVED_GPU_STEP,
    SAVED_CHILD,
    SAVED_IF,
    SAVED_WHILE,
    SAVED_PRODUCT,
} saved_command;

// The file ends with that of all before it. It takes a word at a time, since a file can be large.
static inline uint64_t saved_checksum(const char *data, size_t size_bytes) {
    uint64_t sum = size_bytes;
    for (size_t done = 0; done < size_bytes; done += sizeof sum) {
        uint64_t word = 0;
        if (size_bytes - done >= sizeof word)
            memcpy(&word, data + done, sizeof word);
        else
            memcpy(&word, data + done, size_bytes - done);
        sum = (sum ^ word) * 0x9e3779b97f4a7c15u;
        sum ^= sum >> 32;
    }
    return sum;
}

// A loaded block starts as far past a multiple of this as it did, since code may rely on alignment.
enum { BLOCK_ALIGNMENT_BYTES = 256 };
_Static_assert(BLOCK_ALIGNMENT_BYTES % OBJECT_ALIGNMENT == 0, "a loaded descriptor has to be aligned");

// Of conditionals and child graphs, together.
enum { MOST_NESTED_LISTS = 128 };

_Static_assert(KERNEL_ABI_VERSION == 1 && sizeof(launch_grid) == 128 && sizeof(array_slot) == 88 &&
                   sizeof(launch_failure) == 56 && sizeof(sum_records) == 32 && TILE_MARGIN_BYTES == 4096,
               "see KERNEL_ABI_VERSION");

SAVED_AS_BYTES(divergence, 24);

// ---- steps.c. These give NULL for a step that cannot be saved.

const cpu_step_kind *cpu_step_of(const device_command *call);
const cpu_step_kind *cpu_step_named(const char *name);
const gpu_step_kind *gpu_step_of(const program_launch *program);

#endif
