#include "backend/commands.h"

#include "backend/graphs.h"
#include "backend/streams.h"

_Thread_local size_t driver_nodes_made;

weft_status command_run(weft_device *device, void *stream, bool is_capturing, const device_command *c) {
    const backend *b = device->backend;
    switch (c->kind) {
    case COMMAND_LAUNCH: return b->kernels->launch(device, stream, c->launch);
    case COMMAND_COPY: return b->memory->copy(device, stream, c->copy.dest, c->copy.source);
    case COMMAND_FILL: return b->memory->fill(device, stream, c->fill.dest, c->fill.value);
    case COMMAND_CALL: return c->call.function(c->call.arguments);
    case COMMAND_PROGRAM: return b->kernels->launch_program(device, stream, c->program);
    case COMMAND_PRODUCT: return b->blas->multiply(device, stream, c->product);
    case COMMAND_TRANSFER: return b->memory->transfer(device, stream, is_capturing, c->transfer);
    case COMMAND_IMAGE_COPY: return b->images->copy(stream, c->image_copy.dest, c->image_copy.source);
    case COMMAND_RECORD_EVENT:
        return b->streams->record(device, stream, c->ordering.event, c->ordering.is_external);
    case COMMAND_WAIT_EVENT:
        return b->streams->wait(device, stream, c->ordering.event, c->ordering.is_external);
    case COMMAND_GRAPH: return b->graphs->launch(device, stream, is_capturing, c->graph);
    case COMMAND_CONDITIONAL: break;
    }
    return FAIL(WEFT_INTERNAL, "a conditional runs only as part of its graph");
}

weft_status command_capture(weft_device *device, void *stream, const capture_scope *scope,
                            const device_command *c) {
    if (!scope->commands) return command_run(device, stream, true, c);
    listed_command *item;
    WEFT_TRY(command_copy(c, &item));
    size_t nodes_before = driver_nodes_made;
    const graph_ops *graphs = device->backend->graphs;
    weft_status status = graphs->add_node ? graphs->add_node(device, stream, c, &item->in_graph) : WEFT_OK;
    scope->commands->own_node_count += driver_nodes_made - nodes_before;
    return commands_append(scope->commands, item, status);
}

// ---- Copying

// Where the parts of a command go. Without `memory`, it only counts their bytes.
typedef struct part_store {
    char *memory;
    size_t used_bytes;
} part_store;

// The copy, or while counting, the original. Without `part`, it only reserves the bytes.
static void *store(part_store *s, const void *part, size_t size_bytes) {
    void *place = s->memory ? s->memory + s->used_bytes : (void *)part;
    if (s->memory && part) memcpy(place, part, size_bytes);
    s->used_bytes += round_up(size_bytes, 16);
    return place;
}

static const char *store_text(part_store *s, const char *text) {
    return text ? store(s, text, strlen(text) + 1) : NULL;
}

static const launch_job *store_launch(part_store *s, launch_job job) {
    job.arguments = store(s, job.arguments, job.argument_bytes);
    job.memories = store(s, job.memories, job.facts->memory_count * sizeof *job.memories);
    if (job.rival.trial) job.rival.trial = store(s, &(lane_trial){0}, sizeof(lane_trial));
    const launch_job *stored = store(s, &job, sizeof job);
    return s->memory ? stored : NULL;
}

static const program_launch *store_program(part_store *s, program_launch program) {
    program.file = store_text(s, program.file);
    program.entry = store_text(s, program.entry);
    program.defines = store_text(s, program.defines);
    program.arguments = store(s, program.arguments, program.argument_bytes);
    const program_launch *stored = store(s, &program, sizeof program);
    return s->memory ? stored : NULL;
}

static const transfer *store_transfer(part_store *s, transfer t) {
    t.out_is_refused = NULL;
    const transfer *stored = store(s, &t, sizeof t);
    return s->memory ? stored : NULL;
}

static device_command store_parts(part_store *s, device_command c) {
    switch (c.kind) {
    case COMMAND_LAUNCH: c.launch = store_launch(s, *c.launch); break;
    case COMMAND_COPY:
        c.copy.dest = store(s, c.copy.dest, sizeof(view));
        c.copy.source = store(s, c.copy.source, sizeof(view));
        break;
    case COMMAND_FILL:
        if (c.fill.value) c.fill.value = store(s, c.fill.value, (size_t)c.fill.dest->element_bytes);
        c.fill.dest = store(s, c.fill.dest, sizeof(view));
        break;
    case COMMAND_CALL: c.call.arguments = store(s, c.call.arguments, c.call.argument_bytes); break;
    case COMMAND_PROGRAM: c.program = store_program(s, *c.program); break;
    case COMMAND_PRODUCT: c.product = store(s, c.product, sizeof *c.product); break;
    case COMMAND_TRANSFER: c.transfer = store_transfer(s, *c.transfer); break;
    case COMMAND_CONDITIONAL:
        c.conditional.body = store(s, NULL, sizeof(command_list));
        c.conditional.otherwise = store(s, NULL, sizeof(command_list));
        break;
    default: break;
    }
    return c;
}

weft_status command_copy(const device_command *c, listed_command **out) {
    part_store counted = {0};
    store_parts(&counted, *c);
    listed_command *item = *out = malloc(sizeof *item + counted.used_bytes);
    if (!item) return OUT_OF_MEMORY();
    item->next = NULL;
    item->chain = NULL;
    item->in_graph = (command_node){0};
    item->command = store_parts(&(part_store){item->parts}, *c);
    if (c->kind == COMMAND_CONDITIONAL) {
        commands_init(item->command.conditional.body);
        commands_init(item->command.conditional.otherwise);
    }
    return WEFT_OK;
}

// ---- Lists

static void free_item(listed_command *item) {
    if (item->command.kind == COMMAND_CONDITIONAL) {
        commands_clear(item->command.conditional.body);
        commands_clear(item->command.conditional.otherwise);
    }
    free(item->chain);
    free(item);
}

weft_status commands_append(command_list *list, listed_command *item, weft_status status) {
    if (status != WEFT_OK) {
        free_item(item);
        return status;
    }
    pthread_mutex_lock(&list->lock);
    if (list->last)
        list->last->next = item;
    else
        list->first = item;
    list->last = item;
    pthread_mutex_unlock(&list->lock);
    return WEFT_OK;
}

void commands_init(command_list *list) { *list = (command_list){PTHREAD_MUTEX_INITIALIZER}; }

void commands_clear(command_list *list) {
    for (listed_command *item = list->first, *next; item; item = next) {
        next = item->next;
        free_item(item);
    }
    pthread_mutex_destroy(&list->lock);
}
