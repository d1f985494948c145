"""One kernel file from C and from Python."""

import importlib
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import central_differences
from test_builtins import rotation, turn

import weft as wp

ROOT = Path(__file__).parents[2]
INERTIA = np.array([[2, 0.5, 0], [0.5, 3, 0], [0, 0, 1]])


def model(start, anchors):
    """tests/kernels/scene.py in NumPy."""
    p = start.copy()
    for k in range(50):
        pull = np.roll(anchors, -k, axis=0) - p
        length = np.sqrt(np.sum(pull**2, axis=1, keepdims=True) + 1 / 50)
        p += (length >= 0.5) * pull @ np.linalg.inv(INERTIA).T * 1.5 / 32 / length
    end = p + [
        rotation(turn(np.array([1, 2, 2]) / 3, x)) @ point for x, point in zip(p[:, 0], start, strict=True)
    ]
    return np.sum(np.tanh(end[:, 0]) * end[:, 1] + np.exp(-(end[:, 2] ** 2)))


def test_c_and_python_agree_with_each_other_and_with_finite_differences(device, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "kernels")
    scene = importlib.import_module("scene")
    points = (np.arange(126) * 37 % 64 / 32 - 1).reshape(2, 21, 3)
    start, anchors = (wp.array(p, dtype=wp.vec3, requires_grad=True) for p in points)
    end, loss = wp.zeros_like(start), wp.zeros(1, requires_grad=True)
    material = scene.Material()
    material.stiffness, material.inertia, material.anchors = 1.5, INERTIA, anchors
    with wp.Tape() as tape:
        wp.launch(scene.relax, 21, [start, material, 50, end])
        wp.launch(scene.energy, 21, [end, loss])
    tape.backward(loss)

    assert loss.numpy()[0] == pytest.approx(model(*points), rel=1e-5)
    expected = central_differences(lambda both: model(*both), points)
    np.testing.assert_allclose([start.grad.numpy(), anchors.grad.numpy()], expected, rtol=1e-3, atol=1e-5)

    program = Path(wp._core.__file__).parents[2] / "tests" / "print_gradients"
    printed = subprocess.run([program, str(device)], capture_output=True, text=True, check=True).stdout
    from_c = np.array(printed.split(), np.float32).reshape(3, 21, 3)
    np.testing.assert_array_equal(from_c[:2], [end.numpy(), start.grad.numpy()])
    np.testing.assert_allclose(from_c[2], anchors.grad.numpy(), atol=1e-6)  # atomic sums have no fixed order


def test_the_python_example(run_python):
    losses = [float(line.split()[-1]) for line in run_python(ROOT / "examples" / "pendulum.py").splitlines()]
    assert losses[-1] < 1e-4 * losses[0]
