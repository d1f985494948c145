"""The solvers' arguments and results. Their loops are in the library."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any, ClassVar

from weft import _core
from weft._arrays.array import array
from weft._core import empty
from weft.optim._operators import Matrix, aslinearoperator, parts_of, scalar_class

Callback = Callable[[int, float, float], object]

_STATES = {
    _core.SOLVE_RUNNING: "running",
    _core.SOLVE_CONVERGED: "converged",
    _core.SOLVE_OUT_OF_ITERATIONS: "out of iterations",
    _core.SOLVE_BREAKDOWN: "breakdown",
    _core.SOLVE_STALLED: "stalled",
}


def positive_integer(name: str, value: int) -> int:
    if isinstance(value, bool):
        raise TypeError(f"expected an integer for `{name}`, but found a bool")
    if operator.index(value) <= 0:
        raise ValueError(f"expected a positive `{name}`, but found {value}")
    return operator.index(value)


def _choose_graph(use_graph: bool | None, use_cuda_graph: bool) -> bool:
    return use_cuda_graph if use_graph is None else use_graph


class SolveResult(tuple[Any, Any, Any]):
    """(iterations, residual, tolerance), and how the solve ended.

    They are numbers; or, if the host did not wait, arrays on the device, where the last two are squared and
    have an element for each system. `states` then has one too, which is 1 if the system has converged.
    """

    states: array | None = None
    _state = _core.SOLVE_RUNNING

    @property
    def status(self) -> str:
        """One of "converged", "out of iterations", "breakdown" and "stalled". It may wait for the device."""
        states = [self._state] if self.states is None else self.states.numpy().tolist()
        return next((_STATES[state] for state in states if _STATES[state] != "converged"), "converged")

    @property
    def converged(self) -> bool:
        """Whether every system has. It may wait for the device."""
        return self.status == "converged"

    def _as_outputs(self) -> _core._SolveOutputs:
        iterations, residuals, tolerances = self
        return {
            "iterations": iterations,
            "squared_residuals": residuals,
            "squared_tolerances": tolerances,
            "states": self.states,
        }


class LinearSolverState:
    """A solve with its settings. Each call runs it, and may replace operands for that once."""

    _solver: ClassVar[int]  # a weft_solver
    _restart: int | None = None
    _is_left = False

    def __init__(
        self,
        A: Matrix,
        b: array,
        x: array,
        tol: float | None = None,
        atol: float | None = None,
        maxiter: float | None = 0,
        M: Matrix | None = None,
        callback: Callback | None = None,
        check_every: int = 10,
        use_cuda_graph: bool = True,
        *,
        use_graph: bool | None = None,
    ) -> None:
        if not hasattr(self, "_solver"):
            raise NotImplementedError("use one of the subclasses CG, CR, BiCGSTAB and GMRES")
        self._A, self._b, self._x, self._M = aslinearoperator(A), b, x, aslinearoperator(M)
        # Either tolerance stands in for the other. To the library, two zeros mean its defaults.
        relative = atol if tol is None else tol
        absolute = tol if atol is None else atol
        self._tolerances = (0.0, 0.0) if relative is None else (relative, absolute or sys.float_info.min)
        self._maxiter = math.ceil(min(maxiter or 0, 2**31 - 1))
        self._callback, self._check_every = callback, check_every
        self._use_cuda_graph = _choose_graph(use_graph, use_cuda_graph)
        self._on_device: dict[object, SolveResult] = {}

    def _set_restart(self, restart: int | None) -> None:
        self._restart = None if restart is None else positive_integer("restart", restart)

    def _device_result(self, x: array, count: int) -> SolveResult:
        """Every call writes the same arrays."""
        scalar = scalar_class(x.dtype)
        key = (x.device, scalar, count)
        if key not in self._on_device:
            iterations = empty(1, dtype=int, device=x.device)
            residuals, tolerances = (empty(count, dtype=scalar, device=x.device) for _ in range(2))
            self._on_device[key] = SolveResult((iterations, residuals, tolerances))
            self._on_device[key].states = empty(count, dtype=int, device=x.device)
        return self._on_device[key]

    def __call__(
        self, A: Matrix | None = None, b: array | None = None, x: array | None = None, M: Matrix | None = None
    ) -> SolveResult:
        A = self._A if A is None else aslinearoperator(A)
        M = self._M if M is None else aslinearoperator(M)
        b = self._b if b is None else b
        x = self._x if x is None else x
        if A is None or not isinstance(x, array):
            raise TypeError("expected a matrix for `A` and an array for `x`")
        waits = self._check_every != 0 and not x.device.is_capturing
        result = None if waits else self._device_result(x, max(A.batch_count, 0))
        tolerance, absolute_tolerance = self._tolerances
        ended = _core.solve(
            solver=self._solver,
            a=parts_of(A),
            b=b,
            x=x,
            dtype=x.dtype,
            preconditioner=parts_of(M),
            preconditions_left=self._is_left,
            tolerance=tolerance,
            absolute_tolerance=absolute_tolerance,
            max_iterations=self._maxiter,
            restart=self._restart or 0,
            check_every=self._check_every,
            batch_offsets=A.batch_offsets,
            max_batch_length=A.max_batch_length or 0,
            monitor=self._callback if waits else None,
            unrolls=not self._use_cuda_graph,
            outputs=None if result is None else result._as_outputs(),
        )
        if result is None:
            assert ended is not None
            result = SolveResult((ended["iterations"], ended["residual"], ended["tolerance"]))
            result._state = ended["state"]
        return result


class _Symmetric(LinearSolverState):
    def __init__(
        self,
        A: Matrix,
        b: array,
        x: array,
        tol: float | None = None,
        atol: float | None = None,
        maxiter: float | None = 0,
        M: Matrix | None = None,
        callback: Callback | None = None,
        check_every: int = 10,
        use_cuda_graph: bool = True,
        *,
        restart: int | None = None,
        use_graph: bool | None = None,
    ) -> None:
        use_graph = _choose_graph(use_graph, use_cuda_graph)
        super().__init__(A, b, x, tol, atol, maxiter, M, callback, check_every, use_graph)
        self._set_restart(restart)


class CG(_Symmetric):
    """A solve by `cg` that can be run again."""

    _solver = _core.SOLVER_CG


class CR(_Symmetric):
    """A solve by `cr` that can be run again."""

    _solver = _core.SOLVER_CR


class BiCGSTAB(LinearSolverState):
    """A solve by `bicgstab` that can be run again."""

    _solver = _core.SOLVER_BICGSTAB

    def __init__(
        self,
        A: Matrix,
        b: array,
        x: array,
        tol: float | None = None,
        atol: float | None = None,
        maxiter: float | None = 0,
        M: Matrix | None = None,
        callback: Callback | None = None,
        check_every: int = 10,
        use_cuda_graph: bool = True,
        is_left_preconditioner: bool = False,
        *,
        use_graph: bool | None = None,
    ) -> None:
        use_graph = _choose_graph(use_graph, use_cuda_graph)
        super().__init__(A, b, x, tol, atol, maxiter, M, callback, check_every, use_graph)
        self._is_left = is_left_preconditioner


class GMRES(LinearSolverState):
    """A solve by `gmres` that can be run again."""

    _solver = _core.SOLVER_GMRES

    def __init__(
        self,
        A: Matrix,
        b: array,
        x: array,
        tol: float | None = None,
        atol: float | None = None,
        restart: int = 31,
        maxiter: float | None = 0,
        M: Matrix | None = None,
        callback: Callback | None = None,
        check_every: int = 31,
        use_cuda_graph: bool = True,
        is_left_preconditioner: bool = False,
        *,
        use_graph: bool | None = None,
    ) -> None:
        use_graph = _choose_graph(use_graph, use_cuda_graph)
        super().__init__(A, b, x, tol, atol, maxiter, M, callback, check_every, use_graph)
        self._set_restart(restart)
        self._is_left = is_left_preconditioner


def cg(
    A: Matrix,
    b: array,
    x: array,
    tol: float | None = None,
    atol: float | None = None,
    maxiter: float | None = 0,
    M: Matrix | None = None,
    callback: Callback | None = None,
    check_every: int = 10,
    use_cuda_graph: bool = True,
    run: bool = True,
    *,
    restart: int | None = None,
    use_graph: bool | None = None,
) -> Any:
    """Solves A x = b by conjugate gradients, starting from `x`. A must be symmetric and positive definite.

    It stops once |b - A x| <= max(tol |b|, atol), or after `maxiter` iterations; 0 stands for about the
    number of unknowns. `M` is an approximate inverse of A. Every `restart` iterations it starts again from
    b - A x; it then counts whole cycles, and calls back only between them.

    Every `check_every` iterations the host looks whether the device has stopped, and calls
    `callback(iterations, residual, tolerance)`. With 0, or in a capture, it does neither: the loop is part
    of a graph, unless `use_graph` is False, and the result stays on the device. `use_cuda_graph` is another
    name of `use_graph`.

    Returns a `SolveResult`, or with `run=False` an object that solves whenever it is called.
    """
    use_graph = _choose_graph(use_graph, use_cuda_graph)
    state = CG(A, b, x, tol, atol, maxiter, M, callback, check_every, use_graph, restart=restart)
    return state() if run else state


def cr(
    A: Matrix,
    b: array,
    x: array,
    tol: float | None = None,
    atol: float | None = None,
    maxiter: float | None = 0,
    M: Matrix | None = None,
    callback: Callback | None = None,
    check_every: int = 10,
    use_cuda_graph: bool = True,
    run: bool = True,
    *,
    restart: int | None = None,
    use_graph: bool | None = None,
) -> Any:
    """As `cg`, by conjugate residuals. A must be symmetric, and may be indefinite."""
    use_graph = _choose_graph(use_graph, use_cuda_graph)
    state = CR(A, b, x, tol, atol, maxiter, M, callback, check_every, use_graph, restart=restart)
    return state() if run else state


def bicgstab(
    A: Matrix,
    b: array,
    x: array,
    tol: float | None = None,
    atol: float | None = None,
    maxiter: float | None = 0,
    M: Matrix | None = None,
    callback: Callback | None = None,
    check_every: int = 10,
    use_cuda_graph: bool = True,
    is_left_preconditioner: bool = False,
    run: bool = True,
    *,
    use_graph: bool | None = None,
) -> Any:
    """As `cg`, by stabilized biconjugate gradients, for any square A."""
    use_graph = _choose_graph(use_graph, use_cuda_graph)
    state = BiCGSTAB(A, b, x, tol, atol, maxiter, M, callback, check_every, use_graph, is_left_preconditioner)
    return state() if run else state


def gmres(
    A: Matrix,
    b: array,
    x: array,
    tol: float | None = None,
    atol: float | None = None,
    restart: int = 31,
    maxiter: float | None = 0,
    M: Matrix | None = None,
    callback: Callback | None = None,
    check_every: int = 31,
    use_cuda_graph: bool = True,
    is_left_preconditioner: bool = False,
    run: bool = True,
    *,
    use_graph: bool | None = None,
) -> Any:
    """As `cg`, by restarted GMRES, for any square A. It calls back only between cycles."""
    use_graph = _choose_graph(use_graph, use_cuda_graph)
    state = GMRES(
        A, b, x, tol, atol, restart, maxiter, M, callback, check_every, use_graph, is_left_preconditioner
    )
    return state() if run else state
