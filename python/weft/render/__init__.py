"""Writes what a simulation does to a USD file, for a viewer or a renderer to show."""

from weft._naming import publish as _publish
from weft._shims.unbuilt import Unbuilt as _Unbuilt
from weft.render._usd import UsdRenderer

__all__ = ["OpenGLRenderer", "UsdRenderer"]

OpenGLRenderer = _Unbuilt("OpenGLRenderer is not built in Weft; write the frames to a file with UsdRenderer")
_publish(globals(), __all__)
