"""Times the steps of finite elements, each on two meshes of which one has ten times the cells.

On Weft it also finds the peak memory of each, with its mesh and spaces.
"""

import importlib
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from common import best_milliseconds, parse_options, peak_bytes, wp

fem = importlib.import_module(f"{wp.__name__}.fem")
fem_utils = importlib.import_module(f"{wp.__name__}.fem.utils")

Work = Callable[[], object]
Counts = tuple[int, int, int]


@fem.integrand
def diffusion(s: fem.Sample, u: fem.Field, v: fem.Field):
    return wp.dot(fem.grad(u, s), fem.grad(v, s))


@fem.integrand
def elasticity(s: fem.Sample, u: fem.Field, v: fem.Field):
    return 2.0 * wp.ddot(fem.D(u, s), fem.D(v, s)) + fem.div(u, s) * fem.div(v, s)


@fem.integrand(kernel_options={"enable_backward": True})
def energy(s: fem.Sample, u: fem.Field):
    return wp.length_sq(fem.grad(u, s))


@fem.integrand
def upstream(s: fem.Sample, domain: fem.Domain, u: fem.Field):
    return u(fem.lookup(domain, domain(s) - wp.vec3(0.3), s))


def grid(counts: Counts) -> object:
    return fem.Grid3D(wp.vec3i(*counts), bounds_hi=wp.vec3(*counts))


def tetrahedra(counts: Counts) -> tuple[wp.array, wp.array]:
    positions = np.indices([n + 1 for n in counts]).reshape(3, -1).T
    cells = wp.array(fem_utils.grid_to_tets(*counts), dtype=int)
    return cells, wp.array(positions, dtype=wp.vec3, requires_grad=True)


def random_field(space: object) -> object:
    field = space.make_field()
    field.dof_values.assign(np.random.default_rng(0).random(field.dof_values.numpy().shape, np.float32))
    return field


def assembly(form: object, space: object) -> Work:
    return partial(fem.integrate, form, fields={"u": fem.make_trial(space), "v": fem.make_test(space)})


def mesh_and_space(counts: Counts) -> Work:
    arrays = tetrahedra(counts)
    return lambda: fem.make_test(fem.make_polynomial_space(fem.Tetmesh(*arrays), degree=2))


def new_matrix(counts: Counts) -> Work:
    return assembly(diffusion, fem.make_polynomial_space(fem.Tetmesh(*tetrahedra(counts)), degree=2))


def quadratic_matrix_again(counts: Counts) -> Work:
    work = assembly(diffusion, fem.make_polynomial_space(grid(counts), degree=2))
    return partial(work, output=work())


def elastic_matrix_again(counts: Counts) -> Work:
    work = assembly(elasticity, fem.make_polynomial_space(grid(counts), dtype=wp.vec3))
    return partial(work, output=work())


def residual(counts: Counts) -> Work:
    space = fem.make_polynomial_space(grid(counts), dtype=wp.vec3)
    fields = {"u": random_field(space), "v": fem.make_test(space)}
    return partial(fem.integrate, elasticity, fields=fields, output=space.make_field().dof_values)


def advection(counts: Counts) -> Work:
    space = fem.make_polynomial_space(fem.Tetmesh(*tetrahedra(counts), build_bvh=True))
    dest = fem.make_restriction(space.make_field())
    return partial(fem.interpolate, upstream, dest=dest, fields={"u": random_field(space)}, reduction="first")


def shape_gradient(counts: Counts) -> Work:
    mesh = fem.Tetmesh(*tetrahedra(counts))
    fields = {"u": random_field(fem.make_polynomial_space(mesh, degree=2))}
    total = wp.zeros(1, requires_grad=True)

    def work() -> None:
        with wp.Tape() as tape:
            fem.integrate(energy, fem.Cells(mesh), fields=fields, output=total)
        tape.backward(total)

    return work


STEPS = (
    mesh_and_space,
    new_matrix,
    quadratic_matrix_again,
    elastic_matrix_again,
    residual,
    advection,
    shape_gradient,
)


def prepare_and_run(step: Callable[[Counts], Work], counts: Counts) -> None:
    step(counts)()


def report(name: str, unit: str, small: float, large: float) -> None:
    print(f"{name:26}{small:10.3f} {unit:3}{large:10.3f} {unit:3}{large / small:7.1f}", flush=True)


def main() -> None:
    def add_options(add: Callable[..., object]) -> None:
        add("--step", choices=[step.__name__ for step in STEPS], help="default: all")
        add("--size", type=int, default=16, help="cubes along a side of the smaller mesh")
        add("--runs", type=int, default=4)
        add("--cpu-time", action="store_true", help="of all threads, in place of the time that passes")

    options = parse_options(__doc__, add_options)
    clock, n = time.process_time if options.cpu_time else time.perf_counter, options.size
    sizes = (n, n, n), (10 * n, n, n)
    print(f"{wp.__name__ + ' on ' + options.device:26}{'small':>10}{'large':>14}{'ratio':>11}")
    for step in STEPS:
        if options.step not in (None, step.__name__):
            continue
        report(step.__name__, "ms", *(best_milliseconds(step(size), options.runs, clock) for size in sizes))
        if wp.__name__ == "weft":
            report("", "MiB", *(peak_bytes(partial(prepare_and_run, step, size)) / 2**20 for size in sizes))


if __name__ == "__main__":
    main()
