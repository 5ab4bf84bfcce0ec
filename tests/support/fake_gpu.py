"""Jobs on the stand-ins of tests/modules/fake_gpu. They prove nothing about a GPU."""

import textwrap

from support import BUILD
from support.jobs import run_job

LIBRARIES = BUILD / "tests/modules/fake_gpu"

# CUDA's statuses.
ECC_UNCORRECTABLE = 214
ILLEGAL_ADDRESS = 700

PRELUDE = """
import ctypes, json, os, pathlib, sys, time
import numpy as np
import rankrun

driver = ctypes.CDLL("libcuda.so.1")

def break_gpu(fault):
    pathlib.Path(os.environ["FAKE_GPU_FAULTS"], os.environ["LOCAL_RANK"]).write_text(fault)
"""


class FakeHost:
    """A machine with that many cards. Other keywords are settings: SLICES for FAKE_SLICES."""

    def __init__(self, folder, gpus=1, **settings):
        self.folder = folder
        self.faults = folder / "faults"
        self.faults.mkdir()
        # A Python takes the NCCL of its first wheel.
        wheel = folder / "wheels/nvidia/nccl"
        wheel.mkdir(parents=True)
        (wheel / "lib").symlink_to(LIBRARIES)
        self.environ = {
            "LD_LIBRARY_PATH": str(LIBRARIES),
            "PYTHONPATH": str(folder / "wheels"),
            "FAKE_GPU_FAULTS": str(self.faults),
            "FAKE_GPUS": str(gpus),
            **{f"FAKE_{name}": str(value) for name, value in settings.items()},
        }

    def break_gpus(self, *numbers):
        for number in numbers:
            (self.faults / str(number)).write_text("unbindable")

    def run(self, **spec):
        return run_job(self.folder, device="cuda", environ=self.environ, **spec)

    def run_source(self, source, **spec):
        (self.folder / "module.py").write_text(PRELUDE + textwrap.dedent(source))
        return self.run(module="module.py", **spec)
