"""The shapes of `UsdRenderer`. Each call checks its arguments before it changes the stage."""

import os
from typing import Any

import numpy as np

from weft.render import _inputs
from weft.render._inputs import Floats, Pose
from weft.render._stage import AnimatedStage, pxr

_TEMPLATES = "_template_shapes"


class UsdRenderer(AnimatedStage):
    """Records shapes, frame by frame, on a USD stage: a path or a `Usd.Stage`.

    A shape is known by its name, and drawing it again in a later frame animates it. `rot` is a quaternion
    (x, y, z, w). Data may be sequences, NumPy arrays or Weft arrays on any device.
    """

    def register_body(self, body_name: str) -> None:
        """Makes a group, which shapes join with `parent_body`."""
        self._define("Xform", self._path(body_name))

    def _shape(
        self,
        kind: str,
        name: str,
        pose: Pose,
        colors: Floats | None,
        parent_body: str | None,
        is_template: bool,
        visible: bool,
    ) -> tuple[Any, Any]:
        """A prim with its pose and looks, and the path by which the caller knows it."""
        if is_template:  # a class is not drawn, and its instances have their own poses
            path = self._path(name, _TEMPLATES)
            self._define("Scope", path).GetPrim().SetSpecifier(pxr.Sdf.SpecifierClass)
            shape = self._define(kind, path.AppendChild(kind.lower()))
            pose = Pose([0, 0, 0], [0, 0, 0, 1], pose.scale)
        else:
            path = self._path(name, parent_body)
            shape = self._define(kind, path)
        self._place(shape, pose)
        self._paint(shape, colors)
        self._show(shape, visible)
        return shape, path

    def add_shape_instance(
        self,
        name: str,
        shape: Any,
        body: str | None,
        pos: Any,
        rot: Any,
        scale: Any = (1.0, 1.0, 1.0),
        color1: Any = None,
        color2: Any = None,
        custom_index: int = -1,
        visible: bool = True,
    ) -> Any:
        """Draws the template whose path is `shape`. `color1` shows if the template has no colour."""
        pose, colors = _inputs.pose(pos, rot, scale), _inputs.colors(color1)
        if not (isinstance(shape, pxr.Sdf.Path) and self.stage.GetPrimAtPath(shape)):
            raise ValueError(f"shape must be what a call with is_template=True returned, not {shape!r}")
        instance, path = self._shape("Xform", name, pose, colors, body, False, visible)
        instance.GetPrim().GetReferences().SetReferences([pxr.Sdf.Reference(primPath=shape)])
        instance.GetPrim().SetInstanceable(True)
        return path

    def render_sphere(
        self,
        name: str,
        pos: Any,
        rot: Any,
        radius: float,
        parent_body: str | None = None,
        is_template: bool = False,
        color: Any = None,
        visible: bool = True,
    ) -> Any:
        pose, colors, radius = _inputs.pose(pos, rot), _inputs.colors(color), float(radius)
        sphere, path = self._shape("Sphere", name, pose, colors, parent_body, is_template, visible)
        sphere.GetRadiusAttr().Set(radius, self.time)
        return path

    def render_box(
        self,
        name: str,
        pos: Any,
        rot: Any,
        extents: Any,
        parent_body: str | None = None,
        is_template: bool = False,
        color: Any = None,
        visible: bool = True,
    ) -> Any:
        """`extents` are half the lengths of the sides."""
        pose, colors = _inputs.pose(pos, rot, extents), _inputs.colors(color)
        return self._shape("Cube", name, pose, colors, parent_body, is_template, visible)[1]

    def _size(self, shape: Any, axis: str, radius: float, height: float) -> None:
        shape.GetAxisAttr().Set(axis)
        shape.GetRadiusAttr().Set(radius, self.time)
        shape.GetHeightAttr().Set(height, self.time)

    def _round_shape(
        self,
        kind: str,
        name: str,
        pos: Any,
        rot: Any,
        radius: float,
        half_height: float,
        parent_body: str | None,
        is_template: bool,
        up_axis: int,
        color: Any,
        visible: bool,
    ) -> Any:
        pose, colors = _inputs.pose(pos, rot), _inputs.colors(color)
        size = _inputs.axis_name(up_axis), float(radius), 2 * float(half_height)
        shape, path = self._shape(kind, name, pose, colors, parent_body, is_template, visible)
        self._size(shape, *size)
        return path

    def render_capsule(
        self,
        name: str,
        pos: Any,
        rot: Any,
        radius: float,
        half_height: float,
        parent_body: str | None = None,
        is_template: bool = False,
        up_axis: int = 1,
        color: Any = None,
        visible: bool = True,
    ) -> Any:
        return self._round_shape(
            "Capsule", name, pos, rot, radius, half_height, parent_body, is_template, up_axis, color, visible
        )

    def render_cylinder(
        self,
        name: str,
        pos: Any,
        rot: Any,
        radius: float,
        half_height: float,
        parent_body: str | None = None,
        is_template: bool = False,
        up_axis: int = 1,
        color: Any = None,
        visible: bool = True,
    ) -> Any:
        return self._round_shape(
            "Cylinder", name, pos, rot, radius, half_height, parent_body, is_template, up_axis, color, visible
        )

    def render_cone(
        self,
        name: str,
        pos: Any,
        rot: Any,
        radius: float,
        half_height: float,
        parent_body: str | None = None,
        is_template: bool = False,
        up_axis: int = 1,
        color: Any = None,
        visible: bool = True,
    ) -> Any:
        return self._round_shape(
            "Cone", name, pos, rot, radius, half_height, parent_body, is_template, up_axis, color, visible
        )

    def render_arrow(
        self,
        name: str,
        pos: Any,
        rot: Any,
        base_radius: float,
        base_height: float,
        cap_radius: float | None = None,
        cap_height: float | None = None,
        parent_body: str | None = None,
        is_template: bool = False,
        up_axis: int = 1,
        color: Any = None,
        visible: bool = True,
    ) -> Any:
        """A shaft from `pos` along `up_axis`, and a cone on it, by default twice as wide as the shaft."""
        pose, colors, axis = _inputs.pose(pos, rot), _inputs.colors(color), _inputs.axis_name(up_axis)
        base_radius, base_height = float(base_radius), float(base_height)
        cap_radius = 2 * base_radius if cap_radius is None else float(cap_radius)
        cap_height = 2 * cap_radius if cap_height is None else float(cap_height)
        arrow, path = self._shape("Xform", name, pose, None, parent_body, is_template, visible)
        for kind, child, radius, height, start in (
            ("Cylinder", "base", base_radius, base_height, 0.0),
            ("Cone", "cap", cap_radius, cap_height, base_height),
        ):
            part = self._define(kind, arrow.GetPath().AppendChild(child))
            self._size(part, axis, radius, height)
            self._place(part, _inputs.pose(np.eye(3)[up_axis] * (start + height / 2), (0, 0, 0, 1)))
            self._paint(part, colors)
        return path

    def _rectangle(self, mesh: Any, u: Any, v: Any) -> None:
        """Makes `mesh` the rectangle with the corners ±u ±v, facing along u x v."""
        corners = np.array([-u - v, u - v, u + v, v - u], dtype=np.float32)
        mesh.GetPointsAttr().Set(pxr.Vt.Vec3fArray.FromNumpy(corners), self.time)
        mesh.GetFaceVertexCountsAttr().Set([4])
        mesh.GetFaceVertexIndicesAttr().Set([0, 1, 2, 3])
        mesh.GetSubdivisionSchemeAttr().Set("none")
        mesh.GetDoubleSidedAttr().Set(True)

    def render_plane(
        self,
        name: str,
        pos: Any,
        rot: Any,
        width: float,
        length: float,
        color: Any = (1.0, 1.0, 1.0),
        color2: Any = None,
        parent_body: str | None = None,
        is_template: bool = False,
        u_scaling: float = 1.0,
        v_scaling: float = 1.0,
        visible: bool = True,
    ) -> Any:
        """A rectangle that reaches `width` along ±x and `length` along ±z."""
        pose, colors = _inputs.pose(pos, rot), _inputs.colors(color)
        sides = np.array([0, 0, float(length)]), np.array([float(width), 0, 0])
        mesh, path = self._shape("Mesh", name, pose, colors, parent_body, is_template, visible)
        self._rectangle(mesh, *sides)
        return path

    def render_ground(self, size: float = 100.0, plane: Any = None) -> None:
        """A square that reaches `size` each way, level or in the plane (a, b, c, d): ax + by + cz + d = 0."""
        up = np.eye(3)["XYZ".index(self.up_axis)]
        *normal, offset = [*up, 0.0] if plane is None else _inputs.numbers(plane, 4, "plane")
        norm = np.linalg.norm(normal)
        if not norm > 0:
            raise ValueError("the plane of the ground has no normal")
        turn = _inputs.turns_from_z(np.array([normal]))[0]
        pose, sides = _inputs.pose(np.multiply(normal, -offset / norm**2), turn), float(size) * np.eye(3)[:2]
        self._rectangle(self._shape("Mesh", "ground", pose, None, None, False, True)[0], *sides)

    def render_ref(self, name: str, path: str, pos: Any, rot: Any, scale: Any, color: Any = None) -> None:
        """Draws the default prim of another USD file, by reference."""
        pose, colors = _inputs.pose(pos, rot, scale), _inputs.colors(color)
        shape = self._define("Xform", self._path(name))
        if not shape.GetPrim().HasAuthoredReferences():
            shape.GetPrim().GetReferences().AddReference(os.fspath(path))
        self._place(shape, pose)
        for prim in pxr.Usd.PrimRange(shape.GetPrim()):
            if prim.IsA(pxr.UsdGeom.Gprim):
                self._paint(prim, colors)

    def render_mesh(
        self,
        name: str,
        points: Any,
        indices: Any,
        colors: Any = None,
        pos: Any = (0.0, 0.0, 0.0),
        rot: Any = (0.0, 0.0, 0.0, 1.0),
        scale: Any = (1.0, 1.0, 1.0),
        update_topology: bool = False,
        parent_body: str | None = None,
        is_template: bool = False,
        smooth_shading: bool = True,
        visible: bool = True,
    ) -> Any:
        """Triangles, with one colour or one a point. Only `update_topology` replaces the first indices."""
        points, pose = _inputs.triples(points, "points"), _inputs.pose(pos, rot, scale)
        colors = _inputs.colors(colors, len(points))
        triangles = None if indices is None else _inputs.indices(indices, 3, len(points))
        mesh, path = self._shape("Mesh", name, pose, colors, parent_body, is_template, visible)
        mesh.GetPointsAttr().Set(pxr.Vt.Vec3fArray.FromNumpy(points), self.time)
        corners = mesh.GetFaceVertexIndicesAttr()
        if triangles is not None and (update_topology or not corners.HasAuthoredValue()):
            counts = np.full(len(triangles), 3, dtype=np.int32)
            corners.Set(pxr.Vt.IntArray.FromNumpy(triangles.ravel()), self.time)
            mesh.GetFaceVertexCountsAttr().Set(pxr.Vt.IntArray.FromNumpy(counts), self.time)
        if not smooth_shading:
            mesh.GetSubdivisionSchemeAttr().Set("none")
        return path

    def _instances(self, name: str, kind: str, positions: Floats, scales: Floats) -> tuple[Any, Any]:
        """A prim that repeats one shape, and that shape."""
        instancer = self._define("PointInstancer", self._path(name))
        prototype = self._define(kind, instancer.GetPath().AppendChild(kind.lower()))
        instancer.GetPrototypesRel().SetTargets([prototype.GetPath()])
        instancer.GetPositionsAttr().Set(pxr.Vt.Vec3fArray.FromNumpy(positions), self.time)
        instancer.GetScalesAttr().Set(pxr.Vt.Vec3fArray.FromNumpy(scales), self.time)
        instancer.GetProtoIndicesAttr().Set(pxr.Vt.IntArray(len(positions)), self.time)
        return instancer, prototype

    def render_points(
        self,
        name: str,
        points: Any,
        radius: Any,
        colors: Any = None,
        as_spheres: bool = True,
        visible: bool = True,
    ) -> Any:
        """Spheres or dots. `radius` and `colors` are one for all, or one for each point."""
        points = _inputs.triples(points, "points")
        radii, colors = _inputs.radii(radius, len(points)), _inputs.colors(colors, len(points))
        if as_spheres:
            shape, _ = self._instances(name, "Sphere", points, np.ones_like(points) * radii[:, None])
        else:
            shape = self._define("Points", self._path(name))
            shape.GetPointsAttr().Set(pxr.Vt.Vec3fArray.FromNumpy(points), self.time)
            shape.GetWidthsAttr().Set(pxr.Vt.FloatArray.FromNumpy(2 * radii), self.time)
            shape.SetWidthsInterpolation("constant" if len(radii) == 1 else "vertex")
        self._paint(shape, colors)
        self._show(shape, visible)
        return shape.GetPath()

    def render_line_list(
        self,
        name: str,
        vertices: Any,
        indices: Any,
        color: Any = None,
        radius: float = 0.01,
        visible: bool = True,
    ) -> None:
        """A segment between the vertices of each pair of indices."""
        vertices, colors, radius = _inputs.triples(vertices, "vertices"), _inputs.colors(color), float(radius)
        pairs = _inputs.indices(indices, 2, len(vertices))
        starts = vertices[pairs[:, 0]]
        spans = vertices[pairs[:, 1]] - starts
        scales = np.ones_like(spans)
        scales[:, 2] = np.linalg.norm(spans, axis=1)
        lines, capsule = self._instances(name, "Capsule", starts + spans / 2, scales)
        turns = _inputs.turns_from_z(spans).astype(np.float16)
        lines.GetOrientationsAttr().Set(pxr.Vt.QuathArray.FromNumpy(turns), self.time)
        self._size(capsule, "Z", radius, 1.0)
        self._paint(capsule, colors)
        self._show(lines, visible)

    def render_line_strip(
        self, name: str, vertices: Any, color: Any = None, radius: float = 0.01, visible: bool = True
    ) -> None:
        """A segment from each vertex to the next."""
        vertices = _inputs.triples(vertices, "vertices")
        self.render_line_list(
            name, vertices, np.arange(len(vertices)).repeat(2)[1:-1], color, radius, visible
        )
