"""Cutting the cells of a basis into linear pieces between its nodes, for plots."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from weft.fem import utils
from weft.fem._shapes import ShapeFunction
from weft.fem.geometry._grid import Grid2D, Grid3D

PLOT_METHODS = "node_grid", "node_triangulation", "node_tets", "node_hexes", "vtk_cells"
# By the dimension and the number of corners.
_VTK_TYPES = {(2, 3): 5, (2, 4): 9, (3, 4): 10, (3, 8): 12}


def _cut_lattice(shape: ShapeFunction, cutter: Callable[..., Any]) -> Any:
    """Only the corners of a B-spline's nodes are in the cell."""
    step, places = shape.lattice
    inside = np.flatnonzero(((places >= 0) & (places <= step)).all(axis=1))
    return inside[cutter(*[step] * places.shape[1])]


def _delaunay(points: Any) -> Any:
    """The simplices whose planes pass below all other points, once those are lifted onto a paraboloid. The
    heights are disturbed, to choose among points on one sphere.
    """
    count, dimension = points.shape
    heights = (points**2).sum(axis=1) + 1e-4 * np.random.default_rng(0).random(count)
    rows = np.column_stack([np.ones(count), points])
    simplices = np.array(list(itertools.combinations(range(count), dimension + 1)))
    simplices = simplices[np.abs(np.linalg.det(rows[simplices])) > 1e-9]
    planes = np.linalg.solve(rows[simplices], heights[simplices][..., None])[..., 0]
    return simplices[(planes @ rows.T <= heights + 1e-12).all(axis=1)]


@functools.cache
def _simplices(shape: ShapeFunction) -> Any:
    """They all turn as the cell does."""
    dimension = shape.element.prototype.dimension
    points = shape.nodes["point"][:, :dimension]
    cutter = utils.grid_to_tris if dimension == 2 else utils.grid_to_tets
    simplices = _cut_lattice(shape, cutter) if shape.nodes_per_axis else _delaunay(points)
    is_mirrored = np.linalg.det(points[simplices[:, 1:]] - points[simplices[:, :1]]) < 0
    simplices[is_mirrored, :2] = simplices[is_mirrored, 1::-1]
    return simplices


def _boxes(shape: ShapeFunction) -> Any:
    is_flat = shape.element.prototype.dimension == 2
    return _cut_lattice(shape, utils.grid_to_quads if is_flat else utils.grid_to_hexes)


def _in_each_cell(basis: Any, cut: Callable[[ShapeFunction], Any]) -> Any:
    pieces = cut(basis.shape)
    return basis.topology.element_node_indices().numpy()[:, pieces].reshape(-1, pieces.shape[1])


def _vtk_cells(basis: Any) -> tuple[Any, Any]:
    pieces = _in_each_cell(basis, _boxes if basis.shape.nodes_per_axis else _simplices)
    count, corners = pieces.shape
    kind = _VTK_TYPES[basis.geometry.cell_dimension, corners]
    return np.insert(pieces, 0, corners, axis=1).ravel(), np.full(count, kind, np.int8)


def _node_grid(basis: Any) -> tuple[Any, ...]:
    step = basis.shape.lattice[0]
    counts = [n * step + basis.shape.nodes_per_axis - step for n in basis.geometry.res]
    return tuple(basis.node_positions().numpy().T.reshape(-1, *counts))


def plot_methods(basis: Any) -> dict[str, Callable[[], Any]]:
    """Those of PLOT_METHODS that a basis of shape functions has."""
    shape, geometry = basis.shape, basis.geometry
    if shape.ORDER == 0 or shape.value is not ShapeFunction.Value.Scalar:
        return {}
    methods: dict[str, Callable[[], Any]] = {"vtk_cells": lambda: _vtk_cells(basis)}
    name = "node_triangulation" if geometry.cell_dimension == 2 else "node_tets"
    methods[name] = lambda: _in_each_cell(basis, _simplices)
    if shape.nodes_per_axis and geometry.cell_dimension == 3:
        methods["node_hexes"] = lambda: _in_each_cell(basis, _boxes)
    is_one_grid = isinstance(geometry, Grid2D | Grid3D) and geometry.environment_count() == 1
    if shape.nodes_per_axis and is_one_grid and not getattr(basis.topology, "discontinuous", True):
        methods["node_grid"] = lambda: _node_grid(basis)
    return methods
