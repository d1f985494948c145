// What the parts of the analysis of threads share. threads.c describes it.
#ifndef WEFT_COMPILER_PASSES_THREADS_H
#define WEFT_COMPILER_PASSES_THREADS_H

#include "compiler/ir/dependence.h"
#include "compiler/passes/passes.h"

// ---- launch_values.c: values that a launch can work out from its arguments, as nodes of a function of their
// own

typedef struct launch_values {
    ir_builder *b;        // of that function
    const ir_list *calls; // as ir_find_calls gives them
    // The value is that of the first thread, on the first trip of each loop and in the first call of each
    // function. Otherwise it must be the same for all.
    bool of_first_thread;
    ir_node **known; // by number
    bool *is_tried;
} launch_values;

launch_values launch_values_of(arena *a, const ir_program *program, ir_builder *b, bool of_first_thread);
// The node's copy in that function, or NULL if the launch cannot work it out.
ir_node *launch_value(launch_values *values, const ir_node *n);
// Whether the first thread comes to `block`; NULL if the launch cannot work that out.
ir_node *launch_reaches(launch_values *values, const ir_block *block);

typedef struct step_list {
    launch_step steps[MOST_LAUNCH_STEPS];
    int count;
    uint16_t *of_node; // by id
} step_list;

// An empty list, for the nodes that `b` has made so far.
step_list *step_list_new(const ir_builder *b);
// The step that gives the value. It is step 0 if there is no room.
uint16_t step_list_add(step_list *list, const ir_node *value);

// ---- separation.c

// For each dimension of the launch, a launch value: whether it is proven that threads which differ in it
// touch different elements.
typedef struct separation {
    ir_node *along[WEFT_MAX_DIMS];
} separation;

typedef struct separator separator;

separator *separator_new(arena *a, const ir_program *program, ir_builder *b);
// Separates threads in accesses to one memory, by the indices in the dimensions that `axes` has a bit for.
separation separate_threads(separator *s, const ir_list *accesses, unsigned axes);
// Whether a value is a multiple of a thread index or of one of its digits, plus other things.
bool has_thread_digit(separator *s, const ir_node *value);

#endif
