// The double's graphs, with their children, conditionals and user objects.
#include "double.h"

#include <stdio.h>

typedef struct user_object {
    struct object object;
    void *user;
    void (*destroy)(void *);
    unsigned reference_count;
} user_object;

typedef struct condition {
    struct object object;
    bool has_node, has_value, value;
} condition;

struct executable {
    struct object object;
    const struct graph *graph; // its nodes outlast its handle
    list user_objects;
    int use_count; // the handle, and launches that have not ended
    task *last;
};

// ---- User objects

static void release_user_object(user_object *o) {
    if (--o->reference_count) return;
    end_object(o, USER_OBJECT);
    o->destroy(o->user);
}

static void share_user_objects(list *to, const list *from) {
    for (size_t i = 0; i < from->count; i++) {
        ((user_object *)from->items[i])->reference_count++;
        list_add(to, from->items[i]);
    }
}

static void release_user_objects(list *l) {
    for (size_t i = 0; i < l->count; i++) release_user_object(l->items[i]);
    list_clear(l);
}

cu_result cuUserObjectCreate(cu_handle *object, void *user, void (*destroy)(void *), unsigned count,
                             unsigned flags) {
    enum { NO_DESTRUCTOR_SYNC = 1 };
    CALL();
    if (!count || flags != NO_DESTRUCTOR_SYNC) return INVALID_VALUE;
    user_object *o = *object = new_object(USER_OBJECT, sizeof *o);
    *o = (user_object){o->object, user, destroy, count};
    return SUCCESS;
}

cu_result cuUserObjectRelease(cu_handle object, unsigned count) {
    CALL();
    while (count--) release_user_object(live_object(object, USER_OBJECT));
    return SUCCESS;
}

cu_result cuGraphRetainUserObject(cu_handle graph, cu_handle object, unsigned count, unsigned flags) {
    enum { MOVE = 1 };
    CALL();
    struct graph *g = live_object(graph, GRAPH);
    user_object *o = live_object(object, USER_OBJECT);
    if (flags != MOVE) o->reference_count += count;
    while (count--) list_add(&g->user_objects, o);
    return SUCCESS;
}

// ---- Nodes

task *add_node(struct graph *g, task t, void *const *after, size_t count) {
    task *node = new_object(OTHER, sizeof t);
    t.object = node->object;
    *node = t;
    list_extend(&node->after, after, count);
    node->graph = g;
    for (size_t i = 0; i < count; i++) list_add(&((task *)after[i])->dependents, node);
    list_add(&g->nodes, node);
    return node;
}

static bool has_graph(const task *node) { return node->kind == TASK_CHILD || node->kind == TASK_CONDITIONAL; }

static void collect_nodes(const struct graph *g, task_kind kind, list *out) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        task *node = g->nodes.items[i];
        if (node->kind == kind) list_add(out, node);
        if (has_graph(node)) collect_nodes(node->subject, kind, out);
    }
}

static bool has_node(const struct graph *g, task_kind kind) {
    list found = {0};
    collect_nodes(g, kind, &found);
    bool has = found.count;
    list_clear(&found);
    return has;
}

// The newest node goes first, after only what it follows.
static void run_graph(const struct graph *g) {
    uint64_t mark = new_mark();
    for (size_t i = 0; i < g->conditions.count; i++) ((condition *)g->conditions.items[i])->has_value = false;
    for (size_t i = g->nodes.count; i--;) walk(g->nodes.items[i], mark, true);
}

static void run_child(const task *t) { run_graph(t->subject); }

cu_result cuGraphAddChildGraphNode(cu_handle *node, cu_handle graph, const cu_handle *after, size_t count,
                                   cu_handle child) {
    CALL();
    struct graph *outer = live_object(graph, GRAPH), *inner = live_object(child, GRAPH);
    if (has_node(inner, TASK_CONDITIONAL)) return NOT_SUPPORTED;
    share_user_objects(&outer->user_objects, &inner->user_objects);
    *node = add_node(outer, (task){.kind = TASK_CHILD, run_child, inner}, after, count);
    return SUCCESS;
}

// ---- Conditionals

void set_condition(uint64_t handle, bool value) {
    condition *c = live_object((void *)(uintptr_t)handle, OTHER);
    c->has_value = true;
    c->value = value;
}

static bool test_condition(const task *t) {
    const condition *c = (condition *)(uintptr_t)t->value;
    if (!c->has_value) misuse("a conditional runs before its handle has been set");
    return c->value;
}

static void run_if(const task *t) {
    if (test_condition(t)) run_graph(t->subject);
}

static void run_while(const task *t) {
    while (test_condition(t)) run_graph(t->subject);
}

cu_result cuGraphConditionalHandleCreate(uint64_t *handle, cu_handle graph, cu_handle context, unsigned value,
                                         unsigned flags) {
    CALL();
    live_object(context, CONTEXT);
    if (value || flags) return NOT_SUPPORTED;
    condition *c = new_object(OTHER, sizeof *c);
    list_add(&((struct graph *)live_object(graph, GRAPH))->conditions, c);
    *handle = (uintptr_t)c;
    return SUCCESS;
}

