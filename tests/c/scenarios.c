#include "scenarios.h"

#include <unistd.h>

struct belongings {
    weft_array *x, *y, *indices, *direction, *change;
    weft_module *module;
    weft_kernel *kernel;
    weft_tape *tape;
    weft_graph *graph;
    weft_mesh *mesh;
    weft_hash_grid *grid;
    weft_bsr matrix, product;
    weft_volume *volume, *loaded;
    weft_texture *texture;
    weft_surface surface;
    weft_mapper *mapper;
    weft_map_results mapped;
    weft_stream *stream;
    weft_event *event;
    weft_device *device;
    void *bytes;
    char path[64];
};

static const char *const KERNEL_FILE = KERNEL_FOLDER "/square.py";
static const float NUMBERS[12] = {3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0};
static const int32_t INDICES[12] = {0, 2, 1, 0, 1, 3, 1, 2, 3, 2, 0, 3};

static weft_status make(const char *type_name, int64_t count, const void *data, weft_array **out) {
    const weft_type *type = weft_type_named(type_name);
    WEFT_TRY(weft_array_create(&(weft_array_desc){type, the_cpu(), 1, {count}, .requires_grad = true}, out));
    return data ? weft_array_write(*out, data, (size_t)count * type->size_bytes) : WEFT_OK;
}

static float first(const weft_array *array) { return *(const float *)weft_array_describe(array)->data; }

static weft_status prepare(belongings *b) {
    if (!b->module) WEFT_TRY(weft_module_load(KERNEL_FILE, &b->module));
    WEFT_TRY(weft_module_kernel(b->module, "square", &b->kernel));
    WEFT_TRY(make("vec3", 1, NUMBERS, &b->x));
    return make("float32", 1, NULL, &b->y);
}

static weft_status square(belongings *b) { return LAUNCH(b->kernel, the_cpu(), 1, ARRAY(b->x), ARRAY(b->y)); }

static weft_status launch(belongings *b) {
    WEFT_TRY(prepare(b));
    WEFT_TRY(square(b));
    CHECK(first(b->y) == 9);
    return WEFT_OK;
}

static weft_status compile(belongings *b) {
    WEFT_TRY(prepare(b));
    return weft_kernel_listing(b->kernel, &(weft_build_desc){.adjoint = true}, WEFT_LISTING_SOURCE,
                               (char **)&b->bytes);
}

// The fill makes the tape save `x`.
static weft_status differentiate(belongings *b) {
    WEFT_TRY(prepare(b));
    WEFT_TRY(weft_tape_create(&b->tape));
    WEFT_TRY(weft_tape_begin(b->tape));
    weft_status status = square(b);
    if (status == WEFT_OK) status = weft_array_fill(b->x, NULL);
    WEFT_TRY(weft_tape_end(b->tape));
    WEFT_TRY(status);
    WEFT_TRY(weft_tape_backward(b->tape, b->y));
    CHECK(first(weft_array_grad(b->x)) == 6 && first(b->x) == 0);
    return weft_tape_picture(b->tape, NULL, (char **)&b->bytes);
}

// The graph overwrites `x`, which the tape has to save.
static weft_status graph_on_tape(belongings *b) {
    WEFT_TRY(prepare(b));
    WEFT_TRY(weft_capture_begin(&(weft_capture_desc){the_cpu()}));
    weft_status status = weft_array_fill(b->x, NULL);
    WEFT_TRY(weft_capture_end(&(weft_capture_desc){the_cpu()}, &b->graph));
    WEFT_TRY(status);
    WEFT_TRY(weft_tape_create(&b->tape));
    WEFT_TRY(weft_tape_begin(b->tape));
    status = square(b);
    if (status == WEFT_OK) status = weft_graph_launch(b->graph, NULL);
    WEFT_TRY(weft_tape_end(b->tape));
    WEFT_TRY(status);
    WEFT_TRY(weft_tape_backward(b->tape, b->y));
    CHECK(first(weft_array_grad(b->x)) == 6 && first(b->x) == 0);
    return WEFT_OK;
}

static weft_status step(void *b, int64_t index) {
    (void)index;
    return square(b);
}

static weft_status checkpoints(belongings *b) {
    WEFT_TRY(prepare(b));
    WEFT_TRY(weft_tape_create(&b->tape));
    WEFT_TRY(weft_tape_begin(b->tape));
    weft_status status = weft_checkpointed_loop(&(weft_loop_desc){4, step, b, NULL, &b->y, 1});
    WEFT_TRY(weft_tape_end(b->tape));
    WEFT_TRY(status);
    WEFT_TRY(weft_tape_backward(b->tape, b->y));
    CHECK(first(weft_array_grad(b->x)) == 6);
    return WEFT_OK;
}

