#include "header.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <weft/weft.h>

static bool is_source(const weft_module *module, const char *path) {
    struct stat target, source;
    for (int i = 0; stat(path, &target) == 0 && weft_module_file(module, i); i++) {
        if (stat(weft_module_file(module, i), &source) == 0 && source.st_dev == target.st_dev &&
            source.st_ino == target.st_ino)
            return true;
    }
    return false;
}

static weft_status refuse_writing(const char *path) {
    return weft_fail(WEFT_IO_ERROR, "cannot write '%s': %s", path, strerror(errno));
}

static weft_status open_output(const weft_module *module, const char *path, FILE **out) {
    bool would_replace = is_source(module, path);
    *out = would_replace ? NULL : fopen(path, "w");
    if (would_replace)
        return weft_fail(WEFT_INVALID_ARGUMENT, "the output would replace the kernel file '%s'", path);
    return *out ? WEFT_OK : refuse_writing(path);
}

static weft_status close_output(FILE *file, const char *path) {
    bool has_failed = ferror(file);
    return fclose(file) != 0 || has_failed ? refuse_writing(path) : WEFT_OK;
}

static void put_for_make(const char *path, FILE *file) {
    for (; *path; path++) {
        if (*path == ' ' || *path == '#') fputc('\\', file);
        if (*path == '$') fputc('$', file);
        fputc(*path, file);
    }
}

static weft_status write_files(const weft_module *module, const char *text, const char *path,
                               const char *depfile) {
    FILE *file;
    WEFT_TRY(open_output(module, path, &file));
    fputs(text, file);
    WEFT_TRY(close_output(file, path));
    if (!depfile) return WEFT_OK;
    WEFT_TRY(open_output(module, depfile, &file));
    put_for_make(path, file);
    fputc(':', file);
    for (int i = 0; weft_module_file(module, i); i++) {
        fputc(' ', file);
        put_for_make(weft_module_file(module, i), file);
    }
    fputc('\n', file);
    return close_output(file, depfile);
}

weft_status write_header(const char *kernel_file, const char *prefix, const char *path, const char *depfile) {
    if (depfile && !path) return weft_fail(WEFT_INVALID_ARGUMENT, "--depfile needs the header's name in -o");
    weft_module *module;
    char *text;
    WEFT_TRY(weft_module_load(kernel_file, &module));
    weft_status status = weft_module_header(module, prefix, &text);
    if (status == WEFT_OK && path) status = write_files(module, text, path, depfile);
    if (status == WEFT_OK && !path) fputs(text, stdout);
    free(text);
    weft_module_release(module);
    return status;
}
