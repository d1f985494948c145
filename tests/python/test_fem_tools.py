"""Cached definitions, temporaries, meshes on grids, and the mappers of degrees of freedom."""

from __future__ import annotations

import collections
import itertools

import numpy as np
import pytest

import weft as wp
from weft import fem
from weft.fem import cache, utils

# ---- Cached definitions


def scaling_kernel(factor, scalar=wp.float32, options=None):
    @cache.dynamic_struct(suffix=None)
    class Pair:
        x: wp.array[scalar]

    @cache.dynamic_func(suffix=factor, allow_overloads=True)
    def scaled(x: scalar):
        return x * type(x)(factor)

    @cache.dynamic_kernel(suffix=factor, kernel_options=options, allow_overloads=True)
    def scale(pair: Pair):
        pair.x[wp.tid()] = scaled(pair.x[wp.tid()])

    return scale, Pair


def test_a_definition_is_made_once_for_a_key(device):
    assert scaling_kernel(2) == scaling_kernel(2)
    assert scaling_kernel(2, options={"fast_math": True})[0] is not scaling_kernel(2)[0]
    for factor, scalar in [(2, wp.float32), (3, wp.float32), (2, wp.float64)]:
        kernel, Pair = scaling_kernel(factor, scalar)
        pair = Pair()
        pair.x = wp.ones(2, dtype=scalar)
        wp.launch(kernel, 2, [pair])
        assert pair.x.numpy().tolist() == [factor, factor]
    with pytest.raises(NotImplementedError, match="code_transformers"):
        cache.dynamic_func(0, code_transformers=[object()])


# ---- Temporaries


@wp.kernel
def square(x: wp.array[float], y: wp.array[float]):
    y[wp.tid()] = x[wp.tid()] * x[wp.tid()]


def fourth_power(x, y, store):
    between = fem.borrow_temporary_like(x, store)
    wp.launch(square, len(x), [x, between])
    wp.launch(square, len(x), [between, y])
    between.release()


def test_a_tape_and_a_graph_keep_their_temporaries(device):
    store = fem.TemporaryStore()
    x, y = wp.array([2.0], dtype=float, requires_grad=True), wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        fourth_power(x, y, store)
    with wp.ScopedCapture() as capture:
        fourth_power(x, y, store)
    later = [store.borrow(1, float).detach() for _ in range(4)]
    for each in later:
        each.fill_(7.0)
    tape.backward(y)
    assert x.grad.numpy()[0] == 32
    x.fill_(3.0)
    wp.capture_launch(capture.graph)
    assert y.numpy()[0] == 81
    assert [each.numpy()[0] for each in later] == [7] * 4


def test_a_temporary_has_what_was_asked_for(device):
    made = fem.borrow_temporary(None, (2, 3), wp.vec2, requires_grad=True)
    assert isinstance(made, fem.Temporary)
    assert (made.shape, made.dtype, made.device) == ((2, 3), wp.vec2, device)
    assert not made.grad.numpy().any()
    with pytest.raises(TypeError, match="TemporaryStore"):
        fem.borrow_temporary(3, 3, float)


# ---- Meshes on grids


def vertices(*resolution):
    return np.array(list(np.ndindex(*(n + 1 for n in resolution))))


def test_simplices_fill_the_grid_and_share_their_faces():
    for resolution, cells, boundary in [
        ((3, 2), utils.grid_to_tris(3, 2), 10),
        ((3, 2, 4), utils.grid_to_tets(3, 2, 4), 104),
    ]:
        corners = vertices(*resolution)[cells]
        volumes = np.linalg.det(corners[:, 1:] - corners[:, :1])
        assert (volumes.min() > 0) or len(resolution) == 3
        assert np.abs(volumes).sum() == pytest.approx(
            np.prod(resolution) * (2 if len(resolution) == 2 else 6)
        )
        faces = [face for cell in cells for face in itertools.combinations(sorted(cell), len(resolution))]
        uses = collections.Counter(collections.Counter(faces).values())
        assert (set(uses), uses[1]) == ({1, 2}, boundary)


