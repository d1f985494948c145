// The options of the kernels in a kernel file.
#include "compiler/files/files.h"
#include "weft/config.h"

bool weft_option_is_hint(const char *name) {
    static const char *const hints[] = {"block_dim",
                                        "compile_time_trace",
                                        "cpu_compiler_flags",
                                        "cuda_max_registers",
                                        "cuda_output",
                                        "default_grid_stride",
                                        "deterministic_max_records",
                                        "enable_cuda_smem_spilling",
                                        "enable_mathdx_fft",
                                        "enable_mathdx_gemm",
                                        "enable_mathdx_solver",
                                        "entry_point_abi",
                                        "grid_stride",
                                        "launch_bounds",
                                        "lineinfo",
                                        "optimization_level",
                                        "strip_hash"};
    if (!name) return false;
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        if (same_text(name, hints[i])) return true;
    }
    return false;
}

// False if there is no such option, or the value is not of its kind.
static bool apply_option(const char *name, weft_value v, weft_kernel_options *out) {
    bool is_flag = v.kind == WEFT_VALUE_BOOL;
    if (is_flag && same_text(name, "enable_backward"))
        out->disable_backward = !v.integer;
    else if (is_flag && same_text(name, "cpu_ordered"))
        out->cpu_order = v.integer ? WEFT_ORDER_ALWAYS : WEFT_ORDER_NEVER;
    else if (is_flag && same_text(name, "fast_math"))
        out->fast_math = v.integer;
    else if (is_flag && same_text(name, "fuse_fp"))
        out->disable_fusion = !v.integer;
    else if (is_flag && same_text(name, "verify_fp"))
        out->verify_floats = v.integer;
    else if (v.kind == WEFT_VALUE_INT && same_text(name, "deterministic"))
        out->deterministic = v.integer;
    else if (v.kind == WEFT_VALUE_INT && same_text(name, "block_dim"))
        out->block_dim = (int)min_i64(max_i64(v.integer, -1), INT32_MAX);
    else if (v.kind == WEFT_VALUE_INT && same_text(name, "max_unroll"))
        out->max_unroll = v.integer > 0 ? (int)min_i64(v.integer, INT32_MAX) : -1;
    else if (v.kind == WEFT_VALUE_STRING && same_text(name, "mode") &&
             (same_text(v.text, "debug") || same_text(v.text, "release")))
        out->debug = *v.text == 'd';
    else
        return false;
    return true;
}

// The members of `wp.DeterministicMode` mean something only as the value of their option.
static weft_value option_value(const evaluator *e, const ast *written) {
    static const char *const modes[] = {"NOT_GUARANTEED", "RUN_TO_RUN", "GPU_TO_GPU"};
    bool is_mode = written->kind == AST_ATTRIBUTE && written->left->kind == AST_ATTRIBUTE &&
                   same_text(written->left->text, "DeterministicMode");
    if (is_mode) {
        for (size_t i = 0; i < COUNT_OF(modes); i++) {
            if (same_text(written->text, modes[i]))
                return (weft_value){.kind = WEFT_VALUE_INT, .integer = (int64_t)i};
        }
    }
    return file_evaluate(e, written);
}

static void read_option(const evaluator *e, const char *name, const ast *written, binding_list *out) {
    bool is_block_dim = same_text(name, "block_dim") && written->kind != AST_UNSUPPORTED;
    if (weft_option_is_hint(name) && !is_block_dim) return;
    weft_value v = option_value(e, written);
    if (v.kind == WEFT_VALUE_NONE) return;
    if (!apply_option(name, v, &(weft_kernel_options){0})) {
        span_throw(e->arena, written->where, WEFT_COMPILE_ERROR,
                   "expected a kernel option with a value of its kind, such as enable_backward=False or "
                   "mode=\"debug\"");
    }
    PUSH(e->arena, *out, ((weft_binding){name, v}));
}

static void read_dict(const evaluator *e, const ast *dict, binding_list *out) {
    if (dict->kind != AST_UNSUPPORTED || !dict->extra)
        span_throw(e->arena, dict->where, WEFT_COMPILE_ERROR,
                   "expected a dict that is written out; this needs Python");
    FOR_EACH(entry, dict->extra->items) read_option(e, (*entry)->text, (*entry)->left, out);
}

// Each definition is built alone and found by its `def`. `inline` is read with the function.
static bool is_ignored(const char *keyword) {
    return same_text(keyword, "module") || same_text(keyword, "name") || same_text(keyword, "inline");
}

void read_options(const evaluator *e, const ast_list *written, binding_list *out) {
    FOR_EACH(option, *written) {
        bool is_named = (*option)->kind == AST_KEYWORD;
        const char *name = is_named ? (*option)->text : "";
        if (same_text(name, "module_options"))
            read_dict(e, (*option)->left, out);
        else if (!is_ignored(name))
            read_option(e, name, is_named ? (*option)->left : *option, out);
    }
}

bool is_in_weft(const file_scope *scope, const ast *node, const char *name) {
    if (node->kind != AST_ATTRIBUTE || node->left->kind != AST_NAME || !same_text(node->text, name))
        return false;
    const binding *base = name_map_get(&scope->bindings, node->left->text);
    return base && base->value.kind == WEFT_VALUE_NAMESPACE;
}

typedef struct setting {
    file_scope *scope;
    const ast *statement;
} setting;

static void read_setting(void *context) {
    static const char *const defaults[] = {"deterministic", "enable_backward", "max_unroll", "mode",
                                           "verify_fp"};
    const setting *job = context;
    const ast *node = job->statement;
    evaluator e = evaluator_of(job->scope);
    if (node->kind == AST_CALL) {
        read_dict(&e, node->items.count == 1 ? node->items.items[0] : node, &job->scope->options);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        if (same_text(node->left->text, defaults[i]))
            read_option(&e, defaults[i], node->right, &job->scope->config);
    }
}

bool run_setting(file_scope *scope, const ast *statement) {
    bool is_setting = statement->kind == AST_CALL
                          ? is_in_weft(scope, statement->left, "set_module_options")
                          : statement->kind == AST_ASSIGN && statement->left->kind == AST_ATTRIBUTE &&
                                is_in_weft(scope, statement->left->left, "config");
    arena *a = &scope->module->arena;
    weft_status status = is_setting ? arena_catch(a, read_setting, &(setting){scope, statement}) : WEFT_OK;
    if (status == WEFT_OUT_OF_MEMORY) arena_throw(a, status);
    if (status != WEFT_OK) scope->options_error = arena_format(a, "%s", weft_last_error());
    return is_setting;
}

void settle_options(const file_scope *scope) {
    FOR_EACH(name, scope->names) {
        binding *kernel = name_map_get(&scope->bindings, *name);
        if (!kernel->is_kernel || kernel->value.function->scope != scope) continue;
        const binding_list *layers[] = {&scope->config, &scope->options, &kernel->own_options};
        for (size_t i = 0; i < COUNT_OF(layers); i++) {
            FOR_EACH(option, *layers[i]) apply_option(option->name, option->value, &kernel->options);
        }
        kernel->status = scope->options_error ? WEFT_COMPILE_ERROR : WEFT_OK;
        kernel->error = scope->options_error;
    }
}
