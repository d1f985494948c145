// Short ways to make and use the runtime's objects. Any failure ends the test.
#include "suite.h"

#include <pthread.h>
#include <unistd.h>

// ---- Owning

typedef enum owned_kind { OWNED_ARRAY, OWNED_STREAM, OWNED_EVENT, OWNED_GRAPH } owned_kind;

// Threads of a test take turns.
static struct {
    void *object;
    owned_kind kind;
} owned[256];
static size_t owned_count;

static void *own(owned_kind kind, void *object) {
    CHECK(owned_count < COUNT_OF(owned));
    owned[owned_count].kind = kind;
    return owned[owned_count++].object = object;
}

void *own_array(weft_array *array) { return own(OWNED_ARRAY, array); }

void drop(void *object) {
    size_t i = 0;
    while (i < owned_count && owned[i].object != object) i++;
    CHECK(i < owned_count);
    owned_kind kind = owned[i].kind;
    owned[i] = owned[--owned_count];
    switch (kind) {
    case OWNED_ARRAY: weft_array_release(object); break;
    case OWNED_STREAM: weft_stream_release(object); break;
    case OWNED_EVENT: weft_event_release(object); break;
    case OWNED_GRAPH: weft_graph_release(object); break;
    }
}

void drop_all(void) {
    while (owned_count) drop(owned[0].object);
}

// ---- Devices

weft_device *gpu(int ordinal) {
    weft_device *device;
    OK(weft_cuda_device(ordinal, &device));
    return device;
}

cu_handle context_of(weft_device *device) {
    cu_handle context;
    OK(weft_device_context(device, &context));
    return context;
}

cu_handle current_context(void) {
    cu_handle context;
    CU(cuCtxGetCurrent, &context);
    return context;
}

void wait_for_all(void) { OK(weft_device_synchronize(NULL)); }
int64_t live_bytes(void) { return weft_get_statistics().live_array_bytes; }

bool settles_at(int64_t most_bytes) {
    wait_for_all();
    for (int turn = 0; !fake && live_bytes() > most_bytes && turn < 500; turn++) {
        usleep(10000);
        wait_for_all();
    }
    return live_bytes() == most_bytes;
}

void in_thread(void *(*run)(void *), void *context) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, context) == 0 && pthread_join(thread, NULL) == 0);
}

// ---- Arrays

weft_array *create(weft_array_desc desc) {
    weft_array *array;
    if (!desc.type) desc.type = weft_type_scalar(WEFT_INT32);
    OK(weft_array_create(&desc, &array));
    return own_array(array);
}

weft_array *zeros(weft_device *device, int64_t count) {
    return create((weft_array_desc){.device = device, .shape = {count}});
}

weft_array *ints(weft_device *device, int64_t count, const int32_t *values) {
    weft_array *array = zeros(device, count);
    OK(weft_array_write(array, values, (size_t)count * sizeof *values));
    return array;
}

weft_array *slice(weft_array *array, int64_t start, int64_t count, int64_t step) {
    weft_array *part;
    OK(weft_array_slice(array, &(weft_slice){start, count, step}, 1, &part));
    return own_array(part);
}

weft_array *reversed(weft_array *array) {
    int64_t count = weft_array_describe(array)->shape[0];
    return slice(array, count - 1, count, -1);
}

static void set_flag(void *flag) { *(bool *)flag = true; }

weft_array *watched(weft_array *array, bool *out_is_freed) {
    const weft_array_info *info = weft_array_describe(array);
    weft_array *wrapper;
    *out_is_freed = false;
    OK(weft_array_wrap(
        &(weft_array_desc){info->type, info->device, .shape = {info->size}, .memory = info->memory},
        &(weft_foreign_memory){info->data, .release = set_flag, out_is_freed}, &wrapper));
    return own_array(wrapper);
}

bool holds(weft_array *array, size_t count, const int32_t *values) {
    int32_t found[64];
    CHECK(count <= COUNT_OF(found));
    OK(weft_array_read(array, found, count * sizeof *found));
    return memcmp(found, values, count * sizeof *found) == 0;
}

void fill(weft_array *array, int32_t value) { OK(weft_array_fill(array, &value)); }

void copy_on(weft_stream *stream, weft_array *dest, weft_array *source) {
    OK(weft_array_copy(dest, source, &(weft_copy_range){.stream = stream}));
}

weft_kernel *mix_kernel(void) {
    static weft_kernel *kernel;
    return kernel ? kernel : (kernel = make_mix());
}

weft_status try_mix(weft_stream *stream, weft_array *a, weft_array *b) {
    const weft_array_info *info = weft_array_describe(a);
    weft_launch_desc *desc = LAUNCH_DESC(mix_kernel(), info->device, info->size, ARRAY(a), ARRAY(b));
    desc->stream = stream;
    return weft_launch(desc);
}

// ---- Streams

weft_stream *stream_of(weft_device *device) {
    weft_stream *stream;
    OK(weft_device_stream(device, &stream));
    return own(OWNED_STREAM, stream);
}

weft_stream *new_stream(weft_device *device, bool non_blocking) {
    weft_stream *stream;
    OK(weft_stream_create(&(weft_stream_desc){device, .non_blocking = non_blocking}, &stream));
    return own(OWNED_STREAM, stream);
}

weft_stream *wrap_stream(weft_device *device, cu_handle handle) {
    weft_stream *stream;
    OK(weft_stream_wrap(device, handle, &stream));
    return own(OWNED_STREAM, stream);
}

weft_event *new_event(weft_device *device, bool timed) {
    weft_event *event;
    OK(weft_event_create(&(weft_event_desc){device, timed}, &event));
    return own(OWNED_EVENT, event);
}

cu_handle handle_of(const weft_stream *stream) { return weft_stream_describe(stream)->handle; }
void order(weft_stream *earlier, weft_stream *later) {
    OK(weft_stream_wait_stream(later, earlier, NULL, false));
}

// ---- Graphs

void begin(weft_device *device, weft_stream *stream) {
    OK(weft_capture_begin(&(weft_capture_desc){device, stream}));
}

weft_graph *end(weft_device *device, weft_stream *stream) {
    weft_graph *graph;
    OK(weft_capture_end(&(weft_capture_desc){device, stream}, &graph));
    return own(OWNED_GRAPH, graph);
}

void replay(weft_graph *graph) {
    OK(weft_graph_launch(graph, NULL));
    OK(weft_device_synchronize(weft_graph_device(graph)));
}

cu_handle foreign_stream(weft_device *device, bool non_blocking) {
    cu_handle stream;
    OK(weft_device_make_current(device));
    CU(cuStreamCreateWithPriority, &stream, non_blocking, 0);
    return stream;
}

void finish_foreign_capture(cu_handle stream, int launch_count) {
    cu_handle graph, executable;
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    CU(cuGraphDestroy, graph);
    for (int i = 0; i < launch_count; i++) {
        wait_for_all();
        CU(cuGraphLaunch, executable, stream);
    }
    CU(cuGraphExecDestroy, executable);
    wait_for_all();
}
