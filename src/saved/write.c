// Saves a graph: its commands, its parameters, and the file around them.
#include "linear/gemm.h"
#include "runtime/graphs/graph.h"
#include "runtime/hook.h"
#include "saved/saving.h"
#include "weft/config.h"

// ---- Launches

static void take_from_arguments(saving *s, patch *p, const loaded_form *form) {
    const kernel_facts *facts = form->facts;
    for (uint32_t i = 0; i < facts->object_use_count; i++) {
        if (facts->object_uses[i].offset_bytes) take_address(s, p, facts->object_uses[i].offset_bytes);
    }
    const weft_function *f = &form->kernel->function;
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_type *type = f->parameters[i].type;
        if (type->layout >= WEFT_LAYOUT_FABRIC) refuse_to_save(s, "%s uses a fabric array", p->owner);
        if (!type->element) take_from_argument(s, p, form->kernel->signature->value_offsets[i], type);
    }
}

static void put_launch(saving *s, text *out, const launch_job *job) {
    const loaded_form *form = form_of_entry(job->entry);
    const char *owner = arena_format(&s->arena, "kernel '%s'", form->kernel->function.name);
    if (job->facts->has_arguments_in_memory)
        refuse_to_save(s, "the arguments of %s are too large to be passed by value", owner);
    put_number(out, SAVED_LAUNCH);
    put_number(out, kernel_number(s, form));
    put_number(out, job->rival.entry ? kernel_number(s, form_of_entry(job->rival.entry)) : 0);
#define LAUNCH_SETTING(member, most) put_number(out, (uint64_t)max_i64(0, job->member));
#include "saved/facts.def"

    patch p = patch_of(s, job->arguments, job->argument_bytes, owner);
    launch_grid *grid = (launch_grid *)p.bytes;
    if (job->facts->has_phases) take_address(s, &p, offsetof(launch_grid, cells));
    grid->failure = grid->print = 0;
    size_t cleared_bytes = job->facts->has_phases ? offsetof(array_slot, first_cell) : array_slot_bytes(0);
    for (uint32_t m = 0; m < job->facts->memory_count; m++)
        memset(p.bytes + job->memories[m].slot_offset_bytes, 0, cleared_bytes);
    take_from_arguments(s, &p, form);
    put_patch(out, &p, job->argument_bytes);
    for (uint32_t m = 0; m < job->facts->memory_count; m++) put_address(s, out, job->memories[m].data, owner);
    if (job->facts->can_fail || job->facts->can_refuse)
        put_address(s, out, (const void *)(uintptr_t)((const launch_grid *)job->arguments)->failure, owner);
}

// ---- Copies, fills and the steps of routines

static void put_copy(saving *s, text *out, const view *dest, const view *source) {
    put_number(out, SAVED_COPY);
    put_view(s, out, dest, "a copy");
    put_view(s, out, source, "a copy");
}

static void put_fill(saving *s, text *out, const view *dest, const void *value) {
    size_t value_bytes = value ? (size_t)dest->element_bytes : 0;
    patch p = patch_of(s, value ? value : "", value_bytes, "the value of a fill");
    const weft_type *type = value ? type_at(s, dest) : NULL;
    if (type) take_from_element(s, &p, 0, type);
    put_number(out, SAVED_FILL);
    put_view(s, out, dest, "a fill");
    put_patch(out, &p, value_bytes);
}

static _Noreturn void refuse_routine(saving *s, const char *name) {
    refuse_to_save(s, "it uses %s, which a saved graph cannot have yet", name);
}

static patch patch_of_step(saving *s, const char *name, const void *arguments, size_t argument_bytes,
                           const step_arguments *described) {
    if (argument_bytes != described->size_bytes) refuse_routine(s, name);
    patch p = patch_of(s, arguments, argument_bytes, name);
    for (size_t i = 0; i < described->address_count; i++) take_address(s, &p, described->address_offsets[i]);
    return p;
}

static void put_matrices(saving *s, text *out, const matrices *m) {
    const int64_t bytes = float_bytes(m->type);
    const view v = {m->data,
                    bytes,
                    3,
                    {m->count, m->rows, m->columns},
                    {m->batch_stride * bytes, m->row_stride * bytes, m->column_stride * bytes}};
    put_view(s, out, &v, "a product");
}

// The loader chooses its code, since it may have other cores and libraries. False for any other command.
static bool put_product(saving *s, text *out, const device_command *c) {
    gemm_arguments g;
    if (!gemm_of_command(c, &g)) return false;
    put_number(out, SAVED_PRODUCT);
    put_number(out, WEFT_FLOAT16 + (uint64_t)g.d.type);
    put_matrices(s, out, &g.a);
    put_matrices(s, out, &g.b);
    put_matrices(s, out, &g.d);
    text_add(out, (const char *)(double[]){g.alpha, g.beta}, 2 * sizeof(double));
    put_number(out, (uint64_t)g.uses_tf32);
    return true;
}

