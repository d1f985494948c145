"""Saved graphs. Each is loaded by a new process that has no compiler, and so none of the old addresses."""

import ctypes
import lzma
import pickle
import platform
import struct
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from graph_files import BLOCK, BODY, CODE, GRAPH, LIBRARY, PARAM, encoded, file_of, records_of
from stored_graph import PATH, SIZE
from support import live_bytes, random

import weft as wp
import weft.optim.linear
import weft.sparse

LOADER = """
import pickle
import numpy as np
import weft as wp

device, inputs, launch_count = pickle.load(open("job", "rb"))
wp.set_device(device)
graph = wp.capture_load("graph")
for name, values in inputs.items():
    graph.set_param(name, wp.array(np.frombuffer(values.tobytes(), np.uint8)))
for _ in range(launch_count):
    wp.capture_launch(graph)
results = {name: wp.empty(param["size"], dtype=wp.uint8) for name, param in graph.params.items()}
for name, result in results.items():
    graph.get_param(name, result)
pickle.dump({name: result.numpy().tobytes() for name, result in results.items()}, open("results", "wb"))
"""


@pytest.fixture
def replay(device, tmp_path, run_python):
    """Saves a graph, and launches both it and the file with new inputs. Gives the equal results."""

    def run(graph, params, inputs=None, launch_count=1):
        wp.capture_save(graph, tmp_path / "graph", params)
        (tmp_path / "job").write_bytes(pickle.dumps((device.alias, inputs or {}, launch_count)))
        run_python(
            "-c", LOADER, PATH="", WEFT_CC="/none", WEFT_NVRTC="/none", WEFT_CACHE_PATH=tmp_path / "none"
        )
        loaded = pickle.loads((tmp_path / "results").read_bytes())
        for name, values in (inputs or {}).items():
            params[name].assign(values)
        for _ in range(launch_count):
            wp.capture_launch(graph)
        results = {name: array.numpy().copy() for name, array in params.items()}
        for name, values in results.items():
            found = np.frombuffer(loaded[name], values.dtype).reshape(values.shape)
            np.testing.assert_array_equal(found, values, name)
        return results

    return run


def captured(work):
    with wp.ScopedCapture(apic=True) as capture:
        work()
    return capture.graph


@wp.kernel
def axpy(x: wp.array[float], a: float, y: wp.array[float]):
    i = wp.tid()
    y[i] += a * x[i]


@wp.kernel
def count_down(counter: wp.array[int]):
    counter[0] -= 1


@pytest.fixture
def small_file(device, tmp_path):
    """y += 2 x."""
    x, y = wp.array([1.0, 2.0, 3.0, 4.0], dtype=float), wp.zeros(4)
    wp.capture_save(captured(lambda: wp.launch(axpy, 4, [x, 2.0, y])), tmp_path / "small", {"x": x}, {"y": y})
    return tmp_path / "small.wrp"


def param_values(graph, name, count=4):
    result = wp.empty(count, dtype=float)
    graph.get_param(name, result)
    return result.numpy().tolist()


# ---- Addresses


def test_views_and_aliases_stay_in_one_memory(replay):
    base = wp.zeros(24)
    # Two arrays that Weft does not know to be the same memory, and that overlap in part.
    low = wp.array(ptr=base.ptr, shape=16, dtype=float)
    high = wp.array(ptr=base.ptr + 32, shape=16, dtype=float)

    def work():
        wp.launch(axpy, 8, [low[:8], 2.0, high[8:]])
        wp.launch(axpy, 8, [high[::-1][:8], 1.0, low[8:]])
        wp.copy(base[:4], base[16::2])
        base[5:8].fill_(7.0)

    expected = (given := np.arange(24, dtype=np.float32)).copy()
    expected[16:] += 2 * expected[:8]
    expected[8:16] += expected[:15:-1]
    expected[:4] = expected[16::2]
    expected[5:8] = 7
    results = replay(captured(work), {"base": base, "part": base[6:10]}, {"base": given})
    assert results["base"].tolist() == expected.tolist()


@wp.struct
class Row:
    weight: float
    values: wp.array[float]


@wp.struct
class Table:
    rows: wp.array[Row]
    picked: wp.indexedarray[float]


@wp.kernel
def weigh(table: Table, tables: wp.array[Table], out: wp.array[float]):
    i = wp.tid()
    out[i] = table.rows[i].weight * table.rows[i].values[1] + tables[0].rows[i].values[0] + table.picked[i]


def row_of(weight, values):
    row = Row()
    row.weight, row.values = weight, values
    return row


