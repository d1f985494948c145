#include "compiler/syntax/lexer.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || (c & 0x80); }
static bool is_quote(char c) { return c == '"' || c == '\''; }

void lexer_start(lexer *lx, arena *a, weft_source *source, int line) {
    *lx = (lexer){.arena = a, .source = source, .at = source->line_starts[line - 1], .at_line_start = true};
}

static _Noreturn void fail_at(const lexer *lx, uint32_t offset, const char *message) {
    span_throw(lx->arena, (span){lx->source, offset, 1}, WEFT_SYNTAX_ERROR, "%s", message);
}

static token token_from(const lexer *lx, token_kind kind, uint32_t start) {
    return (token){kind, {lx->source, start, lx->at - start}};
}

static void skip_comment(lexer *lx) {
    const char *here = lx->source->text + lx->at;
    if (*here == '#') lx->at += (uint32_t)strcspn(here, "\n");
}

// A form feed starts the count again.
static int width_after(int width, char space) {
    enum { TAB_WIDTH = 8 };
    if (space == ' ') return width + 1;
    return space == '\t' ? (width / TAB_WIDTH + 1) * TAB_WIDTH : 0;
}

// Skips empty lines, and gives the next one's indentation, or -1 at the end.
static int measure_indent(lexer *lx) {
    for (const char *s = lx->source->text;; lx->at++) {
        int width = 0;
        for (; s[lx->at] == ' ' || s[lx->at] == '\t' || s[lx->at] == '\f'; lx->at++) {
            width = width_after(width, s[lx->at]);
        }
        skip_comment(lx);
        if (s[lx->at] != '\n') return s[lx->at] ? width : -1;
    }
}

// Returns whether the line opens a block.
static bool start_line(lexer *lx) {
    int width = measure_indent(lx);
    lx->at_line_start = false;
    if (!lx->indent_count || width > lx->indents[lx->indent_count - 1]) {
        if (lx->indent_count == MAX_NESTING) fail_at(lx, lx->at, "blocks nest more than 200 deep");
        lx->indents[lx->indent_count++] = width;
        return lx->indent_count > 1;
    }
    for (; lx->indent_count > 1 && width < lx->indents[lx->indent_count - 1]; lx->indent_count--)
        lx->pending_dedents++;
    if (width < lx->indents[0]) {
        lx->at = lx->source->line_starts[lx->source->line_count];
    } else if (width != lx->indents[lx->indent_count - 1]) {
        fail_at(lx, lx->at, "expected the indentation of an enclosing block");
    }
    return false;
}

// The fields of an f-string may hold strings with the same quotes.
static void scan_string(lexer *lx, bool formatted) {
    const char *s = lx->source->text;
    uint32_t start = lx->at;
    uint32_t quotes = s[start + 1] == s[start] && s[start + 2] == s[start] ? 3 : 1;
    int fields = 0;
    for (lx->at += quotes; fields || strncmp(s + lx->at, s + start, quotes) != 0; lx->at++) {
        char c = s[lx->at];
        if (!c || (c == '\n' && quotes == 1 && !fields))
            fail_at(lx, start, "this string has no closing quote");
        if ((c == '\\' && !(formatted && s[lx->at + 1] == '{')) ||
            (formatted && !fields && c == '{' && s[lx->at + 1] == '{')) {
            lx->at++;
        } else if (fields && is_quote(c)) {
            scan_string(lx, false);
            lx->at--;
        } else if (formatted) {
            fields += (c == '{') - (c == '}' && fields);
        }
    }
    lx->at += quotes;
}

static token scan_word(lexer *lx) {
    const char *s = lx->source->text;
    uint32_t start = lx->at;
    while (is_letter(s[lx->at]) || is_digit(s[lx->at])) lx->at++;
    uint32_t length = lx->at - start;
    if (!is_quote(s[lx->at]) || length > 2 || strspn(s + start, "rRbBuUfF") < length)
        return token_from(lx, TOKEN_NAME, start);
    scan_string(lx, strcspn(s + start, "fF\"'") < length);
    return token_from(lx, TOKEN_STRING, start);
}

// Takes in all that might belong to the number; the parser judges it.
static void scan_number(lexer *lx) {
    const char *s = lx->source->text;
    bool hexadecimal = s[lx->at] == '0' && (s[lx->at + 1] | 32) == 'x';
    for (lx->at++;; lx->at++) {
        char c = s[lx->at];
        bool exponent_sign = (c == '+' || c == '-') && (s[lx->at - 1] | 32) == 'e' && !hexadecimal;
        if (!is_digit(c) && !is_letter(c) && c != '.' && !exponent_sign) return;
    }
}

