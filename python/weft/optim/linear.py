"""Iterative solvers of linear systems, and the operators that they take."""

from weft._naming import publish as _publish
from weft.optim._operators import FSAI, LinearOperator, aslinearoperator, preconditioner
from weft.optim._sides import KrylovSolve, MultiRHSOperator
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
    "FSAI",
    "GMRES",
    "BiCGSTAB",
    "KrylovSolve",
    "LinearOperator",
    "LinearSolverState",
    "MultiRHSOperator",
    "SolveResult",
    "aslinearoperator",
    "bicgstab",
    "cg",
    "cr",
    "gmres",
    "preconditioner",
]
_publish(globals(), __all__)
