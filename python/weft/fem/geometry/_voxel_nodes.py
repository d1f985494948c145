"""Numbering the nodes of cubes in a lattice. No step waits for the device if the cells can be rebuilt."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._arrays.primitives import array_scan
from weft._geometry.volume import Volume
from weft.fem._indices import index_array
from weft.fem._views import Table, run, wp

# The corners of a cube, and the middles of its edges and faces.
_HALVES = np.array(list(itertools.product((0, 0.5, 1), repeat=3)))
CORNERS, EDGES, FACES = (_HALVES[(_HALVES == 0.5).sum(axis=1) == n] for n in range(3))

_VERTEX = -1
_MOST_SLOTS = 2**30


def _mark_voxels(cells: Any, offsets: Any, scale: int, voxels: Any, mask: Any) -> None:
    cell, k = wp.tid()
    voxels[cell, k] = cells.cell_ijk[cell] * scale + offsets[k] * (1 << cells.level(cell))
    mask[cell, k] = int(cells.is_present(cell))


class MarkedVoxels:
    """An index volume, `scale` times as fine as that of the cells, with a voxel at some `points` of each."""

    def __init__(self, cell_grid: Volume, cells: Any, points: Any, scale: int) -> None:
        self._cells, self._scale = cells, scale
        self._offsets = Table((points * scale).astype(np.int32), wp.vec3i)
        capacities: dict[str, Any] = {}
        if not cells.is_fixed:
            # What one node of the cells' tree has is in at most scale + 1 nodes along each axis of this one.
            most = len(points) * len(cells.cell_ijk)
            names = "max_leaf_nodes", "max_lower_nodes", "max_upper_nodes"
            counts = [min(most, (scale + 1) ** 3 * n) for n in cell_grid.get_rebuild_info()[2:]]
            capacities = dict(zip(names, counts, strict=True), max_active_voxels=most)
        voxels, mask = self._mark()
        self.grid = Volume.allocate_by_voxels(
            voxels, 1.0, device=voxels.device, point_mask=mask, **capacities
        )
        self.voxels = _core.zeros(self.grid.get_voxel_count(), dtype=wp.vec3i, device=voxels.device)
        self.grid.get_voxels(self.voxels)

    def _mark(self) -> tuple[array, array]:
        device = self._cells.cell_ijk.device
        offsets = self._offsets.on(device)
        mask = index_array((len(self._cells.cell_ijk), len(offsets)), device)
        voxels = _core.empty(mask.shape, dtype=wp.vec3i, device=device)
        run(_mark_voxels, mask.shape, self._cells, offsets, self._scale, voxels, mask, device=device)
        return voxels.flatten(), mask.flatten()

    def rebuild(self) -> None:
        voxels, mask = self._mark()
        self.grid.rebuild(voxels, point_mask=mask)
        self.grid.get_voxels(self.voxels)


def _layout(points: Any) -> Any:
    """For each node of a cell: the voxel that it lies in, counted from the cell's own, and its *kind*.

    Nodes of one kind differ by whole voxels, so other cells have each under the other numbers of that kind. A
    kind is named by its first node. The corners have `_VERTEX` if they are the only nodes at whole
    coordinates.
    """
    voxels, rests = np.divmod(np.rint(points * 2**20).astype(np.int64), 2**20)
    places = [tuple(point) for point in np.hstack([voxels, rests]).tolist()]
    names = [(place[3:], places[:k].count(place)) for k, place in enumerate(places)]
    kinds = np.array([names.index(name) for name in names])
    is_whole = ~rests.any(axis=1)
    if sorted(voxels[is_whole].tolist()) == CORNERS.tolist():
        kinds[is_whole] = _VERTEX
    return np.column_stack([voxels, kinds]).astype(np.int32)


def _find_owners(cells: Any, layout: Any, owners: Any, is_owner: Any) -> None:
    """Of the cells that have a node, that with the lowest number for it owns it."""
    cell, k = wp.tid()
    kind, level, own = layout[k][3], cells.level(cell), cell * len(layout) + k
    owner = int(-1)
    if kind != _VERTEX and cells.is_present(cell):
        owner = own
        for j in range(kind, k):
            if layout[j][3] == kind:
                other = cells.cell_from(cells.cell_ijk[cell] + (layout[k] - layout[j])[:3] * (1 << level))
                if cells.is_in(other, cells.environment(cell)) and cells.level(other) == level:
                    owner = other * len(layout) + j
                    break
    owners[cell, k], is_owner[cell, k] = owner, int(owner == own)


def _name_nodes(cells: Any, layout: Any, vertex_grid: Any, first: int, ranks: Any, table: Any) -> None:
    """`table` comes with the owners."""
    cell, k = wp.tid()
    if table[cell, k] >= 0:
        table[cell, k] = first + ranks[table[cell, k]] - 1
    elif cells.is_present(cell):
        vertex = cells.cell_ijk[cell] + layout[k][:3] * (1 << cells.level(cell))
        table[cell, k] = wp.volume_lookup_index(vertex_grid, vertex[0], vertex[1], vertex[2])


class VoxelNodes:
    """The `table` of the nodes at some points of each cell, and their `count`. Vertices come first.

    Cells of any size share a vertex, but only those of one size share other nodes.
    """

    def __init__(self, points: Any, cell_count: int, device: Any) -> None:
        if cell_count * len(points) > _MOST_SLOTS:
            raise ValueError(
                f"{cell_count} cells have {len(points)} nodes each, but the limit is 2^30 in all"
            )
        layout = _layout(points)
        self._layout, self._others = Table(layout, wp.vec4i), int((layout[:, 3] != _VERTEX).sum())
        self.table, self.count = index_array((cell_count, len(points)), device), 0

    def number(self, cells: Any, vertex_grid: Volume) -> None:
        table, device = self.table, self.table.device
        layout, ranks = self._layout.on(device), index_array(table.size, device)
        first = vertex_grid.get_voxel_count() if self._others < len(layout) else 0
        run(_find_owners, table.shape, cells, layout, table, ranks.reshape(table.shape), device=device)
        self.count = first
        if self._others and len(table):
            array_scan(ranks, ranks)
            self.count += int(ranks[-1:].numpy()[0]) if cells.is_fixed else self._others * len(table)
        run(
            _name_nodes,
            table.shape,
            cells,
            layout,
            wp.uint64(vertex_grid.id),
            first,
            ranks,
            table,
            device=device,
        )
