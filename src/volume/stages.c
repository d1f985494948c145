#include "volume/stages.h"

#include "base/pool.h"

enum { ITEMS_FOR_A_THREAD = 16384, MOST_BLOCKS = 4096 };

static long long most_nodes(const stage_arguments *a, int level) { return a->capacity[level + 1]; }

static weft_status run_on_cpu(pool_task *task, const stage_arguments *a, int64_t count) {
    pool_run(task, (void *)a, count, 1024, (int)min_i64(pool_size(), 1 + count / ITEMS_FOR_A_THREAD));
    return WEFT_OK;
}

// The copy tells the compiler that no store changes the arguments.
#define CPU_STAGE(name, items)                                                                               \
    static void name##_task(void *context, int worker, int64_t begin, int64_t end) {                         \
        const stage_arguments copy = *(const stage_arguments *)context;                                      \
        (void)worker;                                                                                        \
        for (int64_t item = begin; item < end; item++) stage_##name(&copy, item);                            \
    }                                                                                                        \
    static weft_status name##_on_cpu(const void *arguments) {                                                \
        const stage_arguments *a = arguments;                                                                \
        return run_on_cpu(name##_task, a, items);                                                            \
    }
VOLUME_STAGES(CPU_STAGE, present_nodes)

static weft_status run(routine *r, host_function *on_cpu, const char *entry, int64_t most_items,
                       const stage_arguments *a) {
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, on_cpu, a, sizeof *a);
    int64_t blocks = min_i64(MOST_BLOCKS, (most_items + VOLUME_STAGE_BLOCK - 1) / VOLUME_STAGE_BLOCK);
    return routine_on_gpu(
        r, &(program_launch){"volume_stages.cu", entry, NULL, blocks, VOLUME_STAGE_BLOCK, a, sizeof *a});
}

weft_status stage_run(routine *r, volume_stage stage, const stage_arguments *a) {
#define STAGE_CASE(name, items)                                                                              \
    case STAGE_##name: return run(r, name##_on_cpu, "volume_" #name, items, a);
    switch (stage) { VOLUME_STAGES(STAGE_CASE, most_nodes) }
    return WEFT_INTERNAL;
}
