// Reads the top level of kernel files.
#include "compiler/files/files.h"

#include <unistd.h>

static void run_statements(file_scope *scope, const ast_list *statements);

binding *bind_name(file_scope *scope, const char *name, weft_value value) {
    arena *a = &scope->module->arena;
    binding *made = NEW(a, binding);
    made->value = value;
    if (!name_map_get(&scope->bindings, name)) PUSH(a, scope->names, name);
    name_map_set(a, &scope->bindings, name, made);
    return made;
}

evaluator evaluator_of(const file_scope *scope) {
    return (evaluator){.arena = &scope->module->arena, .scope = scope};
}

void read_text(file_scope *scope, const char *name, const char *chars, size_t size_bytes) {
    arena *a = &scope->module->arena;
    weft_source *source;
    arena_check(a, weft_source_create(name, chars, size_bytes, &source));
    arena_defer(a, source_release_untyped, source);
    ast_list statements = parse_file(a, source, scope->module->is_library);
    run_statements(scope, &statements);
    settle_options(scope);
}

// The path with each "folder/../" left out. Relative imports name one file in many ways, and without end if
// they go in a circle.
static const char *scope_key(arena *a, const char *path) {
    char *key = arena_format(a, "%s", path);
    for (char *up = strstr(key, "/../"); up; up = strstr(up, "/../")) {
        char *folder = up;
        while (folder > key && folder[-1] != '/') folder--;
        if (folder + strspn(folder, ".") >= up) {
            up++;
            continue;
        }
        memmove(folder, up + 4, strlen(up + 4) + 1);
        up = key;
    }
    return key;
}

static file_scope *new_scope(weft_module *module, const char *path) {
    file_scope *scope = NEW(&module->arena, file_scope);
    scope->module = module;
    scope->path = arena_format(&module->arena, "%s", path);
    name_map_set(&module->arena, &module->scopes, scope_key(&module->arena, path), scope);
    bind_name(scope, "__name__", (weft_value){.kind = WEFT_VALUE_STRING, .text = scope->path});
    return scope;
}

static const module_file *known_file(const weft_module *module, const char *path) {
    FOR_EACH(file, module->files) {
        if (same_text(file->path, path)) return file;
    }
    return NULL;
}

static blob contents_of(weft_module *module, const char *path) {
    const module_file *known = known_file(module, path);
    if (known) return known->contents;
    blob contents;
    arena_check(&module->arena, file_read(path, &contents));
    arena_defer(&module->arena, free, contents.data);
    PUSH(&module->arena, module->files, ((module_file){arena_format(&module->arena, "%s", path), contents}));
    return contents;
}

static file_scope *load_scope(weft_module *module, const char *path) {
    blob contents = contents_of(module, path);
    file_scope *scope = new_scope(module, path);
    contents = file_decode(&module->arena, path, contents);
    read_text(scope, path, contents.data, contents.size_bytes);
    return scope;
}

// ---- Imports

static weft_value import_module(const file_scope *scope, const char *name) {
    arena *a = &scope->module->arena;
    size_t first = strcspn(name, ".");
    if (first == 4 && (strncmp(name, "warp", 4) == 0 || strncmp(name, "weft", 4) == 0)) {
        return file_python_object(a, arena_format(a, "weft%s", name + 4));
    }
    const char *slash = strrchr(scope->path, '/');
    text path = {.arena = a};
    text_add(&path, scope->path, slash ? (size_t)(slash + 1 - scope->path) : 0);
    const char *at = name + (*name == '.');
    for (; *at == '.'; at++) text_put(&path, "../");
    for (; *at; at++) text_add(&path, *at == '.' ? "/" : at, 1);
    text_put(&path, ".py");
    file_scope *known = name_map_get(&scope->module->scopes, scope_key(a, path.chars));
    if (!known &&
        (scope->module->is_sealed ? !known_file(scope->module, path.chars) : access(path.chars, F_OK) != 0))
        return file_python_object(a, name);

    file_object *object = NEW(a, file_object);
    object->scope = known ? known : load_scope(scope->module, path.chars);
    return (weft_value){
        .kind = WEFT_VALUE_OBJECT, .object = object, .text = arena_format(a, "the module '%s'", name)};
}

