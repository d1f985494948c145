// A call from XLA passes through these files:
//
//   handler.c   answers XLA, and finds the target, the device and the stream
//   operands.c  checks the buffers against the target's parameters, and fills in a call
//   run.c       sets the thread up, and picks how the call runs
//   graphs.c    captures a function's work, and replays it
//   work.c      launches the kernel or calls the function, forward or backward
#ifndef WEFT_XLA_XLA_H
#define WEFT_XLA_XLA_H

#include "runtime/arrays/array.h"
#include "weft/xla.h"
#include "xla/abi.h"

#include <pthread.h>

typedef struct xla_target {
    weft_xla_desc desc; // with its own copies of the names and parameters
    atomic_int graph_limit;
    _Atomic(struct kernel_reach *) reach; // see folding.c
    // Under the lock of targets.c
    struct xla_target *next;
    int user_count;
    // Under its own
    pthread_mutex_t lock;
    struct kept_graph *graphs; // the one that was used last comes first
} xla_target;

// One of XLA's buffers: a batch of dense arrays, its *members*. A zeroed one is absent.
typedef struct xla_tensor {
    char *data;
    int batch_rank;
    const int64_t *batch_shape;
    int64_t member_count;
    int64_t shape[WEFT_MAX_DIMS]; // of one member
    size_t member_bytes;
} xla_tensor;

// What a call has for one parameter.
typedef struct xla_argument {
    const void *value;
    xla_tensor operand;  // of an input or an in-out
    xla_tensor result;   // of an in-out or an output; in a backward call, its gradient
    xla_tensor gradient; // of the operand, in a backward call
} xla_argument;

typedef struct xla_call {
    xla_target *target;
    weft_device *device;
    int ordinal;         // of XLA's device, of which several may stand for the CPU
    weft_stream *stream; // NULL on the CPU
    bool is_backward;
    int ndim;
    int64_t dim[WEFT_MAX_DIMS];
    xla_tensor batch; // a result, and so one with every member
    xla_argument *arguments;
} xla_call;

static inline int parameter_count(const xla_call *call) { return call->target->desc.parameter_count; }
static inline const weft_xla_parameter *parameter_at(const xla_call *call, int index) {
    return &call->target->desc.parameters[index];
}
static inline bool is_operand(const weft_xla_parameter *p) {
    return p->type->element && p->role != WEFT_XLA_OUTPUT;
}
static inline bool is_result(const weft_xla_parameter *p) { return p->role != WEFT_XLA_INPUT; }
// To XLA, an array of structs is bytes.
static inline bool has_gradient(const weft_xla_parameter *p) {
    const weft_type *element = p->type->element;
    return element && element->kind != WEFT_TYPE_STRUCT && scalar_is_float(element->scalar);
}
// The tensor whose shape the kernel or function sees.
static inline const xla_tensor *passed_tensor(const xla_call *call, int index) {
    const xla_argument *a = &call->arguments[index];
    return is_result(parameter_at(call, index)) ? &a->result : &a->operand;
}
static inline size_t tensor_bytes(const xla_tensor *t) { return (size_t)t->member_count * t->member_bytes; }

// ---- targets.c

// The target stays until the same thread gives it back.
weft_status target_borrow(const char *name, size_t length, xla_target **out);
void target_give_back(xla_target *target);

// ---- operands.c

// `call` has its target, its direction, and zeroed arguments. `values` may be NULL.
weft_status call_read_arguments(xla_call *call, const ffi_frame *frame, const ffi_list *values);

// ---- run.c

weft_status call_run(const xla_call *call);

// ---- graphs.c

weft_status call_replay(const xla_call *call);
// Keeps at most `limit`, unless that is negative.
void graphs_trim(xla_target *target, int limit);
int graphs_count(xla_target *target);

// ---- work.c

weft_status call_forward(const xla_call *call);
weft_status call_backward(const xla_call *call);
// Gives each in-out's result the values of its operand.
weft_status call_start_in_outs(const xla_call *call);
// Between memory of the call's device. With no `source`, it zeroes.
weft_status call_copy_bytes(const xla_call *call, char *dest, char *source, size_t size_bytes);

// ---- folding.c

// Whether one launch over all members gives what a launch for each would.
bool call_can_fold(const xla_call *call);

#endif
