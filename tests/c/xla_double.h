// Stands in for XLA: builds a call frame, and gives it to a handler.
#ifndef WEFT_TESTS_XLA_DOUBLE_H
#define WEFT_TESTS_XLA_DOUBLE_H

#include "../../src/xla/abi.h"
#include "harness.h"

enum { MOST_BUFFERS = 8 };

// A call. Its lists of buffers end with one that is zeroed.
typedef struct fake_call {
    const char *target;
    ffi_buffer operands[MOST_BUFFERS], results[MOST_BUFFERS];
    ffi_list dim, values;
    bool backward;
    void *(*handler)(void *frame); // default: that of the CPU
    int ordinal;
    void *stream;
    void (*spoil)(ffi_frame *frame, ffi_api *api); // optional
} fake_call;

#define WORD_COUNT(...) (sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
#define WORDS(...)                                                                                           \
    {                                                                                                        \
        FFI_INT64, WORD_COUNT(__VA_ARGS__), (int64_t[]) { __VA_ARGS__ }                                      \
    }
// The last arguments are its shape.
#define BUFFER(scalar, data, ...)                                                                            \
    {                                                                                                        \
        {sizeof(ffi_buffer)}, scalar, data, WORD_COUNT(__VA_ARGS__), (int64_t[]) { __VA_ARGS__ }             \
    }
#define CALL(...) fake_xla_call(&(fake_call){__VA_ARGS__})
#define CALL_FAILS(text, ...) FAILS(CALL(__VA_ARGS__), WEFT_HOST_ERROR, text)

static inline void *fake_create_error(ffi_new_error *error) {
    CHECK(FFI_HAS(error, code) && error->code);
    return strdup(error->message);
}
static inline void fake_destroy_error(ffi_old_error *error) { free(error->error); }
static inline void *fake_get_stream(ffi_stream_query *query) {
    query->stream = ((fake_call *)query->context)->stream;
    return query->stream ? NULL : strdup("there is no stream");
}
static inline void *fake_get_ordinal(ffi_ordinal_query *query) {
    query->ordinal = ((fake_call *)query->context)->ordinal;
    return NULL;
}

static inline ffi_api fake_api(void) {
    return (ffi_api){{sizeof(ffi_api)},
                     {{sizeof(ffi_version)}, FFI_MAJOR, FFI_MINOR},
                     .create_error = fake_create_error,
                     .destroy_error = fake_destroy_error,
                     .get_stream = fake_get_stream,
                     .get_ordinal = fake_get_ordinal};
}

typedef struct buffer_lists {
    int kinds[MOST_BUFFERS];
    const ffi_buffer *items[MOST_BUFFERS];
} buffer_lists;

static inline ffi_buffers list_buffers(const ffi_buffer *buffers, buffer_lists *lists) {
    int count = 0;
    for (; count < MOST_BUFFERS && buffers[count].scalar; count++) {
        lists->kinds[count] = FFI_BUFFER;
        lists->items[count] = &buffers[count];
    }
    return (ffi_buffers){{sizeof(ffi_buffers)}, count, lists->kinds, lists->items};
}

// An error of XLA comes back as WEFT_HOST_ERROR, with its message.
static inline weft_status fake_xla_call(fake_call *call) {
    const ffi_text *names[] = {&(ffi_text){"backward", 8}, &(ffi_text){"target", 6}, &(ffi_text){"dim", 3},
                               &(ffi_text){"values", 6}};
    const int kinds[] = {FFI_NUMBER_ATTRIBUTE, FFI_TEXT_ATTRIBUTE, FFI_LIST_ATTRIBUTE, FFI_LIST_ATTRIBUTE};
    call->dim.scalar = call->values.scalar = FFI_INT64;
    const void *items[] = {&(ffi_number){FFI_BOOL, &call->backward},
                           &(ffi_text){call->target, strlen(call->target)}, &call->dim, &call->values};
    buffer_lists operands, results;
    ffi_api api = fake_api();
    ffi_frame frame = {{sizeof frame},
                       &api,
                       call,
                       FFI_EXECUTE,
                       list_buffers(call->operands, &operands),
                       list_buffers(call->results, &results),
                       {{sizeof(ffi_attributes)}, 4, kinds, names, items}};
    if (call->spoil) call->spoil(&frame, &api);
    char *error = (call->handler ? call->handler : weft_xla_handle_cpu)(&frame);
    weft_status status = error ? weft_fail(WEFT_HOST_ERROR, "%s", error) : WEFT_OK;
    free(error);
    return status;
}

// Registers a kernel. `roles` has a letter for each parameter: i for an input, b for both, o for an output.
// With a `function`, that takes the kernel's place and gets it as its `user`.
static inline weft_status register_like(const char *name, weft_kernel *kernel, const char *roles,
                                        weft_xla_function *function, weft_xla_graphs graphs) {
    weft_xla_parameter parameters[MOST_BUFFERS];
    int count = (int)strlen(roles);
    for (int i = 0; i < count; i++) {
        const weft_parameter *p = weft_kernel_parameter(kernel, i);
        parameters[i] =
            (weft_xla_parameter){p->name, p->type, roles[i] == 'i' ? WEFT_XLA_INPUT : WEFT_XLA_OUTPUT};
        if (roles[i] == 'b') parameters[i].role = WEFT_XLA_IN_OUT;
    }
    return weft_xla_register(&(weft_xla_desc){name, parameters, count, function ? NULL : kernel,
                                              .function = function, .user = kernel, .graphs = graphs});
}

// A function that launches the kernel `user` over its first array, and counts its calls.
static int function_call_count;
static inline weft_status launch_over_first(void *user, weft_device *device, const weft_arg *args,
                                            int count) {
    function_call_count++;
    int64_t size = weft_array_describe(args[0].array)->size;
    return weft_launch(&(weft_launch_desc){user, device, .dim = {size}, .args = args, .arg_count = count});
}

#endif
