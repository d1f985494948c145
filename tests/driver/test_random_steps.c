// Random steps on several threads and streams, against a model on the host. The argument is the seed.
//
// Each thread has a GPU of its own or shares one. Its work may go to any of its streams, and is put in order
// only where arrays ask for it. Frees are never put in order: that is the runtime's job.
#include "rig.h"

#include <pthread.h>

enum { STEP_COUNT = 10000, THREAD_COUNT = 4, STREAM_COUNT = 3, SLOT_COUNT = 8, GRAPH_COUNT = 3 };
enum { LENGTH = 8, MOST_CAPTURED = 12 };

// What the host knows of an array. It lasts to the end, as graphs may use it after its array was dropped.
typedef struct model {
    uint32_t values[LENGTH];
    weft_array *array;
    int stream; // of its latest use, or -1 if that has ended
} model;

typedef enum action_kind { MIX, COPY, MIRROR, FILL, ACTION_KIND_COUNT } action_kind;

typedef struct action {
    action_kind kind;
    model *dest, *source;
    uint32_t value;
} action;

typedef struct recording {
    weft_graph *graph;
    action actions[MOST_CAPTURED];
    int count;
} recording;

typedef struct worker {
    weft_device *device;
    uint64_t random;
    weft_stream *streams[STREAM_COUNT]; // NULL on the CPU
    model *slots[SLOT_COUNT], models[STEP_COUNT];
    int model_count, step_count, check_count;
    recording recordings[GRAPH_COUNT];
} worker;

static weft_kernel *mix;

// Knuth's linear congruential generator for MMIX.
static int pick(worker *w, int count) {
    w->random = w->random * 6364136223846793005u + 1442695040888963407u;
    return (int)((w->random >> 33) % (uint64_t)count);
}

// ---- Order

static void order(const worker *w, int earlier, int later) {
    if (earlier >= 0 && w->streams[later])
        OK(weft_stream_wait_stream(w->streams[later], w->streams[earlier], NULL, false));
}

static void bring(const worker *w, model *m, int stream) {
    order(w, m->stream, stream);
    m->stream = stream;
}

static void renew_stream(worker *w, int index) {
    if (w->device == the_cpu()) return;
    weft_stream *old = w->streams[index];
    OK(weft_stream_create(&(weft_stream_desc){w->device, .non_blocking = pick(w, 2)}, &w->streams[index]));
    if (old) OK(weft_stream_wait_stream(w->streams[index], old, NULL, false));
    weft_stream_release(old);
}

// ---- Actions

static void apply(const action *a) {
    uint32_t source[LENGTH], *dest = a->dest->values;
    memcpy(source, a->source->values, sizeof source);
    for (int i = 0; i < LENGTH; i++) {
        dest[i] = a->kind == MIX    ? 3 * dest[i] + source[i]
                  : a->kind == FILL ? a->value
                                    : source[a->kind == MIRROR ? LENGTH - 1 - i : i];
    }
}

static void copy_on(weft_stream *stream, weft_array *dest, weft_array *source) {
    OK(weft_array_copy(dest, source, &(weft_copy_range){.stream = stream}));
}

// A fill goes to the device's current stream, which all threads share, so they take turns at it.
static pthread_mutex_t current_stream_lock = PTHREAD_MUTEX_INITIALIZER;

static weft_stream *borrow_device(const worker *w, int stream) {
    weft_stream *earlier = NULL;
    if (!w->streams[stream]) return NULL;
    pthread_mutex_lock(&current_stream_lock);
    OK(weft_device_stream(w->device, &earlier));
    OK(weft_device_set_stream(w->device, w->streams[stream], false));
    return earlier;
}

static void return_device(const worker *w, weft_stream *earlier) {
    if (!earlier) return;
    OK(weft_device_set_stream(w->device, earlier, false));
    pthread_mutex_unlock(&current_stream_lock);
    weft_stream_release(earlier);
}

static void issue(const worker *w, const action *a, int stream) {
    weft_array *dest = a->dest->array, *source = a->source->array, *mirror;
    if (a->kind == MIX) {
        weft_launch_desc *desc = LAUNCH_DESC(mix, w->device, LENGTH, ARRAY(dest), ARRAY(source));
        desc->stream = w->streams[stream];
        OK(weft_launch(desc));
    } else if (a->kind == FILL) {
        weft_stream *earlier = borrow_device(w, stream);
        OK(weft_array_fill(dest, &a->value));
        return_device(w, earlier);
    } else {
        OK(weft_array_slice(source, &(weft_slice){LENGTH - 1, LENGTH, -1}, 1, &mirror));
        copy_on(w->streams[stream], dest, a->kind == MIRROR ? mirror : source);
        weft_array_release(mirror);
    }
}

static action random_action(worker *w) {
    action a = {(action_kind)pick(w, ACTION_KIND_COUNT)};
    a.dest = w->slots[pick(w, SLOT_COUNT)];
    a.source = w->slots[pick(w, SLOT_COUNT)];
    a.value = (uint32_t)pick(w, 1000);
    return a;
}

// ---- Steps

// Drops the array of a slot, and makes one of zeros in its place.
static action renew_array(worker *w, int slot, int stream) {
    static const weft_memory_kind kinds[] = {WEFT_MEMORY_UNKNOWN, WEFT_MEMORY_UNKNOWN, WEFT_MEMORY_UNKNOWN,
                                             WEFT_MEMORY_DEVICE};
    if (w->slots[slot]) weft_array_release(w->slots[slot]->array);
    model *m = w->slots[slot] = &w->models[w->model_count++];
    weft_array_desc desc = {weft_type_scalar(WEFT_INT32), w->device, .shape = {LENGTH}};
    if (w->streams[stream]) desc.memory = kinds[pick(w, COUNT_OF(kinds))];
    weft_stream *earlier = borrow_device(w, stream);
    OK(weft_array_create(&desc, &m->array));
    return_device(w, earlier);
    m->stream = stream;
    return (action){FILL, m, m};
}

