// Loads a saved graph.
#include "runtime/hook.h"
#include "saved/loading.h"
#include "weft/config.h"

static void check_library(loading *l) {
    require_sound(l, l->records[SAVED_LIBRARY].count == 1, "it does not say what has saved it");
    cursor *c = l->records[SAVED_LIBRARY].items;
    l->version = c->name;
    uint64_t abi = get_number(l, c, UINT64_MAX);
    const char *kind = get_text(l, c);
    expect_end(l, c);
    if (!same_text(kind, l->device->backend->name))
        refuse_to_load(l, "it was saved for a %.40s device, and %s is a %s device", kind,
                       l->device->info.alias, l->device->backend->name);
    if (abi != KERNEL_ABI_VERSION)
        refuse_to_load(l, "Weft %.40s has built its code for kernel ABI %llu, and Weft %s runs ABI %d; %s",
                       l->version, (unsigned long long)abi, weft_version(), KERNEL_ABI_VERSION,
                       abi > KERNEL_ABI_VERSION ? "update Weft" : "save it again");
}

static void read_graph(void *context) {
    loading *l = context;
    read_records(l);
    check_library(l);
    read_code(l);
    read_kernels(l);
    read_basic_programs(l);
    read_blocks(l);
    read_params(l);
    read_divergences(l);
    read_lists(l);
}

static weft_status load(loading *l) {
    WEFT_TRY(arena_catch(l->arena, read_graph, l));
    cache_offer(&l->basic_programs);
    weft_status status = capture_graphs(l);
    cache_withdraw(&l->basic_programs);
    if (status != WEFT_OK) error_annotate("while loading the graph '%s'", l->name);
    return status;
}

weft_status weft_graph_parse(const char *name, const void *data, size_t size_bytes, weft_device *device,
                             weft_graph **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(name);
    REQUIRE(data || !size_bytes);
    if (!device) WEFT_TRY(weft_device_get(NULL, &device));
    if (is_captured(device))
        return FAIL(WEFT_MISMATCH, "cannot load a graph during a capture on %s", device->info.alias);
    loaded_graph *loaded = malloc(sizeof *loaded);
    if (!loaded) return OUT_OF_MEMORY();
    *loaded = (loaded_graph){.references = 1};

    loading l = {.loaded = loaded,
                 .arena = &loaded->arena,
                 .device = device,
                 .name = name,
                 .data = data,
                 .size_bytes = size_bytes};
    weft_tape *paused = tape_switch(NULL);
    weft_status status = load(&l);
    tape_switch(paused);
    if (status == WEFT_OK) *out = weft_graph_retain(outermost_list(&l)->graph);
    FOR_EACH(list, l.graphs) weft_graph_release((*list)->graph);
    free(l.patched);
    kept_loaded_graph.release(loaded);
    return status;
}

weft_status weft_graph_load(const char *path, weft_device *device, weft_graph **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(path);
    blob file;
    WEFT_TRY(file_read(path, &file));
    weft_status status = weft_graph_parse(path, file.data, file.size_bytes, device, out);
    free(file.data);
    return status;
}
