"""Shape optimization: of all bars with one area of cross-section, which is the hardest to twist?

Saint-Venant knew the answer: a round one. A tape gives the gradient by a mesh's vertices, through the
assembly and the solve of Prandtl's stress function. The picture has that function at three stages.
"""

import numpy as np
from common import at_least, options_parser, progress, ramp, save_picture

import weft as wp
from weft import fem
from weft.optim.linear import cg, preconditioner

PIXELS, SPACING = 320, 0.01


@fem.integrand
def laplace(s: fem.Sample, u: fem.Field, v: fem.Field):
    return wp.dot(fem.grad(u, s), fem.grad(v, s))


@fem.integrand
def product(s: fem.Sample, u: fem.Field, v: fem.Field):
    return u(s) * v(s)


@fem.integrand
def twice(s: fem.Sample, v: fem.Field):
    return 2.0 * v(s)


@fem.integrand
def one(s: fem.Sample):
    return 1.0


@fem.integrand
def smoothness(s: fem.Sample, u: fem.Field, v: fem.Field):
    return wp.ddot(fem.grad(u, s), fem.grad(v, s)) + wp.dot(u(s), v(s))


@fem.integrand
def pixel(s: fem.Sample, domain: fem.Domain, u: fem.Field):
    place = wp.vec2d(wp.vec2i(s.qp_index % PIXELS, s.qp_index // PIXELS))
    x = place * wp.float64(SPACING) - wp.vec2d(1.6)
    nearest = fem.lookup(domain, x)
    return wp.where(wp.length(domain(nearest) - x) < 1e-4, 0.25 + 1.5 * u(nearest), 0.0)


@wp.kernel
def compare_with_disc(
    rigidity: wp.array[wp.float64], area: wp.array[wp.float64], score: wp.array[wp.float64]
):
    score[0] = rigidity[0] / area[0] ** 2.0 * wp.float64(wp.tau)


def flower(rings):
    """Triangles on rings and spokes around vertex 0."""
    spokes = 6 * rings
    ring, spoke = np.mgrid[: rings + 1, : spokes + 1].reshape(2, -1)
    vertex = np.where(ring == 0, 0, 1 + (ring - 1) * spokes + spoke % spokes)
    triangles = vertex[fem.utils.grid_to_tris(rings, spokes)]
    triangles = triangles[(triangles == 0).sum(axis=1) < 2]
    angle = 2 * np.pi * spoke / spokes
    radius = ring / rings * (1 + 0.2 * np.cos(2 * angle) + 0.3 * ring / rings * np.cos(5 * angle))
    positions = np.zeros((vertex.max() + 1, 2))
    positions[vertex] = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    positions = wp.array(positions, dtype=wp.vec2d, requires_grad=True)
    return fem.Trimesh2D(wp.array(triangles, dtype=int), positions)


def trial_and_test(space, domain):
    return {"u": fem.make_trial(space, domain=domain), "v": fem.make_test(space, domain=domain)}


class Bar:
    def __init__(self, mesh):
        self.mesh, self.cells = mesh, fem.Cells(mesh)
        space = fem.make_polynomial_space(mesh, degree=2)
        self.fields, self.stress = trial_and_test(space, self.cells), space.make_field()
        self.moves = trial_and_test(fem.make_polynomial_space(mesh, dtype=wp.vec2d), self.cells)
        on_boundary = trial_and_test(space, fem.BoundarySides(mesh))
        self.boundary = fem.integrate(product, fields=on_boundary, assembly="nodal")
        fem.normalize_dirichlet_projector(self.boundary)

    def score(self):
        """Its rigidity over that of a disc with its area. It solves -Δu = 2, with u = 0 on the boundary."""
        matrix = fem.integrate(laplace, fields=self.fields)
        load = fem.integrate(twice, fields={"v": self.fields["v"]})
        fem.project_linear_system(matrix, load, self.boundary, normalize_projector=False)
        self.stress.dof_values = wp.zeros_like(load, requires_grad=True)
        cg(matrix, load, self.stress.dof_values, tol=1e-6, maxiter=5000, M=preconditioner(matrix))
        rigidity, area, score = (wp.zeros(1, dtype=wp.float64, requires_grad=True) for _ in range(3))
        fem.integrate(twice, self.cells, fields={"v": self.stress}, output=rigidity)
        fem.integrate(one, self.cells, output=area)
        wp.launch(compare_with_disc, 1, [rigidity, area, score])
        return score

    def improve(self):
        """The gradient is smoothed, so that the inner vertices follow those of the boundary."""
        with wp.Tape() as tape:
            score = self.score()
        tape.backward(score)
        positions = self.mesh.positions
        step = wp.zeros(len(positions), dtype=wp.vec2d)
        cg(fem.integrate(smoothness, fields=self.moves), positions.grad, step, tol=1e-4, maxiter=5000)
        positions.assign(positions.numpy() + 0.5 * step.numpy())
        tape.zero()
        return score.numpy()[0]

    def draw(self):
        self.score()
        self.mesh.build_bvh()
        values = wp.zeros(PIXELS**2, dtype=wp.float64)
        fem.interpolate(pixel, dest=values, at=self.cells, dim=len(values), fields={"u": self.stress})
        return ramp(np.floor(16 * values.numpy().reshape(PIXELS, PIXELS)) / 16)


def main():
    parser = options_parser(__doc__, 16, "rings of triangles")
    parser.add_argument("--iterations", type=at_least(1), default=20, help="steps of gradient ascent")
    options = parser.parse_args()
    with wp.ScopedDevice(options.device):
        bar, scores = Bar(flower(options.size)), []
        frames = [bar.draw()]
        for iteration in progress(options.iterations, lambda: f"rigidity {scores[-1]:.4f} of a disc's"):
            scores.append(bar.improve())
            if iteration == options.iterations // 10:
                frames.append(bar.draw())
        bar.mesh.check_cells()
        save_picture(options.out, np.hstack([*frames, bar.draw()]))


if __name__ == "__main__":
    main()
