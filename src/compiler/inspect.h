// Where no proof is found that threads keep to their own elements, a launch can still try out their indices.
//
// That is exact for indices that are computed from the thread index and the arguments, however oddly. It
// takes time in proportion to the launch, so it is kept for derivatives, which would otherwise be refused.
#ifndef WEFT_COMPILER_INSPECT_H
#define WEFT_COMPILER_INSPECT_H

#include "compiler/ir/ir.h"

// What a forward kernel does to find the elements that it touches in the memories that `may_mix` for a
// derivative. NULL if it also reaches them in other ways.
const ir_program *inspector_of(arena *a, const ir_program *forward, const kernel_facts *derivative);
// Whether, in a launch with this argument block, a thread touches an element that another writes.
typedef enum thread_meeting { THREADS_KEEP_APART, THREADS_MAY_MEET, THREADS_MEET } thread_meeting;
thread_meeting inspect_threads(arena *a, const ir_program *inspector, const char *arguments);

#endif
