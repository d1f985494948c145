"""A USD stage with a clock: its prims, and their attributes at the current frame."""

import importlib
import math
import os
from typing import Any

from weft.render._inputs import Floats, Pose


class _Pxr:
    """The modules of usd-core, each imported on first use."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            module = importlib.import_module(f"pxr.{name}")
        except ImportError as error:
            raise ImportError("UsdRenderer needs usd-core: pip install usd-core") from error
        setattr(self, name, module)
        return module


pxr = _Pxr()


def _new_stage(path: str) -> Any:
    if os.path.splitext(path)[1] not in (".usd", ".usda", ".usdc"):
        raise ValueError(f"the name of a stage ends in .usd, .usda or .usdc, unlike '{path}'")
    # USD refuses to create a file that this process still has open, as after a notebook's cell is run again.
    if layer := pxr.Sdf.Layer.Find(os.path.abspath(path)):
        layer.Clear()
        return pxr.Usd.Stage.Open(layer)
    try:
        return pxr.Usd.Stage.CreateNew(path)
    except pxr.Tf.ErrorException as error:
        raise OSError(f"cannot create '{path}'") from error


class AnimatedStage:
    """Everything is drawn below `root`. `time` is the number of the current frame."""

    def __init__(self, stage: Any, up_axis: str = "Y", fps: float = 60, scaling: float = 1.0) -> None:
        self.up_axis = up_axis.upper()
        self.fps = float(fps)
        self.time = 0
        if self.up_axis not in ("Y", "Z"):
            raise ValueError(f"the up axis of a USD stage is 'Y' or 'Z', not {up_axis!r}")
        if not 0 < self.fps < math.inf:
            raise ValueError(f"fps must be positive, not {fps}")
        if isinstance(stage, str | os.PathLike):
            stage = _new_stage(os.fspath(stage))
        elif not isinstance(stage, pxr.Usd.Stage):
            raise TypeError(f"stage must be a path or a Usd.Stage, not {type(stage).__name__}")
        self.stage = stage
        self.root = pxr.UsdGeom.Xform.Define(stage, "/root")
        self.root.ClearXformOpOrder()
        self.root.AddScaleOp().Set(pxr.Gf.Vec3f(float(scaling)), 0)
        stage.SetDefaultPrim(self.root.GetPrim())
        stage.SetStartTimeCode(0)
        stage.SetEndTimeCode(0)
        stage.SetFramesPerSecond(self.fps)
        stage.SetTimeCodesPerSecond(self.fps)
        pxr.UsdGeom.SetStageUpAxis(stage, self.up_axis)
        pxr.UsdLux.DomeLight.Define(stage, "/dome_light").CreateExposureAttr(9.0)
        sun = pxr.UsdLux.DistantLight.Define(stage, "/distant_light")
        sun.CreateIntensityAttr(1.0)
        sun.CreateExposureAttr(10.0)
        sun.ClearXformOpOrder()
        sun.AddRotateXYZOp().Set((-45, 30, 0) if self.up_axis == "Y" else (45, 0, 30))

    def begin_frame(self, time: float) -> None:
        """Starts the frame that is nearest to `time`, in seconds."""
        self.time = round(float(time) * self.fps)
        self.stage.SetEndTimeCode(max(self.time, self.stage.GetEndTimeCode()))

    def end_frame(self) -> None:
        """Ends a frame. Its shapes are already on the stage."""

    def save(self) -> bool:
        """Writes the stage to its file."""
        layer = self.stage.GetRootLayer()
        if layer.anonymous:
            raise ValueError("a stage in memory has no file; use stage.Export(path)")
        try:
            self.stage.Save()
        except pxr.Tf.ErrorException as error:
            raise OSError(f"cannot write '{layer.realPath}'") from error
        return True

    def _path(self, name: str, parent: str | None = None) -> Any:
        path = self.root.GetPath()
        for part in (name if parent is None else f"{parent}/{name}").split("/"):
            if not pxr.Sdf.Path.IsValidIdentifier(part):
                raise ValueError(f"USD cannot name a prim '{part}': use letters, digits and underscores")
            path = path.AppendChild(part)
        return path

    def _define(self, kind: str, path: Any) -> Any:
        prim = self.stage.GetPrimAtPath(path)
        if prim and prim.GetTypeName() not in ("", kind):
            raise ValueError(f"{path} is a {prim.GetTypeName()}, and cannot become a {kind}")
        return getattr(pxr.UsdGeom, kind).Define(self.stage, path)

    def _place(self, shape: Any, pose: Pose) -> None:
        ops = shape.GetOrderedXformOps()
        if [op.GetOpName() for op in ops] != ["xformOp:translate", "xformOp:orient", "xformOp:scale"]:
            shape.ClearXformOpOrder()
            ops = []
            # A referenced prim may bring attributes of these names, in a precision of its own.
            for name, kind in (("translate", "Double3"), ("orient", "Quatf"), ("scale", "Float3")):
                attribute = shape.GetPrim().GetAttribute(f"xformOp:{name}")
                kind = getattr(pxr.Sdf.ValueTypeNames, kind)
                ops.append(
                    pxr.UsdGeom.XformOp(
                        attribute or shape.GetPrim().CreateAttribute(f"xformOp:{name}", kind, False)
                    )
                )
            shape.SetXformOpOrder(ops)
        x, y, z, w = pose.rotation
        for op, value in zip(ops, (pose.position, (w, x, y, z), pose.scale), strict=True):
            op.Set(op.GetTypeName().type.pythonClass(*value), self.time)

    def _show(self, shape: Any, visible: bool) -> None:
        shape.GetVisibilityAttr().Set("inherited" if visible else "invisible", self.time)

    def _paint(self, shape: Any, colors: Floats | None) -> None:
        if colors is not None:
            kind = pxr.Sdf.ValueTypeNames.Color3fArray
            primvar = pxr.UsdGeom.PrimvarsAPI(shape).CreatePrimvar("displayColor", kind)
            primvar.SetInterpolation("constant" if len(colors) == 1 else "vertex")
            primvar.Set(pxr.Vt.Vec3fArray.FromNumpy(colors), self.time)