static weft_status hessian(belongings *b) {
    WEFT_TRY(prepare(b));
    WEFT_TRY(make("vec3", 1, NUMBERS, &b->direction));
    WEFT_TRY(make("vec3", 1, NULL, &b->change));
    WEFT_TRY(weft_tape_create(&b->tape));
    WEFT_TRY(weft_tape_begin(b->tape));
    weft_status status = square(b);
    WEFT_TRY(weft_tape_end(b->tape));
    WEFT_TRY(status);
    weft_tangent in = {b->x, b->direction}, out = {b->x, b->change};
    WEFT_TRY(weft_tape_hvp(b->tape, b->y, &(weft_tangent_desc){&in, 1, &out, 1}));
    CHECK(first(b->change) == 6);
    return WEFT_OK;
}

// A library that cannot be loaded must not look like one that lacks the name.
static weft_status map(belongings *b) {
    weft_value callee;
    WEFT_TRY(weft_language_lookup("length", &callee));
    CHECK(callee.kind == WEFT_VALUE_BUILTIN);
    WEFT_TRY(make("vec3", 1, NUMBERS, &b->x));
    WEFT_TRY(weft_mapper_create(&callee, &b->mapper));
    WEFT_TRY(weft_map(&(weft_map_desc){b->mapper, &(weft_map_input){ARRAY(b->x)}, 1}, &b->mapped));
    CHECK(first(b->mapped.arrays[0]) == 3);
    WEFT_TRY(weft_sgd_step(&(weft_sgd){.lr = 1}, &(weft_trainable){b->x, b->x}, 1));
    CHECK(first(b->x) == 0);
    return WEFT_OK;
}

static weft_status clear(void *b) { return weft_array_fill(((belongings *)b)->indices, NULL); }

static weft_status square_and_clear(void *b) {
    WEFT_TRY(square(b));
    return clear(b);
}

static weft_status loop_once(void *b) {
    weft_array *condition = ((belongings *)b)->indices;
    return weft_graph_while(&(weft_condition_desc){condition, .body = square_and_clear, .user = b});
}

static weft_status record_conditionals(belongings *b) {
    WEFT_TRY(weft_tape_begin(b->tape));
    weft_status status = weft_graph_if(&(weft_condition_desc){b->indices, .body = loop_once, .user = b});
    WEFT_TRY(weft_tape_end(b->tape));
    return status;
}

static weft_status conditionals(belongings *b) {
    weft_capture_desc capture = {the_cpu()};
    WEFT_TRY(prepare(b));
    WEFT_TRY(make("int32", 1, &(int32_t){1}, &b->indices));
    WEFT_TRY(make("float32", 1, NULL, &b->change));
    WEFT_TRY(weft_tape_create(&b->tape));
    WEFT_TRY(weft_capture_begin(&capture));
    weft_status status = record_conditionals(b), ended = weft_capture_end(&capture, &b->graph);
    WEFT_TRY(status);
    WEFT_TRY(ended);
    WEFT_TRY(weft_graph_launch(b->graph, NULL));
    WEFT_TRY(weft_tape_backward(b->tape, b->y));
    weft_tangent in = {b->x, b->x}, out = {b->y, b->change};
    WEFT_TRY(weft_tape_jvp(b->tape, &(weft_tangent_desc){&in, 1, &out, 1}));
    CHECK(first(weft_array_grad(b->x)) == 6 && first(b->change) == 18);
    return WEFT_OK;
}

// For the double of the driver, which runs no generated kernel.
static weft_status gpu(belongings *b) {
    WEFT_TRY(weft_device_get("cuda:0", &b->device));
    WEFT_TRY(weft_module_load(KERNEL_FILE, &b->module));
    WEFT_TRY(weft_module_kernel(b->module, "square", &b->kernel));
    WEFT_TRY(weft_array_create(&(weft_array_desc){weft_type_named("vec3"), b->device, 1, {1}}, &b->x));
    WEFT_TRY(weft_array_create(&(weft_array_desc){weft_type_named("float32"), b->device, 1, {1}}, &b->y));
    WEFT_TRY(weft_array_create(&(weft_array_desc){weft_type_named("int32"), b->device, 1, {1}}, &b->indices));
    WEFT_TRY(weft_array_write(b->indices, &(int32_t){1}, sizeof(int32_t)));
    WEFT_TRY(weft_stream_create(&(weft_stream_desc){b->device}, &b->stream));
    WEFT_TRY(weft_event_create(&(weft_event_desc){b->device}, &b->event));
    WEFT_TRY(weft_stream_record(b->stream, b->event, false));
    WEFT_TRY(weft_capture_begin(&(weft_capture_desc){b->device}));
    weft_status status = LAUNCH(b->kernel, b->device, 1, ARRAY(b->x), ARRAY(b->y));
    if (status == WEFT_OK)
        status = weft_graph_while(&(weft_condition_desc){b->indices, .body = clear, .user = b});
    weft_status ended = weft_capture_end(&(weft_capture_desc){b->device}, &b->graph);
    WEFT_TRY(status);
    WEFT_TRY(ended);
    WEFT_TRY(weft_graph_launch(b->graph, b->stream));
    int32_t flag;
    WEFT_TRY(weft_array_read(b->indices, &flag, sizeof flag));
    CHECK(flag == 0);
    return WEFT_OK;
}

