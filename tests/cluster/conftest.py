import os
import secrets

import numpy as np
import pytest

from cluster.support.cluster import HOST, running_cluster
from cluster.support.namespace import Namespace
from cluster.support.plugin import Plugin
from cluster.support.pools import RankPool
from support import ROOT
from support.index import Index


@pytest.fixture(scope="package")
def cluster():
    if os.geteuid() != 0:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the test cluster runs kubelets and containerd, which need root")
    with running_cluster() as running:
        yield running


@pytest.fixture
def namespace(cluster):
    """A new namespace that enforces the `restricted` Pod Security level."""
    with Namespace(cluster, f"test-{secrets.token_hex(4)}", "restricted") as made:
        yield made


@pytest.fixture
def rng():
    """Other numbers in each run. pytest shows the seed of a test that fails."""
    seed = secrets.randbits(32)
    print(f"seed: {seed}")
    return np.random.default_rng(seed)


@pytest.fixture
def plugin(namespace, tmp_path):
    return Plugin(namespace, tmp_path)


@pytest.fixture
def index(cluster):
    """A package index that pods can reach, with the wheels of .dev/env/models.txt."""
    with Index(HOST) as running:
        for file in (ROOT / ".deps/models-wheels").glob("*.whl"):
            running.add_file(file.name, file.read_bytes())
        yield running


@pytest.fixture
def dev(namespace, monkeypatch):
    """The RankPool `dev`, which does not exist yet."""
    monkeypatch.setenv("KUBECONFIG", namespace.cluster.env["KUBECONFIG"])
    return RankPool(namespace)
