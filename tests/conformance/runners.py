"""For each runtime: which cases it can express, and the module that takes them."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from collectives.plan import MODULE
from conformance import stablehlo
from conformance.table import table
from support import BUILD
from support.jobs import read_shard, run_job, write_shard

HERE = Path(__file__).parent


def plan_of(cases):
    return [
        {**vars(case.step), "dtype": np.dtype(case.step.dtype).name, "groups": case.groups}
        for case in cases
    ]


class Runner:
    def __init__(self, folder, ranks, device):
        self.folder, self.ranks, self.device = folder, ranks, device

    def can_express(self, case):
        return True

    def cases(self):
        return [case for case in table(self.ranks) if self.can_express(case)]

    def run(self, cases):
        """Returns each case's results, by rank."""
        return self.launch([case.inputs for case in cases], **self.build(cases))

    def launch(self, arguments, **spec):
        for rank in range(self.ranks):
            write_shard(self.folder / f"in{rank}.npy", *(each[rank] for each in arguments))
        run_job(
            self.folder,
            ranks=self.ranks,
            ranksPerPod=max(1, self.ranks // 2),
            device=self.device,
            inputs=["in{rank}.npy"],
            outputs=["out{rank}.npy"],
            timeout=600,
            **spec,
        ).succeeded()
        shards = [read_shard(self.folder / f"out{rank}.npy") for rank in range(self.ranks)]
        return list(zip(*shards, strict=True))

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name


class Cpp(Runner):
    def run(self, cases):
        """A line of the plan is for one group, so a case takes as many as it has groups."""
        lines = [(case, group) for case in cases for group in case.groups]
        plan = (replace(c.step, groups=() if c.is_world else [group]).line() for c, group in lines)
        inputs = [case.inputs for case, _ in lines]
        outputs = iter(self.launch(inputs, module=MODULE, env={"PLAN": "\n".join(plan)}))
        results = []
        for case in cases:
            lines_of_case = zip(case.groups, outputs, strict=False)
            by_rank = {rank: line[rank] for group, line in lines_of_case for rank in group}
            results.append([by_rank[rank] for rank in range(self.ranks)])
        return results


class Python(Runner):
    def can_express(self, case):
        return case.step.name not in ("scatter", "gather")

    def build(self, cases):
        plan = self.write("plan.json", json.dumps(plan_of(cases)))
        return {"module": HERE / "python_module.py", "env": {"PLAN": plan}}


class Compiled(Runner):
    """The build has called `compile`, in the frameworks' Python."""

    def module(self):
        return BUILD / f"tests/conformance/table-{self.device}-{self.ranks}{self.suffix}"

    def build(self, _cases):
        return {"module": self.module()}


class Relax(Compiled):
    suffix = ".so"

    def can_express(self, case):
        step = case.step
        from_first = step.name in ("broadcast", "scatter") and step.number == 0
        return case.is_world and (from_first or step.name in ("all_reduce", "all_gather"))

    def compile(self):
        from conformance import relax_module

        relax_module.export(plan_of(self.cases()), self.module(), self.ranks, self.device)


class Xla(Runner):
    def can_express(self, case):
        is_missing = case.step.name == "broadcast" and self.device == "cpu"  # In XLA itself.
        return stablehlo.can_express(case) and not is_missing

    def build(self, cases):
        return {"module": self.write("table.mlir", stablehlo.source(cases))}


class Iree(Compiled):
    suffix = ".vmfb"

    def can_express(self, case):
        return stablehlo.can_express(case)

    def compile(self):
        command = [
            sys.executable,
            BUILD / "lib/python/rankrun_compile.py",
            "-",
            "-o",
            self.module(),
        ]
        target = ["--iree-hal-target-device=cuda"] if self.device == "cuda" else []
        source = stablehlo.source(self.cases())
        subprocess.run([*command, *target], input=source, text=True, check=True)


RUNNERS = {"cpp": Cpp, "relax": Relax, "iree": Iree, "xla": Xla, "python": Python}
