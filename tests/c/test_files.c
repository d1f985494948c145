// Kernel files: their top level, their errors, and damaged text.
#include "harness.h"

static weft_module *parse(const char *text) {
    weft_module *module;
    OK(weft_module_parse("file.py", text, &module));
    return module;
}

static weft_value value_of(weft_module *module, const char *name) {
    weft_value value;
    OK(weft_module_value(module, name, &value));
    return value;
}

static void constants_follow_python(void) {
    weft_module *m = parse("import math\nimport warp as wp\n"
                           "a, b = -7 // 2, -7 % 3\n"
                           "c = 1 / 3 + math.sqrt(2)\n"
                           "d = 1 << 40\n"
                           "d += 0x10\n"
                           "if a < b <= 2 and not False:\n    e = 2 ** -1\nelse:\n    e = 0\n"
                           "f = wp.constant(wp.vec2(1, 2) * 2.0)\n"
                           "T = wp.types.matrix(shape=(2, 3), dtype=wp.float64)\n");
    CHECK(value_of(m, "a").integer == -4 && value_of(m, "b").integer == 2);
    CHECK(value_of(m, "c").real == 1.0 / 3 + sqrt(2) && value_of(m, "d").integer == ((int64_t)1 << 40) + 16);
    CHECK(value_of(m, "e").real == 0.5 && ((const float *)value_of(m, "f").data)[1] == 4);
    CHECK(value_of(m, "T").type == weft_type_matrix(WEFT_FLOAT64, 2, 3));
    weft_module_release(m);
}

// The expected texts are what Python prints.
static void numbers_are_pythons(void) {
    static const char *const cases[][2] = {
        {"0x9E3779B97F4A7C15 >> 32", "2654435769"},
        {"0xFFFFFFFFFFFFFFFF % 10", "5"},
        {"(1 << 63) // 2 ** 62", "2"},
        {"-9223372036854775808 // 2 ** 62", "-2"},
        {"0xFFFFFFFFFFFFFFFF / 2 ** 63", "2.0"},
        {"int(0xFFFFFFFFFFFFFFFF > 0)", "1"},
        {"int(2 ** 53 + 1 > 2 ** 53)", "1"},
        {"int(2 ** 53 + 1 > 2.0 ** 53)", "1"},
        {"(-1) ** 1001", "-1"},
        {"-5 >> 200", "-1"},
        {"max(1, 2 ** 40, 3)", "1099511627776"},
        {"min(2, 2.5)", "2"},
        {"abs(-3000000000)", "3000000000"},
        {"abs(-1.5)", "1.5"},
        {"pow(2, 10)", "1024"},
        {"round(2.5)", "2"},
        {"np.round(2.5)", "2.0"},
        {"math.floor(-2.5)", "-3"},
        {"math.ceil(7 / 2)", "4"},
        {"math.trunc(2.5)", "2"},
        {"np.floor(2.5)", "2.0"},
        {"wp.round(2.5)", "3.0"},
        {"int(sqrt(2) == 2 ** 0.5)", "1"},
        {"1 << 64", NULL},
        {"2 ** 1000", NULL},
        {"1 >> -1", NULL},
        {"int(1e30)", NULL},
        {"round(math.nan)", NULL},
        {"(-8) ** 0.5", NULL},
        {"wp.types.vector(2, wp.vec3)", NULL},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[256];
        snprintf(text, sizeof text, "import math, numpy as np, weft as wp\nfrom math import sqrt\nx = %s\n",
                 cases[i][0]);
        weft_module *m = parse(text);
        weft_value x;
        CHECK((weft_module_value(m, "x", &x) == WEFT_OK) == (cases[i][1] != NULL));
        if (x.kind == WEFT_VALUE_INT)
            snprintf(text, sizeof text, "%lld", (long long)x.integer);
        else
            snprintf(text, sizeof text, "%.1f", x.real);
        if (cases[i][1] && strcmp(text, cases[i][1]) != 0) test_failed(__FILE__, __LINE__, cases[i][0]);
        weft_module_release(m);
    }
}

static void what_needs_python_fails_only_where_it_is_used(void) {
    weft_module *m = parse("import weft as wp, sys\n"
                           "n = 1\n"
                           "try:\n    n = int(sys.argv[1])\nexcept IndexError:\n    pass\n"
                           "names = {f'{i:{'>'}3}': lambda: [j for j in (1,)] for i in range(3)}\n"
                           "wp.config.quiet = True\n"
                           "@wp.kernel\ndef bad(out: wp.array[int]):\n    out[0] = n\n"
                           "@wp.kernel\ndef good(out: wp.array[int]):\n    out[0] = 1\n");
    weft_kernel *bad, *good;
    OK(weft_module_kernel(m, "bad", &bad));
    OK(weft_module_kernel(m, "good", &good));
    FAILS(weft_kernel_build(bad, &(weft_build_desc){0}), WEFT_COMPILE_ERROR,
          "file.py:3:1: it is set by a statement that needs Python");
    OK(weft_kernel_build(good, &(weft_build_desc){0}));
    weft_kernel_release(bad);
    weft_kernel_release(good);
    FAILS(weft_module_kernel(m, "absent", &bad), WEFT_NAME_ERROR, "defines no 'absent'");
    weft_module_release(m);
}

