// OpenBLAS, opened at run time. The builds in Python wheels rename their symbols, and some take 64-bit
// integers.
#include "backend/cpu/cpu.h"
#include "base/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static struct {
    void *sgemm, *dgemm;
    bool has_long_integers;
} openblas;

static bool find_symbols(void *library, const char *prefix, const char *suffix) {
    char name[64];
    snprintf(name, sizeof name, "%scblas_sgemm%s", prefix, suffix);
    void *sgemm = dlsym(library, name);
    snprintf(name, sizeof name, "%scblas_dgemm%s", prefix, suffix);
    void *dgemm = dlsym(library, name);
    if (!sgemm || !dgemm) return false;
    snprintf(name, sizeof name, "%sopenblas_get_config%s", prefix, suffix);
    const char *(*get_config)(void) = (const char *(*)(void))dlsym(library, name);
    openblas.sgemm = sgemm;
    openblas.dgemm = dgemm;
    openblas.has_long_integers = *suffix || (get_config && strstr(get_config(), "USE64BITINT"));
    return true;
}

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static char path[PATH_MAX];

static void load(void) {
    static const library_search search = {
        "WEFT_OPENBLAS",
        {"libopenblas.so.0", "libscipy_openblas*.so", "libopenblas64_*.so", "libopenblasp-*.so"},
        "cblas_sgemm"};
    static const char *const affixes[][2] = {{"", ""}, {"scipy_", "64_"}, {"scipy_", ""}, {"", "64_"}};
    void *library = shared_library_find(&search, path) ? dlopen(path, RTLD_LAZY) : NULL;
    for (size_t i = 0; library && i < COUNT_OF(affixes); i++) {
        if (find_symbols(library, affixes[i][0], affixes[i][1])) return;
    }
}

static const char *loaded_path(void) {
    pthread_once(&load_once, load);
    return openblas.sgemm ? path : NULL;
}

static bool is_ready(weft_device *device) {
    (void)device;
    static atomic_bool has_warned;
    pthread_once(&load_once, load);
    if (!openblas.sgemm && !atomic_exchange(&has_warned, true))
        warn("OpenBLAS could not be loaded, so matmul uses Weft's own, slower code on the CPU; install it, "
             "or give the library's path in WEFT_OPENBLAS");
    return openblas.sgemm;
}

enum { ROW_MAJOR = 101, AS_IT_IS = 111, TRANSPOSED = 112 };

static int transposition(const blas_matrices *m) { return m->is_transposed ? TRANSPOSED : AS_IT_IS; }

#define CALL_GEMM(function, scalar, integer)                                                                 \
    ((void (*)(int, int, int, integer, integer, integer, scalar, const void *, integer, const void *,        \
               integer, scalar, void *, integer))(function))(                                                \
        ROW_MAJOR, transposition(&p->a), transposition(&p->b), (integer)p->rows, (integer)p->columns,        \
        (integer)p->depth, (scalar)p->alpha, (scalar *)p->a.data + i * p->a.batch_stride,                    \
        (integer)p->a.leading_stride, (scalar *)p->b.data + i * p->b.batch_stride,                           \
        (integer)p->b.leading_stride, (scalar)p->beta, (scalar *)p->d.data + i * p->d.batch_stride,          \
        (integer)p->d.leading_stride)

static weft_status multiply(weft_device *device, void *stream, const blas_product *p) {
    (void)device, (void)stream;
    for (int64_t i = 0; i < p->count; i++) {
        if (p->scalar == WEFT_FLOAT32 && openblas.has_long_integers)
            CALL_GEMM(openblas.sgemm, float, int64_t);
        else if (p->scalar == WEFT_FLOAT32)
            CALL_GEMM(openblas.sgemm, float, int32_t);
        else if (openblas.has_long_integers)
            CALL_GEMM(openblas.dgemm, double, int64_t);
        else
            CALL_GEMM(openblas.dgemm, double, int32_t);
    }
    return WEFT_OK;
}

const blas_ops cpu_blas = {.path = loaded_path, .is_ready = is_ready, .multiply = multiply};
