// A snippet as tokens of C++.
#ifndef WEFT_COMPILER_LOWER_SNIPPETS_TOKENS_H
#define WEFT_COMPILER_LOWER_SNIPPETS_TOKENS_H

#include "compiler/lower/values.h"

typedef struct token {
    const char *start; // the space and comments before it start where the last token ends
    size_t length;
} token;

typedef struct tokens {
    const lowering *l;
    const char *text;
    LIST(token) list; // the last is empty, and stands for any that is out of range
} tokens;

bool is_word_character(char c);
tokens snippet_tokens(const lowering *l, const char *chars);
token token_at(const tokens *t, int i);
const char *token_text(const tokens *t, int i);
// Whether the token is one of the words in `choices`, each of which is followed by a space.
bool token_is_any(const tokens *t, int i, const char *choices);
// The token that closes the bracket at `i`.
int closing_token(const tokens *t, int i);
// Copies the space and the comments before the token.
void put_space_before(text *out, const tokens *t, int i);

#endif
