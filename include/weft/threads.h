// The threads that do the CPU's work.
//
// A call works on its caller's thread, with help from others, and returns when all is done. Weft computes in
// the standard floating-point mode on all of them, and restores the caller's afterwards. Callbacks may run in
// either.
#ifndef WEFT_THREADS_H
#define WEFT_THREADS_H

#include "weft/status.h"

enum { WEFT_MAX_THREADS = 256 };

// The stack that a thread needs to call Weft, or to run its jobs.
enum {
    WEFT_STACK_BYTES = 256 << 10,       // for kernels with little local memory, and their builds
    WEFT_LARGEST_STACK_BYTES = 8 << 20, // for any kernel within the limits of the language
};

// The most threads that work on one call, the caller's included.
WEFT_API int weft_thread_count(void);
// 0 restores the default: $WEFT_NUM_THREADS, else the cores that the process may use, within the quota of its
// container. It may be called at any time.
WEFT_CHECKED weft_status weft_set_thread_count(int count);

typedef void weft_job(void *context);

// The program's own threads, in place of Weft's.
typedef struct weft_job_system {
    // Has `job(context)` called `count` times, soon, and on different threads if it can. Weft never waits for
    // a job to start: the caller does whatever is left, and a job that comes late returns at once. So Weft
    // may be called from a job of the same system. A job must finish on the thread that it starts on.
    void (*submit)(void *user, weft_job *job, void *context, int count);
    void *user;
} weft_job_system;

// NULL goes back to Weft's own threads. It waits for a call that is using the threads; afterwards the old
// `submit` is not called again, and jobs that it still holds can be run or dropped.
WEFT_CHECKED weft_status weft_set_job_system(const weft_job_system *system);

#endif
