"""Figures, and how a side of a comparison is run."""

import os
import resource
import secrets
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from support import BUILD
from support.processes import parents, read_proc
from support.waiting import wait_until

RUNS = int(os.environ.get("RANKRUN_BENCH_RUNS", 5))
HAS_GPU = Path("/dev/nvidiactl").exists()
BUILT = BUILD / "tests/bench"
PROGRAMS = Path(__file__).with_name("programs")
MIB = 1 << 20
# PyTorch looks up a name for each connection, which would time the machine's DNS server.
NO_DNS = {"RES_OPTIONS": "attempts:0", "TORCH_CPP_LOG_LEVEL": "ERROR"}


@dataclass
class Line:
    """A figure for each run of both sides. `target` is the most for ours / baseline."""

    label: str
    unit: str
    ours: list
    baseline: list
    target: float | None = None

    @property
    def ratio(self):
        return statistics.median(self.ours) / statistics.median(self.baseline)

    @property
    def is_missed(self):
        return self.target is not None and self.ratio > self.target

    def as_json(self):
        sides = {"ours": self.ours, "baseline": self.baseline}
        return {
            **{side: statistics.median(runs) for side, runs in sides.items()},
            "ratio": self.ratio,
            "target": self.target,
            "unit": self.unit,
            "label": self.label,
            "spread": {side: [min(runs), max(runs)] for side, runs in sides.items()},
        }


def figure(runs, unit):
    def short(number):
        return f"{number:,.0f}" if number >= 1000 else f"{number:.3g}"

    spread = f" ({short(min(runs))} to {short(max(runs))})" if min(runs) < max(runs) else ""
    return f"{short(statistics.median(runs))} {unit}{spread}"


def in_turns(*sides, runs=RUNS):
    """The results of each side. They take turns, so that a change of load touches them all."""
    rounds = [[side() for side in sides] for _ in range(runs)]
    return [list(results) for results in zip(*rounds, strict=True)]


def column(results, key):
    return [result[key] for result in results]


def allow_many_files():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def run_cold(*command, env=None, cwd=None):
    """Returns its seconds and its output, once every process that it has started is gone."""
    mark = secrets.token_hex(8)
    variables = os.environ | NO_DNS | (env or {}) | {"RANKRUN_BENCH_MARK": mark}
    start = time.perf_counter()
    done = subprocess.run(command, env=variables, cwd=cwd, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    wait_until(lambda: not any(mark.encode() in read_proc(pid, "environ") for pid in parents()))
    return seconds, done.stdout


def cpu_seconds(pids):
    """Of their threads that still run, to the nanosecond."""
    threads = [each for pid in pids for each in Path(f"/proc/{pid}/task").iterdir()]
    return (
        sum(int(read_proc(each.name, "schedstat").partition(b" ")[0] or 0) for each in threads)
        / 1e9
    )


def cpu_share(pids, seconds):
    """The share of one core that they use over that time."""
    before = cpu_seconds(pids)
    time.sleep(seconds)
    return (cpu_seconds(pids) - before) / seconds


def resident_mib(pid, field="VmRSS"):
    fields = dict(line.split(":", 1) for line in read_proc(pid, "status").decode().splitlines())
    return int(fields.get(field, "0").split()[0]) / 1024


def peak_mib(pid):
    """0 once it has ended."""
    return resident_mib(pid, "VmHWM")
