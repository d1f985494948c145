"""Modules: their options and hashes, redefinition, reloading, and building ahead."""

import importlib
import sys
import types
from typing import Any

import numpy as np
import pytest
from support import random, results

import weft as wp

SOURCE = """
@wp.func_native("return 2 * x;", "adj_x += 2 * adj_ret;", "return x + x;")
def twice(x: float) -> float: ...
@wp.func
def shifted(x: float):
    return x + 1.0
@wp.kernel
def first(out: wp.array[float], unused: int):
    out[0] = twice(shifted(out[1]))  # comment
"""


def hash_of(load, text):
    made = load(text)
    module = wp.Module("hashed")
    kernel = wp.Kernel(next(k for k in vars(made).values() if isinstance(k, wp.Kernel)).func, module=module)
    assert kernel.module is module
    return module.hash_module()


def test_the_hash_follows_every_change_of_meaning(load):
    changes = [("first", "second"), ("unused: int", "unused: float"), ("out[1]", "out[2]"), ("1.0", "3.0")]
    changes += [("2 * x", "3 * x"), ("2 * adj", "3 * adj"), ("x + x", "x + x + x")]
    original = hash_of(load, SOURCE)
    assert hash_of(load, SOURCE.replace("comment", "remark")) == original
    assert (
        len({original, *(hash_of(load, SOURCE.replace(*change)) for change in changes)}) == len(changes) + 1
    )


def test_definitions_keep_their_names_and_documentation():
    @wp.struct
    class Pair:
        """Of two."""

        x: int

    @wp.func(module="elsewhere")
    def f(x: int):
        """Of one."""

    @wp.kernel
    def k():
        """Of none."""

    assert [(x.__name__, x.__doc__) for x in (Pair, f, k)] == [
        ("Pair", "Of two."),
        ("f", "Of one."),
        ("k", "Of none."),
    ]
    assert (f.module, k.module) == (wp.get_module("elsewhere"), wp.get_module(__name__))


