"""Subsets of elements or nodes, and the numbers of cells' nodes. -1 stands for none.

The view of a subset has `element(i)`, its member at a position, and `rank(member)`, the inverse.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from weft import _core
from weft._arrays.array import array
from weft.fem._views import View, ViewCache, method, run, view, wp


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


@method
def unravel(index: Any, shape: Any) -> Any:
    """The place in a box whose last axis varies fastest."""
    place = type(shape)()
    for axis in range(len(shape) - 1, 0, -1):
        place[axis] = index % shape[axis]
        index = index / shape[axis]
    place[0] = index
    return place


def is_readable(device: Any) -> bool:
    """Whether the host can read what the device's work has written, without waiting."""
    return bool(device.is_cpu and not device.is_capturing)


def index_array(shape: Any, device: Any, old: array | None = None) -> array:
    """Room for indices. `old` serves again if it fits, so that a graph which has captured it stays valid."""
    wanted = (shape,) if isinstance(shape, int) else shape
    if old is not None and old.shape == wanted and old.device == device:
        return old
    return _core.empty(wanted, dtype=wp.int32, device=device)


def _settle_ranks(keys: Any, group_count: int, ranks: Any, left_out: Any) -> None:
    i = wp.tid()
    if keys[i] == group_count:
        ranks[i] = -1
    elif keys[i] >= 0 and ranks[i] < 0:
        wp.atomic_add(left_out, 0, 1)


class Selection:
    """The positions of those keys that are from 0 to `group_count - 1`, sorted by their key.

    With a `capacity` that is not negative, it never waits for the device, and has that many items. After the
    members come the positions with the key `group_count`, which have no rank, and then -1. Members that do
    not fit are left out, and `limit` names the capacity in the error that tells of them.
    """

    def __init__(self, capacity: int = -1, group_count: int = 1, limit: str = "") -> None:
        self._capacity, self._group_count, self._limit, self._view = capacity, group_count, limit, ViewCache()
        self._is_known_to_overflow = False
        self._room: Any = None
        self._left_out: Any = None
        self.offsets: Any = None
        self.ranks: Any = None

    def select(self, keys: array) -> None:
        room, device = len(keys) if self._capacity < 0 else min(self._capacity, len(keys)), keys.device
        self.items = self._room = index_array(room, device, self._room)
        self.offsets = index_array(self._group_count + 2, device, self.offsets)
        self.ranks = index_array(len(keys), device, self.ranks)
        _core.fem_group(keys=keys, offsets=self.offsets, items=self.items, ranks=self.ranks)
        if self._capacity < 0:
            self.items = self.items[: self.count_up_to(self._group_count)]
            return
        self._left_out = index_array(1, device, self._left_out)
        self._left_out.zero_()
        run(_settle_ranks, len(keys), keys, self._group_count, self.ranks, self._left_out, device=device)
        self._is_known_to_overflow = is_readable(device) and bool(self._left_out.numpy()[0])

    def check_capacity(self) -> None:
        """Waits for the device, and raises if members were left out."""
        if self._left_out is not None and (count := int(self._left_out.numpy()[0])):
            raise RuntimeError(
                f"a partition needs a {self._limit} of {self._capacity + count}, but has {self._capacity}"
            )

    def count_up_to(self, group: int) -> int:
        """Waits for the device, and counts the members of the groups before this one."""
        if self.offsets.device.is_capturing:
            raise RuntimeError("a count cannot be read during a capture; give the partition a maximum count")
        return int(self.offsets.numpy()[group])

    def __len__(self) -> int:
        return len(self.items)

    def view(self) -> Any:
        if self._is_known_to_overflow:
            self.check_capacity()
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
