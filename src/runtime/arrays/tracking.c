// Which allocations are live, and their totals by device and by scope.
#include "runtime/arrays/tracking.h"
#include "runtime/arrays/array.h"

#include <pthread.h>
#include <stdio.h>

// The figures of a device or of a scope. It lasts as long as the process.
typedef struct account {
    struct account *next, *outer;
    const weft_device *device;
    size_t count, total_bytes, live_bytes, peak_bytes;
    char path[];
} account;

// It belongs to its buffer. The list is circular, oldest first; one that has been forgotten has no `next`.
struct tracked {
    tracked *next, *previous;
    size_t size_bytes, position;
    account *accounts[2]; // of the device, and of the scope if there is one
    char site[160];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static tracked live = {&live, &live};
static account *accounts;
static atomic_int user_count;
static _Atomic(weft_site_hook *) site_hook;
static _Thread_local account *innermost;

// ---- These need the lock.

static account *account_of(const weft_device *device, account *outer, const char *name) {
    size_t prefix = outer ? strlen(outer->path) + 1 : 0, path_bytes = prefix + strlen(name) + 1;
    account **link = &accounts;
    for (account *a; (a = *link); link = &a->next) {
        if (a->device == device && a->outer == outer && same_text(a->path + prefix, name)) return a;
    }
    account *made = *link = calloc(1, sizeof *made + path_bytes);
    if (!made) return NULL;
    made->device = device;
    made->outer = outer;
    snprintf(made->path, path_bytes, "%s%s%s", outer ? outer->path : "", outer ? "/" : "", name);
    return made;
}

static void forget(tracked *t) {
    t->previous->next = t->next;
    t->next->previous = t->previous;
    t->next = NULL;
    for (int i = 0; i < 2 && t->accounts[i]; i++) t->accounts[i]->live_bytes -= t->size_bytes;
}

static void forget_all(void) {
    while (live.next != &live) forget(live.next);
    for (account *a = accounts; a; a = a->next) a->count = a->total_bytes = a->peak_bytes = 0;
}

static void add_user(void) {
    if (!user_count++) forget_all();
}

// ---- Recording

tracked *tracking_add(const weft_device *device, size_t size_bytes) {
    tracked *t = user_count ? calloc(1, sizeof *t) : NULL;
    if (!t) return NULL;
    weft_site_hook *hook = site_hook;
    if (hook) hook(t->site, sizeof t->site);
    t->size_bytes = size_bytes;
    pthread_mutex_lock(&lock);
    t->accounts[0] = account_of(device, NULL, "");
    t->accounts[1] = innermost;
    for (int i = 0; i < 2 && t->accounts[i]; i++) {
        account *a = t->accounts[i];
        a->count++;
        a->total_bytes += size_bytes;
        a->live_bytes += size_bytes;
        if (a->live_bytes > a->peak_bytes) a->peak_bytes = a->live_bytes;
    }
    if (t->accounts[0]) {
        t->next = &live;
        t->previous = live.previous;
        t->previous->next = live.previous = t;
    }
    pthread_mutex_unlock(&lock);
    return t;
}

void tracking_remove(tracked *t) {
    if (!t) return;
    pthread_mutex_lock(&lock);
    if (t->next) forget(t);
    pthread_mutex_unlock(&lock);
    free(t);
}

// ---- Switches and scopes

void weft_tracking_set_always(bool always) {
    static bool is_always;
    pthread_mutex_lock(&lock);
    if (always && !is_always) add_user();
    if (!always && is_always) user_count--;
    is_always = always;
    pthread_mutex_unlock(&lock);
}

bool weft_tracking_is_on(void) { return user_count; }
void weft_tracking_set_site_hook(weft_site_hook *hook) { site_hook = hook; }

weft_status weft_tracking_begin(const char *name) {
    REQUIRE(name);
    pthread_mutex_lock(&lock);
    account *scope = account_of(NULL, innermost, name);
    if (scope) add_user();
    pthread_mutex_unlock(&lock);
    if (!scope) return OUT_OF_MEMORY();
    innermost = scope;
    return WEFT_OK;
}

weft_status weft_tracking_end(void) {
    if (!innermost) return FAIL(WEFT_MISMATCH, "this thread has no scope of memory tracking open");
    innermost = innermost->outer;
    user_count--;
    return WEFT_OK;
}

void weft_tracking_clear(void) {
    pthread_mutex_lock(&lock);
    forget_all();
    pthread_mutex_unlock(&lock);
}

// ---- The report

static int larger_first(const void *first, const void *second) {
    const tracked *a = *(tracked *const *)first, *b = *(tracked *const *)second;
    if (a->size_bytes != b->size_bytes) return a->size_bytes > b->size_bytes ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

static void write_accounts(FILE *out) {
    fprintf(out, "%14s %14s %14s %11s\n", "live bytes", "peak bytes", "total bytes", "allocations");
    for (int of_scopes = 0; of_scopes < 2; of_scopes++) {
        for (const account *a = accounts; a; a = a->next) {
            if (!a->count || of_scopes != !a->device) continue;
            fprintf(out, "%14zu %14zu %14zu %11zu  %s %s\n", a->live_bytes, a->peak_bytes, a->total_bytes,
                    a->count, a->device ? "on" : "in", a->device ? a->device->info.alias : a->path);
        }
    }
}

static bool write_live(FILE *out, bool by_size, size_t most_listed) {
    size_t count = 0;
    for (tracked *t = live.next; t != &live; t = t->next) t->position = count++;
    tracked **sorted = calloc(count + 1, sizeof(tracked *));
    if (!sorted) return false;
    for (tracked *t = live.next; t != &live; t = t->next) sorted[t->position] = t;
    if (by_size) qsort(sorted, count, sizeof(tracked *), larger_first);
    fprintf(out, "%zu live, the %s first\n", count, by_size ? "largest" : "oldest");
    for (size_t i = 0; i < most_listed && sorted[i]; i++) {
        const tracked *t = sorted[i];
        fprintf(out, "%14zu  on %s%s%s%s%s\n", t->size_bytes, t->accounts[0]->device->info.alias,
                t->accounts[1] ? " in " : "", t->accounts[1] ? t->accounts[1]->path : "",
                *t->site ? " at " : "", t->site);
    }
    free(sorted);
    return true;
}

weft_status weft_tracking_report(bool by_size, size_t most_listed, char **out) {
    REQUIRE(out);
    *out = NULL;
    size_t size_bytes;
    FILE *file = open_memstream(out, &size_bytes);
    if (!file) return OUT_OF_MEMORY();
    pthread_mutex_lock(&lock);
    write_accounts(file);
    bool is_whole = write_live(file, by_size, most_listed);
    pthread_mutex_unlock(&lock);
    if (fclose(file) == 0 && is_whole && *out) return WEFT_OK;
    free(*out);
    *out = NULL;
    return OUT_OF_MEMORY();
}