static void scan_operator(lexer *lx) {
    static const char *const longer[] = {"**=", "//=", "<<=", ">>=", "...", "**", "//", "<<",
                                         ">>",  "<=",  ">=",  "==",  "!=",  "->", ":=", "+=",
                                         "-=",  "*=",  "/=",  "%=",  "@=",  "&=", "|=", "^="};
    const char *here = lx->source->text + lx->at;
    bool may_be_longer = here[1] == '=' || here[1] == '>' || here[1] == *here;
    if (may_be_longer) {
        for (size_t i = 0; i < COUNT_OF(longer); i++) {
            if (*here != *longer[i] || strncmp(here, longer[i], strlen(longer[i])) != 0) continue;
            lx->at += (uint32_t)strlen(longer[i]);
            return;
        }
    }
    if (!strchr("+-*/%@&|^~<>()[]{},:.;=", *here))
        fail_at(lx, lx->at, "expected a name, a number or an operator");
    if (strchr("([{", *here)) {
        if (lx->bracket_count == MAX_NESTING) fail_at(lx, lx->at, "brackets nest more than 200 deep");
        lx->brackets[lx->bracket_count++] = lx->at;
    } else if (strchr(")]}", *here) && lx->bracket_count) {
        lx->bracket_count--;
    }
    lx->at++;
}

token lexer_next(lexer *lx) {
    const char *s = lx->source->text;
    if (lx->at_line_start && start_line(lx)) return token_from(lx, TOKEN_INDENT, lx->at);
    if (lx->pending_dedents) {
        lx->pending_dedents--;
        return token_from(lx, TOKEN_DEDENT, lx->at);
    }
    for (;; lx->at++) {
        skip_comment(lx);
        char c = s[lx->at];
        if (c == '\\' && s[lx->at + 1] == '\n')
            lx->at++;
        else if (c != ' ' && c != '\t' && c != '\f' && !(c == '\n' && lx->bracket_count))
            break;
    }

    uint32_t start = lx->at;
    char c = s[start];
    if (!c) {
        if (lx->bracket_count)
            fail_at(lx, lx->brackets[lx->bracket_count - 1], "expected a closing bracket for this one");
        return token_from(lx, TOKEN_END, start);
    }
    if (is_letter(c)) return scan_word(lx);
    token_kind kind = TOKEN_OPERATOR;
    if (c == '\n') {
        kind = TOKEN_NEWLINE;
        lx->at++;
        lx->at_line_start = true;
    } else if (is_digit(c) || (c == '.' && is_digit(s[start + 1]))) {
        kind = TOKEN_NUMBER;
        scan_number(lx);
    } else if (is_quote(c)) {
        kind = TOKEN_STRING;
        scan_string(lx, false);
    } else {
        scan_operator(lx);
    }
    return token_from(lx, kind, start);
}

static void put_utf8(text *out, uint32_t code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4] = {(char)((more ? 0xFF80u >> more : 0) | code >> 6 * more)};
    for (int i = 1; i <= more; i++) bytes[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3F));
    text_add(out, bytes, (size_t)more + 1);
}

static size_t digits_of_escape(char letter) {
    switch (letter) {
    case 'x': return 2;
    case 'u': return 4;
    case 'U': return 8;
    default: return 3; // at most, in octal
    }
}

// Reads what follows a backslash, and gives its length; 0 if the backslash stands for itself.
static size_t read_escape(const char *s, text *out) {
    static const char escapes[] = "n\nt\tr\r\\\\''\"\"a\ab\bf\fv\v";
    for (const char *escape = escapes; *escape; escape += 2) {
        if (*escape != *s) continue;
        text_add(out, escape + 1, 1);
        return 1;
    }
    bool is_hex = *s == 'x' || *s == 'u' || *s == 'U';
    size_t most = digits_of_escape(*s);
    size_t length = strspn(s + is_hex, is_hex ? "0123456789abcdefABCDEF" : "01234567");
    if (length < (is_hex ? most : 1)) return *s == '\n';
    char digits[9] = {0};
    memcpy(digits, s + is_hex, length < most ? length : most);
    unsigned long code = strtoul(digits, NULL, is_hex ? 16 : 8);
    if (code > 0x10FFFF) return 0;
    put_utf8(out, (uint32_t)code);
    return is_hex + strlen(digits);
}

bool token_string_value(token t, text *out) {
    const char *s = token_chars(t), *end = s + t.where.length;
    bool raw = false, plain = true;
    for (; !is_quote(*s); s++) {
        raw |= (*s | 32) == 'r';
        plain &= (*s | 32) != 'f' && (*s | 32) != 'b';
    }
    int quotes = end - s >= 6 && s[1] == *s && s[2] == *s ? 3 : 1;
    for (s += quotes, end -= quotes; s < end; s++) {
        size_t escaped = *s == '\\' && !raw ? read_escape(s + 1, out) : 0;
        if (!escaped) text_add(out, s, 1);
        s += escaped;
    }
    return plain;
}
