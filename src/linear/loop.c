// The loop of a solve: driven by the host, or as part of a graph.
//
// A system that has stopped takes no part in later passes. So iterations past the end change nothing, and the
// result is the same however often the host looks.
#include "base/interrupt.h"
#include "linear/krylov.h"
#include "runtime/arrays/copy.h"

#include <math.h>
#include <stdio.h>

enum { DEFAULT_CHECK_EVERY = 10 };

// ---- Progress

// Any system that has not converged comes before all that have, and a NaN before any number.
static bool is_worse(const krylov_system *a, const krylov_system *b) {
    if ((a->state == STATE_CONVERGED) != (b->state == STATE_CONVERGED)) return b->state == STATE_CONVERGED;
    return isnan(a->squared_residual) ||
           sqrt(a->squared_residual) / a->tolerance > sqrt(b->squared_residual) / b->tolerance;
}

weft_status solve_read(const solve *s, weft_solve_result *out) {
    *out = (weft_solve_result){WEFT_SOLVE_CONVERGED};
    if (!s->k.system_count) return WEFT_OK;
    size_t size_bytes = (size_t)s->k.system_count * sizeof(krylov_system);
    krylov_system *systems = malloc(size_bytes);
    weft_status status = systems ? weft_array_read(s->systems, systems, size_bytes) : OUT_OF_MEMORY();
    for (int64_t i = 0, worst = 0; status == WEFT_OK && i < s->k.system_count; i++) {
        if (is_worse(&systems[i], &systems[worst])) worst = i;
        *out = (weft_solve_result){(weft_solve_state)systems[worst].state,
                                   (int32_t)max_i64(out->iterations, systems[i].iterations),
                                   sqrt(systems[worst].squared_residual), systems[worst].tolerance};
    }
    free(systems);
    return status;
}

static weft_status read_counts(const solve *s, krylov_counts *out) {
    if (!device_is_host(s->r->device)) return weft_array_read(s->counts, out, sizeof *out);
    *out = *s->k.counts;
    return WEFT_OK;
}

static weft_status call_monitor(const solve *s) {
    weft_solve_result progress;
    if (!s->desc->monitor) return WEFT_OK;
    WEFT_TRY(array_copy_values(s->desc->x, s->x));
    WEFT_TRY(solve_read(s, &progress));
    return s->desc->monitor(s->desc->user, &progress);
}

// ---- Cycles

static weft_status open_cycle(solve *s) { return s->method->open ? s->method->open(s) : WEFT_OK; }

static weft_status close_cycle(solve *s) {
    if (s->method->close) WEFT_TRY(s->method->close(s));
    return residual_pass(s, PASS_restart);
}

static weft_status queue_iterations(solve *s, int64_t count) {
    for (int i = 0; i < count; i++) WEFT_TRY(s->method->iterate(s, i));
    return WEFT_OK;
}

static weft_status queue_cycle(solve *s, int64_t count) {
    WEFT_TRY(open_cycle(s));
    WEFT_TRY(queue_iterations(s, count));
    return close_cycle(s);
}

// It may resume systems. GMRES has judged by b - A x already.
static weft_status verify(solve *s) { return s->k.basis ? WEFT_OK : residual_pass(s, PASS_verify); }

// ---- On the host

// A look costs the CPU nothing, so it has one after each iteration. GMRES has a new `x` for the monitor only
// when a cycle ends, and whole cycles are judged only there. Either ends early if no system has work left in
// it.
static weft_status iterate_on_host(solve *s, krylov_counts counts) {
    const int64_t check_every = s->desc->check_every ? s->desc->check_every : DEFAULT_CHECK_EVERY;
    const bool by_cycles = s->k.basis || s->k.whole_cycle;
    int64_t look_every = by_cycles ? min_i64(check_every, DEFAULT_CHECK_EVERY) : check_every;
    if (!device_has_streams(s->r->device)) look_every = 1;
    for (int64_t done = 0, in_cycle = 0, monitored = 0; counts.running;) {
        WEFT_TRY(poll_interrupt());
        if (!in_cycle) WEFT_TRY(open_cycle(s));
        WEFT_TRY(s->method->iterate(s, (int)in_cycle++));
        done++;
        bool looks = done % look_every == 0 || done >= s->max_iterations,
             ends_cycle = in_cycle == s->k.restart;
        if (by_cycles && looks && !ends_cycle) {
            WEFT_TRY(read_counts(s, &counts));
            ends_cycle = s->k.basis ? !counts.building : counts.resting == counts.running;
        }
        if (ends_cycle) WEFT_TRY(close_cycle(s));
        if (ends_cycle) in_cycle = 0;
        if (by_cycles ? !ends_cycle : !looks) continue;
        WEFT_TRY(read_counts(s, &counts));
        if (counts.running && done - monitored < check_every) continue;
        monitored = done;
        WEFT_TRY(call_monitor(s));
    }
    return WEFT_OK;
}

