// Timing scopes: a pair of events around each piece of GPU work, and the clock around the CPU's.
#include "runtime/timing.h"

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
    return innermost && innermost->kinds & kind && (device->info.is_cuda || innermost->includes_cpu);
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

timed_work *timing_start(const queue *q, weft_work_kind kind, const char *prefix, const char *name) {
    pthread_mutex_lock(&lock);
    bool wanted = !q->scope.keeper && is_wanted(kind, q->device);
    pthread_mutex_unlock(&lock);
    if (!wanted) return NULL;
    size_t name_bytes = strlen(prefix) + strlen(name) + 1;
    timed_work *work = malloc(sizeof *work + name_bytes);
    if (work) {
        *work = (timed_work){.result = {.device = q->device, .kind = kind}, .stream = q->stream};
        snprintf(work->name, name_bytes, "%s%s", prefix, name);
    }
    weft_status status = work ? mark_start(work) : OUT_OF_MEMORY();
    if (status == WEFT_OK) return work;
    note_failure(status);
    work_free(work);
    return NULL;
}

timed_work *timing_start_launch(const queue *q, const weft_command *c) {
    const weft_function *f = &c->kernel->function;
    if (f->is_builtin) return timing_start(q, WEFT_WORK_BUILTIN, "builtin kernel ", f->name);
    const char *prefix = c->job.adjoint   ? "backward kernel "
                         : c->job.tangent ? "tangent kernel "
                                          : "forward kernel ";
    return timing_start(q, WEFT_WORK_KERNEL, prefix, f->name);
}

timed_work *timing_start_transfer(const queue *q, const weft_device *to, const weft_device *from) {
    static const char *const names[2][2] = {{"HtoH", "HtoD"}, {"DtoH", "DtoD"}};
    bool between_gpus = to != from && to->info.is_cuda && from->info.is_cuda;
    return timing_start(q, WEFT_WORK_COPY, "memcpy ",
                        between_gpus ? "PtoP" : names[from->info.is_cuda][to->info.is_cuda]);
}

timed_work *timing_start_write(const queue *q, const view *dest, const view *source, const void *value) {
    if (!view_is_dense(dest) || (source ? !view_is_dense(source) : value != NULL))
        return timing_start(q, WEFT_WORK_BUILTIN, "builtin kernel ", source ? "copy" : "fill");
    return source ? timing_start_transfer(q, q->device, q->device)
                  : timing_start(q, WEFT_WORK_MEMSET, "", "memset");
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