static void put_cpu_step(saving *s, text *out, const device_command *c) {
    if (put_product(s, out, c)) return;
    const cpu_step_kind *kind = cpu_step_of(c);
    if (!kind) refuse_routine(s, c->name);
    patch p = patch_of_step(s, c->name, c->call.arguments, c->call.argument_bytes, &kind->arguments);
    if (kind->task) memset(p.bytes, 0, sizeof kind->task);
    put_number(out, SAVED_CPU_STEP);
    put_text(out, kind->name);
    put_patch(out, &p, c->call.argument_bytes);
}

static void put_gpu_step(saving *s, text *out, const device_command *c) {
    const program_launch *program = c->program;
    const gpu_step_kind *kind = gpu_step_of(program);
    if (!kind) refuse_routine(s, c->name);
    patch p = patch_of_step(s, c->name, program->arguments, program->argument_bytes, &kind->arguments);
    put_number(out, SAVED_GPU_STEP);
    put_number(out, program_number(s, program));
    put_number(out, (uint64_t)program->blocks);
    put_number(out, program->threads);
    put_patch(out, &p, program->argument_bytes);
}

// ---- Lists. Each has its record before any that refers to it.

typedef struct saved_list {
    uint64_t number;
    int height; // 1, and one more for each level of lists within it
} saved_list;

static saved_list add_list(saving *s, saved_record kind, const command_list *list);

static saved_list add_body(saving *s, const command_list *body) {
    return body->first || body->driver_node_count ? add_list(s, SAVED_BODY, body) : (saved_list){0};
}

// A child that is launched many times is saved once.
static saved_list add_child(saving *s, const device_graph *graph) {
    saved_list *known = pointer_map_get(&s->graphs, (uintptr_t)graph);
    if (known) return *known;
    known = NEW(&s->arena, saved_list);
    arena_check(&s->arena, pointer_map_set(&s->graphs, (uintptr_t)graph, known));
    return *known = add_list(s, SAVED_GRAPH, &graph->commands);
}

// These two give the height of the lists that the command refers to.

static int put_conditional(saving *s, text *out, const conditional_command *c) {
    saved_list body = add_body(s, c->body), otherwise = add_body(s, c->otherwise);
    put_number(out, c->loops ? SAVED_WHILE : SAVED_IF);
    put_address(s, out, c->flag, "a conditional");
    put_number(out, body.number);
    if (!c->loops) put_number(out, otherwise.number);
    return (int)max_i64(body.height, otherwise.height);
}

static int put_command(saving *s, text *out, const device_command *c) {
    switch (c->kind) {
    case COMMAND_LAUNCH: put_launch(s, out, c->launch); break;
    case COMMAND_COPY: put_copy(s, out, c->copy.dest, c->copy.source); break;
    case COMMAND_FILL: put_fill(s, out, c->fill.dest, c->fill.value); break;
    case COMMAND_CALL: put_cpu_step(s, out, c); break;
    case COMMAND_PROGRAM: put_gpu_step(s, out, c); break;
    case COMMAND_PRODUCT: put_product(s, out, c); break;
    case COMMAND_TRANSFER:
        refuse_to_save(s, "it has a copy from %s to %s", c->transfer->from->info.alias,
                       c->transfer->to->info.alias);
    case COMMAND_IMAGE_COPY: refuse_to_save(s, "it has a copy of a texture on a GPU");
    case COMMAND_RECORD_EVENT:
    case COMMAND_WAIT_EVENT: refuse_to_save(s, "it uses an external or timed event");
    case COMMAND_CONDITIONAL: return put_conditional(s, out, &c->conditional);
    case COMMAND_GRAPH: {
        saved_list child = add_child(s, c->graph);
        put_number(out, SAVED_CHILD);
        put_number(out, child.number);
        return child.height;
    }
    }
    return 0;
}

static saved_list add_list(saving *s, saved_record kind, const command_list *list) {
    text out = {&s->arena};
    int height = 1;
    for (const listed_command *item = list->first; item; item = item->next)
        height = (int)max_i64(height, 1 + put_command(s, &out, &item->command));
    if (height > MOST_NESTED_LISTS) refuse_nesting(s);
    if (list->driver_node_count > list->own_node_count)
        refuse_to_save(s, "it has work that another library has put on the stream");
    return (saved_list){add_record(s, kind, "", &out), height};
}

// ---- Parameters

