// What the C tests share. A failed check ends the test with a message.
#ifndef WEFT_TESTS_HARNESS_H
#define WEFT_TESTS_HARNESS_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

_Noreturn void test_failed(const char *file, int line, const char *check);

#define CHECK(condition) ((condition) ? (void)0 : test_failed(__FILE__, __LINE__, #condition))
#define OK(call) CHECK((call) == WEFT_OK)
// The call fails with `status`, and its message holds `text`.
#define FAILS(call, status, text) CHECK((call) == (status) && strstr(weft_last_error(), text))

#define ARRAY weft_arg_array
#define VALUE(type_name, c_type, x) weft_arg_value(weft_type_named(type_name), &(c_type){x})
#define LAUNCH_DESC(k, d, n, ...)                                                                            \
    (&(weft_launch_desc){.kernel = (k),                                                                      \
                         .device = (d),                                                                      \
                         .dim = {n},                                                                         \
                         .args = (weft_arg[]){__VA_ARGS__},                                                  \
                         .arg_count = sizeof((weft_arg[]){__VA_ARGS__}) / sizeof(weft_arg)})
#define LAUNCH(...) weft_launch(LAUNCH_DESC(__VA_ARGS__))

// Runs `test` on the CPU and on the first GPU, if there is one, and checks that it frees its arrays.
void on_each_device(void (*test)(weft_device *device));
weft_device *the_cpu(void);

// A one-dimensional array with a gradient, filled from `data` unless that is NULL.
weft_array *make_array(weft_device *device, const char *type_name, int64_t count, const void *data);
// The kernel `k` of a file whose text, after its import of `wp`, is `text`.
weft_kernel *make_kernel(const char *text);

#endif
