// GPUs and their contexts: finding, naming and entering them.
#include "backend/cuda/cuda.h"

#include <stdio.h>

// Aliases are never freed, since another thread may be reading one.
typedef struct alias_text {
    struct alias_text *next;
    char chars[];
} alias_text;

static struct {
    weft_status status;
    char error[512];
    _Atomic(gpu *) first;
    gpu *preferred;
    int count, driver_version;
    bool forked;
    atomic_bool restores_context, pools_start_off;
    pthread_mutex_t lock; // for opening, adding and renaming
    alias_text *aliases;
} gpus = {.lock = PTHREAD_MUTEX_INITIALIZER};

gpu *first_gpu(void) { return gpus.forked ? NULL : gpus.first; }
bool cuda_is_running(void) { return gpus.first; }

// ---- Finding

static weft_status describe_gpu(gpu *g, int ordinal) {
    enum {
        PROCESSORS,
        MAJOR,
        MINOR,
        DOMAIN,
        BUS,
        SLOT,
        SHARED,
        UVA,
        POOL,
        IPC,
        MANAGED,
        CONCURRENT,
        PAGEABLE,
        DIRECT,
        ATOMICS,
        COUNT
    };
    static const int numbers[COUNT] = {16, 75, 76, 50, 33, 34, 97, 41, 115, 125, 83, 89, 88, 101, 86};
    int v[COUNT];
    unsigned char id[16];
    CU_TRY(cuDeviceGet, &g->handle, ordinal);
    CU_TRY(cuDeviceGetName, g->name, sizeof g->name, g->handle);
    CU_TRY(cuDeviceGetUuid, id, g->handle);
    for (int i = 0; i < COUNT; i++) CU_TRY(cuDeviceGetAttribute, &v[i], numbers[i], g->handle);
    for (int i = 0, used = sprintf(g->uuid, "GPU"); i < 16; i++)
        used +=
            sprintf(g->uuid + used, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", id[i]);
    snprintf(g->pci_bus_id, sizeof g->pci_bus_id, "%08X:%02X:%02X", v[DOMAIN], v[BUS], v[SLOT]);
    g->device = (weft_device){{.alias = g->first_alias,
                               .name = g->name,
                               .is_cuda = true,
                               .ordinal = ordinal,
                               .arch = 10 * v[MAJOR] + v[MINOR],
                               .processor_count = v[PROCESSORS],
                               .uuid = g->uuid,
                               .pci_bus_id = g->pci_bus_id,
                               .shared_bytes_per_block = v[SHARED],
                               .has_uva = v[UVA],
                               .has_pool = v[POOL],
                               .has_ipc = v[IPC],
                               .has_managed_memory = v[MANAGED],
                               .has_concurrent_managed_access = v[CONCURRENT],
                               .reads_host_memory = v[PAGEABLE],
                               .is_read_by_host = v[DIRECT],
                               .has_host_atomics = v[ATOMICS]},
                              &cuda_backend};
    return WEFT_OK;
}

// `context` is NULL for the primary one.
static weft_status add_gpu(int ordinal, cu_handle context, gpu **out) {
    gpu *g = calloc(1, sizeof *g);
    weft_status status = g ? describe_gpu(g, ordinal) : OUT_OF_MEMORY();
    if (status != WEFT_OK) free(g);
    WEFT_TRY(status);
    int others = -1;
    _Atomic(gpu *) *link = &gpus.first;
    for (gpu *known; (known = *link); link = &known->next) others += known->handle == g->handle;
    snprintf(g->first_alias, sizeof g->first_alias, context ? "cuda:%d.%d" : "cuda:%d", ordinal, others);
    g->context = context;
    g->device.info.is_primary = !context;
    *link = *out = g;
    return WEFT_OK;
}

// No call says whether a context is primary, but one that is active can be retained at no cost.
static weft_status find_context(cu_handle context, gpu **out) {
    for (*out = gpus.first; *out; *out = (*out)->next) {
        if ((*out)->context == context) return WEFT_OK;
    }
    VISIT(visit);
    int handle, is_active;
    CU_TRY(cuCtxGetCurrent, &visit.previous);
    CU_TRY(cuCtxSetCurrent, context);
    visit.returns = true;
    CU_TRY(cuCtxGetDevice, &handle);
    gpu *primary = gpus.first;
    while (primary && primary->handle != handle) primary = primary->next;
    if (!primary) return FAIL(WEFT_INVALID_ARGUMENT, "the context is not that of a visible GPU");
    CU_TRY(cuDevicePrimaryCtxGetState, handle, &(unsigned){0}, &is_active);
    if (is_active && !primary->context) CU_TRY(cuDevicePrimaryCtxRetain, &primary->context, handle);
    *out = primary;
    return primary->context == context ? WEFT_OK : add_gpu(primary->device.info.ordinal, context, out);
}

static void note_fork(void) { gpus.forked = true; }

static weft_status find_gpus(void) {
    int count = 0;
    cu_handle current = NULL;
    WEFT_TRY(driver_open());
    pthread_atfork(NULL, NULL, note_fork);
    CU_TRY(cuDriverGetVersion, &gpus.driver_version);
    CU_TRY(cuDeviceGetCount, &count);
    if (!count) return FAIL(WEFT_UNAVAILABLE, "the CUDA driver sees no GPU");
    int known = 0; // to an earlier attempt
    for (const gpu *g = gpus.first; g; g = g->next) known++;
    for (int i = known; i < count; i++) WEFT_TRY(add_gpu(i, NULL, &gpus.preferred));
    gpus.preferred = gpus.first;
    CU_TRY(cuCtxGetCurrent, &current);
    if (current) WEFT_TRY(find_context(current, &gpus.preferred));
    gpus.count = count;
    return WEFT_OK;
}

static void start(void) {
    gpus.status = find_gpus();
    snprintf(gpus.error, sizeof gpus.error, "%.500s", weft_last_error());
}

// A lack of memory passes, unlike the lack of a driver.
static weft_status start_again(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool has_succeeded;
    if (has_succeeded) return WEFT_OK;
    pthread_mutex_lock(&lock);
    weft_status status = has_succeeded ? WEFT_OK : find_gpus();
    has_succeeded = status == WEFT_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

weft_status cuda_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool has_greeted;
    pthread_once(&once, start);
    if (!has_greeted && !atomic_exchange(&has_greeted, true)) greet();
    if (gpus.status == WEFT_OUT_OF_MEMORY) return start_again();
    return gpus.status == WEFT_OK ? WEFT_OK : FAIL(gpus.status, "%s", gpus.error);
}

static weft_status refuse_child(void) {
    return gpus.forked ? FAIL(WEFT_UNAVAILABLE, "a forked child cannot use CUDA once its parent has; start "
                                                "the child with spawn or exec instead")
                       : WEFT_OK;
}

int weft_cuda_device_count(void) { return cuda_start() == WEFT_OK ? gpus.count : 0; }
int weft_cuda_driver_version(void) { return cuda_start() == WEFT_OK ? gpus.driver_version : 0; }

weft_status weft_cuda_device(int ordinal, weft_device **out) {
    REQUIRE(out);
    *out = NULL;
    WEFT_TRY(cuda_start());
    if (ordinal < 0 || ordinal >= gpus.count)
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no GPU %d; the last is \"cuda:%d\"", ordinal,
                    gpus.count - 1);
    gpu *g = gpus.first;
    while (ordinal--) g = g->next;
    *out = &g->device;
    return WEFT_OK;
}

