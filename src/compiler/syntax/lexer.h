// Python's tokens, read one at a time.
#ifndef WEFT_COMPILER_SYNTAX_LEXER_H
#define WEFT_COMPILER_SYNTAX_LEXER_H

#include "compiler/source.h"

typedef enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_NAME, // keywords too
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_OPERATOR,
} token_kind;

typedef struct token {
    token_kind kind;
    span where;
} token;

enum { MAX_NESTING = 200 };

typedef struct lexer {
    arena *arena;
    weft_source *source;
    uint32_t at;
    bool at_line_start;
    int pending_dedents;
    int indents[MAX_NESTING], indent_count;
    uint32_t brackets[MAX_NESTING];
    int bracket_count;
} lexer;

// The first line with code sets the outermost indentation; a line left of it ends the input.
void lexer_start(lexer *lx, arena *a, weft_source *source, int line);
token lexer_next(lexer *lx);

static inline const char *token_chars(token t) { return t.where.source->text + t.where.offset; }
static inline bool token_is(token t, const char *word) {
    const char *chars = token_chars(t);
    return *chars == *word && t.where.length == strlen(word) && memcmp(chars, word, strlen(word)) == 0;
}
// Appends the value of a string token. False for an f-string or bytes, which kernels do not have.
bool token_string_value(token t, text *out);

#endif
