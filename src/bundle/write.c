// Builds a kernel file into a bundle.
#include "backend/programs.h"
#include "bundle/format.h"
#include "compiler/files/files.h"
#include "runtime/arrays/array.h"
#include "runtime/kernels/questions.h"
#include "weft/config.h"

#include <dirent.h>
#include <errno.h>

typedef struct writing {
    arena arena;
    const weft_bundle_desc *desc;
    const char *path;
    text out;
    LIST(int) archs;
    name_map added; // the checksums of the code so far
    cache_entry entry;
} writing;

static void add_record(writing *w, record_kind kind, const char *name, const char *data, size_t size_bytes) {
    record_header header = {kind, (uint32_t)strlen(name), size_bytes};
    text_add(&w->out, (const char *)&header, sizeof header);
    text_put(&w->out, name);
    text_add(&w->out, data, size_bytes);
}

static void add_entry(writing *w) {
    arena_check(&w->arena, cache_make_portable(&w->entry));
    const blob *file = &w->entry.file;
    const char *sum =
        arena_format(&w->arena, "%llx", (unsigned long long)bundle_checksum(file->data, file->size_bytes));
    if (!name_map_get(&w->added, sum)) add_record(w, RECORD_CODE, "", file->data, file->size_bytes);
    name_map_set(&w->arena, &w->added, sum, w);
    cache_entry_free(&w->entry);
}

static void release_kernel(void *kernel) { weft_kernel_release(kernel); }
static void release_module(void *module) { weft_module_release(module); }
static void close_folder(void *folder) { closedir(folder); }

typedef LIST(weft_build_desc) form_list;

static void list_lane_layouts(arena *a, weft_kernel *kernel, weft_build_desc form, form_list *forms) {
    weft_kernel *for_block;
    arena_check(a, kernel_described(kernel, &form, &for_block));
    weft_lane_layout last = for_block->block_dim > 1 ? WEFT_LANES_ANYWHERE : WEFT_LANES_UNSEEN;
    for (; form.lanes <= last; form.lanes++) PUSH(a, *forms, form);
}

static void list_forms(arena *a, weft_kernel *kernel, int arch, form_list *forms) {
    list_lane_layouts(a, kernel, (weft_build_desc){arch}, forms);
    list_lane_layouts(a, kernel, (weft_build_desc){arch, .general = true}, forms);
    if (!weft_kernel_has_backward(kernel)) return;
    list_lane_layouts(a, kernel, (weft_build_desc){arch, .adjoint = true}, forms);
    list_lane_layouts(a, kernel, (weft_build_desc){arch, .adjoint = true, .general = true}, forms);
}

static void add_kernels(writing *w, weft_module *module) {
    arena *a = &w->arena;
    LIST(weft_kernel *) kernels = {0};
    form_list forms = {0};
    FOR_EACH(name, module->kernel_names) {
        weft_kernel *kernel;
        arena_check(a, weft_module_kernel(module, *name, &kernel));
        arena_defer(a, release_kernel, kernel);
        if (!weft_kernel_is_generic(kernel)) {
            FOR_EACH(arch, w->archs) list_forms(a, kernel, *arch, &forms);
        } else if (!w->desc->cache_folder) {
            warn("kernel '%s' is generic, so it is not built; add the cache of a run that uses it", *name);
        }
        while (kernels.count < forms.count) PUSH(a, kernels, kernel);
    }
    if (!kernels.count && !w->desc->cache_folder)
        arena_throw(a, FAIL(WEFT_INVALID_ARGUMENT, "'%s' has no kernel to build", w->desc->kernel_file));
    weft_status together = weft_kernels_build(kernels.items, forms.items, kernels.count);
    if (together != WEFT_GRADIENT_ERROR) arena_check(a, together);
    for (int i = 0, warned = -1; i < kernels.count; i++) {
        weft_kernel *kernel;
        arena_check(a, kernel_described(kernels.items[i], &forms.items[i], &kernel));
        kernel_form form = form_described(kernel, &forms.items[i]);
        weft_status status = kernel_obtain(kernel, &form, &w->entry);
        if (status == WEFT_GRADIENT_ERROR && forms.items[i].adjoint) {
            if (warned < 0 || kernels.items[warned] != kernels.items[i])
                warn("an adjoint is left out: %s", weft_last_error());
            warned = i;
            continue;
        }
        arena_check(a, status);
        add_entry(w);
        if (!form.adjoint || !form.variant.general) continue;
        // For a launch that was fast, and whose gradients overlap.
        form.variant.may_overlap = false;
        arena_check(a, kernel_allow_overlap(kernel, &form));
        if (form.variant.may_overlap) continue;
        arena_check(a, kernel_obtain(kernel, &form, &w->entry));
        add_entry(w);
    }
}