def test_arrays_in_structs_and_in_struct_arrays(replay):
    x, out = wp.zeros(8), wp.zeros(3)
    table, inner = Table(), Table()
    table.rows = wp.array([row_of(0.0, x)] * 3, dtype=Row)
    table.picked = wp.indexedarray(x, [wp.array([7, 0, 2], dtype=int)])
    inner.rows = wp.array([row_of(0.0, x[i:]) for i in range(3)], dtype=Row)
    tables, last = wp.array([inner], dtype=Table), wp.array([row_of(4.0, wp.full(2, 0.5))], dtype=Row)

    def work():
        table.rows[1:2].fill_(row_of(3.0, x[::-2]))
        wp.copy(table.rows[2:], wp.clone(last))
        wp.launch(weigh, 3, [table, tables, out])

    graph = captured(work)
    # The graph has never seen this array.
    wp.copy(table.rows[:1], wp.array([row_of(2.0, wp.array([0.0, 100.0], dtype=float))], dtype=Row))
    results = replay(graph, {"x": x, "out": out}, {"x": np.arange(10, 18, dtype=np.float32)})
    assert results["out"].tolist() == [2 * 100 + 10 + 17, 3 * 15 + 11 + 10, 4 * 0.5 + 12 + 12]


def test_what_a_temporary_holds_before_the_first_launch_is_no_obstacle(cpu, tmp_path):
    rows, earlier = (wp.array([row_of(weight, wp.zeros(2))], dtype=Row) for weight in (1.0, 2.0))
    with wp.ScopedCapture() as capture:
        temporary = wp.clone(rows)
    ctypes.memmove(temporary.ptr, earlier.ptr, earlier.capacity)  # as memory that is used again may have it
    wp.capture_save(capture.graph, tmp_path / "g")
    wp.capture_launch(wp.capture_load(tmp_path / "g"))


def test_numbers_that_look_like_addresses_stay_as_they_are(replay):
    x = wp.zeros(4)
    mesh = triangle_at(0.0)
    numbers = wp.array([x.ptr, x.ptr + 4, mesh.id], dtype=wp.uint64)
    copied, filled = wp.zeros_like(numbers), wp.zeros_like(numbers)
    graph = captured(lambda: (wp.copy(copied, numbers), filled.fill_(x.ptr), x.fill_(1.0)))
    results = replay(graph, {"copied": copied, "filled": filled, "x": x})
    assert results["copied"].tolist() == [x.ptr, x.ptr + 4, mesh.id]


def triangle_at(height):
    points = wp.array([[-1, -1, height], [3, -1, height], [-1, 3, height]], dtype=wp.vec3)
    return wp.Mesh(points, wp.array([0, 1, 2], dtype=int))


@wp.func
def height_of(mesh: wp.uint64):
    hit = wp.mesh_query_ray(mesh, wp.vec3(), wp.vec3(0.0, 0.0, 1.0), 100.0)
    return wp.where(hit.result, hit.t, -1.0)


@wp.kernel
def heights(mesh: wp.uint64, others: wp.array[wp.uint64], out: wp.array[float]):
    i = wp.tid()
    out[i] = height_of(wp.where(i == 0, mesh, others[i]))


def test_ids_in_arguments_arrays_and_fills_and_meshes_that_change(replay):
    moving, swapped, stored, filled, gone = (triangle_at(float(height)) for height in range(1, 6))
    ids, out = wp.zeros(5, dtype=wp.uint64), wp.zeros(5)
    other_points = triangle_at(20.0).points

    def work():
        moving.refit()
        swapped.points = other_points
        ids[3:4].fill_(filled.id)
        wp.launch(heights, 5, [moving.id, ids, out])

    graph = captured(work)
    ids.assign([0, swapped.id, stored.id, 0, gone.id])
    del gone
    given = moving.points.numpy() + np.float32([0, 0, 9])
    results = replay(graph, {"points": moving.points, "out": out}, {"points": given})
    np.testing.assert_allclose(results["out"], [10, 20, 3, 4, -1], rtol=1e-6)


@wp.kernel
def count_near(grid: wp.uint64, tree: wp.uint64, points: wp.array[wp.vec3], counts: wp.array[wp.vec2i]):
    i = wp.tid()
    in_grid, in_tree = int(0), int(0)
    for j in wp.hash_grid_query(grid, points[i], 0.5):
        in_grid += int(wp.length(points[j] - points[i]) < 0.5)
    for j in wp.bvh_query_aabb(tree, points[i] - wp.vec3(0.5), points[i] + wp.vec3(0.5)):
        in_tree += int(wp.length(points[j] - points[i]) < 0.5)
    counts[i] = wp.vec2i(in_grid, in_tree)


