// Turning source into code. None of it needs a device: base/target.h says what an `arch` is.
#ifndef WEFT_BACKEND_TOOLCHAIN_H
#define WEFT_BACKEND_TOOLCHAIN_H

#include "backend/backend.h"
#include "base/files.h"
#include "base/target.h"

typedef struct toolchain_ops {
    code_target (*describe)(int arch);
    // Adds the identity of the toolchain that would build for `arch`, without starting or loading it.
    weft_status (*identify)(int arch, digest *toolchain);
    weft_status (*compile)(int arch, const char *source, blob *out);
    // How well code for `arch` suits a device: 0 if it cannot run there, and more for better code.
    int (*rank)(int arch, int device_arch);
    // For an architecture whose source is that of a lesser one, `lesser_arch` gives that, and else 0. The
    // code is the same too, unless the source `exceeds_lesser`. Both are optional.
    int (*lesser_arch)(int arch);
    bool (*exceeds_lesser)(int arch, const char *source);
    // The files of the programs that arrays and graphs need, and then NULL. Optional.
    const char *const *(*basic_programs)(int arch);
} toolchain_ops;

static inline code_target target_for(int arch) { return backend_for(arch)->toolchain->describe(arch); }

static inline int lesser_arch(int arch) {
    const toolchain_ops *toolchain = backend_for(arch)->toolchain;
    return toolchain->lesser_arch ? toolchain->lesser_arch(arch) : 0;
}

static inline int rank_arch(int arch, int device_arch) {
    const backend *b = backend_for(arch);
    return b == backend_for(device_arch) ? b->toolchain->rank(arch, device_arch) : 0;
}

// Whether kernels can be built for it here. If not, the error text says why.
static inline bool has_toolchain(int arch) {
    return backend_for(arch)->toolchain->identify(arch, &(digest){0}) == WEFT_OK;
}

#endif
