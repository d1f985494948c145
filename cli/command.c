#include "command.h"

#include "header.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

static const char usage[] =
    "usage: weft info                      devices, toolchains, and what is missing\n"
    "       weft check FILE [--adjoint]    the errors of a file's kernels, and of their adjoints\n"
    "       weft emit FILE [KERNEL] [--as ir|c|cuda] [--after PASS] [--adjoint] [--general] [--arch 90]\n"
    "                                      the IR or source of its kernels\n"
    "       weft header FILE [-o HEADER] [--prefix NAME] [--depfile PATH]\n"
    "                                      its structs and a launch function for each kernel, in C\n"
    "       weft build FILE -o BUNDLE [--arch 90]... [--cpu TARGET]... [--no-cpu] [--library NAME]...\n"
    "                  [--tangents] [--with-cache FOLDER] [--embed PREFIX]\n"
    "                                      its kernels and adjoints, built for deployment\n"
    "       weft cache [size|clear]        the kernel cache\n"
    "       weft --version\n";

enum { MOST_REPEATS = 32, DEFAULT_ARCH = 90 };

typedef struct word_list {
    const char *words[MOST_REPEATS];
    int count;
} word_list;

typedef struct request {
    const char *operands[2];
    const char *output, *language, *pass, *cache_folder, *prefix, *depfile;
    word_list cpu_targets, libraries;
    bool adjoint, general, omits_cpu, has_tangents;
    int archs[MOST_REPEATS], arch_count;
} request;

static bool is(const char *word, const char *wanted) { return word && strcmp(word, wanted) == 0; }

// ---- info and cache

static weft_status show_cache_size(void) {
    weft_cache_usage used;
    WEFT_TRY(weft_cache_measure(&used));
    printf("%lld entries, %.1f MiB of %.0f MiB\n", (long long)used.entry_count,
           (double)used.size_bytes / (1 << 20), (double)used.limit_bytes / (1 << 20));
    return WEFT_OK;
}

static weft_status run_info(const request *r) {
    (void)r;
    char *system;
    WEFT_TRY(weft_describe_system(&system));
    printf("%s, ", system);
    free(system);
    if (show_cache_size() != WEFT_OK) puts(weft_last_error());
    const char *compiler = weft_cpu_compiler();
    printf("  C compiler: %s%s\n", compiler ? "" : "missing: ", compiler ? compiler : weft_last_error());
    int nvrtc = weft_cuda_compiler_version();
    if (nvrtc)
        printf("  NVRTC: %d.%d\n", nvrtc / 1000, nvrtc % 1000 / 10);
    else
        printf("  NVRTC: missing: %s\n", weft_last_error());
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        const char *library = weft_matmul_library(on_gpu);
        printf("  %s: %s\n", on_gpu ? "cuBLAS" : "OpenBLAS",
               library ? library : "missing, so matmul uses Weft's slower kernels");
    }
    return WEFT_OK;
}

static weft_status run_cache(const request *r) {
    const char *action = r->operands[0] ? r->operands[0] : "size";
    if (!is(action, "size") && !is(action, "clear"))
        return weft_fail(WEFT_INVALID_ARGUMENT, "expected `size` or `clear`, but found '%s'", action);
    if (is(action, "clear")) WEFT_TRY(weft_cache_clear());
    printf("%s: ", weft_cache_path());
    return show_cache_size();
}

// ---- check, emit and build

static weft_status check_kernel(const request *r, weft_kernel *kernel) {
    char *listing;
    bool adjoint = r->adjoint && weft_kernel_has_backward(kernel);
    WEFT_TRY(weft_kernel_listing(kernel, &(weft_build_desc){.adjoint = adjoint}, WEFT_LISTING_IR, &listing));
    free(listing);
    return WEFT_OK;
}

