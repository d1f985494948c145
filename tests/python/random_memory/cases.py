"""Draws from one seed a kernel and the ways to run it, each with the reference's results.

Builds take most of the time, so a way that needs another build is drawn only for a share of the kernels.
"""

import random
from dataclasses import dataclass

import numpy as np

from .kernels import Program, draw_program
from .launches import Launch, draw_launch
from .races import Undefined
from .reference import Reference

SHARES = {"layouts": 0.3, "graph": 0.2, "debug": 0.04}


@dataclass
class Trial:
    way: str  # "plain", "graph", "debug", "adjoint" or "tangent"
    program: Program
    launch: Launch
    repeats: int
    reference: Reference  # after that many launches
    clears_inputs: bool  # on the tape, after the launches, so that it has to save them

    def __str__(self):
        order = "in ascending order" if self.reference.races.needs_order else "free of races"
        cleared = ", and then its inputs are cleared" * self.clears_inputs
        return f"{self.way}, launched {self.repeats} time(s), {order}{cleared}\n{self.launch}"


@dataclass
class Case:
    seed: int
    program: Program
    trials: list[Trial]

    def generator(self):
        return np.random.default_rng(self.seed)


def draw_trials(rng, program, ways, layout):
    """One trial for each of `ways`, of one launch. There are none if its result is not defined."""
    launch = draw_launch(rng, program, layout)
    is_taped = "adjoint" in ways
    repeats = 2 if "graph" in ways or (is_taped and rng.random() < 0.3) else 1
    clears_inputs = is_taped and rng.random() < 0.4
    reference = Reference(program, launch, is_traced=is_taped)
    try:
        for _ in range(repeats):
            reference.run()
    except Undefined:
        return []
    return [Trial(way, program, launch, repeats, reference, clears_inputs) for way in ways]


def draw_case(seed):
    rng = random.Random(seed)
    trials = []
    while not trials:
        program = draw_program(rng)
        trials = draw_trials(rng, program, ["plain"], "dense")

    drawn = {name for name, share in SHARES.items() if rng.random() < share}
    other_layout = rng.choice(["strided", "aliased", "aliased"])
    if "many threads" in program.features:  # the reference is slow
        plan = [(["plain"], other_layout)] * ("layouts" in drawn)
    else:
        layouts = ["dense", other_layout] if "layouts" in drawn else ["dense"]
        plan = [(["plain"], layout) for layout in ["strided", *["aliased"] * 3] if "layouts" in drawn]
        plan += [([way], rng.choice(layouts)) for way in ("graph", "debug") if way in drawn]
    for ways, layout in plan:
        trials += draw_trials(rng, program, ways, layout)
    return Case(seed, program, trials)


def draw_derivative_case(seed):
    """One launch, in both modes."""
    rng = random.Random(-1 - seed)
    trials = []
    while not trials or trials[0].reference.has_ties:
        program = draw_program(rng)
        layout = rng.choice(["dense"] * 4 + ["strided", "aliased", "aliased"])
        trials = draw_trials(rng, program, ["adjoint", "tangent"], layout)
    return Case(seed, program, trials)
