// Runs the inspector of a derivative, and remembers the arguments that it has tried.
#include "compiler/inspect.h"
#include "runtime/launches/command.h"

// The extents of the launch and of the arrays, and the other arguments that the inspector reads.
typedef struct tried_launch {
    struct tried_launch *next;
    thread_meeting meeting;
    int count; // with those after it in the list
    uint64_t words[];
} tried_launch;

typedef struct form_inspector {
    memo memo;
    arena arena;
    const loaded_form *form;
    const ir_program *program; // NULL if there can be none
    ir_list arguments;
    _Atomic(tried_launch *) tried;
} form_inspector;

static void release_inspector(memo *m) {
    form_inspector *inspector = (form_inspector *)m;
    for (tried_launch *known; (known = inspector->tried); free(known)) inspector->tried = known->next;
    arena_free(&inspector->arena);
    free(inspector);
}

static void make_inspector(void *context) {
    form_inspector *made = context;
    arena *a = &made->arena;
    form_build planned;
    arena_check(a, form_plan(made->form->kernel, &made->form->form, &planned, &(digest){0}));
    const weft_kernel *kernel = planned.kernel;
    optimized_kernel forward =
        pipeline_run(a, kernel->lowered->program, &kernel->options, &planned.form, FORWARD_PASS);
    made->program = inspector_of(a, forward.program, made->form->facts);
    ir_list nodes = made->program ? ir_flatten_program(a, made->program) : (ir_list){0};
    FOR_EACH(n, nodes) {
        if ((*n)->op == IR_ARG) PUSH(a, made->arguments, *n);
    }
}

static weft_status find_inspector(const loaded_form *form, form_inspector **out) {
    _Atomic(memo *) *kept = &((loaded_form *)form)->inspector;
    if (!*kept) {
        form_inspector *made = calloc(1, sizeof *made);
        memo *none = NULL;
        if (!made) return OUT_OF_MEMORY();
        made->memo.release = release_inspector;
        made->form = form;
        weft_status status = arena_catch(&made->arena, make_inspector, made);
        if (status != WEFT_OK || !atomic_compare_exchange_strong(kept, &none, &made->memo))
            release_inspector(&made->memo);
        WEFT_TRY(status);
    }
    *out = (form_inspector *)*kept;
    return WEFT_OK;
}

typedef struct trial {
    arena arena;
    const weft_command *command;
    form_inspector *inspector;
    thread_meeting meeting;
} trial;

static void try_launch(void *context) {
    enum { MOST_REMEMBERED = 1024 };
    trial *t = context;
    const weft_command *c = t->command;
    const launch_grid *grid = grid_of(c);
    LIST(uint64_t) key = {0};
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        PUSH(&t->arena, key, grid->extent[d]);
        for (int slot = 0; slot < slot_count(c); slot++) {
            if (c->form->facts->memories[values_memory(slot)].may_mix)
                PUSH(&t->arena, key,
                     c->slots[slot].values ? (uint64_t)c->slots[slot].values->info.shape[d] : 0);
        }
    }
    FOR_EACH(n, t->inspector->arguments)
        PUSH(&t->arena, key, scalar_read((*n)->type, c->job.arguments + (*n)->offset_bytes));
    size_t key_bytes = (size_t)key.count * sizeof *key.items;
    tried_launch *latest = t->inspector->tried;
    for (const tried_launch *known = latest; known; known = known->next) {
        t->meeting = known->meeting;
        if (memcmp(known->words, key.items, key_bytes) == 0) return;
    }

    t->meeting = inspect_threads(&t->arena, t->inspector->program, c->job.arguments);
    int count = latest ? latest->count + 1 : 1;
    tried_launch *tried = count <= MOST_REMEMBERED ? malloc(sizeof *tried + key_bytes) : NULL;
    if (!tried) return;
    *tried = (tried_launch){latest, t->meeting, count};
    memcpy(tried->words, key.items, key_bytes);
    if (!atomic_compare_exchange_strong(&t->inspector->tried, &latest, tried)) free(tried);
}

weft_status launch_inspect(const weft_command *c, thread_meeting *out) {
    trial t = {.command = c, .meeting = THREADS_MAY_MEET};
    const loaded_form *analyzed =
        kernel_find_form(c->kernel, NULL, &c->form->form); // the tape has asked that first
    WEFT_TRY(find_inspector(analyzed && analyzed->facts ? analyzed : c->form, &t.inspector));
    weft_status status = t.inspector->program ? arena_catch(&t.arena, try_launch, &t) : WEFT_OK;
    arena_free(&t.arena);
    *out = t.meeting;
    return status;
}