static weft_status emit_kernel(const request *r, weft_kernel *kernel) {
    bool is_cuda = is(r->language, "cuda") || (r->arch_count && !is(r->language, "c"));
    weft_build_desc form = {.adjoint = r->adjoint, .general = r->general};
    if (is_cuda) form.cuda_arch = r->arch_count ? r->archs[0] : DEFAULT_ARCH;
    char *listing;
    weft_listing kind = is(r->language, "ir") ? WEFT_LISTING_IR : WEFT_LISTING_SOURCE;
    WEFT_TRY(r->pass ? weft_kernel_listing_after(kernel, &form, r->pass, &listing)
                     : weft_kernel_listing(kernel, &form, kind, &listing));
    printf("// kernel %s\n%s", weft_kernel_name(kernel), listing);
    free(listing);
    return WEFT_OK;
}

// Goes on after an error. A generic kernel has no code until it is launched, so it is passed over unless
// named.
static weft_status for_kernels(const request *r, weft_status (*visit)(const request *, weft_kernel *)) {
    const char *path = r->operands[0], *named = r->operands[1], *name;
    weft_module *module;
    WEFT_TRY(weft_module_load(path, &module));
    int count = 0, failures = 0;
    for (; (name = named ? (count ? NULL : named) : weft_module_kernel_name(module, count)); count++) {
        weft_kernel *kernel;
        weft_status status = weft_module_kernel(module, name, &kernel);
        if (status == WEFT_OK && (named || !weft_kernel_is_generic(kernel))) status = visit(r, kernel);
        if (status != WEFT_OK) fprintf(stderr, "%s\n", weft_last_error());
        failures += status != WEFT_OK;
        weft_kernel_release(kernel);
    }
    weft_module_release(module);
    if (!count) return weft_fail(WEFT_NAME_ERROR, "'%s' has no @wp.kernel at its top level", path);
    return failures ? weft_fail(WEFT_COMPILE_ERROR, "errors in %d of %d kernels", failures, count) : WEFT_OK;
}

static weft_status run_check(const request *r) { return for_kernels(r, check_kernel); }

static weft_status run_emit(const request *r) {
    if (r->language && !is(r->language, "ir") && !is(r->language, "c") && !is(r->language, "cuda"))
        return weft_fail(WEFT_INVALID_ARGUMENT, "expected ir, c or cuda after --as, but found '%s'",
                         r->language);
    if (r->pass && r->language && !is(r->language, "ir"))
        return weft_fail(WEFT_INVALID_ARGUMENT, "--after shows the IR, so it cannot go with --as %s",
                         r->language);
    return for_kernels(r, emit_kernel);
}

static weft_status run_build(const request *r) {
    if (!r->output) return weft_fail(WEFT_INVALID_ARGUMENT, "name the bundle with -o");
    return weft_bundle_write(&(weft_bundle_desc){.kernel_file = r->operands[0],
                                                 .omits_cpu = r->omits_cpu,
                                                 .cuda_archs = r->archs,
                                                 .cuda_arch_count = r->arch_count,
                                                 .cache_folder = r->cache_folder,
                                                 .cpu_targets = r->cpu_targets.words,
                                                 .cpu_target_count = r->cpu_targets.count,
                                                 .libraries = r->libraries.words,
                                                 .library_count = r->libraries.count,
                                                 .has_tangents = r->has_tangents,
                                                 .embedded_prefix = r->prefix},
                             r->output);
}

static weft_status run_header(const request *r) {
    return write_header(r->operands[0], r->prefix, r->output, r->depfile);
}

// ---- Words

static const struct action {
    const char *name;
    weft_status (*run)(const request *);
    int least_operands, most_operands;
    const char *options[9];
} actions[] = {
    {"info", run_info},
    {"check", run_check, 1, 1, {"--adjoint"}},
    {"emit", run_emit, 1, 2, {"--as", "--after", "--adjoint", "--general", "--arch"}},
    {"header", run_header, 1, 1, {"-o", "--prefix", "--depfile"}},
    {"build",
     run_build,
     1,
     1,
     {"-o", "--arch", "--cpu", "--no-cpu", "--library", "--tangents", "--with-cache", "--embed"}},
    {"cache", run_cache, 0, 1},
    {0},
};

