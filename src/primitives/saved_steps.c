#include "primitives/saved_steps.h"

#include "primitives/reduce.h"
#include "primitives/scan_arguments.h"
#include "primitives/scan_cpu.h"
#include "primitives/sort_cpu.h"

SAVED_AS_BYTES(scan_step, 64);
#define SCAN_STEP                                                                                            \
    STEP_ARGUMENTS(sizeof(scan_step), offsetof(scan_step, in), offsetof(scan_step, out),                     \
                   offsetof(scan_step, states))

SAVED_AS_BYTES(scan_arguments, 56);
#define SCAN(member) offsetof(scan_arguments, member)
#define SCAN_ARGUMENTS STEP_ARGUMENTS(sizeof(scan_arguments), SCAN(in), SCAN(out), SCAN(states))

SAVED_AS_BYTES(sort_arguments, 144);
#define SORT(member) offsetof(sort_arguments, member)
#define SORT_ARGUMENTS                                                                                       \
    STEP_ARGUMENTS(sizeof(sort_arguments), SORT(keys[0]), SORT(keys[1]), SORT(values[0]), SORT(values[1]),   \
                   SORT(starts), SORT(ends), SORT(totals), SORT(states), SORT(next_states),                  \
                   SORT(long_segments), SORT(long_count))

SAVED_AS_BYTES(reduce_arguments, 432);
#define REDUCE(member) offsetof(reduce_arguments, member)
#define REDUCE_ARGUMENTS                                                                                     \
    STEP_ARGUMENTS(sizeof(reduce_arguments), REDUCE(data[REDUCE_TERMS]), REDUCE(data[REDUCE_FACTORS]),       \
                   REDUCE(data[REDUCE_SUMS]), REDUCE(partials))

const cpu_step_kind primitive_cpu_steps[] = {
    {"scan 1", scan_on_cpu, SCAN_STEP},
    {"sort 1", sort_on_cpu, SORT_ARGUMENTS},
    {"sort_segments 1", sort_segments_on_cpu, SORT_ARGUMENTS},
    {"reduce 1", reduce_on_cpu, REDUCE_ARGUMENTS},
    {"spread 1", spread_on_cpu, REDUCE_ARGUMENTS},
    {0},
};

const gpu_step_kind primitive_gpu_steps[] = {
    {"scan.cu", NULL, SCAN_ARGUMENTS},
    {"sort.cu", NULL, SORT_ARGUMENTS},
    {"reduce.cu", NULL, REDUCE_ARGUMENTS},
    {0},
};