static void run_import(file_scope *scope, const ast *node) {
    arena *a = &scope->module->arena;
    if (!node->right) {
        const char *name = node->left ? node->text : arena_text(a, node->text, strcspn(node->text, "."));
        bind_name(scope, node->left ? node->left->text : name, import_module(scope, name));
        return;
    }
    bool from_folder = !node->text[strspn(node->text, ".")] && node->right->text;
    weft_value module = import_module(
        scope, from_folder ? arena_format(a, "%s%s", node->text, node->right->text) : node->text);
    const file_scope *from = module.object && !from_folder ? ((file_object *)module.object)->scope : NULL;
    if (from) {
        for (int i = 0; i < from->names.count; i++) {
            const char *name = from->names.items[i];
            if (node->right->text ? !same_text(name, node->right->text) : *name == '_') continue;
            const binding *original = name_map_get(&from->bindings, name);
            *bind_name(scope, node->left ? node->left->text : name, original->value) = *original;
        }
    }
    if (from || !node->right->text) return;
    bind_name(scope, (node->left ? node->left : node->right)->text,
              from_folder ? module : file_attribute(a, &module, node->right->text));
}

// ---- Statements

static void assign(file_scope *scope, const ast *target, weft_value v) {
    const file_object *tuple = v.kind == WEFT_VALUE_OBJECT ? v.object : NULL;
    if (target->kind == AST_NAME) {
        bind_name(scope, target->text, v);
    } else if (target->kind == AST_TUPLE && tuple && tuple->items.count == target->items.count) {
        for (int i = 0; i < tuple->items.count; i++)
            assign(scope, target->items.items[i], tuple->items.items[i]);
    } else {
        span_throw(&scope->module->arena, target->where, WEFT_COMPILE_ERROR, "this assignment needs Python");
    }
}

typedef struct statement_run {
    file_scope *scope;
    ast *node;
    weft_status status;
    const char *error;
} statement_run;

static void run_statement(void *context) {
    file_scope *scope = ((statement_run *)context)->scope;
    ast *node = ((statement_run *)context)->node, operation = *node;
    evaluator e = evaluator_of(scope);
    switch (node->kind) {
    case AST_IMPORT: run_import(scope, node); break;
    case AST_DEF:
    case AST_CLASS: run_definition(scope, node); break;
    case AST_ASSIGN:
    case AST_ANNOTATED:
        if (node->right) assign(scope, node->left, file_evaluate(&e, node->right));
        break;
    case AST_AUGMENTED:
        operation.kind = AST_OPERATOR;
        assign(scope, node->left, file_evaluate(&e, &operation));
        break;
    case AST_IF:
        operation = (ast){.kind = AST_OPERATOR, .where = node->where, .text = "unot", .left = node->left};
        run_statements(scope, file_evaluate(&e, &operation).integer ? &node->otherwise : &node->body);
        break;
    default:
        span_throw(e.arena, node->where, WEFT_COMPILE_ERROR, "it is set by a statement that needs Python");
    }
}

static void spoil(const statement_run *run, const ast *name) {
    if (!name || !name->text) return;
    binding *made = bind_name(run->scope, name->text, (weft_value){0});
    made->status = run->status;
    made->error = run->error;
    const ast *decorator = name->kind == AST_DEF && name->otherwise.count ? name->otherwise.items[0] : NULL;
    if (decorator && decorator->kind == AST_CALL) decorator = decorator->left;
    made->is_spoiled_kernel = decorator && decorator->text && same_text(decorator->text, "kernel");
}

// Binds every name that a failed statement might have bound to its error.
static bool spoil_names(void *context, ast *node) {
    const statement_run *run = context;
    if (node->kind == AST_DEF || node->kind == AST_CLASS) spoil(run, node);
    if (node->kind == AST_IMPORT) {
        ast *member = node->right ? node->right : node;
        spoil(run, node->left ? node->left : member);
    }
    if (node->kind == AST_ANNOTATED) spoil(run, node->left);
    if (node->kind == AST_UNSUPPORTED) {
        for (int i = 0; i < node->items.count; i++) spoil(run, node->items.items[i]);
    }
    return node->kind == AST_IF || node->kind == AST_WHILE || node->kind == AST_FOR;
}

