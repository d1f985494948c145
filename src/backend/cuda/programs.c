// The library's own `.cu` files: built on first use, and loaded for the life of the process.
#include "backend/programs.h"
#include "backend/cuda/cuda.h"

typedef struct loaded_entry {
    struct loaded_entry *next;
    digest program; // of the file's name and the defines
    uint64_t name;
    cu_handle module, function;
} loaded_entry;

static weft_status load_module(gpu *g, const program_launch *launch, cu_handle *out) {
    cache_entry built;
    int arch = program_bundled_arch(g->device.info.arch, launch);
    WEFT_TRY(program_obtain(arch ? arch : g->device.info.arch, launch, &built));
    cu_result result = driver.cuModuleLoadData(out, built.code.data);
    cache_entry_free(&built);
    log_message(WEFT_LOG_DEBUG, "loaded program '%s'%s on %s", launch->file, arch ? ", from a bundle" : "",
                g->device.info.alias);
    return result ? driver_failure(result, "cuModuleLoadData") : WEFT_OK;
}

// Threads that race each add an entry, and either serves.
static weft_status find_function(gpu *g, const program_launch *launch, cu_handle *out) {
    loaded_entry wanted = {.program = program_key(launch),
                           .name = hash_quick(launch->entry, strlen(launch->entry))};
    _Atomic(loaded_entry *) *bucket = &g->entries[wanted.program.low % ENTRY_BUCKETS];
    for (const loaded_entry *e = *bucket; e; e = e->next) {
        if (memcmp(&e->program, &wanted.program, sizeof e->program) != 0) continue;
        wanted.module = e->module;
        *out = e->function;
        if (e->name == wanted.name) return WEFT_OK;
    }
    RELAX();
    if (!wanted.module) WEFT_TRY(load_module(g, launch, &wanted.module));
    CU_TRY(cuModuleGetFunction, &wanted.function, wanted.module, launch->entry);
    *out = wanted.function;
    loaded_entry *added = malloc(sizeof *added);
    if (!added) return OUT_OF_MEMORY();
    *added = wanted;
    while (!atomic_compare_exchange_weak(bucket, &added->next, added)) {
    }
    return WEFT_OK;
}

weft_status cuda_describe_program(weft_device *device, const program_launch *launch, driver_launch *out) {
    if (launch->blocks > INT32_MAX) return FAIL(WEFT_INVALID_ARGUMENT, "too many elements for one launch");
    ENTER(gpu_of(device));
    cu_handle function = launch->loaded_entry;
    if (!function) WEFT_TRY(find_function(gpu_of(device), launch, &function));
    driver_launch_init(out, function, launch->blocks, launch->threads, (void *)launch->arguments);
    return WEFT_OK;
}

weft_status cuda_launch_program(weft_device *device, void *stream, const program_launch *launch) {
    ENTER(gpu_of(device));
    driver_launch described = {0};
    WEFT_TRY(cuda_describe_program(device, launch, &described));
    return driver_launch_run(&described, stream);
}
