"""Builds outside captures that run side by side."""

import os

import numpy as np
import pytest

import weft as wp

# Once it is armed, it builds only if another compiler starts meanwhile, or has started before.
COMPILER = """#!/bin/sh
cd "$(dirname "$0")"
if [ -d started ]; then
    touch started/$$
    for _ in $(seq 300); do [ "$(ls started | wc -l)" -ge 2 ] && exec cc "$@"; sleep 0.1; done
    exit 1
fi
exec cc "$@"
"""
PROGRAM = """
import os, weft as wp
@wp.kernel
def square(x: wp.array[float], y: wp.array[float]):
    y[0] = x[0] * x[0]
@wp.kernel
def cube(x: wp.array[float], y: wp.array[float]):
    y[0] = x[0] * x[0] * x[0]
wp.set_device("cpu")
x, y, z = (wp.full(1, 2.0, requires_grad=True) for _ in range(3))
def run():
    wp.launch(square, 1, [x, y])
    wp.launch(cube, 1, [y, z])
    return z
def record():
    run()
    with wp.Tape() as tape:
        run()
    os.mkdir("started")
    return tape
"""
USES = {
    "force_load": ("os.mkdir('started'); wp.force_load('cpu'); print(run())", 64),
    "backward": ("record().backward(z); print(x.grad)", 6 * 2**5),
    "jvp": ("print(record().jvp({x: wp.ones(1)}, [z])[z])", 6 * 2**5),
    "hvp": ("print(record().hvp(z, {x: wp.ones(1)})[x])", 30 * 2**4),
}


@pytest.mark.parametrize("use", USES)
def test_compilers_run_at_the_same_time(run_python, tmp_path, use):
    compiler = tmp_path / "compiler"
    compiler.write_text(COMPILER)
    compiler.chmod(0o755)
    text, expected = USES[use]
    said = run_python(
        "-c", PROGRAM + text, WEFT_CC=compiler, WEFT_NUM_THREADS=2, WEFT_CACHE_PATH=tmp_path / "cache"
    )
    assert float(said.strip("[]\n")) == expected
    assert len(os.listdir(tmp_path / "started")) == (4 if use == "hvp" else 2)


def test_an_adjoint_that_cannot_be_built_changes_nothing(load, cpu, monkeypatch):
    monkeypatch.setenv("WEFT_ALSO_BUILD_FOR", "")
    made = load("""
        @wp.func_native("return 2.0f * v;", "this is no C;")
        def twice(v: float) -> float: ...
        @wp.kernel
        def broken(x: wp.array[float], y: wp.array[float]):
            y[0] = twice(x[0])
        @wp.kernel
        def sound(x: wp.array[float], y: wp.array[float]):
            y[0] = 7.25 * x[0]
    """)
    x, y, z = (wp.ones(1, requires_grad=True) for _ in range(3))
    with wp.Tape() as tape:
        wp.launch(made.broken, 1, [x, y])
        wp.launch(made.sound, 1, [y, z])
    for _ in range(2):
        with pytest.raises(RuntimeError, match="could not build"):
            tape.backward(z)
    np.testing.assert_array_equal([each.grad.numpy() for each in (x, y, z)], 0)


TREE = """
import weft as wp
wp.config.verbose = True
corners = wp.array([[i, 0, 0] for i in range(9)], dtype=wp.vec3, device="cuda:0")
wp.Bvh(corners, corners, constructor="{}")
print(wp.statistics()["kernels_compiled"], "built")
"""


@pytest.mark.parametrize("builder", ["lbvh", "sah"])
def test_a_tree_builds_only_programs_that_it_loads(run_python, gpu, tmp_path, builder):
    said = run_python("-c", TREE.format(builder), WEFT_CACHE_PATH=tmp_path / "cache")
    assert f"\n{said.count('loaded program') + said.count('loaded kernel')} built" in said
