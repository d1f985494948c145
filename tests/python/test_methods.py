"""Methods of structs, and `**` on a struct."""

import pytest

import weft as wp

PROGRAM = """
from typing import Any

@wp.struct
class Line:
    slope: float
    lift: float
    steps = 2
    area = "a line has none"

    @wp.func
    def __call__(self, x: float):
        return self.slope * x + self.lift

    @wp.func
    def twice(self, x: float):
        if self.steps > 1:
            return self(self(x))
        else:
            return wp.vec2(x)

@wp.func
def gap(lift: float, slope: float, scale: float = 1.0):
    return scale * (lift - slope)

@wp.kernel
def use(line: Any, out: wp.array[float]):
    out[0], out[1], out[2] = line(3.0), line.twice(3.0), gap(**line, scale=10.0)

@wp.kernel
def refused(line: Line):
    line.area()

@wp.kernel
def spread_number(x: float):
    gap(**x)
"""


def test_a_struct_chooses_its_methods(load, device):
    module, out = load(PROGRAM), wp.zeros(3)
    line = module.Line()
    line.slope, line.lift = 2.0, 1.0
    wp.launch(module.use, 1, [line, out])
    assert out.numpy().tolist() == [7, 15, -10]
    with pytest.raises(TypeError, match=r"made0.py:\d+:\d+: this Line has no 'area': a line has none"):
        wp.launch(module.refused, 1, [line])
    with pytest.raises(TypeError, match=r"expected a struct after \*\*, but found float32"):
        wp.launch(module.spread_number, 1, [1.0])
