// Building the library's own programs, through the kernel cache.
#ifndef WEFT_BACKEND_PROGRAMS_H
#define WEFT_BACKEND_PROGRAMS_H

#include "backend/cache.h"

// These look only at `file` and `defines`.
digest program_key(const program_launch *launch);
weft_status program_obtain(int arch, const program_launch *launch, cache_entry *out);
// The best architecture for the device in which a bundle has the program; 0 if none has it.
int program_bundled_arch(int device_arch, const program_launch *launch);
// Builds side by side those that would otherwise be built as they are launched, and leaves them in the cache.
// An error comes up again at that launch.
void programs_build_ahead(int device_arch, const program_launch *launches, int count);

#endif
