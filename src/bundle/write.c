// Builds a kernel file into a bundle.
#include "bundle/c_names.h"
#include "bundle/contents.h"
#include "bundle/format.h"
#include "compiler/files/files.h"
#include "weft/config.h"

#include <dirent.h>
#include <errno.h>

typedef struct writing {
    arena arena;
    const weft_bundle_desc *desc;
    const char *path;
    text out;
    bundle_contents contents;
    name_map added;            // the checksums of the code so far
    cache_entry entry, cached; // here, so that they are freed after a failure
} writing;

static void add_record(writing *w, record_kind kind, const char *name, const char *data, size_t size_bytes) {
    record_header header = {kind, (uint32_t)strlen(name), size_bytes};
    text_add(&w->out, (const char *)&header, sizeof header);
    text_put(&w->out, name);
    text_add(&w->out, data, size_bytes);
}

// ---- Targets

static bool has_arch(const writing *w, int arch) {
    FOR_EACH(known, w->contents.archs) {
        if (*known == arch) return true;
    }
    return false;
}

// Most code is the same as for the lesser architecture, and is stored only under that.
static void add_arch(writing *w, int arch) {
    if (lesser_arch(arch)) add_arch(w, lesser_arch(arch));
    if (!has_arch(w, arch)) PUSH(&w->arena, w->contents.archs, arch);
}

static _Noreturn void refuse_cpu_target(writing *w, const char *name) {
    text names = {&w->arena};
    for (int arch = ARCH_CPU_BASELINE; arch >= ARCH_CPU_AVX512 && target_for(arch).arch == arch; arch--)
        text_printf(&names, ", %s", target_for(arch).name);
    arena_throw(&w->arena, FAIL(WEFT_INVALID_ARGUMENT,
                                "expected a CPU target of this machine's family (%s), but found '%s'",
                                text_after_comma(&names), name));
}

static void choose_archs(writing *w) {
    const weft_bundle_desc *desc = w->desc;
    int own = target_for(0).arch, newest = 0;
    if (!desc->omits_cpu && !desc->cpu_target_count) add_arch(w, lesser_arch(own) ? lesser_arch(own) : own);
    for (int i = 0; i < desc->cpu_target_count; i++) {
        int arch = arch_named(desc->cpu_targets[i]);
        if (!arch || backend_for(arch)->is_gpu) refuse_cpu_target(w, desc->cpu_targets[i]);
        add_arch(w, arch);
    }
    for (int i = 0; i < desc->cuda_arch_count; i++) {
        add_arch(w, desc->cuda_archs[i]);
        newest = (int)max_i64(newest, desc->cuda_archs[i]);
    }
    if (newest) add_arch(w, newest + ARCH_PORTABLE);
}

// ---- Code

static void add_entry(writing *w, blob file, int arch) {
    w->entry.file = (blob){malloc(file.size_bytes), file.size_bytes};
    if (!w->entry.file.data) arena_throw(&w->arena, OUT_OF_MEMORY());
    memcpy(w->entry.file.data, file.data, file.size_bytes);
    if (cache_open_entry(&w->entry) && (w->entry.source || !lesser_arch(arch))) {
        arena_check(&w->arena, cache_retarget(&w->entry, arch));
        file = w->entry.file;
        const char *sum =
            arena_format(&w->arena, "%llx", (unsigned long long)bundle_checksum(file.data, file.size_bytes));
        if (!name_map_get(&w->added, sum)) add_record(w, RECORD_CODE, "", file.data, file.size_bytes);
        name_map_set(&w->arena, &w->added, sum, w);
    }
    cache_entry_free(&w->entry);
}

static void release_module(void *module) { weft_module_release(module); }
static void close_folder(void *folder) { closedir(folder); }

static void add_code(writing *w, weft_module *module) {
    bundle_contents *c = &w->contents;
    want_module(c, module, !w->desc->cache_folder);
    if (!c->wanted.count && !w->desc->cache_folder && !w->desc->library_count)
        arena_throw(c->arena,
                    FAIL(WEFT_INVALID_ARGUMENT, "'%s' has no kernel to build", w->desc->kernel_file));
    for (int i = 0; i < w->desc->library_count; i++) want_library(c, w->desc->libraries[i]);
    want_basic_programs(c);
    build_contents(c);
    FOR_EACH(code, c->wanted) {
        if (code->entry.data) add_entry(w, code->entry, code->form.target.arch);
    }
}

static void add_cache(writing *w, const char *path) {
    DIR *folder = opendir(path);
    if (!folder) arena_throw(&w->arena, FAIL(WEFT_IO_ERROR, "cannot read '%s': %s", path, strerror(errno)));
    arena_defer(&w->arena, close_folder, folder);
    int count = 0;
    for (const struct dirent *file; (file = readdir(folder));) {
        bool is_entry = is_entry_name(file->d_name) &&
                        cache_read_entry(arena_format(&w->arena, "%s/%s", path, file->d_name), &w->cached);
        FOR_EACH(arch, w->contents.archs) {
            if (!is_entry || (*arch != w->cached.arch && *arch != lesser_arch(w->cached.arch))) continue;
            add_entry(w, w->cached.file, *arch);
            count++;
        }
        cache_entry_free(&w->cached);
    }
    if (!count) warn("'%s' has no code that this build of Weft made for the bundle's targets", path);
}

