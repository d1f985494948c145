"""A tape that several threads call. Each call works or raises, and none waits for another."""

import concurrent.futures
import os
from pathlib import Path

import numpy as np
import pytest
from derivatives import sine, variable

import weft as wp


def elsewhere(work):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result(timeout=60)


CALLS = {
    "begin": lambda tape, x: tape.__enter__(),
    "backward": lambda tape, x: tape.backward(x),
    "seed": lambda tape, x: tape.backward(grads={x: wp.ones_like(x)}),
    "zero": lambda tape, x: tape.zero(),
    "reset": lambda tape, x: tape.reset(),
    "jvp": lambda tape, x: tape.jvp({}, []),
    "hvp": lambda tape, x: tape.hvp(x, {}),
    "function": lambda tape, x: tape.record_func(print, []),
    "launch": lambda tape, x: tape.record_launch(sine, 1, 0, [x], [variable([0])], x.device),
    "scope": lambda tape, x: tape.record_scope_begin("name"),
    "end of scope": lambda tape, x: tape.record_scope_end(),
    "picture": lambda tape, x: tape.visualize(),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_call_during_another_threads_call_is_refused(device, call):
    x, tape, refusals = variable([1]), wp.Tape(), []

    def intrude():
        with pytest.raises(RuntimeError, match="another thread is using the tape"):
            elsewhere(lambda: CALLS[call](tape, x))
        refusals.append(call)

    with tape:
        wp.checkpointed_loop(1, lambda n: (intrude(), wp.launch(sine, 1, [x, x])), [x])
        tape.record_func(intrude, [])
    tape.backward(x)
    assert len(refusals) == 3 and np.isclose(x.grad.numpy()[0], np.cos(1))


def test_threads_may_take_turns(device):
    x = variable([1])
    with wp.Tape() as tape:
        wp.launch(sine, 1, [x, x])
        elsewhere(lambda: tape.backward(x))
        assert np.isclose(x.grad.numpy()[0], np.cos(1))
        elsewhere(tape.reset)
        wp.launch(sine, 1, [x, x])
    elsewhere(lambda: tape.backward(x))
    assert np.isclose(x.grad.numpy()[0], np.cos(np.sin(1)))


def test_recording_ends_while_another_thread_differentiates(device):
    x, tape = variable([1]), wp.Tape()
    with concurrent.futures.ThreadPoolExecutor(1) as recorder:

        def interfere():
            for work in (lambda: wp.launch(sine, 1, [x, x]), x.zero_, x.mark_read):
                assert "another thread" in str(recorder.submit(work).exception(60))
            recorder.submit(tape.__exit__, None, None, None).result(60)

        recorder.submit(tape.__enter__).result(60)
        tape.record_func(interfere, [])
        tape.backward()
    with tape:
        assert x.numpy().tolist() == [1]


def test_a_warning_cannot_reset_the_tape_that_gives_it(cpu, monkeypatch):
    x, refusals = variable([1]), []
    with wp.Tape() as tape:
        tape.record_func(lambda: None, [x])
    x.zero_()

    def reset(*arguments, **keywords):
        with pytest.raises(RuntimeError, match="in the middle"):
            tape.reset()
        refusals.append(1)

    monkeypatch.setattr("warnings.showwarning", reset)
    tape.backward()
    assert refusals


def test_all_calls_at_once(run_python, tmp_path, request):
    (tmp_path / "threads.py").write_text("""
import random, sys, threading, warnings
import weft as wp
from derivatives import sine, variable
from test_tape_threads import CALLS

warnings.simplefilter("ignore")
sys.setswitchinterval(1e-5)
wp.set_device("cpu")
x, y, tape, successes = variable([1]), variable([1] * 5000), wp.Tape(), set()

def record(tape, x):
    with tape:
        wp.launch(sine, 5000, [y, y])
        wp.copy(y[:1], x)
        wp.checkpointed_loop(2, lambda n: wp.launch(sine, 5000, [y, y]), [y])
        wp.utils.array_scan(y, y)

calls = CALLS | {"begin": record, "function": lambda tape, x: tape.record_func(lambda: None, [x])}

def keep_calling(seed):
    for name in random.Random(seed).choices([*calls, "begin", "begin", "reset"], k=3000):
        try:
            calls[name](tape, x)
            successes.add(name)
        except RuntimeError:
            pass

record(tape, x)
tape.backward(x)
threads = [threading.Thread(target=keep_calling, args=[seed]) for seed in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
tape.reset()
record(tape, x)
tape.backward(x)
print("reset" in successes)
""")
    path = os.pathsep.join([str(request.path.parent), str(Path(wp.__file__).parents[1])])
    assert run_python("threads.py", PYTHONPATH=path).split() == ["True"]
