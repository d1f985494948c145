"""The headers that `weft header` writes, compiled as C and C++."""

import pytest
from programs import BARE, compile_program, needs_build_folder, run, weft

pytestmark = needs_build_folder

KERNELS = """
from typing import Any
import weft as wp

@wp.struct
class Inner:
    flag: bool
    weights: wp.array[float]
    half: wp.float16

@wp.struct
class Outer:
    small: wp.int8
    default: wp.float64
    inner: Inner
    pose: wp.transform
    größe: wp.mat22
    out: wp.array2d[wp.float64]

@wp.struct
class Unused:
    long: wp.types.vector(7, wp.int16)

@wp.kernel
def new(s: Outer, launch: wp.vec3, int: wp.float16, linux: wp.uint8, weft_launch: wp.int64, yes: bool):
    i, j = wp.tid()
    parts = s.inner.weights[i] + s.größe[1, 0] + s.pose.p[2] + launch[1] + float(int) + float(linux)
    if s.inner.flag and yes:
        s.out[i, j] = wp.float64(parts) + s.default + wp.float64(s.small) + wp.float64(weft_launch)

@wp.kernel
def close():
    pass

@wp.kernel
def picks(x: wp.indexedarray[float], t: wp.Texture2D):
    x[0] = 1.0

@wp.kernel
def scale(x: wp.array[Any], by: Any):
    x[wp.tid()] *= by

wp.overload(scale, [wp.array[float], float])
scale_doubles = wp.overload(scale, {"x": wp.array[wp.float64], "by": wp.float64})

@wp.overload
def scale(x: wp.array[int], by: int): ...
"""

PROGRAM = """
#include "k.h"
#include <stdio.h>

#if WEFT_VERSION < WEFT_MAKE_VERSION(0, 1, 0)
#error
#endif

static weft_status make(const char *type, int64_t rows, int64_t columns, void *value, weft_array **out) {
    weft_array_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.type = weft_type_named(type), desc.shape[0] = rows, desc.shape[1] = columns;
    WEFT_TRY(weft_device_get("cpu", &desc.device));
    WEFT_TRY(weft_array_create(&desc, out));
    return weft_array_fill(*out, value);
}

static weft_status run(const char *path) {
    k_kernels k;
    weft_module *module;
    weft_device *cpu;
    WEFT_TRY(weft_device_get("cpu", &cpu));
    if (path) {
        WEFT_TRY(weft_module_load(path, &module));
        WEFT_TRY(k_open(module, &k));
        weft_module_release(module);
    } else {
        WEFT_TRY(k_open_embedded(&k));
    }
    k_Outer s;
    k_Outer_arrays arrays;
    k_vec3f v = {0, 16, 0};
    float one = 1;
    int32_t three = 3;
    double results[6];
    memset(&s, 0, sizeof s);
    s.inner.flag = true, s.grxc3xb6xc3x9fe.m[1][0] = 2, s.pose.p[2] = 4, s.default_ = 8, s.small = -128;
    WEFT_TRY(make("float", 2, 0, &one, &arrays.inner_weights));
    WEFT_TRY(make("float64", 2, 3, NULL, &arrays.out));
    weft_launch_desc grid = weft_over(cpu, 2);
    grid.dim[1] = 3;
    WEFT_TRY(k_new(&k, grid, s, arrays, v, 0.5f, 200, (int64_t)1 << 40, true));
    WEFT_TRY(weft_array_read(arrays.out, results, sizeof results));

    weft_array *integers, *doubles;
    WEFT_TRY(make("int", 1, 0, &three, &integers));
    WEFT_TRY(make("float64", 1, 0, &s.default_, &doubles));
    WEFT_TRY(k_scale_int32(&k, weft_over(cpu, 1), integers, 7));
    WEFT_TRY(k_scale_doubles(&k, weft_over(cpu, 1), doubles, 0.25));
    WEFT_TRY(k_scale_float32(&k, weft_over(cpu, 2), arrays.inner_weights, 2));
    WEFT_TRY(k_close_(&k, weft_over(cpu, 1)));
    WEFT_TRY(weft_array_read(integers, &three, sizeof three));
    WEFT_TRY(weft_array_read(doubles, results, sizeof(double)));
    printf("%.1f %d %g %d", results[5], three, results[0], k.Unused_type->size_bytes == sizeof(k_Unused));
    k_close(&k);
    return WEFT_OK;
}

int main(int count, char **words) {
    if (run(count > 1 ? words[1] : NULL) != WEFT_OK) printf("%s", weft_last_error());
}
"""
RESULT = f"{1 + 2 + 4 + 8 + 16 + 0.5 + 200 - 128 + 2**40} 21 2 1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    (folder / "k.py").write_text(KERNELS)
    (folder / "main.c").write_text(PROGRAM)
    assert weft("header", "k.py", "-o", "k.h", cwd=folder, **BARE) == ""
    assert weft("build", "k.py", "--embed", "k", "-o", "bundle.c", cwd=folder) == ""
    compile_program(folder / "main.c", folder / "main", folder / "bundle.c")
    return folder


