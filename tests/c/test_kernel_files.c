// The wider language in kernel files: references, snippets, enums, options and encodings.
#include "harness.h"

#include <unistd.h>

static weft_status run(weft_kernel *k, weft_device *device, int n, float out[4]) {
    weft_array *array = make_array(device, "float32", 4, (float[4]){0});
    weft_status status = LAUNCH(k, device, 1, ARRAY(array), VALUE("int32", int32_t, n));
    if (status == WEFT_OK) OK(weft_array_read(array, out, 4 * sizeof *out));
    weft_array_release(array);
    return status;
}

static void the_language(weft_device *device) {
    weft_kernel *k = make_kernel(
        "import enum\nfrom typing import Callable\n"
        "class Kind(enum.IntFlag):\n    'Bits.'\n    A = 2\n    B = enum.auto()\n    BOTH = A | B\n"
        "BODY = 'auto y = x;' + ' return static_cast<float>(y * 2);'\n"
        "@wp.func_native(BODY)\ndef double(x: float) -> float: ...\n"
        "@wp.func\ndef apply(f: Callable[[float], float], x: wp.ref[float]):\n    x = f(x)\n"
        "@wp.func\ndef split(p: tuple[float, int]) -> tuple[int, float]:\n    return p[1], p[0]\n"
        "Four = wp.fixedarray(dtype=float, shape=4)\n"
        "@wp.func\ndef four() -> Four:\n    return wp.zeros(4)\n"
        "@wp.func\ndef last(a: Four):\n    return a[-1] + four()[0]\n"
        "@wp.kernel(launch_bounds=(64, 1), module='unique')\n"
        "def k(out: wp.array[float], n: int):\n"
        "    z = wp.zeros(shape=4, dtype=float)\n"
        "    m, z[n] = split((1.5, Kind.BOTH.value + Kind.B))\n"
        "    apply(double, z[n])\n"
        "    out[0], out[1] = last(z), float(m)\n"
        "    out[2] = wp.cast(0x40400000, float) + float(wp.bfloat16(1.001))\n"
        "    out[3] = wp.length(wp.vec2(*z[3:4], 4.0))\n");
    float out[4];
    OK(run(k, device, 3, out));
    CHECK(out[0] == 3 && out[1] == 10 && out[2] == 4 && out[3] == 5);
    weft_kernel_release(k);
}

static void a_starred_slice_is_evaluated_once(weft_device *device) {
    weft_kernel *k = make_kernel("@wp.func\ndef counted(out: wp.array[float]):\n"
                                 "    out[0] += 1.0\n    return wp.vec3(3.0, 4.0, 5.0)\n"
                                 "@wp.kernel\ndef k(out: wp.array[float], n: int):\n"
                                 "    out[1] = wp.length(wp.vec2(*counted(out)[:2]))\n");
    float out[4];
    OK(run(k, device, 0, out));
    CHECK(out[0] == 1 && out[1] == 5);
    weft_kernel_release(k);
}

static void literals_from_2_to_the_63_stay_positive(weft_device *device) {
    weft_kernel *k = make_kernel("@wp.kernel\ndef k(out: wp.array[float], n: int):\n"
                                 "    out[0] = wp.float32(0x8000000000000000)\n"
                                 "    out[1] = float(wp.uint64(n) & 0xFFFFFFFFFFFFFFFE)\n");
    float out[4];
    OK(run(k, device, 7, out));
    CHECK(out[0] == 0x1p63f && out[1] == 6);
    weft_kernel_release(k);
}

#define CHECKED "def k(out: wp.array[float], n: int):\n    assert n > 0\n    out[n] = 1.0\n"

