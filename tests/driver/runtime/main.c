// Runs the tests that this machine can, and checks that each leaves nothing behind.
#include "suite.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct test {
    const char *name;
    int needs;
    test_function *run;
} test;

static test tests[256];
static size_t test_count;

void add_test(const char *name, int needs, test_function *run) {
    CHECK(test_count < COUNT_OF(tests));
    tests[test_count++] = (test){name, needs, run};
}

static const char *what_is_lacking(int needs) {
    int count = weft_cuda_device_count();
    if (needs & DOUBLE && !fake) return "the driver's double";
    if (needs & REAL_GPU && (fake || !count)) return "a real GPU";
    if (needs & TWO_GPUS && count < 2) return "two GPUs";
    return needs & GPU && !count ? "a GPU" : NULL;
}

static void run_in_new_process(const test *t) {
    int ends[2], result = 1;
    pid_t child;
    posix_spawn_file_actions_t actions;
    CHECK(pipe(ends) == 0 && posix_spawn_file_actions_init(&actions) == 0);
    CHECK(posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO) == 0);
    char *program = realpath("/proc/self/exe", NULL), text[4096];
    CHECK(program);
    char *emulated[] = {getenv("WEFT_TESTS_EMULATOR"), program, "--here", (char *)t->name, NULL};
    char **arguments = emulated[0] ? emulated : emulated + 1;
    CHECK(posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ) == 0);
    free(program);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    size_t printed_bytes = 0;
    for (ssize_t count; (count = read(ends[0], text, sizeof text)) > 0;)
        printed_bytes += fwrite(text, 1, (size_t)count, stderr);
    close(ends[0]);
    CHECK(waitpid(child, &result, 0) == child && result == 0);
    CHECK(!printed_bytes || !(t->needs & SILENCE));
}

static void run_on(const test *t, weft_device *device) {
    weft_stream *first = NULL;
    if (device != the_cpu()) OK(weft_device_stream(device, &first));
    OK(weft_device_make_current(device));
    t->run(device);
    if (first) OK(weft_device_set_stream(device, first, true));
    weft_stream_release(first);
    drop_all();
    CHECK(settles_at(0));
    CHECK(!fake || !(fake->live[ALLOCATION] || fake->live[GRAPH] || fake->live[EXECUTABLE] ||
                     fake->live[USER_OBJECT] || fake->live[CUDA_ARRAY] || fake->live[SAMPLER]));
}

static void run(const test *t) {
    const char *lacking = what_is_lacking(t->needs);
    printf(lacking ? "%s: skipped, needs %s\n" : "%s\n", t->name, lacking);
    fflush(stdout);
    if (lacking) return;
    if (t->needs & NEW_PROCESS) {
        run_in_new_process(t);
        return;
    }
    if (t->needs == ANY_DEVICE) run_on(t, the_cpu());
    if (weft_cuda_device_count()) run_on(t, gpu(0));
}

static const test *named(const char *name) {
    const test *t = tests;
    while (t->name && !same_text(t->name, name)) t++;
    CHECK(t->name);
    return t;
}

// From `*next` on. It is ahead of a test that ends the process.
static void run_tests(const test *const *chosen, size_t count, size_t *next) {
    bool is_first = !(*next)++;
    rig_open();
    CHECK(weft_cuda_device_count() || !getenv("WEFT_TESTS_NEED_GPU"));
    if (is_first && !weft_cuda_device_count()) puts("no GPU: only the CPU is tested");
    for (run(chosen[*next - 1]); *next < count;) run(chosen[(*next)++]);
}

// Tests share a process, since a GPU is slow to start. After a failure, another takes over.
int main(int argc, char **argv) {
    if (argc == 3 && same_text(argv[1], "--here")) {
        rig_open();
        named(argv[2])->run(NULL);
        return 0;
    }
    const test *chosen[COUNT_OF(tests)];
    size_t count = argc > 1 ? (size_t)argc - 1 : test_count, failure_count = 0;
    size_t *next = mmap(NULL, sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(count <= COUNT_OF(chosen) && next != MAP_FAILED);
    for (size_t i = 0; i < count; i++) chosen[i] = argc > 1 ? named(argv[i + 1]) : &tests[i];
    while (*next < count) {
        int result = 1;
        pid_t child = fork();
        if (child == 0) {
            run_tests(chosen, count, next);
            return 0;
        }
        CHECK(child > 0 && waitpid(child, &result, 0) == child);
        if (result) fprintf(stderr, "%s: FAILED\n", chosen[*next - 1]->name);
        failure_count += result != 0;
    }
    return failure_count > 0;
}
