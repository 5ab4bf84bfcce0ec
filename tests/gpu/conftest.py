import os

import pytest

from runtimes.conftest import device, gpus, python  # noqa: F401


@pytest.fixture
def one_gpu():
    """The variable with which a job sees only the first GPU."""
    return {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}
