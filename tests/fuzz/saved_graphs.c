// Fuzzes the reader of saved graphs, behind their checksum, on a CPU that loads no code. Of what
// it accepts, the copies and fills are run, and the arrays of launches are touched at both ends.
#include "fuzz.h"
#include "runtime/graphs/graph.h"
#include "saved/format.h"

enum { MOST_BYTES = 1 << 20 };

static weft_status load_nothing(weft_device *device, const code_image *image, void **out_module,
                                void **out_entry) {
    (void)device, (void)image;
    *out_module = *out_entry = NULL;
    return WEFT_OK;
}

static const backend *real_backend;

static weft_status allocate_little(const allocation *wanted, void **out) {
    return wanted->size_bytes <= MOST_BYTES ? real_backend->memory->allocate(wanted, out) : OUT_OF_MEMORY();
}

static void disarm_cpu(void) {
    static backend table;
    static kernel_ops kernels;
    static memory_ops memory;
    real_backend = the_cpu()->backend;
    table = *real_backend;
    kernels = *table.kernels;
    memory = *table.memory;
    kernels.load = load_nothing;
    memory.allocate = allocate_little;
    table.kernels = &kernels;
    table.memory = &memory;
    the_cpu()->backend = &table;
}

static void touch_memories(const launch_job *job) {
    for (uint32_t m = 0; m < job->facts->memory_count; m++) {
        const launch_memory *memory = &job->memories[m];
        volatile char *bytes = memory->data;
        if (memory->size_bytes && memory->is_dense) bytes[0] = bytes[memory->size_bytes - 1];
    }
}

static bool is_short(const view *v) { return view_size(v) * v->element_bytes <= MOST_BYTES; }

static void run_without_code(const command_list *list) {
    for (const listed_command *item = list->first; item; item = item->next) {
        const device_command *c = &item->command;
        if (c->kind == COMMAND_LAUNCH) touch_memories(c->launch);
        if ((c->kind == COMMAND_COPY && is_short(c->copy.dest)) ||
            (c->kind == COMMAND_FILL && is_short(c->fill.dest)))
            succeeds(command_run(the_cpu(), NULL, false, c));
        if (c->kind == COMMAND_CONDITIONAL)
            run_without_code(*c->conditional.flag ? c->conditional.body : c->conditional.otherwise);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    if (!real_backend) disarm_cpu();
    char *bytes = copy_of(data, size_bytes);
    if (size_bytes >= sizeof(uint64_t)) {
        uint64_t checksum = saved_checksum(bytes, size_bytes - sizeof checksum);
        memcpy(bytes + size_bytes - sizeof checksum, &checksum, sizeof checksum);
    }
    weft_graph *graph;
    bool is_loaded = succeeds(weft_graph_parse("input", bytes, size_bytes, the_cpu(), &graph));
    free(bytes);
    if (is_loaded) run_without_code(graph_commands(graph));
    weft_graph_release(graph);
    insist(weft_get_statistics().live_array_bytes == 0, "all blocks are freed");
    return 0;
}
