// Streams and addresses of other libraries.
#include "backend/cuda/cuda.h"

// ---- Streams

// Any use of the NULL stream would ruin the capture of a blocking stream.
static weft_status can_order(cu_handle first, cu_handle second, bool *out) {
    cu_handle streams[2] = {first, second};
    int states[2] = {CU_CAPTURE_NONE, CU_CAPTURE_NONE};
    uint64_t ids[2] = {0};
    *out = false;
    if ((!first || !second) && driver.cuStreamIsCapturing(NULL, &(int){0}) == CU_ERROR_CAPTURE_IMPLICIT)
        return WEFT_OK;
    for (int i = 0; i < 2; i++) {
        if (streams[i]) CU_TRY(cuStreamGetCaptureInfo, streams[i], &states[i], &ids[i], NULL, NULL, NULL);
    }
    *out = states[0] == states[1] && (states[0] == CU_CAPTURE_NONE || ids[0] == ids[1]);
    return WEFT_OK;
}

weft_status cuda_order_with_foreign(weft_stream *stream, uintptr_t foreign, bool is_foreign_first) {
    cu_handle own = stream->info.handle, other = foreign == CU_STREAM_LEGACY ? NULL : (cu_handle)foreign;
    if (own == other || (!other && stream->info.is_blocking)) return WEFT_OK;
    BORROW(gpu_of(stream->info.device));
    RELAX();
    bool can;
    WEFT_TRY(can_order(own, other, &can));
    if (!can) return WEFT_OK;
    cu_result result = is_foreign_first ? order_handles(other, own) : order_handles(own, other);
    return result ? driver_failure(result, "ordering a stream with another library's") : WEFT_OK;
}

// ---- Addresses

weft_status cuda_find_owner(weft_device *any, const void *address, int *out_ordinal) {
    enum { DEVICE_ORDINAL = 9 };
    CU_NEED(cuPointerGetAttribute);
    BORROW(gpu_of(any));
    RELAX();
    cu_result result = driver.cuPointerGetAttribute(out_ordinal, DEVICE_ORDINAL, address);
    if (result == CU_ERROR_INVALID_VALUE)
        return FAIL(WEFT_INVALID_ARGUMENT, "the address %p is not in the memory of a GPU", address);
    return result ? driver_failure(result, "cuPointerGetAttribute") : WEFT_OK;
}
