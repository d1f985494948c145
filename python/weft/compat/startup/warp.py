"""What `import warp` finds first in a process that was started under the alias."""

import importlib
import os
import sys

if "weft" not in sys.modules:  # it has to be the Weft that started the process
    root = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))
    sys.path.insert(0, root)
    try:
        importlib.import_module("weft")
    finally:
        sys.path.remove(root)

del sys.modules[__name__]
importlib.import_module("weft.compat").enable()
importlib.import_module("warp")