static weft_status replay(belongings *b) {
    weft_capture_desc capture = {the_cpu()};
    WEFT_TRY(prepare(b));
    WEFT_TRY(weft_capture_begin(&capture));
    weft_status status = square(b);
    if (status == WEFT_OK) status = weft_array_fill(b->x, NULL);
    WEFT_TRY(weft_capture_end(&capture, &b->graph));
    WEFT_TRY(status);
    WEFT_TRY(weft_graph_launch(b->graph, NULL));
    CHECK(first(b->y) == 9 && first(b->x) == 0);
    return WEFT_OK;
}

static weft_status saved_graph(belongings *b) {
    WEFT_TRY(replay(b));
    WEFT_TRY(weft_graph_save(b->graph, &(weft_graph_save_desc){&(weft_graph_param){"y", b->y}, 1}, b->path));
    weft_graph_release(b->graph);
    WEFT_TRY(weft_graph_load(b->path, the_cpu(), &b->graph));
    WEFT_TRY(weft_graph_launch(b->graph, NULL));
    WEFT_TRY(weft_graph_get_param(b->graph, "y", b->y));
    CHECK(first(b->y) == 0);
    return WEFT_OK;
}

static weft_status mesh(belongings *b) {
    size_t size_bytes;
    WEFT_TRY(make("vec3", 4, NUMBERS, &b->x));
    WEFT_TRY(make("int32", 12, INDICES, &b->indices));
    WEFT_TRY(weft_surface_encode(&(weft_surface){b->x, b->indices},
                                 &(weft_surface_file){.format = WEFT_SURFACE_PLY}, &b->bytes, &size_bytes));
    WEFT_TRY(weft_surface_decode(b->bytes, size_bytes, NULL, the_cpu(), &b->surface));
    CHECK(first(b->surface.points) == 3);
    WEFT_TRY(weft_mesh_create(
        &(weft_mesh_desc){b->surface.points, b->surface.indices, .support_winding_number = true}, &b->mesh));
    WEFT_TRY(weft_mesh_refit(b->mesh));
    return weft_mesh_rebuild(b->mesh);
}

static weft_status hash_grid(belongings *b) {
    WEFT_TRY(make("vec3", 4, NUMBERS, &b->x));
    WEFT_TRY(weft_hash_grid_create(&(weft_hash_grid_desc){{4, 4, 4}, the_cpu()}, &b->grid));
    WEFT_TRY(weft_hash_grid_build(b->grid, b->x, 1, NULL));
    return weft_hash_grid_reserve(b->grid, 100, true);
}

// The matrix is diag(3, 2, 1).
static weft_status sparse(belongings *b) {
    WEFT_TRY(make("float32", 3, (float[]){3, 2, 1}, &b->x));
    WEFT_TRY(make("float32", 3, NULL, &b->y));
    WEFT_TRY(make("int32", 3, (int32_t[]){0, 1, 2}, &b->indices));
    const weft_type *type = weft_array_describe(b->x)->type;
    WEFT_TRY(weft_bsr_create(type, the_cpu(), 3, 3, &b->matrix));
    WEFT_TRY(weft_bsr_create(type, the_cpu(), 3, 3, &b->product));
    WEFT_TRY(
        weft_bsr_set_triplets(&b->matrix, &(weft_triplets){b->indices, b->indices, b->x}, WEFT_BSR_COMPACT));
    WEFT_TRY(weft_bsr_mm(&b->matrix, &b->matrix, &b->product, 1, 0, &(weft_bsr_product_desc){0}));
    WEFT_TRY(weft_bsr_mv(&b->product, b->x, b->y, 1, 0, true));
    CHECK(first(b->y) == 27);
    weft_solve_result result;
    WEFT_TRY(weft_solve(&(weft_solve_desc){WEFT_SOLVER_GMRES, {&b->matrix}, .b = b->x, .x = b->y}, &result));
    CHECK(fabsf(first(b->y) - 1) < 1e-4f);
    return WEFT_OK;
}

