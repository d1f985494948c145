"""Graph colouring, against its definitions in NumPy and plain Python."""

import numpy as np
import pytest
from support import around, array_of

import weft as wp
from weft.utils import (
    GraphColoringAlgorithm,
    graph_coloring_assign,
    graph_coloring_balance,
    graph_coloring_get_groups,
    graph_coloring_pack_groups,
)

MCS, GREEDY = GraphColoringAlgorithm
each_algorithm = pytest.mark.parametrize("algorithm", GraphColoringAlgorithm)


def random_edges(nodes, count, seed=0):
    """With loops and repeats."""
    edges = np.random.default_rng([nodes, count, seed]).integers(0, nodes or 1, (count, 2), dtype=np.int32)
    edges[count - count // 8 :] = edges[: count // 8, ::-1]
    return edges


def is_proper(edges, colors):
    a, b = edges.T
    return ((colors[a] != colors[b]) | (a == b)).all()


def arcs(edges):
    """Each pair of neighbours, once in each direction."""
    edges = edges[edges[:, 0] != edges[:, 1]]
    return np.unique(np.concatenate([edges, edges[:, ::-1]]), axis=0).T


def searched_colors(edges, nodes):
    """Among nodes with equally many coloured neighbours, the first to have had that many goes first."""
    neighbours = [{} for _ in range(nodes)]
    for a, b in edges.tolist():
        neighbours[a][b] = neighbours[b][a] = None
    colors, keys, clock = np.full(nodes, -1), -np.arange(nodes), nodes
    for _ in range(nodes):
        node = keys.argmax()
        taken = {colors[other] for other in neighbours[node]}
        colors[node], keys[node] = min(set(range(len(taken) + 1)) - taken), -(2**62)
        for other in neighbours[node]:
            if colors[other] < 0:
                keys[other], clock = (-(-keys[other] >> 32) + 1 << 32) - clock, clock + 1
    return colors


def check_greedy(edges, colors):
    """Each colour below a node's own was taken by a neighbour that has at least as many neighbours."""
    a, b = arcs(edges)
    degrees = np.bincount(a, minlength=len(colors))
    earlier = (degrees[b] >= degrees[a]) & (colors[b] < colors[a])
    nodes, _ = np.unique([a[earlier], colors[b[earlier]]], axis=1)
    assert np.array_equal(np.bincount(nodes, minlength=len(colors)), colors)


def check_no_move_helps(edges, colors, count):
    a, b = arcs(edges)
    sizes = np.bincount(colors, minlength=count)
    helps = sizes < sizes[colors, None] - 1
    helps[a, colors[b]] = False
    assert not helps.any()


def check_packed(colors, nodes, offsets):
    count = len(offsets) - 1
    keys = np.where((colors >= 0) & (colors < count), colors, count)
    assert np.array_equal(nodes, np.argsort(keys, kind="stable"))
    assert np.array_equal(np.diff(offsets, prepend=0), [0, *np.bincount(keys, minlength=count)[:count]])


def color_and_balance(edges, nodes, algorithm, target, device=None):
    given, colors = wp.array(edges, device=device), wp.empty(nodes, dtype=int, device=device)
    count = graph_coloring_assign(given, colors, algorithm)
    before = colors.numpy().copy()
    ratio = graph_coloring_balance(given, colors, count, target)
    return count, before, ratio, colors.numpy()


def check_all(edges, nodes, algorithm):
    count, before, ratio, after = results = color_and_balance(edges, nodes, algorithm, 1.0)
    assert is_proper(edges, before) and count == before.max(initial=-1) + 1
    if algorithm == MCS:
        assert np.array_equal(before, searched_colors(edges, nodes))
    else:
        check_greedy(edges, before)
    sizes = np.bincount(after, minlength=count)
    assert is_proper(edges, after) and ratio == (sizes.max() / sizes.min() if nodes else 1)
    check_no_move_helps(edges, after, count)
    np.testing.assert_equal(results, color_and_balance(edges, nodes, algorithm, 1.0, "cpu"))


@each_algorithm
def test_sizes_around_each_boundary(device, algorithm):
    for nodes in around(32, 64, 256, 2048, 4096):
        check_all(random_edges(nodes, nodes), nodes, algorithm)
    for edge_count in around(128, 1024, 3840):
        check_all(random_edges(500, edge_count), 500, algorithm)


@each_algorithm
@pytest.mark.parametrize("clique", [63, 64, 65, 130])
def test_more_colors_than_a_word_has_bits(device, algorithm, clique):
    edges = np.concatenate([np.argwhere(np.tri(clique, dtype=bool)).astype(np.int32), random_edges(300, 900)])
    check_all(edges, 300, algorithm)


@each_algorithm
def test_enough_for_all_threads(real_device, algorithm):
    check_all(random_edges(20_000, 50_000), 20_000, algorithm)


@each_algorithm
def test_more_than_2_to_the_24_nodes_and_ends(real_device, algorithm):
    nodes, first = 2**24 + 77, 2**23 + 2
    path = np.arange(first, nodes, dtype=np.int32)
    edges, colors = wp.array(np.stack([path[:-1], path[1:]], 1)), wp.empty(nodes, dtype=int)
    count = graph_coloring_assign(edges, colors, algorithm)
    values = colors.numpy()
    assert count == values.max() + 1 == (2 if algorithm == MCS else 3)
    assert not values[:first].any() and np.diff(values[first:]).all()
    if algorithm == MCS:
        return
    ratio = graph_coloring_balance(edges, colors, count, 1.01)
    values, groups = colors.numpy(), graph_coloring_get_groups(colors, count, return_wp_array=False)
    assert np.diff(values[first:]).all() and ratio == max(map(len, groups)) / min(map(len, groups)) <= 1.01
    for color, group in enumerate(groups):
        assert np.array_equal(group, np.flatnonzero(values == color))


@each_algorithm
@pytest.mark.parametrize(("nodes", "degree"), [(1, 4), (7, 0), (6, 40), (500, 3), (3000, 20)])
def test_random_graphs(device, algorithm, nodes, degree):
    edges = np.random.default_rng(nodes).integers(0, nodes, (nodes * degree // 2, 2), dtype=np.int32)
    given, colors = array_of(edges), wp.empty(nodes, dtype=int)
    count = graph_coloring_assign(given, colors, algorithm)
    before = np.bincount(colors.numpy())
    assert is_proper(edges, colors.numpy()) and len(before) == count and before.all()
    assert count <= np.bincount(edges.ravel(), minlength=1).max() + 1

    ratio = graph_coloring_balance(given, colors, count, 1.1)
    after = np.bincount(colors.numpy())
    assert is_proper(edges, colors.numpy()) and ratio == after.max() / after.min() <= 1.1

    groups = graph_coloring_get_groups(colors, count, device=device)
    for color, in_numpy in enumerate(graph_coloring_get_groups(colors, count, return_wp_array=False)):
        assert groups[color].device == device
        assert groups[color].list() == in_numpy.tolist() == np.flatnonzero(colors.numpy() == color).tolist()


def test_mcs_is_optimal_for_intervals(device):
    rng = np.random.default_rng(1)
    starts = rng.random(300)
    ends = starts + rng.random(300) / 20
    covers = (starts[:, None] <= starts) & (starts < ends[:, None])
    edges = array_of(np.argwhere(covers).astype(np.int32))
    assert graph_coloring_assign(edges, wp.empty(300, dtype=int)) == covers.sum(0).max()


def test_a_star_cannot_be_balanced(device):
    edges, colors = wp.array([[0, i] for i in range(1, 9)], dtype=int), wp.empty(9, dtype=int)
    assert graph_coloring_balance(edges, colors, graph_coloring_assign(edges, colors), 1.0) == 8


def test_no_nodes(device):
    edges, colors = wp.zeros((0, 2), dtype=int), wp.zeros(0, dtype=int)
    assert graph_coloring_assign(edges, colors) == 0
    assert graph_coloring_balance(edges, colors, 0, 1.1) == 1
    assert graph_coloring_get_groups(colors, 0) == ()


def test_balancing_fills_empty_groups(device):
    colors = wp.zeros(100, dtype=int)
    assert (
        graph_coloring_balance(wp.zeros((0, 2), dtype=int), colors, wp.array([7], dtype=int), 1.0) == 15 / 14
    )
    assert graph_coloring_balance(wp.zeros((0, 2), dtype=int), colors[:5], 7, 1.0) == np.inf


def test_any_layout_and_edges_from_the_host(device):
    edges = random_edges(70, 200)
    expected = searched_colors(edges, 70)
    for given in wp.array(edges.T.copy()).transpose(), wp.array(edges, device="cpu"):
        whole = wp.full(140, -9, dtype=int)
        count = graph_coloring_assign(given, whole[::-2])
        assert np.array_equal(whole.numpy()[::-2], expected)
        graph_coloring_balance(given, whole[::-2], count, 1.0)
        check_no_move_helps(edges, whole.numpy()[::-2], count)
        assert (whole.numpy()[::2] == -9).all()
        groups = graph_coloring_get_groups(whole[::-2], count + 1)
        assert [len(group) for group in groups] == np.bincount(
            whole.numpy()[::-2], minlength=count + 1
        ).tolist()


def test_packed_groups(device):
    for size, count in [(0, 0), (0, 3), (5, 0), *((size, 255 + size % 3) for size in around(256, 7680))]:
        colors = np.random.default_rng(size).integers(-2, count + 2, size, dtype=np.int32)
        nodes, offsets = wp.full(size + 1, -9, dtype=int), wp.full(count + 1, -9, dtype=int)
        graph_coloring_pack_groups(array_of(colors), nodes, offsets)
        check_packed(colors, nodes.numpy()[:size], offsets.numpy())
        assert nodes.numpy()[size] == -9


@each_algorithm
def test_a_graph_follows_new_edges(device, algorithm):
    size = 700
    edges, colors, nodes = (
        wp.zeros((2000, 2), dtype=int),
        wp.zeros(size, dtype=int),
        wp.zeros(size, dtype=int),
    )
    count, ratio, offsets = wp.zeros(1, dtype=int), wp.zeros(1, dtype=wp.float64), wp.zeros(20, dtype=int)
    with wp.ScopedCapture() as capture:
        assert graph_coloring_assign(edges, colors, algorithm, color_count=count) is count
        assert graph_coloring_balance(edges, colors, count, 1.05, ratio=ratio) is ratio
        graph_coloring_pack_groups(colors, nodes, offsets)
        for call in (
            lambda: graph_coloring_assign(edges, colors),
            lambda: graph_coloring_balance(edges, colors, 9, 1.1),
            lambda: graph_coloring_get_groups(colors, 9),
        ):
            with pytest.raises(RuntimeError, match="captured"):
                call()
    for used, bad in (size, None), (90, -1), (size, size), (size, 2**31 - 1), (200, None):
        values, before = random_edges(used, 2000), colors.numpy().copy()
        if bad is not None:
            values[1234, 1] = bad
        edges.assign(values)
        wp.capture_launch(capture.graph)
        expected = (
            [-1, None, np.nan, before] if bad else color_and_balance(values, size, algorithm, 1.05, "cpu")
        )
        np.testing.assert_equal(
            [count.numpy()[0], ratio.numpy()[0], colors.numpy()], [expected[0], *expected[2:]]
        )
        check_packed(colors.numpy(), nodes.numpy(), offsets.numpy())


def test_a_ratio_in_an_array_is_nan_for_bad_colors(device):
    edges, colors, ratio = wp.array([[0, 1]], dtype=int), wp.array([0, 1, 0, 0], dtype=int), wp.zeros(1)
    for count in 1, *(wp.array([number], dtype=int) for number in (1, -1, 5)):
        assert np.isnan(graph_coloring_balance(edges, colors, count, 1.0, ratio=ratio).numpy()[0])
        assert colors.list() == [0, 1, 0, 0]
    assert graph_coloring_balance(edges, colors, 2, 1.0, ratio=ratio).list() == [1]


def test_bad_input_writes_nothing(device):
    edges, colors = wp.array([[0, 1], [1, 2]], dtype=int), wp.full(3, 5, dtype=int)
    spare = wp.zeros(6, dtype=int)
    for call, text in [
        (lambda: graph_coloring_assign(edges, colors[:2]), "edge 1 has node 2"),
        (lambda: graph_coloring_assign(edges.flatten(), colors), r"shape \(n, 2\)"),
        (lambda: graph_coloring_assign(wp.zeros((2, 2)), colors), "to hold int32"),
        (lambda: graph_coloring_assign(edges, edges), "one colour for each node"),
        (lambda: graph_coloring_assign(edges, colors, 2), "no algorithm 2"),
        (lambda: graph_coloring_balance(edges, colors, 5, 1.1), "has colour 5"),
        (lambda: graph_coloring_get_groups(colors, -1), "-1 colours"),
        (lambda: graph_coloring_balance(edges, colors[:2], 6, 1.1), "edge 1 has node 2"),
        (lambda: graph_coloring_assign(edges, colors, color_count=wp.zeros(1)), "color_count to hold int32"),
        (lambda: graph_coloring_assign(edges, colors, color_count=colors[1:]), "overlap"),
        (lambda: graph_coloring_assign(edges, colors, color_count=spare[:0]), "at least 1"),
        (lambda: graph_coloring_balance(edges, colors, 6, 1.1, ratio=spare), "float32 or float64"),
        (lambda: graph_coloring_balance(edges, colors, wp.ones(1), 1.1, ratio=wp.ones(1)), "to hold int32"),
        (lambda: graph_coloring_pack_groups(spare, colors, edges), "at least 6 elements in nodes"),
        (lambda: graph_coloring_pack_groups(colors, spare[::2], edges), "contiguous"),
        (lambda: graph_coloring_pack_groups(colors, spare, spare[:0]), "from 1 to"),
        (lambda: graph_coloring_pack_groups(colors, spare, spare[2:]), "overlap"),
        (lambda: graph_coloring_pack_groups(colors, colors, spare), "overlap"),
        *[(lambda: graph_coloring_assign(edges.to("cpu"), colors, color_count=spare), "on cpu")]
        * device.is_cuda,
    ]:
        with pytest.raises((RuntimeError, ValueError), match=text):
            call()
    assert colors.list() == [5, 5, 5]


def test_balancing_stops_at_its_limit_of_moves(device):
    edges = wp.zeros((0, 2), dtype=int)
    for limit in 0, 3:
        colors = wp.array([0] * 11 + [1], dtype=int)
        with pytest.warns(UserWarning, match=f"limit of {limit} moves"):
            ratio = wp.utils.graph_coloring_balance(edges, colors, 2, 1.0, max_iterations=limit)
        assert colors.numpy().sum() == 1 + limit and ratio == (11 - limit) / (1 + limit)
    assert wp.utils.graph_coloring_balance(edges, colors, 2, 1.0, max_iterations=2) == 1
    with pytest.raises(ValueError, match="limit"):
        wp.utils.graph_coloring_balance(edges, colors, 2, 1.0, max_iterations=-1)
