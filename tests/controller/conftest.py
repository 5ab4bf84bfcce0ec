import contextlib
import secrets

import pytest

from controller.namespace import Namespace
from controller.proxy import Proxy
from controller.replica import Replica
from support.apiserver import ApiServer


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("apiserver")) as running:
        yield running


@pytest.fixture
def space(server):
    """A fresh namespace that enforces the restricted Pod Security level."""
    return Namespace(server, f"test-{secrets.token_hex(4)}")


@pytest.fixture
def proxy(server):
    with Proxy(server) as running:
        yield running


@pytest.fixture
def launch(server, space, tmp_path):
    """Starts an operator for `space`, with more flags, and does not wait for it."""
    with contextlib.ExitStack() as replicas:

        def launch_one(*flags, kubeconfig=server.kubeconfig, env=None):
            flags = [f"--namespace={space.name}", f"--watch-namespace={space.name}", *flags]
            if kubeconfig:
                flags.append(f"--kubeconfig={kubeconfig}")
            log = tmp_path / f"operator-{secrets.token_hex(4)}.log"
            return replicas.enter_context(Replica(flags, log, env or {}))

        yield launch_one


@pytest.fixture
def start(launch):
    """The same, and waits until it is ready."""
    return lambda *flags, **options: launch(*flags, **options).ready()


@pytest.fixture
def operator(start):
    return start()
