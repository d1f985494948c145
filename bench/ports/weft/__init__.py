"""The workloads in the language that Weft and Warp share. Each simulation is one module of kernels."""

from .cloth import cloth
from .common import start, synchronize
from .kernels import gradient, gravity, launch, march, scatter, stream, wave
from .mpm import mpm
from .pressure import pressure
from .sph import sph
