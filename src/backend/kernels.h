// Loading and launching code: generated kernels, and the library's own programs.
#ifndef WEFT_BACKEND_KERNELS_H
#define WEFT_BACKEND_KERNELS_H

#include "backend/backend.h"
#include "base/abi.h"
#include "weft/launch.h"

// One memory of a launch. `data` is NULL if it is absent.
typedef struct launch_memory {
    char *data;
    size_t size_bytes; // from the lowest address that the view reaches to the highest
    uint32_t slot_offset_bytes;
    bool is_dense;
} launch_memory;

// What the CPU knows of the times of two forms; see cpu/trials.h. It starts as zeros.
typedef struct lane_trial {
    atomic_uint launch_count;
    _Atomic int64_t spent_nanoseconds;    // in the launch at hand
    _Atomic int64_t least_nanoseconds[2]; // with world lanes, and without
} lane_trial;

// A checked launch of at least one item.
typedef struct launch_job {
    void *const *entry; // which a capture may fill in at its end
    const kernel_facts *facts;
    char *arguments; // starts with the launch_grid
    uint32_t argument_bytes;
    const void *arguments_on_device; // their copy, if the facts ask for one
    const launch_memory *memories;
    bool general, adjoint, tangent;
    // The launch must behave as if its items ran one after another. Those that differ in a dimension of
    // `worlds` cannot affect each other.
    bool ordered;
    unsigned worlds;
    bool has_listed_worlds; // only the `world_list` of the facts tells them apart
    int block_dim, max_blocks;
    // For code that `needs_lane_trial`: that for few worlds, which gives the same results. Else zeros.
    struct {
        void *const *entry;
        const kernel_facts *facts;
        lane_trial *trial; // each copy in a list has its own
    } rival;
} launch_job;

// Whether items that differ in the first dimension may run in any order.
static inline bool job_has_worlds(const launch_job *job) { return !job->ordered || job->worlds & 1; }

// Built code in the cache. `path` is a file that starts with the code, or NULL.
typedef struct code_image {
    const void *data;
    size_t size_bytes;
    const char *path;
    const char *entry; // of a program; NULL for a generated kernel
} code_image;

// Room for the `defines` of a program.
typedef struct program_defines {
    char chars[128];
} program_defines;

// A launch of an `extern "C"` kernel in a *program*, one of the library's `.cu` files.
typedef struct program_launch {
    const char *file; // the name alone; its `#include "..."` lines find the other embedded files
    const char *entry;
    const char *defines; // optional text that goes in front, to choose types and sizes
    int64_t blocks;
    unsigned threads;
    const void *arguments; // one struct, which the kernel takes by value
    size_t argument_bytes;
    void *loaded_entry; // in place of `file`, for a program that a saved graph has brought along
} program_launch;

struct command_chain;
struct command_list;
struct listed_command;

// Here and in the other parts of the table, `stream` is the handle of a weft_stream, or NULL without streams.
typedef struct kernel_ops {
    weft_status (*load)(weft_device *device, const code_image *image, void **out_module, void **out_entry);
    void (*unload)(weft_device *device, void *module);
    // Completes the argument block for this kind of device, once for any number of launches.
    void (*prepare)(launch_job *job);
    weft_status (*launch)(weft_device *device, void *stream, const launch_job *job);

    // On the CPU: from how many worlds on a launch takes the variant for many.
    int64_t (*many_worlds)(void);
    // On the CPU: see cpu/chains.h.
    void (*find_chains)(struct command_list *list);
    weft_status (*run_chain)(weft_device *device, struct command_chain *chain,
                             const struct listed_command **out_last);

    // These are for GPUs. The first builds the file once for each text of `defines`.
    weft_status (*launch_program)(weft_device *device, void *stream, const program_launch *launch);
    weft_status (*suggest_block)(weft_device *device, void *entry, int largest, int *out_block_dim,
                                 int *out_block_count);
    weft_status (*measure)(weft_device *device, void *entry, weft_kernel_resources *out);
} kernel_ops;

#endif
