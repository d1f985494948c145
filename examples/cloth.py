"""An inverse problem: which wind blew a curtain into the shape that was seen?

Gradient descent through the whole simulation finds it. The picture has the curtain in the first guess, in the
wind that was found, and as it was seen.
"""

import numpy as np
from common import at_least, options_parser, progress, save_picture
from raycast import grid_triangles, render

import weft as wp

TRUE_WIND = (1.0, 1.8)  # along x and z
GRAVITY = wp.vec3(0.0, -9.81, 0.0)
SOUND = 8.0  # the speed of waves along a thread, which limits the time step
FRICTION = 0.12
SECONDS = 1.0


@wp.kernel
def accelerate(
    x: wp.array2d[wp.vec3], v: wp.array2d[wp.vec3], wind: wp.array[wp.vec2], a: wp.array2d[wp.vec3]
):
    row, j = wp.tid()
    i = row + 1  # the top row is fixed
    last = x.shape[0] - 1
    spacing = 1.0 / float(last)

    # Springs to the eight neighbours. Like threads they only pull, and the diagonal ones are soft.
    pull = wp.vec3()
    for k in range(9):
        di, dj = k // 3 - 1, k % 3 - 1
        if k != 4 and i + di <= last and j + dj >= 0 and j + dj <= last:
            spring = x[i + di, j + dj] - x[i, j]
            rest = spacing * wp.sqrt(float(di * di + dj * dj))
            pull += wp.where(di * dj == 0, 1.0, 0.1) * wp.max(1.0 - rest / wp.length(spring), 0.0) * spring
            # Without friction the cloth rattles chaotically, and its gradient explodes.
            pull += FRICTION * spacing / SOUND * (v[i + di, j + dj] - v[i, j])

    # Air drags the cloth, and more so along its normal.
    down = x[wp.min(i + 1, last), j] - x[i - 1, j]
    across = x[i, wp.min(j + 1, last)] - x[i, wp.max(j - 1, 0)]
    normal = wp.normalize(wp.cross(down, across))
    slip = wp.vec3(wind[0].x, 0.0, wind[0].y) - v[i, j]
    air = 0.5 * wp.dot(normal, slip) * normal + 2.5 * slip
    a[i, j] = GRAVITY + air + pull * (SOUND / spacing) ** 2.0


@wp.kernel
def move(a: wp.array2d[wp.vec3], dt: float, v: wp.array2d[wp.vec3], x: wp.array2d[wp.vec3]):
    i, j = wp.tid()
    v[i, j] += a[i, j] * dt
    x[i, j] += v[i, j] * dt


@wp.kernel
def compare(x: wp.array2d[wp.vec3], seen: wp.array2d[wp.vec3], loss: wp.array[float]):
    i, j = wp.tid()
    loss[0] += wp.length_sq(x[i, j] - seen[i, j]) / float(x.shape[0] * x.shape[1])


def simulate(n, wind):
    """Each step overwrites `x`, `v` and `a`. A tape saves what the gradient needs of them."""
    down, along = np.mgrid[0 : 1 : n * 1j, 0 : 1 : n * 1j]
    pleated = np.stack([0.8 * (along - 0.5), 0.5 - down, 0.045 * np.cos(6 * np.pi * along)], axis=2)
    x = wp.array(pleated, dtype=wp.vec3, requires_grad=True)
    v, a = (wp.zeros((n, n), dtype=wp.vec3, requires_grad=True) for _ in range(2))
    steps = int(2 * SECONDS * SOUND * n)
    for _ in range(steps):
        wp.launch(accelerate, (n - 1, n), [x, v, wind, a])
        wp.launch(move, (n, n), [a, SECONDS / steps, v, x])
    return x


def draw(x):
    mesh = wp.Mesh(
        wp.array(x.numpy().reshape(-1, 3) - [0.1, -0.05, 0.2], dtype=wp.vec3), grid_triangles(*x.shape)
    )
    return render(mesh, (-0.7, 0.6, 2.3), -0.6, 10 * len(x), range(2 * len(x)))


def main():
    parser = options_parser(__doc__, 32, "particles along a side")
    parser.add_argument("--iterations", type=at_least(1), default=40, help="steps of gradient descent")
    options = parser.parse_args()
    with wp.ScopedDevice(options.device):
        n = options.size
        seen = simulate(n, wp.array([TRUE_WIND], dtype=wp.vec2))
        wind = wp.zeros(1, dtype=wp.vec2, requires_grad=True)
        loss = wp.zeros(1, requires_grad=True)
        first = simulate(n, wind)
        adam = wp.optim.Adam([wind], lr=0.2, betas=(0.7, 0.99))

        def status():
            return f"loss {loss.numpy()[0]:.2e}  wind " + " ".join(f"{w:.3f}" for w in wind.numpy()[0])

        for _ in progress(options.iterations, status):
            loss.zero_()
            with wp.Tape() as tape:
                x = simulate(n, wind)
                wp.launch(compare, (n, n), [x, seen, loss])
            tape.backward(loss)
            adam.step([wind.grad])
            tape.zero()
        print("the true wind is", *TRUE_WIND)
        save_picture(options.out, np.hstack([draw(first), draw(simulate(n, wind)), draw(seen)]))


if __name__ == "__main__":
    main()
