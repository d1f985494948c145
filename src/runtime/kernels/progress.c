// Shows on a terminal which kernel is being built, once builds have taken long enough to be noticed. The line
// is wiped when the build ends, so it never stands among the program's own output.
#include "runtime/kernels/progress.h"
#include "backend/greeting.h"
#include "runtime/kernels/kernel.h"

#include <stdio.h>
#include <unistd.h>

enum { PATIENCE_MILLISECONDS = 2000, SLOW_SOURCE_BYTES = 256 << 10 };

static _Atomic int64_t spent_milliseconds;
static atomic_int build_count;

bool progress_begin(const char *kernel_name, size_t source_bytes) {
    int number = ++build_count;
    bool is_slow = spent_milliseconds >= PATIENCE_MILLISECONDS || source_bytes >= SLOW_SOURCE_BYTES;
    if (!is_slow || !may_chat() || !isatty(STDERR_FILENO)) return false;
    fprintf(stderr, "\rWeft is building kernel %d, %.36s (%d s so far)\033[K", number, kernel_name,
            (int)(spent_milliseconds / 1000));
    return true;
}

void progress_end(bool is_shown, double milliseconds) {
    spent_milliseconds += (int64_t)milliseconds;
    if (is_shown) fputs("\r\033[K", stderr);
}