def test_builds_of_grids_and_trees(replay):
    points, counts = wp.array(random(50, 3) + 9, dtype=wp.vec3), wp.zeros(50, dtype=wp.vec2i)
    grid, tree = wp.HashGrid(8, 8, 8), wp.Bvh(points, points)

    def work():
        grid.build(points, 0.5)
        tree.rebuild()
        wp.launch(count_near, 50, [grid.id, tree.id, points, counts])

    given = random(50, 3)
    expected = (np.linalg.norm(given[:, None] - given, axis=2) < 0.5).sum(axis=1)
    results = replay(captured(work), {"points": points, "counts": counts}, {"points": given})
    assert results["counts"].T.tolist() == [expected.tolist()] * 2


@wp.kernel
def look_up(volume: wp.uint64, texture: wp.Texture1D, out: wp.array[float]):
    out[0] = wp.volume_lookup_f(volume, 1, 0, 1)
    out[1] = wp.texture_sample(texture, 0.75, dtype=float)


def test_volumes_and_textures(replay, device, refused):
    volume = wp.Volume.load_from_numpy(np.arange(8, dtype=np.float32).reshape(2, 2, 2))
    texture, out = wp.Texture1D(np.float32([3, 9])), wp.zeros(2)

    def work():
        wp.launch(look_up, 1, [volume.id, texture, out])

    if device.is_cuda:
        refused(work, "'look_up' uses a texture on a GPU")
    else:
        assert replay(captured(work), {"out": out})["out"].tolist() == [5, 9]


@wp.kernel
def through_own_address(mesh: wp.uint64, offset: wp.uint64, x: wp.array[float]):
    rest = wp.array(ptr=x.ptr + offset, shape=(2,), dtype=float)
    rest[1] = x[0] + wp.mesh_get(mesh).points[0][2]


def test_an_array_made_from_the_address_of_an_argument(replay):
    x, mesh = wp.zeros(3), triangle_at(10.0)
    graph = captured(lambda: wp.launch(through_own_address, 1, [mesh.id, 4, x]))
    assert replay(graph, {"x": x}, {"x": np.float32([5, 6, 7])})["x"].tolist() == [5, 6, 15]


# ---- Kinds of work


def test_scans_sorts_sums_runs_and_casts(replay):
    n = 9000  # more than one tile of each
    keys, order, scanned = wp.zeros(2 * n, dtype=int), wp.zeros(2 * n, dtype=int), wp.zeros(n, dtype=int)
    floats, total = wp.zeros(n), wp.zeros(1)
    values, lengths, count = wp.zeros(n, dtype=int), wp.zeros(n, dtype=int), wp.zeros(1, dtype=int)
    starts = wp.array([0, 100, n], dtype=int)

    def work():
        wp.utils.array_scan(keys[:n], scanned)
        wp.utils.segmented_sort_pairs(keys, order, n, starts)
        wp.utils.radix_sort_pairs(keys, order, n)
        wp.utils.runlength_encode(keys[:n], values, lengths, count)
        wp.utils.array_cast(keys[:n], floats)
        wp.utils.array_sum(floats, out=total)

    given = np.random.default_rng(1).integers(0, 40, 2 * n, dtype=np.int32)
    params = {"keys": keys, "order": order, "scanned": scanned, "total": total, "lengths": lengths}
    results = replay(captured(work), params, {"keys": given, "order": np.arange(2 * n, dtype=np.int32)})
    assert results["scanned"].tolist() == np.cumsum(given[:n]).tolist()
    assert results["order"][:n].tolist() == np.argsort(given[:n], kind="stable").tolist()
    assert results["lengths"][:40].tolist() == np.bincount(given[:n]).tolist()
    assert results["total"] == given[:n].sum()


def test_sparse_matrices(replay):
    rows, columns, values = wp.zeros(30, dtype=int), wp.zeros(30, dtype=int), wp.zeros(30)
    x, y, z = wp.array(np.arange(8.0), dtype=float), wp.zeros(8), wp.zeros(8)

    def work():
        a = wp.sparse.bsr_from_triplets(8, 8, rows, columns, values)
        product = wp.sparse.bsr_mm(a, wp.sparse.bsr_transposed(a), max_new_nnz=64)
        wp.sparse.bsr_mv(wp.sparse.bsr_axpy(a, product, 2.0), x, y)
        wp.sparse.bsr_mv(a, x, z, transpose=True)

    i, j, v = np.random.default_rng(2).integers(0, 8, (3, 30), dtype=np.int32)
    given = {"rows": i, "columns": j, "values": v.astype(np.float32)}
    results = replay(
        captured(work), {"rows": rows, "columns": columns, "values": values, "y": y, "z": z}, given
    )
    a = scipy.sparse.coo_matrix((v, (i, j)), shape=(8, 8)).toarray()
    assert results["y"].tolist() == ((a @ a.T + 2 * a) @ np.arange(8)).tolist()
    assert results["z"].tolist() == (a.T @ np.arange(8)).tolist()


