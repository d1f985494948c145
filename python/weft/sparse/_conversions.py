"""To and from dense arrays and SciPy's matrices."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike
from weft._types.numpy import dtype_from_numpy
from weft._types.scalars import SCALARS
from weft.sparse._algebra import bsr_copy
from weft.sparse._building import bsr_from_triplets, bsr_zeros
from weft.sparse._matrix import BsrMatrix, Expression, block_type_of, factors


def bsr_from_dense(dense: Any, block_shape: tuple[int, int] = (1, 1), device: DeviceLike = None) -> BsrMatrix:
    """The blocks of a two-dimensional array, Weft's or NumPy's, that are not zero."""
    if not isinstance(dense, array):
        dense = np.asarray(dense)
        dense = array(dense, dtype=dtype_from_numpy(dense.dtype), device=device)
    elif device is not None:
        dense = dense.to(device)
    made = bsr_zeros(0, 0, block_type_of(dense.dtype, block_shape), dense.device)
    made._update(_core.bsr_set_dense(matrix=made._parts(), dense=dense))
    return made


def bsr_to_dense(A: Expression, out: array | None = None) -> array:
    """The matrix as a two-dimensional array of scalars, on its device."""
    base, scale = factors(A)
    if out is None:
        out = _core.empty(A.shape, dtype=A.scalar_type, device=A.device, requires_grad=A.requires_grad)
    _core.bsr_get_dense(matrix=base._parts(), scale=scale, out=out)
    return out


def bsr_from_scipy(
    matrix: Any, block_shape: tuple[int, int] | None = None, device: DeviceLike = None
) -> BsrMatrix:
    """A copy of a sparse matrix or array of any format. By default, the blocks are its own or scalars."""
    if not hasattr(matrix, "tobsr") or len(matrix.shape) != 2:
        raise TypeError(f"expected a two-dimensional SciPy sparse matrix, but found {type(matrix).__name__}")
    shape = tuple(block_shape or getattr(matrix, "blocksize", (1, 1)))
    blocks = matrix.tobsr(blocksize=shape)
    size = matrix.shape[0] // shape[0], matrix.shape[1] // shape[1]
    count = blocks.indptr[-1]
    rows = array(np.repeat(np.arange(size[0]), np.diff(blocks.indptr)), dtype=int, device=device)
    columns = array(blocks.indices[:count], dtype=int, device=device)
    block = block_type_of(dtype_from_numpy(blocks.dtype), shape)
    data = blocks.data[:count].reshape(count, *getattr(block, "_shape_", ()))
    return bsr_from_triplets(*size, rows, columns, array(data, dtype=block, device=device), False)


def bsr_to_scipy(A: Expression) -> Any:
    """A copy as a `bsr_array`, or a `csr_array` if the blocks are scalars. 16-bit floats become float32."""
    scipy = import_module("scipy.sparse")
    is_narrow = factors(A)[0].scalar_type in (SCALARS["float16"], SCALARS["bfloat16"])
    packed = bsr_copy(A, scalar_type=SCALARS["float32"] if is_narrow else None)
    count = packed.nnz_sync()
    data = packed.scalar_values.numpy()[:count].copy()
    indices = packed.columns.numpy()[:count].copy(), packed.offsets.numpy().copy()
    if A.block_size == 1:
        return scipy.csr_array((data.reshape(count), *indices), shape=A.shape)
    return scipy.bsr_array((data, *indices), shape=A.shape, blocksize=A.block_shape)
