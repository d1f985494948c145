// Runs the inspector of a derivative, and remembers the arguments for which threads have kept apart.
#include "compiler/inspect.h"
#include "runtime/command.h"
#include "runtime/kernel.h"

// The extents of the launch and of the arrays, and the other arguments that the inspector reads.
typedef struct passed_launch {
    struct passed_launch *next;
    int count; // with those after it in the list
    uint64_t words[];
} passed_launch;

struct form_inspector {
    arena arena;
    const loaded_form *form;
    const ir_program *program; // NULL if there can be none
    ir_list arguments;
    _Atomic(passed_launch *) passed;
};

void form_inspector_free(form_inspector *inspector) {
    if (!inspector) return;
    for (passed_launch *known; (known = inspector->passed); free(known)) inspector->passed = known->next;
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
    _Atomic(form_inspector *) *kept = &((loaded_form *)form)->inspector;
    if (!*kept) {
        form_inspector *made = calloc(1, sizeof *made), *none = NULL;
        if (!made) return OUT_OF_MEMORY();
        made->form = form;
        weft_status status = arena_catch(&made->arena, make_inspector, made);
        if (status != WEFT_OK || !atomic_compare_exchange_strong(kept, &none, made))
            form_inspector_free(made);
        WEFT_TRY(status);
    }
    *out = *kept;
    return WEFT_OK;
}

typedef struct trial {
    arena arena;
    const weft_command *command;
    form_inspector *inspector;
    bool keep_apart;
} trial;

static void try_launch(void *context) {
    enum { MOST_REMEMBERED = 1024 };
    trial *t = context;
    const weft_command *c = t->command;
    const launch_grid *grid = (const launch_grid *)c->job.arguments;
    LIST(uint64_t) key = {0};
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        PUSH(&t->arena, key, grid->extent[d]);
        for (int m = 0; m < memory_count(c->kernel); m += 2) {
            if (c->form->facts->memories[m].may_mix)
                PUSH(&t->arena, key, c->arrays[m] ? (uint64_t)c->arrays[m]->info.shape[d] : 0);
        }
    }
    FOR_EACH(n, t->inspector->arguments)
        PUSH(&t->arena, key, scalar_read((*n)->type, c->job.arguments + (*n)->imm));
    size_t key_bytes = (size_t)key.count * sizeof *key.items;
    passed_launch *latest = t->inspector->passed;
    for (const passed_launch *known = latest; known && !t->keep_apart; known = known->next)
        t->keep_apart = memcmp(known->words, key.items, key_bytes) == 0;
    if (t->keep_apart) return;

    t->keep_apart = inspect_threads(&t->arena, t->inspector->program, c->job.arguments);
    int count = latest ? latest->count + 1 : 1;
    passed_launch *passed =
        t->keep_apart && count <= MOST_REMEMBERED ? malloc(sizeof *passed + key_bytes) : NULL;
    if (!passed) return;
    *passed = (passed_launch){latest, count};
    memcpy(passed->words, key.items, key_bytes);
    if (!atomic_compare_exchange_strong(&t->inspector->passed, &latest, passed)) free(passed);
}

weft_status command_inspect(const weft_command *c, bool *out_keep_apart) {
    trial t = {.command = c};
    WEFT_TRY(find_inspector(c->form, &t.inspector));
    weft_status status = t.inspector->program ? arena_catch(&t.arena, try_launch, &t) : WEFT_OK;
    arena_free(&t.arena);
    *out_keep_apart = t.keep_apart;
    return status;
}
