"""Times volumes, in milliseconds: the best of five."""

import tempfile
from pathlib import Path

import numpy as np
from common import best_milliseconds, parse_options, wp

parse_options(__doc__)
COUNT = 1 << 20


@wp.kernel
def sample(volume: wp.uint64, points: wp.array[wp.vec3], out: wp.array[float]):
    out[wp.tid()] = wp.volume_sample_f(volume, points[wp.tid()], wp.Volume.LINEAR)


@wp.kernel
def sample_index(volume: wp.uint64, points: wp.array[wp.vec3], data: wp.array[float], out: wp.array[float]):
    out[wp.tid()] = wp.volume_sample_index(volume, points[wp.tid()], wp.Volume.LINEAR, data, 0.0)


@wp.kernel
def look_up(volume: wp.uint64, voxels: wp.array[wp.vec3i], out: wp.array[float]):
    v = voxels[wp.tid()]
    out[wp.tid()] = wp.volume_lookup_f(volume, v[0], v[1], v[2])


@wp.kernel
def store(volume: wp.uint64, voxels: wp.array[wp.vec3i], values: wp.array[float]):
    v = voxels[wp.tid()]
    wp.volume_store_f(volume, v[0], v[1], v[2], values[wp.tid()])


def report(name, work):
    work()
    print(f"{name:24}{best_milliseconds(work, 5):10.3f}")


# A shell of radius 200 around the origin, in random order.
rng = np.random.default_rng(0)
shell = rng.normal(size=(COUNT, 3))
shell *= rng.uniform(198, 202, (COUNT, 1)) / np.linalg.norm(shell, axis=1, keepdims=True)
points, voxels = wp.array(shell, dtype=wp.vec3, requires_grad=True), wp.array(np.rint(shell), dtype=wp.vec3i)
out = wp.zeros(COUNT, requires_grad=True)
values, indices = wp.Volume.allocate_by_tiles(points, 1.0), wp.Volume.allocate_by_voxels(points, 1.0)
room = {"max_leaf_nodes": 20000, "max_lower_nodes": 100, "max_upper_nodes": 8}
rebuilt = wp.Volume.allocate_by_voxels(points, 1.0, **room)
data, dense = wp.ones(indices.get_voxel_count()), rng.random((128, 128, 128), np.float32)

report("allocate_by_tiles", lambda: wp.Volume.allocate_by_tiles(points, 1.0))
report("allocate_by_voxels", lambda: wp.Volume.allocate_by_voxels(points, 1.0))
report("rebuild", lambda: rebuilt.rebuild(points))
report("load_from_numpy", lambda: wp.Volume.load_from_numpy(dense))
report("store", lambda: wp.launch(store, COUNT, [values.id, voxels, points.view(float)[:, 0]]))
report("look up", lambda: wp.launch(look_up, COUNT, [values.id, voxels, out]))
report("sample", lambda: wp.launch(sample, COUNT, [values.id, points, out]))
report("sample_index", lambda: wp.launch(sample_index, COUNT, [indices.id, points, data, out]))
with wp.Tape() as tape:
    wp.launch(sample, COUNT, [values.id, points, out])
seed = wp.ones(COUNT)
report("sample, backward", lambda: tape.backward(grads={out: seed}))
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "shell.nvdb"
    values.save_to_nvdb(str(path), "zip")
    file = path.read_bytes()
    report("load_from_nvdb, ZIP", lambda: wp.Volume.load_from_nvdb(file))
