"""Utilities."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from weft._allocators import AllocatorRmm
from weft._function import Function
from weft._module import Module, get_module
from weft._plain import to_function

__all__ = ["AllocatorRmm", "create_warp_function"]


def create_warp_function(func: Callable[..., Any]) -> tuple[Function, Module]:
    """A lambda or a plain function as one that kernels can call, and its module. Annotations are optional."""
    if not isinstance(func, FunctionType):
        raise TypeError(f"expected a Python function or a lambda, but found {func!r}")
    return to_function(func), get_module(func.__module__)
