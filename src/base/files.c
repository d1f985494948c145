#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static weft_status io_failure(const char *action, const char *path) {
    return FAIL(WEFT_IO_ERROR, "cannot %s '%s': %s", action, path, strerror(errno));
}

weft_status file_read(const char *path, blob *out) {
    *out = (blob){0};
    FILE *file = fopen(path, "rbe");
    if (!file) return io_failure("read", path);
    weft_status status = WEFT_OK;
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        char *grown = realloc(out->data, capacity + 1);
        if (!grown) {
            status = OUT_OF_MEMORY();
            break;
        }
        out->data = grown;
        out->size_bytes += fread(grown + out->size_bytes, 1, capacity - out->size_bytes, file);
        grown[out->size_bytes] = 0;
        if (ferror(file)) status = io_failure("read", path);
        if (out->size_bytes < capacity) break;
    }
    fclose(file);
    if (status != WEFT_OK) {
        free(out->data);
        *out = (blob){0};
    }
    return status;
}

weft_status file_write(const char *path, const void *data, size_t size_bytes) {
    FILE *file = fopen(path, "wbe");
    if (!file) return io_failure("write", path);
    bool written = fwrite(data, 1, size_bytes, file) == size_bytes;
    return fclose(file) == 0 && written ? WEFT_OK : io_failure("write", path);
}

weft_status file_publish(const char *path, const void *data, size_t size_bytes) {
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) return file_write(path, data, size_bytes);
    char temporary[PATH_MAX + 8];
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0) return io_failure("write", path);
    fchmod(descriptor, 0644);
    close(descriptor);
    weft_status status = file_write(temporary, data, size_bytes);
    if (status == WEFT_OK && rename(temporary, path) != 0) status = io_failure("write", path);
    if (status != WEFT_OK) unlink(temporary);
    return status;
}

bool file_identify(const char *path, digest *d) {
    struct stat info;
    if (stat(path, &info) != 0) return false;
    digest_word(d, (uint64_t)info.st_size);
    digest_word(d, (uint64_t)info.st_mtim.tv_sec);
    digest_word(d, (uint64_t)info.st_mtim.tv_nsec);
    char real[PATH_MAX];
    digest_text(d, realpath(path, real) ? real : path);
    return true;
}

bool files_are_one(const char *path, const char *other_path) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other_path, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool path_join(char out[PATH_MAX], const char *folder, const char *name) {
    return snprintf(out, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

weft_status folder_create(const char *path) {
    char prefix[PATH_MAX];
    if (!path_join(prefix, path, "")) return FAIL(WEFT_IO_ERROR, "the path '%s' is too long", path);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (mkdir(prefix, 0700) != 0 && errno != EEXIST) return io_failure("create", prefix);
        *slash = '/';
    }
    return WEFT_OK;
}

weft_status folder_create_temporary(char out[PATH_MAX]) {
    const char *root = getenv("TMPDIR");
    if (root && *root == '/' && path_join(out, root, "weft-XXXXXX") && mkdtemp(out)) return WEFT_OK;
    return path_join(out, "/tmp", "weft-XXXXXX") && mkdtemp(out) ? WEFT_OK : io_failure("create", out);
}

void folder_remove(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder));) unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

static bool is_program(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

bool program_find(const char *name, char out[PATH_MAX]) {
    if (strchr(name, '/')) return snprintf(out, PATH_MAX, "%s", name) < PATH_MAX && is_program(out);
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/usr/bin:/bin"; *at;) {
        int length = (int)strcspn(at, ":");
        if (length && snprintf(out, PATH_MAX, "%.*s/%s", length, at, name) < PATH_MAX && is_program(out))
            return true;
        at += length + (at[length] == ':');
    }
    return false;
}

// The caller's environment, less LD_PRELOAD: what is preloaded for this process can break or slow the child.
static char **child_environment(void) {
    size_t count = 0, kept = 0;
    while (environ && environ[count]) count++;
    char **variables = calloc(count + 1, sizeof(char *));
    for (size_t i = 0; variables && i < count; i++) {
        if (strncmp(environ[i], "LD_PRELOAD=", 11) != 0) variables[kept++] = environ[i];
    }
    return variables;
}

weft_status program_run(const char *const *argv, const char *log_path, bool *out_succeeded) {
    char **variables = child_environment();
    if (!variables) return OUT_OF_MEMORY();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, 1, log_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    pid_t child;
    int error = posix_spawn(&child, argv[0], &actions, NULL, (char *const *)argv, variables);
    posix_spawn_file_actions_destroy(&actions);
    free(variables);
    if (error) return FAIL(WEFT_IO_ERROR, "cannot run '%s': %s", argv[0], strerror(error));

    // Where SIGCHLD is ignored the status is lost, and the caller has to judge by what the child wrote.
    int result = 0;
    while (waitpid(child, &result, 0) < 0 && errno == EINTR) {
    }
    *out_succeeded = WIFEXITED(result) && WEXITSTATUS(result) == 0;
    return WEFT_OK;
}

bool is_lfs_pointer(const void *data, size_t size_bytes) {
    static const char opening[] = "version https://git-lfs.github.com/spec/";
    return size_bytes >= sizeof opening && memcmp(data, opening, sizeof opening - 1) == 0;
}
