// Parses statements, definitions and files.
#include "compiler/syntax/parser.h"

static void parse_statement(parser *p, ast_list *out);

static bool at_statement_end(const parser *p) { return p->next.kind < TOKEN_NAME || parser_at(p, ";"); }

// Passes over a statement that only Python can run, with its block, and notes the names that it may bind.
static ast *skip_statement(parser *p, span start, const char *what) {
    ast_list names = {0};
    bool after_binder = false;
    for (int depth = 0; p->next.kind != TOKEN_END;) {
        bool is_binder = parser_at(p, "def") || parser_at(p, "class") || parser_at(p, "import") ||
                         parser_at(p, "as") || parser_at(p, "for") || parser_at(p, "del");
        token t = parser_advance(p);
        bool assigned =
            !p->lexer.bracket_count && (parser_at(p, "=") || parser_at(p, ",") || parser_at_augmented(p));
        if (t.kind == TOKEN_NAME && (after_binder || assigned)) {
            ast *name = parser_node(p, AST_NAME, t.where);
            name->text = ast_source_text(p->arena, name);
            PUSH(p->arena, names, name);
        }
        after_binder = is_binder;
        depth += (t.kind == TOKEN_INDENT) - (t.kind == TOKEN_DEDENT);
        if (!depth && (t.kind == TOKEN_DEDENT || (t.kind == TOKEN_NEWLINE && p->next.kind != TOKEN_INDENT)))
            break;
    }
    ast *node = parser_unsupported(p, start, what);
    node->items = names;
    return node;
}

static const char *at_foreign_statement(const parser *p) {
    static const char *const words[] = {"try",   "except", "finally", "else",   "with",     "async",
                                        "await", "raise",  "del",     "global", "nonlocal", "yield"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (parser_at(p, words[i])) return arena_format(p->arena, "`%s`", words[i]);
    }
    // These two are names unless a name follows.
    if (!parser_at(p, "match") && !parser_at(p, "type")) return NULL;
    lexer ahead = p->lexer;
    if (lexer_next(&ahead).kind != TOKEN_NAME) return NULL;
    return parser_at(p, "match") ? "`match`" : "`type`";
}

static const char *parse_dotted_name(parser *p) {
    text name = {.arena = p->arena};
    while (parser_at(p, ".") || parser_at(p, "...")) text_add(&name, "...", parser_advance(p).where.length);
    while (!parser_at(p, "import")) {
        text_put(&name, parse_name(p)->text);
        if (!parser_accept(p, ".")) break;
        text_put(&name, ".");
    }
    return text_chars(&name);
}

// import: 'import' dotted ['as' name], ... | 'from' dotted 'import' ('*' | ['('] name ['as' name], ... [')'])
static void parse_import(parser *p, ast_list *out) {
    span start = p->next.where;
    const char *from = parser_accept(p, "from") ? parse_dotted_name(p) : NULL;
    parser_expect(p, "import");
    bool bracketed = from && parser_accept(p, "(");
    do {
        if (bracketed && parser_at(p, ")")) break;
        ast *member = NULL;
        if (from) member = parser_accept(p, "*") ? parser_node(p, AST_STARRED, start) : parse_name(p);
        const char *module = from ? from : parse_dotted_name(p);
        ast *alias = parser_accept(p, "as") ? parse_name(p) : NULL;
        ast *node = parser_node(p, AST_IMPORT, start);
        node->text = module;
        node->left = alias;
        node->right = member;
        PUSH(p->arena, *out, node);
    } while (parser_accept(p, ","));
    if (bracketed) parser_expect(p, ")");
}

// expressions [augmented expressions | ':' expression ['=' expressions] | ('=' expressions)+]
static ast *parse_assignment(parser *p) {
    span start = p->next.where;
    ast *left = parse_expressions(p), *right = NULL, *annotation = NULL;
    const char *builtin = parser_at_augmented(p);
    if (parser_accept(p, ":")) annotation = parse_expression(p);
    if (builtin || parser_at(p, "=")) {
        parser_advance(p);
        right = parse_expressions(p);
    }
    if (!right && !annotation) return left;
    if (parser_at(p, "=")) {
        ast_list targets = {0};
        PUSH(p->arena, targets, left);
        for (; parser_accept(p, "="); right = parse_expressions(p)) PUSH(p->arena, targets, right);
        ast *chain = parser_unsupported(p, start, "a chained assignment");
        chain->items = targets;
        return chain;
    }
    ast_kind plain = annotation ? AST_ANNOTATED : AST_ASSIGN;
    ast *node = parser_node(p, builtin ? AST_AUGMENTED : plain, start);
    node->text = builtin;
    node->left = left;
    node->right = right;
    node->extra = annotation;
    return node;
}

