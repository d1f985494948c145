// cuBLAS, opened at run time, with one handle for each context.
#include "backend/cuda/capture.h"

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
    void *library =
        cuda_find_library("WEFT_CUBLAS", "libcublas", "cublasCreate_v2", cuda_newest_usable_major(0), path)
            ? dlopen(path, RTLD_LAZY)
            : NULL;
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

static const char *loaded_path(void) {
    pthread_once(&load_once, load);
    return cublas.is_loaded ? path : NULL;
}

static bool is_ready(weft_device *device) {
    static atomic_bool has_warned;
    const handle *h = handle_of(device);
    if (h && h->native) return true;
    if (!atomic_exchange(&has_warned, true))
        warn("cuBLAS could not be %s, so matmul uses Weft's own, slower kernel on %s; install one that suits "
             "the driver, as with `pip install nvidia-cublas`, or give the library's path in WEFT_CUBLAS",
             cublas.is_loaded ? "started" : "loaded", device->info.alias);
    return false;
}

// In a capture, cuBLAS would allocate its workspace with memory nodes, which the body of a conditional cannot
// have. The sizes are those that its manual advises.
static size_t workspace_bytes(const weft_device *device) {
    return (size_t)(device->info.arch >= 90 ? 32 : 4) << 20;
}
static size_t capture_workspace_bytes(const weft_device *device) {
    return workspace_bytes(device) + WORKSPACE_ALIGNMENT;
}

// Only the GPUs made for data centres have it.
static bool has_fast_tf32(const weft_device *device) {
    int arch = device->info.arch;
    return arch == 80 || arch == 90 || arch / 10 == 10;
}

static int compute_type(const blas_product *p) {
    if (p->scalar == WEFT_FLOAT64) return COMPUTE_64F;
    return p->uses_tf32 ? COMPUTE_32F_FAST_TF32 : COMPUTE_32F;
}

// cuBLAS reads memory by columns, so it is asked for the transpose: b' a'.
static int enqueue(void *native, const blas_product *p) {
    static const int data_types[] = {
        [WEFT_FLOAT16] = 2, [WEFT_BFLOAT16] = 14, [WEFT_FLOAT32] = 0, [WEFT_FLOAT64] = 1};
    const blas_matrices *a = &p->a, *b = &p->b, *d = &p->d;
    const float narrow_alpha = (float)p->alpha, narrow_beta = (float)p->beta;
    const bool is_double = p->scalar == WEFT_FLOAT64;
    const void *alpha = is_double ? (const void *)&p->alpha : &narrow_alpha;
    const void *beta = is_double ? (const void *)&p->beta : &narrow_beta;
    int type = data_types[p->scalar], m = (int)p->rows, n = (int)p->columns, k = (int)p->depth;
    if (p->count == 1)
        return cublas.cublasGemmEx(native, b->is_transposed, a->is_transposed, n, m, k, alpha, b->data, type,
                                   (int)b->leading_stride, a->data, type, (int)a->leading_stride, beta,
                                   d->data, type, (int)d->leading_stride, compute_type(p), DEFAULT_ALGORITHM);
    return cublas.cublasGemmStridedBatchedEx(
        native, b->is_transposed, a->is_transposed, n, m, k, alpha, b->data, type, (int)b->leading_stride,
        b->batch_stride, a->data, type, (int)a->leading_stride, a->batch_stride, beta, d->data, type,
        (int)d->leading_stride, d->batch_stride, (int)p->count, compute_type(p), DEFAULT_ALGORITHM);
}

static weft_status count_captured_nodes(void *stream, size_t *out) {
    position at;
    WEFT_TRY(capture_locate(stream, false, &at));
    if (at.state != CU_CAPTURE_NONE) CU_TRY(cuGraphGetNodes, at.graph, NULL, out);
    return WEFT_OK;
}

// Setting the stream also puts the handle's own workspace back.
static weft_status multiply(weft_device *device, void *stream, const blas_product *p) {
    handle *h = handle_of(device);
    ENTER(gpu_of(device));
    RELAX();
    size_t nodes_before = 0, nodes_after = 0; // only cuBLAS knows how many it adds to a capture
    if (p->workspace) WEFT_TRY(count_captured_nodes(stream, &nodes_before));
    pthread_mutex_lock(&h->lock);
    int result = cublas.cublasSetStream_v2(h->native, stream);
    if (!result && p->workspace) {
        char *aligned = p->workspace + -(uintptr_t)p->workspace % WORKSPACE_ALIGNMENT;
        result = cublas.cublasSetWorkspace_v2(h->native, aligned, workspace_bytes(device));
    }
    if (!result) result = enqueue(h->native, p);
    pthread_mutex_unlock(&h->lock);
    if (result) return FAIL(WEFT_DEVICE_ERROR, "cuBLAS refused a product with status %d", result);
    if (p->workspace) WEFT_TRY(count_captured_nodes(stream, &nodes_after));
    driver_nodes_made += nodes_after - nodes_before;
    return WEFT_OK;
}

const blas_ops cuda_blas = {
    .has_half_floats = true,
    .path = loaded_path,
    .is_ready = is_ready,
    .multiply = multiply,
    .capture_workspace_bytes = capture_workspace_bytes,
    .has_fast_tf32 = has_fast_tf32,
};
