"""Installing as the manual says: from source, through a registry, with and without Helm."""

import os
import shutil
import socket
import subprocess
import zipfile

import numpy as np
import pytest
import yaml

from cluster.support.cluster import HOST, NODES, OPERATOR, eventually, run
from support import ROOT
from support.chart import CHART
from support.manual import examples
from support.package import packages

HOME = "--namespace=rankrun-system"
REGISTRY = f"{HOST}:5000/team"
TOOLS = ROOT / ".deps/packaging/bin"
IN, OUT = "in/{rank}.npy", "out/{rank}.npy"


def ours(text):
    return text.replace("registry.example/team", REGISTRY)


@pytest.fixture(scope="module", autouse=True)
def registry(cluster):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex((HOST, 5000)) == 0

    command = [TOOLS / "crane", "registry", "serve", f"--address={HOST}:5000"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(is_listening, "the registry")
            run(ROOT / "dev", "image", "--push", REGISTRY, "operator", "worker", "worker-python")
            yield
        finally:
            server.kill()


def operators(cluster):
    return {pod["metadata"]["uid"] for pod in cluster.get("pods", *OPERATOR)["items"]}


@pytest.fixture
def values(cluster):
    """Takes the test cluster's release away for the test, and gives its values."""
    saved = cluster.run("helm", "get", "values", HOME, "rankrun", "--output=yaml").stdout
    uninstall = ["helm", "uninstall", HOME, "rankrun", "--ignore-not-found"]
    cluster.run(*uninstall)
    eventually(lambda: not operators(cluster), "the operator to go")
    yield saved
    cluster.run(*uninstall)
    eventually(lambda: not operators(cluster), "the test's operator to go")
    cluster.run("helm", "install", HOME, "rankrun", CHART, "--values=-", "--wait", stdin=saved)


def test_a_job_outlives_an_upgrade_a_rollback_and_the_release(cluster, namespace, values, rng):
    def replace_operators(*command):
        before = operators(cluster)
        cluster.run("helm", *command, HOME, "--wait")
        eventually(lambda: not before & operators(cluster), "the old operators to go")

    chart = packages()[1]
    pulled = f"--set=image.registry={REGISTRY},image.pullPolicy=Always"
    cluster.run(
        "helm", "install", HOME, "rankrun", chart, "--values=-", pulled, "--wait", stdin=values
    )
    shards = rng.standard_normal((2, 100))
    job = namespace.submit_held(
        inputs=namespace.write_shards(IN, shards), outputs=[namespace.uri(OUT)]
    )
    assert {pod["spec"]["containers"][0]["image"].split("/rankrun-")[0] for pod in job.pods()} == {
        REGISTRY
    }

    replace_operators(
        "upgrade", "rankrun", chart, "--reuse-values", "--set=replicas=2,logLevel=debug"
    )
    eventually(lambda: len(operators(cluster)) == 2, "two operators")
    assert cluster.get(HOME, "poddisruptionbudget/rankrun")["status"]["desiredHealthy"] == 1
    replace_operators("rollback", "rankrun")
    eventually(lambda: len(operators(cluster)) == 1, "one operator")
    namespace.release()
    assert job.succeeded()["attempt"] == 1
    np.testing.assert_array_equal(namespace.read_shards(OUT, 2), shards)

    tested = cluster.run("helm", "test", HOME, "rankrun", "--logs").stdout
    assert f"PASSED: 2 ranks on {len(NODES)} nodes (cpu)" in tested
    assert "GB/s" in tested

    cluster.run("helm", "uninstall", HOME, "rankrun")
    assert job.status()["phase"] == "Succeeded"
    kinds = "deployments,services,roles,clusterroles,clusterrolebindings,configmaps"
    assert cluster.get(kinds, *OPERATOR)["items"] == []


def test_kubectl_alone_installs_it(cluster, plugin, values, tmp_path):
    shutil.copytree(ROOT / "manifests", tmp_path / "manifests")
    (tmp_path / "mine").mkdir()
    overlay = ours(examples("install.md", "Without Helm")["yaml"])
    (tmp_path / "mine/kustomization.yaml").write_text(overlay)
    cluster.kubectl("apply", "--kustomize", tmp_path / "mine")
    try:
        cluster.kubectl("rollout", "status", HOME, "deployment/rankrun")
        assert plugin.json("smoke", "--mib=1", "--keep")["passed"]
        pods = cluster.get("pods", *OPERATOR)["items"] + plugin.namespace.get("pods")["items"]
        assert {pod["spec"]["containers"][0]["image"].split("/rankrun-")[0] for pod in pods} == {
            REGISTRY
        }
    finally:
        cluster.kubectl("delete", "--filename", ROOT / "manifests/install/operator.yaml")


def test_python_packages_go_on_top_as_the_manual_says(plugin, tmp_path):
    wheel = tmp_path / "extra-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("extra.py", "ANSWER = 42")
        files.writestr(
            "extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1"
        )
        files.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        files.writestr("extra-1.dist-info/RECORD", "")
    (tmp_path / "requirements.txt").write_text(f"--no-index\n{wheel}\n")
    example = examples("images.md", "Adding Python packages")
    env = os.environ | {"PATH": f"{os.environ['PATH']}:{TOOLS}"}
    run("bash", "-euc", f"cd {tmp_path}\n{ours(example['sh'])}", env=env)

    [image] = yaml.safe_load(ours(example["yaml"]))["image"]["variants"].values()
    program = "import extra, numpy; print(numpy.int8(extra.ANSWER))"
    assert "[rank 0] 42" in plugin("run", f"--image={image}", "--", "python", "-c", program).stderr
