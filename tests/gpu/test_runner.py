"""What the GPU check makes of cases that fail, skip or hang."""

import os
import subprocess
import sys

from support import ROOT

MAIN = """
import pathlib, pytest
from gpu.runner import Runner
from gpu.tables import tables

files = {name: [pathlib.Path.cwd() / f"{name}.py"] for name in "mixed broken empty good".split()}
runner = Runner(files, "cpu", seconds=8)
pytest.main(runner.arguments(), [runner])
print(tables({}, runner.parts))
"""
FILES = {
    "conftest": "@pytest.fixture(params=['cpu', 'cuda'])\ndef device(): pass",
    "mixed": """
@pytest.fixture
def litter(): yield; raise OSError("left behind")

def test_hangs(device): subprocess.run(["sleep", "600"])
def test_skips(device): pytest.skip("no card")
def test_fails(device): assert 1 == 2
def test_ends_badly(device, litter): pass
def test_passes(device): pass
def test_is_no_case(): assert False
""",
    "broken": "import no_such_package",
    "empty": "def test_is_no_case(): pass",
    "good": "def test_passes(device): pass",
}


def test_only_a_pass_counts_and_nothing_stops_the_rest(tmp_path):
    for name, source in FILES.items():
        (tmp_path / f"{name}.py").write_text(f"import pytest, subprocess\n{source}\n")
    output = subprocess.check_output(
        [sys.executable, "-c", MAIN],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
        text=True,
        timeout=120,
    )

    for row in (
        "| `mixed` | **Failed**: 1 of 5 cases",
        "| `broken` | **Failed**: 0 of 0 cases",
        "| `empty` | **Failed**: 0 of 0 cases",
        "| `good` | Passed: 1 of 1 cases",
    ):
        assert row in output
    for case in ("hangs", "skips", "fails", "ends_badly"):
        assert f"- Did not pass: `mixed.py::test_{case}[cpu]`" in output
    for cause in ("out of time", "no card", "assert 1 == 2", "left behind", "no_such_package"):
        assert cause in output
