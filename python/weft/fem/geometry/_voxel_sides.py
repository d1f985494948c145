"""The sides of cubes in a lattice.

A *facet* is a whole face of a cell: 2 a at the lower end of the axis a, and 2 a + 1 at the upper end. Between
two cells, the side is the smaller facet, and the inner cell is the lower one. The rest of a facet is on the
boundary, and is cut into as few squares as halving gives.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from weft import _core
from weft._arrays.array import array
from weft._arrays.primitives import array_scan
from weft.fem._indices import Selection, index_array
from weft.fem._views import View, method, run, view, wp

_FACETS = 6


class VoxelSidesView(View):
    """Fields: `cells`, the `origins` of the sides, and for each in `sides`: its inner cell, its outer cell,
    its facet of the inner one, and its level.
    """

    @method
    def cell(self, side: int, which: int) -> Any:
        return self.sides[side][which]

    @method
    def frame(self, reference: Any, side: int, which: int) -> Any:
        cell, facet = self.cell(side, which), self.sides[side][2]
        size = self.cells.size(cell)
        axes = reference.SideAxes()
        for row in range(3):
            # The axes swap on a lower facet, so that their cross product points out of the inner cell.
            axes[row, 0] = reference.scalar(row == (facet // 2 + 2 - facet % 2) % 3)
            axes[row, 1] = reference.scalar(row == (facet // 2 + 1 + facet % 2) % 3)
        origin = reference.Point(self.origins[side] - self.cells.cell_ijk[cell])
        return origin / size, axes * (reference.scalar(1 << self.sides[side][3]) / size)


def _walk_facets(cells: Any, counts: Any, ends: Any, sides: Any, origins: Any) -> None:
    """Visits the squares of a facet in Z-order. Counts its own sides, and with `ends` lists them."""
    cell, facet = wp.tid()
    axis, is_upper, top = facet // 2, facet % 2, cells.level(cell)
    count, step = int(0), int(0)
    while cells.is_present(cell) and step < 1 << 2 * top:
        origin, level = cells.cell_ijk[cell], top
        origin[axis] += is_upper << top
        for bit in range(top):
            origin[(axis + 1) % 3] += (step >> 2 * bit & 1) << bit
            origin[(axis + 2) % 3] += (step >> 2 * bit + 1 & 1) << bit
        beyond = origin
        beyond[axis] -= 1 - is_upper
        while step % (1 << 2 * level) != 0 or cells.is_split(beyond, level):
            level -= 1
        step += 1 << 2 * level

        other, side = cells.cell_over(beyond), wp.vec4i(cell, cell, facet, level)
        if cells.is_in(other, cells.environment(cell)):
            if cells.level(other) + is_upper <= top:  # the other cell lists this side
                continue
            side[is_upper], side[2] = other, facet | 1
        count += 1
        if len(ends) > 0:
            sides[ends[cell * _FACETS + facet] - count] = side
            origins[ends[cell * _FACETS + facet] - count] = origin
    counts[cell, facet] = count


def _key_boundary(sides: Any, keys: Any) -> None:
    i = wp.tid()
    keys[i] = wp.where(sides[i][0] == sides[i][1], 0, -1)


class SideFacetIncidence(NamedTuple):
    """Which sides cover which facets. On the boundary, the outer cell and facet are -1.

    `facet_side_offsets` says where in `facet_side_indices` those of `cell * facets_per_cell + facet` start.
    """

    facets_per_cell: int
    inner_cell: array
    outer_cell: array
    inner_facet: array
    outer_facet: array
    facet_side_offsets: array
    facet_side_indices: array


def _key_facets(sides: Any, cells: Any, facets: Any, keys: Any) -> None:
    i, which = wp.tid()
    exists = which == 0 or sides[i][0] != sides[i][1]
    cell, facet = sides[i][which], sides[i][2] - which
    cells[which, i], facets[which, i] = wp.where(exists, cell, -1), wp.where(exists, facet, -1)
    keys[i, which] = wp.where(exists, cell * _FACETS + facet, -1)


def _halve(items: Any) -> None:
    items[wp.tid()] //= 2


class VoxelSides:
    """The `topology` of the sides, and those on the `boundary`. Finding them waits for the device."""

    def __init__(self, cells: Any) -> None:
        device = self._device = cells.cell_ijk.device
        counts = index_array((len(cells.cell_ijk), _FACETS), device)

        def walk(ends: array, count: int) -> Any:
            sides = _core.empty(count, dtype=wp.vec4i, device=device)
            origins = _core.empty(count, dtype=wp.vec3i, device=device)
            run(_walk_facets, counts.shape, cells, counts, ends, sides, origins, device=device)
            return view(VoxelSidesView, {}, cells=cells, sides=sides, origins=origins)

        walk(index_array(0, device), 0)
        ends = index_array(counts.size, device)
        array_scan(counts.flatten(), ends)
        self.topology = walk(ends, int(ends[-1:].numpy().sum()))
        keys, self.boundary = index_array(len(self.topology.sides), device), Selection()
        run(_key_boundary, len(keys), self.topology.sides, keys, device=device)
        self.boundary.select(keys)

    def incidence(self) -> SideFacetIncidence:
        sides, device = self.topology.sides, self._device
        cells, facets = index_array((2, len(sides)), device), index_array((2, len(sides)), device)
        keys = index_array((len(sides), 2), device)
        run(_key_facets, keys.shape, sides, cells, facets, keys, device=device)
        offsets = index_array(len(self.topology.cells.cell_ijk) * _FACETS + 1, device)
        items = index_array(keys.size - len(self.boundary), device)
        _core.fem_group(keys=keys.flatten(), offsets=offsets, items=items, ranks=None)
        run(_halve, len(items), items, device=device)
        return SideFacetIncidence(_FACETS, cells[0], cells[1], facets[0], facets[1], offsets, items)
