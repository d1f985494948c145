// Files, folders and child processes.
#ifndef WEFT_BASE_FILES_H
#define WEFT_BASE_FILES_H

#include "base/hash.h"

#include <limits.h>

// Memory from malloc, with a zero byte after the last.
typedef struct blob {
    char *data;
    size_t size_bytes;
} blob;

weft_status file_read(const char *path, blob *out);
weft_status file_write(const char *path, const void *data, size_t size_bytes);
// Writes a temporary and renames it, so that a reader sees all of the file or none. A pipe or a device is
// written to, not replaced.
weft_status file_publish(const char *path, const void *data, size_t size_bytes);
// Adds the file's size, time and real path to `d`, which machines with the same software agree on. False if
// there is no such file.
bool file_identify(const char *path, digest *d);
bool files_are_one(const char *path, const char *other_path);

// Whether the bytes are the short text that Git LFS leaves in place of a file, and what to tell its user.
bool is_lfs_pointer(const void *data, size_t size_bytes);
#define LFS_ADVICE "it is a Git LFS pointer, and not the file itself; fetch that with `git lfs pull`"

// False if the result does not fit.
bool path_join(char out[PATH_MAX], const char *folder, const char *name);
// Creates the folder and its parents, for the user alone.
weft_status folder_create(const char *path);
weft_status folder_create_temporary(char out[PATH_MAX]);
// Removes a folder that holds only files.
void folder_remove(const char *path);

// Finds a program as the shell would.
bool program_find(const char *name, char out[PATH_MAX]);
// Runs `argv[0]`, with no shell, and its output sent to the file `log_path`. Blocks.
weft_status program_run(const char *const *argv, const char *log_path, bool *out_succeeded);

#endif
