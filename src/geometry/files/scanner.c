// Lines, words and numbers of text files, and located errors.
#include "geometry/files/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void reader_fail(reader *r, const char *format, ...) {
    char problem[256];
    va_list args;
    va_start(args, format);
    vsnprintf(problem, sizeof problem, format, args);
    va_end(args);
    if (r->line)
        arena_throw(&r->arena, FAIL(WEFT_INVALID_ARGUMENT, "%s:%" PRId64 ": %s", r->name, r->line, problem));
    arena_throw(&r->arena,
                FAIL(WEFT_INVALID_ARGUMENT, "%s: byte %td: %s", r->name, r->at - r->start, problem));
}

void reader_expected(reader *r, const char *what, token found) {
    if (!found.length)
        reader_fail(r, "expected %s, but the %s ends", what, r->at == r->end ? "file" : "line");
    char shown[40] = {0};
    for (size_t i = 0; i < found.length && i + 1 < sizeof shown; i++)
        shown[i] = (char)(found.chars[i] >= ' ' && found.chars[i] <= '~' ? found.chars[i] : '?');
    reader_fail(r, "expected %s, but found '%s%s'", what, shown, found.length >= sizeof shown ? "..." : "");
}

static bool starts_with(const reader *r, const char *bytes) {
    return (size_t)(r->end - r->at) >= strlen(bytes) && memcmp(r->at, bytes, strlen(bytes)) == 0;
}

void begin_text(reader *r) {
    r->line = 1;
    bool big_endian = starts_with(r, "\xfe\xff");
    if (starts_with(r, "\xef\xbb\xbf")) {
        r->at += 3;
    } else if (big_endian || starts_with(r, "\xff\xfe")) {
        // Only names and comments have more than ASCII.
        size_t count = (size_t)(r->end - r->at) / 2 - 1;
        char *narrow = arena_alloc(&r->arena, count + 1);
        for (size_t i = 0; i < count; i++) {
            uint64_t unit = load_bytes(r->at + 2 + 2 * i, 2, big_endian);
            narrow[i] = (char)(unit < 128 ? unit : '?');
        }
        r->start = r->at = narrow;
        r->end = narrow + count;
    }
}

// ---- Words

static bool is_break(char c) { return c == '\n' || c == '\r'; }
// The last is how DOS ends a file.
static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v' || c == '\x1a'; }

void drop_padding(reader *r) {
    for (const char *at = r->end; at > r->at && is_padding(at - 1, at); at--) {
        if (!at[-1]) r->end = at - 1;
    }
}

bool is_padding(const char *at, const char *end) {
    while (at < end && (!*at || is_blank(*at) || is_break(*at))) at++;
    return at == end;
}

void skip_line(reader *r) {
    while (r->at < r->end && !is_break(*r->at)) r->at++;
    if (r->at == r->end) return;
    r->at += starts_with(r, "\r\n") ? 2 : 1;
    r->line++;
}

static bool joins_lines(const reader *r) {
    if (*r->at != '\\' || !r->has_comments) return false;
    const char *after = r->at + 1;
    while (after < r->end && is_blank(*after)) after++;
    return after < r->end && is_break(*after);
}

token next_token(reader *r) {
    while (r->at < r->end && (is_blank(*r->at) || joins_lines(r))) {
        if (*r->at == '\\')
            skip_line(r);
        else
            r->at++;
    }
    const char *first = r->at;
    for (; r->at < r->end; r->at++) {
        char c = *r->at;
        if (c > '#' && c != '\\') continue;
        // Within a word it is no comment: Windows prints NaN as 1.#QNAN.
        bool is_comment =
            c == '#' && r->has_comments && (r->at == first || (r->at[-1] != '.' && r->at[-1] != ','));
        if (is_blank(c) || is_break(c) || is_comment || joins_lines(r)) break;
    }
    return (token){first, (size_t)(r->at - first)};
}

token next_token_anywhere(reader *r) {
    token t = next_token(r);
    for (; !t.length && r->at < r->end; t = next_token(r)) skip_line(r);
    return t;
}

void end_line(reader *r) {
    token extra = next_token(r);
    if (extra.length) reader_expected(r, "the end of the line", extra);
    skip_line(r);
}

bool token_is(token t, const char *word) {
    for (size_t i = 0; i < t.length; i++) {
        char c = t.chars[i];
        if (!word[i] || (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != word[i]) return false;
    }
    return !word[t.length];
}

// ---- Numbers

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static size_t sign_length(token t) { return t.length && (*t.chars == '-' || *t.chars == '+'); }

bool parse_integer(token t, int64_t *out) {
    size_t first = sign_length(t);
    *out = 0;
    for (size_t i = first; i < t.length; i++) {
        if (!is_digit(t.chars[i]) || *out >= INT64_MAX / 10) return false;
        *out = *out * 10 + (t.chars[i] - '0');
    }
    if (first && *t.chars == '-') *out = -*out;
    return t.length > first;
}

// Up to 15 digits and a small power of ten are both exact, so one operation rounds them correctly (Clinger,
// 1990).
static bool parse_short_real(token t, double *out) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    int64_t digits = 0, digit_count = 0, point = -1, exponent = 0;
    size_t i = sign_length(t);
    for (; i < t.length && digit_count <= 15; i++) {
        if (is_digit(t.chars[i]))
            digits = digits * 10 + (t.chars[i] - '0'), digit_count++;
        else if (t.chars[i] == '.' && point < 0)
            point = digit_count;
        else
            break;
    }
    if (!digit_count || digit_count > 15) return false;
    if (i < t.length && ((t.chars[i] | ' ') != 'e' || t.length - i > 5 ||
                         !parse_integer((token){t.chars + i + 1, t.length - i - 1}, &exponent)))
        return false;
    if (point >= 0) exponent -= digit_count - point;
    if (llabs(exponent) >= (int64_t)COUNT_OF(powers)) return false;
    *out = exponent < 0 ? (double)digits / powers[-exponent] : (double)digits * powers[exponent];
    if (*t.chars == '-') *out = -*out;
    return true;
}

double real_of(reader *r, token t) {
    double value;
    if (parse_short_real(t, &value)) return value;
    char copy[400], *stop; // room for any double that %f prints
    if (!t.length || t.length >= sizeof copy) reader_expected(r, "a number", t);
    for (size_t i = 0; i < t.length; i++) copy[i] = (char)(t.chars[i] == ',' ? '.' : t.chars[i]);
    copy[t.length] = 0;
    errno = 0;
    value = strtod_l(copy, &stop, r->plain);
    if (stop != copy + t.length) reader_expected(r, "a number", t);
    if (errno == ERANGE && isinf(value)) reader_expected(r, "a number that float32 holds", t);
    return value;
}

// Windows prints 1.#QNAN, -1.#IND00 and -nan(ind), and other libraries NaNQ.
void check_number(reader *r, token t) {
    token rest = {t.chars + sign_length(t), t.length - sign_length(t)};
    token opening = {rest.chars, (size_t)min_i64((int64_t)rest.length, 3)};
    bool is_special = token_is(opening, "1.#") || token_is(opening, "1,#") || token_is(opening, "nan") ||
                      token_is(opening, "inf");
    bool has_digit = false;
    for (size_t i = 0; i < rest.length && !is_special; i++) {
        has_digit |= is_digit(rest.chars[i]);
        if (!is_digit(rest.chars[i]) && (!rest.chars[i] || !strchr(".,eE+-", rest.chars[i])))
            reader_expected(r, "a number", t);
    }
    if (!is_special && !has_digit) reader_expected(r, "a number", t);
}
