"""Describes the machine that a run is measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path


def first_line(*command):
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.partition("\n")[0].strip()
    except OSError:
        return ""


def core_of(cpu):
    """Hardware threads of one core give the same answer."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return siblings.read_text() if siblings.exists() else cpu


def describe(device):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    usable = os.sched_getaffinity(0)
    machine = {
        "processor": model[1] if model else platform.machine(),
        "cores": len({core_of(cpu) for cpu in usable}),
        "threads": len(usable),
        "load": os.getloadavg()[0],
        "compiler": first_line("cc", "--version"),
        "python": platform.python_version(),
    }
    if device != "cpu":
        query = ["--query-gpu=name", "--format=csv,noheader", f"--id={device.partition(':')[2] or 0}"]
        machine["gpu"] = first_line("nvidia-smi", *query) or device
    return machine
