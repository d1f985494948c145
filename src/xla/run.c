// Runs a call apart from all else that its thread is doing.
//
// XLA may call on the thread that has started its computation, and that may be recording or capturing. XLA
// reads the results at once, and reuses the memory, so the work must neither be put off nor kept.
#include "runtime/hook.h"
#include "weft/interop.h"
#include "xla/xla.h"

static weft_status run_work(const xla_call *call) {
    if (call->is_backward) return call_backward(call);
    return call->target->desc.graphs ? call_replay(call) : call_forward(call);
}

// ---- Taking turns
//
// Functions may share arrays that XLA knows nothing of, such as the state of a simulator. So a device runs
// one at a time.

enum { TURN_COUNT = 64 };

static pthread_mutex_t turns[TURN_COUNT];

static void make_turns(void) {
    pthread_mutexattr_t recursive; // a function may start a computation that XLA runs on the same thread
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    for (int i = 0; i < TURN_COUNT; i++) pthread_mutex_init(&turns[i], &recursive);
    pthread_mutexattr_destroy(&recursive);
}

static weft_status run_in_turn(const xla_call *call) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (call->target->desc.kernel) return run_work(call);
    pthread_once(&once, make_turns);
    pthread_mutex_t *turn = &turns[(call->device->info.ordinal + 1) % TURN_COUNT];
    pthread_mutex_lock(turn);
    weft_status status = run_work(call);
    pthread_mutex_unlock(turn);
    return status;
}

// ---- The thread's stream, tape and capture

// The call may use meshes and arrays that the program has just filled on Weft's own stream.
static weft_status follow_current_stream(const xla_call *call) {
    weft_stream *current;
    WEFT_TRY(weft_device_stream(call->device, &current));
    weft_status status = weft_stream_take_over(call->stream, (uintptr_t)current->info.handle);
    weft_stream_release(current);
    return status;
}

static weft_status run_on_stream(const xla_call *call) {
    ON_STREAM(NULL);
    if (!call->stream) return run_in_turn(call);
    WEFT_TRY(follow_current_stream(call));
    ON_THREADS_STREAM(call->stream);
    return run_in_turn(call);
}

typedef struct outcome {
    const xla_call *call;
    weft_status status;
} outcome;

// A failure of the call is none of the capture that is set aside.
static weft_status run_off_tape(void *context) {
    outcome *o = context;
    thread_tapes outer = tapes_of_thread;
    tape_switch(NULL);
    o->status = run_on_stream(o->call);
    tapes_of_thread = outer;
    return WEFT_OK;
}

weft_status call_run(const xla_call *call) {
    if (!call->batch.member_count) return WEFT_OK;
    outcome o = {call};
    WEFT_TRY(host_device()->backend->graphs->set_capture_aside(NULL, run_off_tape, &o));
    return o.status;
}
