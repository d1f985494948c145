// Parses expressions.
#include "compiler/syntax/parser.h"

#include <errno.h>
#include <locale.h>

enum { MAX_HEIGHT = 2500, BRACKET_HEIGHT = 10 };

static const struct {
    const char *symbol, *builtin;
    int level;
} binary_operators[] = {
    {"|", "bit_or", 1},    {"^", "bit_xor", 2}, {"&", "bit_and", 3}, {"<<", "lshift", 4}, {">>", "rshift", 4},
    {"+", "add", 5},       {"-", "sub", 5},     {"*", "mul", 6},     {"@", "mul", 6},     {"/", "div", 6},
    {"//", "floordiv", 6}, {"%", "mod", 6},     {"**", "pow", 7},
};

static const char keywords[][9] = {
    "and",    "as",   "assert", "async",  "await",  "break",   "class",    "continue",
    "def",    "del",  "elif",   "else",   "except", "finally", "for",      "from",
    "global", "if",   "import", "in",     "is",     "lambda",  "nonlocal", "not",
    "or",     "pass", "raise",  "return", "try",    "while",   "with",     "yield",
};

token parser_advance(parser *p) {
    token taken = p->next;
    if (taken.kind >= TOKEN_NAME) p->end_of_previous = taken.where.offset + taken.where.length;
    p->next = lexer_next(&p->lexer);
    return taken;
}

void parser_expected(const parser *p, const char *what) {
    static const char *const layout[] = {"the end of the file", "the end of the line", "an indented line",
                                         "the end of the block"};
    token t = p->next;
    const char *found = t.kind < TOKEN_NAME ? layout[t.kind]
                                            : arena_format(p->arena, "'%.*s'",
                                                           (int)min_i64(t.where.length, 40), token_chars(t));
    span_throw(p->arena, t.where, WEFT_SYNTAX_ERROR, "expected %s, but found %s", what, found);
}

void parser_expect(parser *p, const char *word) {
    if (!parser_accept(p, word)) parser_expected(p, arena_format(p->arena, "'%s'", word));
}

void parser_deepen(parser *p, int levels) {
    p->height += levels;
    if (p->height > MAX_HEIGHT) {
        span_throw(p->arena, p->next.where, WEFT_SYNTAX_ERROR,
                   "this nests more than %d operations deep; split it into several statements", MAX_HEIGHT);
    }
}

ast *parser_node(parser *p, ast_kind kind, span start) {
    ast *node = NEW(p->arena, ast);
    node->kind = kind;
    node->where = (span){start.source, start.offset, p->end_of_previous - start.offset};
    return node;
}

ast *parser_unsupported(parser *p, span start, const char *what) {
    ast *node = parser_node(p, AST_UNSUPPORTED, start);
    node->text = what;
    return node;
}

static ast *joined(parser *p, ast_kind kind, span start, const char *name, ast *left, ast *right) {
    ast *node = parser_node(p, kind, start);
    node->text = name;
    node->left = left;
    node->right = right;
    return node;
}

static void set_literal(parser *p, ast *node, weft_value value) {
    node->literal = arena_copy(p->arena, &value, sizeof value);
}

static bool at_keyword(const parser *p) {
    const char *start = token_chars(p->next);
    for (size_t i = 0; p->next.where.length > 1 && i < COUNT_OF(keywords); i++) {
        if (!memcmp(keywords[i], start, 2) && parser_at(p, keywords[i])) return true;
    }
    return false;
}

const char *parser_at_augmented(const parser *p) {
    const char *chars = token_chars(p->next);
    for (size_t i = 0; p->next.kind == TOKEN_OPERATOR && i < COUNT_OF(binary_operators); i++) {
        size_t length = strlen(binary_operators[i].symbol);
        if (p->next.where.length == length + 1 && chars[length] == '=' &&
            strncmp(chars, binary_operators[i].symbol, length) == 0) {
            return binary_operators[i].builtin;
        }
    }
    return NULL;
}

ast *parse_name(parser *p) {
    if (p->next.kind != TOKEN_NAME || at_keyword(p)) parser_expected(p, "a name");
    token t = parser_advance(p);
    return joined(p, AST_NAME, t.where, arena_text(p->arena, token_chars(t), t.where.length), NULL, NULL);
}

// ---- Atoms

static double read_real(parser *p, const char *digits, char **end) {
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0); // the program's locale may want a comma
    if (!plain) arena_throw(p->arena, OUT_OF_MEMORY());
    double real = strtod_l(digits, end, plain);
    freelocale(plain);
    return real;
}

