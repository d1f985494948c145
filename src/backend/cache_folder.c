// The folder of the kernel cache: where it is, who may write it, and how large it gets.
#include "backend/cache.h"
#include "weft/config.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t path_lock = PTHREAD_MUTEX_INITIALIZER;
static char chosen_path[PATH_MAX];
static atomic_bool is_disabled;

void weft_cache_set_enabled(bool enabled) { is_disabled = !enabled; }

weft_status weft_cache_set_path(const char *path) {
    if (path && strlen(path) >= PATH_MAX - 64)
        return FAIL(WEFT_INVALID_ARGUMENT, "the path of the cache is too long");
    pthread_mutex_lock(&path_lock);
    snprintf(chosen_path, sizeof chosen_path, "%s", path ? path : "");
    pthread_mutex_unlock(&path_lock);
    return WEFT_OK;
}

// Empty where the user has no folder: code is never loaded from one that others can write.
const char *weft_cache_path(void) {
    static const char *const places[][2] = {
        {"WEFT_CACHE_PATH", ""}, {"XDG_CACHE_HOME", "/weft"}, {"HOME", "/.cache/weft"}};
    static _Thread_local char path[PATH_MAX];
    pthread_mutex_lock(&path_lock);
    memcpy(path, chosen_path, strlen(chosen_path) + 1);
    pthread_mutex_unlock(&path_lock);
    for (size_t i = 0; !*path && i < COUNT_OF(places); i++) {
        const char *root = getenv(places[i][0]);
        if (root && *root) snprintf(path, sizeof path, "%s%s", root, places[i][1]);
    }
    return path;
}

#define ENTRY_SUFFIX ".kernel"

// What follows the name of an entry in `name`, which for a temporary is not empty; or NULL.
static const char *after_entry_name(const char *name) {
    size_t digits = strspn(name, "0123456789abcdef"), length = sizeof ENTRY_SUFFIX - 1;
    return digits == 2 * sizeof(digest) && !strncmp(name + digits, ENTRY_SUFFIX, length)
               ? name + digits + length
               : NULL;
}

bool is_entry_name(const char *name) {
    const char *rest = after_entry_name(name);
    return rest && !*rest;
}

// Entries are code that the process runs, so nobody else may be able to plant one.
static bool is_trusted(const char *folder) {
    static atomic_bool warned;
    struct stat info;
    if (stat(folder, &info) != 0 || !S_ISDIR(info.st_mode)) return true;
    bool is_own = (info.st_uid == geteuid() || info.st_uid == 0) && !(info.st_mode & S_IWOTH);
    if (!is_own && !atomic_exchange(&warned, true))
        warn("the kernel cache '%s' is not used, because other users can write to it; name a folder of "
             "your own in WEFT_CACHE_PATH",
             folder);
    return is_own;
}

bool cache_path_of(digest name, char out[PATH_MAX]) {
    char file[64];
    snprintf(file, sizeof file, "%016" PRIx64 "%016" PRIx64 ENTRY_SUFFIX, name.high, name.low);
    const char *folder = weft_cache_path();
    return !is_disabled && *folder && path_join(out, folder, file) && is_trusted(folder);
}

bool cache_is_writable(void) {
    const char *folder = weft_cache_path();
    return folder_create(folder) == WEFT_OK && access(folder, W_OK) == 0 && is_trusted(folder);
}

// ---- Size

typedef struct stored_file {
    char name[64];
    int64_t size_bytes, used_at;
} stored_file;

typedef struct inventory {
    DIR *folder;
    stored_file *files;
    size_t count;
    int64_t total_bytes;
} inventory;

static void inventory_end(inventory *list) {
    if (list->folder) closedir(list->folder);
    free(list->files);
}

static int64_t nanoseconds_of(struct timespec time) {
    return time.tv_sec * (int64_t)1000000000 + time.tv_nsec;
}

// It deletes the temporaries that killed processes have left.
static weft_status take_inventory(inventory *list) {
    enum { ABANDONED_SECONDS = 3600, TEMPORARY_SUFFIX = sizeof ".XXXXXX" - 1 };
    const char *path = weft_cache_path();
    list->folder = opendir(path);
    if (!list->folder)
        return errno == ENOENT ? WEFT_OK : FAIL(WEFT_IO_ERROR, "cannot read '%s': %s", path, strerror(errno));
    for (const struct dirent *file; (file = readdir(list->folder));) {
        const char *rest = after_entry_name(file->d_name);
        struct stat info;
        if (!rest || fstatat(dirfd(list->folder), file->d_name, &info, 0) != 0) continue;
        if (strlen(rest) == TEMPORARY_SUFFIX && info.st_mtime < time(NULL) - ABANDONED_SECONDS)
            unlinkat(dirfd(list->folder), file->d_name, 0);
        if (*rest) continue;
        if (!(list->count & (list->count + 1))) {
            stored_file *grown = realloc(list->files, 2 * (list->count + 1) * sizeof *grown);
            if (!grown) return OUT_OF_MEMORY();
            list->files = grown;
        }
        stored_file *added = &list->files[list->count++];
        *added =
            (stored_file){.size_bytes = info.st_size,
                          .used_at = max_i64(nanoseconds_of(info.st_atim), nanoseconds_of(info.st_mtim))};
        memcpy(added->name, file->d_name, strlen(file->d_name));
        list->total_bytes += info.st_size;
    }
    return WEFT_OK;
}

static int by_last_use(const void *a, const void *b) {
    int64_t x = ((const stored_file *)a)->used_at, y = ((const stored_file *)b)->used_at;
    return (x > y) - (x < y);
}

// Deletes entries, those unused for longest first, until the rest take less than `bytes`.
static weft_status trim(int64_t bytes) {
    inventory list = {0};
    weft_status status = take_inventory(&list);
    if (list.count) qsort(list.files, list.count, sizeof *list.files, by_last_use);
    for (size_t i = 0; status == WEFT_OK && i < list.count && list.total_bytes >= bytes; i++) {
        if (unlinkat(dirfd(list.folder), list.files[i].name, 0) != 0 && errno != ENOENT)
            status = FAIL(WEFT_IO_ERROR, "cannot clear '%s': %s", weft_cache_path(), strerror(errno));
        list.total_bytes -= list.files[i].size_bytes;
    }
    inventory_end(&list);
    return status;
}

weft_status weft_cache_clear(void) { return trim(0); }

static int64_t limit_bytes(void) {
    enum { DEFAULT_MEBIBYTES = 1024 };
    return max_i64(0, min_i64(environment_number("WEFT_CACHE_LIMIT", DEFAULT_MEBIBYTES), INT32_MAX)) << 20;
}

weft_status weft_cache_measure(weft_cache_usage *out) {
    REQUIRE(out);
    inventory list = {0};
    weft_status status = take_inventory(&list);
    *out = (weft_cache_usage){(int64_t)list.count, list.total_bytes, limit_bytes()};
    inventory_end(&list);
    return status;
}

// Listing the folder is slow, so it is done at the first store, and then only when the room that this made is
// used up.
bool cache_store(const char *path, const blob *file) {
    static _Atomic int64_t room_bytes;
    int64_t limit = limit_bytes(), size = (int64_t)file->size_bytes;
    if (size > limit || !cache_is_writable()) return false;
    if (atomic_fetch_sub(&room_bytes, size) < size) {
        room_bytes = limit / 16;
        trim(limit - limit / 16 - size);
    }
    return file_publish(path, file->data, file->size_bytes) == WEFT_OK;
}
