// The behaviours of the runtime, one test each. The program's arguments choose tests by name.
#ifndef WEFT_TESTS_SUITE_H
#define WEFT_TESTS_SUITE_H

#include "../rig.h"

// What a test needs. It is skipped where that is lacking. With ANY_DEVICE it runs on the CPU too.
enum {
    ANY_DEVICE = 0,
    GPU = 1,
    TWO_GPUS = 2,
    DOUBLE = 4,
    REAL_GPU = 8,
    NEW_PROCESS = 16, // in which nothing has started the driver. It gets no device.
    SILENCE = 32,     // that process must print nothing
};

typedef void test_function(weft_device *device);
void add_test(const char *name, int needs, test_function *run);

#define TEST(name, needs)                                                                                    \
    static test_function name;                                                                               \
    __attribute__((constructor)) static void add_##name(void) { add_test(#name, needs, name); }              \
    static void name(__attribute__((unused)) weft_device *device)

// ---- support.c. What these make is released at the end of the test, or by `drop`.

void *own_array(weft_array *array);
void drop(void *object);
void drop_all(void);

weft_device *gpu(int ordinal);
cu_handle context_of(weft_device *device);
cu_handle current_context(void);

weft_array *create(weft_array_desc desc);
// Of int32. Its values are there on return, unless it is made in a capture.
weft_array *ints(weft_device *device, int64_t count, const int32_t *values);
weft_array *zeros(weft_device *device, int64_t count);
#define LIST(...) sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t), ((int32_t[]){__VA_ARGS__})
#define INTS(device, ...) ints(device, LIST(__VA_ARGS__))
weft_array *slice(weft_array *array, int64_t start, int64_t count, int64_t step);
weft_array *reversed(weft_array *array);
// Wraps the memory of `array`, and sets the flag when it is given back.
weft_array *watched(weft_array *array, bool *out_is_freed);
// Reads it on the current stream.
bool holds(weft_array *array, size_t count, const int32_t *values);
#define HOLDS(array, ...) CHECK(holds(array, LIST(__VA_ARGS__)))
void fill(weft_array *array, int32_t value);
void copy_on(weft_stream *stream, weft_array *dest, weft_array *source);

weft_kernel *mix_kernel(void);
weft_status try_mix(weft_stream *stream, weft_array *a, weft_array *b);
#define MIX(stream, a, b) OK(try_mix(stream, a, b))

weft_stream *stream_of(weft_device *device);
weft_stream *new_stream(weft_device *device, bool non_blocking);
weft_stream *wrap_stream(weft_device *device, cu_handle handle);
weft_event *new_event(weft_device *device, bool timed);
cu_handle handle_of(const weft_stream *stream);
// `later` waits for `earlier`.
void order(weft_stream *earlier, weft_stream *later);

// `stream` may be NULL.
void begin(weft_device *device, weft_stream *stream);
weft_graph *end(weft_device *device, weft_stream *stream);
// Waits for the launch.
void replay(weft_graph *graph);

// Another library's stream, which the test destroys.
cu_handle foreign_stream(weft_device *device, bool non_blocking);
// Ends its capture, launches the graph that many times, and destroys it.
void finish_foreign_capture(cu_handle stream, int launch_count);

void wait_for_all(void);
// Waits for the devices until at most this much is live. The driver tells of a graph's death when it likes.
bool settles_at(int64_t live_bytes);
int64_t live_bytes(void);
void in_thread(void *(*run)(void *), void *context);

#endif
