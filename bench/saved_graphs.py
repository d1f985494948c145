"""Times saving and loading a graph, and launching it before and after.

A time is the least of five runs. `BENCH_PACKAGE=warp` times Warp.
"""

import tempfile
from pathlib import Path

from common import best_milliseconds, parse_options, wp


@wp.kernel
def smooth(source: wp.array[float], dest: wp.array[float]):
    i = wp.tid()
    dest[i] = 0.5 * (source[i] + source[wp.max(i - 1, 0)])


def measure(size: int, launch_count: int, path: str) -> None:
    arrays = [wp.ones(size, dtype=float), wp.ones(size, dtype=float)]
    wp.launch(smooth, size, arrays)
    with wp.ScopedCapture(apic=True) as capture:
        for i in range(launch_count):
            wp.launch(smooth, size, [arrays[i % 2], arrays[1 - i % 2]])
    saving = best_milliseconds(lambda: wp.capture_save(capture.graph, path, {"x": arrays[0]}), 5)
    loading = best_milliseconds(lambda: wp.capture_load(path), 5)
    loaded = wp.capture_load(path)
    before = best_milliseconds(lambda: wp.capture_launch(capture.graph), 5)
    after = best_milliseconds(lambda: wp.capture_launch(loaded), 5)
    print(f"| {size:,} | {launch_count:,} | {saving:.2f} | {loading:.2f} | {before:.2f} | {after:.2f} |")


if __name__ == "__main__":
    parse_options(__doc__)
    print(
        "| Floats | Launches | Save, ms | Load, ms | Launch, ms | Launch when loaded, ms |\n"
        + "|---" * 6
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for size, launch_count in ((1000, 1000), (1000, 10_000), (10**6, 10), (10**7, 10)):
            measure(size, launch_count, str(Path(folder, "graph")))
