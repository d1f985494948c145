"""Environments: parts of one geometry that may lie in the same place, but share no side and no node."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from weft._arrays.array import array
from weft._errors import MismatchError
from weft.fem._indices import NodesView
from weft.fem._views import View, method, wp


def checked_env_count(env_count: int) -> int:
    count = operator.index(env_count)
    if not 1 <= count < 2**31:
        raise ValueError(f"expected an env_count of 1 or more, but found {count}")
    return count


def check_list(given: Any, name: str, dtype: Any, count: int, item: str, device: Any) -> None:
    """Raises unless `given` is an array with a `dtype` for each of `count` items."""
    if not isinstance(given, array) or given.dtype is not dtype:
        raise ValueError(f"expected an array with dtype wp.{dtype.__name__} as {name}")
    if given.shape != (count,):
        raise ValueError(f"expected one entry per {item} in {name}, so {count}, but found {given.shape}")
    if given.device != device:
        raise MismatchError(f"{name} is on {given.device}, but the {item}s are on {device}")


def check_cell_env(cell_env: Any, env_count: int, cell_count: int, device: Any) -> None:
    check_list(cell_env, "cell_env", wp.int32, cell_count, "cell", device)
    if not device.is_capturing:
        envs = cell_env.numpy()
        if len(strays := envs[(envs < 0) | (envs >= env_count)]):
            raise ValueError(f"cell_env has {strays[0]}, but there are {env_count} environments")


def check_apart(cell_nodes: array, cell_env: array) -> None:
    """Waits for the device, and raises if cells of two environments have one node."""
    nodes, envs = cell_nodes.numpy(), cell_env.numpy()[:, None]
    node_envs = np.zeros(nodes.max(initial=0) + 1, np.int32)
    node_envs[nodes] = envs
    if len(cells := np.flatnonzero((node_envs[nodes] != envs).any(axis=1))):
        raise ValueError(f"cell {cells[0]} shares a vertex with a cell of another environment")


# ---- Environments that are copies of one, which are numbered one after another


class RepeatedSidesView(View):
    """Fields: the sides of `one` environment, and its `cell_count`, `side_count` and `boundary_count`."""

    @method
    def cell(self, side: int, which: int) -> Any:
        return side // self.side_count * self.cell_count + self.one.cell(side % self.side_count, which)

    @method
    def frame(self, reference: Any, side: int, which: int) -> Any:
        return self.one.frame(reference, side % self.side_count, which)

    @method
    def element(self, i: int) -> Any:
        return i // self.boundary_count * self.side_count + self.one.element(i % self.boundary_count)


class RepeatedNodesView(NodesView):
    """Fields: the numbering of `one` environment, and its `cell_count` and `node_count`."""

    @method
    def node(self, cell: int, k: int) -> Any:
        return cell // self.cell_count * self.node_count + self.one.node(cell % self.cell_count, k)
