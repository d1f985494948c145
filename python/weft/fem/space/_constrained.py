"""Bases whose functions are combinations of those of a *raw* basis: `u_raw = P u`, for a prolongation P.

Each column of P is an *independent* node. Its *anchor* is a raw node whose row is 1 there and else 0, and any
raw node with that row is an *image* of it. The *raw slot* of a cell's raw node k is `cell * per_cell + k`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError
from weft._runtime import DeviceLike
from weft._types.classes import class_of, matrix
from weft._types.handles import require_type
from weft.fem._indices import NodesView, index_array
from weft.fem._types import OUTSIDE, is_inside, scalar_of
from weft.fem._views import View, method, run, view, wp
from weft.fem.space._basis import BasisSpace
from weft.fem.space._sparse import UNSET, gather, picking_matrix, triplets, unset_indices
from weft.fem.space._topology import SpaceTopology
from weft.sparse import BsrMatrix, bsr_block_index, bsr_copy, bsr_diag, bsr_from_triplets, bsr_get_diag
from weft.types import type_size

FLOATS = wp.float16, wp.float32, wp.float64


@method
def image_of(prolongation: Any, row: int) -> Any:
    """The independent node that a raw one is an image of, or -1."""
    first = prolongation.offsets[row]
    is_image = prolongation.offsets[row + 1] == first + 1 and prolongation.values[first] == 1.0
    return prolongation.columns[first] if is_image else -1


# ---- Views


class _CellNodesView(NodesView):
    """Fields: `offsets` and `nodes`. Each independent node of each cell is an *entry* of the latter."""

    @method
    def count(self, cell: int) -> Any:
        return self.offsets[cell + 1] - self.offsets[cell]

    @method
    def node(self, cell: int, k: int) -> Any:
        return self.nodes[self.offsets[cell] + k] if k < self.count(cell) else -1

    @method
    def slot_of(self, cell: int, node: int) -> Any:
        entry = bsr_block_index(cell, node, self.offsets, self.nodes)
        return wp.where(entry < 0, -1, entry - self.offsets[cell])


class _ConstrainedView(View):
    """Fields: `topology`, the `raw` basis, and `anchors`. For each entry: a row of `shares`, with the weights
    of the cell's raw nodes, and a raw slot in `homes`. For each node, in `side_homes`: 2 side + which, of a
    side that has an image of it in its inner or outer cell.
    """

    @method
    def reduce(self, raw_rows: Any, cell: int) -> Any:
        rows = wp.matrix(shape=(self.topology.per_cell, len(raw_rows[0])), dtype=raw_rows.dtype)
        for k in range(self.topology.per_cell):
            entry, total = self.topology.offsets[cell] + k, type(raw_rows[0])()
            if k < self.topology.count(cell):
                for at in range(self.shares.offsets[entry], self.shares.offsets[entry + 1]):
                    total += self.shares.values[at] * raw_rows[self.shares.columns[at]]
            rows[k] = total
        return rows

    @method
    def values(self, cells: Any, s: Any) -> Any:
        return self.reduce(self.raw.values(cells, s), s.element_index)

    @method
    def slopes(self, cells: Any, s: Any) -> Any:
        return self.reduce(self.raw.slopes(cells, s), s.element_index)

    @method
    def home(self, cell: int, k: int) -> Any:
        """The cell and the raw node of an image: in this cell if it has any, and if possible the anchor."""
        slot = self.homes[self.topology.offsets[cell] + k]
        return slot // self.raw.topology.per_cell, slot % self.raw.topology.per_cell

    @method
    def image_sample(self, cells: Any, cell: int, k: int) -> Any:
        home, raw_k = self.home(cell, k)
        return self.raw.node_sample(cells, home, raw_k, False)

    @method
    def node_sample(self, cells: Any, cell: int, k: int, on_side: bool) -> Any:
        """OUTSIDE unless the cell has the anchor, which is where `interpolate` takes a node's value."""
        s, (home, raw_k) = self.image_sample(cells, cell, k), self.home(cell, k)
        if home != cell or self.raw.topology.node(home, raw_k) != self.anchors[self.topology.node(cell, k)]:
            s.element_coords = cells.reference.Coords(OUTSIDE)
        return s

    @method
    def image_on_side(self, sides: Any, side: int, which: int, k: int) -> Any:
        """For the node k of the side's inner or outer cell. It is OUTSIDE if the image is not on the side."""
        on_cell = self.image_sample(sides.cells, sides.cell_of(side, which), k)
        s = sides.from_cell(side, which, on_cell)
        if on_cell.element_index != sides.cell_of(side, which):
            s.element_coords = sides.reference.Coords(OUTSIDE)
        return s

    @method
    def side_sample(self, sides: Any, side: int, which: int, k: int) -> Any:
        """The same, but on another side if need be."""
        s, node = self.image_on_side(sides, side, which, k), self.topology.node(sides.cell_of(side, which), k)
        if not is_inside(s) and self.side_homes[node] != UNSET:
            side, which = self.side_homes[node] // 2, self.side_homes[node] % 2
            s = self.image_on_side(
                sides, side, which, self.topology.slot_of(sides.cell_of(side, which), node)
            )
        return s