// What arrays and graphs need on a GPU.
static void add_basics(writing *w, int arch) {
    for (const char *const *file = backend_for(arch)->toolchain->basic_programs; file && *file; file++) {
        arena_check(&w->arena, program_obtain(arch, &(program_launch){*file}, &w->entry));
        add_entry(w);
    }
}

static void add_cache(writing *w, const char *path) {
    DIR *folder = opendir(path);
    if (!folder) arena_throw(&w->arena, FAIL(WEFT_IO_ERROR, "cannot read '%s': %s", path, strerror(errno)));
    arena_defer(&w->arena, close_folder, folder);
    int count = 0;
    for (const struct dirent *file; (file = readdir(folder));) {
        bool is_wanted = false;
        if (is_entry_name(file->d_name) &&
            cache_read_entry(arena_format(&w->arena, "%s/%s", path, file->d_name), &w->entry)) {
            FOR_EACH(arch, w->archs) is_wanted |= *arch == w->entry.arch;
        }
        if (is_wanted) add_entry(w);
        cache_entry_free(&w->entry);
        count += is_wanted;
    }
    if (!count) warn("'%s' has no code that this build of Weft made for the bundle's targets", path);
}

static void write_bundle(void *context) {
    writing *w = context;
    arena *a = &w->arena;
    if (!w->desc->omits_cpu) PUSH(a, w->archs, 0);
    for (int i = 0; i < w->desc->cuda_arch_count; i++) PUSH(a, w->archs, w->desc->cuda_archs[i]);
    weft_module *module;
    arena_check(a, weft_module_load(w->desc->kernel_file, &module));
    arena_defer(a, release_module, module);

    bundle_header header = {.version = WEFT_BUNDLE_VERSION};
    memcpy(header.magic, BUNDLE_MAGIC, sizeof header.magic);
    text_add(&w->out, (const char *)&header, sizeof header);
    add_record(w, RECORD_LIBRARY, weft_version(), build_identity, strlen(build_identity));
    FOR_EACH(arch, w->archs) add_record(w, RECORD_TARGET, name_target(*arch).chars, "", 0);
    FOR_EACH(file, module->files)
        add_record(w, RECORD_SOURCE, file->path, file->contents.data, file->contents.size_bytes);
    add_kernels(w, module);
    FOR_EACH(arch, w->archs) {
        if (*arch) add_basics(w, *arch);
    }
    if (w->desc->cache_folder) add_cache(w, w->desc->cache_folder);
    uint64_t checksum = bundle_checksum(w->out.chars, w->out.length);
    text_add(&w->out, (const char *)&checksum, sizeof checksum);
    arena_check(a, file_publish(w->path, w->out.chars, w->out.length));
}

weft_status weft_bundle_write(const weft_bundle_desc *desc, const char *path) {
    REQUIRE(desc);
    REQUIRE(desc->kernel_file);
    REQUIRE(desc->cuda_archs || desc->cuda_arch_count <= 0);
    REQUIRE(path);
    if (desc->omits_cpu && desc->cuda_arch_count <= 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "a bundle without the CPU needs a CUDA architecture");
    for (int i = 0; i < desc->cuda_arch_count; i++) {
        if (desc->cuda_archs[i] <= 0)
            return FAIL(WEFT_INVALID_ARGUMENT, "expected a CUDA architecture such as 90, but found %d",
                        desc->cuda_archs[i]);
    }
    digest source = {0}, target = {0};
    if (file_identify(desc->kernel_file, &source) && file_identify(path, &target) && source.low == target.low)
        return FAIL(WEFT_INVALID_ARGUMENT, "the bundle would replace its kernel file '%s'", path);
    writing w = {.desc = desc, .path = path, .out = {&w.arena}};
    weft_status status = arena_catch(&w.arena, write_bundle, &w);
    cache_entry_free(&w.entry);
    arena_free(&w.arena);
    return status;
}