def test_reloading_reaches_the_kernels_of_other_modules(device, load, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    text = "import weft as wp\n@wp.func\ndef value():\n    return {}\n"
    (tmp_path / "lowest.py").write_text(text.format("1.0"))
    (tmp_path / "middle.py").write_text(text.format("lowest.value() + 100.0") + "import lowest\n")
    user = load("""
        import middle
        @wp.kernel(module="unique")
        def k(out: wp.array[float]):
            out[0] = middle.value()
    """)
    try:
        assert results(user.k, 1) == [101]
        (tmp_path / "lowest.py").write_text("\n" + text.format("20.0"))
        importlib.reload(user.middle.lowest)
        assert results(user.k, 1) == [120]
    finally:
        del sys.modules["lowest"], sys.modules["middle"]


def test_a_kernel_that_is_defined_again_leaves_the_old_one_alone(device):
    made = []
    for amount in (1.0, 2.0):

        @wp.kernel
        def k(out: wp.array[float]):
            out[0] = wp.static(amount)  # noqa: B023

        made.append(k)
    assert [results(k, 1) for k in made] == [[1], [2]]


def test_force_load_builds_what_it_can_and_names_what_it_cannot(device, load):
    made = load(f"""
        @wp.kernel(module="{device} ahead")
        def broken(): missing()
        @wp.kernel(module="{device} ahead")
        def good(out: wp.array[float]): out[0] = 8125.0
    """)
    with pytest.raises(KeyError, match=r"made0.py:3:.*'missing'"):
        wp.force_load(device, [made.good.module])
    hits = wp.statistics()["cache_hits"]
    assert results(made.good, 1) == [8125]
    assert wp.statistics()["cache_hits"] == hits + 1


def test_an_overload_finds_the_kernel_whose_name_it_has_taken(load):
    made = load("@wp.kernel\ndef k(x: wp.Float): pass\ndef k(x: wp.float64): ...\n")
    assert [[each.name for each in types] for types in wp.overload(made.k).overloads] == [["float64"]]


def test_overloads_include_those_that_launches_made(cpu):
    @wp.kernel(module="unique")
    def k(x: wp.array[wp.Float]):
        x[0] = x[1]

    empty = k.module.get_module_hash()
    for dtype in wp.float32, wp.float64, wp.float32:
        wp.launch(k, 0, [wp.zeros(2, dtype)])
    assert k.module.get_module_hash() != empty
    assert [types[0].element.name for types in k.overloads] == ["float32", "float64"]


def test_a_hint_at_its_default_makes_no_new_kernel():
    def make(**hints):
        @wp.kernel(module="unique", **hints)
        def k(x: wp.array[wp.Float]):
            x[0] = x[1]

        return k

    plain = make()
    assert make(enable_cuda_smem_spilling=False) is plain and make(entry_point_abi="warp") is plain
    assert make(entry_point_abi="external_constant_params") is not plain
    with pytest.raises(ValueError, match="entry_point_abi"):
        make(entry_point_abi="other")


def test_misspelled_names_are_errors():
    wp.load_module(wp.utils)
    with pytest.raises(RuntimeError, match="module 'kernls' has no kernels"):
        wp.load_module("kernls")
    with pytest.raises(ValueError, match="no option 'fast_mth'"):
        wp.set_module_options({"fast_mth": True})


def test_a_bad_option_or_setting_is_refused_where_it_is_given():
    with pytest.raises(ValueError, match="cpu_ordered"):
        wp.set_module_options({"cpu_ordered": "yes"})
    with pytest.raises(TypeError, match="max_unroll"):
        wp.config.max_unroll = "4"
    with pytest.raises(AttributeError, match="no setting 'sys'"):
        wp.config.sys = None
    with pytest.raises(ValueError, match="as the stage"):
        wp.map(wp.sin, wp.ones(1), return_kernel=True).listing("c")


def test_max_unroll_defaults_from_the_configuration(monkeypatch):
    def body(out: wp.array[float]):
        for i in range(3):
            out[i] = 1.0

    for limit in (2, 3):
        monkeypatch.setattr(wp.config, "max_unroll", limit)
        assert ("loop" in wp.Kernel(body, module=f"unrolls {limit}").listing("lowered")) == (limit == 2)


def test_fast_math_and_block_dim(device):
    @wp.kernel(fast_math=True, launch_bounds=64)
    def k(out: wp.array[float], x: wp.array[float]):
        i = wp.tid()
        out[i] = wp.sin(x[i]) / wp.exp(x[i]) + float(wp.block_dim())

    x, out = random(70), wp.zeros(70)
    wp.launch(k, 70, [out, wp.array(x)], block_dim=64)
    np.testing.assert_allclose(out.numpy(), np.sin(x) / np.exp(x) + (64 if device.is_cuda else 1), atol=1e-4)


def test_a_unique_kernel_that_is_defined_again_is_the_same_kernel(device):
    def make(values, **options):
        @wp.kernel(module="unique", **options)
        def k(out: wp.array[float]):
            for i in range(wp.static(len(values))):
                out[i] = wp.static(values[i])

        return k

    first, second = make([1.0, 2.0]), make([1.0, 3.0])
    assert first.module.name != second.module.name
    assert make([1.0, 2.0]) is first and make([1.0, 3.0]) is second
    assert make([1.0, 2.0], enable_backward=False) is not first
    assert (results(first, 2), results(second, 2)) == ([1, 2], [1, 3])
    assert make([1.0, 2.0]) is first
    with pytest.raises(ValueError, match='needs module="unique"'):
        wp.kernel(module_options={"fast_math": True})


def test_a_generic_unique_kernel_is_shared_only_if_what_it_names_is_fixed(device):
    def make(amount):
        @wp.kernel(module="unique")
        def k(out: wp.array[Any]):
            out[0] = out.dtype(amount)

        return k

    def make_from(settings):
        @wp.kernel(module="unique")
        def k(out: wp.array[Any]):
            out[0] = settings.amount

        return k

    one, two = make(1.0), make(2.0)
    assert make(1.0) is one and make(2.0) is two and make(1) is not one
    assert results(one, 1) + results(two, 1) == [1, 2]
    settings = types.SimpleNamespace(amount=3.0)
    three = make_from(settings)
    assert results(three, 1) == [3]
    settings.amount = 4.0
    assert results(make_from(settings), 1) + results(three, 1) == [4, 3]


def test_a_unique_kernel_still_reads_names_at_its_first_launch(device):
    def make(early, late):
        amount = early

        @wp.kernel(module="unique")
        def k(out: wp.array[float]):
            out[0] = amount + helper()

        amount = late

        @wp.func
        def helper():
            return 10.0

        return k

    kernels = [make(0.0, 1.0), make(0.0, 2.0)]
    assert [results(k, 1) for k in kernels] == [[11], [12]]


@pytest.mark.parametrize(
    ("hints", "attribute"),
    [
        ({"launch_bounds": (64, 8)}, "MOST_REGISTERS(128) weft_main"),
        ({"launch_bounds": 1024, "cuda_max_registers": 80}, "MOST_REGISTERS(64) weft_main"),
        ({"cuda_max_registers": 1}, "MOST_REGISTERS(32) weft_main"),
        ({"launch_bounds": 64}, "void weft_main"),
        ({"launch_bounds": "many"}, "void weft_main"),
    ],
)
def test_hints_cap_the_registers(device, hints, attribute):
    @wp.kernel(**hints)
    def count(x: wp.array[int]):
        x[wp.tid()] = wp.tid()

    assert attribute in count.listing(arch=90)
    x = wp.zeros(2000, dtype=int)
    wp.launch(count, 2000, [x], block_dim=1024)
    assert x.numpy().tolist() == list(range(2000))
