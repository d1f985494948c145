"""Finds the shape of a hanging chain of springs by Newton's method, with no Hessian matrix.

Conjugate gradients solve each Newton step, and need only the tape's Hessian-vector products.
"""

import argparse

import numpy as np

import weft as wp

real = wp.float64


@wp.func
def joint(points: wp.array[wp.vec2d], i: int):
    """The chain's ends are fixed at (0, 0) and (1, 0)."""
    if i < 0 or i == len(points):
        return wp.vec2d(real(wp.where(i < 0, 0, 1)), real(0))
    return points[i]


@wp.kernel
def add_energy(points: wp.array[wp.vec2d], energy: wp.array[real]):
    i = wp.tid()
    rest = real(1) / real(len(points) + 1)
    a, b = joint(points, i - 1), joint(points, i)
    strain = wp.length(b - a) / rest - 1.0
    energy[0] += rest * (10.0 * strain * strain + 9.81 * (a.y + b.y) / 2.0)


def record(shape):
    points = wp.array(shape, dtype=wp.vec2d, requires_grad=True)
    energy = wp.zeros(1, dtype=real, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(add_energy, len(points) + 1, [points, energy])
    return tape, points, energy


def newton_step(tape, points, energy, gradient):
    """Solves H step = -gradient roughly, and stops where the energy does not curve upward."""
    step, residual, direction = np.zeros_like(gradient), -gradient, -gradient
    for _ in range(2 * gradient.size):
        product = tape.hvp(energy, {points: wp.array(direction, dtype=wp.vec2d)})[points].numpy()
        curvature, size = np.vdot(direction, product), np.vdot(residual, residual)
        if curvature <= 0:
            return step if step.any() else direction
        step = step + size / curvature * direction
        residual = residual - size / curvature * product
        if np.linalg.norm(residual) < 1e-3 * np.linalg.norm(gradient):
            break
        direction = residual + np.vdot(residual, residual) / size * direction
    return step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--springs", type=int, default=100)
    parser.add_argument("--device")
    options = parser.parse_args()
    if options.springs < 2:
        parser.error("a chain needs at least two springs")
    with wp.ScopedDevice(options.device):
        along = np.linspace(0, 1, options.springs + 1)[1:-1]
        shape = np.stack([along, -0.5 * np.minimum(along, 1 - along)], axis=1)
        for iteration in range(50):
            tape, points, energy = record(shape)
            tape.backward(energy)
            gradient, level = points.grad.numpy(), energy.numpy()[0]
            force = np.linalg.norm(gradient)
            print(f"{iteration:2}  energy {level:.9f}  force {force:.1e}  sag {-shape[:, 1].min():.6f}")
            if force < 1e-7:
                break
            step = newton_step(tape, points, energy, gradient)
            while record(shape + step)[2].numpy()[0] > level + 1e-12:
                step /= 2
            shape = shape + step


if __name__ == "__main__":
    main()
