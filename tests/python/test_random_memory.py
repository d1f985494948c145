"""Random kernels about memory give the reference's values in every variant, and its derivatives or an error.

WEFT_TESTS_MEMORY_SEEDS picks the seeds: `17` for one, or `0:20000` for a range as in Python.
"""

import collections
import itertools
import os

import pytest
from random_memory.cases import draw_case
from random_memory.checks import Mismatch, check_derivative, check_values

BOUNDS = [int(bound) for bound in os.environ.get("WEFT_TESTS_MEMORY_SEEDS", "0:70").split(":")]
SEEDS = range(*BOUNDS) if len(BOUNDS) > 1 else BOUNDS


def trials_for(device, case):
    return [trial for trial in case.trials if device.is_cpu or not trial.reference.races.needs_order]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_variant_matches_the_reference(device, load, capfd, record_property, seed):
    case = draw_case(seed)
    text, trials = case.program.text, trials_for(device, case)
    if not trials:
        pytest.skip("only the CPU promises an order of threads")
    module, failures = load(text), []
    for trial in trials:
        try:
            if trial.way in ("adjoint", "tangent"):
                outcome = check_derivative(module, trial, case.generator())
            else:
                debug = 'wp.set_module_options({"mode": "debug"})\n'
                check_values(load(debug + text) if trial.way == "debug" else module, trial, capfd)
                outcome = "compared"
        except Exception as error:
            outcome = "wrong" if isinstance(error, Mismatch) else "raised"
            failures.append(f"{type(error).__name__}: {error}\n{trial}")
        record_property("tally", f"random memory, {trial.way}, {trial.launch.layout}: {outcome}")
    if failures:
        pytest.fail("\n".join([*failures, f"WEFT_TESTS_MEMORY_SEEDS={seed}", text]), pytrace=False)


@pytest.mark.skipif(len(SEEDS) < 50, reason="a share needs more seeds")
def test_refusals_leave_enough_gradients_to_compare(device, load):
    outcomes = collections.Counter()
    for seed in range(70):
        case = draw_case(seed)
        for trial in itertools.islice((t for t in trials_for(device, case) if t.way == "adjoint"), 1):
            try:
                outcomes[check_derivative(load(case.program.text), trial, case.generator())] += 1
            except Mismatch:  # the test of that seed reports it
                outcomes["compared"] += 1
    assert outcomes["compared"] >= 0.5 * outcomes.total(), outcomes
