"""Random sparse matrices, and a reading of them that does not go through the library."""

import numpy as np

import weft as wp
from weft import sparse


def ints(values):
    return wp.array(np.asarray(values, np.int32), dtype=int)


def block_type(shape, scalar=wp.float64):
    return scalar if shape == (1, 1) else wp.types.matrix(shape, scalar)


def small_numbers(rng, *shape):
    """Their sums and products are exact in every scalar type but the narrowest."""
    return rng.integers(1, 4, shape) * rng.choice([-1, 1], shape)


def scatter(size, rows, columns, blocks):
    """The dense matrix of triplets."""
    out = np.zeros((*size, *blocks.shape[1:]))
    inside = (rows >= 0) & (rows < size[0]) & (columns >= 0) & (columns < size[1])
    np.add.at(out, (rows[inside], columns[inside]), blocks[inside])
    return out.transpose(0, 2, 1, 3).reshape(size[0] * blocks.shape[1], size[1] * blocks.shape[2])


def random_triplets(rng, size, block, count):
    """Some are outside the matrix."""
    rows, columns = (rng.integers(-1, n + 1, count) for n in size)
    return rows, columns, small_numbers(rng, count, *block)


def random_matrix(rng, size, block=(1, 1), count=None, scalar=wp.float64, padded=False):
    """A matrix, and the same as a dense array."""
    rows, columns, blocks = random_triplets(rng, size, block, 3 * size[0] if count is None else count)
    made = sparse.bsr_zeros(*size, block_type(block, scalar), row_capacity=size[1] if padded else None)
    if padded:
        made.columns.fill_(0)
        made.values.fill_(77)
    values = wp.array(blocks, dtype=scalar)
    sparse.bsr_set_from_triplets(
        made, ints(rows), ints(columns), values, topology="padded" if padded else None
    )
    return made, scatter(size, rows, columns, blocks)


def places(matrix):
    """The index, row and column of each block, which must be in order."""
    offsets = matrix.offsets.numpy()[: matrix.nrow + 1]
    assert offsets[0] == 0 and offsets[-1] <= matrix.nnz <= min(matrix.columns.size, matrix.values.size)
    counts = np.diff(offsets) if matrix.row_counts is None else matrix.row_counts.numpy()[: matrix.nrow]
    rows = np.repeat(np.arange(matrix.nrow), counts)
    index = offsets[rows] + np.arange(rows.size) - (np.cumsum(counts) - counts)[rows]
    columns = matrix.columns.numpy()[index]
    assert np.all(np.diff(rows * matrix.ncol + columns) > 0) and np.all(
        (columns >= 0) & (columns < matrix.ncol)
    )
    return index, rows, columns


def dense(matrix, values=None):
    index, rows, columns = places(matrix)
    blocks = (matrix.values if values is None else values).numpy()[index].reshape(-1, *matrix.block_shape)
    return scatter((matrix.nrow, matrix.ncol), rows, columns, blocks)


def mask(matrix):
    """1 where the matrix has a block."""
    _, rows, columns = places(matrix)
    return scatter((matrix.nrow, matrix.ncol), rows, columns, np.ones((rows.size, *matrix.block_shape)))
