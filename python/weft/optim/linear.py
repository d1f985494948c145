"""Iterative solvers of linear systems, and the operators that they take."""

from weft._naming import publish as _publish
from weft.optim._operators import LinearOperator, aslinearoperator, preconditioner
from weft.optim._solvers import (
    CG,
    CR,
    GMRES,
    BiCGSTAB,
    LinearSolverState,
    SolveResult,
    bicgstab,
    cg,
    cr,
    gmres,
)

__all__ = [
    "CG",
    "CR",
    "GMRES",
    "BiCGSTAB",
    "LinearOperator",
    "LinearSolverState",
    "SolveResult",
    "aslinearoperator",
    "bicgstab",
    "cg",
    "cr",
    "gmres",
    "preconditioner",
]
_publish(globals(), __all__)