// The same matrix, whose diagonal is the right side too.
static weft_status solve_on_tape(belongings *b) {
    WEFT_TRY(make("float32", 3, (float[]){3, 2, 1}, &b->x));
    WEFT_TRY(make("float32", 3, NULL, &b->y));
    WEFT_TRY(make("float32", 3, (float[]){6, 6, 6}, &b->direction));
    WEFT_TRY(weft_bsr_create(weft_array_describe(b->x)->type, the_cpu(), 3, 3, &b->matrix));
    WEFT_TRY(weft_bsr_set_diagonal(&b->matrix, 3, 3, b->x));
    WEFT_TRY(weft_tape_create(&b->tape));
    WEFT_TRY(weft_tape_begin(b->tape));
    weft_status status =
        weft_solve(&(weft_solve_desc){.a = {.sparse = &b->matrix}, .b = b->x, .x = b->y}, NULL);
    WEFT_TRY(weft_tape_end(b->tape));
    WEFT_TRY(status);
    WEFT_TRY(weft_tape_seed(b->tape, b->y, b->direction));
    WEFT_TRY(weft_tape_backward(b->tape, NULL));
    CHECK(fabsf(first(weft_array_grad(b->x)) - 2) < 1e-4f);
    CHECK(fabsf(first(weft_array_grad(b->matrix.values)) + 2) < 1e-4f);
    return WEFT_OK;
}

static weft_status sort(belongings *b) {
    enum { COUNT = 3000 };
    static float keys[2 * COUNT];
    for (int i = 0; i < COUNT; i++) keys[i] = (float)(COUNT - i);
    WEFT_TRY(make("float32", 2L * COUNT, keys, &b->x));
    WEFT_TRY(make("float32", 2L * COUNT, keys, &b->y));
    WEFT_TRY(weft_sort_pairs(&(weft_sort_desc){b->x, b->y, COUNT}));
    WEFT_TRY(weft_array_scan(b->x, b->y, true));
    CHECK(first(b->x) == 1);
    return WEFT_OK;
}

static weft_status volume(belongings *b) {
    WEFT_TRY(make("float32", 1, NULL, &b->x));
    weft_volume_desc desc = {weft_array_describe(b->x)->type, .voxel_size = {1, 1, 1}};
    WEFT_TRY(weft_volume_create_box(&desc, &(weft_volume_box){.max = {9, 1, 1}}, the_cpu(), &b->volume));
    WEFT_TRY(weft_volume_save(b->volume, b->path, WEFT_CODEC_BLOSC));
    WEFT_TRY(weft_volume_load(b->path, the_cpu(), &b->loaded));
    CHECK(weft_volume_describe(b->loaded)->counts.tiles == 2);
    return WEFT_OK;
}

static weft_status texture(belongings *b) {
    WEFT_TRY(make("float32", 12, NUMBERS, &b->x));
    WEFT_TRY(weft_texture_create(&(weft_texture_desc){1, the_cpu(), b->x, .level_count = 3}, &b->texture));
    CHECK(weft_texture_describe(b->texture)->value.size[0] == 12);
    return WEFT_OK;
}

static weft_status bundle(belongings *b) {
    WEFT_TRY(weft_bundle_write(&(weft_bundle_desc){KERNEL_FILE}, b->path));
    WEFT_TRY(weft_bundle_load(b->path, &b->module));
    return launch(b);
}

const scenario SCENARIOS[] = {
    {"launch", launch},
    {"compile", compile},
    {"tape", differentiate},
    {"graph", replay},
    {"saved_graph", saved_graph},
    {"graph_on_tape", graph_on_tape},
    {"mesh", mesh},
    {"hash_grid", hash_grid},
    {"sparse", sparse},
    {"solve_on_tape", solve_on_tape},
    {"sort", sort},
    {"volume", volume},
    {"texture", texture},
    {"bundle", bundle},
    {"checkpoints", checkpoints},
    {"conditionals", conditionals},
    {"hessian", hessian},
    {"map", map},
    {"gpu", gpu},
    {0},
};

weft_status run_scenario(const scenario *s) {
    belongings b = {0};
    snprintf(b.path, sizeof b.path, "scenario-%d.tmp", (int)getpid());
    weft_status status = s->run(&b);
    unlink(b.path);
    free(b.bytes);
    for (int i = 0; i < b.mapped.count; i++) weft_array_release(b.mapped.arrays[i]);
    weft_mapper_release(b.mapper);
    weft_event_release(b.event);
    weft_stream_release(b.stream);
    weft_surface_release(&b.surface);
    weft_texture_release(b.texture);
    weft_volume_release(b.loaded);
    weft_volume_release(b.volume);
    weft_bsr_release(&b.product);
    weft_bsr_release(&b.matrix);
    weft_hash_grid_release(b.grid);
    weft_mesh_release(b.mesh);
    weft_graph_release(b.graph);
    weft_tape_release(b.tape);
    weft_kernel_release(b.kernel);
    weft_module_release(b.module);
    weft_array_release(b.indices);
    weft_array_release(b.change);
    weft_array_release(b.direction);
    weft_array_release(b.y);
    weft_array_release(b.x);
    if (b.device) OK(weft_device_synchronize(b.device));
    return status;
}
