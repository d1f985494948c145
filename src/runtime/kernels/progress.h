// The line that shows on a terminal which kernel is being built.
#ifndef WEFT_RUNTIME_KERNELS_PROGRESS_H
#define WEFT_RUNTIME_KERNELS_PROGRESS_H

#include "base/base.h"

// These stand around a build. The first says whether it has shown a line.
bool progress_begin(const char *kernel_name, size_t source_bytes);
void progress_end(bool is_shown, double milliseconds);

#endif
