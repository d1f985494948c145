"""Partitions: subsets of a geometry's cells, and the sides that go with them."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft.fem._indices import EVERYTHING, Selection, index_array
from weft.fem._views import Operator, run, wp
from weft.fem.geometry._base import Geometry


class GeometryPartition:
    """All cells of a geometry; a subclass has some of them.

    A side belongs to the partition that has its inner cell. It is on the frontier if only one of its cells is
    in.
    """

    is_whole = True

    # For kernels that take `cell_arg_value`.
    cell_index = Operator("element")
    partition_cell_index = Operator("rank")

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry

    @property
    def name(self) -> str:
        return f"{self.geometry.name}_{type(self).__name__}"

    @property
    def CellArg(self) -> Any:
        return type(self.cell_arg_value(None))

    def cell_count(self) -> int:
        return self.geometry.cell_count()

    def side_count(self) -> int:
        return self.geometry.side_count()

    def boundary_side_count(self) -> int:
        return self.geometry.boundary_side_count()

    def frontier_side_count(self) -> int:
        return 0

    def cell_arg_value(self, device: DeviceLike) -> Any:
        """The cells, as a kernel takes them."""
        return self.geometry.cell_members()

    def check_capacity(self) -> None:
        """Waits for the device, and raises if cells or sides did not fit the maximum counts."""

    def side_members(self, kind: str, device: DeviceLike) -> Any:
        """The view of "all" sides, of the "boundary" or of the "frontier"."""
        return self.geometry.side_index_arg_value(device) if kind == "boundary" else EVERYTHING


def _key_mask(mask: Any, whole: Any, keys: Any) -> None:
    i = wp.tid()
    keys[i] = wp.where(mask[i] != 0 and whole.element(i) >= 0, 0, -1)


def select_by_mask(selection: Selection, mask: array, count: int, whole: Any) -> None:
    """Of the `count` places of the subset `whole`."""
    if not isinstance(mask, array) or mask.shape != (count,):
        raise ValueError(
            f"expected an array of shape ({count},) as the mask, but found {getattr(mask, 'shape', mask)}"
        )
    keys = index_array(count, mask.device)
    run(_key_mask, count, mask, whole, keys, device=mask.device)
    selection.select(keys)


def _key_sides(topology: Any, cells: Any, keys: Any) -> None:
    side = wp.tid()
    inner, outer = topology.cell(side, 0), topology.cell(side, 1)
    has_inner, has_outer = cells.rank(inner) >= 0, cells.rank(outer) >= 0
    keys[0, side] = wp.where(has_inner, 0, -1)
    keys[1, side] = wp.where(has_inner and inner == outer, 0, -1)
    keys[2, side] = wp.where(has_inner != has_outer, 0, -1)


class CellBasedGeometryPartition(GeometryPartition):
    """The base of the partitions that list their cells."""

    is_whole = False

    def __init__(self, geometry: Geometry, max_cell_count: int = -1, max_side_count: int = -1) -> None:
        super().__init__(geometry)
        self._cells, self._has_sides = Selection(max_cell_count, limit="max_cell_count"), max_side_count != 0
        self._sides = {
            kind: Selection(max_side_count, limit="max_side_count")
            for kind in ("all", "boundary", "frontier")
        }

    def _select(self, mask: array) -> None:
        device = self.geometry.pick_device(getattr(mask, "device", None))
        select_by_mask(self._cells, mask, self.geometry.cell_count(), self.geometry.cell_members())
        self._made_at = self.geometry.base.rebuild_count
        count = self.geometry.side_count() if self._has_sides else 0
        keys = index_array((len(self._sides), count), device)
        if count:
            run(
                _key_sides,
                count,
                self.geometry.side_topology(device),
                self._cells.view(),
                keys,
                device=device,
            )
        for row, selection in enumerate(self._sides.values()):
            selection.select(keys[row])

    def cell_count(self) -> int:
        return len(self._cells)

    def side_count(self) -> int:
        return len(self._sides["all"])

    def boundary_side_count(self) -> int:
        return len(self._sides["boundary"])

    def frontier_side_count(self) -> int:
        return len(self._sides["frontier"])

    def cell_arg_value(self, device: DeviceLike) -> Any:
        self.geometry.check_current(self._made_at, "a partition of it")
        return self._cells.view()

    def check_capacity(self) -> None:
        for selection in (self._cells, *self._sides.values()):
            selection.check_capacity()

    def side_members(self, kind: str, device: DeviceLike) -> Any:
        self.geometry.check_current(self._made_at, "a partition of it")
        return self._sides[kind].view()


class LinearGeometryPartition(CellBasedGeometryPartition):
    """One of `partition_count` equal runs of consecutive cells."""

    def __init__(
        self,
        geometry: Geometry,
        partition_rank: int,
        partition_count: int,
        device: DeviceLike = None,
        temporary_store: Any = None,
    ) -> None:
        if not 0 <= partition_rank < partition_count:
            raise ValueError(f"expected a rank from 0 to {partition_count - 1}, but found {partition_rank}")
        super().__init__(geometry)
        total = geometry.cell_count()
        share = -(-total // partition_count)
        self.cell_begin, self.cell_end = (
            min(share * partition_rank, total),
            min(share * (partition_rank + 1), total),
        )
        mask = _core.zeros(total, dtype=wp.int32, device=geometry.pick_device(device))
        mask[self.cell_begin : self.cell_end].fill_(1)
        self._select(mask)


class ExplicitGeometryPartition(CellBasedGeometryPartition):
    """The cells at which `cell_mask` is not 0.

    With the two maximum counts, it never waits for the device, and a graph can capture it. Its counts are
    then those maxima; see `check_capacity`. With a `max_side_count` of 0, it has no sides.
    """

    def __init__(
        self,
        geometry: Geometry,
        cell_mask: array,
        max_cell_count: int = -1,
        max_side_count: int = -1,
        temporary_store: Any = None,
    ) -> None:
        super().__init__(geometry, max_cell_count, max_side_count)
        self._select(cell_mask)

    def rebuild(self, cell_mask: array, temporary_store: Any = None) -> None:
        """Selects other cells. What was built on this partition has to be rebuilt too."""
        self._select(cell_mask)