static ast *parse_simple_statement(parser *p) {
    span start = p->next.where;
    if (parser_accept(p, "pass")) return parser_node(p, AST_PASS, start);
    if (parser_accept(p, "break")) return parser_node(p, AST_BREAK, start);
    if (parser_accept(p, "continue")) return parser_node(p, AST_CONTINUE, start);
    bool is_return = parser_accept(p, "return");
    if (!is_return && !parser_accept(p, "assert")) return parse_assignment(p);
    ast *value = NULL;
    if (!is_return)
        value = parse_expression(p);
    else if (!at_statement_end(p))
        value = parse_expressions(p);
    ast *message = !is_return && parser_accept(p, ",") ? parse_expression(p) : NULL;
    ast *node = parser_node(p, is_return ? AST_RETURN : AST_ASSERT, start);
    node->left = value;
    node->right = message;
    return node;
}

// line: simple (';' simple)* [';'] NEWLINE
static void parse_line(parser *p, ast_list *out) {
    do {
        const char *foreign = at_foreign_statement(p);
        if (foreign) {
            PUSH(p->arena, *out, skip_statement(p, p->next.where, foreign));
            return;
        }
        if (parser_at(p, "import") || parser_at(p, "from"))
            parse_import(p, out);
        else
            PUSH(p->arena, *out, parse_simple_statement(p));
    } while (parser_accept(p, ";") && p->next.kind != TOKEN_NEWLINE);
    if (p->next.kind != TOKEN_NEWLINE) parser_expected(p, "the end of the statement");
    parser_advance(p);
}

// suite: ':' (line | NEWLINE INDENT statement+ DEDENT)
static ast_list parse_suite(parser *p) {
    ast_list body = {0};
    parser_expect(p, ":");
    if (p->next.kind != TOKEN_NEWLINE) {
        parse_line(p, &body);
        return body;
    }
    parser_advance(p);
    if (p->next.kind != TOKEN_INDENT) parser_expected(p, "an indented block");
    parser_advance(p);
    while (p->next.kind != TOKEN_DEDENT) parse_statement(p, &body);
    parser_advance(p);
    return body;
}

// ('if' | 'elif' | 'while') expression suite | 'for' targets 'in' expressions suite; then ['elif' ... |
// 'else' suite]
static ast *parse_compound(parser *p, ast_kind kind) {
    span start = parser_advance(p).where;
    ast *left = kind == AST_FOR ? parse_targets(p) : parse_expressions(p), *right = NULL;
    if (kind == AST_FOR) {
        parser_expect(p, "in");
        right = parse_expressions(p);
    }
    ast *node = parser_node(p, kind, start);
    node->left = left;
    node->right = right;
    parser_deepen(p, 3);
    node->body = parse_suite(p);
    if (kind == AST_IF && parser_at(p, "elif"))
        PUSH(p->arena, node->otherwise, parse_compound(p, AST_IF));
    else if (parser_accept(p, "else"))
        node->otherwise = parse_suite(p);
    parser_deepen(p, -3);
    return node;
}

// parameters: '(' (['*' | '**'] name [':' expression] ['=' expression] | '*' | '/'), ... ')'
static void parse_parameters(parser *p, ast *def) {
    parser_expect(p, "(");
    while (!parser_accept(p, ")")) {
        span start = p->next.where;
        bool starred = parser_accept(p, "*") || parser_accept(p, "**") || parser_accept(p, "/");
        if (!starred || p->next.kind == TOKEN_NAME) {
            ast *parameter = parse_name(p);
            parameter->kind = AST_PARAMETER;
            if (parser_accept(p, ":")) parameter->extra = parse_expression(p);
            if (parser_accept(p, "=")) parameter->right = parse_expression(p);
            PUSH(p->arena, def->items,
                 starred ? parser_unsupported(p, start, "a variadic parameter") : parameter);
        }
        if (!parser_accept(p, ",") && !parser_at(p, ")")) parser_expected(p, "',' or ')'");
    }
}