static void check(worker *w, model *m, int stream) {
    uint32_t found[LENGTH];
    weft_array *host;
    OK(weft_array_wrap(&(weft_array_desc){weft_type_scalar(WEFT_INT32), the_cpu(), .shape = {LENGTH}},
                       &(weft_foreign_memory){found}, &host));
    bring(w, m, stream);
    copy_on(w->streams[stream], host, m->array);
    weft_array_release(host);
    CHECK(memcmp(found, m->values, sizeof found) == 0);
    m->stream = -1;
    w->check_count++;
}

static void replay(worker *w, const recording *r, int stream) {
    for (int i = 0; i < r->count; i++) {
        bring(w, r->actions[i].dest, stream);
        bring(w, r->actions[i].source, stream);
        apply(&r->actions[i]);
    }
    OK(weft_graph_launch(r->graph, w->streams[stream]));
}

// The work hops between streams, and the last one is left for the end to join. The graph runs at once, since
// the arrays that it makes have no values until then.
static void capture(worker *w, recording *r, int origin) {
    weft_capture_desc desc = {w->device, w->streams[origin], .mode = (weft_capture_mode)pick(w, 3)};
    model *made[MOST_CAPTURED];
    int made_count = 0, stream = origin;
    OK(weft_capture_begin(&desc));
    weft_graph_release(r->graph);
    r->count = 0;
    for (int left = pick(w, MOST_CAPTURED); left--; w->step_count++) {
        int next = pick(w, 4) ? stream : pick(w, STREAM_COUNT);
        order(w, stream, next);
        stream = next;
        action *a = &r->actions[r->count++];
        if (pick(w, 3)) {
            *a = random_action(w);
            issue(w, a, stream);
        } else {
            *a = renew_array(w, pick(w, SLOT_COUNT), stream);
            made[made_count++] = a->dest;
        }
    }
    OK(weft_capture_end(&desc, &r->graph));
    while (made_count) made[--made_count]->stream = -1;
    replay(w, r, pick(w, STREAM_COUNT));
}

static void step(worker *w) {
    int choice = pick(w, 100), stream = pick(w, STREAM_COUNT), slot = pick(w, SLOT_COUNT);
    recording *r = &w->recordings[pick(w, GRAPH_COUNT)];
    if (choice < 50) {
        action a = random_action(w);
        bring(w, a.dest, stream);
        bring(w, a.source, stream);
        issue(w, &a, stream);
        apply(&a);
    } else if (choice < 65) {
        renew_array(w, slot, stream);
    } else if (choice < 70) {
        capture(w, r, stream);
    } else if (choice < 82) {
        if (r->graph) replay(w, r, stream);
    } else if (choice < 85) {
        weft_graph_release(r->graph);
        r->graph = NULL;
    } else if (choice < 88) {
        renew_stream(w, stream);
    } else {
        check(w, w->slots[slot], stream);
    }
}

static void *work(void *context) {
    worker *w = context;
    for (int i = 0; i < STREAM_COUNT; i++) renew_stream(w, i);
    for (int i = 0; i < SLOT_COUNT; i++) renew_array(w, i, 0);
    while (w->step_count++ < STEP_COUNT / THREAD_COUNT) step(w);
    for (int i = 0; i < GRAPH_COUNT; i++) weft_graph_release(w->recordings[i].graph);
    for (int i = 0; i < SLOT_COUNT; i++) {
        check(w, w->slots[i], 0);
        weft_array_release(w->slots[i]->array);
    }
    for (int i = 0; i < STREAM_COUNT; i++) weft_stream_release(w->streams[i]);
    return NULL;
}

static void run(bool on_gpus, uint64_t seed) {
    worker *workers = calloc(THREAD_COUNT, sizeof *workers);
    pthread_t threads[THREAD_COUNT];
    int check_count = 0;
    CHECK(workers);
    for (int i = 0; i < THREAD_COUNT; i++) {
        workers[i].device = the_cpu();
        workers[i].random = seed * THREAD_COUNT + (uint64_t)i;
        if (on_gpus) OK(weft_cuda_device(i % weft_cuda_device_count(), &workers[i].device));
        CHECK(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    }
    for (int i = 0; i < THREAD_COUNT; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
        check_count += workers[i].check_count;
    }
    free(workers);
    OK(weft_device_synchronize(NULL));
    CHECK(weft_get_statistics().live_array_bytes == 0);
    CHECK(!fake ||
          !(fake->live[ALLOCATION] || fake->live[GRAPH] || fake->live[EXECUTABLE] || fake->live[TASK]));
    printf("%s: %d arrays were checked\n", !on_gpus ? "CPU" : fake ? "double" : "GPU", check_count);
}

int main(int argc, char **argv) {
    uint64_t seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    rig_open();
    mix = make_mix();
    run(false, seed);
    CHECK(weft_cuda_device_count() || !getenv("WEFT_TESTS_NEED_GPU"));
    if (weft_cuda_device_count())
        run(true, seed);
    else
        puts("no GPU: only the CPU is tested");
    weft_kernel_release(mix);
    return 0;
}
