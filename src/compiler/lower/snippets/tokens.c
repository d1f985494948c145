#include "compiler/lower/snippets/tokens.h"

#include "compiler/lower/snippets/snippet.h"

#include <ctype.h>

bool is_word_character(char c) { return isalnum((unsigned char)c) || c == '_' || (c & 0x80); }

static const char *skip_space(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
        const char *end = strstr(at + 2, at[1] == '/' ? "\n" : "*/");
        at = end ? end + 1 + (at[1] == '*') : at + strlen(at);
    }
}

static size_t token_length(const char *at) {
    static const char *const operators[] = {
        "<<=", ">>=", "::", "->", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "==", "&&"};
    size_t length = 0;
    if (*at == '"' || *at == '\'') {
        for (length = 1; at[length] && at[length] != *at; length++)
            length += at[length] == '\\' && at[length + 1];
        return length + (at[length] != 0);
    }
    while (is_word_character(at[length]) || (isdigit((unsigned char)*at) && at[length] == '.')) length++;
    for (size_t i = 0; !length && i < COUNT_OF(operators); i++)
        length = strncmp(at, operators[i], strlen(operators[i])) == 0 ? strlen(operators[i]) : 0;
    return length ? length : *at != 0;
}

bool snippet_is_barrier(const char *chars) {
    static const char *const words[] = {"WP_TILE_SYNC", "(", ")", ";"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        chars = skip_space(chars);
        if (token_length(chars) != strlen(words[i]) || strncmp(chars, words[i], strlen(words[i])) != 0)
            return false;
        chars += strlen(words[i]);
    }
    return !*skip_space(chars);
}

token token_at(const tokens *t, int i) {
    return t->list.items[i < 0 || i >= t->list.count ? t->list.count - 1 : i];
}

bool token_is_any(const tokens *t, int i, const char *choices) {
    token found = token_at(t, i);
    for (const char *at = choices; *at; at += strcspn(at, " ") + 1) {
        if (strcspn(at, " ") == found.length && strncmp(at, found.start, found.length) == 0) return true;
    }
    return false;
}

const char *token_text(const tokens *t, int i) {
    return arena_text(t->l->arena, token_at(t, i).start, token_at(t, i).length);
}

int closing_token(const tokens *t, int i) {
    static const char brackets[] = "()[]<>{}";
    const char *pair = token_at(t, i).length == 1 ? strchr(brackets, *token_at(t, i).start) : NULL;
    for (int depth = 0; pair && i < t->list.count; i++) {
        if (token_at(t, i).length == 1)
            depth += (*token_at(t, i).start == pair[0]) - (*token_at(t, i).start == pair[1]);
        if (!depth) return i;
    }
    lower_fail(t->l, WEFT_COMPILE_ERROR, "expected matching brackets in the snippet");
}

tokens snippet_tokens(const lowering *l, const char *chars) {
    tokens t = {l, chars};
    for (const char *at = skip_space(chars);; at = skip_space(at + token_length(at))) {
        PUSH(l->arena, t.list, ((token){at, token_length(at)}));
        if (!*at) return t;
    }
}

void put_space_before(text *out, const tokens *t, int i) {
    const char *start = i ? token_at(t, i - 1).start + token_at(t, i - 1).length : t->text;
    text_add(out, start, (size_t)(token_at(t, i).start - start));
}