// Goes on at the next line that has code in column 1.
static void skip_body(parser *p) {
    const char *chars = p->lexer.source->text, *at = chars + p->next.where.offset;
    do at = strchr(at, '\n') + 1;
    while (*at == ' ' || *at == '\n' || *at == '#');
    p->lexer.at = (uint32_t)(at - chars);
    p->lexer.at_line_start = true;
    p->next = lexer_next(&p->lexer);
}

// Whether an indented body comes next, in which no token is `static`.
static bool body_can_wait(const parser *p) {
    lexer ahead = p->lexer;
    if (!parser_at(p, ":") || lexer_next(&ahead).kind != TOKEN_NEWLINE ||
        lexer_next(&ahead).kind != TOKEN_INDENT)
        return false;
    for (int depth = 1; depth;) {
        token t = lexer_next(&ahead);
        if (t.kind == TOKEN_END || token_is(t, "static")) return false;
        depth += (t.kind == TOKEN_INDENT) - (t.kind == TOKEN_DEDENT);
    }
    return true;
}

// definition: ('@' expression NEWLINE)* header suite
// header: 'def' name parameters ['->' expression] | 'class' name [bases]
static ast *parse_header(parser *p) {
    ast_list decorators = {0};
    for (; parser_accept(p, "@"); parser_advance(p)) {
        PUSH(p->arena, decorators, parse_expression(p));
        if (p->next.kind != TOKEN_NEWLINE) parser_expected(p, "the end of the decorator");
    }
    if (parser_at(p, "async")) return skip_statement(p, p->next.where, "`async`");
    bool is_class = parser_accept(p, "class");
    if (!is_class) parser_expect(p, "def");
    ast *node = parse_name(p);
    node->kind = is_class ? AST_CLASS : AST_DEF;
    node->otherwise = decorators;
    if (is_class) {
        if (parser_accept(p, "(") && p->next.kind == TOKEN_NAME) node->left = parse_expression(p);
        while (p->next.kind >= TOKEN_NAME && (p->lexer.bracket_count || !parser_at(p, ":")))
            parser_advance(p);
    } else {
        parse_parameters(p, node);
        if (parser_accept(p, "->")) node->extra = parse_expression(p);
    }
    return node;
}

static ast *parse_definition(parser *p) {
    ast *node = parse_header(p);
    if (p->skips_bodies && node->kind == AST_DEF)
        skip_body(p);
    else if (node->kind != AST_UNSUPPORTED)
        node->body = parse_suite(p);
    return node;
}

static void parse_statement(parser *p, ast_list *out) {
    if (parser_at(p, "if"))
        PUSH(p->arena, *out, parse_compound(p, AST_IF));
    else if (parser_at(p, "while"))
        PUSH(p->arena, *out, parse_compound(p, AST_WHILE));
    else if (parser_at(p, "for"))
        PUSH(p->arena, *out, parse_compound(p, AST_FOR));
    else if (parser_at(p, "@") || parser_at(p, "def") || parser_at(p, "class"))
        PUSH(p->arena, *out, parse_definition(p));
    else
        parse_line(p, out);
}

static void parser_start(parser *p, arena *a, weft_source *source, int line) {
    *p = (parser){.arena = a};
    lexer_start(&p->lexer, a, source, line);
    p->next = lexer_next(&p->lexer);
}

ast *parse_function(arena *a, weft_source *source, int line, bool may_leave_body) {
    parser p;
    parser_start(&p, a, source, line);
    ast *def = parse_header(&p);
    if (def->kind != AST_DEF)
        span_throw(a, def->where, WEFT_SYNTAX_ERROR, "expected a function that starts with `def`");
    if (!may_leave_body || !body_can_wait(&p)) def->body = parse_suite(&p);
    return def;
}

ast_list parse_file(arena *a, weft_source *source, bool skips_bodies) {
    parser p;
    parser_start(&p, a, source, 1);
    p.skips_bodies = skips_bodies;
    if (p.lexer.indents[0] > 0)
        span_throw(a, p.next.where, WEFT_SYNTAX_ERROR, "expected the first statement in column 1");
    ast_list statements = {0};
    while (p.next.kind != TOKEN_END) parse_statement(&p, &statements);
    return statements;
}

ast *parse_lone_expression(arena *a, weft_source *source) {
    parser p;
    parser_start(&p, a, source, 1);
    return parse_expression(&p);
}
