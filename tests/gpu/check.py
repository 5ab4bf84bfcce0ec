"""Runs rankrun's tests of one device, and ends with a table of the host and the results."""

import argparse
import os
import sys
import tempfile

import pytest

from gpu import host
from gpu.parts import FILES
from gpu.runner import Runner
from gpu.tables import tables

PART_SECONDS = 290


def main():
    parser = argparse.ArgumentParser(prog="run.sh", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(FILES)}")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="chooses cases, as in pytest")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in FILES]:
        parser.error(f"there is no part {unknown[0]}; the parts are {', '.join(FILES)}")

    os.environ["RANKRUN_PYTHON"] = sys.executable
    os.environ["LD_LIBRARY_PATH"] = host.library_path()
    facts = host.facts(options.device)
    files = {name: FILES[name] for name in options.parts or FILES}
    runner = Runner(files, options.device, PART_SECONDS)
    with tempfile.TemporaryDirectory(prefix="rankrun-check-") as scratch:
        pytest.main([*runner.arguments(), "-k", options.k, "--basetemp", scratch], [runner])
    print(f"\n{tables(facts, runner.parts)}")
    return 0 if all(part.has_passed for part in runner.parts) else 1


sys.exit(main())
