// Workers spin briefly after a job, because launches come in bursts, and then sleep on a futex. A job's state
// word lets a worker join only while the job is open, so the caller never waits for one that is still waking.
// The jobs of a program's own job system join in the same way, and leave at once instead of spinning.
#include "base/pool.h"

#include "base/cores.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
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
    atomic_bool has_own_workers; // on the last job
    int started;
    unsigned job_count;
    pool_task *task;
    void *context;
    int64_t grain, opened_nanoseconds;
    bool is_for_job_system;
    int threads, share_count;
    atomic_int helper_count; // that have joined from the program's job system
    share shares[WEFT_MAX_THREADS];
    _Alignas(64) atomic_int state; // JOB_OPEN, plus the number of workers inside
    _Alignas(64) atomic_uint generation;
    atomic_int wanted; // `threads`, for those outside to read
    atomic_int sleepers, expecting_count;
    _Alignas(64) atomic_int handover_nanoseconds; // a running estimate
} pool;

static atomic_int size, largest_size;

// Only the thread that has taken the pool touches `given`.
static struct {
    weft_job_system given;
    atomic_uintptr_t number; // counts the systems, to tell their jobs apart
    atomic_int unstarted_count;
} job_system;

static _Thread_local bool is_in_job;

static int default_size(void) {
    long wanted = environment_number("WEFT_NUM_THREADS", 0);
    return (int)max_i64(1, min_i64(wanted > 0 ? wanted : cores_usable(), WEFT_MAX_THREADS));
}

static int noted_size(int count) {
    int largest = largest_size;
    while (largest < count && !atomic_compare_exchange_weak(&largest_size, &largest, count)) continue;
    return count;
}

int pool_size(void) {
    int known = size;
    if (!known) atomic_compare_exchange_strong(&size, &known, noted_size(default_size()));
    return known ? known : size;
}

int pool_largest_size(void) { return largest_size ? largest_size : pool_size(); }

void pool_resize(int count) { size = noted_size(count ? count : default_size()); }

weft_status weft_set_job_system(const weft_job_system *system) {
    if (system) REQUIRE(system->submit);
    if (is_in_job)
        return FAIL(WEFT_MISMATCH, "the job system cannot be changed from inside the work that it is given");
    while (atomic_exchange(&pool.taken, true)) sched_yield();
    job_system.given = system ? *system : (weft_job_system){0};
    job_system.number++;
    job_system.unstarted_count = 0;
    pool.has_own_workers = false;
    pool.taken = false;
    return WEFT_OK;
}

bool pool_is_awake(void) { return pool.has_own_workers && !pool.sleepers; }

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
    float_mode_enter();
    is_in_job = true;
    for (unsigned seen = 0;;) {
        seen = await_job(seen);
        if (worker >= pool.wanted) continue;
        if ((pool.state++ & JOB_OPEN) && !pool.is_for_job_system && worker < pool.threads) work(worker);
        pool.state--;
    }
    return NULL;
}

static void help(void *system_number) {
    if ((uintptr_t)system_number != job_system.number) return;
    job_system.unstarted_count--;
    IN_STANDARD_FLOAT_MODE;
    bool was_in_job = is_in_job;
    is_in_job = true;
    if ((pool.state++ & JOB_OPEN) && pool.is_for_job_system) {
        int worker = ++pool.helper_count;
        if (worker < pool.threads) work(worker);
    }
    pool.state--;
    is_in_job = was_in_job;
}

// Jobs that have not started yet will serve, so a busy system does not collect more and more.
static void ask_job_system(int helper_count) {
    int missing = (int)min_i64(helper_count, helper_count - job_system.unstarted_count);
    if (missing <= 0) return;
    job_system.unstarted_count += missing;
    job_system.given.submit(job_system.given.user, help, (void *)job_system.number, missing);
}

static void wake_workers(int threads) {
    atomic_store_explicit(&pool.wanted, threads, memory_order_relaxed);
    atomic_store_explicit(&pool.has_own_workers, true, memory_order_relaxed);
    pool.generation++;
    if (pool.sleepers) syscall(SYS_futex, &pool.generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

// The program's threads are gone from a forked child too.
static void forget_workers(void) {
    memset(&pool, 0, sizeof pool);
    job_system.given = (weft_job_system){0};
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

// A thread that cannot be created only leaves more for the others.
static void start_workers(int wanted) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    cpu_set_t cores;
    if (cores_allowed(&cores)) pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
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
    is_in_job = true;
    pool.is_for_job_system = job_system.given.submit;
    atomic_store_explicit(&pool.helper_count, 0, memory_order_relaxed);
    if (!pool.is_for_job_system && pool.started < threads - 1) start_workers(threads - 1);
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
    if (pool.is_for_job_system)
        ask_job_system(threads - 1);
    else
        wake_workers(threads);

    work(0);
    pool.state -= JOB_OPEN;
    for (unsigned spins = 1; pool.state; spins++) {
        pool_relax();
        if (spins % 1024 == 0) sched_yield();
    }
    is_in_job = false;
    pool.taken = false;
}

void pool_run(pool_task *task, void *context, int64_t count, int64_t grain, int threads) {
    run(task, context, count, grain, threads, 1);
}

void pool_run_apart(pool_task *task, void *context, int64_t count, int64_t grain, int threads) {
    run(task, context, count, grain, threads, threads);
}

typedef struct item_queue {
    void (*task)(void *context, int item);
    void *context;
    int count;
    atomic_int next;
} item_queue;

static void take_items(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker, (void)begin, (void)end;
    item_queue *queue = context;
    for (int item; (item = queue->next++) < queue->count;) queue->task(queue->context, item);
}

void pool_run_each(void (*task)(void *context, int item), void *context, int count) {
    int threads = (int)min_i64(pool_size(), count);
    pool_run_apart(take_items, &(item_queue){task, context, count}, threads, 1, threads);
}
