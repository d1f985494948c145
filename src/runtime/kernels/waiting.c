#include "runtime/kernels/waiting.h"

#include "base/pool.h"
#include "runtime/kernels/progress.h"

#include <pthread.h>

typedef struct waiting_build {
    refcount references;
    loaded_form *form;
    digest key;
    pthread_mutex_t lock; // for the loading
    atomic_bool is_done;
    blob source; // until the first attempt takes it
    size_t source_bytes;
} waiting_build;

static const kept_kind kept_build = {waiting_build_release};

void waiting_build_release(void *build) {
    waiting_build *w = build;
    if (!w || !refcount_release(&w->references)) return;
    pthread_mutex_destroy(&w->lock);
    free(w->source.data);
    free(w);
}

weft_status form_put_off_build(loaded_form *form) {
    waiting_build *w = form->waiting = malloc(sizeof *w);
    if (!w) return OUT_OF_MEMORY();
    *w = (waiting_build){.references = 1, .form = form, .lock = PTHREAD_MUTEX_INITIALIZER};
    form_build b;
    blob facts = {0};
    WEFT_TRY(form_plan(form->kernel, &form->form, &b, &w->key));
    weft_status status = form_source(&b, &w->source, &facts);
    form->facts = (kernel_facts *)facts.data;
    w->source_bytes = w->source.size_bytes;
    return status;
}

// ---- One build

// The source may be missing for an attempt that follows a failure, or that another thread's has overtaken.
typedef struct attempt {
    const loaded_form *form;
    blob source;
} attempt;

static weft_status hand_over_source(void *context, blob *source, blob *facts) {
    attempt *a = context;
    const kernel_facts *known = a->form->facts;
    *source = a->source;
    a->source = (blob){0};
    facts->size_bytes = kernel_facts_bytes(known->memory_count, known->step_count);
    facts->data = malloc(facts->size_bytes);
    if (!facts->data) return OUT_OF_MEMORY();
    memcpy(facts->data, known, facts->size_bytes);
    return WEFT_OK;
}

static weft_status obtain(waiting_build *w, cache_entry *out) {
    loaded_form *form = w->form;
    pthread_mutex_lock(&w->lock);
    attempt a = {form, w->source};
    w->source = (blob){0};
    pthread_mutex_unlock(&w->lock);
    if (!a.source.data) return kernel_obtain(form->kernel, &form->form, out);
    IN_STANDARD_FLOAT_MODE;
    double started = clock_milliseconds();
    bool is_shown = progress_begin(form->kernel->function.name, w->source_bytes);
    weft_status status =
        cache_obtain(target_for(form->form.target.arch).arch, w->key, hand_over_source, &a, out);
    progress_end(is_shown, clock_milliseconds() - started);
    free(a.source.data);
    return status;
}

// No thread waits for another's compiler, which a fork could take away.
weft_status form_require_code(const loaded_form *form) {
    waiting_build *w = form->waiting;
    if (!w || w->is_done) return WEFT_OK;
    cache_entry entry;
    WEFT_TRY(obtain(w, &entry));
    pthread_mutex_lock(&w->lock);
    weft_status status = w->is_done ? WEFT_OK : form_load_code(w->form, &entry);
    w->is_done = status == WEFT_OK;
    pthread_mutex_unlock(&w->lock);
    cache_entry_free(&entry);
    return status;
}

// ---- Those of a capture

weft_status keeper_add_waiting(keeper *k, const loaded_form *form) {
    return form->waiting && !form->waiting->is_done ? keeper_add(k, &kept_build, form->waiting) : WEFT_OK;
}

typedef struct build_queue {
    waiting_build **builds; // NULL while they are only counted
    int count;
} build_queue;

static bool enqueue(void *context, void *build) {
    build_queue *queue = context;
    if (queue->builds) queue->builds[queue->count] = build;
    queue->count++;
    return false;
}

static int longest_first(const void *x, const void *y) {
    size_t p = (*(waiting_build *const *)x)->source_bytes, q = (*(waiting_build *const *)y)->source_bytes;
    return (p < q) - (p > q);
}

static void build_item(void *context, int item) {
    (void)form_require_code(((build_queue *)context)->builds[item]->form);
}

// An error's text belongs to a thread, so the caller repeats what has failed.
weft_status keeper_build_waiting(keeper *k) {
    build_queue queue = {0};
    keeper_find(k, &kept_build, enqueue, &queue);
    if (!queue.count) return WEFT_OK;
    queue = (build_queue){malloc((size_t)queue.count * sizeof(waiting_build *))};
    if (!queue.builds) return OUT_OF_MEMORY();
    keeper_find(k, &kept_build, enqueue, &queue);
    qsort(queue.builds, (size_t)queue.count, sizeof(waiting_build *), longest_first);
    pool_run_each(build_item, &queue, queue.count);

    weft_status status = WEFT_OK;
    for (int i = 0; i < queue.count && status == WEFT_OK; i++) {
        const loaded_form *form = queue.builds[i]->form;
        status = form_require_code(form);
        if (status != WEFT_OK) error_annotate("while building kernel '%s'", form->kernel->function.name);
    }
    free(queue.builds);
    return status;
}
