// The functions that XLA calls: they read a call frame, and turn a failure into an error of XLA.
#include "xla/xla.h"

// ---- Attributes

// `*out` is NULL if the call lacks it.
static weft_status find_attribute(const ffi_frame *frame, const char *name, int kind, const void **out) {
    const ffi_attributes *all = &frame->attributes;
    *out = NULL;
    for (int64_t i = 0; i < all->count; i++) {
        const ffi_text *found = all->names[i];
        if (found->length != strlen(name) || memcmp(found->chars, name, found->length) != 0) continue;
        if (all->kinds[i] != kind)
            return FAIL(WEFT_INVALID_ARGUMENT, "the attribute '%s' is of the wrong kind", name);
        *out = all->items[i];
    }
    return WEFT_OK;
}

static weft_status find_words(const ffi_frame *frame, const char *name, const ffi_list **out) {
    const void *found;
    WEFT_TRY(find_attribute(frame, name, FFI_LIST_ATTRIBUTE, &found));
    *out = found;
    if (*out && (*out)->scalar != FFI_INT64)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected int64 in the attribute '%s'", name);
    return WEFT_OK;
}

static weft_status read_direction(const ffi_frame *frame, xla_call *call) {
    const void *found;
    WEFT_TRY(find_attribute(frame, "backward", FFI_NUMBER_ATTRIBUTE, &found));
    const ffi_number *flag = found;
    if (flag && flag->scalar != FFI_BOOL)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected a bool as the attribute 'backward'");
    call->is_backward = flag && *(const uint8_t *)flag->data;
    return WEFT_OK;
}

static weft_status read_dim(const ffi_frame *frame, xla_call *call) {
    const ffi_list *dim;
    WEFT_TRY(find_words(frame, "dim", &dim));
    if (!dim || dim->count < 1 || dim->count > WEFT_MAX_DIMS)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected 1 to %d extents in the attribute 'dim'", WEFT_MAX_DIMS);
    call->ndim = (int)dim->count;
    memcpy(call->dim, dim->data, dim->count * sizeof(int64_t));
    return WEFT_OK;
}

// ---- The device

// Takes over `error`, which may be NULL.
static bool has_answered(const ffi_api *api, void *error) {
    if (error) api->destroy_error(&(ffi_old_error){{FFI_SIZE_TO(ffi_old_error, error)}, error});
    return !error;
}

static bool ask_ordinal(const ffi_frame *frame, int *out) {
    ffi_ordinal_query query = {{FFI_SIZE_TO(ffi_ordinal_query, ordinal)}, frame->context};
    if (!FFI_HAS(frame->api, get_ordinal) || !has_answered(frame->api, frame->api->get_ordinal(&query)))
        return false;
    *out = query.ordinal;
    return true;
}

static weft_status find_device(const ffi_frame *frame, bool is_gpu, xla_call *call) {
    bool has_ordinal = ask_ordinal(frame, &call->ordinal);
    call->device = host_device();
    if (!is_gpu) return WEFT_OK;
    ffi_stream_query query = {{FFI_SIZE_TO(ffi_stream_query, stream)}, frame->context};
    if (!has_ordinal || !has_answered(frame->api, frame->api->get_stream(&query)))
        return FAIL(WEFT_UNAVAILABLE, "XLA does not say on which GPU and stream the call is");
    WEFT_TRY(weft_cuda_device(call->ordinal, &call->device));
    return weft_stream_wrap(call->device, query.stream, &call->stream);
}

// ---- Calls

static weft_status read_and_run(const ffi_frame *frame, bool is_gpu, xla_call *call) {
    const ffi_list *values;
    WEFT_TRY(read_direction(frame, call));
    if (call->target->desc.kernel) WEFT_TRY(read_dim(frame, call));
    WEFT_TRY(find_words(frame, "values", &values));
    WEFT_TRY(call_read_arguments(call, frame, values));
    WEFT_TRY(find_device(frame, is_gpu, call));
    return call_run(call);
}

