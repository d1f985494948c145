// The process's worker threads. They start on first use, and again in a forked child.
#ifndef WEFT_BASE_POOL_H
#define WEFT_BASE_POOL_H

#include "base/base.h"
#include "weft/threads.h"

// The most threads that work on one job, the caller included. Another thread may change it at any time, so
// work that keeps something for each thread asks once.
int pool_size(void);
// The most that it has ever been.
int pool_largest_size(void);
// 0 for the default.
void pool_resize(int size);
// Whether its threads are still spinning after a job, and so would start another at once.
bool pool_is_awake(void);
// How long a spinning thread has lately taken to join a job. That differs fivefold with where the cores are.
int pool_handover_nanoseconds(void);
// Between a call with true and one with false, more jobs are sure to come, and so threads spin for longer.
void pool_expect_jobs(bool expects);

// For each trip of a loop that waits for another thread.
static inline void pool_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

// `worker` is below `threads`, and no two threads share a number. The calling thread has 0, and may have
// others.
typedef void pool_task(void *context, int worker, int64_t begin, int64_t end);

// Runs `task` over 0..count in pieces that start at multiples of `grain`, on up to `threads` threads, and
// returns when all are done. While another job has the workers, the caller does all the work itself.
void pool_run(pool_task *task, void *context, int64_t count, int64_t grain, int threads);
// The same, but pieces are not handed out in ascending order. Each thread starts on the same part every time,
// which its cache may still hold.
void pool_run_apart(pool_task *task, void *context, int64_t count, int64_t grain, int threads);
// For items that take long, and differ in how long, such as builds. Each thread takes one at a time, the
// first that is left.
void pool_run_each(void (*task)(void *context, int item), void *context, int count);

#endif
