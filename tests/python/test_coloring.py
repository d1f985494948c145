"""Graph colouring."""

import numpy as np
import pytest
from support import array_of

import weft as wp
from weft.utils import (
    GraphColoringAlgorithm,
    graph_coloring_assign,
    graph_coloring_balance,
    graph_coloring_get_groups,
)


def is_proper(edges, colors):
    a, b = edges.T
    return ((colors[a] != colors[b]) | (a == b)).all()


@pytest.mark.parametrize("algorithm", GraphColoringAlgorithm)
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


def test_mcs_is_optimal_for_intervals(cpu):
    rng = np.random.default_rng(1)
    starts = rng.random(300)
    ends = starts + rng.random(300) / 20
    covers = (starts[:, None] <= starts) & (starts < ends[:, None])
    edges = array_of(np.argwhere(covers).astype(np.int32))
    assert graph_coloring_assign(edges, wp.empty(300, dtype=int)) == covers.sum(0).max()


def test_a_star_cannot_be_balanced(cpu):
    edges, colors = wp.array([[0, i] for i in range(1, 9)], dtype=int), wp.empty(9, dtype=int)
    assert graph_coloring_balance(edges, colors, graph_coloring_assign(edges, colors), 1.0) == 8


def test_no_nodes(cpu):
    edges, colors = wp.zeros((0, 2), dtype=int), wp.zeros(0, dtype=int)
    assert graph_coloring_assign(edges, colors) == 0
    assert graph_coloring_balance(edges, colors, 0, 1.1) == 1
    assert graph_coloring_get_groups(colors, 0) == ()


def test_bad_input_writes_nothing(cpu):
    edges, colors = wp.array([[0, 1], [1, 2]], dtype=int), wp.full(3, 5, dtype=int)
    for call, text in [
        (lambda: graph_coloring_assign(edges, colors[:2]), "edge 1 has node 2"),
        (lambda: graph_coloring_assign(edges.flatten(), colors), r"shape \(n, 2\)"),
        (lambda: graph_coloring_assign(wp.zeros((2, 2)), colors), "to hold int32"),
        (lambda: graph_coloring_assign(edges, edges), "one colour for each node"),
        (lambda: graph_coloring_assign(edges, colors, 2), "no algorithm 2"),
        (lambda: graph_coloring_balance(edges, colors, 5, 1.1), "has colour 5"),
        (lambda: graph_coloring_get_groups(colors, -1), "-1 colours"),
    ]:
        with pytest.raises((RuntimeError, ValueError), match=text):
            call()
    assert colors.list() == [5, 5, 5]
