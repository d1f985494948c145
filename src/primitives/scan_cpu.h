// Scans on the CPU.
#ifndef WEFT_PRIMITIVES_SCAN_CPU_H
#define WEFT_PRIMITIVES_SCAN_CPU_H

#include "primitives/primitives.h"

host_function scan_on_cpu; // of a scan_step

#endif
