// Turning source into code. None of it needs a device: `arch` is that of weft_device_info.
#ifndef WEFT_BACKEND_TOOLCHAIN_H
#define WEFT_BACKEND_TOOLCHAIN_H

#include "backend/backend.h"
#include "base/files.h"
#include "base/target.h"

typedef struct toolchain_ops {
    code_target (*describe)(int arch);
    // Adds the toolchain's identity, without starting or loading it.
    weft_status (*identify)(digest *toolchain);
    weft_status (*compile)(int arch, const char *source, blob *out);
    // Whether `compile` uses instructions of this machine beyond those of the target. If so, a bundle needs
    // `compile_portable`. Both are optional.
    bool (*exceeds_target)(const char *source);
    weft_status (*compile_portable)(const char *source, blob *out);
    // The files of the programs that arrays and graphs need, and then NULL. Optional.
    const char *const *basic_programs;
} toolchain_ops;

static inline code_target target_for(int arch) { return backend_for(arch)->toolchain->describe(arch); }

#endif
