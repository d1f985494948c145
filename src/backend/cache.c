#include "backend/cache.h"

#include <pthread.h>
#include <unistd.h>

_Atomic int64_t cache_hit_count, cache_compile_count;

// ---- Entries

typedef struct trailer {
    uint64_t code_bytes, facts_bytes, source_bytes, arch;
    digest key;
    digest checksum; // of the library's identity, and of all that comes before it
} trailer;

// The code is followed by at least one zero byte, because PTX is text.
static size_t facts_offset(size_t code_bytes) { return round_up(code_bytes + 1, 8); }

static digest checksum_of(const blob *file) {
    digest sum = {0};
    digest_text(&sum, build_identity);
    digest_bytes(&sum, file->data, file->size_bytes - sizeof(digest));
    return sum;
}

static trailer trailer_of(const blob *file) {
    trailer end = {0};
    if (file->size_bytes >= sizeof end) memcpy(&end, file->data + file->size_bytes - sizeof end, sizeof end);
    return end;
}

static bool digests_equal(digest a, digest b) { return a.low == b.low && a.high == b.high; }

static bool is_for(const blob *file, int arch, digest key) {
    trailer end = trailer_of(file);
    return end.arch == (uint64_t)arch && digests_equal(end.key, key);
}

static bool is_whole(const blob *file) {
    return file->size_bytes > sizeof(trailer) && digests_equal(checksum_of(file), trailer_of(file).checksum);
}

bool cache_open_entry(cache_entry *entry) {
    trailer end = trailer_of(&entry->file);
    if (!end.code_bytes || !is_whole(&entry->file)) return false;
    entry->code = (code_image){entry->file.data, end.code_bytes};
    entry->facts = entry->file.data + facts_offset(end.code_bytes);
    entry->facts_bytes = end.facts_bytes;
    entry->source = end.source_bytes ? (const char *)entry->facts + end.facts_bytes : NULL;
    entry->arch = (int)end.arch;
    return true;
}

// `source` is optional.
static weft_status pack(const blob *code, const blob *facts, const char *source, int arch, digest key,
                        blob *out) {
    trailer end = {code->size_bytes, facts->size_bytes, source ? strlen(source) + 1 : 0, (uint64_t)arch, key};
    size_t source_offset = facts_offset(code->size_bytes) + facts->size_bytes;
    out->size_bytes = source_offset + end.source_bytes + sizeof end;
    out->data = calloc(1, out->size_bytes);
    if (!out->data) return OUT_OF_MEMORY();
    if (code->size_bytes) memcpy(out->data, code->data, code->size_bytes);
    if (facts->size_bytes) memcpy(out->data + facts_offset(code->size_bytes), facts->data, facts->size_bytes);
    if (source) memcpy(out->data + source_offset, source, end.source_bytes);
    memcpy(out->data + out->size_bytes - sizeof end, &end, sizeof end);
    end.checksum = checksum_of(out);
    memcpy(out->data + out->size_bytes - sizeof end, &end, sizeof end);
    return WEFT_OK;
}

bool cache_read_entry(const char *path, cache_entry *out) {
    return file_read(path, &out->file) == WEFT_OK && cache_open_entry(out);
}

void cache_entry_free(cache_entry *entry) {
    free(entry->file.data);
    entry->file = (blob){0};
}

// ---- Bundles

weft_status cache_retarget(cache_entry *entry, int arch) {
    blob code = {(char *)entry->code.data, entry->code.size_bytes}, built = {0}, file = {0};
    if (entry->source && arch != entry->arch) {
        WEFT_TRY(backend_for(arch)->toolchain->compile(arch, entry->source, &built));
        code = built;
    }
    weft_status status = pack(&code, &(blob){(char *)entry->facts, entry->facts_bytes}, NULL, arch,
                              trailer_of(&entry->file).key, &file);
    free(built.data);
    WEFT_TRY(status);
    cache_entry_free(entry);
    entry->file = file;
    cache_open_entry(entry);
    return WEFT_OK;
}

static pthread_mutex_t offers_lock = PTHREAD_MUTEX_INITIALIZER;
static offered_entries *offers;

void cache_offer(offered_entries *entries) {
    pthread_mutex_lock(&offers_lock);
    entries->next = offers;
    offers = entries;
    pthread_mutex_unlock(&offers_lock);
}

void cache_withdraw(void *entries) {
    pthread_mutex_lock(&offers_lock);
    offered_entries **link = &offers;
    while (*link && *link != entries) link = &(*link)->next;
    if (*link) *link = (*link)->next;
    pthread_mutex_unlock(&offers_lock);
}

int cache_next_offered_arch(int device_arch, int previous) {
    int best = 0, best_rank = 0, ceiling = previous ? rank_arch(previous, device_arch) : INT_MAX;
    pthread_mutex_lock(&offers_lock);
    for (const offered_entries *offer = offers; offer; offer = offer->next) {
        for (int i = 0; i < offer->arch_count; i++) {
            int rank = rank_arch(offer->archs[i], device_arch);
            if (rank > best_rank && rank < ceiling) best = offer->archs[i], best_rank = rank;
        }
    }
    pthread_mutex_unlock(&offers_lock);
    return best;
}

