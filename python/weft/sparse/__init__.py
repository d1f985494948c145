"""Block-sparse row (BSR) matrices. With blocks that are scalars, they are CSR matrices."""

from weft._naming import publish as _publish
from weft._shims.calls import bsr_axpy_work_arrays as bsr_axpy_work_arrays
from weft.sparse._algebra import (
    bsr_assign as bsr_assign,
    bsr_axpy as bsr_axpy,
    bsr_copy as bsr_copy,
    bsr_mm as bsr_mm,
    bsr_mm_work_arrays as bsr_mm_work_arrays,
    bsr_mv as bsr_mv,
    bsr_scale as bsr_scale,
    bsr_set_transpose as bsr_set_transpose,
    bsr_transposed as bsr_transposed,
)
from weft.sparse._building import (
    bsr_compress as bsr_compress,
    bsr_diag as bsr_diag,
    bsr_from_triplets as bsr_from_triplets,
    bsr_get_diag as bsr_get_diag,
    bsr_identity as bsr_identity,
    bsr_set_diag as bsr_set_diag,
    bsr_set_from_triplets as bsr_set_from_triplets,
    bsr_set_identity as bsr_set_identity,
    bsr_set_zero as bsr_set_zero,
    bsr_zeros as bsr_zeros,
)
from weft.sparse._conversions import (
    bsr_from_dense as bsr_from_dense,
    bsr_from_scipy as bsr_from_scipy,
    bsr_to_dense as bsr_to_dense,
    bsr_to_scipy as bsr_to_scipy,
)
from weft.sparse._lookups import bsr_block_index as bsr_block_index, bsr_row_index as bsr_row_index
from weft.sparse._maps import (
    BsrTripletMap as BsrTripletMap,
    bsr_set_from_mapped_values as bsr_set_from_mapped_values,
)
from weft.sparse._matrix import (
    BSR_STATUS_ROW_CAPACITY_EXCEEDED as BSR_STATUS_ROW_CAPACITY_EXCEEDED,
    BSR_STATUS_SUCCESS as BSR_STATUS_SUCCESS,
    BsrMatrix as BsrMatrix,
    bsr_matrix_t as bsr_matrix_t,
)

_publish(globals(), [name for name in globals() if not name.startswith("_")])