static weft_status add_arch(request *r, const char *word) {
    char *end;
    long arch = strtol(word + (strncmp(word, "sm_", 3) ? 0 : 3), &end, 10);
    if (*end || arch < 10 || arch > 9999 || r->arch_count == MOST_REPEATS)
        return weft_fail(WEFT_INVALID_ARGUMENT, "expected an architecture such as 90, but found '%s'", word);
    r->archs[r->arch_count++] = (int)arch;
    return WEFT_OK;
}

// NULL for an option that sets no text.
static const char **text_of_option(request *r, const char *option) {
    if (is(option, "-o")) return &r->output;
    if (is(option, "--as")) return &r->language;
    if (is(option, "--after")) return &r->pass;
    if (is(option, "--with-cache")) return &r->cache_folder;
    if (is(option, "--prefix") || is(option, "--embed")) return &r->prefix;
    if (is(option, "--depfile")) return &r->depfile;
    if (is(option, "--cpu")) return &r->cpu_targets.words[r->cpu_targets.count++];
    if (is(option, "--library")) return &r->libraries.words[r->libraries.count++];
    return NULL;
}

static weft_status read_words(const struct action *action, int count, const char *const *words, request *r) {
    int operand_count = 0;
    for (int i = 0; i < count; i++) {
        const char *word = words[i], *arch = NULL, *const *option = action->options;
        while (*option && !is(word, *option)) option++;
        if (!*option && (*word == '-' || operand_count == action->most_operands))
            return weft_fail(WEFT_INVALID_ARGUMENT, "`%s` does not take '%s'", action->name, word);
        if (!*option) r->operands[operand_count++] = word;
        r->adjoint |= is(*option, "--adjoint");
        r->general |= is(*option, "--general");
        r->omits_cpu |= is(*option, "--no-cpu");
        r->has_tangents |= is(*option, "--tangents");
        if (r->cpu_targets.count == MOST_REPEATS || r->libraries.count == MOST_REPEATS)
            return weft_fail(WEFT_INVALID_ARGUMENT, "an option is repeated %d times", MOST_REPEATS);
        const char **value = is(*option, "--arch") ? &arch : text_of_option(r, *option);
        if (value && ++i == count) return weft_fail(WEFT_INVALID_ARGUMENT, "expected a value after %s", word);
        if (value) *value = words[i];
        if (arch) WEFT_TRY(add_arch(r, arch));
    }
    return operand_count < action->least_operands
               ? weft_fail(WEFT_INVALID_ARGUMENT, "`%s` needs a kernel file", action->name)
               : WEFT_OK;
}

static int run(int count, const char *const *words) {
    for (int i = 0; i < count; i++) {
        if (is(words[i], "-h") || is(words[i], "--help")) return fputs(usage, stdout) < 0;
    }
    if (count == 1 && is(words[0], "--version")) return printf("Weft %s\n", weft_version()) < 0;
    const struct action *action = actions;
    while (action->name && !(count && is(words[0], action->name))) action++;
    request r = {0};
    if (!action->name || read_words(action, count - 1, words + 1, &r) != WEFT_OK) {
        if (action->name) fprintf(stderr, "weft: %s\n", weft_last_error());
        if (!action->name && count) fprintf(stderr, "weft: there is no command '%s'\n", words[0]);
        fputs(usage, stderr);
        return 2;
    }
    weft_set_quiet(true);
    if (action->run(&r) == WEFT_OK) return 0;
    fprintf(stderr, "weft: %s\n", weft_last_error());
    return 1;
}

int run_weft_command(int count, const char *const *words) {
    int status = run(count, words);
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    perror("weft: cannot write the output");
    return 1;
}
