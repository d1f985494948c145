"""Times the adjoints of kernels that work in place, and so keep a log, against the same launch off a tape.

A time is the least of fifteen runs. The arrays are put back before each, outside the time.
"""

import numpy as np
from common import parse_options, seconds, wp


@wp.kernel
def cholesky(a: wp.array3d[float], size: int):
    t = wp.tid()
    for j in range(size):
        pivot = a[t, j, j]
        for k in range(j):
            pivot -= a[t, j, k] * a[t, j, k]
        root = wp.sqrt(pivot)
        a[t, j, j] = root
        for i in range(j + 1, size):
            rest = a[t, i, j]
            for k in range(j):
                rest -= a[t, i, k] * a[t, j, k]
            a[t, i, j] = rest / root


@wp.kernel
def walk(poses: wp.array2d[wp.transform], parents: wp.array[int], joints: wp.array2d[wp.transform]):
    t = wp.tid()
    poses[t, 0] = joints[t, 0]
    for j in range(1, parents.shape[0]):
        poses[t, j] = poses[t, parents[j]] * joints[t, j]


def least_milliseconds(prepare, work):
    times = []
    for _ in range(16):
        prepare()
        times.append(seconds(work))
    return 1e3 * min(times[1:])


def measure(name, kernel, start, others):
    result = wp.clone(start, requires_grad=True)
    tape = wp.Tape()

    def launch():
        wp.launch(kernel, len(start), [result, *others])

    def begin():
        tape.reset()
        result.assign(start)

    def record():
        with tape:
            launch()

    forward, taped = least_milliseconds(begin, launch), least_milliseconds(begin, record)
    backward = least_milliseconds(lambda: result.grad.fill_(1.0), tape.backward)
    ratios = f"on a tape {taped / forward:4.1f}x, adjoint {backward / forward:4.1f}x"
    print(f"{name:32} forward {forward:7.3f} ms, {ratios}")


def main():
    parse_options(__doc__)
    count = 65_536 if wp.get_device().is_cuda else 2_048
    rng = np.random.default_rng(0)
    for size in (8, 24):
        factor = rng.standard_normal((count, size, size), dtype=np.float32)
        definite = factor @ factor.transpose(0, 2, 1) + size * np.eye(size, dtype=np.float32)
        measure(f"{count:,} Cholesky, {size} x {size}", cholesky, wp.array(definite), [size])
    bodies = 40
    parents = wp.array([0] + [rng.integers(max(j - 4, 0), j) for j in range(1, bodies)], dtype=int)
    joints = rng.standard_normal((count, bodies, 7), dtype=np.float32)
    joints[..., 3:] /= np.linalg.norm(joints[..., 3:], axis=-1, keepdims=True)
    joints = wp.array(joints, dtype=wp.transform, requires_grad=True)
    measure(f"{count:,} trees of {bodies} bodies", walk, wp.zeros_like(joints), [parents, joints])


if __name__ == "__main__":
    main()
