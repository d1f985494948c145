// The commands of a file's graphs and bodies.
#include "saved/loading.h"

#define KEPT(l, value) arena_copy((l)->arena, &(value), sizeof(value))

// ---- Launches

static void check_grid(loading *l, const launch_grid *grid) {
    int64_t total = grid->repeat;
    bool is_sound = total > 0 && grid->block_dim >= 0 && grid->block_dim <= LARGEST_BLOCK_DIM;
    for (int d = 0; d < WEFT_MAX_DIMS; d++)
        is_sound &= grid->extent[d] && grid->extent[d] <= 1u << 31 &&
                    !__builtin_mul_overflow(total, (int64_t)grid->extent[d], &total);
    require_sound(l, is_sound && total == grid->total, "a launch has impossible dimensions");
}

// Puts the address of one of the slot's memories into the arguments, which give its shape.
static launch_memory get_memory(loading *l, cursor *c, char *arguments, const loaded_slot *slot, int role) {
    array_slot stored = {0};
    memcpy(&stored, arguments + slot->offset_bytes, array_slot_bytes(slot->ndim));
    place start = get_place(l, c);
    stored.memory[role] = (uintptr_t)start.data;
    memcpy(arguments + slot->offset_bytes, &stored, array_slot_bytes(slot->ndim));

    launch_memory memory = {.data = start.data, .slot_offset_bytes = slot->offset_bytes};
    if (!start.data) return memory;
    view v = {start.data, slot->element_bytes, slot->ndim};
    for (int d = 0; d < v.ndim; d++) {
        v.shape[d] = stored.dims[d].extent;
        v.strides_bytes[d] = stored.dims[d].stride_bytes;
    }
    check_view(l, &v, start.block);
    view_extent(&v, &memory.size_bytes);
    memory.is_dense = view_is_dense(&v);
    return memory;
}

static const loaded_kernel *get_kernel(loading *l, cursor *c, bool may_be_none) {
    int index = get_index(l, c, l->records[SAVED_KERNEL].count, may_be_none);
    return index < 0 ? NULL : &l->kernels[index];
}

static loaded_command get_launch(loading *l, cursor *c) {
    const loaded_kernel *kernel = get_kernel(l, c, false), *rival = get_kernel(l, c, true);
    const kernel_facts *facts = kernel->facts;
    launch_job *job = NEW(l->arena, launch_job);
    *job = (launch_job){.entry = kernel->entry, .facts = facts};
    if (rival) {
        require_sound(l, rival->facts->memory_count == facts->memory_count, "two forms of a kernel differ");
        job->rival.entry = rival->entry;
        job->rival.facts = rival->facts;
        job->rival.trial = NEW(l->arena, lane_trial);
    }
#define LAUNCH_SETTING(member, most) job->member = (__typeof__(job->member))get_number(l, c, most);
#include "saved/facts.def"
    require_sound(l, facts->world_list || !job->has_listed_worlds, "a launch lacks its list of worlds");

    blob arguments = get_patched(l, c);
    require_sound(l,
                  arguments.size_bytes >= kernel->least_argument_bytes && arguments.size_bytes <= UINT32_MAX,
                  "the arguments of a launch do not fit its kernel");
    job->arguments = arguments.data;
    job->argument_bytes = (uint32_t)arguments.size_bytes;
    launch_grid *grid = (launch_grid *)job->arguments;
    check_grid(l, grid);
    launch_memory *memories = NEW_ARRAY(l->arena, launch_memory, facts->memory_count);
    for (int m = 0; m < (int)facts->memory_count; m++)
        memories[m] = get_memory(l, c, job->arguments, &kernel->slots[slot_of_memory(m)], role_of_memory(m));
    job->memories = memories;

    loaded_command loaded = {.command = {COMMAND_LAUNCH, kernel->name, .launch = job}, .kernel = kernel};
    if (facts->can_fail || facts->can_refuse) {
        loaded.failure =
            get_value_array(l, c, weft_type_vector(WEFT_INT64, sizeof(launch_failure) / sizeof(int64_t)));
        grid->failure = (uintptr_t)loaded.failure->info.data;
    }
    l->device->backend->kernels->prepare(job);
    return loaded;
}

// ---- Copies, fills and the steps of routines

static device_command get_copy(loading *l, cursor *c) {
    view dest = get_view(l, c, NULL), source = get_view(l, c, NULL);
    require_sound(l,
                  dest.element_bytes == source.element_bytes && dest.ndim == source.ndim &&
                      memcmp(dest.shape, source.shape, sizeof dest.shape) == 0 && view_size(&dest) &&
                      !views_overlap(&dest, &source),
                  "the two sides of a copy do not fit");
    return (device_command){COMMAND_COPY, .copy = {KEPT(l, dest), KEPT(l, source)}};
}

static device_command get_fill(loading *l, cursor *c) {
    view dest = get_view(l, c, NULL);
    blob value = get_patched(l, c);
    require_sound(l,
                  view_size(&dest) && (!value.size_bytes || (int64_t)value.size_bytes == dest.element_bytes),
                  "the value of a fill does not fit its array");
    return (device_command){COMMAND_FILL, .fill = {KEPT(l, dest), value.size_bytes ? value.data : NULL}};
}

static device_command get_cpu_step(loading *l, cursor *c) {
    const char *name = get_text(l, c);
    const cpu_step_kind *kind = cpu_step_named(name);
    if (!kind)
        refuse_to_load(l, "it has the step '%.60s' of Weft %.40s, which this release lacks; save it again",
                       name, l->version);
    blob arguments = get_patched(l, c);
    require_sound(l, !device_is_gpu(l->device) && arguments.size_bytes == kind->arguments.size_bytes,
                  "a step has the wrong arguments");
    if (kind->task) memcpy(arguments.data, &kind->task, sizeof kind->task);
    return (device_command){COMMAND_CALL, kind->name,
                            .call = {kind->function, arguments.data, arguments.size_bytes}};
}

