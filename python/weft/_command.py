"""The `weft` command, which is the library's own, with the libraries of wheels in reach."""

import os
import signal
import sys

from weft import _core
from weft._runtime.wheels import find_blas_wheels


def main() -> int:
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    find_blas_wheels()
    return _core.run_command(*map(os.fsencode, sys.argv[1:]))
