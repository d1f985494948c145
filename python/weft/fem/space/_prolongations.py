"""The prolongations of periodic and of hanging nodes.

Both list *constraints*: each gives a *target* node a weighted sum of the values of its *sources*.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._errors import NotBuiltError
from weft._geometry.trees import Bvh
from weft.fem._indices import Selection, index_array
from weft.fem._types import is_inside
from weft.fem._views import method, run, wp
from weft.fem.geometry._tree import as_vec3
from weft.fem.space._basis import BasisSpace, ShapeBasisSpace
from weft.fem.space._constrained import ConstrainedBasisSpace
from weft.fem.space._sparse import UNSET, gather, picking_matrix, triplets, unset_indices
from weft.fem.space._topology import ShapeTopology
from weft.sparse import BsrMatrix, bsr_from_triplets

# How far the weights from two constraints on one node may differ, by rounding.
_DISAGREEMENT = 1.0e-3
# Of the diagonal of the nodes' box: the default tolerance, and more than float32 rounds within that box.
_NEARNESS = 1.0e-6

# ---- Eliminating the targets


def _choose_constraints(targets: Any, chosen: Any) -> None:
    i = wp.tid()
    if targets[i] >= 0:
        wp.atomic_min(chosen, targets[i], i)


def _split_nodes(chosen: Any, selves: Any, keys: Any) -> None:
    """An independent node gets no constraint, itself, and the key 0."""
    node = wp.tid()
    is_free = chosen[node] == UNSET
    chosen[node], selves[node], keys[node] = (
        wp.where(is_free, -1, chosen[node]),
        wp.where(is_free, node, -1),
        int(is_free) - 1,
    )


def _eliminate(targets: array, sources: BsrMatrix, advice: str) -> tuple[BsrMatrix, array]:
    """The prolongation and its anchors. `sources` has a row for each target; -1 stands for no constraint."""
    count, scalar, device = sources.ncol, sources.scalar_type, sources.device
    chosen, selves, keys = (
        unset_indices(count, device),
        index_array(count, device),
        index_array(count, device),
    )
    run(_choose_constraints, len(targets), targets, chosen, device=device)
    run(_split_nodes, count, chosen, selves, keys, device=device)
    independent = Selection()
    independent.select(keys)

    # Squaring the substitution doubles the length of the chains of constraints that it has followed.
    substitution = picking_matrix(chosen, len(targets), scalar) @ sources + picking_matrix(
        selves, count, scalar
    )
    for _ in range(count.bit_length() + 1):
        rows, columns, weights = triplets(substitution)
        columns = gather(independent.ranks, columns)
        if columns.numpy().min(initial=0) >= 0:
            break
        substitution = substitution @ substitution
    else:
        raise ValueError(f"the constraints are cyclic: {advice}")
    prolongation = bsr_from_triplets(count, len(independent), rows, columns, weights)
    residual = (sources - picking_matrix(targets, count, scalar)) @ prolongation
    if np.abs(triplets(residual)[2].numpy()).max(initial=0) > _DISAGREEMENT:
        raise ValueError(f"the constraints on a node are inconsistent: {advice}")
    return prolongation, independent.items


# ---- Periodic nodes


def _mark_environments(cells: Any, topology: Any, environments: Any) -> None:
    cell, k = wp.tid()
    if topology.node(cell, k) >= 0:
        environments[topology.node(cell, k)] = cells.environment(cell)


def _narrow_positions(positions: Any, origin: Any, points: Any) -> None:
    points[wp.tid()] = as_vec3(positions[wp.tid()] - origin)


def _find_partners(
    tree: Any,
    origin: Any,
    reach: float,
    tolerance: Any,
    positions: Any,
    environments: Any,
    translations: Any,
    targets: Any,
    partners: Any,
) -> None:
    node, t = wp.tid()
    wanted, best, least = positions[node] - translations[t], int(-1), tolerance
    middle = as_vec3(wanted - origin)
    for other in wp.bvh_query_aabb(tree, middle - wp.vec3(reach), middle + wp.vec3(reach)):
        distance = wp.length(positions[other] - wanted)
        is_nearer = distance < least or (distance == least and (best < 0 or other < best))
        if is_nearer and environments[node] != UNSET and environments[other] == environments[node]:
            best, least = other, distance
    targets[node, t], partners[node, t] = wp.where(best < 0, -1, node), best


def _checked_translations(translations: Sequence[Any], dimension: int) -> Any:
    rows = [[float(x) for x in translation] for translation in translations]
    if not 1 <= len(rows) <= 3 or any(len(row) != dimension for row in rows):
        raise ValueError(f"expected one to three translations of {dimension} components, but found {rows}")
    if not np.isfinite(rows).all() or not np.any(rows, axis=1).all():
        raise ValueError(f"expected finite and nonzero translations, but found {rows}")
    return np.array(rows)


def periodic_prolongation(
    basis: BasisSpace, translations: Sequence[Any], tolerance: float | None = None
) -> BsrMatrix:
    """Gives each node at x the value of any at x - T in its environment, for each translation T.

    `tolerance` is the distance within which nodes match, by default a millionth of their box's diagonal.
    The other nodes stay independent, in their order. The result is for `make_constrained_basis_space`.
    """
    geometry, topology, scalar = basis.geometry, basis.topology, basis.geometry.scalar_type
    shifts, positions = _checked_translations(translations, geometry.dimension), basis.node_positions()
    count, device = len(positions), positions.device
    x = positions.numpy() if count else np.zeros((1, geometry.dimension))
    origin, diagonal = positions.dtype(*x.min(axis=0).tolist()), float(np.linalg.norm(np.ptp(x, axis=0)))
    if tolerance is None:  # far from the origin, positions are rounded by more than that millionth
        tolerance = max(_NEARNESS * diagonal, 2 * float(np.spacing(np.abs(x).max())))
    if not 0 < tolerance < np.linalg.norm(shifts, axis=1).min() / 2:
        raise ValueError(
            f"expected a tolerance above 0 and below half of each translation, but found {tolerance}"
        )

    environments, points = unset_indices(count, device), _core.empty(count, dtype=wp.vec3, device=device)
    cells, nodes = geometry.cell_arg_value(device), topology.topo_arg_value(device)
    dim = geometry.cell_count(), topology.MAX_NODES_PER_ELEMENT
    run(_mark_environments, dim, cells, nodes, environments, device=device, records=False)
    run(_narrow_positions, count, positions, origin, points, device=device, records=False)
    tree, (targets, partners) = (
        Bvh(points, points),
        (index_array((count, len(shifts)), device) for _ in range(2)),
    )
    search = wp.uint64(tree.id), origin, tolerance + _NEARNESS * diagonal, scalar(tolerance)
    arguments = (
        positions,
        environments,
        array(shifts, dtype=positions.dtype, device=device),
        targets,
        partners,
    )
    run(_find_partners, targets.shape, *search, *arguments, device=device, records=False)
    sources = picking_matrix(partners.flatten(), count, scalar)
    return _eliminate(targets.flatten(), sources, "the translations do not tile space with this geometry")[0]


# ---- Hanging nodes. A side is a part of a face of its *coarse* cell, and a whole face of its fine one.


@method
def _is_part_of_face(sides: Any, side: int, which: int) -> Any:
    axes = sides.topology.frame(sides.cells.reference, side, which)[1]
    return wp.length(axes[:, 0]) < 0.75


@method
def _on_side(sides: Any, basis: Any, side: int, k: int) -> Any:
    """Which of a side's cells is the coarse one, and the sample at the node k of the other."""
    coarse = int(_is_part_of_face(sides, side, 1))
    on_fine = basis.node_sample(sides.cells, sides.cell_of(side, 1 - coarse), k, False)
    return coarse, sides.from_cell(side, 1 - coarse, on_fine)


