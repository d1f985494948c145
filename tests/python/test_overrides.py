"""Subclasses of arrays, and classes that take over calls."""

import pickle
import threading

import numpy as np
import pytest

import weft as wp


@wp.kernel
def add(a: wp.array[float], b: wp.array[float]):
    a[wp.tid()] += b[wp.tid()]


@pytest.fixture(autouse=True)
def overrides():
    wp.config.enable_array_function_overrides = True
    yield
    wp.config.enable_array_function_overrides = False


@pytest.fixture
def log():
    return []


@pytest.fixture
def traced(log):
    class Traced(wp.array):
        @classmethod
        def __warp_function__(cls, func, types, args=(), kwargs=None):
            log.append(func.__name__)
            return func(*args, **kwargs)

    return Traced


def test_a_subclass_sees_each_call_once(device, traced, log):
    a, b = traced([1.0, 2.0], float), wp.array([10.0, 20.0], float)
    wp.launch(add, 2, outputs=(a, b))
    a.assign(traced(wp.clone(a)))
    assert wp.utils.array_sum(a) == 33
    assert wp.full_like(a, 4.0).list() == [4, 4]
    assert log == ["launch", "clone", "copy", "array_sum", "full_like"]


def test_a_wrapper_stands_in_for_its_array(device):
    class Named:
        def __init__(self, values):
            self.values = wp.array(values, float)

        @classmethod
        def __warp_function__(cls, func, types, args=(), kwargs=None):
            if func is not wp.launch:
                return NotImplemented
            return func(*args[:2], [item.values for item in args[2]], **kwargs)

    a = Named([1.0])
    wp.launch(add, 1, [a, Named([2.0])], device=device)
    assert a.values.list() == [3]
    with pytest.raises(TypeError, match="found Named"):
        wp.copy(a, a)


def test_classes_are_asked_in_order_but_before_their_bases(log):
    class Base:
        @classmethod
        def __warp_function__(cls, func, types, args=(), kwargs=None):
            log.append(cls)
            return types if cls is Other else NotImplemented

    class Other:
        __warp_function__ = vars(Base)["__warp_function__"]

    class Derived(Base):
        pass

    cycle = [Base(), (Other(),), wp.zeros(1)]
    cycle.append(cycle)
    assert wp.launch(add, 1, outputs=[Derived(), Base()], inputs=cycle) == (Derived, Base, Other)
    assert log == [Derived, Base, Other]


def test_hooks_work_in_other_threads_and_after_an_exception(traced, log):
    class Failing:
        @classmethod
        def __warp_function__(cls, func, types, args=(), kwargs=None):
            thread = threading.Thread(target=wp.clone, args=[a])
            thread.start()
            thread.join()
            wp.ones_like(a)
            raise KeyError

    a = traced([1.0], float)
    with pytest.raises(KeyError):
        wp.clone(Failing())
    wp.zeros_like(a)
    assert log == ["clone", "zeros_like"]


def test_a_call_in_c_looks_like_a_python_function():
    assert wp.launch.__wrapped__.__annotations__ == wp.launch.__annotations__
    assert pickle.loads(pickle.dumps(wp.launch)) is wp.launch


def test_the_setting_restores_the_plain_calls(traced, log):
    wrapper = wp.clone
    wp.config.enable_array_function_overrides = False
    assert wp.clone is wrapper.__wrapped__ and wp.launch is wp._core.launch
    assert wrapper(traced([5.0], float)).list() == [5] and not log


@pytest.mark.parametrize(("hook", "advice"), [(7, "callable"), (lambda self, *rest: None, "classmethod")])
def test_a_bad_hook_is_named(hook, advice):
    with pytest.raises(TypeError, match=f"Bad.__warp_function__ must be .*{advice}"):
        wp.clone(type("Bad", (), {"__warp_function__": hook})())


def test_subclasses_serve_wherever_their_bases_do(device):
    class Dense(wp.array):
        pass

    class Picked(wp.indexedarray):
        pass

    assert isinstance(Dense(dtype=float), Dense) and isinstance(Dense(ptr=0, shape=2, dtype=float), Dense)
    a, b = Dense([0.0, 0.0], float, requires_grad=True), Dense([0.0, 0.0], float, requires_grad=True)
    source = Dense([1.0, 2.0, 3.0], float, requires_grad=True)
    with wp.Tape() as tape:
        wp.copy(b, Picked(source, Dense([2, 0], int)))
        wp.launch(add, 2, [a, b])
    tape.backward(grads={a: Dense([4.0, 5.0], float)})
    np.testing.assert_array_equal(a.numpy(), [3, 1])
    np.testing.assert_array_equal(source.grad.numpy(), [5, 0, 4])


def test_the_alias_follows_the_setting(run_python, tmp_path):
    (tmp_path / "program.py").write_text("""
import warp as wp
class Own:
    @classmethod
    def __warp_function__(cls, func, types, args, kwargs):
        return "taken"
calls = ("clone", "from_dlpack")  # the second is imported on first use
before = [getattr(wp, name) for name in calls]
wp.config.enable_array_function_overrides = True
print(*(getattr(wp, name)(Own()) for name in calls))
wp.config.enable_array_function_overrides = False
print(before == [getattr(wp, name) for name in calls])
""")
    assert run_python("-m", "weft", "program.py").split() == ["taken", "taken", "True"]
