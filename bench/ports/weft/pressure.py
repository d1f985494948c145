"""The projection of a flow, by Jacobi sweeps inside a border of zero pressure."""

from workloads import SWEEPS

from .common import graphed, wp


@wp.kernel
def diverge(u: wp.array2d[float], v: wp.array2d[float], source: wp.array2d[float]):
    i, j = wp.tid()
    source[i + 1, j + 1] = u[i + 2, j + 1] - u[i + 1, j + 1] + v[i + 1, j + 2] - v[i + 1, j + 1]


@wp.kernel
def relax(p: wp.array2d[float], source: wp.array2d[float], out: wp.array2d[float]):
    i, j = wp.tid()
    around = p[i, j + 1] + p[i + 2, j + 1] + p[i + 1, j] + p[i + 1, j + 2]
    out[i + 1, j + 1] = 0.25 * (around - source[i + 1, j + 1])


@wp.kernel
def project(u: wp.array2d[float], v: wp.array2d[float], p: wp.array2d[float], out: wp.array2d[wp.vec2]):
    i, j = wp.tid()
    here = p[i + 1, j + 1]
    out[i, j] = wp.vec2(u[i + 1, j + 1] - here + p[i, j + 1], v[i + 1, j + 1] - here + p[i + 1, j])


def pressure(u, v):
    u, v = wp.array(u, dtype=float), wp.array(v, dtype=float)
    source, p, q = (wp.zeros_like(u) for _ in range(3))
    out = wp.zeros((u.shape[0] - 2, u.shape[1] - 2), dtype=wp.vec2)

    def solve():
        p.zero_()
        wp.launch(diverge, out.shape, [u, v, source])
        for _ in range(SWEEPS // 2):
            wp.launch(relax, out.shape, [p, source, q])
            wp.launch(relax, out.shape, [q, source, p])
        wp.launch(project, out.shape, [u, v, p, out])

    return graphed(solve), out.numpy
