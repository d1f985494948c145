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
    atomic_bool restores_context;
    pthread_mutex_t lock; // for opening, adding and renaming
    alias_text *aliases;
} gpus = {.lock = PTHREAD_MUTEX_INITIALIZER};

gpu *first_gpu(void) { return gpus.forked ? NULL : gpus.first; }
static bool is_running(void) { return gpus.first; }

// ---- Finding

typedef struct gpu_attributes {
    int processors, major, minor, domain, bus, slot, shared_bytes, has_uva, has_pool, has_ipc;
    int has_managed_memory, has_concurrent_managed_access, reads_host_memory, is_read_by_host,
        has_host_atomics;
} gpu_attributes;

static weft_status read_attributes(int handle, gpu_attributes *a) {
    const struct {
        int *value;
        int number; // a CUdevice_attribute
    } wanted[] = {
        {&a->processors, 16},
        {&a->major, 75},
        {&a->minor, 76},
        {&a->domain, 50},
        {&a->bus, 33},
        {&a->slot, 34},
        {&a->shared_bytes, 97},
        {&a->has_uva, 41},
        {&a->has_pool, 115},
        {&a->has_ipc, 125},
        {&a->has_managed_memory, 83},
        {&a->has_concurrent_managed_access, 89},
        {&a->reads_host_memory, 88},
        {&a->is_read_by_host, 101},
        {&a->has_host_atomics, 86},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        CU_TRY(cuDeviceGetAttribute, wanted[i].value, wanted[i].number, handle);
    return WEFT_OK;
}

// As nvidia-smi writes it: "GPU-", and groups of 4, 2, 2, 2 and 6 bytes.
static void write_uuid(char *text, const unsigned char id[16]) {
    text = stpcpy(text, "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, "%s%02x", starts_group ? "-" : "", id[i]);
    }
}

static weft_status describe_gpu(gpu *g, int ordinal) {
    gpu_attributes a = {0};
    unsigned char id[16];
    CU_TRY(cuDeviceGet, &g->handle, ordinal);
    CU_TRY(cuDeviceGetName, g->name, sizeof g->name, g->handle);
    CU_TRY(cuDeviceGetUuid, id, g->handle);
    WEFT_TRY(read_attributes(g->handle, &a));
    write_uuid(g->uuid, id);
    snprintf(g->pci_bus_id, sizeof g->pci_bus_id, "%08X:%02X:%02X", a.domain, a.bus, a.slot);
    g->device = (weft_device){{.alias = g->first_alias,
                               .name = g->name,
                               .is_cuda = true,
                               .ordinal = ordinal,
                               .arch = 10 * a.major + a.minor,
                               .processor_count = a.processors,
                               .uuid = g->uuid,
                               .pci_bus_id = g->pci_bus_id,
                               .shared_bytes_per_block = a.shared_bytes,
                               .has_uva = a.has_uva,
                               .has_pool = a.has_pool,
                               .has_ipc = a.has_ipc,
                               .has_managed_memory = a.has_managed_memory,
                               .has_concurrent_managed_access = a.has_concurrent_managed_access,
                               .reads_host_memory = a.reads_host_memory,
                               .is_read_by_host = a.is_read_by_host,
                               .has_host_atomics = a.has_host_atomics},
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
    while (gpus.preferred->device.info.arch < LEAST_CUDA_ARCH && gpus.preferred->next)
        gpus.preferred = gpus.preferred->next;
    CU_TRY(cuCtxGetCurrent, &current);
    if (current) WEFT_TRY(find_context(current, &gpus.preferred));
    gpus.count = count;
    return WEFT_OK;
}

static void start_once(void) {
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

static weft_status start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    if (gpus.status == WEFT_OUT_OF_MEMORY) return start_again();
    return gpus.status == WEFT_OK ? WEFT_OK : FAIL(gpus.status, "%s", gpus.error);
}

static weft_status refuse_child(void) {
    return gpus.forked ? FAIL(WEFT_UNAVAILABLE, "a forked child cannot use CUDA once its parent has; start "
                                                "the child with spawn or exec instead")
                       : WEFT_OK;
}

int cuda_driver_version(void) { return gpus_start() == WEFT_OK ? gpus.driver_version : 0; }
static weft_status check_supported(const weft_device *device) { return cuda_check_arch(device->info.arch); }
static int device_count(void) { return gpus.count; }

static weft_device *device_at(int ordinal) {
    gpu *g = gpus.first;
    while (ordinal--) g = g->next;
    return &g->device;
}

static weft_status device_of_context(void *context, weft_device **out) {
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
    if (current) return device_of_context(current, out);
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

static weft_status set_alias(weft_device *device, const char *alias) {
    WEFT_TRY(refuse_child());
    pthread_mutex_lock(&gpus.lock);
    weft_status status = rename_gpu(gpu_of(device), alias);
    pthread_mutex_unlock(&gpus.lock);
    return status;
}

static weft_status remove_alias(const char *alias) {
    gpu *g = named(alias);
    return g ? set_alias(&g->device, g->first_alias)
             : FAIL(WEFT_MISMATCH, "no CUDA device has the alias \"%s\"", alias);
}

// ---- Contexts

static void set_context_restore(bool restore) { gpus.restores_context = restore; }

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
    WEFT_TRY(stream_make(g, &(weft_stream_desc){0}, &g->device.stream));
    settle_pool_choice(g);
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

weft_status cuda_call_inside(weft_device *device, weft_status (*work)(void *), void *context) {
    ENTER(gpu_of(device));
    RELAX();
    return work(context);
}

static bool is_open(const weft_device *device) { return gpu_of(device)->is_open; }

static weft_status open_device(weft_device *device, void **out_context) {
    WEFT_TRY(ensure_open(gpu_of(device)));
    if (out_context) *out_context = gpu_of(device)->context;
    return WEFT_OK;
}

static weft_status make_current(weft_device *device) {
    WEFT_TRY(ensure_open(gpu_of(device)));
    return switch_context(gpu_of(device)->context, false, &(context_visit){0});
}

// ---- Figures

static weft_status read_free_bytes(cu_handle context, size_t *out) {
    VISIT(visit);
    WEFT_TRY(switch_context(context, true, &visit));
    CU_TRY(cuMemGetInfo, out, &(size_t){0});
    return WEFT_OK;
}

// It does not open the device.
weft_status cuda_measure(weft_device *device, size_t *out_total_bytes, size_t *out_free_bytes) {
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

const gpu_ops cuda_gpus = {
    .alias = "cuda",
    .start = start,
    .count = device_count,
    .at = device_at,
    .find = cuda_find,
    .find_context = device_of_context,
    .remove_alias = remove_alias,
    .set_alias = set_alias,
    .is_running = is_running,
    .check_supported = check_supported,
    .open = open_device,
    .is_open = is_open,
    .make_current = make_current,
    .set_context_restore = set_context_restore,
    .call_inside = cuda_call_inside,
    .synchronize = cuda_synchronize,
    .set_profiling = cuda_set_profiling,
};

const backend cuda_backend = {
    .name = "CUDA",
    .is_gpu = true,
    .toolchain = &cuda_toolchain,
    .kernels = &cuda_kernels,
    .memory = &cuda_memory,
    .graphs = &cuda_graphs,
    .blas = &cuda_blas,
    .gpus = &cuda_gpus,
    .streams = &cuda_streams,
    .images = &cuda_images,
    .sharing = &cuda_sharing,
};