weft_status weft_device_from_context(void *context, weft_device **out) {
    REQUIRE(out);
    *out = NULL;
    WEFT_TRY(cuda_start());
    WEFT_TRY(refuse_child());
    if (!context) CU_TRY(cuCtxGetCurrent, &context);
    if (!context) return FAIL(WEFT_MISMATCH, "this thread has no current CUDA context");
    gpu *g = NULL;
    pthread_mutex_lock(&gpus.lock);
    weft_status status = find_context(context, &g);
    pthread_mutex_unlock(&gpus.lock);
    if (status == WEFT_OK) *out = &g->device;
    return status;
}

// ---- Names

// The name that a device had at first stays its own.
static gpu *named(const char *alias) {
    gpu *g = gpus.first;
    while (g && !same_text(g->first_alias, alias) &&
           !same_text(__atomic_load_n(&g->device.info.alias, __ATOMIC_ACQUIRE), alias))
        g = g->next;
    return g;
}

weft_status cuda_find(const char *alias, weft_device **out) {
    cu_handle current = NULL;
    bool is_plain = alias && same_text(alias, "cuda");
    if (is_plain && !gpus.forked) CU_TRY(cuCtxGetCurrent, &current);
    if (current) return weft_device_from_context(current, out);
    gpu *g = !alias || is_plain ? gpus.preferred : named(alias);
    if (!g)
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no device \"%s\"; the last is \"cuda:%d\"", alias,
                    gpus.count - 1);
    *out = &g->device;
    return WEFT_OK;
}

static weft_status rename_gpu(gpu *g, const char *alias) {
    const gpu *holder = named(alias);
    if ((holder && holder != g) || same_text(alias, "cpu") || same_text(alias, "cuda"))
        return FAIL(WEFT_MISMATCH, "the alias \"%s\" belongs to another device", alias);
    alias_text *text = gpus.aliases;
    while (text && !same_text(text->chars, alias)) text = text->next;
    if (!text) {
        text = malloc(sizeof *text + strlen(alias) + 1);
        if (!text) return OUT_OF_MEMORY();
        memcpy(text->chars, alias, strlen(alias) + 1);
        text->next = gpus.aliases;
        gpus.aliases = text;
    }
    __atomic_store_n(&g->device.info.alias, text->chars, __ATOMIC_RELEASE);
    return WEFT_OK;
}

weft_status weft_device_set_alias(weft_device *device, const char *alias) {
    REQUIRE(device);
    REQUIRE(alias);
    if (!device->info.is_cuda) return FAIL(WEFT_MISMATCH, "the CPU cannot be given an alias");
    WEFT_TRY(refuse_child());
    pthread_mutex_lock(&gpus.lock);
    weft_status status = rename_gpu(gpu_of(device), alias);
    pthread_mutex_unlock(&gpus.lock);
    return status;
}