# ---- Kernels that build those


def _split_slots(per_cell: int, slots: Any, cells: Any, raw_ks: Any) -> None:
    i = wp.tid()
    cells[i], raw_ks[i] = slots[i] // per_cell, slots[i] % per_cell


def _find_entries(topology: Any, cells: Any, nodes: Any, entries: Any) -> None:
    i = wp.tid()
    entries[i] = topology.offsets[cells[i]] + topology.slot_of(cells[i], nodes[i])


def _find_first_slots(raw_nodes: Any, first_slots: Any) -> None:
    slot = wp.tid()
    if raw_nodes[slot] >= 0:
        wp.atomic_min(first_slots, raw_nodes[slot], slot)


def _find_homes(basis: Any, prolongation: Any, first_slots: Any, homeless: Any) -> None:
    cell, k = wp.tid()
    entry, node = basis.topology.offsets[cell] + k, basis.topology.node(cell, k)
    if node < 0:
        return
    home, is_here = first_slots[basis.anchors[node]], bool(False)
    for at in range(basis.shares.offsets[entry], basis.shares.offsets[entry + 1]):
        raw_node = basis.raw.topology.node(cell, basis.shares.columns[at])
        if raw_node == basis.anchors[node] or (not is_here and image_of(prolongation, raw_node) == node):
            home, is_here = cell * basis.raw.topology.per_cell + basis.shares.columns[at], True
    basis.homes[entry] = home
    if home == UNSET:
        wp.atomic_min(homeless, 0, node)


def _find_side_homes(basis: Any, sides: Any) -> None:
    side, which, k = wp.tid()
    node = basis.topology.node(sides.cell_of(side, which), k)
    if node >= 0 and is_inside(basis.image_on_side(sides, side, which, k)):
        wp.atomic_min(basis.side_homes, node, 2 * side + which)


def _scale_identity(weights: Any, blocks: Any) -> None:
    i = wp.tid()
    blocks[i] = wp.identity(len(blocks.dtype()), blocks.dtype.dtype) * blocks.dtype.dtype(weights[i])


class _ConstrainedTopology(SpaceTopology):
    """The independent nodes that act on each cell, in ascending order: the rows of `pattern`."""

    def __init__(self, raw: SpaceTopology, pattern: BsrMatrix) -> None:
        counts = np.diff(pattern.offsets[: pattern.nrow + 1].numpy())
        super().__init__(raw.geometry, int(counts.max(initial=1)))
        self.is_fixed = raw.is_fixed and bool((counts == self.MAX_NODES_PER_ELEMENT).all())
        self._pattern, constants = pattern, {"per_cell": self.MAX_NODES_PER_ELEMENT}
        self._nodes = view(_CellNodesView, constants, offsets=pattern.offsets, nodes=pattern.columns)

    def node_count(self) -> int:
        return self._pattern.ncol

    def topo_arg_value(self, device: DeviceLike) -> Any:
        if (chosen := self.geometry.pick_device(device)) != self._pattern.device:
            raise MismatchError(
                f"a constrained basis is on {self._pattern.device}, but the work is on {chosen}"
            )
        return self._nodes