@pytest.mark.parametrize(
    ("solver", "kind"),
    [("cg", "diag"), ("bicgstab", "block_jacobi_direct"), ("gmres", "dense"), ("cr", "fsai")],
)
def test_solvers_with_mapped_values_and_their_preconditioners(replay, solver, kind):
    linear, path = wp.optim.linear, 4 * np.eye(6) - np.eye(6, k=1) - np.eye(6, k=-1)
    rows, columns = (wp.array(indices, dtype=int) for indices in path.nonzero())
    values, b, x = wp.array(path[path != 0]), wp.zeros(6, dtype=wp.float64), wp.zeros(6, dtype=wp.float64)
    a, dense = wp.sparse.bsr_zeros(6, 6, wp.float64), wp.zeros((6, 6), dtype=wp.float64)
    options = {"prune_numerical_zeros": False, "build_mapping": True}
    wp.sparse.bsr_set_from_triplets(a, rows, columns, values, **options)
    fsai = linear.FSAI(a, reuse_pattern=True) if kind == "fsai" else None

    def work():
        mapping = wp.sparse.bsr_set_from_triplets(a, rows, columns, **options)
        wp.sparse.bsr_set_from_mapped_values(a, mapping, values)
        if fsai:
            fsai.update()
        if kind == "dense":
            getattr(linear, solver)(wp.sparse.bsr_to_dense(a, dense), b, x, tol=1e-12)
        else:
            getattr(linear, solver)(a, b, x, tol=1e-12, M=fsai or linear.preconditioner(a, kind))

    changed = path + np.diag(np.arange(6.0))
    given = {"values": changed[path != 0], "b": np.arange(6.0)}
    results = replay(captured(work), {"values": values, "b": b, "x": x}, given)
    np.testing.assert_allclose(results["x"], np.linalg.solve(changed, given["b"]), atol=1e-10)


def test_a_solve_for_several_sides_with_its_diagnostics(replay):
    b, x = wp.zeros((2, SIZE), dtype=wp.float64), wp.zeros((2, SIZE), dtype=wp.float64)
    solver = wp.optim.linear.KrylovSolve(wp.array(PATH), 2, method="cg", residual="fresh")
    params, given = {"b": b, "x": x, "converged": solver.converged}, np.arange(2.0 * SIZE).reshape(2, SIZE)
    results = replay(captured(lambda: solver.solve(b, x)), params, {"b": given})
    np.testing.assert_allclose(results["x"] @ PATH, given, atol=1e-9)
    assert results["converged"].tolist() == [1, 1]


@pytest.mark.filterwarnings("ignore:.*BLAS could not be loaded")
@pytest.mark.parametrize("shape", [(1, 40, 3, 50), (5, 3, 4, 2), (1, 1, 7, 1)])
def test_dense_products(replay, shape):
    count, rows, depth, columns = shape
    a, b, d = (wp.zeros((count, *size)) for size in [(depth, rows), (depth, 2 * columns), (rows, columns)])
    graph = captured(lambda: wp.batched_matmul(a.transpose((0, 2, 1)), b[:, :, ::2], d, d, 2.0, -1.0))
    rng, params = np.random.default_rng(3), {"a": a, "b": b, "d": d}
    given = {name: rng.integers(-4, 5, array.shape).astype(np.float32) for name, array in params.items()}
    expected = 2 * given["a"].transpose(0, 2, 1) @ given["b"][:, :, ::2] - given["d"]
    assert replay(graph, params, given)["d"].tolist() == expected.tolist()


@wp.kernel
def cube(x: wp.array[float]):
    i = wp.tid()
    x[i] = x[i] * x[i] * x[i]


def test_a_backward_pass_with_what_its_tape_saves(replay):
    x, y, loss = (wp.zeros(n, requires_grad=True) for n in (4, 4, 1))

    def work():
        with wp.Tape() as tape:
            wp.copy(y, x)
            wp.launch(cube, 4, [y])
            wp.utils.array_sum(y, out=loss)
        tape.backward(loss)

    results = replay(captured(work), {"x": x, "gradient": x.grad}, {"x": np.float32([1, 2, 3, 4])})
    assert results["gradient"].tolist() == [3, 12, 27, 48]


def test_a_checkpointed_loop_whose_replay_is_checked(replay, tmp_path):
    x, drift, state = wp.array([1.0], dtype=float, requires_grad=True), wp.zeros(1), wp.ones(1)

    def step(_):
        wp.launch(cube, 1, [x])
        wp.launch(axpy, 1, [drift, 1.0, state])

    with wp.Tape() as tape:
        wp.checkpointed_loop(4, step, [x, state])
    graph = captured(lambda: tape.backward(x))
    assert replay(graph, {"gradient": x.grad, "drift": drift})["gradient"] == 3**4
    loaded = wp.capture_load(tmp_path / "graph")
    loaded.set_param("drift", wp.ones(1))
    with pytest.raises(RuntimeError, match=r"steps 2 to 3 .* diverges"):
        wp.capture_launch(loaded)