static weft_status check_version(const ffi_frame *frame) {
    const ffi_version *version = &frame->api->version;
    if (version->major == FFI_MAJOR && FFI_HAS(frame->api, get_stream) && FFI_HAS(frame, attributes) &&
        FFI_HAS(&frame->operands, items) && FFI_HAS(&frame->results, items) &&
        FFI_HAS(&frame->attributes, items))
        return WEFT_OK;
    return FAIL(WEFT_UNIMPLEMENTED,
                "Weft cannot read this call of version %d.%d of XLA's interface; it has %d.%d",
                version->major, version->minor, FFI_MAJOR, FFI_MINOR);
}

static weft_status execute(const ffi_frame *frame, bool is_gpu) {
    WEFT_TRY(check_version(frame));
    if (frame->stage != FFI_EXECUTE) return WEFT_OK;
    const void *found;
    WEFT_TRY(find_attribute(frame, "target", FFI_TEXT_ATTRIBUTE, &found));
    const ffi_text *name = found;
    if (!name) return FAIL(WEFT_INVALID_ARGUMENT, "expected the attribute 'target'");

    xla_call call = {0};
    WEFT_TRY(target_borrow(name->chars, name->length, &call.target));
    call.arguments = calloc((size_t)parameter_count(&call), sizeof *call.arguments);
    weft_status status = call.arguments ? read_and_run(frame, is_gpu, &call) : OUT_OF_MEMORY();
    if (status != WEFT_OK)
        error_annotate("in XLA's %s call of '%s'", call.is_backward ? "backward" : "forward",
                       call.target->desc.name);
    weft_stream_release(call.stream);
    free(call.arguments);
    target_give_back(call.target);
    return status;
}

// ---- Answering XLA

// An older XLA refuses a handler that is newer than itself, and this one needs nothing of the newer versions.
static weft_status describe_handler(const ffi_api *api, const ffi_metadata_extension *question,
                                    uint32_t traits) {
    if (!FFI_HAS(question, metadata) || question->metadata->size_bytes < FFI_SIZE_TO(ffi_metadata, traits))
        return FAIL(WEFT_UNIMPLEMENTED, "Weft cannot read XLA's question about a handler");
    question->metadata->version = (ffi_version){
        {FFI_SIZE_TO(ffi_version, minor)}, FFI_MAJOR, (int)min_i64(api->version.minor, FFI_MINOR)};
    question->metadata->traits = traits;
    return WEFT_OK;
}

static int error_code(weft_status status) {
    switch (status) {
    case WEFT_INVALID_ARGUMENT:
    case WEFT_MISMATCH: return FFI_INVALID_ARGUMENT;
    case WEFT_OUT_OF_MEMORY: return FFI_RESOURCE_EXHAUSTED;
    case WEFT_UNIMPLEMENTED: return FFI_UNIMPLEMENTED;
    default: return FFI_UNKNOWN_ERROR;
    }
}

static void *handle(const ffi_frame *frame, bool is_gpu, uint32_t traits) {
    const ffi_extension *question = frame->head.extensions;
    while (question && question->kind != FFI_METADATA_EXTENSION) question = question->next;
    weft_status status = question
                             ? describe_handler(frame->api, (const ffi_metadata_extension *)question, traits)
                             : execute(frame, is_gpu);
    if (status == WEFT_OK) return NULL;
    return frame->api->create_error(
        &(ffi_new_error){{FFI_SIZE_TO(ffi_new_error, code)}, weft_last_error(), error_code(status)});
}

void *weft_xla_handle_cpu(void *frame) { return handle(frame, false, 0); }
void *weft_xla_handle_cuda(void *frame) { return handle(frame, true, 0); }
void *weft_xla_handle_cuda_in_graphs(void *frame) { return handle(frame, true, FFI_MAY_BE_CAPTURED); }
