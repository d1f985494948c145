#include "base/libraries.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdio.h>

enum { MAX_ADDED_FOLDERS = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *added_folders[MAX_ADDED_FOLDERS];
static atomic_int added_count;

weft_status shared_library_add_folder(const char *folder) {
    char *copy = strdup(folder);
    if (!copy) return OUT_OF_MEMORY();
    pthread_mutex_lock(&lock);
    bool fits = added_count < MAX_ADDED_FOLDERS;
    if (fits)
        added_folders[added_count] = copy;
    else
        free(copy);
    added_count += fits;
    pthread_mutex_unlock(&lock);
    return fits ? WEFT_OK
                : FAIL(WEFT_INVALID_ARGUMENT, "at most %d library folders can be added", MAX_ADDED_FOLDERS);
}

static bool find_name(const char *folder, const char *name, char *out) {
    if (!strchr(name, '*')) return path_join(out, folder, name) && file_identify(out, &(digest){0});
    DIR *listing = opendir(folder);
    bool is_found = false;
    for (const struct dirent *entry; listing && !is_found && (entry = readdir(listing));)
        is_found = fnmatch(name, entry->d_name, 0) == 0 && path_join(out, folder, entry->d_name);
    if (listing) closedir(listing);
    return is_found;
}

static bool look_in(const library_search *search, const char *root, size_t length, const char *subfolder,
                    char *out) {
    char folder[PATH_MAX];
    if (!length || snprintf(folder, PATH_MAX, "%.*s%s", (int)length, root, subfolder) >= PATH_MAX)
        return false;
    for (size_t i = 0; i < COUNT_OF(search->names) && search->names[i]; i++) {
        if (find_name(folder, search->names[i], out)) return true;
    }
    return false;
}

static bool look_in_toolkit(const library_search *search, char *out) {
    const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        size_t length = roots[i] ? strlen(roots[i]) : 0;
        if (look_in(search, roots[i], length, "/lib64", out) ||
            look_in(search, roots[i], length, "/lib", out))
            return true;
    }
    return false;
}

static bool ask_loader(const library_search *search, char *out) {
    for (size_t i = 0; i < COUNT_OF(search->names) && search->names[i]; i++) {
        void *library = strchr(search->names[i], '*') ? NULL : dlopen(search->names[i], RTLD_LAZY),
             *symbol = library ? dlsym(library, search->symbol) : NULL;
        Dl_info info;
        if (symbol && dladdr(symbol, &info)) return snprintf(out, PATH_MAX, "%s", info.dli_fname) < PATH_MAX;
    }
    return false;
}

bool shared_library_find(const library_search *search, char out[PATH_MAX]) {
    const char *chosen = getenv(search->variable);
    if (chosen && *chosen)
        return snprintf(out, PATH_MAX, "%s", chosen) < PATH_MAX && file_identify(chosen, &(digest){0});
    for (const char *at = getenv("LD_LIBRARY_PATH"); at && *at; at += *at == ':') {
        if (look_in(search, at, strcspn(at, ":"), "", out)) return true;
        at += strcspn(at, ":");
    }
    for (int i = 0; i < added_count; i++) {
        if (look_in(search, added_folders[i], strlen(added_folders[i]), "", out)) return true;
    }
    return (search->is_of_cuda && look_in_toolkit(search, out)) ||
           (search->symbol && ask_loader(search, out));
}

weft_status weft_add_library_path(const char *folder) {
    REQUIRE(folder);
    return shared_library_add_folder(folder);
}