// ---- The file

// A string is compiled far faster than a list of numbers.
static text as_c_source(arena *a, const text *bundle, const char *prefix) {
    enum { LINE_BYTES = 64 };
    text out = {a};
    text_printf(&out,
                "// A bundle that `weft build` has written.\n#include <stddef.h>\n#pragma GCC diagnostic "
                "ignored \"-Woverlength-strings\"\n"
                "#ifdef __cplusplus\nextern \"C\" {\n#endif\n"
                "extern const char %1$s_bundle[];\nextern const size_t %1$s_bundle_bytes;\n"
                "const size_t %1$s_bundle_bytes = %2$zu;\nconst char %1$s_bundle[] =\n\"",
                prefix, bundle->length);
    for (size_t i = 0; i < bundle->length; i++) {
        unsigned byte = (unsigned char)bundle->chars[i];
        text_add(&out,
                 (char[]){'\\', (char)('0' + byte / 64), (char)('0' + byte / 8 % 8), (char)('0' + byte % 8)},
                 4);
        if (i % LINE_BYTES == LINE_BYTES - 1) text_put(&out, "\"\n\"");
    }
    text_put(&out, "\";\n#ifdef __cplusplus\n}\n#endif\n");
    return out;
}

static void write_bundle(void *context) {
    writing *w = context;
    arena *a = &w->arena;
    choose_archs(w);
    weft_module *module;
    arena_check(a, weft_module_load(w->desc->kernel_file, &module));
    arena_defer(a, release_module, module);

    bundle_header header = {.version = WEFT_BUNDLE_VERSION};
    memcpy(header.magic, BUNDLE_MAGIC, sizeof header.magic);
    text_add(&w->out, (const char *)&header, sizeof header);
    add_record(w, RECORD_LIBRARY, weft_version(), build_identity, strlen(build_identity));
    FOR_EACH(arch, w->contents.archs) add_record(w, RECORD_TARGET, target_for(*arch).name, "", 0);
    FOR_EACH(file, module->files) {
        if (files_are_one(file->path, w->path))
            arena_throw(
                a, FAIL(WEFT_INVALID_ARGUMENT, "the bundle would replace its kernel file '%s'", w->path));
        add_record(w, RECORD_SOURCE, file->path, file->contents.data, file->contents.size_bytes);
    }
    add_code(w, module);
    if (w->desc->cache_folder) add_cache(w, w->desc->cache_folder);
    uint64_t checksum = bundle_checksum(w->out.chars, w->out.length);
    text_add(&w->out, (const char *)&checksum, sizeof checksum);
    if (w->desc->embedded_prefix) w->out = as_c_source(a, &w->out, w->desc->embedded_prefix);
    arena_check(a, file_publish(w->path, w->out.chars, w->out.length));
}

static weft_status check_names(const char *const *names, int count) {
    REQUIRE(names || count <= 0);
    for (int i = 0; i < count; i++) REQUIRE(names[i]);
    return WEFT_OK;
}

weft_status weft_bundle_write(const weft_bundle_desc *desc, const char *path) {
    REQUIRE(desc);
    REQUIRE(desc->kernel_file);
    REQUIRE(desc->cuda_archs || desc->cuda_arch_count <= 0);
    REQUIRE(path);
    if (desc->omits_cpu && desc->cuda_arch_count <= 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "a bundle without the CPU needs a CUDA architecture");
    for (int i = 0; i < desc->cuda_arch_count; i++) {
        if (desc->cuda_archs[i] <= 0 || desc->cuda_archs[i] >= ARCH_PORTABLE)
            return FAIL(WEFT_INVALID_ARGUMENT, "expected a CUDA architecture such as 90, but found %d",
                        desc->cuda_archs[i]);
    }
    WEFT_TRY(check_names(desc->cpu_targets, desc->cpu_target_count));
    WEFT_TRY(check_names(desc->libraries, desc->library_count));
    if (desc->omits_cpu && desc->cpu_target_count > 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "a bundle without the CPU cannot have a CPU target");
    if (desc->embedded_prefix) WEFT_TRY(check_prefix(desc->embedded_prefix));
    writing w = {.desc = desc,
                 .path = path,
                 .out = {&w.arena},
                 .contents = {&w.arena, .has_tangents = desc->has_tangents}};
    weft_status status = arena_catch(&w.arena, write_bundle, &w);
    cache_entry_free(&w.entry);
    cache_entry_free(&w.cached);
    arena_free(&w.arena);
    return status;
}
