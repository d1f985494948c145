// Kernels. Each direction, variant and target of a kernel is built on first use, and cached on disk.
#ifndef WEFT_KERNEL_H
#define WEFT_KERNEL_H

#include "weft/function.h"

typedef struct weft_kernel weft_kernel;

// Whether a CPU launch runs on one thread, in ascending order.
typedef enum weft_order {
    WEFT_ORDER_AUTO, // where Weft sees that the order would show
    WEFT_ORDER_ALWAYS,
    WEFT_ORDER_NEVER,
} weft_order;

typedef struct weft_kernel_options {
    int max_unroll;        // the longest constant `range` that is unrolled; default 16, negative for none
    bool disable_backward; // the kernel has no adjoint
    bool disable_fusion;   // do not fuse multiplications into additions
    weft_order cpu_order;
    // Indices, integer divisors and `assert` are checked. A launch waits for its end, and fails with the
    // first.
    bool debug;
    bool verify_floats; // print where a float stops being finite
    bool fast_math;     // on a GPU, float32 division and math functions are approximate
    // Atomic updates give the same bits on every run. On a GPU, sums of floats then need scratch memory, and
    // a kernel that depends on their order in other ways may run on one thread; see docs/language.md.
    bool deterministic;
    bool disable_lanes; // launch scalar code on the CPU, which suits a kernel that only gathers or scatters
    int block_dim;      // that for which a kernel with tiles is built for a GPU ahead of time; default 256
    // Hints for a GPU, each 0 for none: the registers that a thread may take, and the threads that should fit
    // on one multiprocessor at once, which caps those too.
    int max_registers, resident_threads;
} weft_kernel_options;

// `options` may be NULL. If parameters are generic, each launch picks the kernel for its arguments' types.
WEFT_CHECKED weft_status weft_kernel_create(weft_function *function, const weft_kernel_options *options,
                                            weft_kernel **out);
// The kernel for one concrete type for each parameter. `kernel` keeps the reference.
WEFT_CHECKED weft_status weft_kernel_specialize(weft_kernel *kernel, const weft_type *const *types,
                                                int type_count, weft_kernel **out);
// Those that launches and weft_kernel_specialize have made, newest first; NULL past the last.
WEFT_API weft_kernel *weft_kernel_specialization(const weft_kernel *kernel, int index);
WEFT_API weft_kernel *weft_kernel_retain(weft_kernel *kernel);
WEFT_API void weft_kernel_release(weft_kernel *kernel);

WEFT_API const char *weft_kernel_name(const weft_kernel *kernel);
WEFT_API bool weft_kernel_is_generic(const weft_kernel *kernel);
WEFT_API bool weft_kernel_has_backward(const weft_kernel *kernel);
WEFT_API int weft_kernel_parameter_count(const weft_kernel *kernel);
// NULL if there is no parameter `index`.
WEFT_API const weft_parameter *weft_kernel_parameter(const weft_kernel *kernel, int index);

// A hash of the kernel's name, parameter types and options, and of all the code and constants that it uses.
WEFT_CHECKED weft_status weft_kernel_hash(weft_kernel *kernel, uint64_t out[2]);

// Where the lanes of a block lie among the threads of a launch. A kernel with tiles has a form for each.
typedef enum weft_lane_layout {
    WEFT_LANES_UNSEEN,        // they all get the same indices from `tid`
    WEFT_LANES_IN_LAST_INDEX, // they differ only in the last, whose extent `block_dim` divides
    WEFT_LANES_ANYWHERE,      // and the last block may lack some
} weft_lane_layout;

// One form of a kernel.
typedef struct weft_build_desc {
    int cuda_arch; // 90 for sm_90; default: this machine's CPU
    bool adjoint;
    bool general; // the variant for any strides, sizes and overlaps, instead of the fast one
    bool tangent; // forward mode: of the kernel, or with `adjoint` of its adjoint
    // These count only for a kernel with tiles.
    int block_dim; // default: 1 on the CPU, and else that of the options
    weft_lane_layout lanes;
} weft_build_desc;

// Builds one form into the cache without running it. CUDA forms need NVRTC, but no GPU. Blocks.
WEFT_CHECKED weft_status weft_kernel_build(weft_kernel *kernel, const weft_build_desc *desc);

// Builds `descs[i]` of `kernels[i]` for each i, on all cores. It builds all that it can, and reports the
// first failure in their order.
WEFT_CHECKED weft_status weft_kernels_build(weft_kernel *const *kernels, const weft_build_desc *descs,
                                            int count);

typedef enum weft_listing {
    WEFT_LISTING_LOWERED, // the IR before any pass
    WEFT_LISTING_IR,      // the IR after the last pass
    WEFT_LISTING_SOURCE,  // C or CUDA
} weft_listing;

// The text of one form. The caller frees `*out` with free().
WEFT_CHECKED weft_status weft_kernel_listing(weft_kernel *kernel, const weft_build_desc *desc,
                                             weft_listing listing, char **out);

// The names of the compiler's passes in their order, and NULL past the last. They may change between
// versions.
WEFT_API const char *weft_pass_name(int index);
// The IR of one form after that pass, or as it stands there if the pass does not apply. The caller frees
// `*out`.
WEFT_CHECKED weft_status weft_kernel_listing_after(weft_kernel *kernel, const weft_build_desc *desc,
                                                   const char *pass, char **out);

#endif
