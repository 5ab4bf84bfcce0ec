"""Measures rankrun beside its alternatives. docs/reference/performance.md has each row's method."""

import argparse
import json
import os
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from bench import (
    calls,
    collective,
    folder,
    items,
    launch,
    long_jobs,
    operator_load,
    pods,
    rendezvous,
    scale,
    transfer,
)
from bench.measure import figure

ROWS = {
    "apply": pods.apply,
    "fanout": operator_load.fanout,
    "recover": pods.recover,
    "spare": pods.spare,
    "checkpoint": long_jobs.checkpoint,
    "watch": long_jobs.watch,
    "launch": launch.native,
    "iree": launch.iree,
    "torch": launch.torch,
    "start": calls.start,
    "call": calls.call,
    "bulk": calls.bulk,
    "pooled": calls.pooled,
    "session": calls.session,
    "collective": collective.all_reduce,
    "transfer": transfer.shards,
    "folder": folder.in_and_out,
    "rendezvous": rendezvous.meeting,
    "memory": operator_load.memory,
    "idle": pods.idle,
    "leak": operator_load.leak,
    "fairness": operator_load.fairness,
    "growth": operator_load.growth,
    "scale": scale.large_job,
    "items": items.cost,
}
NEED_ROOT = "apply", "recover", "spare", "idle", "bulk", "pooled", "session", "scale"
LAYOUT = "{:<11}{:<50}{:<32}{:<32}{:<9}{}"


def table_row(name, line):
    target = "" if line.target is None else f"{line.target:g}" + " MISSED" * line.is_missed
    sides = figure(line.ours, line.unit), figure(line.baseline, line.unit)
    return LAYOUT.format(name, line.label, *sides, f"{line.ratio:.3g}", target).rstrip()


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("rows", nargs="*", choices=ROWS, help="default: all")
    parser.add_argument("--json", action="store_true", help="the table then goes to stderr")
    options = parser.parse_args()
    table = sys.stderr if options.json else sys.stdout
    names = options.rows or list(ROWS)
    if (refused := [name for name in names if name in NEED_ROOT]) and os.geteuid() != 0:
        parser.error(f"{', '.join(refused)} must run as root; the other rows need not")

    print(LAYOUT.format("ROW", "", "OURS", "BASELINE", "RATIO", "TARGET"), file=table)
    results = {}
    for name in names:
        with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
            first, *others = ROWS[name](Path(scratch))
        for line in first, *others:
            print(table_row(name if line is first else "", line), file=table, flush=True)
        results[name] = first.as_json() | {"also": [line.as_json() for line in others]}
    if options.json:
        print(json.dumps(results, indent=2))


main()
