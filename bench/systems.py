"""The systems that the benchmark times, and the process in which each runs."""

import contextlib
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

CACHES = [
    "WEFT_CACHE_PATH",
    "WARP_CACHE_PATH",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
]


@dataclass
class System:
    title: str
    package: str
    port: str
    devices: tuple = ("cpu", "cuda")
    environment: dict = field(default_factory=dict)


SYSTEMS = {
    "weft": System("Weft", "weft", "weft"),
    "serial": System("Weft, one thread", "weft", "weft", ("cpu",), {"WEFT_NUM_THREADS": "1"}),
    "warp": System("Warp", "warp", "weft"),
    "numba": System("Numba", "numba", "numba", ("cpu",)),
    "taichi": System("Taichi", "taichi", "taichi", ("cpu",)),
    "cupy": System("CuPy", "cupy", "cupy", ("cuda",)),
    "torch": System("PyTorch", "torch", "torch", ("cuda",)),
    "compiled": System("torch.compile", "torch", "torch", ("cuda",), {"BENCH_COMPILE": "1"}),
}


def python_with(package, pythons):
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({package!r}))"
    return next((python for python in pythons if not subprocess.run([python, "-c", probe]).returncode), None)


class WorkerError(Exception):
    pass


class Worker:
    """A process of `worker.py`, which sleeps between requests. Its caches are new, or kept in `cache`."""

    def __init__(self, system, python, device, cache=None):
        self.folder = tempfile.TemporaryDirectory()
        self.log = Path(self.folder.name, "log")
        caches = {name: str(Path(cache or self.folder.name, name).resolve()) for name in CACHES}
        environment = os.environ | caches | system.environment | {"BENCH_PACKAGE": system.package}
        command = [python, Path(__file__).with_name("worker.py"), system.port, device]
        with self.log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(command, env=environment, text=True, **pipes)

    def answer(self):
        line = self.process.stdout.readline()
        if not line:
            raise WorkerError(f"it ended with status {self.process.wait()}\n{self.log.read_text()[-2000:]}")
        answer = json.loads(line)
        if "error" in answer:
            raise WorkerError(answer["error"])
        return answer

    def send(self, action, **arguments):
        with contextlib.suppress(BrokenPipeError):  # `answer` says why
            os.write(self.process.stdin.fileno(), (json.dumps([action, arguments]) + "\n").encode())

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.folder.cleanup()
