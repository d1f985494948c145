#include "backend/programs.h"

#include "base/arena.h"
#include "base/pool.h"

typedef struct assembly {
    arena arena;
    const program_launch *launch;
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
    text_printf(&a->source, "%s\n", a->launch->defines ? a->launch->defines : "");
    include(a, a->launch->file);
}

static weft_status make_source(void *launch, blob *source, blob *facts) {
    (void)facts;
    assembly a = {.launch = launch, .source = {&a.arena}};
    weft_status status = arena_catch(&a.arena, assemble, &a);
    if (status == WEFT_OK && !(source->data = strdup(a.source.chars))) status = OUT_OF_MEMORY();
    arena_free(&a.arena);
    return status;
}

digest program_key(const program_launch *launch) {
    digest key = {0};
    digest_text(&key, launch->file);
    if (launch->defines) digest_text(&key, launch->defines);
    return key;
}

weft_status program_obtain(int arch, const program_launch *launch, cache_entry *out) {
    return cache_obtain(arch, program_key(launch), make_source, (void *)launch, out);
}

int program_bundled_arch(int device_arch, const program_launch *launch) {
    int arch = cache_next_offered_arch(device_arch, 0);
    while (arch && !cache_is_offered(arch, program_key(launch)))
        arch = cache_next_offered_arch(device_arch, arch);
    return arch;
}

typedef struct program_list {
    int device_arch;
    const program_launch *launches;
} program_list;

static bool is_missing(const program_list *list, int item) {
    const program_launch *launch = &list->launches[item];
    return !program_bundled_arch(list->device_arch, launch) &&
           cache_would_store(list->device_arch, program_key(launch));
}

static void build_if_missing(void *context, int item) {
    const program_list *list = context;
    cache_entry entry;
    if (is_missing(list, item) && program_obtain(list->device_arch, &list->launches[item], &entry) == WEFT_OK)
        cache_entry_free(&entry);
}

void programs_build_ahead(int device_arch, const program_launch *launches, int count) {
    program_list list = {device_arch, launches};
    int missing_count = 0;
    for (int i = 0; i < count; i++) missing_count += is_missing(&list, i);
    if (missing_count > 1) pool_run_each(build_if_missing, &list, count);
}
