// What kernels print on the CPU. Where items run out of order, their text is held back and then written in
// order.
#ifndef WEFT_BACKEND_CPU_PRINTING_H
#define WEFT_BACKEND_CPU_PRINTING_H

#include "base/base.h"

// What one worker has printed. A zeroed one is empty.
typedef struct printout {
    struct printed_piece **pieces;
    size_t count, capacity;
    int64_t first_item; // is added to those of a launch, where several launches print side by side
} printout;

// What generated code calls.
void kernel_print(int64_t item, const char *format, ...) PRINTF_LIKE(2);
// The calling thread's prints go to `held`, or straight out if that is NULL.
// Returns what held them before.
printout *hold_prints(printout *held);
// Writes the text by item, and empties the printouts.
void write_prints(printout *held, int count);

#endif
