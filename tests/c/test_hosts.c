// Functions whose names come from a host of the program's own.
#include "harness.h"

static weft_status lookup(void *scope, const char *name, weft_value *out) {
    (void)scope, (void)name, (void)out;
    return WEFT_OK;
}

static weft_status attribute(void *scope, const weft_value *base, const char *name, weft_value *out) {
    (void)base;
    return lookup(scope, name, out);
}

static weft_status evaluate(void *scope, const char *expression, const weft_binding *locals, int local_count,
                            weft_value *out) {
    (void)locals, (void)local_count;
    return lookup(scope, expression, out);
}

static weft_status define(const char *text, bool is_checked, weft_function **out) {
    static const weft_host host = {lookup, attribute, evaluate};
    weft_source *source;
    OK(weft_source_create("f.py", text, strlen(text), &source));
    weft_status status = weft_function_create(
        &(weft_function_desc){.source = source, .line = 1, .host = &host, .is_checked = is_checked}, out);
    weft_source_release(source);
    return status;
}

static weft_status keep_int(void *out, const weft_value *value) {
    memcpy(out, value->data, sizeof(int32_t));
    return WEFT_OK;
}

static weft_status call(weft_function *f, int32_t *out) {
    return weft_call(&(weft_value){WEFT_VALUE_FUNCTION, .function = f}, NULL, 0, keep_int, out);
}

static void checked_text_is_parsed_on_first_use(void) {
    weft_function *f;
    int32_t result = 0;
    OK(define("def f():\n    return 6 * 7\n", true, &f));
    OK(call(f, &result));
    CHECK(result == 42);
    weft_function_release(f);

    const char *broken = "def f():\n    return 6 7\n";
    FAILS(define(broken, false, &f), WEFT_SYNTAX_ERROR, "f.py:2:14");
    OK(define(broken, true, &f));
    for (int i = 0; i < 2; i++) FAILS(call(f, &result), WEFT_SYNTAX_ERROR, "f.py:2:14");
    weft_function_release(f);
}

int main(void) {
    checked_text_is_parsed_on_first_use();
    return 0;
}