static weft_status loop_on_host(solve *s) {
    WEFT_TRY(call_monitor(s));
    for (krylov_counts counts;;) {
        WEFT_TRY(read_counts(s, &counts));
        if (!counts.running) return WEFT_OK;
        WEFT_TRY(iterate_on_host(s, counts));
        WEFT_TRY(verify(s));
    }
}

// ---- In a graph

typedef struct body {
    const solve *outer;
    weft_status (*queue)(solve *s);
} body;

static weft_status capture_body(void *user) {
    const body *b = user;
    solve inner = *b->outer;
    ROUTINE(r, inner.r->name, inner.r->device);
    inner.r = &r;
    return b->queue(&inner);
}

static weft_status while_running(solve *s, weft_status (*queue_body)(solve *)) {
    return weft_graph_while(
        &(weft_condition_desc){s->counts, .body = capture_body, .user = &(body){s, queue_body}});
}

static weft_status queue_trip(solve *s) {
    return s->k.restart ? queue_cycle(s, s->k.restart) : queue_iterations(s, 1);
}

static weft_status queue_attempt(solve *s) {
    if (!s->k.restart) WEFT_TRY(open_cycle(s));
    WEFT_TRY(while_running(s, queue_trip));
    return verify(s);
}

static weft_status capture_loop(solve *s) {
    return while_running(s, s->k.basis ? queue_trip : queue_attempt);
}

static weft_status capture_unrolled(solve *s) {
    if (!s->k.restart) {
        WEFT_TRY(open_cycle(s));
        WEFT_TRY(queue_iterations(s, s->max_iterations));
    }
    for (int64_t left = s->max_iterations; s->k.restart && left > 0; left -= s->k.restart)
        WEFT_TRY(queue_cycle(s, min_i64(left, s->k.restart)));
    return verify(s);
}

// A stream that cannot be captured leaves the loop to the host.
static weft_status loop_in_own_graph(solve *s) {
    weft_capture_desc capture = {.stream = s->r->q.stream};
    if (weft_capture_begin(&capture) != WEFT_OK) return loop_on_host(s);
    weft_status status = capture_loop(s);
    char reason[ERROR_TEXT_BYTES]; // which the end of a failed capture would replace
    snprintf(reason, sizeof reason, "%s", weft_last_error());
    weft_graph *graph;
    weft_status ended = weft_capture_end(&capture, &graph);
    status = status == WEFT_OK ? ended : FAIL(status, "%s", reason);
    if (status == WEFT_OK) status = weft_graph_launch(graph, NULL);
    weft_graph_release(graph);
    return status;
}

static weft_status loop(solve *s) {
    const bool is_gpu = routine_is_on_gpu(s->r),
               has_loops = s->r->device->backend->graphs->has_conditionals();
    if (s->r->q.scope.keeper)
        return has_loops && !(is_gpu && s->desc->unrolls) ? capture_loop(s) : capture_unrolled(s);
    return is_gpu && has_loops && s->desc->loops_on_device && !s->desc->monitor ? loop_in_own_graph(s)
                                                                                : loop_on_host(s);
}

weft_status solve_run(solve *s) {
    WEFT_TRY(residual_pass(s, PASS_start));
    WEFT_TRY(loop(s));
    if (s->k.out_iterations) WEFT_TRY(routine_zero(s->r, s->k.out_iterations, sizeof(int32_t)));
    WEFT_TRY(report_pass(s));
    return array_copy_values(s->desc->x, s->x);
}
