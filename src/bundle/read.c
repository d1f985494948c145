// Reads a bundle as a module.
#include "backend/cache.h"
#include "backend/gpus.h"
#include "bundle/format.h"
#include "compiler/files/files.h"
#include "weft/config.h"

typedef struct reading {
    arena arena;
    const char *name, *data;
    size_t size_bytes;
    LIST(module_file) sources;
    LIST(blob) code;
    LIST(const char *) targets;
    LIST(int) archs;     // of those whose code this library can use
    const char *version; // of the library that built it
    bool is_own_build;
    weft_module *module;
} reading;

static _Noreturn void refuse(reading *r, weft_status status, const char *reason) {
    arena_throw(&r->arena, FAIL(status, "cannot load the bundle '%s': %s", r->name, reason));
}

static void check_frame(reading *r) {
    bundle_header header;
    uint64_t checksum;
    if (is_lfs_pointer(r->data, r->size_bytes)) refuse(r, WEFT_INVALID_ARGUMENT, LFS_ADVICE);
    if (r->size_bytes < sizeof header.magic || memcmp(r->data, BUNDLE_MAGIC, sizeof header.magic) != 0)
        refuse(r, WEFT_INVALID_ARGUMENT, "it is not a bundle; make one with `weft build`");
    if (r->size_bytes < sizeof header + sizeof checksum) refuse(r, WEFT_INVALID_ARGUMENT, "it is cut short");
    memcpy(&header, r->data, sizeof header);
    memcpy(&checksum, r->data + r->size_bytes - sizeof checksum, sizeof checksum);
    if (header.version != WEFT_BUNDLE_VERSION)
        refuse(r, WEFT_MISMATCH,
               arena_format(&r->arena,
                            "it has format version %llu, and Weft %s reads version %d; update Weft",
                            (unsigned long long)header.version, weft_version(), WEFT_BUNDLE_VERSION));
    if (checksum != bundle_checksum(r->data, r->size_bytes - sizeof checksum))
        refuse(r, WEFT_INVALID_ARGUMENT, "it is damaged or cut short: its checksum does not match");
}

static void read_records(reading *r) {
    arena *a = &r->arena;
    const char *at = r->data + sizeof(bundle_header), *end = r->data + r->size_bytes - sizeof(uint64_t);
    while (at < end) {
        record_header header = {.data_bytes = UINT64_MAX};
        size_t left = (size_t)(end - at);
        if (left >= sizeof header) memcpy(&header, at, sizeof header);
        if (header.data_bytes > left || sizeof header + header.name_bytes + header.data_bytes > left)
            refuse(r, WEFT_INVALID_ARGUMENT, "it is damaged: a record runs past its end");
        const char *name = arena_text(a, at + sizeof header, header.name_bytes);
        blob data = {(char *)at + sizeof header + header.name_bytes, header.data_bytes};
        at = data.data + data.size_bytes;
        if (header.kind == RECORD_SOURCE) PUSH(a, r->sources, ((module_file){name, data}));
        if (header.kind == RECORD_TARGET) PUSH(a, r->targets, name);
        if (header.kind == RECORD_CODE) PUSH(a, r->code, data);
        if (header.kind != RECORD_LIBRARY) continue;
        r->version = name;
        r->is_own_build = same_text(arena_text(a, data.data, data.size_bytes), build_identity);
    }
    if (!r->sources.count || !r->targets.count || !r->version)
        refuse(r, WEFT_INVALID_ARGUMENT, "it is damaged: it lacks its source, its targets or its version");
}

static bool has_code(const int *archs, int arch_count, const weft_device *device) {
    for (int i = 0; i < arch_count; i++) {
        if (rank_arch(archs[i], device->info.arch)) return true;
    }
    return false;
}

static bool can_serve(const reading *r, const weft_device *device) {
    return has_code(r->archs.items, r->archs.count, device) || has_toolchain(device->info.arch);
}

static const char *describe_code(reading *r) {
    if (!r->is_own_build)
        return arena_format(&r->arena, "another build of Weft (%.40s) made its code", r->version);
    text names = {&r->arena};
    FOR_EACH(target, r->targets) text_printf(&names, ", %.40s", *target);
    return arena_format(&r->arena, "it was built for %s", text_after_comma(&names));
}

static void check_devices(reading *r) {
    FOR_EACH(target, r->targets) {
        if (r->is_own_build && arch_named(*target)) PUSH(&r->arena, r->archs, arch_named(*target));
    }
    text present = {&r->arena};
    bool serves_any = false;
    for (int ordinal = -1; ordinal < gpu_count(); ordinal++) {
        weft_device *device = host_device();
        if (ordinal >= 0) arena_check(&r->arena, gpu_at(ordinal, &device));
        serves_any |= can_serve(r, device);
        text_printf(&present, ", %s", target_for(device->info.arch).name);
    }
    if (!serves_any)
        refuse(r, WEFT_MISMATCH,
               arena_format(&r->arena,
                            "%s, and there is no compiler here to build it for %s; build it for one of "
                            "those, with the library that loads it",
                            describe_code(r), text_after_comma(&present)));
    weft_device *preferred;
    if (weft_device_get(NULL, &preferred) == WEFT_OK && !can_serve(r, preferred))
        warn("the bundle '%s' has no code for the default device %s (%s), and there is no compiler for that: "
             "%s; choose a device for which weft_bundle_has_code holds",
             r->name, preferred->info.alias, target_for(preferred->info.arch).name, describe_code(r));
}

static void offer_code(void *context) {
    reading *r = context;
    arena *a = &r->module->arena;
    blob *files = NEW_ARRAY(a, blob, r->code.count);
    for (int i = 0; i < r->code.count; i++) {
        blob file = r->code.items[i];
        files[i] = (blob){arena_copy(a, file.data, file.size_bytes), file.size_bytes};
    }
    FOR_EACH(arch, r->archs) PUSH(a, r->module->bundled_archs, *arch);
    offered_entries *offer = NEW(a, offered_entries);
    *offer = (offered_entries){NULL, files, r->code.count, r->module->bundled_archs.items, r->archs.count};
    arena_defer(a, cache_withdraw, offer);
    cache_offer(offer);
}

static void read_bundle(void *context) {
    reading *r = context;
    check_frame(r);
    read_records(r);
    check_devices(r);
    arena_check(&r->arena, module_from_files(r->sources.items, r->sources.count, &r->module));
    if (r->is_own_build) arena_check(&r->arena, arena_catch(&r->module->arena, offer_code, r));
}

weft_status weft_bundle_parse(const char *name, const void *data, size_t size_bytes, weft_module **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(name);
    REQUIRE(data);
    reading r = {.name = name, .data = data, .size_bytes = size_bytes};
    weft_status status = arena_catch(&r.arena, read_bundle, &r);
    arena_free(&r.arena);
    if (status == WEFT_OK)
        *out = r.module;
    else
        weft_module_release(r.module);
    return status;
}

weft_status weft_bundle_load(const char *path, weft_module **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(path);
    blob file;
    WEFT_TRY(file_read(path, &file));
    weft_status status = weft_bundle_parse(path, file.data, file.size_bytes, out);
    free(file.data);
    return status;
}

bool weft_bundle_has_code(const weft_module *module, const weft_device *device) {
    return module && device && has_code(module->bundled_archs.items, module->bundled_archs.count, device);
}
