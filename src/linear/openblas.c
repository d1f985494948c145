// OpenBLAS, opened at run time. The builds in Python wheels rename their symbols, and some take 64-bit
// integers.
#include "base/libraries.h"
#include "linear/gemm.h"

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

const char *openblas_path(void) {
    pthread_once(&load_once, load);
    return openblas.sgemm ? path : NULL;
}

bool openblas_is_ready(void) {
    static atomic_bool has_warned;
    pthread_once(&load_once, load);
    if (!openblas.sgemm && !atomic_exchange(&has_warned, true))
        warn("OpenBLAS could not be loaded, so matmul uses Weft's own, slower code on the CPU; install it, "
             "or give the library's path in WEFT_OPENBLAS");
    return openblas.sgemm;
}

enum { ROW_MAJOR = 101, AS_IT_IS = 111, TRANSPOSED = 112 };

#define CALL_GEMM(function, scalar, integer)                                                                 \
    ((void (*)(int, int, int, integer, integer, integer, scalar, const void *, integer, const void *,        \
               integer, scalar, void *, integer))(function))(                                                \
        ROW_MAJOR, has_dense_rows(&g->a) ? AS_IT_IS : TRANSPOSED,                                            \
        has_dense_rows(&g->b) ? AS_IT_IS : TRANSPOSED, (integer)g->d.rows, (integer)g->d.columns,            \
        (integer)g->a.columns, (scalar)g->alpha, matrix_at(&g->a, i, 0, 0), (integer)leading_stride(&g->a),  \
        matrix_at(&g->b, i, 0, 0), (integer)leading_stride(&g->b), (scalar)g->beta,                          \
        matrix_at(&g->d, i, 0, 0), (integer)g->d.row_stride)

weft_status openblas_multiply(const void *arguments) {
    const gemm_arguments *g = arguments;
    for (int64_t i = 0; i < g->d.count; i++) {
        if (g->d.type == FLOAT_32 && openblas.has_long_integers)
            CALL_GEMM(openblas.sgemm, float, int64_t);
        else if (g->d.type == FLOAT_32)
            CALL_GEMM(openblas.sgemm, float, int32_t);
        else if (openblas.has_long_integers)
            CALL_GEMM(openblas.dgemm, double, int64_t);
        else
            CALL_GEMM(openblas.dgemm, double, int32_t);
    }
    return WEFT_OK;
}
