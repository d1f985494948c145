// The kernel cache: built code on disk, named by a hash of all that went into it.
//
// An entry is the code, its facts, perhaps its source, and a trailer with its key and a checksum. The code
// comes first so that a shared object can be loaded from the entry itself. The entry of an analysis has only
// facts. Entries are published by rename, and a damaged one is a miss.
#ifndef WEFT_BACKEND_CACHE_H
#define WEFT_BACKEND_CACHE_H

#include "backend/kernels.h"
#include "backend/toolchain.h"

typedef struct cache_entry {
    blob file;
    char path[PATH_MAX];
    code_image code;
    const void *facts; // aligned to 8 bytes
    size_t facts_bytes;
    const char *source; // only if the code for a lesser architecture would differ
    int arch;
} cache_entry;

// ---- cache.c. An `arch` is that of a code_target.

// Makes the source text and its facts, both from malloc; the cache frees them, also on failure.
typedef weft_status source_maker(void *context, blob *source, blob *facts);

// Takes the entry for `key` from a bundle or the cache, or builds and stores it. A cache that cannot be
// written is no error.
weft_status cache_obtain(int arch, digest key, source_maker *make, void *context, cache_entry *out);
// Whether cache_obtain would build the entry, and keep it.
bool cache_would_store(int arch, digest key);
// Whether a bundle or the cache has it, and whether a bundle does.
bool cache_has(int arch, digest key);
bool cache_is_offered(int arch, digest key);
// Facts that go with no code, and so with no toolchain. They may be empty. The caller frees those it gets.
bool cache_recall_facts(digest key, blob *out);
void cache_keep_facts(digest key, const blob *facts);
// False unless it is a whole entry with code, made by this build of the library. Free it in either case.
bool cache_read_entry(const char *path, cache_entry *out);
// The same for the bytes in its `file`.
bool cache_open_entry(cache_entry *entry);
void cache_entry_free(cache_entry *entry);

// Makes it a bundle's entry for its own architecture, or for the lesser one.
weft_status cache_retarget(cache_entry *entry, int arch);

// The entries of a loaded bundle. They are offered until they are withdrawn.
typedef struct offered_entries {
    struct offered_entries *next;
    const blob *files;
    int count;
    const int *archs;
    int arch_count;
} offered_entries;

void cache_offer(offered_entries *entries);
void cache_withdraw(void *entries);
// The architectures of bundles that a device can run, the best first. 0 starts the list, and ends it.
int cache_next_offered_arch(int device_arch, int previous);
// Free it in either case.
bool cache_take_offer(int arch, digest key, cache_entry *out);

extern _Atomic int64_t cache_hit_count, cache_compile_count;

// ---- cache_folder.c

// Where the entry with that name belongs. False if there is no cache, or it is not the user's alone.
bool cache_path_of(digest name, char out[PATH_MAX]);
bool cache_is_writable(void);
// Stores an entry, and keeps the folder under its limit. False if it could not.
bool cache_store(const char *path, const blob *file);
bool is_entry_name(const char *name);

#endif