class ConstrainedBasisSpace(BasisSpace):
    """`make_constrained_basis_space` makes one. `independent_raw_nodes` has the anchors, and the arrays
    `prolongation_offsets`, `prolongation_indices` and `prolongation_weights` have the rows of P.
    """

    moves_node_samples = True

    def __init__(self, raw_basis: BasisSpace, prolongation: BsrMatrix, anchors: array) -> None:
        geometry, raw = raw_basis.geometry, raw_basis.topology
        device = self.device = geometry.pick_device(prolongation.device)
        if max(geometry.cell_count() * raw.MAX_NODES_PER_ELEMENT, 2 * geometry.side_count()) >= UNSET:
            raise ValueError("the geometry has too many cells for a constrained basis")
        self.raw_basis, self.ORDER, self.independent_raw_nodes = raw_basis, raw_basis.ORDER, anchors
        self._prolongation, self.prolongation_offsets = prolongation, prolongation.offsets
        _, self.prolongation_indices, self.prolongation_weights = triplets(prolongation)

        # The rows of P for each raw slot say which nodes act on a cell, and how.
        raw_nodes = index_array((geometry.cell_count(), raw.MAX_NODES_PER_ELEMENT), device)
        raw_nodes = raw.element_node_indices(raw_nodes).flatten()
        slots, nodes, weights = triplets(
            picking_matrix(raw_nodes, raw.node_count(), geometry.scalar_type) @ prolongation
        )
        cells, raw_ks, entries = (index_array(len(slots), device) for _ in range(3))
        run(_split_slots, len(slots), raw.MAX_NODES_PER_ELEMENT, slots, cells, raw_ks, device=device)
        pattern = bsr_from_triplets(geometry.cell_count(), prolongation.ncol, cells, nodes, weights, False)
        super().__init__(_ConstrainedTopology(raw, pattern))
        topology = self.topology.topo_arg_value(device)
        run(_find_entries, len(slots), topology, cells, nodes, entries, device=device)
        shares = bsr_from_triplets(pattern.nnz_sync(), raw.MAX_NODES_PER_ELEMENT, entries, raw_ks, weights)
        self._fields = {
            "shares": shares,
            "anchors": anchors,
            "homes": index_array(shares.nrow, device),
            "side_homes": unset_indices(len(anchors), device),
        }
        self._fill_homes(raw_nodes)

    def _fill_homes(self, raw_nodes: array) -> None:
        geometry, device, per_cell = self.geometry, self.device, self.topology.MAX_NODES_PER_ELEMENT
        basis, sides = self.basis_arg_value(device), geometry.side_arg_value(device)
        first_slots, homeless = unset_indices(self._prolongation.nrow, device), unset_indices(1, device)
        run(_find_first_slots, len(raw_nodes), raw_nodes, first_slots, device=device)
        arguments = basis, self._prolongation, first_slots, homeless
        run(_find_homes, (geometry.cell_count(), per_cell), *arguments, device=device, records=False)
        if (node := homeless.numpy()[0]) != UNSET:
            raise ValueError(f"the independent node {node} acts on a cell, but no cell has its anchor")
        run(
            _find_side_homes, (geometry.side_count(), 2, per_cell), basis, sides, device=device, records=False
        )

    def basis_arg_value(self, device: DeviceLike) -> Any:
        topology, raw = self.topology.topo_arg_value(device), self.raw_basis.basis_arg_value(device)
        return self._view(_ConstrainedView, {}, topology=topology, raw=raw, **self._fields)

    def check_nodal_rule(self, use: str) -> None:
        raise ValueError(
            f"{use} is not supported on a constrained basis; "
            "use its raw_basis, and then reduce_dirichlet_projector"
        )

    def node_positions(self, out: array | None = None) -> array:
        """The position of each anchor."""
        raw = self.raw_basis.node_positions(self.raw_basis.checked_positions(None, self.device))
        out = self.checked_positions(out, self.device)
        _core.copy(out, self.gather_independent_values(raw))
        return out

    def prolongation_matrix(self, dof_dtype: Any = None) -> BsrMatrix:
        """A copy of P for dofs of this type. If those have several numbers, each block is diagonal."""
        dtype = class_of(require_type(dof_dtype or self.geometry.scalar_type))
        scalar, size = scalar_of(dtype), type_size(dtype)
        if scalar not in FLOATS:
            raise TypeError(f"expected a floating-point type for the dofs, but found {dtype.__name__}")
        if size == 1:
            return bsr_copy(self._prolongation, scalar_type=scalar)
        rows, columns, weights = triplets(self._prolongation)
        blocks = _core.empty(len(weights), dtype=matrix((size, size), scalar), device=self.device)
        run(_scale_identity, len(blocks), weights, blocks, device=self.device)
        return bsr_from_triplets(self._prolongation.nrow, self._prolongation.ncol, rows, columns, blocks)

    def gather_independent_values(self, raw_values: array) -> array:
        """The anchors' elements of a list, or their rows of a table."""
        if raw_values.ndim > 2 or len(raw_values) != self._prolongation.nrow:
            raise ValueError(
                f"expected {self._prolongation.nrow} entries or rows in one or two dimensions, "
                f"but found the shape {raw_values.shape}"
            )
        return gather(raw_values, self.independent_raw_nodes)

    def reduce_dirichlet_projector(self, raw_projector: BsrMatrix) -> BsrMatrix:
        """The diagonal matrix of the anchors' blocks. So fix the nodes that a fixed one depends on too."""
        size = raw_projector.nrow, raw_projector.ncol
        if size != (self._prolongation.nrow,) * 2:
            raise ValueError(
                f"expected {self._prolongation.nrow} rows and columns of blocks, but found {size}"
            )
        return bsr_diag(self.gather_independent_values(bsr_get_diag(raw_projector)))
