// Workers spin briefly after a job, because launches come in bursts, and then sleep on a futex. A job's state
// word lets a worker join only while the job is open, so the caller never waits for one that is still waking.
#include "base/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPIN_NANOSECONDS = 200000, EXPECTANT_SPIN_NANOSECONDS = 5000000 };
enum { TIMED_JOB_PERIOD = 8, STACK_BYTES = 16 << 20, JOB_OPEN = 1 << 30 };

// A part of a job that one thread starts on, and others help with when they have done their own.
typedef struct share {
    _Alignas(64) _Atomic int64_t next;
    int64_t end;
} share;

static struct {
    atomic_bool taken;
    int started;
    unsigned job_count;
    pool_task *task;
    void *context;
    int64_t grain, opened_nanoseconds;
    int threads, share_count;
    share shares[POOL_MAX_THREADS];
    _Alignas(64) atomic_int state; // JOB_OPEN, plus the number of workers inside
    _Alignas(64) atomic_uint generation;
    atomic_int wanted; // `threads`, for those outside to read
    atomic_int sleepers, expecting_count;
    _Alignas(64) atomic_int handover_nanoseconds; // a running estimate
} pool;

int pool_size(void) {
    static atomic_int known;
    int size = atomic_load_explicit(&known, memory_order_relaxed);
    if (size) return size;
    cpu_set_t cores;
    long usable =
        sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
    long wanted = environment_number("WEFT_NUM_THREADS", 0);
    known = size = (int)max_i64(1, min_i64(wanted > 0 ? wanted : usable, POOL_MAX_THREADS));
    return size;
}

bool pool_is_awake(void) { return pool.generation && !pool.sleepers; }

void pool_expect_jobs(bool expects) { pool.expecting_count += expects ? 1 : -1; }

// Pieces shrink as the work runs out: few claims at first, and an even finish.
static void work_on(share *s, int worker) {
    int64_t parts = pool.share_count > 1 ? 4 : 4 * (int64_t)pool.threads;
    int64_t begin = atomic_load_explicit(&s->next, memory_order_relaxed);
    while (begin < s->end) {
        int64_t left = s->end - begin,
                end = begin + min_i64(left, max_i64(1, left / pool.grain / parts) * pool.grain);
        if (!atomic_compare_exchange_weak(&s->next, &begin, end)) continue;
        pool.task(pool.context, worker, begin, end);
        begin = atomic_load_explicit(&s->next, memory_order_relaxed);
    }
}

// Each question lowers the estimate a little, so that a high one gets tested again.
int pool_handover_nanoseconds(void) {
    int estimate = atomic_load_explicit(&pool.handover_nanoseconds, memory_order_relaxed);
    static _Thread_local unsigned asked_count;
    if (++asked_count % 64 == 0)
        atomic_store_explicit(&pool.handover_nanoseconds, estimate - estimate / 64, memory_order_relaxed);
    return estimate;
}

// A thread that was asleep or preempted says nothing about a handover.
static void note_handover(void) {
    enum { LONGEST_NANOSECONDS = 3000 };
    int64_t delay = clock_nanoseconds() - pool.opened_nanoseconds;
    if (delay < LONGEST_NANOSECONDS) pool.handover_nanoseconds = (int)(pool.handover_nanoseconds + delay) / 2;
}

static void work(int worker) {
    if (worker == 1 && pool.opened_nanoseconds) note_handover();
    for (int i = 0; i < pool.share_count; i++) work_on(&pool.shares[(worker + i) % pool.share_count], worker);
}

static unsigned await_job(unsigned seen) {
    int64_t start = clock_nanoseconds(), deadline = start + SPIN_NANOSECONDS;
    for (unsigned spins = 1; pool.generation == seen; spins++) {
        pool_relax();
        if (spins % 64) continue;
        int64_t now = clock_nanoseconds();
        if (pool.expecting_count && now < start + EXPECTANT_SPIN_NANOSECONDS)
            deadline = now + SPIN_NANOSECONDS;
        if (now > start + SPIN_NANOSECONDS) sched_yield();
        if (now < deadline) continue;
        pool.sleepers++;
        syscall(SYS_futex, &pool.generation, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
        pool.sleepers--;
    }
    return pool.generation;
}

static void *worker_main(void *number) {
    int worker = (int)(intptr_t)number;
    for (unsigned seen = 0;;) {
        seen = await_job(seen);
        if (worker >= pool.wanted) continue;
        if ((pool.state++ & JOB_OPEN) && worker < pool.threads) work(worker);
        pool.state--;
    }
    return NULL;
}

static void forget_workers(void) { memset(&pool, 0, sizeof pool); }
static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

// A thread that cannot be created only leaves more for the others.
static void start_workers(int wanted) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    while (pool.started < wanted &&
           pthread_create(&thread, &attributes, worker_main, (void *)(intptr_t)(pool.started + 1)) == 0) {
        pool.started++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

static void run(pool_task *task, void *context, int64_t count, int64_t grain, int threads, int share_count) {
    if (threads < 2 || count <= grain || atomic_exchange(&pool.taken, true)) {
        task(context, 0, 0, count);
        return;
    }
    if (pool.started < threads - 1) start_workers(threads - 1);
    pool.task = task;
    pool.context = context;
    pool.grain = grain;
    pool.threads = threads;
    pool.share_count = share_count;
    int64_t pieces = (count - 1) / grain + 1;
    for (int64_t i = 0, begin = 0; i < share_count; begin = pool.shares[i++].end) {
        atomic_store_explicit(&pool.shares[i].next, begin, memory_order_relaxed);
        pool.shares[i].end =
            begin + min_i64(count - begin, (pieces / share_count + (i < pieces % share_count)) * grain);
    }
    pool.opened_nanoseconds = pool.job_count++ % TIMED_JOB_PERIOD ? 0 : clock_nanoseconds();
    pool.state += JOB_OPEN;
    atomic_store_explicit(&pool.wanted, threads, memory_order_relaxed);
    pool.generation++;
    if (pool.sleepers) syscall(SYS_futex, &pool.generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);

    work(0);
    pool.state -= JOB_OPEN;
    for (unsigned spins = 1; pool.state; spins++) {
        pool_relax();
        if (spins % 1024 == 0) sched_yield();
    }
    pool.taken = false;
}

void pool_run(pool_task *task, void *context, int64_t count, int64_t grain, int threads) {
    run(task, context, count, grain, threads, 1);
}

void pool_run_apart(pool_task *task, void *context, int64_t count, int64_t grain, int threads) {
    run(task, context, count, grain, threads, threads);
}