@pytest.mark.parametrize("standard", ["c99", "gnu11", "c++11", "gnu++20"])
def test_every_kind_of_argument_arrives(folder, tmp_path, standard):
    compiler = "c++" if "++" in standard else "cc"
    options = (f"-std={standard}", folder / "bundle.c")
    program = compile_program(folder / "main.c", tmp_path / "main", *options, compiler=compiler)
    assert run(program, **BARE, CUDA_VISIBLE_DEVICES="") == RESULT


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("x[0] = 1.0", "x[0] = 2.0", None),
        ("small: wp.int8", "small: wp.uint8", "struct 'Outer'"),
        ("    flag: bool\n", "    flag: bool\n    other: bool\n", "struct 'Inner'"),
        ("linux: wp.uint8, weft_launch: wp.int64", "weft_launch: wp.uint8, linux: wp.int64", "kernel 'new'"),
        ("[wp.array[float], float]", "[wp.array[wp.int8], wp.int8]", "kernel 'scale'"),
    ],
)
def test_a_header_that_is_out_of_date_is_refused(folder, tmp_path, old, new, stale):
    (tmp_path / "k.py").write_text(KERNELS.replace(old, new))
    said = run(folder / "main", tmp_path / "k.py")
    assert (stale in said and "run `weft header` again" in said) if stale else said == RESULT


def test_another_layout_does_not_compile(folder, tmp_path):
    with pytest.raises(AssertionError, match="weft_layout_is_as_in_kernels"):
        compile_program(folder / "main.c", tmp_path / "main", "-fpack-struct=1", "-c")


def test_signatures_stay_as_programs_have_them(folder):
    assert '"new", 0xb5f33fc77471e62aull' in (folder / "k.h").read_text()


def test_the_name_of_a_file_is_no_code(tmp_path):
    (tmp_path / "a b*.py").write_text(KERNELS)
    assert "--prefix" in weft("header", "a b*.py", cwd=tmp_path, status=1)
    assert "a b" not in weft("header", "a b*.py", "--prefix", "k", cwd=tmp_path)


@pytest.mark.parametrize(
    ("types", "reason"),
    [
        ("[wp.array[float]]", "expected 2 types"),
        ("[float, float]", "that fits array[Any] for 'x'"),
        ("{'y': float}", "has no parameter 'y'"),
        ("[t for t in TYPES]", "expected 2 types"),
        ("TYPES", "this needs Python"),
    ],
)
def test_an_overload_that_cannot_be_read_is_named(tmp_path, types, reason):
    generic = KERNELS[KERNELS.index("@wp.kernel\ndef scale") :]
    (tmp_path / "k.py").write_text(
        f"from typing import Any\nimport weft as wp\n{generic}wp.overload(scale, {types})"
    )
    assert reason in weft("build", "k.py", "-o", "k", cwd=tmp_path)
