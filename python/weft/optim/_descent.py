"""Adam and SGD. They keep settings and state as plain attributes, which may be changed between steps."""

from __future__ import annotations

from collections.abc import Sequence

from weft import _core
from weft._arrays.array import array
from weft._errors import as_mismatch


def _fit_state(params: Sequence[array] | None, old: list[array]) -> list[array]:
    if params is None:
        return old
    _require_list(params, "parameters")
    is_alike = len(old) == len(params)
    return [_core.optimizer_state(param, old[i] if is_alike else None) for i, param in enumerate(params)]


def _require_list(arrays: Sequence[array], what: str) -> None:
    # An array is a sequence too, of its rows.
    if isinstance(arrays, array):
        raise TypeError(f"expected a list of arrays as the {what}, but found one array; put it in a list")


def _checked_params(
    params: Sequence[array] | None, grads: Sequence[array], *states: list[array]
) -> tuple[array, ...]:
    if params is None:
        raise RuntimeError("this optimizer has no parameters; call set_params first")
    _require_list(grads, "gradients")
    if len(grads) != len(params):
        raise RuntimeError(
            f"expected {len(params)} gradients, one for each parameter, but found {len(grads)}"
        )
    if any(len(state) != len(params) for state in states):
        raise RuntimeError("the number of parameters has changed; call set_params")
    return tuple(params)


class Adam:
    """Adam (Kingma and Ba). `m` and `v` hold the moments of each parameter, and `t` counts the steps."""

    def __init__(
        self,
        params: Sequence[array] | None = None,
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-08,
    ) -> None:
        self.lr, self.eps, self.t = lr, eps, 0
        self.beta1, self.beta2 = betas
        self.m: list[array] = []
        self.v: list[array] = []
        self.set_params(params)

    def set_params(self, params: Sequence[array] | None) -> None:
        """Chooses the arrays to optimize. Moments that still fit are kept, and so is `t`."""
        self.m, self.v = _fit_state(params, self.m), _fit_state(params, self.v)
        self.params = params

    def reset_internal_state(self) -> None:
        """Zeroes the moments and `t`."""
        for moment in (*self.m, *self.v):
            moment.zero_()
        self.t = 0

    def step(self, grad: Sequence[array]) -> None:
        """Updates each parameter from its gradient in `grad`."""
        params = _checked_params(self.params, grad, self.m, self.v)
        with as_mismatch():
            self.t = _core.adam_step(
                params=params,
                grads=tuple(grad),
                first_moments=tuple(self.m),
                second_moments=tuple(self.v),
                lr=self.lr,
                beta1=self.beta1,
                beta2=self.beta2,
                eps=self.eps,
                step_count=self.t,
            )

    @staticmethod
    def step_detail(
        g: array, m: array, v: array, lr: float, beta1: float, beta2: float, t: int, eps: float, params: array
    ) -> None:
        """Updates one array and its moments, after `t` earlier steps."""
        _core.adam_step(
            params=(params,),
            grads=(g,),
            first_moments=(m,),
            second_moments=(v,),
            lr=lr,
            beta1=beta1,
            beta2=beta2,
            eps=eps,
            step_count=t,
        )


class SGD:
    """Gradient descent with momentum. `b` holds the velocity of each parameter, and `t` counts the steps."""

    def __init__(
        self,
        params: Sequence[array] | None = None,
        lr: float = 0.001,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        self.lr, self.momentum, self.dampening = lr, momentum, dampening
        self.weight_decay, self.nesterov, self.t = weight_decay, nesterov, 0
        self.b: list[array] = []
        self.set_params(params)

    def set_params(self, params: Sequence[array] | None) -> None:
        """Chooses the arrays to optimize. Velocities that still fit are kept, and so is `t`."""
        self.b = _fit_state(params, self.b)
        self.params = params

    def reset_internal_state(self) -> None:
        """Zeroes the velocities and `t`."""
        for velocity in self.b:
            velocity.zero_()
        self.t = 0

    def step(self, grad: Sequence[array]) -> None:
        """Updates each parameter from its gradient in `grad`."""
        params = _checked_params(self.params, grad, self.b)
        self.t = _core.sgd_step(
            params=params,
            grads=tuple(grad),
            velocities=tuple(self.b),
            lr=self.lr,
            momentum=self.momentum,
            dampening=self.dampening,
            weight_decay=self.weight_decay,
            nesterov=self.nesterov,
            step_count=self.t,
        )

    @staticmethod
    def step_detail(
        g: array,
        b: array,
        lr: float,
        momentum: float,
        dampening: float,
        weight_decay: float,
        nesterov: bool,
        t: int,
        params: array,
    ) -> None:
        """Updates one array and its velocity, after `t` earlier steps."""
        _core.sgd_step(
            params=(params,),
            grads=(g,),
            velocities=(b,),
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            step_count=t,
        )