static void run_statements(file_scope *scope, const ast_list *statements) {
    arena *a = &scope->module->arena;
    FOR_EACH(statement, *statements) {
        if (run_setting(scope, *statement) || run_overload(scope, *statement)) continue;
        if ((*statement)->kind < AST_UNSUPPORTED) continue; // an expression binds nothing
        statement_run run = {.scope = scope, .node = *statement};
        run.status = arena_catch(a, run_statement, &run);
        if (run.status == WEFT_OK) continue;
        if (run.status == WEFT_OUT_OF_MEMORY || scope->module->is_library) arena_throw(a, run.status);
        run.error = arena_format(a, "%s", weft_last_error());
        ast_walk(*statement, spoil_names, &run);
        ast_list assigned = ast_assigned_names(a, &(ast_list){statement, 1, 1});
        FOR_EACH(name, assigned) {
            // `wp.config.x = ...` does not rebind `wp`.
            const binding *old = name_map_get(&scope->bindings, (*name)->text);
            if (!old || old->value.kind != WEFT_VALUE_NAMESPACE) spoil(&run, *name);
        }
    }
}

// ---- Modules

void destroy_module(void *owner) {
    weft_module *module = owner;
    arena_free(&module->arena);
    free(module);
}

typedef struct loading {
    weft_module *module;
    const char *path, *chars;
    const module_file *files;
    int file_count;
    bool is_library, only_core;
} loading;

static void load(void *context) {
    const loading *job = context;
    weft_module *module = job->module;
    arena *a = &module->arena;
    for (const module_file *file = job->files; file && file < job->files + job->file_count; file++) {
        blob copy = {arena_text(a, file->contents.data, file->contents.size_bytes),
                     file->contents.size_bytes};
        PUSH(a, module->files, ((module_file){arena_format(a, "%s", file->path), copy}));
    }
    module->top =
        job->chars || module->is_library ? new_scope(module, job->path) : load_scope(module, job->path);
    if (job->chars) read_text(module->top, job->path, job->chars, strlen(job->chars));
    if (module->is_library) read_library(module, job->only_core);
    FOR_EACH(name, module->top->names) {
        const binding *found = name_map_get(&module->top->bindings, *name);
        if (found->is_kernel || found->is_spoiled_kernel) PUSH(a, module->kernel_names, *name);
    }
}

static weft_status create_module(loading job, weft_module **out) {
    weft_module *module = calloc(1, sizeof *module);
    if (!module) return OUT_OF_MEMORY();
    module->references = 1;
    module->is_library = job.is_library;
    module->is_sealed = job.is_library || job.files;
    job.module = module;
    weft_status status = arena_catch(&module->arena, load, &job);
    if (status == WEFT_OK)
        *out = module;
    else
        destroy_module(module);
    return status;
}

weft_status weft_module_load(const char *path, weft_module **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(path);
    return create_module((loading){.path = path}, out);
}

weft_status weft_module_parse(const char *name, const char *chars, weft_module **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(name);
    REQUIRE(chars);
    return create_module((loading){.path = name, .chars = chars}, out);
}

weft_status module_from_files(const module_file *files, int count, weft_module **out) {
    return create_module((loading){.path = files[0].path, .files = files, .file_count = count}, out);
}

weft_status module_from_library(bool only_core, weft_module **out) {
    return create_module((loading){.path = "library", .is_library = true, .only_core = only_core}, out);
}

const char *weft_module_kernel_name(const weft_module *module, int index) {
    return module && index >= 0 && index < module->kernel_names.count ? module->kernel_names.items[index]
                                                                      : NULL;
}

void weft_module_release(weft_module *module) {
    if (module && refcount_release(&module->references)) destroy_module(module);
}

static weft_status find_binding(const weft_module *module, const char *name, const binding **out) {
    REQUIRE(module);
    REQUIRE(name);
    *out = name_map_get(&module->top->bindings, name);
    if (!*out) return FAIL(WEFT_NAME_ERROR, "%s defines no '%s'", module->top->path, name);
    return (*out)->status == WEFT_OK ? WEFT_OK : FAIL((*out)->status, "%s", (*out)->error);
}

weft_status weft_module_value(weft_module *module, const char *name, weft_value *out) {
    REQUIRE(out);
    *out = (weft_value){0};
    const binding *found;
    WEFT_TRY(find_binding(module, name, &found));
    *out = found->value;
    return WEFT_OK;
}

weft_status module_find_kernel(const weft_module *module, const char *name, const binding **out) {
    WEFT_TRY(find_binding(module, name, out));
    return (*out)->is_kernel
               ? WEFT_OK
               : FAIL(WEFT_TYPE_ERROR, "'%s' in %s is not marked with @wp.kernel", name, module->top->path);
}

const char *weft_module_file(const weft_module *module, int index) {
    return module && index >= 0 && index < module->files.count ? module->files.items[index].path : NULL;
}
