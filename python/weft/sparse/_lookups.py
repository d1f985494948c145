"""Functions with which a kernel finds its way in a matrix. Each gives -1 where there is no block."""

# mypy: ignore-errors
from weft._arrays.array import array
from weft._language import namespace as wp
from weft._language.function import func


@func
def _first_above(sorted: array(dtype=int), begin: int, end: int, value: int) -> int:
    low = begin
    high = end
    while low < high:
        middle = low + (high - low) // 2
        if sorted[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low


@func
def _position(columns: array(dtype=int), begin: int, end: int, column: int) -> int:
    block = _first_above(columns, begin, end, column) - 1
    if block >= begin and columns[block] == column:
        return block
    return -1


@func
def bsr_row_index(offsets: array(dtype=int), row_count: int, block_index: int) -> int:
    """The row of a block."""
    row = _first_above(offsets, 0, row_count + 1, block_index) - 1
    return wp.where(row < row_count, row, -1)


@func
def bsr_row_index(  # noqa: F811
    offsets: array(dtype=int), row_count: int, block_index: int, row_counts: array(dtype=int)
) -> int:
    row = bsr_row_index(offsets, row_count, block_index)
    if row >= 0 and row_counts.shape[0] > 0 and block_index >= offsets[row] + row_counts[row]:
        return -1
    return row


@func
def bsr_block_index(row: int, col: int, bsr_offsets: array(dtype=int), bsr_columns: array(dtype=int)) -> int:
    """The index of the block at a row and column."""
    if row < 0 or row >= bsr_offsets.shape[0] - 1:
        return -1
    return _position(bsr_columns, bsr_offsets[row], bsr_offsets[row + 1], col)


@func
def bsr_block_index(  # noqa: F811
    row: int,
    col: int,
    bsr_offsets: array(dtype=int),
    bsr_columns: array(dtype=int),
    bsr_row_counts: array(dtype=int),
) -> int:
    if row < 0 or row >= bsr_row_counts.shape[0]:
        return bsr_block_index(wp.where(bsr_row_counts.shape[0] > 0, -1, row), col, bsr_offsets, bsr_columns)
    return _position(bsr_columns, bsr_offsets[row], bsr_offsets[row] + bsr_row_counts[row], col)
