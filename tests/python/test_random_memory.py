"""Random kernels about memory give the reference's values in every variant, and its derivatives.

WEFT_TESTS_MEMORY_SEEDS picks the seeds: `17` for one, or `0:20000` for a range as in Python.
"""

import os

import pytest
from random_memory.cases import draw_case, draw_derivative_case
from random_memory.checks import Mismatch, check_derivative, check_values

BOUNDS = [int(bound) for bound in os.environ.get("WEFT_TESTS_MEMORY_SEEDS", "0:50").split(":")]
SEEDS = range(*BOUNDS) if len(BOUNDS) > 1 else BOUNDS


def run_trials(device, case, check, record_property):
    """`check` takes a trial, and returns what has become of it."""
    trials = [trial for trial in case.trials if device.is_cpu or not trial.reference.races.needs_order]
    if not trials:
        pytest.skip("only the CPU promises an order of threads")
    failures = []
    for trial in trials:
        try:
            outcome = check(trial)
        except Exception as error:
            outcome = "wrong" if isinstance(error, Mismatch) else "raised"
            failures.append(f"{type(error).__name__}: {error}\n{trial}")
        record_property("tally", f"random memory, {trial.way}, {trial.launch.layout}: {outcome}")
    if failures:
        pytest.fail(
            "\n".join([*failures, f"WEFT_TESTS_MEMORY_SEEDS={case.seed}", case.program.text]), pytrace=False
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_every_variant_matches_the_reference(device, load, capfd, record_property, seed):
    case = draw_case(seed)
    module = load(case.program.text)

    def check(trial):
        debug = 'wp.set_module_options({"mode": "debug"})\n'
        check_values(load(debug + case.program.text) if trial.way == "debug" else module, trial, capfd)
        return "compared"

    run_trials(device, case, check, record_property)


@pytest.mark.parametrize("seed", SEEDS)
def test_both_modes_match_the_reference(device, load, record_property, seed):
    case = draw_derivative_case(seed)
    module = load(case.program.text)
    run_trials(device, case, lambda trial: check_derivative(module, trial, case.generator()), record_property)
