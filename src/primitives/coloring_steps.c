// Queues the sorts and the chains of phases that make up graph colouring, and runs phases on the CPU.
#include "primitives/coloring_steps.h"

#include "base/pool.h"
#include "primitives/coloring_phases_device.h"
#include "primitives/primitives.h"
#include "primitives/scratch.h"

enum { ITEMS_PER_THREAD = 2048, BLOCKS_PER_PROCESSOR = 4 };

// ---- Chains of phases

typedef struct cpu_phase {
    coloring_arguments arguments;
    coloring_phase phase;
} cpu_phase;

// The copy tells the compiler that no store changes the arguments.
static void work_on_cpu(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const cpu_phase copy = *(const cpu_phase *)context;
    phase_work(&copy.arguments, copy.phase, (int)begin, (int)end);
}

static weft_status run_on_cpu(const void *arguments) {
    const coloring_arguments *a = arguments;
    for (cpu_phase p = {*a, a->first_phase}; p.phase != PHASE_NONE; p.phase = phase_after(a, p.phase)) {
        int items = phase_items(a, p.phase), work = p.phase == PHASE_COUNT_MOVERS ? a->node_count : items;
        int threads = (int)min_i64(pool_size(), 1 + work / ITEMS_PER_THREAD);
        if (items) pool_run(work_on_cpu, &p, items, COLORING_BATCH, threads);
    }
    return WEFT_OK;
}

static weft_status run_chain(routine *r, coloring_arguments *a, coloring_phase first, int64_t most_items) {
    a->first_phase = first;
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, run_on_cpu, a, sizeof *a);
    if (!a->tickets) WEFT_TRY(routine_scratch(r, sizeof *a->tickets, &a->tickets));
    WEFT_TRY(routine_zero(r, a->tickets, sizeof *a->tickets));
    int64_t blocks = min_i64(most_items / COLORING_BLOCK + 1,
                             (int64_t)r->device->info.processor_count * BLOCKS_PER_PROCESSOR);
    return routine_on_gpu(
        r, &(program_launch){"coloring.cu", "run_phases", NULL, blocks, COLORING_BLOCK, a, sizeof *a});
}

// ---- Memory

static size_t int_bytes(int64_t count) { return (size_t)count * sizeof(int); }

// With one to spare, so that it is never empty.
static weft_status scratch_ints(routine *r, int64_t count, void *out) {
    return routine_scratch(r, int_bytes(count + 1), out);
}

// ---- Steps

// Gives each node its row of neighbours. They are in the order of the edges, unless `sorts_rows`.
static weft_status find_neighbours(routine *r, coloring_arguments *a, bool sorts_rows) {
    WEFT_TRY(routine_scratch(r, sizeof *a->state, &a->state));
    WEFT_TRY(routine_zero(r, a->state, sizeof *a->state));
    WEFT_TRY(scratch_ints(r, a->node_count, &a->colors));
    WEFT_TRY(scratch_ints(r, 2 * (int64_t)a->node_count, &a->rows));
    WEFT_TRY(routine_zero(r, a->rows, (size_t)a->node_count * sizeof *a->rows));
    if (!a->end_count) return WEFT_OK;

    sort_step sort = {WEFT_UINT32, .count = a->end_count, .key_bits = bits_to_hold((uint64_t)a->node_count)};
    void *lists[] = {&a->keys, &a->neighbours, &sort.spare_keys, &sort.spare_values};
    for (size_t i = 0; i < COUNT_OF(lists); i++) WEFT_TRY(scratch_ints(r, a->end_count, lists[i]));
    WEFT_TRY(run_chain(r, a, PHASE_LIST_ENDS, a->end_count));
    if (sorts_rows) {
        sort.keys = a->neighbours;
        sort.values = a->keys;
        WEFT_TRY(routine_sort(r, &sort));
    }
    sort.keys = a->keys;
    sort.values = a->neighbours;
    WEFT_TRY(routine_sort(r, &sort));
    return run_chain(r, a, PHASE_FIND_ROWS, a->end_count);
}

// The search is one thread's work, at which the host is faster than a GPU.
static weft_status search_on_host(routine *r, const coloring_arguments *a) {
    int64_t n = a->node_count;
    HELD_ARRAY(colors);
    WEFT_TRY(wrap_bytes(r->device, a->colors, int_bytes(n), &colors));
    int *memory = malloc(int_bytes((SEARCH_WORK_PER_NODE + 3) * n + a->end_count + 1));
    if (!memory) return OUT_OF_MEMORY();
    coloring_arguments host = {.node_count = a->node_count,
                               .rows = (coloring_row *)memory,
                               .colors = memory + 2 * n,
                               .work = memory + 3 * n,
                               .neighbours = memory + (SEARCH_WORK_PER_NODE + 3) * n};
    weft_status status = read_bytes(r->device, a->rows, int_bytes(2 * n), host.rows);
    if (status == WEFT_OK)
        status = read_bytes(r->device, a->neighbours, int_bytes(a->end_count), host.neighbours);
    if (status == WEFT_OK) {
        search_all(&host);
        status = weft_array_write(colors, host.colors, int_bytes(n));
    }
    free(memory);
    return status;
}

weft_status coloring_assign(routine *r, coloring_arguments *a, weft_coloring_order order) {
    int64_t n = a->node_count;
    WEFT_TRY(find_neighbours(r, a, order == WEFT_COLORING_GREEDY));
    if (order == WEFT_COLORING_GREEDY) {
        WEFT_TRY(scratch_ints(r, GREEDY_WORK_PER_NODE * n, &a->work));
        return run_chain(r, a, PHASE_COUNT_DEGREES, n);
    }
    if (routine_is_on_gpu(r) && !is_captured(r->device)) {
        WEFT_TRY(search_on_host(r, a));
        return run_chain(r, a, PHASE_WRITE, n);
    }
    WEFT_TRY(scratch_ints(r, SEARCH_WORK_PER_NODE * n, &a->work));
    return run_chain(r, a, PHASE_SEARCH, 1);
}

weft_status coloring_balance(routine *r, coloring_arguments *a) {
    int64_t zeros = 2 * (int64_t)a->color_count;
    WEFT_TRY(find_neighbours(r, a, false));
    WEFT_TRY(scratch_ints(r, zeros + COLORING_PIECES + a->node_count, &a->work));
    WEFT_TRY(routine_zero(r, a->work, int_bytes(zeros)));
    return run_chain(r, a, PHASE_START_BALANCE, a->node_count);
}

weft_status coloring_group(routine *r, coloring_arguments *a, int32_t *nodes) {
    WEFT_TRY(scratch_ints(r, a->node_count, &a->keys));
    WEFT_TRY(run_chain(r, a, PHASE_LIST_COLORS, a->node_count));
    WEFT_TRY(routine_sort(r, &(sort_step){WEFT_UINT32, a->keys, nodes, a->node_count,
                                          bits_to_hold((uint64_t)a->color_count), .numbers_values = true}));
    return run_chain(r, a, PHASE_FIND_GROUPS, a->color_count);
}
