import subprocess

import pytest

from support.apiserver import ApiServer
from support.jobs import RANKRUN


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("apiserver")) as server:
        yield server


@pytest.fixture
def save(tmp_path):
    """Writes a manifest's text or bytes, and returns the file's path."""

    def write(content):
        path = tmp_path / "job.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def validate():
    def run(path, **options):
        command = [RANKRUN, "validate", path]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

    return run
