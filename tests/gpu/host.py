"""What the host of the GPU check has."""

import os
import platform
import subprocess
import sys
from datetime import date
from importlib.metadata import distributions
from pathlib import Path

from support import ROOT

PACKAGES = ["torch", "jax", "iree-base-runtime", "nvidia-nccl-cu12", "nvidia-nccl-cu13"]
PACKAGES += ["nvidia-cuda-nvrtc"]


def library_path():
    """LD_LIBRARY_PATH with the wheels of NCCL and NVRTC, for the ranks that have no Python."""
    folders = [
        str(library.parent)
        for name in ("libnccl.so.2", "libnvrtc.so.13")
        for site in sys.path
        for library in Path(site).glob(f"nvidia/*/lib/{name}")
    ]
    return os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))


def _gpus():
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        return {"Card": f"unknown: {error}"}
    cards = [line.split(", ") for line in listing.stdout.splitlines()]
    return {
        "Card": "; ".join(f"{name}, compute capability {level}" for name, level, _ in cards),
        "Driver": cards[0][2],
    }


def facts(device):
    found = [each for name in PACKAGES for each in list(distributions(name=name))[:1]]
    versions = [f"{each.name} {each.version}" for each in found]
    return {
        "Date": date.today().isoformat(),
        "rankrun": (ROOT / "COMMIT").read_text().strip(),
        **(_gpus() if device == "cuda" else {"Card": "none: `--device cpu`"}),
        "Host": f"{len(os.sched_getaffinity(0))} CPUs, Linux {platform.release()}",
        "Versions": ", ".join([f"Python {platform.python_version()}", *versions]),
    }
