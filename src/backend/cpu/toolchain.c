// Builds kernels with the system's C compiler.
#include "backend/cpu/cpu.h"
#include "weft/config.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

static weft_status find_compiler(char path[PATH_MAX]) {
    const char *chosen = getenv("WEFT_CC");
    if (chosen && *chosen) {
        return program_find(chosen, path)
                   ? WEFT_OK
                   : FAIL(WEFT_UNAVAILABLE,
                          "WEFT_CC names '%s', which is not a program; install it, or name GCC or Clang",
                          chosen);
    }
    if (program_find("cc", path) || program_find("gcc", path) || program_find("clang", path)) return WEFT_OK;
    return FAIL(WEFT_UNAVAILABLE,
                "CPU kernels are built with a C compiler, and there is no cc, gcc or clang on PATH; "
                "install one (such as `apt install gcc`), or name it in WEFT_CC");
}

const char *cpu_compiler(void) {
    static _Thread_local char path[PATH_MAX];
    return find_compiler(path) == WEFT_OK ? path : NULL;
}

weft_status cpu_identify(int arch, digest *toolchain) {
    (void)arch;
    char path[PATH_MAX];
    WEFT_TRY(find_compiler(path));
    file_identify(path, toolchain);
    // The C library decides which math functions are vectors.
    struct link_map *library;
    void *handle = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    if (handle && dlinfo(handle, RTLD_DI_LINKMAP, (void *)&library) == 0)
        file_identify(library->l_name, toolchain);
    return WEFT_OK;
}

// By the name that its links lead to.
static bool is_gcc(const char *compiler) {
    char path[PATH_MAX];
    return realpath(compiler, path) && strstr(strrchr(path, '/'), "gcc");
}

// The IR is already optimized, and -O2 doubles the build time for little. The IR also decides what is fused.
static const char *const common_options[] = {
    "-O1",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-fno-stack-protector",
    "-fno-asynchronous-unwind-tables",
    "-fno-plt",
    "-w",
    "-pipe",
    "-fPIC",
    "-shared",
    "-nostdlib",
    "-nostdinc",
#if defined(__aarch64__)
    "-mno-outline-atomics", // those are in a library that kernels do not link
#endif
};
static const char *const avx2_options[] = {"-mavx2", "-mfma", "-mbmi", "-mf16c", "-mtune=haswell"};
static const char *const avx512_options[] = {"-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"};
// The first two keep vectors in their registers across calls of small helpers. The steps that are left out
// take a tenth of a build, and find little in generated code.
static const char *const gcc_options[] = {"-fipa-ra",
                                          "-fcaller-saves",
                                          "-fno-use-linker-plugin",
                                          "-fno-tree-pta",
                                          "-fno-tree-bit-ccp",
                                          "-fno-thread-jumps",
                                          "-fno-dse",
                                          "-fno-dce",
                                          "-fno-tree-dse",
                                          "-fno-forward-propagate",
                                          "-ftrack-macro-expansion=0"};
enum {
    MOST_ARGUMENTS = 12 + COUNT_OF(common_options) + COUNT_OF(avx2_options) + COUNT_OF(avx512_options) +
                     COUNT_OF(gcc_options)
};

typedef struct build {
    char compiler[PATH_MAX], log[PATH_MAX];
    char source[PATH_MAX], library[PATH_MAX], snippets[PATH_MAX], snippet_object[PATH_MAX];
    int arch;
} build;

static void add_options(const char **at, const build *b) {
    at = mempcpy(at, common_options, sizeof common_options);
    if (b->arch <= ARCH_CPU_AVX2) at = mempcpy(at, avx2_options, sizeof avx2_options);
    if (b->arch <= ARCH_CPU_AVX512) at = mempcpy(at, avx512_options, sizeof avx512_options);
    if (is_gcc(b->compiler)) memcpy(at, gcc_options, sizeof gcc_options);
}

// `arguments` ends with NULL. A failure has the compiler's messages, after `complaint`.
static weft_status run_compiler(const build *b, const char *const *arguments, const char *complaint) {
    const char *argv[MOST_ARGUMENTS] = {b->compiler}, **at = argv + 1;
    while (*arguments) *at++ = *arguments++;
    add_options(at, b);
    bool succeeded = false;
    WEFT_TRY(program_run(argv, b->log, &succeeded));
    if (succeeded) return WEFT_OK;
    blob messages;
    WEFT_TRY(file_read(b->log, &messages));
    weft_fail(WEFT_COMPILE_ERROR, "%s %s:\n%.2000s", b->compiler, complaint, messages.data);
    free(messages.data);
    return WEFT_COMPILE_ERROR;
}

#define KERNEL_COMPLAINT "could not build the generated code; Weft needs GCC 9 or Clang 10, or newer"

// For snippets that are not C: they are built as C++, and the kernel calls them.
static weft_status build_snippets_apart(const build *b, const char *source, size_t snippet_bytes) {
    WEFT_TRY(file_write(b->snippets, source, snippet_bytes));
    WEFT_TRY(run_compiler(
        b,
        (const char *[]){"-std=gnu++17", "-fno-exceptions", "-fno-threadsafe-statics", "-c", "-o",
                         b->snippet_object, b->snippets, NULL},
        "could not build the snippets as C, nor as C++, for which it needs g++ or clang++ beside it"));
    return run_compiler(b,
                        (const char *[]){"-std=gnu11", "-DWEFT_SNIPPETS_APART", "-o", b->library, b->source,
                                         b->snippet_object, NULL},
                        KERNEL_COMPLAINT);
}

static weft_status compile_in(const char *folder, const char *source, int arch, blob *out) {
    build b = {.arch = arch};
    WEFT_TRY(find_compiler(b.compiler));
    if (!path_join(b.source, folder, "kernel.c") || !path_join(b.library, folder, "kernel.so") ||
        !path_join(b.snippets, folder, "snippets.cpp") ||
        !path_join(b.snippet_object, folder, "snippets.o") || !path_join(b.log, folder, "log")) {
        return FAIL(WEFT_IO_ERROR, "the path of the temporary folder '%s' is too long", folder);
    }
    WEFT_TRY(file_write(b.source, source, strlen(source)));
    weft_status status =
        run_compiler(&b, (const char *[]){"-std=gnu11", "-o", b.library, b.source, NULL}, KERNEL_COMPLAINT);
    const char *end = status == WEFT_COMPILE_ERROR ? strstr(source, END_OF_SNIPPETS) : NULL;
    WEFT_TRY(end ? build_snippets_apart(&b, source, (size_t)(end - source)) : status);
    return file_read(b.library, out);
}

weft_status cpu_compile(int arch, const char *source, blob *out) {
    if (cpu_lesser_arch(arch) && !cpu_exceeds_lesser(arch, source)) arch = cpu_lesser_arch(arch);
    char folder[PATH_MAX];
    WEFT_TRY(folder_create_temporary(folder));
    weft_status status = compile_in(folder, source, arch, out);
    folder_remove(folder);
    return status;
}
