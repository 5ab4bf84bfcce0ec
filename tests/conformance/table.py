"""The cases that every runtime must get right. Steps and answers are those of tests/collectives."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from collectives.plan import Step, everything, results

# Other ways than whole to divide the world into groups. The order of a group's ranks counts.
DIVISIONS = {
    1: [],
    2: [[[0], [1]], [[1, 0]]],
    4: [[[0, 1], [2, 3]], [[3, 1], [0, 2]]],
}

# The sums of IREE's collective tests: groups, and each rank's input and output.
SUMS = {
    1: ([[0]], [[1, 2, 3, 4]], [[1, 2, 3, 4]]),
    2: ([[0, 1]], [[1, 2, 3, 4], [5, 6, 7, 8]], [[6, 8, 10, 12], [6, 8, 10, 12]]),
    4: ([[0, 1], [2, 3]], [[1, 2], [3, 4], [5, 6], [7, 8]], [[4, 6], [4, 6], [12, 14], [12, 14]]),
}

MORE_DTYPES = [np.float16, ml_dtypes.bfloat16, np.float64, np.int8, np.int64]


@dataclass
class Case:
    """All groups take the step at once."""

    step: Step
    groups: list
    inputs: list  # By rank.
    expected: list  # By rank.

    @property
    def is_world(self):
        return self.groups == [list(range(len(self.inputs)))]

    def __str__(self):
        step = self.step
        detail = step.op or step.number
        return f"{step.name}({detail}) of {np.dtype(step.dtype)} {step.shape} in {self.groups}"


def _steps(dtype, groups):
    """Each collective with each op and root, in one of the C++ header's forms."""
    size = len(groups[0])
    steps = everything(dtype, (2 * size, 3), size)
    return {(step.name, step.op, step.number): step for step in steps}.values()


def _random_case(step, groups, random):
    inputs = [step.input(rank, random) for rank in range(sum(map(len, groups)))]
    by_rank = {}
    for group in groups:
        by_rank.update(zip(group, results(step, [inputs[rank] for rank in group]), strict=True))
    return Case(step, groups, inputs, [by_rank[rank] for rank in range(len(inputs))])


def table(ranks):
    world = [list(range(ranks))]
    rows = [(step, world) for dtype in (np.float32, np.int32) for step in _steps(dtype, world)]
    for groups in DIVISIONS[ranks]:
        rows += [(step, groups) for step in _steps(np.float32, groups)]
    for dtype in MORE_DTYPES:
        rows.append((Step("all_reduce", dtype, (5,), "sum"), world))
        rows.append((Step("all_gather", dtype, (5,)), world))
    random = np.random.default_rng(ranks)
    cases = [_random_case(step, groups, random) for step, groups in rows]

    groups, inputs, sums = SUMS[ranks]
    step = Step("all_reduce", np.float32, (len(inputs[0]),), "sum")
    return [*cases, Case(step, groups, list(np.float32(inputs)), list(np.float32(sums)))]
