"""Saving graphs to files, and loading them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._recording.graphs import Graph, require_graph
from weft._runtime import DeviceLike

_SUFFIX = ".wrp"


def _with_suffix(path: str | os.PathLike[str]) -> str:
    return os.fsdecode(path).removesuffix(_SUFFIX) + _SUFFIX


def capture_save(
    graph: Graph,
    path: str | os.PathLike[str],
    inputs: Mapping[str, array] | None = None,
    outputs: Mapping[str, array] | None = None,
    source_fallback: bool = False,
) -> None:
    """Writes a graph, its built code and the present contents of its arrays to one file, ending in `.wrp`.

    `inputs` and `outputs` alike name the arrays that become the loaded graph's parameters. With
    `source_fallback`, a GPU's graph also gets PTX, which the driver finishes for later GPUs.
    """
    params = (*(inputs or {}).items(), *(outputs or {}).items())
    require_graph(graph)._save(_with_suffix(path), params, source_fallback)


def capture_load(path: str | os.PathLike[str], device: DeviceLike = None) -> Graph:
    """Loads a saved graph, with memory of its own. The file holds code, so trust it as a shared library."""
    graph: Graph = _core.graph_load(_with_suffix(path), device, Graph)
    return graph


def capture_load_from_bytes(
    data: Any, modules: Mapping[str, Any] | None = None, device: DeviceLike = None
) -> Graph:
    """Loads a saved graph from the bytes of its file. They hold all code, so `modules` is unused."""
    if modules is not None and not isinstance(modules, Mapping):
        raise TypeError(f"expected a mapping as `modules`, but found {type(modules).__name__}")
    contents = memoryview(data)
    if not contents.c_contiguous:
        raise ValueError("expected the bytes of a saved graph in a contiguous buffer")
    graph: Graph = _core.graph_parse(contents, device, Graph)
    return graph
