"""Jacobians of kernels and of functions that launch them, and checks of gradients by finite differences."""

from weft._naming import publish as _publish
from weft.autograd._checks import gradcheck, gradcheck_tape
from weft.autograd._jacobians import jacobian, jacobian_fd
from weft.autograd._plot import jacobian_plot

__all__ = ["gradcheck", "gradcheck_tape", "jacobian", "jacobian_fd", "jacobian_plot"]
_publish(globals(), __all__)
