#include "backend/cpu/recording.h"

#include "base/interrupt.h"

#include "backend/cpu/cpu.h"

typedef enum step_kind {
    STEP_LAUNCH,
    STEP_COPY,
    STEP_FILL,
    STEP_CALL,
    STEP_CHILD,
    STEP_IF,
    STEP_WHILE
} step_kind;

typedef struct recorded_step {
    struct recorded_step *next;
    step_kind kind;
    union {
        launch_job job;
        struct {
            view dest, source; // for a fill, `source.data` is the value
        };
        cpu_function *function;
        const recording *child;
        struct {
            const int32_t *flag;
            recording bodies[2];
        };
    };
    _Alignas(16) char bytes[];
} recorded_step;

static weft_status add_step(recording *r, step_kind kind, size_t extra_bytes, recorded_step **out) {
    recorded_step *step = *out = calloc(1, sizeof *step + extra_bytes);
    if (!step) return OUT_OF_MEMORY();
    step->kind = kind;
    *(r->last ? &r->last->next : &r->first) = step;
    r->last = step;
    return WEFT_OK;
}

static weft_status record_launch(weft_device *device, void *stream, const launch_job *job) {
    (void)device;
    size_t offset = round_up(job->argument_bytes, 16),
           memory_bytes = job->facts->memory_count * sizeof(launch_memory);
    recorded_step *step;
    WEFT_TRY(add_step(stream, STEP_LAUNCH, offset + memory_bytes, &step));
    step->job = *job;
    step->job.arguments = memcpy(step->bytes, job->arguments, job->argument_bytes);
    step->job.memories = memcpy(step->bytes + offset, job->memories, memory_bytes);
    return WEFT_OK;
}

static weft_status record_copy(weft_device *device, void *stream, const view *dest, const view *source) {
    (void)device;
    recorded_step *step;
    WEFT_TRY(add_step(stream, STEP_COPY, 0, &step));
    step->dest = *dest;
    step->source = *source;
    return WEFT_OK;
}

static weft_status record_fill(weft_device *device, void *stream, const view *dest, const void *value) {
    (void)device;
    recorded_step *step;
    WEFT_TRY(add_step(stream, STEP_FILL, value ? (size_t)dest->element_bytes : 0, &step));
    step->dest = *dest;
    step->source.data = value ? memcpy(step->bytes, value, (size_t)dest->element_bytes) : NULL;
    return WEFT_OK;
}

const backend recording_backend = {.launch = record_launch, .copy = record_copy, .fill = record_fill};

weft_status recording_add_call(recording *r, cpu_function *function, const void *arguments,
                               size_t argument_bytes) {
    recorded_step *step;
    WEFT_TRY(add_step(r, STEP_CALL, argument_bytes, &step));
    step->function = function;
    memcpy(step->bytes, arguments, argument_bytes);
    return WEFT_OK;
}

weft_status recording_add_child(recording *r, const recording *child) {
    recorded_step *step;
    WEFT_TRY(add_step(r, STEP_CHILD, 0, &step));
    step->child = child;
    return WEFT_OK;
}

weft_status recording_add_condition(recording *r, const int32_t *flag, bool loops, recording **out_bodies) {
    recorded_step *step;
    WEFT_TRY(add_step(r, loops ? STEP_WHILE : STEP_IF, 0, &step));
    step->flag = flag;
    *out_bodies = step->bodies;
    return WEFT_OK;
}

static weft_status run_step(const recorded_step *step) {
    switch (step->kind) {
    case STEP_LAUNCH: return cpu_launch(NULL, NULL, &step->job);
    case STEP_COPY: return cpu_copy(NULL, NULL, &step->dest, &step->source);
    case STEP_FILL: return cpu_fill(NULL, NULL, &step->dest, step->source.data);
    case STEP_CALL: return step->function(step->bytes);
    case STEP_CHILD: return recording_run(step->child);
    case STEP_IF: return recording_run(&step->bodies[!*step->flag]);
    default:
        while (*step->flag) {
            WEFT_TRY(recording_run(&step->bodies[0]));
            WEFT_TRY(poll_interrupt());
        }
        return WEFT_OK;
    }
}

weft_status recording_run(const recording *r) {
    for (const recorded_step *step = r->first; step; step = step->next) WEFT_TRY(run_step(step));
    return WEFT_OK;
}

static void write_steps(const recording *r, FILE *file, int previous, const char *edge, int *count) {
    static const char *const names[] = {"launch", "copy", "fill", "call", "graph", "if", "while"};
    for (const recorded_step *step = r->first; step; step = step->next, edge = "") {
        int number = ++*count;
        fprintf(file, "step%d [label=\"%s\"]\n", number, names[step->kind]);
        if (previous) fprintf(file, "step%d -> step%d [label=\"%s\"]\n", previous, number, edge);
        if (step->kind == STEP_CHILD) write_steps(step->child, file, number, "runs", count);
        for (int i = 0; i < 2 && step->kind >= STEP_IF; i++)
            write_steps(&step->bodies[i], file, number, i ? "false" : "true", count);
        previous = number;
    }
}

void recording_write_dot(const recording *r, FILE *file) {
    fputs("digraph steps {\n", file);
    write_steps(r, file, 0, "", &(int){0});
    fputs("}\n", file);
}

void recording_free(recording *r) {
    for (recorded_step *step; (step = r->first); free(step)) {
        for (int i = 0; i < 2 && step->kind >= STEP_IF; i++) recording_free(&step->bodies[i]);
        r->first = step->next;
    }
    r->last = NULL;
}
