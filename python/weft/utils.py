"""Utilities."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from weft._arrays.primitives import (
    GraphColoringAlgorithm,
    array_cast,
    array_inner,
    array_scan,
    array_scan_temp_storage_size,
    array_sum,
    graph_coloring_assign,
    graph_coloring_balance,
    graph_coloring_get_groups,
    graph_coloring_pack_groups,
    radix_sort_pairs,
    runlength_encode,
    segmented_sort_pairs,
)
from weft._language.function import Function
from weft._language.module import Module, get_module
from weft._naming import publish as _publish
from weft._runtime.allocators import AllocatorRmm

__all__ = [
    "AllocatorRmm",
    "GraphColoringAlgorithm",
    "array_cast",
    "array_inner",
    "array_scan",
    "array_scan_temp_storage_size",
    "array_sum",
    "create_warp_function",
    "graph_coloring_assign",
    "graph_coloring_balance",
    "graph_coloring_get_groups",
    "graph_coloring_pack_groups",
    "radix_sort_pairs",
    "runlength_encode",
    "segmented_sort_pairs",
]


def create_warp_function(func: Callable[..., Any]) -> tuple[Function, Module]:
    """A lambda or a plain function as one that kernels can call, and its module. Annotations are optional."""
    from weft._language.plain import key_of, to_function  # most programs never need them

    if not isinstance(func, FunctionType):
        raise TypeError(f"expected a Python function or a lambda, but found {func!r}")
    return to_function(func, key=key_of(func)), get_module(func.__module__)


_publish(globals(), __all__)