def _key_hanging_nodes(sides: Any, basis: Any, keys: Any) -> None:
    side, k = wp.tid()
    coarse, s = _on_side(sides, basis, side, k)
    hangs = is_inside(s) and _is_part_of_face(sides, side, 0) != _is_part_of_face(sides, side, 1)
    node = basis.topology.node(sides.cell_of(side, 1 - coarse), k)
    for other in range(basis.topology.per_cell):
        hangs = hangs and basis.topology.node(sides.cell_of(side, coarse), other) != node
    keys[side, k] = int(hangs) - 1


def _interpolate_coarse(
    sides: Any, basis: Any, items: Any, targets: Any, rows: Any, sources: Any, weights: Any
) -> None:
    i = wp.tid()
    side, k = items[i] // basis.topology.per_cell, items[i] % basis.topology.per_cell
    coarse, s = _on_side(sides, basis, side, k)
    targets[i] = basis.topology.node(sides.cell_of(side, 1 - coarse), k)
    values, noise = basis.values(sides.cells, sides.to_cell(s, coarse)), 32.0 * sides.reference.epsilon
    for other in range(basis.topology.per_cell):
        whole = wp.round(values[other, 0])
        weights[i, other] = wp.where(wp.abs(values[other, 0] - whole) < noise, whole, values[other, 0])
        rows[i, other], sources[i, other] = i, basis.topology.node(sides.cell_of(side, coarse), other)


def _eliminate_hanging_nodes(raw_basis: BasisSpace) -> tuple[BsrMatrix, array]:
    geometry, topology = raw_basis.geometry, raw_basis.topology
    is_continuous = isinstance(topology, ShapeTopology) and not topology.discontinuous
    if not isinstance(raw_basis, ShapeBasisSpace) or not raw_basis.shape.INTERPOLATORY or not is_continuous:
        raise NotBuiltError("hanging nodes need a continuous basis of scalars that is interpolatory")
    device = geometry.pick_device(None)
    sides, basis = geometry.side_arg_value(device), raw_basis.basis_arg_value(device)
    keys, hanging = index_array((geometry.side_count(), topology.MAX_NODES_PER_ELEMENT), device), Selection()
    run(_key_hanging_nodes, keys.shape, sides, basis, keys, device=device, records=False)
    hanging.select(keys.flatten())
    targets = index_array(len(hanging), device)
    shape = len(hanging), topology.MAX_NODES_PER_ELEMENT
    parts = [_core.empty(shape, dtype=t, device=device) for t in (wp.int32, wp.int32, geometry.scalar_type)]
    run(
        _interpolate_coarse,
        len(targets),
        sides,
        basis,
        hanging.items,
        targets,
        *parts,
        device=device,
        records=False,
    )
    rows, columns, weights = (part.flatten() for part in parts)
    sources = bsr_from_triplets(len(targets), topology.node_count(), rows, columns, weights)
    return _eliminate(targets, sources, "cells of different sizes meet at an edge, but at no side")


def hanging_node_prolongation(raw_basis: BasisSpace) -> BsrMatrix:
    """Gives each node on the side of a larger cell the value that this cell has there.

    The other nodes stay independent, in their order.
    """
    return _eliminate_hanging_nodes(raw_basis)[0]


def make_conforming_basis_space(raw_basis: BasisSpace) -> ConstrainedBasisSpace:
    """The basis without its hanging nodes, whose functions are continuous between cells of any size."""
    return ConstrainedBasisSpace(raw_basis, *_eliminate_hanging_nodes(raw_basis))
