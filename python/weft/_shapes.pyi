"""What type checkers see of the classes that `_types/composites.py` makes at run time.

They distinguish kinds, sizes, and floats from integers, but not one width from another.
"""

import ctypes
from typing import Any, ClassVar, Generic, Literal, SupportsFloat, SupportsIndex, TypeVar, overload

from typing_extensions import Self

_S = TypeVar("_S", covariant=True)
_N = TypeVar("_N")
_M = TypeVar("_M")
_K = TypeVar("_K")

class _Composite(ctypes.Array[Any]):
    dtype: ClassVar[Any]
    _length_: int
    _type_: Any
    _shape_: ClassVar[tuple[int, ...]]
    _wp_scalar_type_: ClassVar[Any]
    def __init__(self, *components: Any, **members: Any) -> None:
        """Takes all components, flat or nested, or one for all."""
    @classmethod
    def from_ptr(cls, ptr: int) -> Self: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def __neg__(self) -> Self: ...
    def __pos__(self) -> Self: ...
    def __invert__(self) -> Self: ...
    def __add__(self, other: Any, /) -> Self: ...
    def __rmul__(self, other: SupportsFloat, /) -> Self: ...
    __radd__ = __add__
    __sub__ = __add__
    __rsub__ = __add__
    __truediv__ = __add__
    __rtruediv__ = __add__
    __mod__ = __add__
    __rmod__ = __add__
    __and__ = __add__
    __or__ = __add__
    __xor__ = __add__
    __lshift__ = __add__
    __rshift__ = __add__

class _Flat(_Composite, Generic[_S]):
    @overload
    def __getitem__(self, key: SupportsIndex, /) -> _S: ...
    @overload
    def __getitem__(self, key: slice, /) -> Any: ...

class Vector(_Flat[_S], Generic[_S, _N]):
    x: _S
    y: _S
    z: _S
    w: _S
    @overload
    def __mul__(self, other: SupportsFloat, /) -> Self: ...
    @overload
    def __mul__(self, other: Matrix[Any, _N, _M], /) -> Vector[_S, _M]: ...
    def __matmul__(self, other: Matrix[Any, _N, _M], /) -> Vector[_S, _M]: ...

class Matrix(_Composite, Generic[_S, _N, _M]):
    @overload
    def __getitem__(self, key: SupportsIndex, /) -> Vector[_S, _M]: ...
    @overload
    def __getitem__(self, key: tuple[SupportsIndex, SupportsIndex], /) -> _S: ...
    @overload
    def __getitem__(self, key: slice | tuple[Any, Any], /) -> Any: ...
    @overload
    def __mul__(self, other: SupportsFloat, /) -> Self: ...
    @overload
    def __mul__(self, other: Vector[Any, _M], /) -> Vector[_S, _N]: ...
    @overload
    def __mul__(self, other: Matrix[Any, _M, _K], /) -> Matrix[_S, _N, _K]: ...
    __matmul__ = __mul__
    def get_row(self, r: int) -> Vector[_S, _M]: ...
    def get_col(self, c: int) -> Vector[_S, _N]: ...
    def set_row(self, r: int, v: Any) -> None: ...
    def set_col(self, c: int, v: Any) -> None: ...

class Quaternion(_Flat[float]):
    x: float
    y: float
    z: float
    w: float
    def __mul__(self, other: Quaternion | SupportsFloat, /) -> Self: ...

class Transform(_Flat[float]):
    p: Vector[float, Literal[3]]
    q: Quaternion
    def __mul__(self, other: Transform | SupportsFloat, /) -> Self: ...