static bool take_offer(int arch, digest key, cache_entry *out, bool *out_has_offers) {
    bool is_found = false;
    pthread_mutex_lock(&offers_lock);
    *out_has_offers = offers;
    for (const offered_entries *offer = offers; offer && !is_found; offer = offer->next) {
        for (const blob *file = offer->files; file < offer->files + offer->count && !is_found; file++) {
            if (!is_for(file, arch, key) || !(out->file.data = malloc(file->size_bytes))) continue;
            memcpy(out->file.data, file->data, out->file.size_bytes = file->size_bytes);
            if (!(is_found = cache_open_entry(out))) cache_entry_free(out);
        }
    }
    pthread_mutex_unlock(&offers_lock);
    return is_found;
}

// ---- Looking up

// On disk, each toolchain and each build of the library has entries of its own.
static weft_status name_on_disk(int arch, digest key, digest *out) {
    *out = key;
    digest_text(out, build_identity);
    digest_word(out, (uint64_t)arch);
    return backend_for(arch)->toolchain->identify(arch, out);
}

bool cache_take_offer(int arch, digest key, cache_entry *out) {
    bool has_offers;
    out->file = (blob){0};
    return take_offer(arch, key, out, &has_offers);
}

bool cache_is_offered(int arch, digest key) {
    cache_entry entry;
    bool is_offered = cache_take_offer(arch, key, &entry);
    cache_entry_free(&entry);
    return is_offered;
}

bool cache_has(int arch, digest key) {
    char path[PATH_MAX];
    digest name;
    return cache_is_offered(arch, key) || (name_on_disk(arch, key, &name) == WEFT_OK &&
                                           cache_path_of(name, path) && access(path, F_OK) == 0);
}

bool cache_would_store(int arch, digest key) {
    char path[PATH_MAX];
    digest name;
    return !cache_is_offered(arch, key) && name_on_disk(arch, key, &name) == WEFT_OK &&
           cache_path_of(name, path) && access(path, F_OK) != 0 && cache_is_writable();
}

static weft_status build_entry(int arch, digest key, source_maker *make, void *context, cache_entry *out) {
    blob source = {0}, facts = {0}, code = {0};
    weft_status status = make(context, &source, &facts);
    const toolchain_ops *toolchain = backend_for(arch)->toolchain;
    bool keeps_source =
        status == WEFT_OK && toolchain->exceeds_lesser && toolchain->exceeds_lesser(arch, source.data);
    if (status == WEFT_OK) status = toolchain->compile(arch, source.data, &code);
    if (status == WEFT_OK)
        status = pack(&code, &facts, keeps_source ? source.data : NULL, arch, key, &out->file);
    free(source.data);
    free(facts.data);
    free(code.data);
    WEFT_TRY(status);
    cache_compile_count++;
    cache_open_entry(out);
    return WEFT_OK;
}

weft_status cache_obtain(int arch, digest key, source_maker *make, void *context, cache_entry *out) {
    out->file = (blob){0};
    bool has_offers;
    if (take_offer(arch, key, out, &has_offers)) return WEFT_OK;
    digest name;
    weft_status status = name_on_disk(arch, key, &name);
    if (status != WEFT_OK && has_offers)
        error_annotate("no loaded bundle has this code for this device; `weft build --library NAME` adds the "
                       "library's own kernels, and `--with-cache` all that a run has used");
    WEFT_TRY(status);
    bool has_path = cache_path_of(name, out->path);
    if (has_path && cache_read_entry(out->path, out) && is_for(&out->file, arch, key)) {
        cache_hit_count++;
    } else {
        cache_entry_free(out);
        WEFT_TRY(build_entry(arch, key, make, context, out));
        has_path = has_path && cache_store(out->path, &out->file);
    }
    out->code.path = has_path ? out->path : NULL;
    return WEFT_OK;
}

// ---- Facts without code

enum { NO_ARCH = INT_MIN };

static bool path_of_facts(digest key, char out[PATH_MAX]) {
    digest_text(&key, build_identity);
    return cache_path_of(key, out);
}

bool cache_recall_facts(digest key, blob *out) {
    char path[PATH_MAX];
    blob file = {0};
    bool is_found = path_of_facts(key, path) && file_read(path, &file) == WEFT_OK &&
                    is_for(&file, NO_ARCH, key) && is_whole(&file);
    *out = (blob){.size_bytes = is_found ? trailer_of(&file).facts_bytes : 0};
    if (out->size_bytes) {
        out->data = malloc(out->size_bytes);
        is_found = out->data;
        if (is_found) memcpy(out->data, file.data + facts_offset(0), out->size_bytes);
    }
    free(file.data);
    return is_found;
}

// A program that takes its code from bundles leaves no files behind.
void cache_keep_facts(digest key, const blob *facts) {
    pthread_mutex_lock(&offers_lock);
    bool has_offers = offers;
    pthread_mutex_unlock(&offers_lock);
    char path[PATH_MAX];
    blob file = {0};
    if (!has_offers && path_of_facts(key, path) &&
        pack(&(blob){0}, facts, NULL, NO_ARCH, key, &file) == WEFT_OK)
        cache_store(path, &file);
    free(file.data);
}
