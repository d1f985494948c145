"""One system with several right sides."""

from __future__ import annotations

import copy
import math
from typing import Any, Literal

from weft import _core
from weft._arrays.array import array
from weft._core import zeros
from weft._types.scalars import SCALARS
from weft.optim._operators import LinearOperator, Matrix, Matvec, aslinearoperator, parts_of, scalar_class
from weft.optim._solvers import positive_integer
from weft.sparse._algebra import Algorithm, check_algorithm

_FLOAT32, _FLOAT64 = SCALARS["float32"], SCALARS["float64"]
_METHODS = {
    "cg": _core.SOLVER_CG,
    "cr": _core.SOLVER_CR,
    "bicgstab": _core.SOLVER_BICGSTAB,
    "gmres": _core.SOLVER_GMRES,
}


def _one_square_system(A: Matrix, label: str) -> LinearOperator:
    operator = aslinearoperator(A)
    if operator is None or operator.shape[0] != operator.shape[-1] or operator.batch_offsets is not None:
        raise ValueError(f"expected `{label}` to be one square system, and no batch")
    return operator


def _at_most(nrhs: int, most: int) -> int:
    if positive_integer("nrhs", nrhs) > most:
        raise ValueError(f"expected at most {most} right sides, but found {nrhs}")
    return int(nrhs)


class _Repeated(Matvec):
    def __init__(self, single: LinearOperator, count: int) -> None:
        self.single, self.count = single, count

    def parts(self) -> _core._Operator:
        parts = parts_of(self.single)
        assert parts is not None
        return {**parts, "repeats": self.count * parts.get("repeats", 1)}


class MultiRHSOperator(LinearOperator):
    """A square operator that acts on each of `nrhs` vectors, which follow each other in one array.

    To a solver it is a batch of `nrhs` systems. `algorithm` makes no difference.
    """

    def __init__(self, A: Matrix, nrhs: int, algorithm: Algorithm = "auto") -> None:
        self.source, self.single = A, _one_square_system(A, "A")
        self.n, self.nrhs = self.single.shape[0], positive_integer("nrhs", nrhs)
        self.algorithm = check_algorithm(algorithm)
        size, device = self.n * self.nrhs, self.single.device
        if size >= 2**31:
            raise ValueError(f"expected fewer than 2^31 unknowns in all, but found {size}")
        offsets = array([i * self.n for i in range(self.nrhs + 1)], dtype=int, device=device)
        product = _Repeated(self.single, self.nrhs)
        super().__init__((size, size), self.single.scalar_type, device, product, offsets, self.n)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source, self.nrhs, self.algorithm)

    def with_nrhs(self, nrhs: int) -> MultiRHSOperator:
        """The same for fewer vectors."""
        return MultiRHSOperator(self.source, _at_most(nrhs, self.nrhs), self.algorithm)


