// Whether a variable lives only in the block that assigns it.
#include "compiler/syntax/ast.h"

typedef struct name_search {
    const char *name;
    bool is_found;
} name_search;

static bool find_name(void *context, ast *node) {
    name_search *search = context;
    search->is_found |= node->kind == AST_NAME && same_text(node->text, search->name);
    return !search->is_found;
}

bool ast_mentions(const ast *node, const char *name) {
    name_search search = {name};
    ast_walk((ast *)node, find_name, &search);
    return search.is_found;
}

// Whether an assignment to `target` gives the variable a whole new value.
static bool replaces(const ast *target, const char *name) {
    if (target->kind == AST_TUPLE) {
        for (int i = 0; i < target->items.count; i++) {
            if (replaces(target->items.items[i], name)) return true;
        }
    }
    return target->kind == AST_NAME && same_text(target->text, name);
}

static bool is_read_in_target(const ast *target, const char *name) {
    if (target->kind == AST_TUPLE) {
        for (int i = 0; i < target->items.count; i++) {
            if (is_read_in_target(target->items.items[i], name)) return true;
        }
    }
    return target->kind != AST_TUPLE && target->kind != AST_NAME && ast_mentions(target, name);
}

static bool is_compound(const ast *node) {
    return node->kind == AST_IF || node->kind == AST_WHILE || node->kind == AST_FOR;
}

static bool find_replacement(void *context, ast *node) {
    name_search *search = context;
    bool scales =
        node->kind == AST_AUGMENTED && (same_text(node->text, "mul") || same_text(node->text, "div"));
    if (node->kind == AST_ASSIGN || node->kind == AST_ANNOTATED || node->kind == AST_FOR || scales)
        search->is_found |= replaces(node->left, search->name);
    return is_compound(node);
}

// `is_fresh` says that the variable has the value of an assignment in this block or one around it.
static bool reads_only_fresh(const ast_list *block, const char *name, bool is_fresh) {
    FOR_EACH(item, *block) {
        const ast *node = *item;
        if (node->kind == AST_ASSIGN) {
            if (!is_fresh && (ast_mentions(node->right, name) || is_read_in_target(node->left, name)))
                return false;
            is_fresh |= replaces(node->left, name);
        } else if (is_compound(node)) {
            name_search replacement = {name};
            ast_walk((ast *)node, find_replacement, &replacement);
            bool stays_fresh = is_fresh && !replacement.is_found;
            bool starts_fresh = node->kind == AST_IF ? is_fresh : stays_fresh;
            if ((!starts_fresh && ast_mentions(node->kind == AST_FOR ? node->right : node->left, name)) ||
                !reads_only_fresh(&node->body, name, starts_fresh) ||
                !reads_only_fresh(&node->otherwise, name, starts_fresh))
                return false;
            is_fresh = stays_fresh;
        } else if (!is_fresh && ast_mentions(node, name)) {
            return false;
        }
    }
    return true;
}

bool ast_is_local_to_blocks(const ast_list *body, const char *name) {
    return reads_only_fresh(body, name, false);
}
