// The double's modules and launches. An image is source text, as the double of NVRTC gives it. Copies and
// conditions are carried out from their arguments, and the library's other kernels are emulated. Generated
// kernels are too if WEFT_DOUBLE_EMULATES is set; otherwise a test can supply them.
#include "backend/cuda/condition_arguments.h"
#include "backend/cuda/copy_arguments.h"
#include "backend/cuda/spans_arguments.h"
#include "double.h"

struct module {
    struct object object;
    struct context *context;
    char *source;
    list functions;
};

struct function {
    struct module *module;
    char *name;
    void (*run)(const void *arguments); // NULL if it is emulated
    size_t argument_bytes;
    unsigned asked_shared_bytes;
    emulated_kernel emulated; // made at the first launch
};

static void run_copy(const void *arguments) {
    const copy_arguments *a = arguments;
    for (long long word = 0; word < a->word_count; word++) {
        char *to = a->dest;
        const char *from = a->source ? a->source : a->value;
        for (long long d = 4, rest = word; d >= 0; rest /= a->shape[d--]) {
            to += rest % a->shape[d] * a->dest_strides[d];
            from += rest % a->shape[d] * a->source_strides[d];
        }
        touch(to, (size_t)a->word_bytes);
        if (a->source) touch(from, (size_t)a->word_bytes);
        if (((uintptr_t)to | (uintptr_t)from) % (uintptr_t)a->word_bytes) misuse("a word is misaligned");
        memcpy(to, from, (size_t)a->word_bytes);
    }
}

// The last span goes first.
static void run_spans(const void *arguments) {
    const spans_arguments *a = arguments;
    for (unsigned i = a->count; i--;) {
        const memory_span *s = &a->spans[i];
        size_t size_bytes = (size_t)s->word_count * s->word_bytes;
        touch(s->dest, size_bytes);
        if (s->source) touch(s->source, size_bytes);
        if (((uintptr_t)s->dest | (uintptr_t)s->source) % s->word_bytes) misuse("a word is misaligned");
        for (size_t k = 0; k < size_bytes; k++)
            s->dest[k] = s->source ? s->source[k] : (char)(s->pattern >> 8 * (k % s->word_bytes % 4));
    }
}

static void run_condition(const void *arguments) {
    const condition_arguments *a = arguments;
    touch(a->flag, sizeof *a->flag);
    for (int i = 0; i < 2; i++) {
        if (a->is_used[i]) set_condition(a->handles[i], i ? !*a->flag : *a->flag);
    }
}

static void run_generated(const void *arguments) {
    if (double_controls.kernel) double_controls.kernel(arguments);
}

static void recognize(const char *source, struct function *f) {
    static const char block[] = "struct argument_block { u64 words[";
    const char *words = strstr(source, block);
    if (words && !getenv("WEFT_DOUBLE_EMULATES")) {
        f->run = run_generated;
        f->argument_bytes = 8 * strtoul(words + strlen(block), NULL, 10);
    } else if (strstr(source, "struct condition_arguments")) {
        f->run = run_condition;
        f->argument_bytes = sizeof(condition_arguments);
    } else if (strstr(source, "struct spans_arguments") && !getenv("WEFT_DOUBLE_EMULATES")) {
        f->run = run_spans;
        f->argument_bytes = sizeof(spans_arguments);
    } else if (strstr(source, "struct copy_arguments")) {
        f->run = run_copy;
        f->argument_bytes = sizeof(copy_arguments);
    }
}

cu_result cuModuleLoadData(cu_handle *module, const void *image) {
    CALL_IN_CONTEXT();
    TRY(check_unsafe_call());
    if (!strstr(image, "__global__")) return INVALID_IMAGE;
    struct module *m = *module = new_object(MODULE, sizeof *m);
    *m = (struct module){m->object, current, strdup(image)};
    return SUCCESS;
}

