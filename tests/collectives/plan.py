"""Runs many collectives in one job, and works out each one's results with NumPy."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from support import BUILD
from support.jobs import read_shard, run_job, write_shard

MODULE = BUILD / "tests" / "modules" / "collectives.so"

OPS = ["sum", "product", "min", "max", "average"]
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]


@dataclass
class Step:
    """A line of the plan that tests/modules/collectives.cc follows."""

    name: str
    dtype: np.dtype
    shape: tuple
    op: str | None = None
    number: int = 0  # The root or tag.
    form: str = "into"
    groups: tuple = ()
    values: list | None = None  # Each rank's; random by default.

    def line(self):
        number = OPS.index(self.op) if self.op else self.number
        groups = (",".join(map(str, group)) for group in self.groups)
        return " ".join([self.name, str(number), self.form, *groups])

    def members(self, ranks):
        members = list(range(ranks))
        for group in self.groups:
            members = [members[place] for place in group]
        return members

    def input(self, rank, random):
        dtype = np.dtype(self.dtype)
        if self.values is not None:
            return np.asarray(self.values[rank], dtype).reshape(self.shape)
        if dtype in INTEGERS:
            # The whole range, so that sums and products wrap. An average does not, below 64 bits.
            share = 64 if self.op == "average" and dtype.itemsize == 8 else 1
            low, high = np.iinfo(dtype).min // share, np.iinfo(dtype).max // share
            return np.asarray(random.integers(low, high, self.shape, dtype, endpoint=True))
        if dtype.kind == "b":
            return np.asarray(random.random(self.shape) < 0.5)
        if dtype.kind == "c":
            return (random.random(self.shape) + 1j * random.random(self.shape)).astype(dtype)
        return np.asarray(random.uniform(-2, 2, self.shape)).astype(dtype)


def reductions(dtype, shape, **more):
    for op in OPS:
        for form in ("new", "into", "in_place"):
            yield Step("all_reduce", dtype, shape, op, form=form, **more)
        for form in ("new", "into"):
            yield Step("reduce_scatter", dtype, shape, op, form=form, **more)


def movements(dtype, shape, size, **more):
    for form in ("new", "into"):
        yield Step("all_gather", dtype, shape, form=form, **more)
        yield Step("all_to_all", dtype, shape, form=form, **more)
    for root in {0, size - 1}:
        yield Step("broadcast", dtype, shape, number=root, form="in_place", **more)
        yield Step("scatter", dtype, shape, number=root, **more)
        for form in ("new", "into"):
            yield Step("gather", dtype, shape, number=root, form=form, **more)
    yield Step("ring", dtype, shape, number=7, **more)
    yield Step("shift", dtype, shape, number=2**31 - 1, **more)
    yield Step("barrier", dtype, shape, form="in_place", **more)


def everything(dtype, shape, size, **more):
    return [*reductions(dtype, shape, **more), *movements(dtype, shape, size, **more)]


def reduce(op, inputs):
    """Exact for integers. For floats it has more precision than any input."""
    dtype = inputs[0].dtype
    if dtype not in INTEGERS:
        stack = np.stack(inputs).astype(np.float64).astype(np.longdouble)
    elif op == "average":
        total = np.stack(inputs).astype(object).sum(axis=0, keepdims=True)
        return (np.sign(total) * (abs(total) // len(inputs))).astype(dtype)[0]
    else:
        stack = np.stack(inputs)
    function = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}
    if op == "average":
        return stack.mean(axis=0)
    return function[op].reduce(stack, axis=0, dtype=stack.dtype)


def results(step, inputs):
    """What each member of the step's group returns, given their inputs in order."""
    size, root = len(inputs), step.number
    match step.name:
        case "all_reduce":
            return [reduce(step.op, inputs)] * size
        case "reduce_scatter":
            return np.split(reduce(step.op, inputs), size)
        case "all_gather":
            return [np.concatenate([np.atleast_1d(x) for x in inputs])] * size
        case "all_to_all":
            return [np.concatenate([np.split(x, size)[i] for x in inputs]) for i in range(size)]
        case "broadcast":
            return [inputs[root]] * size
        case "scatter":
            return np.split(inputs[root], size)
        case "gather":
            whole = np.concatenate([np.atleast_1d(x) for x in inputs])
            return [whole if i == root else x for i, x in enumerate(inputs)]
        case "ring":
            return inputs[-1:] + inputs[:-1]
        case "shift":
            return inputs[:1] + inputs[:-1]
        case "barrier":
            return inputs


def compare(step, actual, expected, size, where):
    dtype = np.dtype(step.dtype)
    assert actual.dtype == (np.dtype("V2") if dtype == ml_dtypes.bfloat16 else dtype), where
    actual = actual.view(dtype)
    assert actual.shape == np.shape(expected), where
    if dtype not in FLOATS:
        np.testing.assert_array_equal(actual, expected, where)
        return
    # Each member's term is rounded once, and no partial result exceeds 2 * size or the result.
    rounds = step.op in ("sum", "product", "average")
    error = size * float(ml_dtypes.finfo(dtype).eps) if rounds else 0
    atol = {"sum": error * size, "average": error}.get(step.op, error * 1e-3)
    expected = np.asarray(expected).astype(np.float64)
    np.testing.assert_allclose(actual.astype(np.float64), expected, error, atol, err_msg=where)


def launch(folder, steps, ranks, **spec):
    """Returns the run and each rank's inputs."""
    random = np.random.default_rng(1)
    inputs = [[step.input(rank, random) for step in steps] for rank in range(ranks)]
    for rank, arrays in enumerate(inputs):
        write_shard(folder / f"in{rank}.npy", *arrays)
    run = run_job(
        folder,
        module=MODULE,
        ranks=ranks,
        inputs=["in{rank}.npy"],
        outputs=["out{rank}.npy"],
        env={"PLAN": "\n".join(step.line() for step in steps)},
        **spec,
    )
    return run, inputs


def check(folder, steps, ranks, **spec):
    run, inputs = launch(folder, steps, ranks, **spec)
    run.succeeded()
    outputs = [read_shard(folder / f"out{rank}.npy") for rank in range(ranks)]
    assert [len(shard) for shard in outputs] == [len(steps)] * ranks
    for index, step in enumerate(steps):
        members = step.members(ranks)
        wanted = results(step, [inputs[rank][index] for rank in members])
        by_rank = dict(zip(members, wanted, strict=True))
        for rank in range(ranks):
            expected = by_rank.get(rank, inputs[rank][index])
            compare(step, outputs[rank][index], expected, len(members), f"rank {rank}: {step}")
        if step.name == "all_reduce":
            assert len({outputs[rank][index].tobytes() for rank in members}) == 1, step
