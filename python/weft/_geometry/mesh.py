"""Triangle meshes, which kernels query by their `id`."""

from __future__ import annotations

from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._geometry.mesh_files import MeshFile, MeshFormat, read_mesh, write_mesh
from weft._geometry.trees import builder_named
from weft._runtime import DeviceLike
from weft._shims.calls import check_cubql_limits, ignore_del


class _TypeInKernels:
    """As an annotation, the class stands for what `mesh_get` gives."""

    def __get__(self, instance: object, owner: object) -> Any:
        return _core.language_lookup("Mesh") if instance is None else None


class Mesh(_core.Mesh):
    """Triangles with a bounding volume hierarchy, built on the device of their arrays.

    `indices` has three int32 for each triangle, in one dimension or two. Call `refit` after changing `points`
    in place. `bvh_constructor` is "lbvh", "sah" or "median". Each of `groups` gets its own subtree.
    """

    _weft_type_ = _TypeInKernels()

    def __init__(
        self,
        points: array,
        indices: array,
        velocities: array | None = None,
        support_winding_number: bool = False,
        bvh_constructor: str | None = None,
        bvh_leaf_size: int | None = None,
        groups: array | None = None,
    ) -> None:
        if bvh_leaf_size is not None and bvh_leaf_size < 1:
            raise ValueError(f"Mesh: expected a leaf size of 1 or more, but found {bvh_leaf_size}")
        builder = builder_named(bvh_constructor)
        check_cubql_limits(
            bvh_constructor, has_groups=groups is not None, has_winding_numbers=support_winding_number
        )
        self.id = self._create(
            points=points,
            indices=indices,
            velocities=velocities,
            groups=groups,
            support_winding_number=support_winding_number,
            builder=builder,
            leaf_size=bvh_leaf_size or 0,
        )
        self._points, self._velocities = points, velocities
        self.indices, self.groups, self.device = indices, groups, points.device

    @classmethod
    def load(
        cls,
        file: MeshFile | bytes,
        format: MeshFormat | None = None,
        device: DeviceLike = None,
        **options: Any,
    ) -> Mesh:
        """The mesh of an OBJ, STL or PLY file. `options` are those of the constructor."""
        return cls(*read_mesh(file, format, device), **options)

    def save(self, file: MeshFile, format: MeshFormat | None = None) -> None:
        """Writes the points and triangles as OBJ or PLY."""
        write_mesh(file, self.points, self.indices, format)

    __del__ = ignore_del

    @property
    def points(self) -> array:
        """The vertices. Assigning another array of the same length refits the mesh."""
        return self._points

    @points.setter
    def points(self, points: array) -> None:
        self._set_points(points)
        self._points = points

    @property
    def velocities(self) -> array | None:
        """A vector for each vertex, for `mesh_eval_velocity`."""
        return self._velocities

    @velocities.setter
    def velocities(self, velocities: array | None) -> None:
        self._set_velocities(velocities)
        self._velocities = velocities
