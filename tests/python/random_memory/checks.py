"""Runs a trial in Weft, and compares all memory with the reference's, the gaps between views too."""

import math
import warnings
from dataclasses import replace

import numpy as np

import weft as wp

from . import chain_rule
from .reference import Reference


class Mismatch(Exception):
    pass


def expect_equal(what, arrays, expected, launch, tolerances=None):
    for number, (array, right) in enumerate(zip(arrays, expected, strict=True)):
        if array is None:
            continue
        found = array.numpy()
        wrong = np.flatnonzero(~(abs(found - right) <= (tolerances[number] if tolerances else 0)))
        if wrong.size:
            names = ", ".join(a.array.text for a in launch.arguments if a.buffer == number)
            raise Mismatch(
                f"wrong {what}: {wrong.size} in buffer {number} ({names}); at {wrong[:8]} "
                f"are {found[wrong[:8]]} in place of {right[wrong[:8]]}"
            )


class Run:
    """The arrays of one trial on the current device."""

    def __init__(self, module, trial, has_gradient=lambda number: False):
        self.kernel, self.trial, self.launch = module.kernel, trial, trial.launch

        def as_elements(block, shape, array):
            if array.element:
                block = block.reshape((math.prod(shape), *array.element)).view(
                    getattr(module, array.element_type)
                )
            return block.reshape(shape)

        self.buffers = [
            wp.array(values, dtype=wp.dtype_from_numpy(values.dtype), requires_grad=has_gradient(number))
            for number, values in enumerate(self.launch.buffers)
        ]
        self.views = [a.view(self.buffers[a.buffer], as_elements) for a in self.launch.arguments]

    def launch_once(self):
        wp.launch(self.kernel, self.launch.dim, self.views + self.launch.uniforms)


def check_values(module, trial, capfd):
    # A race needs luck, and other threads that are awake.
    for _ in range(3):
        run = Run(module, trial)
        capfd.readouterr()
        if trial.way == "graph":
            with wp.ScopedCapture() as capture:
                run.launch_once()
        for _ in range(trial.repeats):
            wp.capture_launch(capture.graph) if trial.way == "graph" else run.launch_once()
        wp.synchronize()
        expect_equal("values", run.buffers, trial.reference.buffers(), trial.launch)
        arrange = sorted if wp.get_device().is_cuda else list
        printed = arrange(capfd.readouterr().out.splitlines(keepends=True))
        if printed != arrange(trial.reference.printed):
            raise Mismatch(f"wrong text: {printed[:20]} in place of {trial.reference.printed[:20]}")


def expected_derivative(trial, weights):
    """The derivative and its tolerance for each buffer, or None if it is undefined or overflows."""
    reference = trial.reference
    sweep = chain_rule.reverse if trial.way == "adjoint" else chain_rule.forward
    results, weights = reference.cells, np.concatenate(weights)
    sizes, largest = sweep(reference.trace, results, weights, weigh=abs)
    if reference.has_ties or not largest < 1e30:
        return None
    tolerances = np.where(sizes < 2**24, 0, 1e-4 * sizes)  # whole numbers are exact up to there
    return reference.split(sweep(reference.trace, results, weights)[0]), reference.split(tolerances)


def differences(trial, direction, step):
    """Central differences of all memory, along a direction for each buffer."""
    ends = []
    for sign in (1, -1):
        pairs = zip(trial.launch.buffers, direction, strict=True)
        buffers = [x + sign * step * along if x.dtype.kind == "f" else x for x, along in pairs]
        reference = Reference(trial.program, replace(trial.launch, buffers=buffers))
        for _ in range(trial.repeats):
            reference.run()
        ends.append(np.concatenate(reference.buffers()))
    return trial.reference.split((ends[0] - ends[1]) / (2 * step))


def check_with_differences(trial, direction, tangents):
    """The reference's chain rule, which is exact, against differences of its values. They cannot follow a
    derivative so large that a step crosses a branch."""
    sizes = np.concatenate(tangents)
    if (
        chain_rule.forward(trial.reference.trace, trial.reference.cells, np.concatenate(direction), abs)[1]
        > 2**20
    ):
        return
    found = np.concatenate(differences(trial, direction, 2.0**-26))
    if np.allclose(found, sizes, rtol=1e-4, atol=1e-2):
        return
    # Squares can blow a step up even where the derivative is zero. The differences then depend on the step.
    finer = np.concatenate(differences(trial, direction, 2.0**-27))
    is_closing_in = abs(finer - sizes).max() < 0.5 * abs(found - sizes).max()
    if not is_closing_in and np.allclose(found, finer, rtol=1e-2, atol=1e-2):
        raise Mismatch(f"the reference is {abs(found - sizes).max()} from its own differences")


def check_derivative(module, trial, generator):
    """Returns "compared" or "undefined". The weights are an adjoint's seeds, or a direction."""
    launch, numbers = trial.launch, range(len(trial.launch.buffers))
    inputs = [number for number in numbers if not launch.is_written(number)]
    cleared = inputs if trial.clears_inputs else []
    constants = [number for number in inputs if generator.random() < 0.15]
    active = [k for k in numbers if launch.buffers[k].dtype.kind == "f" and k not in constants]
    # What has been cleared is no result, and what no launch uses is not on the tape.
    used = [k for k in active if any(argument.buffer == k for argument in launch.arguments)]
    results = [number for number in used if number not in cleared]
    weighed, compared = (results, active) if trial.way == "adjoint" else (used, results)
    weights = [generator.integers(1, 5, len(launch.buffers[k])) * (k in weighed) for k in numbers]
    expected = expected_derivative(trial, weights)
    if expected is None:
        return "undefined"
    if trial.way == "tangent":
        check_with_differences(trial, weights, expected[0])

    run = Run(module, trial, has_gradient=active.__contains__)
    given = {run.buffers[k]: wp.array(weights[k], dtype=run.buffers[k].dtype) for k in weighed}
    final = [values * (number not in cleared) for number, values in enumerate(trial.reference.buffers())]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*gradient")
        with wp.Tape() as tape:
            for _ in range(trial.repeats):
                run.launch_once()
            for number in cleared:
                run.buffers[number].zero_()
        expect_equal("values on a tape", run.buffers, final, launch)
        if trial.way == "adjoint":
            tape.backward(grads=given)
            found = {k: run.buffers[k].grad for k in compared}
        else:
            tangents = tape.jvp(given, [run.buffers[k] for k in compared])
            found = {k: tangents[run.buffers[k]] for k in compared}
    expect_equal("values after the derivative", run.buffers, final, launch)
    expect_equal(trial.way, [found.get(number) for number in numbers], expected[0], launch, expected[1])
    return "compared"
