// What a kind of device provides. Shared code validates; a back end executes.
#ifndef WEFT_BACKEND_BACKEND_H
#define WEFT_BACKEND_BACKEND_H

#include "base/abi.h"
#include "base/files.h"
#include "weft/graph.h"

typedef struct backend backend;

struct weft_device {
    weft_device_info info;
    const backend *backend;
    struct device_allocator *allocator; // the runtime's
};

// A strided view of memory, the one form in which layouts reach a back end.
typedef struct view {
    char *data;
    int64_t element_bytes;
    int ndim;
    int64_t shape[WEFT_MAX_DIMS], strides_bytes[WEFT_MAX_DIMS];
} view;

// One memory of a launch. `data` is NULL if it is absent.
typedef struct launch_memory {
    char *data;
    size_t size_bytes; // from the lowest address that the view reaches to the highest
    uint32_t slot_offset_bytes;
    bool is_dense;
} launch_memory;

// A checked launch of at least one item.
typedef struct launch_job {
    void *entry;
    const kernel_facts *facts;
    char *arguments; // starts with the launch_grid
    uint32_t argument_bytes;
    const launch_memory *memories;
    bool general, adjoint, tangent;
    // The launch must behave as if its items ran one after another. Those that differ in a dimension of
    // `worlds` cannot tell.
    bool ordered;
    unsigned worlds;
    int block_dim, max_blocks;
} launch_job;

// Built code in the cache. `path` is a file that starts with the code, or NULL.
typedef struct code_image {
    const void *data;
    size_t size_bytes;
    const char *path;
} code_image;

struct backend {
    // Building needs no device: `arch` is that of weft_device_info.
    code_target (*describe)(int arch);
    // Adds the toolchain's identity, without starting or loading it.
    weft_status (*identify)(digest *toolchain);
    weft_status (*compile)(int arch, const char *source, blob *out);

    weft_status (*load)(weft_device *device, const code_image *image, void **out_module, void **out_entry);
    void (*unload)(weft_device *device, void *module);
    // Completes the argument block for this kind of device, once for any number of launches.
    void (*prepare)(launch_job *job);

    // `stream` is a CUstream, or for a CPU that is capturing, the list of what it has captured.
    weft_status (*launch)(weft_device *device, void *stream, const launch_job *job);
    // Between two views of one shape on this device, which do not overlap.
    weft_status (*copy)(weft_device *device, void *stream, const view *dest, const view *source);
    // `value` is one element on the host, or NULL for zeros.
    weft_status (*fill)(weft_device *device, void *stream, const view *dest, const void *value);
};

extern const backend cpu_backend, cuda_backend;
static inline const backend *backend_for(int arch) { return arch ? &cuda_backend : &cpu_backend; }

// A step of the library's own on the CPU.
typedef weft_status cpu_function(const void *arguments);

weft_device *cpu_device(void);
weft_status cpu_allocate(size_t size_bytes, bool zeroed, void **out);
void cpu_free(void *data, size_t size_bytes);

// ---- greeting.c

// Describes the system, and warns of what its GPUs lack.
void greet(void);
// Whether the greeting and the progress of builds are wanted.
bool may_chat(void);

// ---- view.c

int64_t view_size(const view *v);
bool view_is_dense(const view *v);
void view_make_dense(view *v);
// The lowest address that the view reaches, and the bytes from there to its highest.
char *view_extent(const view *v, size_t *out_size_bytes);
// The bytes that a view covers within one `period`.
int64_t view_width_within(const view *v, int64_t period);
// Whether two views may share a byte.
bool views_overlap(const view *a, const view *b);
// Whether two elements of the view may share a byte.
bool view_overlaps_itself(const view *v);
bool views_equal(const view *a, const view *b);
// Gives both views four dimensions, and merges neighbours that run on without a gap in both.
void views_simplify(view *a, view *b);
// If simplified views are dense along different dimensions, neither of them short, reorders both so that
// `source` is dense along dimension 2 and `dest` along dimension 3.
bool views_arrange_transpose(view *dest, view *source);

#endif
