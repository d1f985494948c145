"""Look-ups through a tree of the cells' boxes, for geometries that have no formula for them."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._geometry.trees import Bvh
from weft._language.function import func
from weft._runtime import DeviceLike
from weft.fem._indices import index_array
from weft.fem._views import method, run, wp
from weft.fem.geometry._base import Geometry
from weft.fem.geometry._elements import CellsView
from weft.fem.geometry._lookup import passes, search_limit

# Boxes are float32, so they and the queries grow by this part of their distance from the origin.
_ROUNDING = 1.0e-6
# A curved cell is sampled at this many steps along each axis, and its box grows by a part of its size.
_CURVED_STEPS, _CURVED_MARGIN = 4, 0.1


@method
def as_vec3(x: Any) -> Any:
    wide = wp.vec3()
    for axis in range(len(x)):
        wide[axis] = float(x[axis])
    return wide


class TreeCellsView(CellsView):
    """Cells with the fields `tree`, which is 0 until one is built, and `first_radius`, the size of
    some cell.
    """

    @method
    def find(self, x: Any, max_dist: Any, environment: int, accepts: Any) -> Any:
        root = wp.bvh_get_group_root(self.tree, environment) if self.has_environments else -1
        if self.has_environments and root < 0:
            return -1
        return self.find_within(x, search_limit(accepts, max_dist), root, accepts)

    @func
    def find_within(self, x: Any, limit: Any, root: int, accepts: Any) -> Any:
        """Searches ever larger boxes, until one has a cell that is no farther than the box reaches."""
        best, least, radius = int(-1), type(limit)(wp.inf), type(limit)(0)
        middle = as_vec3(x)
        slack = _ROUNDING * wp.length(middle)
        while wp.isfinite(slack):
            reach = wp.vec3(float(radius) + slack)
            for cell in wp.bvh_query_aabb(self.tree, middle - reach, middle + reach, root):
                if self.is_present(cell) and passes(accepts, cell):
                    distance = wp.sqrt(self.closest_point(cell, x)[1])
                    if distance < least or (distance == least and cell < best):
                        best, least = cell, distance
            if least <= radius + type(limit)(slack) or not radius < limit:
                break
            radius = wp.min(wp.min(least, limit), wp.max(4.0 * radius, type(limit)(self.first_radius)))
        return best


def _bound_cells(cells: Any, steps: int, margin: float, lowers: Any, uppers: Any) -> None:
    cell = wp.tid()
    low, high, count = wp.vec3(wp.inf), wp.vec3(-wp.inf), int(1)
    for _ in range(cells.reference.dimension):
        count *= steps + 1
    for i in range(count):
        point, rest = cells.reference.Point(), i
        for axis in range(len(point)):
            point[axis] = point.dtype(rest % (steps + 1)) / point.dtype(steps)
            rest = rest // (steps + 1)
        x = as_vec3(cells.position(cells.reference.sample(cell, cells.reference.clamp(point))))
        low, high = wp.min(low, x), wp.max(high, x)
    growth = wp.vec3(margin * wp.length(high - low) + _ROUNDING * (wp.length(low) + wp.length(high)))
    lowers[cell], uppers[cell] = low - growth, high + growth


def _list_environments(cells: Any, environments: Any) -> None:
    environments[wp.tid()] = cells.environment(wp.tid())


class TreeGeometry(Geometry):
    """A geometry that needs `build_bvh` before look-ups."""

    _tree: Bvh | None = None
    _tree_fields: dict[str, Any] = {"tree": wp.uint64(0), "first_radius": 1.0}  # noqa: RUF012
    _is_curved = False

    def _bound(self, lowers: Any, uppers: Any) -> None:
        steps, margin = (_CURVED_STEPS, _CURVED_MARGIN) if self._is_curved else (1, 0.0)
        cells, device = self.cell_arg_value(lowers.device), lowers.device
        run(_bound_cells, len(lowers), cells, steps, margin, lowers, uppers, device=device, records=False)

    def cell_bvh_groups(self, device: DeviceLike = None) -> array | None:
        """The environment of each cell, if there are several. Each has a part of the tree to itself."""
        if self._env_count == 1:
            return None
        groups = index_array(self.cell_count(), self.pick_device(device))
        run(_list_environments, len(groups), self.cell_arg_value(groups.device), groups, device=groups.device)
        return groups

    def build_bvh(self, device: DeviceLike = None) -> None:
        """Builds the tree that look-ups need."""
        device = self.pick_device(device)
        lowers, uppers = (_core.empty(self.cell_count(), dtype=wp.vec3, device=device) for _ in range(2))
        self._bound(lowers, uppers)
        self._tree = Bvh(lowers, uppers, groups=self.cell_bvh_groups(device))
        is_known = len(lowers) > 0 and not device.is_capturing
        size = float((uppers[:1].numpy() - lowers[:1].numpy()).max()) if is_known else 0.0
        self._tree_fields = {"tree": wp.uint64(self._tree.id), "first_radius": size if size > 0 else 1.0e-3}

    def update_bvh(self, device: DeviceLike = None) -> None:
        """Fits the tree to cells that have moved."""
        if self._tree is None:
            return self.build_bvh(device)
        self._bound(self._tree.lowers, self._tree.uppers)
        self._tree.refit()

    def supports_cell_lookup(self, device: DeviceLike = None) -> bool:
        return self._tree is not None and self._tree.device == self.pick_device(device)
