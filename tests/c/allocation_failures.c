// Fails the library's host allocations one at a time. The work must then report that, or succeed all the
// same; it must succeed when it is tried again; and it must hold no more memory than if nothing had failed.
//
// The linker sends the library's allocations here. Each trial is a new process, so what is made on first use
// is tried too. Of a long scenario a sample is tried, unless WEFT_TESTS_EVERY_ALLOCATION is set.
#include "scenarios.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_BLOCKS = 1 << 14, SAMPLE_COUNT = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks[MAX_BLOCKS];
static long block_count, allocation_count, failing = -1;

static bool is_refused(void) { return __atomic_fetch_add(&allocation_count, 1, __ATOMIC_RELAXED) == failing; }

// Either may be NULL. What the C library has allocated for itself is not among the blocks.
static void *replace_block(const void *old, void *made) {
    pthread_mutex_lock(&lock);
    for (long i = block_count - 1; old && i >= 0; i--) {
        if (blocks[i] != old) continue;
        blocks[i] = blocks[--block_count];
        break;
    }
    CHECK(block_count < MAX_BLOCKS);
    if (made) blocks[block_count++] = made;
    pthread_mutex_unlock(&lock);
    return made;
}

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses the names
#define WRAP(name, parameters, arguments, old)                                                               \
    void *__real_##name parameters;                                                                          \
    void *__wrap_##name parameters {                                                                         \
        return is_refused() ? NULL : replace_block(old, __real_##name arguments);                            \
    }
WRAP(malloc, (size_t size), (size), NULL)
WRAP(calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(realloc, (void *old, size_t size), (old, size), old)
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL)
WRAP(strdup, (const char *text), (text), NULL)
WRAP(strndup, (const char *text, size_t size), (text, size), NULL)

void __real_free(void *block);
void __wrap_free(void *block) {
    replace_block(block, NULL);
    __real_free(block);
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

typedef struct outcome {
    long allocation_count, block_count;
    bool was_reported;
} outcome;

static void try_scenario(const scenario *s, long index, outcome *out) {
    failing = index;
    weft_status status = run_scenario(s);
    failing = -1;
    out->allocation_count = allocation_count;
    out->was_reported = status != WEFT_OK;
    CHECK(status == WEFT_OK || (index >= 0 && status == WEFT_OUT_OF_MEMORY));
    OK(run_scenario(s));
    CHECK(weft_get_statistics().live_array_bytes == 0);
    out->block_count = block_count;
}

// `out` is memory that the child shares.
static bool try_in_child(const scenario *s, long index, outcome *out) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (!child) {
        alarm(120);
        try_scenario(s, index, out);
        _Exit(EXIT_SUCCESS);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status == 0;
}

static int count_faults(const scenario *s, outcome *shared) {
    CHECK(try_in_child(s, -1, shared)); // fills the cache
    CHECK(try_in_child(s, -1, shared));
    const outcome clean = *shared;
    const long stride = getenv("WEFT_TESTS_EVERY_ALLOCATION") ? 1 : clean.allocation_count / SAMPLE_COUNT + 1;
    int fault_count = 0, reported_count = 0;
    for (long index = 0; index < clean.allocation_count; index += stride) {
        bool ended = try_in_child(s, index, shared);
        reported_count += shared->was_reported;
        if (ended && shared->block_count <= clean.block_count) continue;
        fprintf(stderr, "%s: allocation %ld: %s\n", s->name, index, ended ? "a leak" : "the failure above");
        fault_count++;
    }
    fprintf(stderr, "%s: %ld allocations, one in %ld failed, %d reported\n", s->name, clean.allocation_count,
            stride, reported_count);
    CHECK(reported_count > 0);
    return fault_count;
}

// An argument picks one scenario. The one for a GPU runs only then.
int main(int argc, char **argv) {
    setenv("WEFT_NUM_THREADS", "1", true); // so that allocations come in one order
    outcome *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    int fault_count = 0;
    for (const scenario *s = SCENARIOS; s->name; s++) {
        if (argc > 1 ? strcmp(s->name, argv[1]) == 0 : strcmp(s->name, "gpu") != 0)
            fault_count += count_faults(s, shared);
    }
    return fault_count != 0;
}