static int base_of_prefix(int letter) {
    switch (letter) {
    case 'x': return 16;
    case 'o': return 8;
    case 'b': return 2;
    default: return 10;
    }
}

static ast *parse_number(parser *p) {
    token t = parser_advance(p);
    ast *node = parser_node(p, AST_LITERAL, t.where);
    char *digits = arena_alloc(p->arena, t.where.length + 1), *end = digits;
    for (uint32_t i = 0; i < t.where.length; i++) {
        if (token_chars(t)[i] != '_') *end++ = token_chars(t)[i];
    }
    if ((end[-1] | 32) == 'j') return parser_unsupported(p, t.where, "a complex number");

    int prefix = digits[0] == '0' ? digits[1] | 32 : 0;
    int base = base_of_prefix(prefix);
    errno = 0;
    if (base == 10 && strpbrk(digits, ".eE")) {
        set_literal(p, node, (weft_value){.kind = WEFT_VALUE_FLOAT, .real = read_real(p, digits, &end)});
    } else {
        uint64_t bits = strtoull(digits + (base == 10 ? 0 : 2), &end, base);
        set_literal(p, node,
                    (weft_value){.kind = WEFT_VALUE_INT, .integer = (int64_t)bits, .real = (double)bits});
        if (errno == ERANGE) return parser_unsupported(p, t.where, "an integer of more than 64 bits");
    }
    if (*end) span_throw(p->arena, t.where, WEFT_SYNTAX_ERROR, "expected a number, but found '%s'", digits);
    return node;
}

static ast *parse_strings(parser *p) {
    span start = p->next.where;
    text value = {.arena = p->arena};
    bool plain = true;
    while (p->next.kind == TOKEN_STRING) plain &= token_string_value(parser_advance(p), &value);
    if (!plain) return parser_unsupported(p, start, "an f-string or bytes");
    ast *node = parser_node(p, AST_LITERAL, start);
    set_literal(p, node, (weft_value){.kind = WEFT_VALUE_STRING, .text = text_chars(&value)});
    return node;
}

static bool at_closing(const parser *p) {
    return parser_at(p, ")") || parser_at(p, "]") || parser_at(p, "}");
}

// Stops in front of the bracket that closes the current one.
static void skip_bracketed(parser *p) {
    for (int depth = 0; depth || !at_closing(p); parser_advance(p)) {
        depth += (parser_at(p, "(") || parser_at(p, "[") || parser_at(p, "{")) - at_closing(p);
    }
}

// element: '*' expression | expression [comprehension | ':=' expression]
static ast *parse_element(parser *p) {
    span start = p->next.where;
    if (parser_accept(p, "*")) return joined(p, AST_STARRED, start, NULL, parse_expression(p), NULL);
    ast *element = parse_expression(p);
    if (parser_accept(p, ":=")) {
        parse_expression(p);
        return parser_unsupported(p, start, "an assignment expression");
    }
    if (!p->lexer.bracket_count || (!parser_at(p, "for") && !parser_at(p, "async"))) return element;
    skip_bracketed(p);
    return parser_unsupported(p, start, "a comprehension");
}

// The entries of a dict, or NULL at the first that does not have a plain string as its key.
static ast *parse_entries(parser *p) {
    ast *entries = parser_node(p, AST_TUPLE, p->next.where);
    while (p->next.kind == TOKEN_STRING) {
        span start = p->next.where;
        const weft_value *key = parse_strings(p)->literal;
        if (!key || !parser_accept(p, ":")) return NULL;
        ast *entry = joined(p, AST_KEYWORD, start, key->text, parse_element(p), NULL);
        PUSH(p->arena, entries->items, entry);
        if (!parser_accept(p, ",")) break;
    }
    return at_closing(p) ? entries : NULL;
}

// The items of a list, or NULL at the first that does not start with a name.
static ast *parse_named_items(parser *p) {
    ast *items = parser_node(p, AST_TUPLE, p->next.where);
    while (p->next.kind == TOKEN_NAME) {
        PUSH(p->arena, items->items, parse_element(p));
        if (!parser_accept(p, ",")) break;
    }
    return at_closing(p) ? items : NULL;
}

