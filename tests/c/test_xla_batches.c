// Random kernels under a batch, whether or not it is folded into one launch: values and gradients must be
// those of a call for each member.
#include "xla_double.h"

enum { KERNEL_COUNT = 24, MEMBERS = 3, ROWS = 4, SIZE = MEMBERS * ROWS };

static uint32_t random_state = 1;
static size_t pick(size_t count) {
    random_state = random_state * 1664525 + 1013904223;
    return (random_state >> 16) % count;
}
#define PICK(options) (options)[pick(sizeof(options) / sizeof *(options))]

static const char *const functions =
    "@wp.func\ndef at(a: wp.array[float], j: int):\n    return a[j]\n"
    "@wp.func\ndef ruled(a: wp.array[float], v: float):\n    return v\n"
    "@wp.func_grad(ruled)\ndef rule(a: wp.array[float], v: float, seed: float):\n"
    "    wp.adjoint[v] += seed * a[0]\n";
static const char *const local_terms[] = {"x[i]", "x[i] * x[i]", "at(x, i)", "3.0", "float(n[i])"};
static const char *const other_terms[] = {"float(i)",       "x[0]",
                                          "x[-1]",          "float(x.shape[0])",
                                          "float(len(n))",  "x[n[i]]",
                                          "x[i // 2]",      "at(x, 1)",
                                          "ruled(x, x[i])", "x[i - 1]",
                                          "float(n[1])",    "float(n[i - 1])",
                                          "x[1:][0]",       "x[wp.where(n[i] > 1, i, 0)]"};
static const char *const writes[] = {"y[i] =", "y[i] =", "y[i] +=", "y[i] +=", "y[0] +=", "y[n[i]] +="};

static int launch_count;
static void count_launch(weft_log_level level, const char *text) {
    (void)level;
    launch_count += strncmp(text, "kernel: k,", strlen("kernel: k,")) == 0;
}

// Small whole numbers, so that sums are exact in any order.
static float x[SIZE], seed[SIZE];
static int32_t n[SIZE];

// `n_count` is 1 where all members share `n`.
static void call(int first, int64_t count, int64_t n_count, int64_t dim, float *y, float *gradient) {
    int at = first * ROWS;
    fake_call forward = {"k",
                         {BUFFER(FFI_FLOAT32, x + at, count, ROWS),
                          BUFFER(FFI_INT32, n_count == 1 ? n : n + at, n_count == 1 ? 1 : count, ROWS)},
                         {BUFFER(FFI_FLOAT32, y + at, count, ROWS)},
                         WORDS(dim)};
    fake_call backward = forward;
    backward.backward = true;
    backward.operands[2] = forward.results[0];
    backward.operands[2].data = seed + at;
    backward.results[0].data = gradient + at;
    OK(fake_xla_call(&backward));
    launch_count = 0;
    OK(fake_xla_call(&forward));
}

// Gives whether the batch was folded.
static bool check_batch(int64_t n_count, int64_t dim, const char *text) {
    float y[2][SIZE], gradient[2][SIZE];
    for (int i = 0; i < SIZE; i++) {
        x[i] = (float)pick(50);
        seed[i] = (float)pick(50);
        n[i] = (int32_t)pick(ROWS);
    }
    for (int member = 0; member < MEMBERS; member++) call(member, 1, n_count, dim, y[0], gradient[0]);
    call(0, MEMBERS, n_count, dim, y[1], gradient[1]);
    for (int i = 0; i < SIZE; i++) {
        if (y[0][i] != y[1][i] || gradient[0][i] != gradient[1][i]) test_failed(__FILE__, __LINE__, text);
    }
    return launch_count == 1;
}

static void check_kernel(const char *write, const char *first, const char *second, int *fold_count) {
    char *text;
    CHECK(asprintf(&text,
                   "%s@wp.kernel\ndef k(x: wp.array[float], n: wp.array[int], y: wp.array[float]):\n"
                   "    i = wp.tid()\n    %s %s * %s\n",
                   functions, write, first, second) > 0);
    weft_kernel *kernel = make_kernel(text);
    OK(register_like("k", kernel, "iio", NULL, 0));
    *fold_count += check_batch(MEMBERS, ROWS, text);
    *fold_count += check_batch(1, ROWS, text);
    CHECK(!check_batch(MEMBERS, ROWS - 1, text));
    OK(weft_xla_unregister("k"));
    weft_kernel_release(kernel);
    free(text);
}

int main(void) {
    weft_set_log_level(WEFT_LOG_INFO);
    weft_set_log_hook(count_launch);
    weft_set_log_launches(true);
    int fold_count = 0;
    check_kernel("y[i] =", "at(x, i)", "float(n[i])", &fold_count);
    CHECK(fold_count == 1); // not with a shared `n`, which has too few rows
    check_kernel("y[i] +=", "x[i]", "float(n[1])", &fold_count);
    CHECK(fold_count == 2); // only with a shared `n`
    size_t other_count = sizeof other_terms / sizeof *other_terms;
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        const char *write = i < other_count ? "y[i] =" : PICK(writes), *first = PICK(local_terms);
        check_kernel(write, first, i < other_count ? other_terms[i] : PICK(local_terms), &fold_count);
    }
}
