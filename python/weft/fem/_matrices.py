"""Summing the blocks of elements into a sparse matrix."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError, NotBuiltError
from weft._types.classes import matrix
from weft.sparse import (
    BsrMatrix,
    BsrTripletMap,
    bsr_axpy,
    bsr_set_from_mapped_values,
    bsr_set_from_triplets,
    bsr_zeros,
)

_CONSTRUCTIONS = ("auto", "triplets", "row_compress", "mapped", "mapped_atomic")
_SPARSE_OPTIONS = ("prune_numerical_zeros", "masked", "topology")


class _Pattern(NamedTuple):
    """What a matrix keeps of the assembly that gave it its blocks."""

    structure: Hashable
    mapping: BsrTripletMap


class MatrixTarget:
    """A matrix of the right size, and how blocks get into it."""

    def __init__(
        self,
        dest: Any,
        size: tuple[int, int],
        block_shape: tuple[int, int],
        device: Any,
        options: Mapping[str, Any] | None,
    ) -> None:
        if not isinstance(dest, BsrMatrix):
            raise TypeError(f"expected a BsrMatrix for the result, but found {type(dest).__name__}")
        if (dest.nrow, dest.ncol, dest.block_shape, dest.device) != (*size, block_shape, device):
            raise MismatchError(
                f"expected a matrix of {size} blocks of shape {block_shape} on {device}, "
                f"but found {(dest.nrow, dest.ncol)} of shape {dest.block_shape} on {dest.device}"
            )
        self.dest, self.block_type = dest, matrix(block_shape, dest.scalar_type)
        self._options = dict(options or {})
        construction, capacity = (
            self._options.pop("construction", "auto"),
            self._options.pop("capacity", "auto"),
        )
        if construction not in _CONSTRUCTIONS or capacity not in ("auto", "reuse"):
            raise ValueError(
                f"expected a construction among {_CONSTRUCTIONS}, and a capacity of 'auto' or 'reuse'"
            )
        if unknown := self._options.keys() - set(_SPARSE_OPTIONS):
            raise ValueError(f"bsr_options has no option '{min(unknown)}'")
        if self._options.get("topology") == "padded" and dest.row_counts is None:
            raise NotBuiltError("Weft does not choose the padding of a matrix; pass one that is padded")
        is_plain = not any(value and value != "compact" for value in self._options.values())
        self._is_mapped = construction.startswith("mapped")
        if self._is_mapped and not is_plain:
            raise ValueError("a mapped construction needs a compact matrix, and no pruning")
        self._may_map = is_plain and construction == "auto"
        self._must_reuse = self._is_mapped and capacity == "reuse"

    def _known_mapping(self, structure: Hashable, count: int) -> BsrTripletMap | None:
        known: _Pattern | None = vars(self.dest).get("_pattern")
        fits = known is not None and known.mapping.triplet_count == count
        if known and fits and (self._must_reuse or (structure is not None and known.structure == structure)):
            try:
                known.mapping.validate(self.dest)
            except (RuntimeError, ValueError):  # the matrix has other arrays by now
                pass
            else:
                return known.mapping
        if self._must_reuse:
            raise RuntimeError("capacity='reuse' needs a matrix that the same mapped assembly has filled")
        return None

    def fill(
        self,
        blocks: array,
        nodes: Callable[[], tuple[array, array]],
        structure: Hashable = None,
        add: bool = False,
    ) -> None:
        """Sums `blocks[element, i, j]` at the row and column that the tables from `nodes()` have for i and j.

        While `structure` is the same and not None, so are those tables, and the pattern is kept for the next
        call.
        """
        values = blocks.flatten()
        values = values.view(self.dest.dtype) if self.dest.block_size == 1 else values
        keeps = not add and (self._is_mapped or (self._may_map and structure is not None))
        if keeps and (mapping := self._known_mapping(structure, len(values))):
            return bsr_set_from_mapped_values(self.dest, mapping, values)
        row_nodes, column_nodes = nodes()
        rows, columns = _core.fem_pair_nodes(row_nodes=row_nodes, column_nodes=column_nodes)
        vars(self.dest).pop("_pattern", None)
        if add:
            part = new_matrix(
                self.dest.nrow, self.dest.ncol, self.dest.dtype, self.dest.device, values.requires_grad
            )
            bsr_set_from_triplets(
                part, rows, columns, values, None, self._options.get("prune_numerical_zeros", True)
            )
            placing = {name: self._options[name] for name in self._options.keys() & {"masked", "topology"}}
            bsr_axpy(part, self.dest, **placing)
        elif keeps:
            mapping = BsrTripletMap(device=self.dest.device)
            bsr_set_from_triplets(self.dest, rows, columns, values, None, False, build_mapping=mapping)
            # What a capture builds exists only once its graph has run, so only an explicit request reuses
            # that.
            vars(self.dest)["_pattern"] = _Pattern(
                None if self.dest.device.is_capturing else structure, mapping
            )
        else:
            bsr_set_from_triplets(self.dest, rows, columns, values, **self._options)


def new_matrix(rows: int, columns: int, block_type: Any, device: Any, requires_grad: bool) -> BsrMatrix:
    made = bsr_zeros(rows, columns, block_type, device)
    if requires_grad:
        made.values = _core.empty(0, dtype=made.dtype, device=device, requires_grad=True)
    return made
