// Bundles: a kernel file with its kernels and adjoints built, for machines with no C compiler or NVRTC.
//
// A bundle holds code that the process runs, so trust it as you would a shared library.
#ifndef WEFT_BUNDLE_H
#define WEFT_BUNDLE_H

#include "weft/device.h"
#include "weft/module.h"

enum { WEFT_BUNDLE_VERSION = 1 };

typedef struct weft_bundle_desc {
    const char *kernel_file;
    bool omits_cpu;        // then it has no code for the CPU
    const int *cuda_archs; // 90 for sm_90. The newest also gets PTX, which serves later GPUs.
    int cuda_arch_count;
    // Optional: a kernel cache whose entries for those targets are added. After a run of the program with an
    // empty one, it has all the code that the run has used.
    const char *cache_folder;
    // Of this machine's family: "x86_64", "x86_64+avx2", "x86_64+avx512" or "aarch64". Default: this
    // machine's, up to AVX2.
    const char *const *cpu_targets;
    int cpu_target_count;
    // Parts of Weft whose own kernels are added, for float32 and the types of the file's arrays: "tape",
    // "optimizers", "indexed", "primitives", "geometry", "volumes", "sparse", "linear", or "all".
    const char *const *libraries;
    int library_count;
    bool has_tangents; // for forward mode
    // Optional: the file is then C source that defines PREFIX_bundle and PREFIX_bundle_bytes, as a typed
    // header with that prefix expects.
    const char *embedded_prefix;
} weft_bundle_desc;

// A generic kernel is built for the types that `wp.overload` gives it. One without any, and a derivative that
// cannot be made right, are left out with a warning. Blocks.
WEFT_CHECKED weft_status weft_bundle_write(const weft_bundle_desc *desc, const char *path);

// The bundle's kernel file, whose built code is used for as long as the module lives. Each device gets the
// best code that it can run. Without any, as when another build of Weft made the bundle, kernels are built
// from its source, which needs a compiler. It fails for a bundle that is damaged or of a newer format, and if
// no device has either code or a compiler. It warns if the default device has neither.
WEFT_CHECKED weft_status weft_bundle_load(const char *path, weft_module **out);
// The same for bytes in memory, which are copied. `name` stands for the path in messages.
WEFT_CHECKED weft_status weft_bundle_parse(const char *name, const void *data, size_t size_bytes,
                                           weft_module **out);

// Whether the module came from a bundle that has code for the device, which so needs no compiler.
WEFT_API bool weft_bundle_has_code(const weft_module *module, const weft_device *device);

#endif
