import os

import pytest

from gpu.parts import FILES, device_of
from runtimes.conftest import device, gpus, python  # noqa: F401


@pytest.fixture
def one_gpu():
    """The variable with which a job sees only the first GPU."""
    return {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Where the check's CPU cases will run from the archives, they do not run here as well."""
    if any(item.name == "test_every_part_passes_on_the_cpu" for item in items):
        files = {file for part in FILES.values() for file in part}
        covered = {item for item in items if item.path in files and device_of(item) == "cpu"}
        config.hook.pytest_deselected(items=list(covered))
        items[:] = [item for item in items if item not in covered]