cu_result cuGraphAddNode(cu_handle *node, cu_handle graph, const cu_handle *after, size_t count,
                         cu_conditional_node *parameters) {
    enum { CONDITIONAL_NODE = 13 };
    CALL();
    struct graph *outer = live_object(graph, GRAPH);
    condition *c = (condition *)(uintptr_t)parameters->handle;
    if (parameters->node_type != CONDITIONAL_NODE || parameters->body_count != 1) return NOT_SUPPORTED;
    if (!list_has(&outer->conditions, c) || c->has_node) return INVALID_VALUE;
    c->has_node = true;
    task t = {.kind = TASK_CONDITIONAL,
              parameters->loops ? run_while : run_if,
              new_object(GRAPH, sizeof *outer),
              .value = parameters->handle,
              .context = live_object(parameters->context, CONTEXT)};
    task *added = *node = add_node(outer, t, after, count);
    parameters->bodies = &added->subject;
    return SUCCESS;
}

static bool is_in_context(const struct graph *g, const struct context *c) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        const task *node = g->nodes.items[i];
        if (node->kind == TASK_CHILD ? !is_in_context(node->subject, c) : node->context != c) return false;
    }
    return true;
}

static bool can_instantiate(const struct graph *g) {
    for (size_t i = 0; i < g->conditions.count; i++) {
        if (!((condition *)g->conditions.items[i])->has_node) return false;
    }
    for (size_t i = 0; i < g->nodes.count; i++) {
        const task *node = g->nodes.items[i];
        const struct graph *body = node->kind == TASK_CONDITIONAL ? node->subject : NULL;
        if (body &&
            (has_node(body, TASK_RECORD) || has_node(body, TASK_WAIT) || has_node(body, TASK_PAGEABLE_COPY) ||
             !is_in_context(body, node->context) || !can_instantiate(body)))
            return false;
    }
    return true;
}

// ---- Executables

cu_result cuGraphInstantiateWithFlags(cu_handle *executable, cu_handle graph, uint64_t flags) {
    CALL_IN_CONTEXT();
    const struct graph *g = live_object(graph, GRAPH);
    if (flags || !can_instantiate(g)) return INVALID_VALUE;
    struct executable *e = *executable = new_object(EXECUTABLE, sizeof *e);
    *e = (struct executable){e->object, g, .use_count = 1};
    share_user_objects(&e->user_objects, &g->user_objects);
    return SUCCESS;
}

static void release_executable(struct executable *e) {
    if (!--e->use_count) release_user_objects(&e->user_objects);
}

static void run_executable(const task *t) {
    run_graph(((struct executable *)t->subject)->graph);
    release_executable(t->subject);
}

// The whole launch waits for its external events, and signals them at its end.
static void bind_events(const struct graph *g, task_kind kind, task *launch) {
    list nodes = {0};
    collect_nodes(g, kind, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        struct event *e = live_object(((task *)nodes.items[i])->subject, EVENT);
        if (kind == TASK_WAIT && e->last) list_add(&launch->after, e->last);
        if (kind != TASK_RECORD) continue;
        e->last = launch;
        e->capture = NULL;
    }
    list_clear(&nodes);
}

cu_result cuGraphLaunch(cu_handle executable, cu_handle stream) {
    CALL_IN_CONTEXT();
    struct executable *e = live_object(executable, EXECUTABLE);
    struct stream *s;
    TRY(find_stream(stream, &s));
    if (s->capture) return invalidate(s->capture, CAPTURE_UNSUPPORTED);
    TRY(submit_here(stream, (task){.run = run_executable, e}));
    if (e->last) list_add(&s->last->after, e->last);
    e->last = s->last;
    e->use_count++;
    bind_events(e->graph, TASK_WAIT, s->last);
    bind_events(e->graph, TASK_RECORD, s->last);
    return SUCCESS;
}

cu_result cuGraphExecDestroy(cu_handle executable) {
    CALL();
    TRY(check_unsafe_call());
    end_object(executable, EXECUTABLE);
    release_executable(executable);
    return SUCCESS;
}

void destroy_graph(struct graph *g) {
    end_object(g, GRAPH);
    release_user_objects(&g->user_objects);
    for (size_t i = 0; i < g->nodes.count; i++) {
        const task *node = g->nodes.items[i];
        if (node->kind == TASK_CONDITIONAL) destroy_graph(node->subject);
    }
}

cu_result cuGraphDestroy(cu_handle graph) {
    CALL();
    TRY(check_unsafe_call());
    destroy_graph(graph);
    return SUCCESS;
}

cu_result cuGraphDebugDotPrint(cu_handle graph, const char *path, unsigned flags) {
    enum { OPERATING_SYSTEM = 304 };
    CALL();
    (void)flags;
    const list *nodes = &((struct graph *)live_object(graph, GRAPH))->nodes;
    FILE *file = fopen(path, "w");
    if (!file) return OPERATING_SYSTEM;
    fputs("digraph dot {\n", file);
    for (size_t i = 0; i < nodes->count; i++) {
        const task *node = nodes->items[i];
        fprintf(file, "\"%p\"\n", nodes->items[i]);
        for (size_t j = 0; j < node->after.count; j++)
            fprintf(file, "\"%p\" -> \"%p\"\n", node->after.items[j], nodes->items[i]);
    }
    fputs("}\n", file);
    return fclose(file) ? OPERATING_SYSTEM : SUCCESS;
}
