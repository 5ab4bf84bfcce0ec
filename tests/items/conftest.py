import json
import textwrap

import pytest

from runtimes.conftest import device, gpus, python, run_python  # noqa: F401
from sharding.conftest import folder, remote, store  # noqa: F401
from storage.conftest import _no_outside_settings, bucket, s3, server  # noqa: F401

PRELUDE = """
import os, pathlib, signal, time
import numpy as np
import rankrun

HERE = pathlib.Path(__file__).parent

def note(name):
    '''Appends the item to a file of that name, and returns how often it is there.'''
    with open(HERE / name, "a") as file:
        print(rankrun.item(), file=file)
    return noted(name).count(rankrun.item())

def noted(name):
    return (HERE / name).read_text().splitlines() if (HERE / name).exists() else []

def wait_until(condition):
    while not condition():
        time.sleep(0.01)
"""


@pytest.fixture
def module(tmp_path):
    """Writes a Python module that has the prelude's names, and returns its path."""

    def write(source):
        (tmp_path / "module.py").write_text(PRELUDE + textwrap.dedent(source))
        return tmp_path / "module.py"

    return write


@pytest.fixture
def noted(tmp_path):
    return lambda name: (tmp_path / name).read_text().splitlines()


@pytest.fixture
def entries():
    """The items of a store's report, by name."""
    return lambda place, name="out/job.report.json": {
        item["name"]: item for item in json.loads(place.get(name))["items"]
    }
