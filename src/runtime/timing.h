// Times the work of a queue while a timing scope is open.
#ifndef WEFT_RUNTIME_TIMING_H
#define WEFT_RUNTIME_TIMING_H

#include "runtime/runtime.h"

typedef struct timed_work timed_work;

// Those of the innermost scope.
extern atomic_uint timed_kinds;

// NULL if the work is not to be timed. The name is its two parts together.
timed_work *timing_start(const queue *q, weft_work_kind kind, const char *prefix, const char *name);
timed_work *timing_start_launch(const queue *q, const weft_command *command);
timed_work *timing_start_transfer(const queue *q, const weft_device *to, const weft_device *from);
// A copy on one device, or without `source` a fill.
timed_work *timing_start_write(const queue *q, const view *dest, const view *source, const void *value);
void timing_stop(timed_work *work, bool has_run);

// The status of `call`. `start` is a call of one of the above, which is made only inside a scope.
#define TIMED(start, call)                                                                                   \
    __extension__({                                                                                          \
        timed_work *timed = atomic_load_explicit(&timed_kinds, memory_order_relaxed) ? (start) : NULL;       \
        weft_status timed_status = (call);                                                                   \
        if (timed) timing_stop(timed, timed_status == WEFT_OK);                                              \
        timed_status;                                                                                        \
    })

#endif
