// Builds CUDA source for the host, so that the double can run it. See threads.hpp and emulator.hpp.
#include "double.h"

#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void copy_file(FILE *to, const char *path) {
    FILE *from = fopen(path, "r");
    if (!from) misuse("the emulator's headers are missing");
    for (int c; (c = fgetc(from)) != EOF;) fputc(c, to);
    fclose(from);
}

static char *whole_source(const char *source, const char *entry) {
    char *whole;
    size_t length;
    FILE *out = open_memstream(&whole, &length);
    copy_file(out, DOUBLE_FOLDER "/threads.hpp");
    copy_file(out, DOUBLE_FOLDER "/emulator.hpp");
    fprintf(out, "#line 1\n%s\nEMULATE(%s)\n", source, entry);
    fclose(out);
    return whole;
}

// A misaligned access traps, as on a GPU.
static void build(const char *whole, const char *library) {
    char source[PATH_MAX + 32], partial[PATH_MAX + 32];
    snprintf(source, sizeof source, "%s.%d.cpp", library, getpid());
    snprintf(partial, sizeof partial, "%s.%d", library, getpid());
    FILE *file = fopen(source, "w");
    if (!file || fputs(whole, file) < 0 || fclose(file)) misuse("WEFT_DOUBLE_CACHE cannot be written");
    char *command[] = {"c++",
                       "-std=c++17",
                       "-O1",
                       "-w",
                       "-shared",
                       "-fPIC",
                       "-fno-exceptions",
                       "-fno-gnu-unique",
                       "-fno-threadsafe-statics",
                       "-fno-strict-aliasing",
                       "-fsanitize=alignment",
                       "-fsanitize-undefined-trap-on-error",
                       "-nodefaultlibs",
                       "-o",
                       partial,
                       source,
                       "-lm",
                       "-lc",
                       "-lgcc",
                       NULL};
    pid_t child;
    int status;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) || waitpid(child, &status, 0) < 0 ||
        status)
        misuse("a kernel did not build for the emulator");
    rename(partial, library);
    remove(source);
}

emulated_kernel emulate(const char *source, const char *entry) {
    const char *folder = getenv("WEFT_DOUBLE_CACHE");
    if (!folder) misuse("emulating a kernel needs a folder in WEFT_DOUBLE_CACHE");
    mkdir(folder, 0700);
    char *whole = whole_source(source, entry), library[PATH_MAX];
    unsigned long long hash = 0xcbf29ce484222325;
    for (const char *c = whole; *c; c++) hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
    snprintf(library, sizeof library, "%s/%016llx.so", folder, hash);
    if (access(library, R_OK)) build(whole, library);
    free(whole);
    void *handle = dlopen(library, RTLD_NOW);
    if (!handle) misuse(dlerror());
    return (emulated_kernel){*(size_t *)dlsym(handle, "emulated_argument_bytes"),
                             dlsym(handle, "emulated_launch")};
}
