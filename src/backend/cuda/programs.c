// The library's own `.cu` files: built on first use, and loaded for the life of the process.
#include "backend/cache.h"
#include "backend/cuda/cuda.h"
#include "base/arena.h"

typedef struct loaded_entry {
    struct loaded_entry *next;
    digest program; // of the file's name and the defines
    uint64_t name;
    cu_handle module, function;
} loaded_entry;

// ---- Source

typedef struct assembly {
    arena arena;
    const cuda_call *call;
    text source;
    name_map included;
} assembly;

static void include(assembly *a, const char *name) {
    static const char directive[] = "#include \"";
    if (name_map_get(&a->included, name)) return;
    name_map_set(&a->arena, &a->included, name, a);
    const char *line = embedded_text(name);
    if (!line) arena_throw(&a->arena, FAIL(WEFT_INTERNAL, "the library has no file '%s'", name));
    for (size_t length; *line; line += length) {
        length = strcspn(line, "\n");
        length += line[length] == '\n';
        if (strncmp(line, directive, sizeof directive - 1) != 0) {
            text_add(&a->source, line, length);
            continue;
        }
        const char *path = line + sizeof directive - 1;
        path = arena_text(&a->arena, path, strcspn(path, "\""));
        include(a, strchr(path, '/') ? strrchr(path, '/') + 1 : path);
    }
}

static void assemble(void *context) {
    assembly *a = context;
    text_printf(&a->source, "%s\n", a->call->defines ? a->call->defines : "");
    include(a, a->call->file);
}

static weft_status make_source(void *call, blob *source, blob *facts) {
    (void)facts;
    assembly a = {.call = call, .source = {&a.arena}};
    weft_status status = arena_catch(&a.arena, assemble, &a);
    if (status == WEFT_OK && !(source->data = strdup(a.source.chars))) status = OUT_OF_MEMORY();
    arena_free(&a.arena);
    return status;
}

// ---- Loading

static digest key_of(const cuda_call *call) {
    digest key = {0};
    digest_text(&key, call->file);
    if (call->defines) digest_text(&key, call->defines);
    return key;
}

weft_status cuda_obtain_program(int arch, const cuda_call *call, cache_entry *out) {
    return cache_obtain(arch, key_of(call), make_source, (void *)call, out);
}

static weft_status load_module(gpu *g, const cuda_call *call, cu_handle *out) {
    cache_entry built;
    WEFT_TRY(cuda_obtain_program(g->device.info.arch, call, &built));
    cu_result result = driver.cuModuleLoadData(out, built.code.data);
    cache_entry_free(&built);
    return result ? driver_failure(result, "cuModuleLoadData") : WEFT_OK;
}

// Threads that race each add an entry, and either serves.
static weft_status find_function(gpu *g, const cuda_call *call, cu_handle *out) {
    loaded_entry wanted = {.program = key_of(call), .name = hash_quick(call->entry, strlen(call->entry))};
    _Atomic(loaded_entry *) *bucket = &g->entries[wanted.program.low % ENTRY_BUCKETS];
    for (const loaded_entry *e = *bucket; e; e = e->next) {
        if (memcmp(&e->program, &wanted.program, sizeof e->program) != 0) continue;
        wanted.module = e->module;
        *out = e->function;
        if (e->name == wanted.name) return WEFT_OK;
    }
    RELAX();
    if (!wanted.module) WEFT_TRY(load_module(g, call, &wanted.module));
    CU_TRY(cuModuleGetFunction, &wanted.function, wanted.module, call->entry);
    *out = wanted.function;
    loaded_entry *added = malloc(sizeof *added);
    if (!added) return OUT_OF_MEMORY();
    *added = wanted;
    while (!atomic_compare_exchange_weak(bucket, &added->next, added)) {
    }
    return WEFT_OK;
}

weft_status cuda_run(weft_device *device, void *stream, const cuda_call *call) {
    if (call->blocks > INT32_MAX) return FAIL(WEFT_INVALID_ARGUMENT, "too many elements for one launch");
    ENTER(gpu_of(device));
    cu_handle function = NULL;
    WEFT_TRY(find_function(gpu_of(device), call, &function));
    void *parameters[] = {(void *)call->arguments};
    CU_TRY(cuLaunchKernel, function, (unsigned)call->blocks, 1, 1, call->threads, 1, 1, 0, stream, parameters,
           NULL);
    return WEFT_OK;
}
