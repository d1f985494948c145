#include "backend/cache.h"

#include "weft/config.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

_Atomic int64_t cache_hit_count, cache_compile_count;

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

static bool is_entry(const char *name) {
    size_t digits = strspn(name, "0123456789abcdef");
    return digits == 2 * sizeof(digest) && strcmp(name + digits, ENTRY_SUFFIX) == 0;
}

weft_status weft_cache_clear(void) {
    const char *path = weft_cache_path();
    DIR *folder = opendir(path);
    int error = folder ? 0 : errno;
    for (const struct dirent *file; folder && (file = readdir(folder));) {
        if (is_entry(file->d_name) && unlinkat(dirfd(folder), file->d_name, 0) != 0 && errno != ENOENT)
            error = errno;
    }
    if (folder) closedir(folder);
    return !error || error == ENOENT ? WEFT_OK
                                     : FAIL(WEFT_IO_ERROR, "cannot clear '%s': %s", path, strerror(error));
}

typedef struct trailer {
    uint64_t code_bytes, facts_bytes;
    digest checksum; // of the key and of all that comes before it
} trailer;

// The code is followed by at least one zero byte, because PTX is text.
static size_t facts_offset(size_t code_bytes) { return round_up(code_bytes + 1, 8); }

static digest checksum_of(const blob *file, digest key) {
    digest_bytes(&key, file->data, file->size_bytes - sizeof(digest));
    return key;
}

static bool open_entry(cache_entry *entry, digest key) {
    trailer end;
    if (entry->file.size_bytes < sizeof end) return false;
    memcpy(&end, entry->file.data + entry->file.size_bytes - sizeof end, sizeof end);
    digest checksum = checksum_of(&entry->file, key);
    if (checksum.low != end.checksum.low || checksum.high != end.checksum.high) return false;
    entry->code = (code_image){entry->file.data, end.code_bytes, entry->path};
    entry->facts = entry->file.data + facts_offset(end.code_bytes);
    entry->facts_bytes = end.facts_bytes;
    return true;
}

static weft_status pack(const blob *code, const blob *facts, digest key, blob *out) {
    trailer end = {code->size_bytes, facts->size_bytes, {0}};
    out->size_bytes = facts_offset(code->size_bytes) + facts->size_bytes + sizeof end;
    out->data = calloc(1, out->size_bytes);
    if (!out->data) return OUT_OF_MEMORY();
    memcpy(out->data, code->data, code->size_bytes);
    if (facts->size_bytes) memcpy(out->data + facts_offset(code->size_bytes), facts->data, facts->size_bytes);
    memcpy(out->data + out->size_bytes - sizeof end, &end, sizeof end);
    end.checksum = checksum_of(out, key);
    memcpy(out->data + out->size_bytes - sizeof end, &end, sizeof end);
    return WEFT_OK;
}

// Completes the key. False if there is no cache.
static bool find_path(int arch, digest *key, char path[PATH_MAX]) {
    digest_text(key, build_identity);
    digest_word(key, (uint64_t)arch);
    char name[64];
    snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64 ENTRY_SUFFIX, key->high, key->low);
    const char *folder = weft_cache_path();
    return !is_disabled && *folder && path_join(path, folder, name);
}

bool cache_would_store(int arch, digest key) {
    char path[PATH_MAX];
    return find_path(arch, &key, path) && access(path, F_OK) != 0 &&
           folder_create(weft_cache_path()) == WEFT_OK && access(weft_cache_path(), W_OK) == 0;
}

weft_status cache_obtain(const backend *builder, int arch, digest key, source_maker *make, void *context,
                         cache_entry *out) {
    out->file = (blob){0};
    bool has_path = find_path(arch, &key, out->path);
    if (has_path && file_read(out->path, &out->file) == WEFT_OK && open_entry(out, key)) {
        cache_hit_count++;
        return WEFT_OK;
    }
    cache_entry_free(out);

    blob source = {0}, facts = {0}, code = {0};
    weft_status status = make(context, &source, &facts);
    if (status == WEFT_OK) status = builder->compile(arch, source.data, &code);
    if (status == WEFT_OK) status = pack(&code, &facts, key, &out->file);
    free(source.data);
    free(facts.data);
    free(code.data);
    WEFT_TRY(status);
    cache_compile_count++;
    open_entry(out, key);
    bool stored = has_path && folder_create(weft_cache_path()) == WEFT_OK &&
                  file_publish(out->path, out->file.data, out->file.size_bytes) == WEFT_OK;
    if (!stored) out->code.path = NULL;
    return WEFT_OK;
}

void cache_entry_free(cache_entry *entry) {
    free(entry->file.data);
    entry->file = (blob){0};
}
