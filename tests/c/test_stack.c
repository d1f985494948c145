// Calls fit in the stack that <weft/threads.h> states.
#include "scenarios.h"

#include <pthread.h>

// A sanitizer's frames are several times as large.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__OPTIMIZE__)
enum { ALLOWANCE = 4 };
#else
enum { ALLOWANCE = 1 };
#endif

static void run_with_stack(void *(*test)(void *), size_t size_bytes) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setguardsize(&attributes, WEFT_LARGEST_STACK_BYTES); // that no frame can step over
    CHECK(pthread_attr_setstacksize(&attributes, ALLOWANCE * size_bytes) == 0);
    CHECK(pthread_create(&thread, &attributes, test, NULL) == 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static void *every_library(void *unused) {
    for (const scenario *s = SCENARIOS; s->name; s++) {
        if (strcmp(s->name, "gpu") != 0) OK(run_scenario(s));
    }
    return unused;
}

// The kernel `k` of the text multiplies x[0] by `factor`.
static void check_kernel(const char *text, float factor) {
    weft_kernel *k = make_kernel(text);
    weft_array *x = make_array(the_cpu(), "float32", 1, &(float){1}),
               *y = make_array(the_cpu(), "float32", 1, NULL);
    weft_tape *tape;
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    OK(LAUNCH(k, the_cpu(), 1, ARRAY(x), VALUE("int32", int32_t, 1), ARRAY(y)));
    OK(weft_tape_end(tape));
    OK(weft_tape_backward(tape, y));
    float value, gradient;
    OK(weft_array_read(y, &value, sizeof value));
    OK(weft_array_read(weft_array_grad(x), &gradient, sizeof gradient));
    CHECK(value == factor && gradient == factor);
    weft_tape_release(tape);
    weft_array_release(x);
    weft_array_release(y);
    weft_kernel_release(k);
}

#define KERNEL "@wp.kernel\ndef k(x: wp.array[float], n: int, y: wp.array[float]):\n"

static void *deepest_source(void *unused) {
    enum { CALLS = 98, CALLS_WITH_BLOCKS = 4, BLOCKS = 198, TERMS = 1500 };
    char *text;
    size_t length;
    FILE *source = open_memstream(&text, &length);
    fputs("@wp.func\ndef f0(v: float, n: int):\n return v", source);
    for (int i = 1; i < TERMS; i++) fputs(" + v", source);
    for (int call = 1; call <= CALLS; call++) {
        int depth = call <= CALLS_WITH_BLOCKS ? BLOCKS : 0;
        fprintf(source, "\n@wp.func\ndef f%d(v: float, n: int):\n", call);
        for (int i = 1; i <= depth; i++) fprintf(source, "%*sif n > -%d:\n", i, "", call * BLOCKS + i);
        fprintf(source, "%*sv = f%d(v, n)\n return v\n", depth + 1, "", call - 1);
    }
    fprintf(source, KERNEL " y[0] = f%d(x[0], n)\n", CALLS);
    fclose(source);
    check_kernel(text, TERMS);
    free(text);
    return unused;
}

static void *largest_locals(void *unused) {
    static const int counts[] = {8000, 127000}; // the most that lanes have, and the most of all
    for (int i = 0; i < 2; i++) {
        char text[256];
        snprintf(
            text, sizeof text,
            KERNEL
            " a = wp.zeros(shape=%d, dtype=float)\n a[n + wp.tid()] = 3.0 * x[0]\n y[wp.tid()] = a[n * n]\n",
            counts[i]);
        check_kernel(text, 3);
    }
    return unused;
}

int main(void) {
    weft_cache_set_enabled(false);
    run_with_stack(every_library, WEFT_STACK_BYTES);
    run_with_stack(deepest_source, WEFT_LARGEST_STACK_BYTES);
    run_with_stack(largest_locals, WEFT_LARGEST_STACK_BYTES);
}
