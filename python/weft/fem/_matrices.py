"""Summing the blocks of elements into a sparse matrix."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError
from weft._types.classes import matrix
from weft.fem._views import run, wp
from weft.sparse import (
    BsrMatrix,
    BsrTripletMap,
    bsr_axpy,
    bsr_set_from_mapped_values,
    bsr_set_from_triplets,
    bsr_set_zero,
    bsr_zeros,
)

_CONSTRUCTIONS = ("auto", "triplets", "row_compress", "mapped", "mapped_atomic")
_PLACING_OPTIONS = {"masked", "topology"}


class _Pattern(NamedTuple):
    """What a matrix keeps of the assembly that gave it its blocks."""

    structure: Hashable
    mapping: BsrTripletMap
    is_from_capture: bool  # so it exists only once its graph has run


def _fits(mapping: BsrTripletMap, dest: BsrMatrix) -> bool:
    try:
        mapping.validate(dest)
    except (RuntimeError, ValueError):  # the matrix has other arrays by now
        return False
    return True


def _count_rows(rows: Any, counts: Any) -> None:
    row = rows[wp.tid()]
    if row >= 0 and row < len(counts):
        wp.atomic_add(counts, row, 1)


class MatrixTarget:
    """A matrix of the right size, and how blocks get into it."""

    def __init__(
        self,
        dest: Any,
        size: tuple[int, int],
        block_shape: tuple[int, int],
        device: Any,
        options: Mapping[str, Any] | None,
        is_new: bool = False,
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
        if unknown := self._options.keys() - _PLACING_OPTIONS - {"prune_numerical_zeros"}:
            raise ValueError(f"bsr_options has no option '{min(unknown)}'")
        is_plain = not any(value and value != "compact" for value in self._options.values())
        self._is_mapped = construction.startswith("mapped")
        if self._is_mapped and not is_plain:
            raise ValueError("a mapped construction needs a compact matrix, and no pruning")
        self._may_map = is_plain and construction == "auto" and not is_new
        self._is_padded, self._reuses = self._options.get("topology") == "padded", capacity == "reuse"
        self._prunes = self._options.get("prune_numerical_zeros", True)

    def _known_mapping(self, structure: Hashable, count: int) -> BsrTripletMap | None:
        """Where the structure can change unseen, only `capacity="reuse"` says that it has not."""
        known: _Pattern | None = vars(self.dest).get("_pattern")
        is_asked_for = self._is_mapped and self._reuses
        if known is None or known.mapping.triplet_count != count or not _fits(known.mapping, self.dest):
            if is_asked_for:
                raise RuntimeError("capacity='reuse' needs a matrix that the same mapped assembly has filled")
            return None
        is_trusted = is_asked_for or (structure is not None and not known.is_from_capture)
        return known.mapping if is_trusted and known.structure == structure else None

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
        dest, values = self.dest, blocks.flatten()
        values = values.view(dest.dtype) if dest.block_size == 1 else values
        keeps = not add and (self._is_mapped or (self._may_map and structure is not None))
        if keeps and (mapping := self._known_mapping(structure, len(values))):
            return bsr_set_from_mapped_values(dest, mapping, values)
        row_nodes, column_nodes = nodes()
        rows, columns = _core.fem_pair_nodes(row_nodes=row_nodes, column_nodes=column_nodes)
        vars(dest).pop("_pattern", None)
        if add:
            self._add(rows, columns, values)
        elif keeps:
            mapping = BsrTripletMap(device=dest.device)
            bsr_set_from_triplets(dest, rows, columns, values, None, False, build_mapping=mapping)
            vars(dest)["_pattern"] = _Pattern(structure, mapping, dest.device.is_capturing)
        else:
            self._set(rows, columns, values)

    @property
    def _may_keep_padding(self) -> bool:
        return self._is_padded and self._reuses and self.dest.row_counts is not None

    def _set(self, rows: array, columns: array, values: array) -> None:
        """A padded row gets room for all of its triplets, unless the matrix would grow and is not to."""
        dest = self.dest
        keeps_padding = self._may_keep_padding and len(values) > len(dest.values)
        if self._is_padded and not keeps_padding:
            counts = _core.zeros(dest.nrow, dtype=wp.int32, device=dest.device)
            run(_count_rows, len(rows), rows, counts, device=dest.device, records=False)
            bsr_set_zero(dest, topology="padded", row_capacity=counts, nnz_capacity=len(rows))
        bsr_set_from_triplets(dest, rows, columns, values, **self._options)
        if keeps_padding:
            self._check_padding()

    def _add(self, rows: array, columns: array, values: array) -> None:
        dest = self.dest
        part = new_matrix(dest.nrow, dest.ncol, dest.dtype, dest.device, values.requires_grad)
        bsr_set_from_triplets(part, rows, columns, values, None, self._prunes)
        if self._is_padded and not self._may_keep_padding:
            bsr_axpy(dest, part)
            return self._set(part.uncompress_rows(), part.columns[: part.nnz], part.values[: part.nnz])
        bsr_axpy(
            part, dest, **{name: self._options[name] for name in self._options.keys() & _PLACING_OPTIONS}
        )
        if self._is_padded:
            self._check_padding()

    def _check_padding(self) -> None:
        if not self.dest.device.is_capturing and self.dest.status_sync():
            raise RuntimeError("a row of the padded matrix has too little room; pass capacity='auto'")


def new_matrix(rows: int, columns: int, block_type: Any, device: Any, requires_grad: bool) -> BsrMatrix:
    made = bsr_zeros(rows, columns, block_type, device)
    if requires_grad:
        made.values = _core.empty(0, dtype=made.dtype, device=device, requires_grad=True)
    return made