cu_result cuModuleUnload(cu_handle module) {
    CALL_IN_CONTEXT();
    TRY(check_unsafe_call());
    struct module *m = live_object(module, MODULE);
    if (m->context != current) misuse("the module is another context's");
    free(m->source);
    end_object(m, MODULE);
    return SUCCESS;
}

cu_result cuModuleGetFunction(cu_handle *function, cu_handle module, const char *name) {
    CALL_IN_CONTEXT();
    struct module *m = live_object(module, MODULE);
    struct function *f = *function = malloc(sizeof *f);
    if (!f) return NO_MEMORY;
    *f = (struct function){m, strdup(name)};
    list_add(&m->functions, f);
    recognize(m->source, f);
    return !f->run || same_text(name, KERNEL_ENTRY) ? SUCCESS : NOT_FOUND;
}

cu_result cuFuncSetAttribute(cu_handle function, int attribute, int value) {
    enum { MAX_DYNAMIC_SHARED_SIZE_BYTES = 8, MOST_BYTES = 227 << 10 };
    CALL_IN_CONTEXT();
    if (attribute != MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 || value > MOST_BYTES) return INVALID_VALUE;
    ((struct function *)function)->asked_shared_bytes = (unsigned)value;
    return SUCCESS;
}

static void run_launch(const task *t) {
    const struct function *f = t->subject;
    live_object(f->module, MODULE);
    if (f->run)
        f->run(t->arguments);
    else if (!f->emulated.launch(t->arguments, (unsigned)(t->value >> 32), (unsigned)t->value))
        misuse("threads of a warp wait for others that never come");
}

bool is_launch(const task *t) { return t->run == run_launch; }

bool awaits_earlier_kernel(const task *t) {
    return is_launch(t) &&
           strstr(((const struct function *)t->subject)->module->source, "if (!await_earlier_kernel()");
}

cu_result make_launch(const cu_kernel_node *k, task *out) {
    enum {
        MOST_THREADS = 1024,
        MOST_ROWS = 65535,
        MOST_SHARED_BYTES = 48 << 10,
        MOST_ARGUMENT_BYTES = 32764
    };
    struct function *f = k->function;
    if (!f) return INVALID_HANDLE;
    const struct module *m = live_object(f->module, MODULE);
    if (!f->run && !f->emulated.launch) {
        f->emulated = emulate(m->source, f->name);
        f->argument_bytes = f->emulated.argument_bytes;
    }
    unsigned threads = k->threads[0] * k->threads[1] * k->threads[2];
    if (m->context != current) return INVALID_HANDLE;
    if (k->blocks[0] - 1 >= INT32_MAX || k->blocks[1] - 1 >= MOST_ROWS || k->blocks[2] - 1 >= MOST_ROWS ||
        threads - 1 >= MOST_THREADS ||
        k->shared_bytes > (f->asked_shared_bytes ? f->asked_shared_bytes : MOST_SHARED_BYTES) ||
        f->argument_bytes > MOST_ARGUMENT_BYTES || !k->parameters || k->extra)
        return INVALID_VALUE;
    if (f->run == run_generated) {
        double_controls.last_blocks = k->blocks[0];
        double_controls.last_threads = threads;
    }
    void *arguments = malloc(f->argument_bytes);
    if (!arguments) return NO_MEMORY;
    memcpy(arguments, k->parameters[0], f->argument_bytes);
    *out = (task){.run = run_launch,
                  f,
                  .value = (uint64_t)k->blocks[0] << 32 | threads,
                  .arguments = arguments,
                  .context = current};
    return SUCCESS;
}

cu_result cuLaunchKernel(cu_handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                         cu_handle stream, void **parameters, void **extra) {
    CALL_IN_CONTEXT();
    task launch;
    TRY(make_launch(
        &(cu_kernel_node){
            function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, parameters, extra},
        &launch));
    cu_result result = submit_here(stream, launch);
    if (result) free(launch.arguments);
    return result;
}
