// What the two halves of the parser share. It is recursive descent with one token of look-ahead.
#ifndef WEFT_COMPILER_SYNTAX_PARSER_H
#define WEFT_COMPILER_SYNTAX_PARSER_H

#include "compiler/syntax/ast.h"
#include "compiler/syntax/lexer.h"

typedef struct parser {
    arena *arena;
    lexer lexer;
    token next;
    uint32_t end_of_previous;
    bool skips_bodies;
    int height; // of the tree above the node being read, so that later walks cannot overflow the stack
} parser;

token parser_advance(parser *p);
// `word` is a keyword or an operator.
static inline bool parser_at(const parser *p, const char *word) { return token_is(p->next, word); }
static inline bool parser_accept(parser *p, const char *word) {
    if (!parser_at(p, word)) return false;
    parser_advance(p);
    return true;
}
void parser_expect(parser *p, const char *word);
_Noreturn void parser_expected(const parser *p, const char *what);
void parser_deepen(parser *p, int levels);

// A node that reaches from `start` to the last token read.
ast *parser_node(parser *p, ast_kind kind, span start);
ast *parser_unsupported(parser *p, span start, const char *what);

ast *parse_name(parser *p);
ast *parse_expression(parser *p);
// Expressions with commas between them make a tuple.
ast *parse_expressions(parser *p);
// The same, but stopping in front of `in`.
ast *parse_targets(parser *p);
// The builtin behind the augmented assignment that comes next, or NULL.
const char *parser_at_augmented(const parser *p);

#endif
