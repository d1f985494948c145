// cuBLAS, opened at run time, with one handle for each context.
#include "base/libraries.h"
#include "linear/gemm.h"
#include "runtime/timing.h"

#include <dlfcn.h>
#include <pthread.h>

#define CUBLAS_FUNCTIONS(X)                                                                                  \
    X(cublasCreate_v2, (void **handle))                                                                      \
    X(cublasSetMathMode, (void *handle, int mode))                                                           \
    X(cublasSetStream_v2, (void *handle, void *stream))                                                      \
    X(cublasSetWorkspace_v2, (void *handle, void *workspace, size_t size_bytes))                             \
    X(cublasGemmEx, (void *handle, int turn_a, int turn_b, int m, int n, int k, const void *alpha,           \
                     const void *a, int a_type, int a_stride, const void *b, int b_type, int b_stride,       \
                     const void *beta, void *c, int c_type, int c_stride, int compute_type, int algorithm))  \
    X(cublasGemmStridedBatchedEx,                                                                            \
      (void *handle, int turn_a, int turn_b, int m, int n, int k, const void *alpha, const void *a,          \
       int a_type, int a_stride, long long a_batch_stride, const void *b, int b_type, int b_stride,          \
       long long b_batch_stride, const void *beta, void *c, int c_type, int c_stride,                        \
       long long c_batch_stride, int count, int compute_type, int algorithm))

enum {
    COMPUTE_32F = 68,
    COMPUTE_64F = 70,
    COMPUTE_32F_FAST_TF32 = 77,
    DEFAULT_ALGORITHM = -1,
    NO_REDUCED_PRECISION_SUMS = 16,
    WORKSPACE_ALIGNMENT = 256,
};

static struct {
    bool is_loaded;
#define X(name, parameters) int(*name) parameters;
    CUBLAS_FUNCTIONS(X)
#undef X
} cublas;

// They last as long as their devices: to the end of the process.
typedef struct handle {
    struct handle *next;
    const weft_device *device;
    void *native;         // NULL if cuBLAS does not work there
    pthread_mutex_t lock; // from setting the stream to the product
} handle;

static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;
static handle *handles;

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static char path[PATH_MAX];

static void load(void) {
    static const library_search search = {
        "WEFT_CUBLAS", {"libcublas.so.13", "libcublas.so.12"}, "cublasCreate_v2", true};
    void *library = shared_library_find(&search, path) ? dlopen(path, RTLD_LAZY) : NULL;
    if (!library) return;
#define X(name, parameters)                                                                                  \
    if (!(cublas.name = (int(*) parameters)dlsym(library, #name))) return;
    CUBLAS_FUNCTIONS(X)
#undef X
    cublas.is_loaded = true;
}

static weft_status create(void *context) {
    handle *h = context;
    if (cublas.cublasCreate_v2(&h->native) == 0)
        cublas.cublasSetMathMode(h->native, NO_REDUCED_PRECISION_SUMS);
    else
        h->native = NULL;
    return WEFT_OK;
}

static handle *handle_of(weft_device *device) {
    pthread_once(&load_once, load);
    pthread_mutex_lock(&handles_lock);
    handle *h = handles;
    while (h && h->device != device) h = h->next;
    if (!h && (h = malloc(sizeof *h))) {
        *h = (handle){handles, device, .lock = PTHREAD_MUTEX_INITIALIZER};
        handles = h;
        if (cublas.is_loaded) cuda_call_inside(device, create, h);
    }
    pthread_mutex_unlock(&handles_lock);
    return h;
}

const char *cublas_path(void) {
    pthread_once(&load_once, load);
    return cublas.is_loaded ? path : NULL;
}

bool cublas_is_ready(weft_device *device) {
    static atomic_bool has_warned;
    const handle *h = handle_of(device);
    if (h && h->native) return true;
    if (!atomic_exchange(&has_warned, true))
        warn("cuBLAS could not be %s, so matmul uses Weft's own, slower kernel on %s; install one that suits "
             "the driver, as with `pip install nvidia-cublas`, or give the library's path in WEFT_CUBLAS",
             cublas.is_loaded ? "started" : "loaded", device->info.alias);
    return false;
}

typedef struct call {
    const gemm_arguments *g;
    handle *handle;
    void *stream;
    char *workspace;
    size_t workspace_bytes;
} call;

// cuBLAS reads memory by columns, so it is asked for the transpose: b' a'.
static int enqueue(void *native, const gemm_arguments *g) {
    static const int data_types[] = {[FLOAT_16] = 2, [FLOAT_B16] = 14, [FLOAT_32] = 0, [FLOAT_64] = 1};
    const matrices *a = &g->a, *b = &g->b, *d = &g->d;
    const float narrow[] = {(float)g->alpha, (float)g->beta};
    const bool is_double = d->type == FLOAT_64;
    const void *alpha = is_double ? (const void *)&g->alpha : &narrow[0],
               *beta = is_double ? (const void *)&g->beta : &narrow[1];
    int type = data_types[d->type], compute = is_double      ? COMPUTE_64F
                                              : g->uses_tf32 ? COMPUTE_32F_FAST_TF32
                                                             : COMPUTE_32F;
    int m = (int)d->rows, n = (int)d->columns, k = (int)a->columns, a_stride = (int)leading_stride(a),
        b_stride = (int)leading_stride(b);
    if (d->count == 1)
        return cublas.cublasGemmEx(native, !has_dense_rows(b), !has_dense_rows(a), n, m, k, alpha, b->data,
                                   type, b_stride, a->data, type, a_stride, beta, d->data, type,
                                   (int)d->row_stride, compute, DEFAULT_ALGORITHM);
    return cublas.cublasGemmStridedBatchedEx(
        native, !has_dense_rows(b), !has_dense_rows(a), n, m, k, alpha, b->data, type, b_stride,
        b->batch_stride, a->data, type, a_stride, a->batch_stride, beta, d->data, type, (int)d->row_stride,
        d->batch_stride, (int)d->count, compute, DEFAULT_ALGORITHM);
}

// Setting the stream also puts the handle's own workspace back.
static weft_status run(void *context) {
    const call *c = context;
    void *native = c->handle->native;
    pthread_mutex_lock(&c->handle->lock);
    int result = cublas.cublasSetStream_v2(native, c->stream);
    if (!result && c->workspace)
        result = cublas.cublasSetWorkspace_v2(native, c->workspace, c->workspace_bytes);
    if (!result) result = enqueue(native, c->g);
    pthread_mutex_unlock(&c->handle->lock);
    return result ? FAIL(WEFT_DEVICE_ERROR, "cuBLAS refused a product with status %d", result) : WEFT_OK;
}

// In a capture, cuBLAS would allocate its workspace with memory nodes, which the body of a conditional cannot
// have.
weft_status cublas_multiply(routine *r, const gemm_arguments *g) {
    call c = {g, handle_of(r->device), r->q.handle};
    if (r->q.scope.keeper) {
        c.workspace_bytes = (size_t)(r->device->info.arch >= 90 ? 32 : 4) << 20; // as its manual advises
        WEFT_TRY(routine_scratch(r, c.workspace_bytes + WORKSPACE_ALIGNMENT, &c.workspace));
        c.workspace += -(uintptr_t)c.workspace % WORKSPACE_ALIGNMENT;
    }
    return TIMED(timing_start(&r->q, WEFT_WORK_BUILTIN, "builtin kernel ", r->name),
                 cuda_call_inside(r->device, run, &c));
}
