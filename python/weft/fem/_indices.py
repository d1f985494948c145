"""Subsets of elements or nodes, and the numbers of cells' nodes. -1 stands for none.

The view of a subset has `element(i)`, its member at a position, and `rank(member)`, the inverse.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from weft import _core
from weft._arrays.array import array
from weft.fem._views import View, ViewCache, method, view, wp


class EverythingView(View):
    @method
    def element(self, i: int) -> Any:
        return i

    @method
    def rank(self, member: int) -> Any:
        return member


class ListView(View):
    """Fields: `items`."""

    @method
    def element(self, i: int) -> Any:
        return self.items[i]


class RankedListView(ListView):
    """Fields: `items`, `ranks`."""

    @method
    def rank(self, member: int) -> Any:
        return self.ranks[member] if member >= 0 else -1


EVERYTHING = view(EverythingView, {})


def index_array(shape: Any, device: Any, old: array | None = None) -> array:
    """Room for indices. `old` serves again if it fits, so that a graph which has captured it stays valid."""
    wanted = (shape,) if isinstance(shape, int) else shape
    if old is not None and old.shape == wanted and old.device == device:
        return old
    return _core.empty(wanted, dtype=wp.int32, device=device)


class Selection:
    """The positions of those keys that are from 0 to `group_count - 1`, sorted by their key.

    With a `capacity` that is not negative, it never waits for the device: it has that many members, of which
    the last may be -1, and leaves out what does not fit.
    """

    def __init__(self, capacity: int = -1, group_count: int = 1) -> None:
        self._capacity, self._group_count, self._view = capacity, group_count, ViewCache()
        self._room: Any = None
        self.offsets: Any = None
        self.ranks: Any = None

    def select(self, keys: array) -> None:
        room = len(keys) if self._capacity < 0 else min(self._capacity, len(keys))
        self.items = self._room = index_array(room, keys.device, self._room)
        self.offsets = index_array(self._group_count + 1, keys.device, self.offsets)
        self.ranks = index_array(len(keys), keys.device, self.ranks)
        _core.fem_group(keys=keys, offsets=self.offsets, items=self.items, ranks=self.ranks)
        if self._capacity < 0:
            self.items = self.items[: self.count_up_to(self._group_count)]

    def count_up_to(self, group: int) -> int:
        """Waits for the device, and counts the members of the groups before this one."""
        if self.offsets.device.is_capturing:
            raise RuntimeError("a count cannot be read during a capture; give the partition a maximum count")
        return int(self.offsets.numpy()[group])

    def __len__(self) -> int:
        return len(self.items)

    def view(self) -> Any:
        return self._view(RankedListView, {}, items=self.items, ranks=self.ranks)


# ---- Nodes


class NodesView(View):
    """The base of numberings. They have `node(cell, k)` for each k below the constant `per_cell`."""

    @method
    def count(self, cell: int) -> Any:
        """The nodes that the cell has. Its others are -1."""
        return self.per_cell


class NodeTableView(NodesView):
    """Fields: `table`."""

    @method
    def node(self, cell: int, k: int) -> Any:
        return self.table[cell, k]


class Numbering(NamedTuple):
    node_count: int
    view: Any
    signs: array | None = None  # of each cell's functions in a basis of vectors, unless all cells agree