class RandomWork:
    """Random work on views of one array, in conditionals, loops and child graphs, with its model in NumPy."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.memory, self.flags, self.trips = wp.zeros(64), wp.zeros(4, dtype=int), wp.zeros(4, dtype=int)
        self.children = []
        for _ in range(2):
            work, model = self.sequence(depth=0)
            self.children.append((captured(work), model))

    def views(self):
        """Two slices of one length that lie in different halves."""
        count, halves = int(self.rng.integers(1, 12)), self.rng.permutation([0, 32])
        starts = [int(half + self.rng.integers(0, 8)) for half in halves]
        steps = [int(step) for step in self.rng.integers(1, 3, 2)]
        return [slice(start, start + count * step, step) for start, step in zip(starts, steps, strict=True)]

    def step(self, depth):
        """A function that queues it, and one that does it to NumPy's memory, flags and trips."""
        m, (a, b) = self.memory, self.views()
        kind, value, k = (
            self.rng.integers(7 if depth else 5),
            float(self.rng.integers(-2, 3)),
            int(self.rng.integers(4)),
        )
        if kind == 0:
            return lambda: m[a].fill_(value), lambda v, *_: v.__setitem__(a, value)
        if kind == 1:
            return lambda: wp.copy(m[a], wp.clone(m[b])), lambda v, *_: v.__setitem__(a, v[b])
        if kind == 2 and self.children:
            graph, model = self.children[k % len(self.children)]
            return lambda: wp.capture_launch(graph), model
        if kind < 5:
            arguments = [m[b], np.sign(value), m[a]]
            return (
                lambda: wp.launch(axpy, m[a].size, arguments),
                lambda v, *_: v.__setitem__(a, v[a] + np.float32(np.sign(value)) * v[b]),
            )
        (first, first_model), (second, second_model) = self.sequence(depth - 1), self.sequence(depth - 1)
        if kind == 5:
            return (
                lambda: wp.capture_if(self.flags[k:], first, second),
                lambda v, flags, trips: (first_model if flags[k] else second_model)(v, flags, trips),
            )

        def loop():
            counter = wp.clone(self.trips[k : k + 1])
            wp.capture_while(counter, lambda: (first(), wp.launch(count_down, 1, [counter])))

        return loop, lambda v, flags, trips: [first_model(v, flags, trips) for _ in range(trips[k])]

    def sequence(self, depth, count=3):
        steps = [self.step(depth) for _ in range(count)]
        return lambda: [work() for work, _ in steps], lambda *state: [model(*state) for _, model in steps]


@pytest.mark.parametrize("seed", range(3))
def test_random_graphs(replay, seed):
    w = RandomWork(seed)
    work, model = w.sequence(depth=2, count=14)
    flags, trips = w.rng.permutation(np.int32([0, 0, 1, 7])), w.rng.permutation(np.int32([0, 1, 2, 3]))
    expected = (given := w.rng.normal(size=64).astype(np.float32)).copy()
    for _ in range(2):
        model(expected, flags, trips)
    params = {"memory": w.memory, "flags": w.flags, "trips": w.trips}
    results = replay(
        captured(work), params, {"memory": given, "flags": flags, "trips": trips}, launch_count=2
    )
    assert results["memory"].tolist() == expected.tolist()


def test_a_failed_check_gives_its_message(device, load, tmp_path):
    module = load("""
        @wp.kernel(module="unique", module_options={"mode": "debug"})
        def pick(x: wp.array[float], at: wp.array[int]):
            x[0] = x[at[0]]
    """)
    at = wp.zeros(1, dtype=int)
    wp.capture_save(
        captured(lambda: wp.launch(module.pick, 1, [wp.zeros(3), at])), tmp_path / "g", {"at": at}
    )
    graph = wp.capture_load(tmp_path / "g")
    graph.set_param("at", wp.array([17], dtype=int))
    with pytest.raises(IndexError, match=r"(?s)17.*kernel 'pick', at .*made0.py:4"):
        wp.capture_launch(graph)
    graph.set_param("at", at)
    wp.capture_launch(graph)


# ---- Parameters and lifetimes