class KrylovSolve:
    """Solves one square system of float32 or float64 for `nrhs` right sides at a time, without the host.

    A side has converged when |b - A x| <= max(tol |b|, atol). `M` is a preconditioner for one side, or a
    `MultiRHSOperator`. `restart` is for "gmres". A `BsrMatrix` can be iterated in another `working_dtype`,
    which `M` then has. With `residual="fresh"`, a side is judged by b - A x in the type of `A`, and not by
    the residual that the method tracks. `algorithm` makes no difference.

    A solve sets `iterations`, `absolute_residual`, `relative_residual`, `tolerance` and `converged`, which
    have an element for each side. Since `reset_stats`, `stats` has the sum and the most of `iterations`, the
    failed sides and all sides; and `residual_maxima` the largest absolute and relative residual.
    """

    def __init__(
        self,
        A: Matrix,
        nrhs: int = 1,
        *,
        method: Literal["cg", "cr", "bicgstab", "gmres"],
        M: Matrix | None = None,
        tol: float | None = None,
        atol: float = 0.0,
        maxiter: int = 1000,
        restart: int | None = None,
        working_dtype: Any = None,
        algorithm: Algorithm = "auto",
        residual: Literal["recurrence", "fresh"] = "recurrence",
    ) -> None:
        if method not in _METHODS:
            raise ValueError(f"expected a method among {tuple(_METHODS)}, but found {method!r}")
        if residual not in ("recurrence", "fresh"):
            raise ValueError(f"expected 'recurrence' or 'fresh' as the residual, but found {residual!r}")
        if restart is not None and method != "gmres":
            raise ValueError(f"`restart` is for 'gmres', but the method is {method!r}")
        check_algorithm(algorithm)
        self.source, self._A = A, _one_square_system(A, "A")
        self.n, self.device, self.dtype = self._A.shape[0], self._A.device, self._A.scalar_type
        self.working_dtype = self.dtype if working_dtype is None else scalar_class(working_dtype)
        if not {self.dtype, self.working_dtype} <= {_FLOAT32, _FLOAT64}:
            raise TypeError("expected float32 or float64 in `A` and as the `working_dtype`")
        self.method, self.residual, self.maxiter = method, residual, positive_integer("maxiter", maxiter)
        self.restart = None
        if method == "gmres":
            self.restart = min(
                64 if restart is None else positive_integer("restart", restart), max(self.n, 1)
            )
        default = 1e-6 if self.working_dtype is _FLOAT32 else 1e-12
        self.tol, self.atol = default if tol is None else float(tol), float(atol)
        if not (0 <= self.tol < math.inf and 0 <= self.atol < math.inf and self.tol + self.atol > 0):
            raise ValueError(
                f"expected finite tolerances of 0 or more, not both 0, but found {tol} and {atol}"
            )
        self._prepare(positive_integer("nrhs", nrhs), aslinearoperator(M))

    def _prepare(self, nrhs: int, M: LinearOperator | None) -> None:
        if M is not None:
            size = self.n * (1 if M.batch_offsets is None else nrhs)
            if (
                M.shape[0] != size
                or M.batch_count not in (1, nrhs)
                or M.scalar_type is not self.working_dtype
            ):
                raise ValueError(
                    f"expected `M` to be of {self.working_dtype.__name__}, for {self.n} unknowns or "
                    f"{nrhs} times that, but found {M.scalar_type.__name__} in the shape {M.shape}"
                )
        self.nrhs, self._M = nrhs, M

        def new(dtype: Any, size: int = nrhs) -> array:
            return zeros(size, dtype=dtype, device=self.device)

        self.iterations, self.converged, self.stats = new(int), new(int), new(int, 4)
        self.absolute_residual, self.relative_residual, self.tolerance = (new(_FLOAT64) for _ in range(3))
        self.residual_maxima = new(_FLOAT64, 2)
        self._outputs: _core._SolveOutputs = {
            "iterations": new(int, 1),
            "squared_residuals": new(self.working_dtype),
            "squared_tolerances": new(self.working_dtype),
            "states": None,
        }
        wider = _FLOAT64 if self.working_dtype is _FLOAT64 else self.dtype
        self._fresh = new(wider) if self.residual == "fresh" else None

    def with_nrhs(self, nrhs: int, *, M: Matrix | None = None) -> KrylovSolve:
        """The same for fewer sides, with its own diagnostics. An `M` that is a batch has to be replaced."""
        other = copy.copy(self)
        other._prepare(_at_most(nrhs, self.nrhs), self._M if M is None else aslinearoperator(M))
        return other

    def update(self) -> None:
        """Has nothing to do: each solve reads the matrix as it is then."""

    def reset_stats(self) -> None:
        """Zeroes `stats` and `residual_maxima`."""
        self.stats.zero_()
        self.residual_maxima.zero_()

    def _check_sides(self, label: str, sides: array) -> None:
        shapes = [(self.nrhs, self.n), (self.n,)] if self.nrhs == 1 else [(self.nrhs, self.n)]
        if not isinstance(sides, array) or sides.shape not in shapes or sides.dtype is not self.dtype:
            raise ValueError(
                f"expected `{label}` to be an array of {self.dtype.__name__} of shape {shapes[0]}"
            )
        if sides.device != self.device or not sides.is_contiguous:
            raise ValueError(f"expected `{label}` to be contiguous, and on {self.device}")

    def _diagnostics(self) -> _core._SidesDiagnostics:
        return {
            "iterations": self.iterations,
            "absolute_residuals": self.absolute_residual,
            "relative_residuals": self.relative_residual,
            "tolerances": self.tolerance,
            "converged": self.converged,
            "totals": self.stats,
            "largest_residuals": self.residual_maxima,
        }

    def solve(
        self, rhs: array, out: array, x0: array | None = None, *, diagnostics: bool = True
    ) -> tuple[array, array, array]:
        """Solves for each row of `rhs` into `out`, starting from `x0` or from zero. The three may overlap.

        Returns arrays that the next solve overwrites: the most iterations of any side, and the squared
        residual and tolerance of each. Without `diagnostics`, the attributes stay as they were.
        """
        for label, sides in ("rhs", rhs), ("out", out), ("x0", out if x0 is None else x0):
            self._check_sides(label, sides)
        _core.solve_sides(
            solver=_METHODS[self.method],
            a=parts_of(self._A),
            preconditioner=parts_of(self._M),
            preconditioner_is_batch=self._M is not None and self._M.batch_count > 1,
            b=rhs,
            x=out,
            guess=x0,
            count=self.nrhs,
            working_type=self.working_dtype,
            tolerance=self.tol,
            absolute_tolerance=self.atol,
            max_iterations=min(self.maxiter, 2**31 - 1),
            restart=self.restart or 0,
            outputs=self._outputs,
            fresh_squared_residuals=self._fresh,
            diagnostics=self._diagnostics() if diagnostics else None,
        )
        residuals = self._outputs["squared_residuals"] if self._fresh is None else self._fresh
        return self._outputs["iterations"], residuals, self._outputs["squared_tolerances"]
