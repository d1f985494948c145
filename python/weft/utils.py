"""Utilities."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from weft._allocators import AllocatorRmm
from weft._function import Function
from weft._module import Module, get_module
from weft._primitives import (
    GraphColoringAlgorithm,
    array_cast,
    array_inner,
    array_scan,
    array_sum,
    graph_coloring_assign,
    graph_coloring_balance,
    graph_coloring_get_groups,
    graph_coloring_pack_groups,
    radix_sort_pairs,
    runlength_encode,
    segmented_sort_pairs,
)

__all__ = [
    "AllocatorRmm",
    "GraphColoringAlgorithm",
    "array_cast",
    "array_inner",
    "array_scan",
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
    from weft._plain import key_of, to_function  # most programs never need them

    if not isinstance(func, FunctionType):
        raise TypeError(f"expected a Python function or a lambda, but found {func!r}")
    return to_function(func, key=key_of(func)), get_module(func.__module__)
