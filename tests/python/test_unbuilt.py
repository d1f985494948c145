"""What Weft does not have fails when it is used, and leaves the rest of a program working."""

import pytest

import weft as wp

PROGRAM = """
from weft.render import OpenGLRenderer as Sample

@wp.func
def first(s: Sample):
    return s.weight

@wp.func_grad(first)
def first_adjoint(s: Sample, seed: float):
    pass

@wp.struct
class Probe:
    sample: Sample

@wp.kernel
def probe(probes: wp.array[Probe]):
    pass

@wp.kernel
def sampled(out: wp.array[float]):
    out[0] = first(out)

@wp.kernel
def plain(out: wp.array[float]):
    out[0] = 3.0
"""


def test_only_the_definitions_that_need_it_fail(device, load):
    module, out = load(PROGRAM), wp.zeros(1)
    wp.launch(module.plain, 1, [out])
    assert out.numpy() == [3.0]
    with pytest.raises(
        RuntimeError, match=r"made0.py:\d+:\d+: .*'first' cannot be used: .*OpenGLRenderer is not built"
    ):
        wp.launch(module.sampled, 1, [out])
    with pytest.raises(RuntimeError, match=r"'probe' cannot be used: 'Probe' .* OpenGLRenderer is not built"):
        wp.launch(module.probe, 1, [None])
    with pytest.raises(NotImplementedError, match=r"OpenGLRenderer is not built"):
        module.Probe()


@pytest.mark.parametrize("name", ["from_paddle"])
def test_a_call_says_what_is_missing(name):
    with pytest.raises(NotImplementedError, match=r"^Weft (has no|cannot)"):
        getattr(wp, name)(None)
