// Timing scopes: a pair of events around each piece of GPU work, and the clock around the CPU's.
#include "runtime/queues/timing.h"

#include <pthread.h>
#include <stdio.h>

struct timed_work {
    timed_work *next;
    weft_timing result;
    weft_stream *stream; // borrowed from the queue until the work stops; NULL on the CPU
    weft_event *events[2];
    double started_milliseconds;
    char name[];
};

typedef struct timing_scope {
    struct timing_scope *outer;
    unsigned kinds;
    bool includes_cpu;
    timed_work *first, **end;
    weft_status status; // a failure to time something does not fail the work itself
    char error[256];
} timing_scope;

atomic_uint timed_kinds;
static timing_scope *innermost;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void work_free(timed_work *work) {
    for (int i = 0; work && i < 2; i++) weft_event_release(work->events[i]);
    free(work);
}

// These two need the lock.
static bool is_wanted(weft_work_kind kind, const weft_device *device) {
    return innermost && innermost->kinds & kind && (device_is_gpu(device) || innermost->includes_cpu);
}

static void set_innermost(timing_scope *scope) {
    innermost = scope;
    timed_kinds = scope ? scope->kinds : 0;
}

// ---- Recording

static void note_failure(weft_status status) {
    pthread_mutex_lock(&lock);
    if (innermost && innermost->status == WEFT_OK) {
        innermost->status = status;
        snprintf(innermost->error, sizeof innermost->error, "%.250s", weft_last_error());
    }
    pthread_mutex_unlock(&lock);
}

static weft_status mark_start(timed_work *work) {
    work->started_milliseconds = clock_milliseconds();
    if (!work->stream) return WEFT_OK;
    weft_event_desc desc = {.device = work->result.device, .timed = true};
    for (int i = 0; i < 2; i++) WEFT_TRY(weft_event_create(&desc, &work->events[i]));
    return weft_stream_record(work->stream, work->events[0], false);
}

// The name of a timing is its two parts together.
typedef struct work_label {
    weft_work_kind kind;
    const char *prefix, *name;
} work_label;

static work_label builtin_label(const char *name) {
    return (work_label){WEFT_WORK_BUILTIN, "builtin kernel ", name};
}

static work_label launch_label(const device_command *c) {
    if (c->is_builtin) return builtin_label(c->name);
    if (c->launch->adjoint) return (work_label){WEFT_WORK_KERNEL, "backward kernel ", c->name};
    if (c->launch->tangent) return (work_label){WEFT_WORK_KERNEL, "tangent kernel ", c->name};
    return (work_label){WEFT_WORK_KERNEL, "forward kernel ", c->name};
}

static work_label copy_label(const weft_device *to, const weft_device *from) {
    static const char *const names[2][2] = {{"HtoH", "HtoD"}, {"DtoH", "DtoD"}};
    bool between_gpus = to != from && device_is_gpu(to) && device_is_gpu(from);
    return (work_label){WEFT_WORK_COPY, "memcpy ",
                        between_gpus ? "PtoP" : names[device_is_gpu(from)][device_is_gpu(to)]};
}

static work_label label_of(const weft_device *device, const device_command *c) {
    switch (c->kind) {
    case COMMAND_LAUNCH: return launch_label(c);
    case COMMAND_COPY:
        if (!view_is_dense(c->copy.dest) || !view_is_dense(c->copy.source)) return builtin_label("copy");
        return copy_label(device, device);
    case COMMAND_FILL:
        if (!view_is_dense(c->fill.dest) || c->fill.value) return builtin_label("fill");
        return (work_label){WEFT_WORK_MEMSET, "", "memset"};
    case COMMAND_TRANSFER: return copy_label(c->transfer->to, c->transfer->from);
    case COMMAND_IMAGE_COPY: return copy_label(device, device);
    case COMMAND_PROGRAM: return builtin_label(c->program->entry);
    case COMMAND_GRAPH: return (work_label){WEFT_WORK_GRAPH, "", "graph"};
    default: return builtin_label(c->name);
    }
}

timed_work *timing_start(const queue *q, const device_command *c) {
    work_label label = label_of(q->device, c);
    pthread_mutex_lock(&lock);
    bool wanted = is_wanted(label.kind, q->device);
    pthread_mutex_unlock(&lock);
    if (!wanted) return NULL;
    size_t name_bytes = strlen(label.prefix) + strlen(label.name) + 1;
    timed_work *work = malloc(sizeof *work + name_bytes);
    if (work) {
        *work = (timed_work){.result = {.device = q->device, .kind = label.kind}, .stream = q->stream};
        snprintf(work->name, name_bytes, "%s%s", label.prefix, label.name);
    }
    weft_status status = work ? mark_start(work) : OUT_OF_MEMORY();
    if (status == WEFT_OK) return work;
    note_failure(status);
    work_free(work);
    return NULL;
}

void timing_stop(timed_work *work, bool has_run) {
    work->result.milliseconds = (float)(clock_milliseconds() - work->started_milliseconds);
    weft_status status =
        has_run && work->stream ? weft_stream_record(work->stream, work->events[1], false) : WEFT_OK;
    if (status != WEFT_OK) note_failure(status);
    pthread_mutex_lock(&lock);
    bool is_kept = has_run && status == WEFT_OK && is_wanted(work->result.kind, work->result.device);
    if (is_kept) {
        *innermost->end = work;
        innermost->end = &work->next;
    }
    pthread_mutex_unlock(&lock);
    if (!is_kept) work_free(work);
}

// ---- Scopes

weft_status weft_timing_begin(unsigned kinds, bool includes_cpu) {
    timing_scope *scope = malloc(sizeof *scope);
    if (!scope) return OUT_OF_MEMORY();
    pthread_mutex_lock(&lock);
    *scope = (timing_scope){innermost, kinds, includes_cpu, NULL, &scope->first};
    set_innermost(scope);
    pthread_mutex_unlock(&lock);
    return WEFT_OK;
}

static weft_status collect(const timing_scope *scope, weft_timing **out, size_t *out_count) {
    if (scope->status != WEFT_OK)
        return FAIL(scope->status, "some work could not be timed: %s", scope->error);
    size_t count = 0, name_bytes = 1;
    for (timed_work *work = scope->first; work; work = work->next, count++) {
        name_bytes += strlen(work->name) + 1;
        if (!work->events[1]) continue;
        WEFT_TRY(weft_event_synchronize(work->events[1]));
        WEFT_TRY(weft_event_elapsed(work->events[0], work->events[1], &work->result.milliseconds));
    }
    weft_timing *result = *out = malloc(count * sizeof *result + name_bytes);
    if (!result) return OUT_OF_MEMORY();
    char *names = (char *)(result + count);
    for (const timed_work *work = scope->first; work; work = work->next, result++) {
        *result = work->result;
        result->name = names;
        names = stpcpy(names, work->name) + 1;
    }
    *out_count = count;
    return WEFT_OK;
}

weft_status weft_timing_end(weft_timing **out, size_t *out_count) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(out_count);
    *out_count = 0;
    pthread_mutex_lock(&lock);
    timing_scope *scope = innermost;
    if (scope) set_innermost(scope->outer);
    pthread_mutex_unlock(&lock);
    if (!scope) return FAIL(WEFT_MISMATCH, "timing cannot end, because it has not begun");
    weft_status status = collect(scope, out, out_count);
    for (timed_work *work = scope->first, *next; work; work = next) {
        next = work->next;
        work_free(work);
    }
    free(scope);
    return status;
}
