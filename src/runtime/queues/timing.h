// Times the commands of queues while a timing scope is open.
#ifndef WEFT_RUNTIME_QUEUES_TIMING_H
#define WEFT_RUNTIME_QUEUES_TIMING_H

#include "runtime/queues/queue.h"

typedef struct timed_work timed_work;

// Those of the innermost scope.
extern atomic_uint timed_kinds;

static inline bool timing_is_on(void) { return atomic_load_explicit(&timed_kinds, memory_order_relaxed); }
// NULL if the command is not to be timed.
timed_work *timing_start(const queue *q, const device_command *c);
void timing_stop(timed_work *work, bool has_run);

#endif
