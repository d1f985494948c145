"""The annotations of arrays, such as `wp.array[T]`."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Union, get_args, get_origin

from weft import _core
from weft._types.classes import class_of, language_object
from weft._types.handles import require_type

# With these, type checkers accept `wp.array[T]` and `wp.array[T, Any]`, and also a plain `wp.array`.
if TYPE_CHECKING:
    import typing_extensions

    DType = typing_extensions.TypeVar("DType", default=Any, covariant=True)
    NDim = typing_extensions.TypeVar("NDim", default=Any, covariant=True)
else:
    DType, NDim = TypeVar("DType"), TypeVar("NDim")


def _checked_rank(ndim: Any) -> Any:
    if ndim is Any or (type(ndim) is int and 1 <= ndim <= _core.MAX_DIMS):
        return ndim
    values = get_args(ndim) if get_origin(ndim) is Literal else (ndim,)
    if len(values) != 1 or not hasattr(values[0], "__index__"):
        raise TypeError(
            f"expected an int, a Literal of one int or Any as an array's ndim, but found {ndim!r}"
        )
    if not 1 <= values[0] <= _core.MAX_DIMS:
        raise ValueError(f"an array has 1 to {_core.MAX_DIMS} dimensions, not {values[0]}")
    return operator.index(values[0])


def _spelling(dtype: Any) -> str:
    handle = _core.type_of(dtype)
    if handle is None or handle.kind == "struct" or handle.is_generic:
        return "Any" if dtype is Any else getattr(dtype, "__name__", repr(dtype))
    if language_object(handle.name) is not None:
        return f"wp.{handle.name}"
    scalar = f"dtype=wp.{handle.scalar.name}"
    return {
        "vector": f"wp.types.vector(length={handle.rows}, {scalar})",
        "matrix": f"wp.types.matrix(shape=({handle.rows}, {handle.columns}), {scalar})",
        "quaternion": f"wp.types.quaternion({scalar})",
        "transform": f"wp.types.transformation({scalar})",
    }.get(handle.kind, handle.name)


class ArrayAnnotation:
    """The type of an array. Its dtype is checked only in kernel code, since Python code may use any."""

    __slots__ = ("dtype", "layout", "ndim")

    def __init__(self, dtype: Any, ndim: Any = 1, layout: str = "") -> None:
        self.layout = layout
        is_pythons = dtype is float or dtype is int or dtype is bool
        self.dtype = class_of(require_type(dtype)) if is_pythons else dtype
        self.ndim = _checked_rank(ndim)

    @property
    def _weft_type_(self) -> _core.Type:
        return _core.make_type(
            f"{self.layout}array", require_type(self.dtype), 0 if self.ndim is Any else self.ndim
        )

    def _key(self) -> tuple[Any, ...]:
        return self.dtype, self.ndim, self.layout

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ArrayAnnotation) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __call__(self, *args: Any, **keywords: Any) -> None:
        """Python 3.10 takes only callables as members of a union."""
        raise TypeError(f"{self!r} is an annotation; make an array with wp.array(data, dtype=...)")

    def __or__(self, other: Any) -> Any:
        return Union[self, other]  # noqa: UP007

    def __ror__(self, other: Any) -> Any:
        return Union[other, self]  # noqa: UP007

    def __repr__(self) -> str:
        if self.ndim is Any or (self.layout and self.ndim > 1):
            rank = "Any" if self.ndim is Any else f"Literal[{self.ndim}]"
            return f"wp.{self.layout}array[{_spelling(self.dtype)}, {rank}]"
        return f"wp.{self.layout}array{'' if self.ndim == 1 else f'{self.ndim}d'}[{_spelling(self.dtype)}]"


# Warp does not export its class, so libraries tell an annotation by this name. Pickles use `__qualname__`.
ArrayAnnotation.__name__ = "_ArrayAnnotation"


def annotation_for(given: Any) -> Any:
    """The annotation for a type of the library. Python's numbers become Weft's; others stay."""
    if any(given is plain for plain in (float, int, bool)):
        given = require_type(given)
    if not isinstance(given, _core.Type):
        return given
    if given.kind == "array":
        return ArrayAnnotation(class_of(given.element), given.ndim or Any, given.layout)
    return class_of(given)


def of_rank(base: Any, rank: int, name: str) -> Any:
    """A class of arrays with its ndim given."""

    class ranked:
        def __new__(cls, *args: Any, **keywords: Any) -> Any:
            return base(*args, **{**keywords, "ndim": rank})

        def __class_getitem__(cls, dtype: Any) -> Any:
            if isinstance(dtype, tuple):
                raise TypeError(f"expected only a dtype in wp.{name}[...], but found {len(dtype)} items")
            return base[dtype, rank]

    ranked.__name__ = ranked.__qualname__ = name
    ranked.__doc__ = f"`{base.__name__}` with ndim={rank}."
    return ranked


class LocalArrayAnnotation(ArrayAnnotation):
    """What `wp.fixedarray` gives. Only a result with this annotation can be a local array."""

    __slots__ = ()


class fixedarray:
    """The annotation of an array that kernel code makes with `wp.zeros`."""

    def __new__(cls, dtype: Any = Any, shape: int | tuple[int, ...] = 0) -> Any:
        return LocalArrayAnnotation(dtype, 1 if isinstance(shape, int) else len(shape))
