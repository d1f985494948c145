// The number of threads, a program's own job system, and a caller that is pinned to one core.
#include "harness.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>

enum { COUNT = 1 << 18, BINS = 16, TILE = 64 };

static const char histogram[] = "@wp.kernel\n"
                                "def k(x: wp.array[int], bins: wp.array[int]):\n"
                                "    t = wp.tile_load(x, shape=64, offset=64 * wp.tid(), storage='shared')\n"
                                "    for i in range(64):\n"
                                "        wp.atomic_add(bins, t[63 - i] % 16, 1)\n";
static weft_kernel *kernel;

// Each worker has tiles and sums of its own in the launch, and a part of the sort.
static void work(void) {
    int32_t *values = malloc(sizeof(int32_t) * 2 * COUNT), counts[BINS];
    CHECK(values);
    for (int i = 0; i < 2 * COUNT; i++) values[i] = (int32_t)((uint32_t)i * 7919u % COUNT);
    weft_array *x = make_array(the_cpu(), "int32", 2 * (int64_t)COUNT, values),
               *bins = make_array(the_cpu(), "int32", BINS, NULL),
               *carried = make_array(the_cpu(), "int32", 2 * (int64_t)COUNT, NULL);
    OK(LAUNCH(kernel, the_cpu(), COUNT / TILE, ARRAY(x), ARRAY(bins)));
    OK(weft_array_read(bins, counts, sizeof counts));
    for (int i = 0; i < BINS; i++) CHECK(counts[i] == COUNT / BINS);
    OK(weft_sort_pairs(&(weft_sort_desc){.keys = x, .values = carried, .count = COUNT}));
    OK(weft_array_read(x, values, sizeof(int32_t) * 2 * COUNT));
    for (int i = 0; i < COUNT; i++) CHECK(values[i] == i);
    weft_array_release(x);
    weft_array_release(bins);
    weft_array_release(carried);
    free(values);
}

// The threads of the process that may run on at least `core_count` cores.
static int count_threads(int core_count) {
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int count = 0;
    for (const struct dirent *task; (task = readdir(tasks));) {
        cpu_set_t cores;
        pid_t id = (pid_t)strtol(task->d_name, NULL, 10);
        count += id && sched_getaffinity(id, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) >= core_count;
    }
    closedir(tasks);
    return count;
}

// ---- A job system that starts a thread for each job, runs it in place, or puts it off

static struct {
    enum { ON_THREADS, IN_PLACE, PUT_OFF } manner;
    weft_job *job;
    void *context;
    int job_count, thread_count;
    pthread_t threads[4096];
} jobs;

static void *run_job(void *unused) {
    jobs.job(jobs.context);
    return unused;
}

static void submit(void *user, weft_job *job, void *context, int count) {
    CHECK(user == &jobs && count > 0 && count < weft_thread_count());
    FAILS(weft_set_job_system(NULL), WEFT_MISMATCH, "from inside");
    if (!jobs.job_count) jobs.job = job, jobs.context = context;
    jobs.job_count += count;
    for (int i = 0; i < count; i++) {
        if (jobs.manner == IN_PLACE) job(context);
        if (jobs.manner == ON_THREADS)
            CHECK(pthread_create(&jobs.threads[jobs.thread_count++], NULL, run_job, NULL) == 0);
    }
}

static void work_goes_to_the_job_system(void) {
    OK(weft_set_thread_count(4));
    int thread_count = count_threads(1);
    for (jobs.manner = ON_THREADS; jobs.manner <= PUT_OFF; jobs.manner++) {
        jobs.job_count = 0;
        OK(weft_set_job_system(&(weft_job_system){submit, &jobs}));
        for (int i = 0; i < 3; i++) work();
        while (jobs.thread_count) pthread_join(jobs.threads[--jobs.thread_count], NULL);
        CHECK(jobs.manner == PUT_OFF ? jobs.job_count == 3 : jobs.job_count >= 3);
    }
    CHECK(count_threads(1) == thread_count);
    OK(weft_set_job_system(NULL));
    run_job(NULL); // one that was put off
    FAILS(weft_set_job_system(&(weft_job_system){0}), WEFT_INVALID_ARGUMENT, "submit");
}

// ---- Weft's own threads

static void workers_are_not_pinned_with_the_caller(void) {
    cpu_set_t all, one;
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    OK(weft_set_thread_count(0));
    int default_count = weft_thread_count();
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    OK(weft_set_thread_count(0));
    CHECK(weft_thread_count() == default_count);

    int free_count = count_threads(CPU_COUNT(&all));
    OK(weft_set_thread_count(3));
    work();
    CHECK(count_threads(CPU_COUNT(&all)) == free_count + 2);
    CHECK(weft_device_describe(the_cpu())->processor_count == 3);
    CHECK(sched_setaffinity(0, sizeof all, &all) == 0);
}

static void *change_count(void *is_done) {
    for (int i = 0; !*(atomic_bool *)is_done; i++) OK(weft_set_thread_count(1 + i % 7));
    return NULL;
}

static void count_may_change_during_work(void) {
    atomic_bool is_done = false;
    pthread_t changer;
    CHECK(pthread_create(&changer, NULL, change_count, &is_done) == 0);
    for (int i = 0; i < 20; i++) work();
    is_done = true;
    pthread_join(changer, NULL);
    FAILS(weft_set_thread_count(-1), WEFT_INVALID_ARGUMENT, "found -1");
    FAILS(weft_set_thread_count(WEFT_MAX_THREADS + 1), WEFT_INVALID_ARGUMENT, "from 1 to 256");
}

int main(void) {
    kernel = make_kernel(histogram);
    work_goes_to_the_job_system();
    workers_are_not_pinned_with_the_caller();
    count_may_change_during_work();
    weft_kernel_release(kernel);
}