def test_each_load_has_its_own_memory_and_frees_it(small_file):
    before = live_bytes()
    first, second = (
        wp.capture_load(small_file),
        wp.capture_load_from_bytes(bytearray(small_file.read_bytes())),
    )
    assert first.is_loaded and first.params == {"x": {"size": 16}, "y": {"size": 16}}
    outer = captured(lambda: wp.capture_launch(first))  # noqa: F821
    assert not outer.is_loaded and outer.params == {}
    wp.array(ptr=first.get_param_ptr("x"), shape=4, dtype=float).fill_(5.0)
    wp.capture_launch(outer)
    wp.capture_launch(second)
    assert (param_values(first, "y"), param_values(second, "y")) == ([10] * 4, [2, 4, 6, 8])
    del first, second, outer
    wp.synchronize()
    assert live_bytes() == before


def test_strided_and_empty_parameters_of_an_empty_graph(device, tmp_path):
    base = wp.array(np.arange(8.0), dtype=float)
    wp.capture_save(
        captured(lambda: None), tmp_path / "g", {"all": base, "odd": base[::-2], "none": base[:0]}
    )
    graph = wp.capture_load(tmp_path / "g.wrp")
    wp.capture_launch(graph)
    assert graph.params["none"] == {"size": 0} and param_values(graph, "none", 0) == []
    assert param_values(graph, "odd") == [7, 5, 3, 1]
    graph.set_param("odd", base[::2])
    assert param_values(graph, "all", 8) == [0, 6, 2, 4, 4, 2, 6, 0]
    with pytest.raises(RuntimeError, match=r"'odd': expected 16 bytes, as shape \(4,\)"):
        graph.set_param("odd", wp.zeros(2, dtype=wp.vec2))


def test_mistakes_with_parameters(small_file, tmp_path):
    graph, plain, x = wp.capture_load(small_file), captured(lambda: None), wp.zeros(5)
    with pytest.raises(RuntimeError, match=r"'x': expected 16 bytes.* found 20"):
        graph.set_param("x", x)
    with pytest.raises(RuntimeError, match="no parameter 'z'"):
        graph.get_param("z", x)
    with pytest.raises(TypeError):
        graph.set_param("x", [1.0] * 4)
    assert graph.get_param_ptr("z") is None and param_values(graph, "x") == [1, 2, 3, 4]
    for call in (lambda: plain.get_param_ptr("x"), lambda: plain.set_param("x", x)):
        with pytest.raises(RuntimeError, match="loaded from a file"):
            call()
    with pytest.raises(ValueError, match="two different arrays have the name 'x'"):
        wp.capture_save(plain, tmp_path / "g", {"x": x}, {"x": x[1:]})
    with pytest.raises(TypeError):
        wp.capture_save(plain, tmp_path / "g", {"x": np.zeros(4)})
    with pytest.raises(NotImplementedError, match="parameter 'rows' have arrays"):
        wp.capture_save(plain, tmp_path / "g", {"rows": wp.zeros(1, dtype=Row)})
    with wp.ScopedCapture():
        for call in (lambda: wp.capture_save(plain, tmp_path / "g"), lambda: wp.capture_load(small_file)):
            with pytest.raises(RuntimeError, match="during a capture"):
                call()
    assert not (tmp_path / "g.wrp").exists()


# ---- What cannot be saved


@pytest.fixture
def refused(small_file):
    """Checks that a graph is refused, and that the folder and an older file stay as they were."""

    def check(work, reason):
        graph, before = captured(work), {path: path.read_bytes() for path in small_file.parent.glob("small*")}
        with pytest.raises(NotImplementedError, match=f"cannot save the graph: .*{reason}"):
            wp.capture_save(graph, small_file)
        assert {path: path.read_bytes() for path in small_file.parent.glob("small*")} == before

    return check


@wp.kernel
def through_address(address: wp.uint64):
    x = wp.array(ptr=address, shape=(1,), dtype=float)
    x[0] = 1.0


def test_addresses_that_cannot_be_followed_are_refused(refused, load):
    x, mesh = wp.zeros(4), triangle_at(1.0)
    refused(lambda: wp.launch(through_address, 1, [x.ptr]), "'through_address' makes an array .* 'address'")
    module = load(f"""
        @wp.kernel
        def constant_id(x: wp.array[float]):
            x[0] = wp.mesh_get_point(wp.uint64({mesh.id}), 0)[0]

        @wp.kernel
        def signed_id(ids: wp.array[wp.int64], x: wp.array[float]):
            x[0] = wp.mesh_get_point(wp.uint64(ids[0]), 0)[0]

        @wp.func_native("*(float *)address = 1;")
        def store_one(address: wp.uint64): ...

        @wp.kernel
        def native(address: wp.uint64, x: wp.array[float]):
            store_one(address)
    """)
    refused(lambda: wp.launch(module.constant_id, 1, [x]), "'constant_id' has the id of a Mesh as a constant")
    ids = wp.array([mesh.id], dtype=wp.int64)
    refused(lambda: wp.launch(module.signed_id, 1, [ids, x]), "id of a Mesh in an int64")
    refused(lambda: wp.launch(module.native, 1, [x.ptr, x]), "'native' has the address of an array")

    rows = wp.array([row_of(1.0, x)], dtype=Row)
    unheld, copied = wp.array(ptr=rows.ptr, shape=1, dtype=Row), wp.zeros(1, dtype=Row)
    refused(
        lambda: wp.copy(copied, unheld), "array of .*Row has the address of memory that the graph does not"
    )