weft_status weft_device_remove_alias(const char *alias) {
    REQUIRE(alias);
    gpu *g = cuda_start() == WEFT_OK ? named(alias) : NULL;
    return g ? weft_device_set_alias(&g->device, g->first_alias)
             : FAIL(WEFT_MISMATCH, "no CUDA device has the alias \"%s\"", alias);
}

// ---- Contexts

void weft_set_context_restore(bool restore) { gpus.restores_context = restore; }

void gpu_leave(const context_visit *visit) {
    if (visit->returns) driver.cuCtxSetCurrent(visit->previous);
}

static weft_status switch_context(cu_handle context, bool returns, context_visit *out) {
    CU_TRY(cuCtxGetCurrent, &out->previous);
    if (out->previous == context) return WEFT_OK;
    CU_TRY(cuCtxSetCurrent, context);
    out->returns = returns;
    return WEFT_OK;
}

static weft_status open_gpu(gpu *g) {
    if (g->is_open) return WEFT_OK;
    RELAX();
    VISIT(visit);
    if (!g->context) CU_TRY(cuDevicePrimaryCtxRetain, &g->context, g->handle);
    WEFT_TRY(switch_context(g->context, true, &visit));
    if (!g->allocating) CU_TRY(cuStreamCreateWithPriority, &g->allocating, CU_STREAM_NON_BLOCKING, 0);
    if (!g->freeing) CU_TRY(cuStreamCreateWithPriority, &g->freeing, CU_STREAM_NON_BLOCKING, 0);
    WEFT_TRY(stream_make(g, &(weft_stream_desc){0}, &g->stream));
    atomic_compare_exchange_strong(&g->pool_choice, &(int){0}, gpus.pools_start_off ? -1 : 1);
    g->is_open = true;
    return WEFT_OK;
}

static weft_status ensure_open(gpu *g) {
    WEFT_TRY(refuse_child());
    if (g->is_open) return WEFT_OK;
    pthread_mutex_lock(&gpus.lock);
    weft_status status = open_gpu(g);
    pthread_mutex_unlock(&gpus.lock);
    return status;
}

weft_status gpu_enter(gpu *g, bool must_return, context_visit *out) {
    WEFT_TRY(ensure_open(g));
    return switch_context(g->context, must_return || gpus.restores_context, out);
}

weft_status require_gpu(weft_device *device, const char *what, gpu **out) {
    if (!device) WEFT_TRY(weft_device_get(NULL, &device));
    if (!device->info.is_cuda)
        return FAIL(WEFT_MISMATCH, "expected a CUDA device, since the CPU has no %s", what);
    *out = gpu_of(device);
    return ensure_open(*out);
}

weft_status cuda_call_inside(weft_device *device, weft_status (*work)(void *), void *context) {
    ENTER(gpu_of(device));
    RELAX();
    return work(context);
}

bool weft_device_has_context(const weft_device *device) {
    return device && device->info.is_cuda && gpu_of(device)->is_open;
}

weft_status weft_device_context(weft_device *device, void **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(device);
    if (!device->info.is_cuda) return WEFT_OK;
    WEFT_TRY(ensure_open(gpu_of(device)));
    *out = gpu_of(device)->context;
    return WEFT_OK;
}

weft_status weft_device_make_current(weft_device *device) {
    void *context;
    WEFT_TRY(weft_device_context(device, &context));
    return context ? switch_context(context, false, &(context_visit){0}) : WEFT_OK;
}

// ---- Figures and settings

static weft_status read_free_bytes(cu_handle context, size_t *out) {
    VISIT(visit);
    WEFT_TRY(switch_context(context, true, &visit));
    CU_TRY(cuMemGetInfo, out, &(size_t){0});
    return WEFT_OK;
}

weft_status weft_device_memory(weft_device *device, size_t *out_total_bytes, size_t *out_free_bytes) {
    REQUIRE(device);
    if (out_total_bytes) *out_total_bytes = 0;
    if (out_free_bytes) *out_free_bytes = 0;
    if (!device->info.is_cuda) return WEFT_OK;
    const gpu *g = gpu_of(device);
    WEFT_TRY(refuse_child());
    RELAX();
    if (out_total_bytes) CU_TRY(cuDeviceTotalMem, out_total_bytes, g->handle);
    if (!out_free_bytes) return WEFT_OK;
    if (g->is_open || !device->info.is_primary) return read_free_bytes(g->context, out_free_bytes);
    cu_handle context;
    CU_TRY(cuDevicePrimaryCtxRetain, &context, g->handle);
    weft_status status = read_free_bytes(context, out_free_bytes);
    driver.cuDevicePrimaryCtxRelease(g->handle);
    return status;
}

void weft_set_pools_by_default(bool enabled) { gpus.pools_start_off = !enabled; }

bool weft_pool_is_enabled(const weft_device *device) {
    if (!device || !device->info.has_pool) return false;
    int choice = gpu_of(device)->pool_choice;
    return choice ? choice > 0 : !gpus.pools_start_off;
}
