"""What the cache keeps of analyses: it is used, and it sees each thing that the facts depend on.

The facts say whether a tape saves an array that is overwritten, and whether arguments that overlap need other
code. So each case differs from its neighbour in one input, which turns that answer around.
"""

import itertools

import numpy as np
import pytest

import weft as wp

X = np.array([1.0, 2.0, 3.0], dtype=np.float32)


@pytest.fixture
def cache(tmp_path, monkeypatch, cpu):
    monkeypatch.setenv("WEFT_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("WEFT_ALSO_BUILD_FOR", "")
    return tmp_path / "cache"


def analyses(cache):
    """The entries that have no code in front. One that is written again has another inode or time."""
    found = (path for path in cache.iterdir() if path.read_bytes()[:8] == bytes(8))
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in found}


def gradient_after_overwriting(kernel):
    x, y = wp.array(X, requires_grad=True), wp.zeros(3, requires_grad=True)
    held = wp.zeros(3, requires_grad=True)
    with wp.Tape() as tape:
        wp.copy(held, x)
        wp.launch(kernel, 3, [held, y])
        held.fill_(100.0)
    tape.backward(grads={y: wp.ones(3)})
    return x.grad.numpy()


KERNEL = """
{before}
def make(CLOSED):
    @wp.kernel
    def k(x: wp.array[float], y: wp.array[float]):
        v = x[wp.tid()]
        y[wp.tid()] = {value}
    return k
k = make({closed})
"""
FUNCTION = "@wp.func\ndef f(v: {}):\n    return {}\n"
RULE = "@wp.func_grad(f)\ndef of_f(v: float, g: float):\n    wp.adjoint[v] += {} * g\n"
STRUCT = "@wp.struct\nclass S:\n    {}: float\n    {}: float\n"
# The derivative is 2 for the first of each pair, so that x need not be saved, and 2 x for the second.
CHANGES = {
    "text": ({"value": "v + v"}, {"value": "v * v"}),
    "global": tuple({"before": f"G = {g}", "value": "v * v if G else 2.0 * v"} for g in (False, True)),
    "closure": tuple({"closed": c, "value": "v * v if CLOSED else 2.0 * v"} for c in (False, True)),
    "static": tuple(
        {"before": f"G = {g}", "value": "v * v if wp.static(len(G) > 1) else 2.0 * v"} for g in ([0], [0, 0])
    ),
    "callee": tuple({"before": FUNCTION.format("float", e), "value": "f(v)"} for e in ("v + v", "v * v")),
    "overload": tuple(
        {"before": FUNCTION.format("float", "v + v") + FUNCTION.format(t, "v * v"), "value": "f(v)"}
        for t in ("int", "float")
    ),
    "rule": tuple(
        {"before": FUNCTION.format("float", "v + v") + RULE.format(d), "value": "f(v)"}
        for d in ("2.0", "2.0 * v")
    ),
    "struct": tuple({"before": STRUCT.format(*names), "value": "v * S(2.0, v).a"} for names in ("ab", "ba")),
}


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("change", CHANGES)
def test_each_input_counts(load, cpu, change, order):
    for side in order:
        kernel = load(KERNEL.format(**{"before": "", "closed": 0} | CHANGES[change][side])).k
        np.testing.assert_array_equal(gradient_after_overwriting(kernel), 2 * X**side)


SQUARE = KERNEL.format(before="", closed=0, value="v * v")


def test_a_second_start_analyses_nothing(load, cache):
    gradient_after_overwriting(load(SQUARE).k)
    first = analyses(cache)
    np.testing.assert_array_equal(gradient_after_overwriting(load(SQUARE).k), 2 * X)
    assert first
    assert analyses(cache) == first


@pytest.mark.parametrize(
    "option", [{"cpu_ordered": True}, {"fuse_fp": False}, {"verify_fp": True}, {"mode": "debug"}], ids=str
)
def test_options_count(load, cache, option):
    gradient_after_overwriting(load(SQUARE).k)
    first, kernel = analyses(cache), load(SQUARE).k
    wp.set_module_options(option, kernel.module)
    np.testing.assert_array_equal(gradient_after_overwriting(kernel), 2 * X)
    assert len(analyses(cache)) >= 2 * len(first)


def test_damaged_and_misplaced_facts_are_misses(load, cache):
    gradient_after_overwriting(load(KERNEL.format(before="", closed=0, value="v + v")).k)
    of_another = [path.read_bytes() for path in analyses(cache)]
    for path in analyses(cache):
        path.unlink()
    gradient_after_overwriting(load(SQUARE).k)
    whole = {path: path.read_bytes() for path in analyses(cache)}
    for damage in (
        lambda b: b"",
        lambda b: b[:-9],
        lambda b: b[:40] + b"\xff" + b[41:],
        lambda b: of_another[0],
    ):
        for path, content in whole.items():
            path.write_bytes(damage(content))
        np.testing.assert_array_equal(gradient_after_overwriting(load(SQUARE).k), 2 * X)
        assert analyses(cache).keys() == whole.keys()
        assert all(path.read_bytes() != damage(content) for path, content in whole.items())


PRODUCT = """
@wp.kernel
def k(a: wp.array[float], b: wp.array[float], c: wp.array[float], loss: wp.array[float]):
    i = wp.tid()
    c[i] = a[i] * b[i]
    wp.atomic_add(loss, 0, c[i] * a[i])
"""


def test_each_way_to_pass_an_array_twice(load, device):
    """Also to the second order, whose kernel has the same code and twice the arrays."""
    for _, choice in itertools.product(range(2), [(0, 0, 2), (0, 1, 1), (0, 1, 2)]):
        arrays = [wp.array(X + n, requires_grad=True) for n in range(3)]
        a, b, c = (arrays[n] for n in choice)
        loss = wp.zeros(1, requires_grad=True)
        with wp.Tape() as tape:
            wp.launch(load(PRODUCT).k, 3, [a, b, c, loss])
        of_b = X + choice[1]
        np.testing.assert_array_equal(c.numpy(), X * of_b)
        product = tape.hvp(loss, {a: wp.ones(3)})[a]
        np.testing.assert_array_equal(product.numpy(), 6 * X if a is b else 2 * of_b)


TILES = """
@wp.func
def twice(t: wp.tile[float, 4]):
    return t * 2.0
{rule}
@wp.kernel
def k(x: wp.array[float], y: wp.array[float]):
    wp.tile_store(y, twice(wp.tile_load(x, shape=4)))
"""
TILE_RULE = "@wp.func_grad(twice)\ndef of_twice(t: wp.tile[float, 4], g: wp.tile[float, 4]):\n    pass"


def test_a_rule_for_tiles_is_refused_though_it_leaves_the_code_as_it_was(load, cpu):
    def gradient(rule):
        x, y = wp.ones(4, requires_grad=True), wp.zeros(4, requires_grad=True)
        with wp.Tape() as tape:
            wp.launch_tiled(load(TILES.format(rule=rule)).k, 1, [x, y], block_dim=1)
        tape.backward(grads={y: wp.ones(4)})
        return x.grad.numpy().tolist()

    for _ in range(2):
        assert gradient("") == [2] * 4
        with pytest.raises(RuntimeError, match="takes or returns tiles"):
            gradient(TILE_RULE)