def test_work_that_cannot_be_saved_is_refused(refused, small_file):
    loaded = wp.capture_load(small_file)
    refused(lambda: wp.capture_launch(loaded), "loaded from a file")
    edges, colors = wp.array([[0, 1]], dtype=int), wp.zeros(2, dtype=int)
    count = wp.zeros(1, dtype=int)
    refused(lambda: wp.utils.graph_coloring_assign(edges, colors, color_count=count), "uses graph_coloring")
    flag = wp.ones(1, dtype=int)

    def nested(depth):
        return wp.capture_if(flag, lambda: nested(depth - 1)) if depth else flag.zero_()

    refused(lambda: nested(128), "nested over 128 deep")


def test_work_of_a_gpu_that_cannot_be_saved_is_refused(refused, device):
    if not device.is_cuda:
        pytest.skip("for GPUs")
    x, pinned, flag = wp.zeros(4), wp.zeros(4, device="cpu", pinned=True), wp.ones(1, dtype=int)
    refused(lambda: wp.copy(x, pinned), "copy from cpu to cuda:0")
    refused(lambda: wp.launch(axpy, 4, [pinned, 1.0, x]), "'axpy' uses an array on cpu")
    refused(lambda: wp.record_event(wp.Event(), external=True), "external or timed event")

    def foreign():
        word, address = ctypes.c_size_t, ctypes.c_void_p()
        find = ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2
        assert find(b"cuMemsetD8Async", ctypes.byref(address), 3020, word(1), None) == 0
        memset = ctypes.CFUNCTYPE(ctypes.c_int, word, ctypes.c_ubyte, word, word)(address.value)
        assert memset(x.ptr, 0, 4, device.stream.cuda_stream) == 0

    refused(foreign, "another library")
    refused(lambda: wp.capture_if(flag, foreign), "another library")


# ---- The file


def documented_file(*, abi=1, offset=16, count=4, stride=4, flag=0, block=1, body=1, step=b"scan 1", fixup=8):
    """Written from the docs: if the flag is set, y[:] = 7; and then y = cumsum(y)."""
    y = (block, offset, 4, 1, count, stride)
    scan = struct.pack("<iiQQqqqqQ", 5, 1, 0, 0, 4, 4, 4, 1, 0)
    return [
        (LIBRARY, b"0.1.0", encoded(abi, b"CPU")),
        (BLOCK, b"", encoded(32, 0, struct.pack("<8i", 1, *[0] * 7), 0)),
        (PARAM, b"y", encoded(0, 5, 1, 1, 1, 16, 4, 1, 4, 4)),
        (BODY, b"", encoded(3, *y, struct.pack("<i", 7), 0)),
        (GRAPH, b"", encoded(7, 1, flag, body, 0, 4, step, scan, 2, fixup, 1, 16, 16, 1, 16)),
        (99, b"of a later release", b"is passed over"),
    ]


def test_a_file_of_format_1_keeps_opening(cpu):
    graph, y = wp.capture_load_from_bytes(file_of(documented_file())), wp.zeros(4, dtype=int)
    wp.capture_launch(graph)
    graph.get_param("y", y)
    assert y.numpy().tolist() == [7, 14, 21, 28]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the file has code for x86-64")
