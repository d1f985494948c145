// Bundles: a kernel file with its kernels and adjoints built, for machines with no C compiler or NVRTC.
//
// A bundle holds code that the process runs, so trust it as you would a shared library.
#ifndef WEFT_BUNDLE_H
#define WEFT_BUNDLE_H

#include "weft/module.h"

enum { WEFT_BUNDLE_VERSION = 1 };

typedef struct weft_bundle_desc {
    const char *kernel_file;
    bool omits_cpu;        // otherwise it is built for this machine's kind of CPU
    const int *cuda_archs; // 90 for sm_90
    int cuda_arch_count;
    // Optional: a kernel cache whose entries for those targets are added. After a run of the program with an
    // empty one, it has the generic kernels and the library's own that the program uses.
    const char *cache_folder;
} weft_bundle_desc;

// A generic kernel, and an adjoint that cannot be made right, are left out with a warning. Blocks.
WEFT_CHECKED weft_status weft_bundle_write(const weft_bundle_desc *desc, const char *path);

// The bundle's kernel file, whose built code is used for as long as the module lives. It fails for a bundle
// that is damaged, of a newer format, or for none of this machine's devices. Code from another build of Weft
// is made again from the source, which needs a compiler.
WEFT_CHECKED weft_status weft_bundle_load(const char *path, weft_module **out);
// The same for bytes in memory, which are copied. `name` stands for the path in messages.
WEFT_CHECKED weft_status weft_bundle_parse(const char *name, const void *data, size_t size_bytes,
                                           weft_module **out);

#endif