static device_command get_gpu_step(loading *l, cursor *c) {
    int code = get_index(l, c, l->records[SAVED_CODE].count, false);
    program_launch program = {.entry = l->records[SAVED_CODE].items[code].name,
                              .loaded_entry = l->entries[code]};
    program.blocks = (int64_t)get_number(l, c, INT32_MAX);
    program.threads = (unsigned)get_number(l, c, LARGEST_BLOCK_DIM);
    blob arguments = get_patched(l, c);
    require_sound(l, device_is_gpu(l->device) && program.blocks && program.threads && arguments.size_bytes,
                  "a step has the wrong arguments");
    program.arguments = arguments.data;
    program.argument_bytes = arguments.size_bytes;
    return (device_command){COMMAND_PROGRAM, program.entry, .program = KEPT(l, program)};
}

static double get_double(loading *l, cursor *c) {
    const uint64_t bits = get_number(l, c, UINT64_MAX);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static matrices get_matrices(loading *l, cursor *c, int type) {
    const view v = get_view(l, c, NULL);
    const int64_t bytes = float_bytes(type), *strides = v.strides_bytes;
    require_sound(l,
                  v.ndim == 3 && v.element_bytes == bytes && view_size(&v) &&
                      (uintptr_t)v.data % (uintptr_t)bytes == 0 &&
                      (strides[0] | strides[1] | strides[2]) % bytes == 0,
                  "an operand of a product is no batch of matrices");
    return (matrices){v.data,
                      type,
                      v.shape[0],
                      v.shape[1],
                      v.shape[2],
                      strides[0] / bytes,
                      strides[1] / bytes,
                      strides[2] / bytes};
}

static loaded_command get_product(loading *l, cursor *c) {
    const int type = (int)get_number(l, c, WEFT_FLOAT64) - WEFT_FLOAT16;
    require_sound(l, type >= (l->device->backend->blas->has_half_floats ? FLOAT_16 : FLOAT_32),
                  "a product has an impossible type");
    gemm_arguments *g = NEW(l->arena, gemm_arguments);
    g->a = get_matrices(l, c, type);
    g->b = get_matrices(l, c, type);
    g->d = get_matrices(l, c, type);
    g->alpha = get_double(l, c);
    g->beta = get_double(l, c);
    g->uses_tf32 = (int)get_number(l, c, 1);
    require_sound(l, gemm_is_sound(g), "the operands of a product do not fit");
    return (loaded_command){.command = {COMMAND_PRODUCT}, .product = g};
}

// ---- Lists. Each refers only to earlier ones, so there is no cycle.

// A body is captured where its conditional stands, so sharing one could make a short file take for ever.
static loaded_list *get_body(loading *l, cursor *c) {
    int index = get_index(l, c, l->bodies.count, true);
    if (index < 0) return NULL;
    loaded_list *body = l->bodies.items[index];
    require_sound(l, !body->is_taken, "two conditionals have one body");
    body->is_taken = true;
    return body;
}

static loaded_command get_conditional(loading *l, cursor *c, bool loops) {
    loaded_command loaded = {.command = {COMMAND_CONDITIONAL, .conditional.loops = loops}};
    loaded.flag = get_value_array(l, c, weft_type_scalar(WEFT_INT32));
    loaded.lists[0] = get_body(l, c);
    if (!loops) loaded.lists[1] = get_body(l, c);
    return loaded;
}

static loaded_command get_child(loading *l, cursor *c) {
    int index = get_index(l, c, l->graphs.count, false);
    return (loaded_command){.command = {COMMAND_GRAPH}, .lists = {l->graphs.items[index]}};
}

static loaded_command get_command(loading *l, cursor *c) {
    switch (get_number(l, c, UINT64_MAX)) {
    case SAVED_LAUNCH: return get_launch(l, c);
    case SAVED_COPY: return (loaded_command){get_copy(l, c)};
    case SAVED_FILL: return (loaded_command){get_fill(l, c)};
    case SAVED_CPU_STEP: return (loaded_command){get_cpu_step(l, c)};
    case SAVED_GPU_STEP: return (loaded_command){get_gpu_step(l, c)};
    case SAVED_PRODUCT: return get_product(l, c);
    case SAVED_CHILD: return get_child(l, c);
    case SAVED_IF: return get_conditional(l, c, false);
    case SAVED_WHILE: return get_conditional(l, c, true);
    default: refuse_to_load(l, "it is damaged: it has an unknown command");
    }
}

static loaded_list *read_list(loading *l, cursor *c) {
    loaded_list *list = NEW(l->arena, loaded_list);
    list->height = 1;
    while (c->at < c->end) {
        loaded_command command = get_command(l, c);
        PUSH(l->arena, list->commands, command);
        for (size_t i = 0; i < COUNT_OF(command.lists); i++) {
            if (command.lists[i]) list->height = (int)max_i64(list->height, 1 + command.lists[i]->height);
        }
    }
    require_sound(l, list->height <= MOST_NESTED_LISTS,
                  "its conditionals and child graphs are nested too deep");
    return list;
}

void read_lists(loading *l) {
    FOR_EACH(kind, l->list_order) {
        if (*kind == SAVED_BODY)
            PUSH(l->arena, l->bodies, read_list(l, &l->records[SAVED_BODY].items[l->bodies.count]));
        else
            PUSH(l->arena, l->graphs, read_list(l, &l->records[SAVED_GRAPH].items[l->graphs.count]));
    }
    require_sound(l, l->graphs.count, "it has no graph");
}
