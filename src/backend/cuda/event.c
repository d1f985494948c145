// Events.
#include "backend/cuda/cuda.h"

typedef struct cuda_event {
    weft_event shared;
    retiree retiree;
} cuda_event;

static bool finish_event(retiree *r) {
    const weft_event_info *info = &OWNER_OF(r, cuda_event, retiree)->shared.info;
    if (info->is_owned) driver.cuEventDestroy(info->handle);
    return true;
}

static void dispose_event(retiree *r) { free(OWNER_OF(r, cuda_event, retiree)); }

void cuda_destroy_event(weft_event *event) { cuda_retire(&((cuda_event *)event)->retiree); }

weft_status cuda_make_event(const weft_event_desc *desc, void *handle, weft_event **out) {
    BORROW(gpu_of(desc->device));
    RELAX();
    cuda_event *event = malloc(sizeof *event);
    if (!event) return OUT_OF_MEMORY();
    *event = (cuda_event){.shared = {.references = 1,
                                     .info = {.device = desc->device,
                                              .handle = handle,
                                              .is_timed = desc->timed,
                                              .is_interprocess = desc->interprocess,
                                              .is_owned = !handle}},
                          .retiree = {NULL, desc->device, finish_event, dispose_event}};
    unsigned flags = (desc->timed ? 0 : CU_EVENT_UNTIMED) | (desc->interprocess ? CU_EVENT_INTERPROCESS : 0);
    cu_result result = handle ? 0 : driver.cuEventCreate(&event->shared.info.handle, flags);
    if (result) {
        free(event);
        return driver_failure(result, "cuEventCreate");
    }
    *out = &event->shared;
    return WEFT_OK;
}

weft_status cuda_synchronize_event(weft_event *event) {
    BORROW(gpu_of(event->info.device));
    RELAX();
    CU_TRY(cuEventSynchronize, event->info.handle);
    return WEFT_OK;
}

weft_status cuda_event_is_complete(weft_event *event, bool *out) {
    BORROW(gpu_of(event->info.device));
    RELAX();
    return read_progress(driver.cuEventQuery(event->info.handle), "cuEventQuery", out);
}

weft_status cuda_elapsed(weft_event *start, weft_event *end, float *out_milliseconds) {
    BORROW(gpu_of(start->info.device));
    RELAX();
    CU_TRY(cuEventElapsedTime, out_milliseconds, start->info.handle, end->info.handle);
    return WEFT_OK;
}

// ---- Ordering

cu_result order_handles(cu_handle earlier, cu_handle later) {
    cu_handle event;
    cu_result result = driver.cuEventCreate(&event, CU_EVENT_UNTIMED);
    if (result) return result;
    result = driver.cuEventRecordWithFlags(event, earlier, 0);
    if (!result) result = driver.cuStreamWaitEvent(later, event, 0);
    driver.cuEventDestroy(event);
    return result;
}

weft_status cuda_record(weft_device *device, void *stream, weft_event *event, bool is_external) {
    BORROW(gpu_of(device));
    CU_TRY(cuEventRecordWithFlags, event->info.handle, stream, is_external ? CU_EVENT_EXTERNAL : 0);
    capture_note_fork(device, stream);
    return WEFT_OK;
}

weft_status cuda_wait(weft_device *device, void *stream, weft_event *event, bool is_external) {
    BORROW(gpu_of(device));
    CU_TRY(cuStreamWaitEvent, stream, event->info.handle, is_external ? CU_EVENT_EXTERNAL : 0);
    return WEFT_OK;
}
