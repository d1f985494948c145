"""The tutorial's own code fits its simulation, and prints what the page says."""

import re
from pathlib import Path

import numpy as np

PAGE = Path(__file__).resolve().parents[2] / "docs" / "tutorial.md"
TRUE_AIR = [0.3, 2.0]
FIRST_GUESS = [0.1, 0.0]


def numbers(line):
    return [float(word) for word in line.strip("[] ").split()]


def positions(air):
    """The tutorial's simulation, in NumPy."""
    v = np.random.default_rng(0).uniform((-5, 5), (5, 10), (1000, 2))
    x = np.zeros_like(v)
    for _ in range(50):
        flow = v - (air[1], 0)
        v = v + 0.04 * ((0, -9.81) - air[0] * np.linalg.norm(flow, axis=1, keepdims=True) * flow)
        x = x + 0.04 * v
    return x


def loss(air):
    return np.mean(np.sum((positions(air) - positions(TRUE_AIR)) ** 2, axis=1))


def test_the_tutorial_finds_the_drag_and_the_wind(real_device, run_python, tmp_path):
    program = "\n".join(re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL))
    assert 'wp.set_device("cpu")' in program
    (tmp_path / "tutorial.py").write_text(program.replace('"cpu"', f'"{real_device}"'))
    printed = [numbers(line) for line in run_python("tutorial.py").splitlines()]
    first_ball, gradient, fit, fit_in_graph = printed

    differences = [(loss(FIRST_GUESS + step) - loss(FIRST_GUESS - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(first_ball, positions(TRUE_AIR)[0], atol=0.01)
    np.testing.assert_allclose(gradient, differences, atol=0.1)
    assert fit == fit_in_graph == TRUE_AIR
    assert printed == [numbers(shown) for shown in re.findall(r"^print\(.*\)  # (.*)", program, re.MULTILINE)]
