#include "bundle/c_names.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
static bool is_name_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

static bool is_reserved(arena *a, const char *name) {
    static const char words[] = " I NULL EOF INFINITY NAN alignas alignof and_eq asm assert auto bitand "
                                "bitor bool case catch char char8_t char16_t char32_t co_await"
                                " co_return co_yield compl complex concept const const_cast consteval "
                                "constexpr constinit decltype default delete do double"
                                " dynamic_cast enum errno explicit export extern false float friend goto "
                                "inline int int8_t int16_t int32_t int64_t linux long"
                                " mutable namespace new noexcept noreturn not_eq nullptr offsetof operator "
                                "or_eq private protected public register reinterpret_cast"
                                " requires restrict short signed size_t sizeof static static_assert "
                                "static_cast stderr stdin stdout struct switch template this"
                                " thread_local throw true typedef typeid typename typeof uint8_t uint16_t "
                                "uint32_t uint64_t union unix unsigned using virtual"
                                " void volatile wchar_t xor xor_eq ";
    return strstr(words, arena_format(a, " %s ", name));
}

// Those of Weft's own API and of the C implementation.
static bool has_reserved_start(const char *name) {
    return strncasecmp(name, "weft_", 5) == 0 ||
           (name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z')));
}

weft_status check_prefix(const char *prefix) {
    const char *end = prefix;
    while (is_name_character(*end)) end++;
    if (is_letter(*prefix) && !*end && !has_reserved_start(prefix) && strcasecmp(prefix, "weft") != 0)
        return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT,
                "expected a prefix of letters, digits and underscores that starts with a letter and is not "
                "Weft's own, but found '%s'; name one with --prefix",
                prefix);
}

const char *c_name(arena *a, name_map *scope, const name_map *outer, const char *wanted) {
    text name = {a};
    if (!*wanted || is_digit(*wanted) || has_reserved_start(wanted)) text_put(&name, "x");
    for (const char *at = wanted; *at; at++) {
        if (is_name_character(*at))
            text_add(&name, at, 1);
        else if ((unsigned char)*at >= 0x80)
            text_printf(&name, "x%02x", (unsigned char)*at);
        else if (at[1] && is_name_character(at[1]))
            text_put(&name, "_");
    }
    while (!name.length || is_reserved(a, name.chars) || name_map_get(scope, name.chars) ||
           (outer && name_map_get(outer, name.chars)))
        text_put(&name, "_");
    name_map_set(a, scope, name.chars, scope);
    return name.chars;
}

const char *c_string(arena *a, const char *chars) {
    text literal = {a};
    text_put(&literal, "\"");
    for (; *chars; chars++)
        text_printf(&literal, is_name_character(*chars) ? "%c" : "\\%03o", (unsigned char)*chars);
    text_put(&literal, "\"");
    return literal.chars;
}
