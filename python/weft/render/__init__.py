"""Writes what a simulation does to a USD file, for a viewer or a renderer to show."""

from weft._unbuilt import refusal as _refusal
from weft.render._usd import UsdRenderer

__all__ = ["OpenGLRenderer", "UsdRenderer"]

OpenGLRenderer = _refusal("OpenGLRenderer is not built in Weft; write the frames to a file with UsdRenderer")
