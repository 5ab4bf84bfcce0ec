"""One all-reduce on two ranks. With more ranks than cores, plain MPICH would mostly spin."""

import json
import re
from functools import partial

import numpy as np

from bench.measure import BUILT, HAS_GPU, MIB, RUNS, Line, column, in_turns, run_cold
from support import BUILD
from support.jobs import RANKRUN, run_job, write_manifest

MODULE = BUILT / "module_times.so"
RAW = {
    "cpu": ("MPICH", BUILT / "raw_mpi.so"),
    "cuda": ("NCCL", BUILD / "tests/modules/raw_nccl.so"),
}
SIZES = (4, MIB, 4 * MIB, 16 * MIB, 64 * MIB)
TARGETS = {4: 1.5, MIB: 1.03}
TARGET = 1.05


def on_cpu(folder):
    def side(*command):
        output = run_cold("sh", "-c", '"$@" 2>&1', "-", *command)[1]
        return {
            int(size): float(s) * 1e6
            for size, s in re.findall(r"bytes (\d+) seconds (\S+)", output)
        }

    job = write_manifest(folder, module=MODULE, ranks=2)
    sides = (
        partial(side, RANKRUN, "run", job),
        partial(side, "mpiexec", "-n", "2", BUILT / "mpi_times"),
    )
    return in_turns(*sides, runs=3 * RUNS)  # The target is narrower than the spread of five.


def in_jobs(folder, device, runs=RUNS):
    """Beside a module that calls the library itself. Each size is an item, timed by `benchmark`."""
    for size in SIZES:
        np.save(folder / f"{size}.npy", np.ones(size // 4, np.float32))

    def side(**program):
        run_job(
            folder,
            device=device,
            ranks=2,
            items={"names": list(map(str, SIZES)), "ranksEach": 2},
            arguments=[{"uri": "{item}.npy"}],
            outputs=["sum-{item}-{rank}.npy"],
            benchmark={"repeat": 5},
            **program,
        ).succeeded()
        assert all((np.load(folder / f"sum-{size}-1.npy") == 2).all() for size in SIZES)
        items = json.loads((folder / "job.report.json").read_text())["items"]
        return {int(item["name"]): item["benchmark"]["median"] * 1e6 for item in items}

    library, raw = RAW[device]
    sides = partial(side, module=MODULE, function="in_place"), partial(side, module=raw)
    return lines_of(library, *in_turns(*sides, runs=runs))


def lines_of(library, ours, theirs):
    for size in ours[0]:
        name = f"{size // MIB} MiB" if size >= MIB else f"{size} bytes"
        target = TARGETS.get(size, TARGET)
        yield Line(f"{name}, {library}", "µs", column(ours, size), column(theirs, size), target)


def all_reduce(folder):
    """The main line is that of the size that does worst against its target."""
    lines = list(lines_of("MPICH", *on_cpu(folder)))
    if HAS_GPU:
        lines += in_jobs(folder, "cuda")
    worst = max(lines, key=lambda line: line.ratio / line.target)
    return [worst, *(line for line in lines if line is not worst)]
