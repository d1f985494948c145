// Queuing work, and running it as late as the order that was asked for allows.
#include "double.h"

enum { DONE = 1 }; // the mark of a stream's task that has run

const task *running;
static list hurried;

static bool is_pending(const task *t) { return t && t->mark != DONE; }

static void follow(task *t, task *earlier) {
    if (is_pending(earlier)) list_add(&t->after, earlier);
}

// The legacy stream and the blocking streams of its context wait for each other.
static void follow_implicitly(task *t, const struct stream *s) {
    struct context *c = s->context;
    if (s->flags & CU_STREAM_NON_BLOCKING) return;
    follow(t, c->legacy->last);
    for (size_t i = c->streams.count; s == c->legacy && i--;) {
        const struct stream *other = c->streams.items[i];
        if (!(other->flags & CU_STREAM_NON_BLOCKING)) follow(t, other->last);
        if (other->object.is_dead && !is_pending(other->last)) list_remove(&c->streams, other);
    }
}

static cu_result capture_task(struct stream *s, task t) {
    task *node = add_node(s->capture->graph, t, s->after.items, s->after.count);
    list_clear(&s->after);
    list_add(&s->after, node);
    return SUCCESS;
}

cu_result submit(struct stream *s, task t) {
    TRY(check_stream_use(s));
    t.context = s->context;
    if (s->capture) return capture_task(s, t);
    task *queued = new_object(TASK, sizeof t);
    t.object = queued->object;
    follow(&t, s->last);
    follow_implicitly(&t, s);
    *queued = t;
    s->last = queued;
    return SUCCESS;
}

cu_result submit_here(cu_handle handle, task t) {
    struct stream *s;
    TRY(find_stream(handle, &s));
    return s->context == current ? submit(s, t) : INVALID_HANDLE;
}

uint64_t new_mark(void) {
    static uint64_t latest = DONE;
    return ++latest;
}

static void run_task(task *t) {
    running = t;
    if (t->run) t->run(t);
    if (t->mark != DONE) return;
    end_object(t, TASK);
    list_clear(&t->after);
    free(t->arguments);
    t->arguments = NULL;
}

void walk(task *t, uint64_t mark, bool runs) {
    list path = {0};
    if (t->mark != mark) list_add(&path, t);
    while (path.count) {
        task *top = path.items[path.count - 1];
        size_t i = top->after.count;
        while (i && ((task *)top->after.items[i - 1])->mark == mark) i--;
        if (i) {
            list_add(&path, top->after.items[i - 1]);
            continue;
        }
        path.count--;
        top->mark = mark;
        if (runs) run_task(top);
    }
    list_clear(&path);
}

void hurry(task *t) { list_add(&hurried, t); }

static void finish(task *t) {
    for (size_t i = hurried.count; i--;) walk(hurried.items[i], DONE, true);
    list_clear(&hurried);
    if (t) walk(t, DONE, true);
}

void wait_for(task *t) {
    double_controls.wait_count++;
    finish(t);
}

// Work ends after a few questions, so that a loop of them does too.
cu_result poll_task(task *t) {
    enum { MOST_POLLS = 8 };
    if (is_pending(t) && ++t->poll_count > MOST_POLLS) finish(t);
    return is_pending(t) ? CU_ERROR_NOT_READY : SUCCESS;
}