static ast *parse_atom(parser *p) {
    span start = p->next.where;
    if (p->next.kind == TOKEN_NUMBER) return parse_number(p);
    if (p->next.kind == TOKEN_STRING) return parse_strings(p);
    if (parser_accept(p, "(")) {
        ast *inner = parser_at(p, ")") ? parser_node(p, AST_TUPLE, start) : parse_expressions(p);
        parser_expect(p, ")");
        inner->where = parser_node(p, AST_TUPLE, start)->where;
        return inner;
    }
    if (parser_at(p, "[") || parser_at(p, "{")) {
        bool is_list = *token_chars(parser_advance(p)) == '[';
        ast *entries = is_list ? NULL : parse_entries(p), *items = is_list ? parse_named_items(p) : NULL;
        skip_bracketed(p);
        parser_expect(p, is_list ? "]" : "}");
        ast *node = parser_unsupported(p, start, is_list ? "a list" : "a dict or a set");
        node->extra = entries;
        node->right = items;
        return node;
    }
    if (parser_accept(p, "...")) return parser_unsupported(p, start, "an ellipsis");
    if (parser_at(p, "None") || parser_at(p, "True") || parser_at(p, "False")) {
        char initial = *token_chars(parser_advance(p));
        ast *node = parser_node(p, AST_LITERAL, start);
        set_literal(p, node,
                    (weft_value){.kind = initial == 'N' ? WEFT_VALUE_NONE : WEFT_VALUE_BOOL,
                                 .integer = initial == 'T'});
        return node;
    }
    if (p->next.kind != TOKEN_NAME || at_keyword(p)) parser_expected(p, "an expression");
    return parse_name(p);
}

// argument: element | name '=' expression | '**' expression
static ast *parse_argument(parser *p) {
    span start = p->next.where;
    if (parser_accept(p, "**")) return joined(p, AST_STARRED, start, "**", parse_expression(p), NULL);
    ast *argument = parse_element(p);
    if (argument->kind != AST_NAME || !parser_accept(p, "=")) return argument;
    return joined(p, AST_KEYWORD, start, argument->text, parse_expression(p), NULL);
}

// index: element | [expression] ':' [expression] [':' [expression]]
static ast *parse_index(parser *p) {
    span start = p->next.where;
    ast *parts[3] = {parser_at(p, ":") ? NULL : parse_element(p)};
    if (!parser_at(p, ":")) return parts[0];
    for (int i = 1; i < 3 && parser_accept(p, ":"); i++) {
        if (!parser_at(p, ":") && !parser_at(p, ",") && !parser_at(p, "]")) parts[i] = parse_expression(p);
    }
    ast *slice = joined(p, AST_SLICE, start, NULL, parts[0], parts[1]);
    slice->extra = parts[2];
    return slice;
}

static ast_list parse_until(parser *p, const char *closing, ast *(*parse_item)(parser *)) {
    ast_list items = {0};
    while (!parser_accept(p, closing)) {
        PUSH(p->arena, items, parse_item(p));
        if (!parser_accept(p, ",") && !parser_at(p, closing))
            parser_expected(p, arena_format(p->arena, "',' or '%s'", closing));
    }
    return items;
}

// primary: atom ('.' name | '(' arguments ')' | '[' indices ']')*
static ast *parse_primary(parser *p) {
    span start = p->next.where;
    ast *node = parse_atom(p);
    for (;; parser_deepen(p, 1)) {
        if (parser_accept(p, ".")) {
            node = joined(p, AST_ATTRIBUTE, start, parse_name(p)->text, node, NULL);
            continue;
        }
        bool is_call = parser_accept(p, "(");
        if (!is_call && !parser_accept(p, "[")) return node;
        if (!is_call && parser_at(p, "]")) parser_expected(p, "an index");
        ast_list items = is_call ? parse_until(p, ")", parse_argument) : parse_until(p, "]", parse_index);
        node = joined(p, is_call ? AST_CALL : AST_SUBSCRIPT, start, NULL, node, NULL);
        node->items = items;
    }
}

// ---- Operators

// The builtin that a prefix operator stands for, or NULL.
static const char *accept_prefix(parser *p) {
    if (parser_accept(p, "-")) return "neg";
    if (parser_accept(p, "+")) return "pos";
    return parser_accept(p, "~") ? "invert" : NULL;
}

// factor: ('+' | '-' | '~') factor | primary ['**' factor]
static ast *parse_factor(parser *p) {
    span start = p->next.where;
    int height = p->height;
    parser_deepen(p, 1);
    const char *prefix = accept_prefix(p);
    ast *node = prefix ? joined(p, AST_OPERATOR, start, prefix, parse_factor(p), NULL) : parse_primary(p);
    if (!prefix && parser_accept(p, "**"))
        node = joined(p, AST_OPERATOR, start, "pow", node, parse_factor(p));
    p->height = height;
    return node;
}