def test_quadrilaterals_and_hexahedra():
    ring = [(0, 0), (1, 0), (1, 1), (0, 1)]
    expected = np.array(list(np.ndindex(3, 2)))[:, None] + ring
    np.testing.assert_array_equal(vertices(3, 2)[utils.grid_to_quads(3, 2)], expected)
    expected = np.array(list(np.ndindex(3, 2, 4)))[:, None] + [(*xy, z) for z in (0, 1) for xy in ring]
    np.testing.assert_array_equal(vertices(3, 2, 4)[utils.grid_to_hexes(3, 2, 4)], expected)
    assert utils.grid_to_hexes(2, 0, 2).shape == (0, 8)
    with pytest.raises(ValueError, match="negative"):
        utils.grid_to_quads(-1, 2)


# ---- Mappers


def pair(n, i, j, sign=1):
    made = np.zeros((n, n))
    made[i, j], made[j, i] = 1, sign
    return made


SHEARS = {2: [pair(2, 0, 1)], 3: [pair(3, 1, 2), pair(3, 0, 2), pair(3, 0, 1)]}
DIAGONALS = {2: [[1, 1], [1, -1]], 3: [[1, 1, 1], [1, -1, 0], [-1, -1, 2]]}


def basis_of(kind, n):
    if kind == "skew":
        return [pair(n, i, j, -1) for i, j in ([(1, 0)] if n == 2 else [(2, 1), (0, 2), (1, 0)])]
    diagonals = np.eye(n) if kind == "VOIGT" else DIAGONALS[n]
    return [np.diag(d) * np.sqrt(2) / np.linalg.norm(d) for d in diagonals] + SHEARS[n]


@pytest.mark.parametrize("kind", ["VOIGT", "DB16", "skew"])
@pytest.mark.parametrize("dtype", [wp.mat22, wp.mat33, wp.mat22d, wp.mat33d])
def test_a_mapper_uses_its_orthonormal_basis(device, kind, dtype):
    if kind == "skew":
        mapper = fem.SkewSymmetricTensorMapper(dtype)
    else:
        mapper = fem.SymmetricTensorMapper(dtype, fem.SymmetricTensorMapper.Mapping[kind])

    @cache.dynamic_kernel(suffix=(kind, dtype))
    def round_trip(values: wp.array[dtype], dofs: wp.array[mapper.dof_dtype]):
        dofs[0] = mapper.value_to_dof(values[0])
        values[0] = mapper.dof_to_value(dofs[0])

    basis = np.array(basis_of(kind, dtype._shape_[0]))
    value = np.random.default_rng(0).normal(size=dtype._shape_)
    expected = np.tensordot(basis, value) / 2
    values, dofs = wp.array([value], dtype=dtype), wp.zeros(1, dtype=mapper.dof_dtype)
    wp.launch(round_trip, 1, [values, dofs])
    in_python = mapper.value_to_dof(dtype(value))
    tolerance = 1e-14 if dtype._wp_scalar_type_ is wp.float64 else 1e-6
    assert len(basis) == mapper.DOF_SIZE
    for dof in (dofs.numpy()[0], np.array(in_python, float)):
        np.testing.assert_allclose(dof, expected, atol=tolerance, rtol=0)
    for back in (values.numpy()[0], np.reshape(mapper.dof_to_value(in_python), dtype._shape_)):
        np.testing.assert_allclose(back, np.tensordot(expected, basis, 1), atol=tolerance, rtol=0)


def test_the_identity_mapper_and_bad_types():
    mapper = fem.dof_mappers.IdentityMapper(wp.mat22)
    assert (mapper.DOF_SIZE, mapper.dof_dtype, mapper.value_to_dof(3.0)) == (4, wp.mat22, 3.0)
    for dtype in (wp.mat44, wp.vec3, float):
        with pytest.raises(ValueError, match="2 x 2 or 3 x 3"):
            fem.SymmetricTensorMapper(dtype)