static void syntax_errors_point_at_the_place(void) {
    static const char *const cases[][2] = {
        {"x = 1\ny = (2 +\n",
         "file.py:2:5: expected a closing bracket for this one\n    y = (2 +\n        ^"},
        {"def f(a: int)\n    pass\n", "file.py:1:14: expected ':', but found the end of the line"},
        {"if x:\n    a = 1\n  b = 2\n", "file.py:3:3: expected the indentation of an enclosing block"},
        {"x = 1 +* 2\n", "file.py:1:8: expected an expression, but found '*'"},
        {"größe = 'a\n", "file.py:1:9: this string has no closing quote"},
        {"x = 12ab\n", "expected a number, but found '12ab'"},
        {"def f():\nreturn\n", "expected an indented block"},
    };
    weft_module *m;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        FAILS(weft_module_parse("file.py", cases[i][0], &m), WEFT_SYNTAX_ERROR, cases[i][1]);
    FAILS(weft_module_load("no such file.py", &m), WEFT_IO_ERROR, "no such file.py");

    static const char *const nesting[] = {"(", "-", "not ", "a.b+", "1 if 1 else ", "lambda: ", "f(1)"};
    static char deep[1 << 20];
    for (size_t i = 0; i < sizeof nesting / sizeof *nesting; i++) {
        for (size_t at = 0; at + 1 < sizeof deep; at++) deep[at] = nesting[i][at % strlen(nesting[i])];
        CHECK(weft_module_parse("file.py", deep, &m) == WEFT_SYNTAX_ERROR);
    }
}

static void line_endings_and_marks_do_not_matter(void) {
    weft_module *m = parse("\xEF\xBB\xBFif 1:\r\n\tn = 2 + \\\r\n 3\r\n# a comment\r\n\tn *= 2");
    CHECK(value_of(m, "n").integer == 10);
    weft_module_release(m);
}

// Whatever is done to a good file, the result is a kernel or an error of the user's, never a crash.
static void damaged_files_give_errors(void) {
    static const char *const pieces[] = {"(", ")",  "[", "]", ":", ",",  "*",  "-", ".",     "=",
                                         " ", "\n", "0", "p", "i", "wp", "\"", "@", "\n    "};
    static char good[4096], text[4200];
    FILE *file = fopen(KERNEL_FOLDER "/scene.py", "r");
    CHECK(file);
    size_t size = fread(good, 1, sizeof good - 1, file);
    fclose(file);
    CHECK(size > 0);
    uint64_t random = 1;
    int built = 0, refused = 0;
    for (int round = 0; round < 3000; round++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        size_t at = (random >> 20) % size, cut = (random >> 40) % 4;
        snprintf(text, sizeof text, "%.*s%s%s", (int)at, good,
                 pieces[(random >> 50) % (sizeof pieces / sizeof *pieces)], good + at + cut);
        weft_module *m = NULL;
        weft_kernel *k = NULL;
        char *listing = NULL;
        weft_status status = weft_module_parse(KERNEL_FOLDER "/damaged.py", text, &m);
        if (status == WEFT_OK) status = weft_module_kernel(m, "relax", &k);
        if (status == WEFT_OK)
            status = weft_kernel_listing(k, &(weft_build_desc){.adjoint = round % 8 == 0},
                                         round % 8 ? WEFT_LISTING_LOWERED : WEFT_LISTING_SOURCE, &listing);
        CHECK(status != WEFT_INTERNAL);
        ++*(status == WEFT_OK ? &built : &refused);
        free(listing);
        weft_kernel_release(k);
        weft_module_release(m);
    }
    CHECK(built > 100 && refused > 100);
}

static weft_status keep_float(void *user, const weft_value *value) {
    memcpy(user, value->data, sizeof(float));
    return value->type == weft_type_named("float32") ? WEFT_OK : WEFT_MISMATCH;
}

static void functions_run_without_a_compiler(void) {
    weft_module *m = parse("import weft as wp\n@wp.func\ndef halve(x: float, times: int):\n"
                           "    while times > 0:\n        x *= 0.5\n        times -= 1\n    return x\n");
    weft_value halve = value_of(m, "halve");
    weft_binding arguments[] = {{NULL, {.kind = WEFT_VALUE_FLOAT, .real = 40}},
                                {"times", {.kind = WEFT_VALUE_INT, .integer = 3}}};
    float result = 0;
    OK(weft_call(&halve, arguments, 2, keep_float, &result));
    CHECK(result == 5);
    FAILS(weft_call(&halve, arguments, 1, keep_float, &result), WEFT_TYPE_ERROR,
          "halve(x: float32, times: int32)");
    FAILS(weft_call(&halve, arguments, -1, keep_float, &result), WEFT_INVALID_ARGUMENT, "-1 arguments");
    for (weft_value_kind kind = WEFT_VALUE_STRING; kind <= WEFT_VALUE_BUILTIN; kind++) {
        arguments[0].value = (weft_value){kind};
        FAILS(weft_call(&halve, arguments, 2, keep_float, &result), WEFT_INVALID_ARGUMENT, "is NULL");
        FAILS(weft_call(&arguments[0].value, NULL, 0, keep_float, &result), WEFT_INVALID_ARGUMENT, "is NULL");
    }
    weft_module_release(m);
}

int main(void) {
    constants_follow_python();
    numbers_are_pythons();
    what_needs_python_fails_only_where_it_is_used();
    syntax_errors_point_at_the_place();
    line_endings_and_marks_do_not_matter();
    damaged_files_give_errors();
    functions_run_without_a_compiler();
    return 0;
}
