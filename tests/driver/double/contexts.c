// The double's GPUs and their contexts.
#include "double.h"

#include <stdio.h>

_Thread_local struct context *current;

static struct {
    struct context *context;
    int retain_count;
} primaries[MOST_GPUS];

#define CALL_ON(device)                                                                                      \
    CALL();                                                                                                  \
    if ((device) < 0 || (device) >= double_controls.gpu_count) return INVALID_DEVICE

// ---- GPUs

cu_result cuDeviceGetCount(int *count) {
    CALL();
    *count = double_controls.gpu_count;
    return SUCCESS;
}

cu_result cuDeviceGet(int *device, int ordinal) {
    CALL_ON(ordinal);
    *device = ordinal;
    return SUCCESS;
}

cu_result cuDeviceGetName(char *name, int capacity, int device) {
    CALL_ON(device);
    snprintf(name, (size_t)capacity, "Double %d", device);
    return SUCCESS;
}

cu_result cuDeviceGetUuid(unsigned char *sixteen_bytes, int device) {
    CALL_ON(device);
    for (int i = 0; i < 16; i++) sixteen_bytes[i] = (unsigned char)(17 * i + device);
    return SUCCESS;
}

// WEFT_DOUBLE_ARCH lists them, and its last holds for the other GPUs too.
static int arch_of(int device) {
    const char *archs = getenv("WEFT_DOUBLE_ARCH");
    while (archs && device-- && strchr(archs, ',')) archs = strchr(archs, ',') + 1;
    return archs ? (int)strtol(archs, NULL, 10) : 90;
}

cu_result cuDeviceGetAttribute(int *value, int attribute, int device) {
    enum {
        PROCESSORS = 16,
        BUS = 33,
        UVA = 41,
        MAJOR = 75,
        MINOR = 76,
        MANAGED = 83,
        CONCURRENT = 89,
        SHARED = 97,
        POOL = 115
    };
    CALL_ON(device);
    switch (attribute) {
    case PROCESSORS: *value = 4; break;
    case BUS: *value = 0xAB + device; break;
    case MAJOR: *value = arch_of(device) / 10; break;
    case MINOR: *value = arch_of(device) % 10; break;
    case SHARED: *value = 227 << 10; break;
    case POOL: *value = !double_controls.lacks_pool[device]; break;
    default: *value = attribute == UVA || attribute == MANAGED || attribute == CONCURRENT;
    }
    return SUCCESS;
}

cu_result cuDeviceTotalMem(size_t *bytes, int device) {
    CALL_ON(device);
    *bytes = GPU_BYTES;
    return SUCCESS;
}

cu_result cuDeviceCanAccessPeer(int *can, int device, int target) {
    CALL_ON(device);
    *can = device != target && !double_controls.lacks_peers;
    return SUCCESS;
}

// ---- Contexts

static struct context *new_context(int device) {
    struct context *c = new_object(CONTEXT, sizeof *c);
    c->device = device;
    c->legacy = new_stream(c, 0, 0);
    return c;
}

cu_result cuDevicePrimaryCtxRetain(cu_handle *context, int device) {
    CALL_ON(device);
    if (!primaries[device].retain_count++) primaries[device].context = new_context(device);
    *context = primaries[device].context;
    return SUCCESS;
}

cu_result cuDevicePrimaryCtxRelease(int device) {
    CALL_ON(device);
    if (!primaries[device].retain_count) misuse("the primary context is not retained");
    if (!--primaries[device].retain_count) end_object(primaries[device].context, CONTEXT);
    return SUCCESS;
}

cu_result cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) {
    CALL_ON(device);
    *flags = 0;
    *is_active = primaries[device].retain_count > 0;
    return SUCCESS;
}

cu_result cuCtxCreate(cu_handle *context, unsigned flags, int device) {
    CALL_ON(device);
    if (flags) return INVALID_VALUE;
    *context = current = new_context(device);
    return SUCCESS;
}

cu_result cuCtxGetCurrent(cu_handle *context) {
    CALL();
    *context = current;
    return SUCCESS;
}

cu_result cuCtxSetCurrent(cu_handle context) {
    CALL();
    current = context ? live_object(context, CONTEXT) : NULL;
    return SUCCESS;
}

cu_result cuCtxGetDevice(int *device) {
    CALL_IN_CONTEXT();
    *device = current->device;
    return SUCCESS;
}

// The newest stream goes first.
cu_result cuCtxSynchronize(void) {
    CALL_IN_CONTEXT();
    TRY(check_context_wait(current));
    for (size_t i = current->streams.count; i--;)
        wait_for(((struct stream *)current->streams.items[i])->last);
    return SUCCESS;
}

cu_result cuCtxEnablePeerAccess(cu_handle target, unsigned flags) {
    CALL_IN_CONTEXT();
    const struct context *other = live_object(target, CONTEXT);
    if (flags) return INVALID_VALUE;
    if (other->device == current->device || double_controls.lacks_peers) return NO_PEER_ACCESS;
    if (list_has(&current->peers, target)) return CU_ERROR_PEER_ACCESS_ENABLED;
    list_add(&current->peers, target);
    return SUCCESS;
}

cu_result cuCtxDisablePeerAccess(cu_handle target) {
    CALL_IN_CONTEXT();
    if (!list_has(&current->peers, target)) return CU_ERROR_PEER_ACCESS_NOT_ENABLED;
    list_remove(&current->peers, target);
    return SUCCESS;
}
