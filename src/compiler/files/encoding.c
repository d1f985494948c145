// The coding line of a Python file (PEP 263).
#include "compiler/files/files.h"

#include <ctype.h>
#include <iconv.h>

// A coding is declared by a comment on the first line, or on the second after one that has no code.
static char *declared_coding(arena *a, const char *at) {
    for (int line = 0; line < 2; line++) {
        at += strspn(at, " \t\f");
        const char *end = at + strcspn(at, "\r\n");
        if (at != end && *at != '#') return NULL;
        for (; at < end; at++) {
            if (strncmp(at, "coding:", 7) != 0 && strncmp(at, "coding=", 7) != 0) continue;
            const char *name = at + 7 + strspn(at + 7, " \t");
            size_t length = 0;
            while (isalnum((unsigned char)name[length]) || (name[length] && strchr("-_.", name[length])))
                length++;
            if (length) return arena_text(a, name, length);
        }
        at += (*at != 0) + (at[0] == '\r' && at[1] == '\n');
    }
    return NULL;
}

// Python and iconv do not agree on where a name has dashes, as in latin-1, shift_jis and euc_kr.
static bool open_converter(arena *a, const char *coding, iconv_t *out) {
    static const char *const separators[] = {"_", "-", ""};
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        text name = {.arena = a};
        for (const char *c = coding; *c; c++)
            text_put(&name, strchr("-_", *c) ? separators[i] : (char[]){*c, 0});
        *out = iconv_open("UTF-8", text_chars(&name));
        if (name.length && (intptr_t)*out != -1) return true;
        if ((intptr_t)*out != -1) iconv_close(*out);
    }
    return false;
}

blob file_decode(arena *a, const char *path, blob contents) {
    const char *coding = declared_coding(a, contents.data);
    if (!coding || strncasecmp(coding, "utf-8", 5) == 0 || strncasecmp(coding, "utf_8", 5) == 0)
        return contents;
    size_t left = contents.size_bytes, room = 4 * left;
    char *from = contents.data, *start = arena_alloc(a, room + 1), *to = start;
    iconv_t converter;
    if (!open_converter(a, coding, &converter))
        arena_throw(a, FAIL(WEFT_SYNTAX_ERROR, "%s: the encoding '%s' is unknown; save the file as UTF-8",
                            path, coding));
    bool converted = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    if (converted) return (blob){start, (size_t)(to - start)};
    int line = 1;
    for (const char *c = contents.data; c < from; c++) line += *c == '\n';
    arena_throw(a, FAIL(WEFT_SYNTAX_ERROR,
                        "%s:%d: this is not %s text, as the coding line says; save the file as UTF-8", path,
                        line, coding));
}
