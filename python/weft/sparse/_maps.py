"""Maps of triplets, with which new values need no sort."""

from __future__ import annotations

from typing import Literal

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft.sparse._matrix import BsrMatrix, writable


class BsrTripletMap:
    """Which triplets each block of a matrix sums.

    `bsr_set_from_triplets` builds it as `build_mapping`, in place if it has the `capacity`. It serves
    `bsr_set_from_mapped_values` for as long as that matrix keeps its size and its arrays.
    """

    def __init__(self, capacity: int = 0, device: DeviceLike = None) -> None:
        self._device = _core.get_device(device)
        self._map = _core.triplet_map_create(device=self._device, capacity=capacity)

    @property
    def device(self) -> _core.Device:
        return self._device

    @property
    def capacity(self) -> int:
        """The most triplets that it can be built for without new memory."""
        return _core.triplet_map_describe(self._map)["capacity"]

    @property
    def triplet_count(self) -> int:
        """How many it was last built for."""
        return _core.triplet_map_describe(self._map)["triplet_count"]

    def validate(self, dest: BsrMatrix) -> None:
        """Raises unless it was built for the size and the arrays of `dest`. It does not read those."""
        _core.triplet_map_check(matrix=writable(dest)._parts(), map=self._map)


def map_to_build(build_mapping: BsrTripletMap | bool | None, device: DeviceLike) -> BsrTripletMap | None:
    if isinstance(build_mapping, BsrTripletMap):
        return build_mapping
    if build_mapping is not None and not isinstance(build_mapping, bool):
        raise TypeError(f"expected a bool or a BsrTripletMap as `build_mapping`, but found {build_mapping!r}")
    return BsrTripletMap(device=device) if build_mapping else None


def bsr_set_from_mapped_values(
    dest: BsrMatrix, mapping: BsrTripletMap, values: array, reduction: Literal["gather", "atomic"] = "gather"
) -> None:
    """As `bsr_set_from_triplets` with the rows and columns that built `mapping`, but with no sort.

    `reduction` makes no difference: duplicates are always summed in the order given.
    """
    if not isinstance(mapping, BsrTripletMap):
        raise TypeError(f"expected a BsrTripletMap, but found {type(mapping).__name__}")
    if reduction not in ("gather", "atomic"):
        raise ValueError(f"expected 'gather' or 'atomic' as the reduction, but found {reduction!r}")
    writable(dest)._update(_core.bsr_set_mapped_values(matrix=dest._parts(), map=mapping._map, values=values))
