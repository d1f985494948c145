"""The benchmark's driver, on the cheapest workload. No time is judged."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

RUN = Path(__file__).parents[2] / "bench" / "run.py"
SVG = "{http://www.w3.org/2000/svg}"


def bench(*arguments):
    return subprocess.run([sys.executable, RUN, *arguments], capture_output=True, text=True)


def test_a_run_is_saved_and_a_saved_run_is_drawn(tmp_path):
    done = bench("launch", "--peers", "serial", "--batch", "0.001", "--out", tmp_path / "run")
    assert done.returncode == 0, done.stdout + done.stderr
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["workloads"]["launch"]["serial"]["difference"] == 0

    run["versions"] |= {"numba": "1", "taichi": "2"}
    steps = {"weft": 2e-3, "numba": 1e-3, "taichi": 8e-3}
    run["workloads"]["launch"] = {key: {"step": step, "first": 1.0} for key, step in steps.items()}
    (tmp_path / "run.json").write_text(json.dumps(run))
    done = bench("--load", tmp_path / "run.json", "--out", tmp_path / "again")
    assert "| `launch` | 2 ms | 1 ms | 8 ms | 0.50x |" in done.stdout
    labels = [text.text for text in ElementTree.parse(tmp_path / "again.svg").iter(SVG + "text")]
    assert {"0.50x Numba", "4.0x Taichi"} <= set(labels)


def test_a_peer_that_disagrees_fails_the_run(tmp_path):
    """The peer is a Python that claims to have Numba, and answers with other numbers."""
    peer = tmp_path / "peer"
    answer = json.dumps({"ported": True, "first": 1, "step": 1, "samples": [9, 9, 9, 9]})
    peer.write_text(
        f"""#!/bin/sh
[ "$1" = -c ] && exit 0
echo '{{"version": "1"}}'
while read -r _; do echo '{answer}'; done
"""
    )
    peer.chmod(0o755)
    done = bench("launch", "--peers", "numba", "--python", peer, "--batch", "0.001")
    assert done.returncode == 1
    assert "launch on Numba differs" in done.stdout
