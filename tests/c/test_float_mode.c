// The caller's floating-point mode changes no result, sets off no trap, and is back after each call.
#include "scenarios.h"

#include <fenv.h>

enum { COUNT = 1 << 18 };

static const char rounds[] = "@wp.kernel\n"
                             "def k(h: wp.array[wp.float16], out: wp.array[wp.vec3]):\n"
                             "    i = wp.tid()\n"
                             "    x = float(h[i])\n"
                             "    out[i] = wp.vec3(x, float(i) / 3.0 + 0.1 * 0.7, x * 1.0e-35)\n";

// Rounds upward, and flushes subnormal numbers to zero as -ffast-math has a program do.
static void enter_other_mode(void) {
    fesetround(FE_UPWARD);
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr; orr %0, %0, #(1 << 24); msr fpcr, %0" : "=&r"(fpcr));
#endif
}

static bool is_in_other_mode(void) {
    volatile float tiny = 1e-30f, one = 1;
    return fegetround() == FE_UPWARD && one + tiny > 1 && tiny * 1e-10f == 0;
}

typedef struct results {
    float kernel[COUNT][3], sum[3], stepped[COUNT][3], point[3];
} results;

static void compute(results *out) {
    static uint16_t halves[COUNT];
    for (int i = 0; i < COUNT; i++) halves[i] = 1 + i % 1000; // all subnormal
    weft_kernel *k = make_kernel(rounds);
    weft_array *h = make_array(the_cpu(), "float16", COUNT, halves),
               *v = make_array(the_cpu(), "vec3", COUNT, NULL);
    OK(LAUNCH(k, the_cpu(), COUNT, ARRAY(h), ARRAY(v)));
    OK(weft_array_read(v, out->kernel, sizeof out->kernel));

    weft_array *sum = make_array(the_cpu(), "vec3", 1, NULL);
    OK(weft_array_sum(sum, v, 0, COUNT, NULL));
    OK(weft_array_read(sum, out->sum, sizeof out->sum));

    weft_trainable item = {v, make_array(the_cpu(), "vec3", COUNT, out->kernel)};
    for (int i = 0; i < 2; i++) OK(weft_optimizer_state(v, NULL, &item.state[i]));
    weft_adam adam = weft_adam_defaults();
    for (int i = 0; i < 3; i++) OK(weft_adam_step(&adam, &item, 1));
    OK(weft_array_read(v, out->stepped, sizeof out->stepped));

    static const char obj[] = "v 0.7 -0.1 1e-40\nf 1 1 1\n";
    weft_surface surface;
    OK(weft_surface_decode(obj, sizeof obj - 1, &(weft_surface_file){"a.obj"}, the_cpu(), &surface));
    OK(weft_array_read(surface.points, out->point, sizeof out->point));

    weft_surface_release(&surface);
    weft_array *all[] = {h, v, sum, item.grad, item.state[0], item.state[1]};
    for (int i = 0; i < 6; i++) weft_array_release(all[i]);
    weft_kernel_release(k);
}

// The other mode comes first, so that the workers are started in it.
static void results_are_the_same(void) {
    static results in_other, in_standard;
    weft_cache_set_enabled(false);
    enter_other_mode();
    compute(&in_other);
    CHECK(is_in_other_mode());
    fesetenv(FE_DFL_ENV);
    compute(&in_standard);
    weft_cache_set_enabled(true);
    CHECK(memcmp((const char *)&in_other, (const char *)&in_standard, sizeof in_other) == 0);
    CHECK(in_other.kernel[COUNT - 1][0] == (float)(1 + (COUNT - 1) % 1000) / (1 << 24));
    CHECK(in_other.kernel[0][2] > 0 && in_other.point[0] == 0.7f);
}

// Even an inexact result traps, so this finds any arithmetic in the caller's mode. Few Arm processors trap.
static void nothing_traps(void) {
    feenableexcept(FE_ALL_EXCEPT);
    int traps = fegetexcept();
    for (const scenario *s = SCENARIOS; s->name; s++) {
        if (strcmp(s->name, "gpu") != 0) OK(run_scenario(s));
        CHECK(fegetexcept() == traps);
    }
    fesetenv(FE_DFL_ENV);
}

int main(void) {
    OK(weft_set_thread_count(3));
    results_are_the_same();
    nothing_traps();
}
