// The list of what a bundle is to have code for.
#ifndef WEFT_BUNDLE_CONTENTS_H
#define WEFT_BUNDLE_CONTENTS_H

#include "runtime/kernels/forms.h"

// One form of a kernel, or one program, for one architecture.
typedef struct wanted_code {
    weft_kernel *kernel; // NULL for a program
    kernel_form form;    // only its architecture counts for a program
    const char *file, *defines;
    bool has_substitute; // so it is no loss if its derivative cannot be made
    blob entry;          // of the cache, once it is built
    weft_status status;
} wanted_code;

typedef struct bundle_contents {
    arena *arena;
    LIST(int) archs;
    bool has_tangents;
    LIST(wanted_code) wanted;
    name_map listed;
    LIST(const weft_type *) element_types; // of the arrays of the file's kernels
} bundle_contents;

// ---- contents.c. These throw. They add code for each architecture that needs it.

void want_module(bundle_contents *c, weft_module *module, bool warns_of_generic);
// The kernel must outlive the list.
void want_kernel(bundle_contents *c, weft_kernel *kernel);
void want_program(bundle_contents *c, const char *file, const char *defines);
// Those that copies, fills and graphs need. Each architecture has its own list.
void want_basic_programs(bundle_contents *c);
// Builds it all, on all cores. The arena keeps the entries. A derivative that is left out has none.
void build_contents(bundle_contents *c);

// ---- libraries.c

void want_library(bundle_contents *c, const char *name);

#endif
