// The syntax tree of the kernel language.
//
// The parser gets past all of Python. What kernels do not have becomes an AST_UNSUPPORTED node, which is an
// error only if it is compiled: it may stand in `wp.static`, in a branch that is not taken, or at a file's
// top level.
#ifndef WEFT_COMPILER_SYNTAX_AST_H
#define WEFT_COMPILER_SYNTAX_AST_H

#include "compiler/source.h"

typedef enum ast_kind {
    AST_NAME,        // text
    AST_LITERAL,     // literal
    AST_ATTRIBUTE,   // left.text
    AST_SUBSCRIPT,   // left[items]
    AST_SLICE,       // left:right:extra, each optional
    AST_CALL,        // left(items)
    AST_KEYWORD,     // text=left
    AST_STARRED,     // *left; or, if text is set, **left
    AST_TUPLE,       // items
    AST_OPERATOR,    // text is the builtin that it stands for: left, or left and right
    AST_COMPARISON,  // left, then items: an AST_OPERATOR with its right operand for each link of the chain
    AST_AND,         // left, right
    AST_OR,          // left, right
    AST_CONDITIONAL, // left if extra else right
    // text says what it is; items are the names that it may bind. For a dict whose keys are all strings,
    // extra is an AST_TUPLE of AST_KEYWORD.
    AST_UNSUPPORTED,

    AST_ASSIGN,    // left = right
    AST_AUGMENTED, // left text= right
    AST_ANNOTATED, // left: extra = right, where right is optional
    AST_IF,        // if left: body else: otherwise
    AST_WHILE,     // while left: body
    AST_FOR,       // for left in right: body
    AST_BREAK,
    AST_CONTINUE,
    AST_PASS,
    AST_RETURN,    // left, optional
    AST_ASSERT,    // left, right
    AST_DEF,       // @otherwise def text(items) -> extra: body
    AST_PARAMETER, // text: extra = right
    AST_CLASS,     // @otherwise class text(left, ...): body, where left is optional
    AST_IMPORT,    // import text as left; or, with right, from text import right as left
} ast_kind;

typedef struct ast ast;
typedef LIST(ast *) ast_list;

struct ast {
    ast_kind kind;
    span where;
    const char *text;
    // Also the value of a `wp.static` call that was known when the function was defined. Otherwise NULL.
    const weft_value *literal;
    ast *left, *right, *extra;
    ast_list items, body, otherwise;
};

static inline bool ast_is_literal(const ast *node, weft_value_kind kind) {
    return node->literal && node->literal->kind == kind;
}

// These throw WEFT_SYNTAX_ERROR.

// With `may_leave_body`, the body stays empty unless it may have a `wp.static` to evaluate.
ast *parse_function(arena *a, weft_source *source, int line, bool may_leave_body);
// With `skips_bodies`, those of functions are left for parse_function to read. Nothing in them may start in
// column 1.
ast_list parse_file(arena *a, weft_source *source, bool skips_bodies);
// An expression that is all of the source.
ast *parse_lone_expression(arena *a, weft_source *source);

// Calls `visit` on `node`, and on its children if that returns true.
void ast_walk(ast *node, bool (*visit)(void *context, ast *node), void *context);
void ast_walk_list(const ast_list *list, bool (*visit)(void *context, ast *node), void *context);
// The names that statements assign to, or assign a part of, with repeats.
ast_list ast_assigned_names(arena *a, const ast_list *statements);
bool ast_mentions(const ast *node, const char *name);
// Whether no value that a branch or a loop's trip gives the variable is read after that has ended.
bool ast_is_local_to_blocks(const ast_list *body, const char *name);
// Whether the node is a call of something called `static`, with one argument.
bool ast_looks_static(const ast *node);
char *ast_source_text(arena *a, const ast *node);

#endif
