"""The tape, as Python programs use it."""

from weft import _core
from weft._array import array

__all__ = ["Tape"]


class _Gradients:
    """`tape.gradients[a]` is `a.grad`."""

    def __getitem__(self, key: array) -> array:
        if key.grad is None:
            raise KeyError("this array has no gradient; create it with requires_grad")
        return key.grad

    def __iter__(self) -> None:
        raise NotImplementedError("Weft cannot list the arrays on a tape")


class Tape(_core.Tape):
    """Records the launches, copies and fills inside a `with` block, to differentiate them."""

    gradients = _Gradients()
