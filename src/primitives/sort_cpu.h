// Sorts on the CPU. Both are a host_function of sort_arguments.
#ifndef WEFT_PRIMITIVES_SORT_CPU_H
#define WEFT_PRIMITIVES_SORT_CPU_H

#include "primitives/sort_arguments.h"
#include "weft/status.h"

weft_status sort_on_cpu(const void *arguments);
weft_status sort_segments_on_cpu(const void *arguments);

#endif