static void check_param(saving *s, const weft_graph_param *param) {
    const weft_array_info *info = &param->array->info;
    if (info->device != s->device)
        arena_throw(&s->arena, FAIL(WEFT_INVALID_ARGUMENT,
                                    "expected the parameter '%s' on %s, where the graph is, but it is on %s",
                                    param->name, s->device->info.alias, info->device->info.alias));
    if (info->type->array_count)
        refuse_to_save(s,
                       "the elements of the parameter '%s' have arrays, whose addresses cannot be copied in "
                       "or out; name those arrays instead",
                       param->name);
}

static void add_param(saving *s, const weft_graph_param *param) {
    const weft_type *type = param->array->info.type;
    if (!type_is_numeric(type)) type = weft_type_vector(WEFT_UINT8, (int)type->size_bytes);
    if (!type || type->is_generic)
        refuse_to_save(s, "the structs of the parameter '%s' are empty or too large", param->name);
    text out = {&s->arena};
    put_number(&out, type->kind);
    put_number(&out, type->scalar);
    put_number(&out, (uint64_t)type->rows);
    put_number(&out, (uint64_t)type->columns);
    put_view(s, &out, &param->array->view, "a parameter");
    add_record(s, SAVED_PARAM, param->name, &out);
}

// A name may come twice for the same array, as that of an input and of an output.
static void add_params(saving *s, const weft_graph_save_desc *desc) {
    name_map added = {0};
    for (int i = 0; i < desc->param_count; i++) {
        const weft_graph_param *param = &desc->params[i];
        const weft_array *known = name_map_get(&added, param->name);
        check_param(s, param);
        if (known && !views_equal(&known->view, &param->array->view))
            arena_throw(&s->arena,
                        FAIL(WEFT_INVALID_ARGUMENT, "two different arrays have the name '%s'", param->name));
        if (!known) add_param(s, param);
        name_map_set(&s->arena, &added, param->name, param->array);
    }
}

// ---- The file

typedef struct request {
    saving s;
    const device_graph *graph;
    const weft_graph_save_desc *desc;
    const char *path;
} request;

static void add_divergences(saving *s) {
    FOR_EACH(record, s->divergences) {
        text out = {&s->arena};
        put_address(s, &out, *record, "a checkpointed loop");
        add_record(s, SAVED_DIVERGENCE, "", &out);
    }
}

static void save(void *context) {
    request *r = context;
    saving *s = &r->s;
    bundle_header header = {.version = WEFT_SAVED_GRAPH_VERSION};
    memcpy(header.magic, SAVED_GRAPH_MAGIC, sizeof header.magic);
    memcpy(file_extend(s, sizeof header), &header, sizeof header);
    text library = {&s->arena};
    put_number(&library, KERNEL_ABI_VERSION);
    put_text(&library, s->device->backend->name);
    add_record(s, SAVED_LIBRARY, weft_version(), &library);

    find_blocks(s, r->graph, r->desc);
    add_params(s, r->desc);
    add_list(s, SAVED_GRAPH, &r->graph->commands);
    add_divergences(s);
    add_blocks(s);
    add_basic_programs(s);

    uint64_t checksum = saved_checksum(s->file.data, s->file.size_bytes);
    memcpy(file_extend(s, sizeof checksum), &checksum, sizeof checksum);
    arena_check(&s->arena, file_publish(r->path, s->file.data, s->file.size_bytes));
}

weft_status weft_graph_save(const weft_graph *graph, const weft_graph_save_desc *desc, const char *path) {
    static const weft_graph_save_desc no_params;
    REQUIRE(graph);
    REQUIRE(path);
    if (!desc) desc = &no_params;
    REQUIRE(desc->params || desc->param_count <= 0);
    for (int i = 0; i < desc->param_count; i++) {
        REQUIRE(desc->params[i].name);
        REQUIRE(desc->params[i].array);
    }
    weft_device *device = weft_graph_device(graph);
    if (!graph_captured(graph))
        return FAIL(WEFT_MISMATCH,
                    "cannot save the graph of an external capture, which another library owns");
    if (is_captured(device))
        return FAIL(WEFT_MISMATCH, "cannot save a graph during a capture on %s", device->info.alias);

    request r = {{.device = device, .adds_ptx = desc->adds_ptx}, graph_captured(graph), desc, path};
    weft_tape *paused = tape_switch(NULL);
    weft_status status = arena_catch(&r.s.arena, save, &r);
    tape_switch(paused);
    cache_entry_free(&r.s.entry);
    pointer_map_clear(&r.s.kernels, NULL);
    pointer_map_clear(&r.s.graphs, NULL);
    pointer_map_clear(&r.s.typed_by_place, NULL);
    pointer_map_clear(&r.s.objects_by_tag, NULL);
    free(r.s.file.data);
    arena_free(&r.s.arena);
    return status;
}
