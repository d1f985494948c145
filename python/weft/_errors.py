"""The package's exceptions, and the status that raises each. Pickles name this module."""

import contextlib
from collections.abc import Iterator

from weft import _core


class WarpCodegenError(RuntimeError):
    """A kernel cannot be built."""


class WarpCodegenAttributeError(AttributeError):
    """Kernel code uses an attribute that does not exist."""


class WarpCodegenIndexError(IndexError):
    """Kernel code has a constant index that is out of range, or too many indices."""


class WarpCodegenKeyError(KeyError):
    """Kernel code uses a name that is not defined."""

    __str__ = Exception.__str__  # KeyError would show the message's repr


class WarpCodegenTypeError(TypeError):
    """Kernel code has a value of the wrong type."""


class WarpCodegenValueError(ValueError):
    """Kernel code has a value that is not allowed."""


class WarpDeterminismError(RuntimeError):
    """For programs that catch it. Weft runs the kernels that Warp's deterministic mode refuses."""


class KernelTypeError(WarpCodegenTypeError, WarpCodegenError):
    """A type error. Programs written for Warp catch some of these by one base and some by the other."""


class KernelIndexError(WarpCodegenIndexError, WarpCodegenError):
    """An index error, which programs likewise catch by either base."""


class OptionError(ValueError, NotImplementedError):
    """An option that is misspelled, or one of Warp's that Weft does not have."""


class MismatchError(RuntimeError, TypeError, ValueError):
    """Arguments that do not fit each other, in calls for which programs catch any of these."""


class StructTypeError(TypeError, RuntimeError):
    """Another type where a struct is due. Programs written for Warp catch a RuntimeError."""


class NoFieldError(AttributeError, RuntimeError):
    """An assignment to a field that does not exist. Programs written for Warp catch a RuntimeError."""


class NotBuiltError(NotImplementedError):
    """A use of something that Warp has and Weft does not."""


@contextlib.contextmanager
def as_mismatch() -> Iterator[None]:
    """Turns a plain RuntimeError into a MismatchError."""
    try:
        yield
    except RuntimeError as error:
        if type(error) is RuntimeError:
            raise MismatchError(*error.args) from None
        raise


BY_STATUS: dict[int, type[Exception]] = {
    _core.INVALID_ARGUMENT: ValueError,
    _core.OUT_OF_RANGE: IndexError,
    _core.ASSERTION_FAILED: AssertionError,
    _core.DIVISION_BY_ZERO: ZeroDivisionError,
    _core.UNIMPLEMENTED: NotImplementedError,
    _core.HOST_ERROR: WarpCodegenError,
    _core.SYNTAX_ERROR: WarpCodegenError,
    _core.COMPILE_ERROR: WarpCodegenError,
    _core.GRADIENT_ERROR: WarpCodegenError,
    _core.NAME_ERROR: WarpCodegenKeyError,
    _core.ATTRIBUTE_ERROR: WarpCodegenAttributeError,
    _core.TYPE_ERROR: KernelTypeError,
    _core.INDEX_ERROR: KernelIndexError,
    _core.VALUE_ERROR: WarpCodegenValueError,
}