static void options_have_layers(weft_device *device) {
    static const struct {
        const char *text;
        bool is_debug;
    } cases[] = {
        {"wp.config.mode = 'debug'\n@wp.kernel\n" CHECKED, true},
        {"@wp.kernel\n" CHECKED "wp.set_module_options({'lineinfo': 1, 'mode': 'debug',})\n", true},
        {"@wp.kernel(module_options={'mode': 'debug'})\n" CHECKED, true},
        {"wp.set_module_options({'mode': 'debug'})\n@wp.kernel(mode='release')\n" CHECKED, false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        weft_kernel *k = make_kernel(cases[i].text);
        float out[4];
        CHECK(run(k, device, 0, out) == (cases[i].is_debug ? WEFT_ASSERTION_FAILED : WEFT_OK));
        if (cases[i].is_debug) FAILS(run(k, device, 4, out), WEFT_OUT_OF_RANGE, "index 4 is out of range");
        weft_kernel_release(k);
    }
}

static void options_that_need_python_are_not_passed_over(void) {
    weft_module *m;
    weft_kernel *k;
    OK(weft_module_parse("file.py", "import weft as wp\nwp.set_module_options(read())\n@wp.kernel\n" CHECKED,
                         &m));
    FAILS(weft_module_kernel(m, "k", &k), WEFT_COMPILE_ERROR, "file.py:2:23: expected a dict");
    weft_module_release(m);
}

static void a_broken_kernel_does_not_stop_the_build_of_others(void) {
    weft_kernel *kernels[] = {make_kernel("@wp.kernel\ndef k():\n    missing()\n"),
                              make_kernel("@wp.kernel\n" CHECKED)};
    FAILS(weft_kernels_build(kernels, (weft_build_desc[2]){0}, 2), WEFT_NAME_ERROR, "'missing'");
    int64_t compiled = weft_get_statistics().kernels_compiled;
    OK(weft_kernel_build(kernels[1], &(weft_build_desc){0}));
    CHECK(weft_get_statistics().kernels_compiled == compiled);
    for (int i = 0; i < 2; i++) weft_kernel_release(kernels[i]);
}

static weft_status load_bytes(const char *bytes, weft_module **out) {
    char path[] = "/tmp/weft-coding-XXXXXX";
    int file = mkstemp(path);
    CHECK(file >= 0 && write(file, bytes, strlen(bytes)) == (ssize_t)strlen(bytes));
    close(file);
    weft_status status = weft_module_load(path, out);
    unlink(path);
    return status;
}

static void coding_lines(void) {
    static const char *const saved[] = {
        "# -*- coding: latin-1 -*-\n\xE4 = '\xA7'\n",
        "#!/usr/bin/python\r\n# vim: set fileencoding=cp1252 :\r\n\xE4 = '\xA7'\r\n",
        "\n#coding=ISO_8859_15\n\xE4 = '\xA7'",
        "# coding: utf-8-unix\nä = '\\xa7'\n",
        "ä = '§'\n# coding: latin-1\n",
    };
    weft_module *m;
    for (size_t i = 0; i < sizeof saved / sizeof *saved; i++) {
        weft_value value;
        OK(load_bytes(saved[i], &m));
        OK(weft_module_value(m, "ä", &value));
        CHECK(strcmp(value.text, "§") == 0);
        weft_module_release(m);
    }
    FAILS(load_bytes("# coding: runes\n", &m), WEFT_SYNTAX_ERROR, "the encoding 'runes' is unknown");
    FAILS(load_bytes("# coding: ascii\n\n# \xE4\n", &m), WEFT_SYNTAX_ERROR, ":3: this is not ascii text");
}

static void parameters_need_names_of_their_own(void) {
    weft_module *module;
    weft_kernel *kernel;
    OK(weft_module_parse("twice.py", "import weft as wp\n@wp.kernel\ndef k(a: int, a: int):\n    pass\n",
                         &module));
    FAILS(weft_module_kernel(module, "k", &kernel), WEFT_SYNTAX_ERROR, "two parameters called 'a'");
    weft_module_release(module);
}

static void printf_needs_a_format(void) {
    weft_kernel *kernel = make_kernel("@wp.kernel\ndef k():\n    wp.printf()\n");
    CHECK(weft_kernel_build(kernel, &(weft_build_desc){0}) != WEFT_OK &&
          strstr(weft_last_error(), "a format"));
    weft_kernel_release(kernel);
}

static void printf_refuses_an_absurd_width(void) {
    weft_kernel *kernel = make_kernel("@wp.kernel\ndef k():\n    wp.printf('%-9999999999s', 'a')\n");
    FAILS(weft_kernel_build(kernel, &(weft_build_desc){0}), WEFT_COMPILE_ERROR, "at most 4095");
    weft_kernel_release(kernel);
}

int main(void) {
    printf_refuses_an_absurd_width();
    printf_needs_a_format();
    parameters_need_names_of_their_own();
    on_each_device(the_language);
    on_each_device(a_starred_slice_is_evaluated_once);
    on_each_device(literals_from_2_to_the_63_stay_positive);
    on_each_device(options_have_layers);
    options_that_need_python_are_not_passed_over();
    a_broken_kernel_does_not_stop_the_build_of_others();
    coding_lines();
    return 0;
}
