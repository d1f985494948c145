// Walks over the syntax tree.
#include "compiler/syntax/ast.h"

void ast_walk(ast *node, bool (*visit)(void *, ast *), void *context) {
    if (!node || !visit(context, node)) return;
    ast_walk(node->left, visit, context);
    ast_walk(node->right, visit, context);
    ast_walk(node->extra, visit, context);
    ast_walk_list(&node->items, visit, context);
    ast_walk_list(&node->body, visit, context);
    ast_walk_list(&node->otherwise, visit, context);
}

void ast_walk_list(const ast_list *list, bool (*visit)(void *, ast *), void *context) {
    FOR_EACH(node, *list) ast_walk(*node, visit, context);
}

typedef struct name_collector {
    arena *arena;
    ast_list names;
} name_collector;

static void collect_target(name_collector *c, ast *target) {
    while (target->kind == AST_ATTRIBUTE || target->kind == AST_SUBSCRIPT) target = target->left;
    if (target->kind == AST_NAME) PUSH(c->arena, c->names, target);
    if (target->kind != AST_TUPLE) return;
    FOR_EACH(item, target->items) collect_target(c, *item);
}

static bool collect_assigned(void *context, ast *node) {
    switch (node->kind) {
    case AST_ASSIGN:
    case AST_AUGMENTED:
    case AST_FOR: collect_target(context, node->left); return node->kind == AST_FOR;
    default: return node->kind == AST_IF || node->kind == AST_WHILE;
    }
}

ast_list ast_assigned_names(arena *a, const ast_list *statements) {
    name_collector c = {.arena = a};
    ast_walk_list(statements, collect_assigned, &c);
    return c.names;
}

bool ast_looks_static(const ast *node) {
    return node->kind == AST_CALL && node->items.count == 1 &&
           (node->left->kind == AST_NAME || node->left->kind == AST_ATTRIBUTE) &&
           same_text(node->left->text, "static");
}

char *ast_source_text(arena *a, const ast *node) {
    return arena_text(a, node->where.source->text + node->where.offset, node->where.length);
}