@pytest.mark.filterwarnings("ignore:.*BLAS could not be loaded")
def test_a_stored_file_of_format_1_keeps_running(cpu):
    """`stored_graph.py` has made it. It is never made again: a later format gets a file of its own."""
    data = lzma.decompress((Path(__file__).with_name("graphs") / "format-1.wrp.xz").read_bytes())
    graph, b = wp.capture_load_from_bytes(data), np.array([3.0, 1, 4, 1, 5, 9, 1, 5])
    points = np.random.default_rng(4).random((SIZE, 3), np.float32)
    corners = np.float32([[-1, -1, 7], [3, -1, 7], [-1, 3, 7]])
    for name, values in {"b": b, "trips": np.int32([3, 0]), "points": points, "corners": corners}.items():
        graph.set_param(name, wp.array(values))
    wp.capture_launch(graph)
    neighbours = (np.linalg.norm(points[:, None] - points, axis=2) < 0.5).sum(axis=1)
    for name, expected in {
        "summed": 1 + 1.5 * b[::-1],
        "run_ends": np.int32([3, 4, 5, 7, 8, 8, 8, 8]),
        "total": b.sum(keepdims=True),
        "solutions": np.array([np.linalg.solve(PATH, b), np.linalg.solve(PATH @ PATH, b)]),
        "product": 2 * PATH @ PATH + PATH,
        "found": np.float32([7 - points[:, 2], neighbours]),
    }.items():
        found = wp.array(np.zeros_like(expected))
        graph.get_param(name, found)
        np.testing.assert_allclose(found.numpy(), expected, rtol=1e-6, err_msg=name)
    graph.set_param("trips", wp.array([1, 1], dtype=int))
    with pytest.raises(IndexError, match=r"(?s)8.*kernel 'add_scaled'"):
        wp.capture_launch(graph)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"abi": 2}, "kernel ABI 2.*update Weft"),
        ({"offset": 33}, "address is outside its block"),
        ({"offset": 20}, "reaches outside its block"),
        ({"stride": -8}, "reaches outside its block"),
        ({"stride": 2**62}, "impossible shape or stride"),
        ({"count": -1}, "impossible shape or stride"),
        ({"flag": 2}, "not aligned"),
        ({"block": 2}, "record that it lacks"),
        ({"body": 2}, "record that it lacks"),
        ({"fixup": 57}, "fixup is outside"),
        ({"step": b"scan 9"}, "step 'scan 9' of Weft 0.1.0"),
    ],
)
def test_a_wrong_number_behind_a_right_checksum_is_refused(cpu, change, reason):
    before = live_bytes()
    with pytest.raises(RuntimeError, match=reason):
        wp.capture_load_from_bytes(file_of(documented_file(**change)))
    assert live_bytes() == before


@pytest.mark.parametrize(
    ("scalar", "rows", "depth", "stride", "reason"),
    [
        (1, 2, 2, 4, "impossible type"),
        (9, 2, 2, 4, "impossible type"),
        (12, 2, 2, 4, "no batch of matrices"),
        (11, 2, 0, 4, "no batch of matrices"),
        (11, 2, 2, 2, "no batch of matrices"),
        (11, 2, 1, 4, "do not fit"),
        (11, 2, 2, 0, "do not fit"),
        (11, 7, 2, 4, "reaches outside its block"),
    ],
)
def test_a_product_with_wrong_operands_is_refused(cpu, scalar, rows, depth, stride, reason):
    a = (1, 0, 4, 3, 1, 0, rows, 8, depth, stride)
    b, d = ((1, offset, 4, 3, 1, 0, 2, 8, 2, 4) for offset in (16, 32))
    records = [
        (LIBRARY, b"0.1.0", encoded(1, b"CPU")),
        (BLOCK, b"", encoded(48, 0, b"", 0)),
        (GRAPH, b"", encoded(9, scalar, *a, *b, *d, 0, 0, 0)),
    ]
    with pytest.raises(RuntimeError, match=reason):
        wp.capture_load_from_bytes(file_of(records))


def test_damaged_and_foreign_files_are_refused(small_file, device):
    data = small_file.read_bytes()
    records = records_of(data)
    other_code = (CODE, b"weft_main", encoded(1, b"riscv64", b"code"))
    other_kind = b"CPU" if device.is_cuda else b"CUDA"
    cases = [
        (b"", "not a saved graph"),
        (data[:20], "cut short"),
        (data[:-1], "checksum"),
        (data[:99] + bytes([data[99] ^ 1]) + data[100:], "checksum"),
        (b"WRP1" + data, "Warp's format"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS"),
        (file_of([], version=2), "format version 2.*update Weft"),
        (file_of([records[0], other_code]), "code is for riscv64"),
        (file_of([(LIBRARY, b"0.1.0", encoded(1, other_kind))]), f"for a {other_kind.decode()} device"),
        (file_of(records[:1]), "no graph"),
    ]
    for contents, reason in cases:
        small_file.write_bytes(contents)
        with pytest.raises(RuntimeError, match=f"cannot load the graph '.*small.wrp': .*{reason}"):
            wp.capture_load(small_file)


def test_code_serves_lesser_processors_and_later_gpus(device, tmp_path):
    x = wp.ones(4)
    graph = captured(lambda: wp.launch(axpy, 4, [x, 2.0, x]))
    wp.capture_save(graph, tmp_path / "g", {"x": x}, source_fallback=True)
    (code,) = (body for kind, _, body in records_of((tmp_path / "g.wrp").read_bytes()) if kind == CODE)
    assert (b"compute_" in code) == device.is_cuda
    assert b"x86_64+avx512" not in code or b"x86_64+avx2" in code