// Precedence climbing over the operators from `level` up.
static ast *parse_binary(parser *p, int level) {
    span start = p->next.where;
    int height = p->height;
    ast *node = parse_factor(p);
    for (size_t i = 0; p->next.kind == TOKEN_OPERATOR && i < COUNT_OF(binary_operators); i++) {
        if (binary_operators[i].level < level || !parser_accept(p, binary_operators[i].symbol)) continue;
        parser_deepen(p, 1);
        node = joined(p, AST_OPERATOR, start, binary_operators[i].builtin, node,
                      parse_binary(p, binary_operators[i].level + 1));
        i = (size_t)-1;
    }
    p->height = height;
    return node;
}

static const char *accept_comparison(parser *p) {
    static const char *const symbols[] = {"==", "!=", "<", "<=", ">", ">=", "in", "is", "not"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (!parser_accept(p, symbols[i])) continue;
        if (same_text(symbols[i], "not")) parser_expect(p, "in");
        if (same_text(symbols[i], "is")) parser_accept(p, "not");
        return symbols[i];
    }
    return NULL;
}

// inversion: 'not' inversion | binary (comparison binary)*
static ast *parse_inversion(parser *p) {
    span start = p->next.where;
    if (parser_accept(p, "not")) {
        parser_deepen(p, 1);
        return joined(p, AST_OPERATOR, start, "unot", parse_inversion(p), NULL);
    }
    ast *first = parse_binary(p, 1);
    ast_list links = {0};
    bool supported = true;
    for (const char *symbol; (symbol = accept_comparison(p)); parser_deepen(p, 1)) {
        supported &= *symbol < 'a';
        PUSH(p->arena, links, joined(p, AST_OPERATOR, start, symbol, NULL, parse_binary(p, 1)));
    }
    if (!links.count) return first;
    if (!supported) return parser_unsupported(p, start, "a test with `in` or `is`");
    ast *chain = joined(p, AST_COMPARISON, start, NULL, first, NULL);
    chain->items = links;
    return chain;
}

// disjunction: conjunction ('or' conjunction)*        conjunction: inversion ('and' inversion)*
static ast *parse_logic(parser *p, ast_kind kind) {
    span start = p->next.where;
    ast *node = kind == AST_OR ? parse_logic(p, AST_AND) : parse_inversion(p);
    for (; parser_accept(p, kind == AST_OR ? "or" : "and"); parser_deepen(p, 1)) {
        node =
            joined(p, kind, start, NULL, node, kind == AST_OR ? parse_logic(p, AST_AND) : parse_inversion(p));
    }
    return node;
}

static ast *parse_lambda(parser *p, span start) {
    int depth = p->lexer.bracket_count;
    while (p->next.kind >= TOKEN_NAME && !(parser_at(p, ":") && p->lexer.bracket_count <= depth))
        parser_advance(p);
    parser_expect(p, ":");
    parse_expression(p);
    return parser_unsupported(p, start, "a lambda");
}

// expression: lambda | disjunction ['if' disjunction 'else' expression]
ast *parse_expression(parser *p) {
    // Most arguments and annotations are one name.
    char after = token_chars(p->next)[p->next.where.length];
    if (p->next.kind == TOKEN_NAME && (after == ',' || after == ')')) return parse_primary(p);
    span start = p->next.where;
    int height = p->height;
    parser_deepen(p, BRACKET_HEIGHT);
    ast *node = parser_accept(p, "lambda") ? parse_lambda(p, start) : parse_logic(p, AST_OR);
    if (parser_accept(p, "if")) {
        ast *condition = parse_logic(p, AST_OR);
        parser_expect(p, "else");
        node = joined(p, AST_CONDITIONAL, start, NULL, node, parse_expression(p));
        node->extra = condition;
    }
    p->height = height;
    return node;
}

static ast *parse_commas(parser *p, ast *(*parse_item)(parser *)) {
    span start = p->next.where;
    ast *first = parse_item(p);
    if (!parser_at(p, ",")) return first;
    ast_list items = {0};
    PUSH(p->arena, items, first);
    while (parser_accept(p, ",") && p->next.kind >= TOKEN_NAME && !at_closing(p) && !parser_at(p, "=") &&
           !parser_at(p, "in") && !parser_at(p, ":") && !parser_at(p, ";")) {
        PUSH(p->arena, items, parse_item(p));
    }
    ast *tuple = parser_node(p, AST_TUPLE, start);
    tuple->items = items;
    return tuple;
}

ast *parse_expressions(parser *p) { return parse_commas(p, parse_element); }
ast *parse_targets(parser *p) { return parse_commas(p, parse_factor); }
