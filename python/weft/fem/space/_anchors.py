"""Checking a user's prolongation, and finding its anchors."""

from __future__ import annotations

from typing import Any

import numpy as np

from weft._arrays.array import array
from weft._errors import NotBuiltError
from weft.fem._shapes import ShapeFunction
from weft.fem._views import run, wp
from weft.fem.space._basis import BasisSpace, ShapeBasisSpace
from weft.fem.space._constrained import FLOATS, ConstrainedBasisSpace, image_of
from weft.fem.space._sparse import UNSET, gather, moved, unset_indices
from weft.sparse import BsrMatrix, bsr_compress, bsr_copy


def _survey_columns(prolongation: Any, first_rows: Any, first_images: Any, stray: Any) -> None:
    row = wp.tid()
    for at in range(prolongation.offsets[row], prolongation.offsets[row + 1]):
        column = prolongation.columns[at]
        if column < 0 or column >= len(first_rows):
            wp.atomic_min(stray, 0, row)
            return
        wp.atomic_min(first_rows, column, row)
    if image_of(prolongation, row) >= 0:
        wp.atomic_min(first_images, image_of(prolongation, row), row)


def _find_false_anchor(prolongation: Any, anchors: Any, first: Any) -> None:
    node = wp.tid()
    if (
        anchors[node] < 0
        or anchors[node] >= prolongation.nrow
        or image_of(prolongation, anchors[node]) != node
    ):
        wp.atomic_min(first, 0, node)


def _find_anchors(prolongation: BsrMatrix, given: Any) -> array:
    count, device = prolongation.ncol, prolongation.device
    first_rows, anchors, fault = (unset_indices(n, device) for n in (count, count, 1))
    run(_survey_columns, prolongation.nrow, prolongation, first_rows, anchors, fault, device=device)
    if (row := fault.numpy()[0]) != UNSET:
        raise ValueError(f"row {row} of the prolongation has a column that is out of range")
    if given is not None:
        numbers = given.numpy() if isinstance(given, array) else np.asarray(given)
        if numbers.shape != (count,) or (count and numbers.dtype.kind not in "iu"):
            raise ValueError(f"expected {count} whole numbers as independent_raw_nodes")
        anchors = array(numbers.astype(np.int64).clip(-1, UNSET), dtype=wp.int32, device=device)
    run(_find_false_anchor, count, prolongation, anchors, fault, device=device)
    if (node := int(fault.numpy()[0])) == UNSET:
        return anchors
    if first_rows.numpy()[node] == UNSET:
        raise ValueError(f"column {node} of the prolongation has no nonzero entries")
    if given is None:
        raise ValueError(f"column {node} of the prolongation has no anchor: a row that is 1 there and else 0")
    raise ValueError(
        f"the raw node {numbers[node]} cannot anchor column {node}, since it lacks that unit row"
    )


def make_constrained_basis_space(
    base_basis: BasisSpace,
    prolongation: BsrMatrix,
    independent_raw_nodes: Any = None,
    max_nodes_per_element: int = 256,
) -> ConstrainedBasisSpace:
    """The basis in which `u_base = prolongation @ u`. It does not follow a geometry that is rebuilt.

    Each column needs an anchor: a node of `base_basis` whose row is 1 there and else 0. By default that is
    the lowest, and else the one in `independent_raw_nodes`. If `base_basis` is constrained, the two
    prolongations are composed. No cell may depend on more than `max_nodes_per_element` columns.
    """
    raw = base_basis.raw_basis if isinstance(base_basis, ConstrainedBasisSpace) else base_basis
    if not isinstance(raw, ShapeBasisSpace) or raw.value is not ShapeFunction.Value.Scalar:
        raise NotBuiltError("Weft constrains only bases of scalar shape functions")
    if not isinstance(prolongation, BsrMatrix) or prolongation.scalar_type not in FLOATS:
        raise TypeError(
            f"expected a BSR matrix of floats as the prolongation, but found {type(prolongation).__name__}"
        )
    if prolongation.block_size != 1 or prolongation.nrow != base_basis.topology.node_count():
        raise ValueError(
            f"expected scalar blocks and one row per base node, {base_basis.topology.node_count()}, "
            f"but found {prolongation.nrow} rows of blocks of shape {prolongation.block_shape}"
        )
    if prolongation.requires_grad:
        raise NotBuiltError("Weft has no gradients by the weights of a prolongation")
    prolongation = bsr_compress(bsr_copy(prolongation, scalar_type=raw.geometry.scalar_type))
    anchors = _find_anchors(prolongation, independent_raw_nodes)
    if isinstance(base_basis, ConstrainedBasisSpace):
        prolongation = bsr_compress(moved(base_basis.prolongation_matrix(), anchors.device) @ prolongation)
        anchors = gather(base_basis.independent_raw_nodes.to(anchors.device), anchors)
    basis = ConstrainedBasisSpace(raw, prolongation, anchors)
    if max_nodes_per_element < basis.topology.MAX_NODES_PER_ELEMENT:
        raise ValueError(
            f"a cell depends on {basis.topology.MAX_NODES_PER_ELEMENT} independent nodes, "
            f"but max_nodes_per_element is {max_nodes_per_element}"
        )
    return basis
