import pytest

from runtimes.conftest import device, gpus, python, run_python  # noqa: F401
from storage.conftest import _no_outside_settings, bucket, s3, server  # noqa: F401
from support.http_server import HttpServer
from support.stores import Bucket, Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def remote(tmp_path, s3, bucket):  # noqa: F811
    with HttpServer(upstream=s3.endpoint) as relay:
        yield Bucket(tmp_path, s3, bucket, relay)


@pytest.fixture(params=["folder", "remote"])
def store(request):
    return request.getfixturevalue(request.param)
