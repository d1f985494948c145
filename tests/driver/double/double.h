// A stand-in for libcuda.so.1 with two GPUs, so that the runtime's use of the driver is tested without one.
//
// It is as unkind as the driver may be. Work runs only when something waits for it, and in the least helpful
// order, so a missing dependency gives a wrong value. What the driver refuses is an error, and what it leaves
// undefined ends the process. No handle or address is used twice. One lock guards everything.
#ifndef WEFT_TESTS_DOUBLE_DOUBLE_H
#define WEFT_TESTS_DOUBLE_DOUBLE_H

#include "backend/cuda/driver.h"
#include "base/abi.h"
#include "controls.h"

#include <pthread.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    NO_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NO_PEER_ACCESS = 217,
    INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
    CAPTURE_MERGE = 902,
    CAPTURE_UNMATCHED = 903,
    CAPTURE_UNJOINED = 904,
    CAPTURE_ISOLATION = 905,
    CAPTURED_EVENT = 907,
};
enum { MOST_GPUS = 2 };
#define GPU_BYTES ((size_t)16 << 30)

// The double has these too, for tests that act as another library.
#define ALL_FUNCTIONS(X)                                                                                     \
    DRIVER_FUNCTIONS(X)                                                                                      \
    TEXTURE_FUNCTIONS(X)                                                                                     \
    GRAPHICS_FUNCTIONS(X)                                                                                    \
    X(cuCtxCreate, 3020, (cu_handle * context, unsigned flags, int device))

#define X(name, version, parameters) __attribute__((weak, visibility("hidden"))) cu_result name parameters;
ALL_FUNCTIONS(X)
#undef X

// cuGraphAddDependencies at EDGES_VERSION.
__attribute__((visibility("hidden"))) cu_add_edges add_edges;

// ---- entry.c

EXPORTED extern controls double_controls;

_Noreturn void misuse(const char *what);

// Takes the lock.
cu_result begin_call(const char *name, bool needs_context);
void end_call(const cu_result *unused);
#define BEGIN(needs_context)                                                                                 \
    __attribute__((cleanup(end_call))) cu_result refusal = begin_call(__func__, needs_context);              \
    if (refusal) return refusal
// Each function of the driver starts with one of these.
#define CALL() BEGIN(false)
#define CALL_IN_CONTEXT() BEGIN(true)
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        cu_result tried = (call);                                                                            \
        if (tried) return tried;                                                                             \
    } while (0)

// ---- objects.c

struct object {
    struct object *next;
    object_kind kind;
    bool is_dead;
};

void *new_object(object_kind kind, size_t size_bytes);
void *live_object(void *handle, object_kind kind);
void end_object(void *handle, object_kind kind);

typedef struct list {
    void **items;
    size_t count;
} list;

void list_add(list *l, void *item);
void list_extend(list *l, void *const *items, size_t count);
bool list_has(const list *l, const void *item);
void list_remove(list *l, const void *item);
void list_clear(list *l);

// ---- contexts.c

struct context {
    struct object object;
    int device;
    struct stream *legacy;
    list streams; // those that are live, or still have work
    list peers;   // contexts whose plain memory it reaches
};

extern _Thread_local struct context *current;

// ---- tasks.c

typedef enum task_kind {
    TASK_WORK,
    TASK_PAGEABLE_COPY,
    TASK_RECORD,
    TASK_WAIT,
    TASK_CHILD,
    TASK_CONDITIONAL
} task_kind;

// Work on a stream, or a node of a graph.
typedef struct task {
    struct object object;
    task_kind kind;
    void (*run)(const struct task *); // optional
    void *subject;                    // the event, module, allocation or graph
    char *dest;
    const char *source;
    size_t size_bytes;
    uint64_t value;
    void *arguments; // its own
    struct context *context;
    list after;
    list dependents;     // of a node
    struct graph *graph; // likewise
    uint64_t mark;
    int poll_count;
} task;

extern const task *running;

struct stream {
    struct object object;
    struct context *context;
    unsigned flags;
    int priority;
    task *last;
    struct capture *capture;
    list after; // in a capture, the nodes that the next one follows
};

// Queues a copy of `t`, or captures it. It becomes `s->last`, or all of `s->after`.
cu_result submit(struct stream *s, task t);
// The same, on a stream of the current context.
cu_result submit_here(cu_handle handle, task t);
// Has the task run before all other work that is waited for.
void hurry(task *t);
// `t` may be NULL in these two.
void wait_for(task *t);
cu_result poll_task(task *t);
uint64_t new_mark(void);
// Marks the task and all that it follows, and with `runs`, runs those that were not marked.
void walk(task *t, uint64_t mark, bool runs);

// ---- streams.c

struct event {
    struct object object;
    struct context *context;
    unsigned flags;
    task *last;
    double milliseconds;
    struct capture *capture; // if its latest record was captured
    list after;
};

struct stream *new_stream(struct context *c, unsigned flags, int priority);
cu_result find_stream(cu_handle handle, struct stream **out);

// ---- kernels.c

bool is_launch(const task *t);
// Whether it is a launch of a kernel that waits for the one before it.
bool awaits_earlier_kernel(const task *t);
cu_result make_launch(const cu_kernel_node *kernel, task *out);

// ---- memory.c

void touch(const void *data, size_t size_bytes);

// ---- emulation.c

typedef struct emulated_kernel {
    size_t argument_bytes;
    bool (*launch)(const void *arguments, unsigned blocks, unsigned threads); // false on a deadlock
} emulated_kernel;

emulated_kernel emulate(const char *source, const char *entry);

// ---- graphs.c

struct graph {
    struct object object;
    list nodes, user_objects, conditions;
};

task *add_node(struct graph *g, task t, void *const *after, size_t count);
void destroy_graph(struct graph *g);
void set_condition(uint64_t handle, bool value);

// ---- captures.c

typedef struct capture {
    struct object object;
    uint64_t id;
    struct graph *graph;
    bool owns_graph, is_invalid;
    int mode;
    pthread_t thread;
    list streams; // the origin comes first
} capture;

cu_result invalidate(capture *c, cu_result error);
void join_capture(capture *c, struct stream *s);
// Each of these fails, and invalidates the captures that forbid the call.
cu_result check_unsafe_call(void);
cu_result check_stream_use(const struct stream *s);
cu_result check_context_wait(const struct context *c);

#endif
