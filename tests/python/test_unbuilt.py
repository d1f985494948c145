"""What Weft does not have fails when it is used, and leaves the rest of a program working."""

import pytest

import weft as wp

PROGRAM = """
from weft.fem import Sample

@wp.func
def first(t: wp.tile[float], u: wp.tile(dtype=float, shape=(2, 2))):
    return t[0]

@wp.func_grad(first)
def first_adjoint(t: wp.tile[float], u: wp.tile[float], seed: float):
    pass

@wp.struct
class Probe:
    sample: Sample

@wp.kernel
def probe(probes: wp.array[Probe]):
    pass

@wp.kernel
def tiled(out: wp.array[float]):
    out[0] = first(out, out)

@wp.kernel
def plain(out: wp.array[float]):
    out[0] = 3.0
"""


def test_only_the_definitions_that_need_it_fail(device, load):
    module, out = load(PROGRAM), wp.zeros(1)
    wp.launch(module.plain, 1, [out])
    assert out.numpy() == [3.0]
    with pytest.raises(RuntimeError, match=r"made0.py:\d+:\d+: .*'first' cannot be used: Weft has no tiles"):
        wp.launch(module.tiled, 1, [out])
    with pytest.raises(RuntimeError, match=r"'probe' cannot be used: 'Probe' .* no 'fem.Sample'"):
        wp.launch(module.probe, 1, [None])
    with pytest.raises(NotImplementedError, match="no finite elements"):
        module.Probe()


@pytest.mark.parametrize("name", ["jax_kernel", "from_paddle", "launch_tiled"])
def test_a_call_says_what_is_missing(name):
    with pytest.raises(NotImplementedError, match=r"^Weft (has no|cannot)"):
        getattr(wp, name)(None)
