"""Jobs in images that hold nothing of rankrun's."""

import json
import os

import numpy as np
import pytest

from cluster.support.cluster import NODES, run
from support import BUILD, ROOT
from support.jobs import ALLREDUCE

IN, OUT = "in/{rank}.npy", "out/{rank}.npy"

MODULE = """
import os, pathlib, sys
import numpy as np
import rankrun

def main(x):
    cache = os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache"
    pathlib.Path(cache, str(rankrun.rank())).mkdir(parents=True)
    return {
        "sum": np.asarray(rankrun.all_reduce(x)).tolist(),
        "python": [sys.executable, *sys.version_info[:2], np.__version__],
        "place": [os.environ["PATH"], os.getcwd(), os.confstr("CS_GNU_LIBC_VERSION")],
        "user": [os.getuid(), os.environ["HOME"]],
    }
"""


@pytest.fixture(scope="module", autouse=True)
def images(cluster):
    folder = BUILD / "images/own"
    script = ROOT / "tests/cluster/host/own_images.py"
    run("python", script, folder, env=os.environ | {"PYTHONPATH": str(ROOT / ".dev")})
    run(ROOT / "dev", "cluster", "load", *folder.glob("*.tar"))


@pytest.fixture
def module(namespace, tmp_path):
    (tmp_path / "module.py").write_text(MODULE)
    return namespace.upload(tmp_path / "module.py")


def template(image, **pod):
    return {"spec": {"containers": [{"name": "worker", "image": f"localhost/{image}:test"}], **pod}}


@pytest.mark.parametrize(
    ("image", "pod", "user"),
    [
        ("of-root", {}, [65532, "/tmp"]),
        ("of-ada", {"securityContext": {"runAsUser": 1234}}, [1234, "/home/ada"]),
    ],
)
def test_a_module_runs_in_the_images_python(namespace, module, rng, image, pod, user):
    shards = rng.integers(-1000, 1000, (2, 5))
    job = namespace.submit(
        module=module,
        ranks=2,
        inputs=namespace.write_shards(IN, shards),
        outputs=[namespace.uri("out/{rank}.json")],
        podTemplate=template(image, **pod),
    )
    job.succeeded()
    assert sorted(pod["spec"]["nodeName"] for pod in job.pods()) == NODES
    for rank in range(2):
        assert json.loads(namespace.read(f"out/{rank}.json")) == {
            "sum": shards.sum(axis=0).tolist(),
            "python": ["/home/ada/env/bin/python3", 3, 13, "2.4.2"],
            "place": ["/home/ada/env/bin", "/app", "glibc 2.28"],
            "user": user,
        }


def test_a_command_is_the_images_own_and_needs_no_recent_python(namespace):
    job = namespace.submit(command=["python", "hello.py"], podTemplate=template("old-python"))
    job.succeeded()
    job.wait_for_pods(["Succeeded"])  # The kubelet serves no log while it shows a pod as starting.
    assert "hello from 0" in job.logs()


def test_a_library_needs_no_python(namespace, rng):
    shards = rng.integers(-1000, 1000, (2, 5))
    namespace.submit(
        module=namespace.upload(ALLREDUCE),
        ranks=2,
        inputs=namespace.write_shards(IN, shards),
        outputs=[namespace.uri(OUT)],
        podTemplate=template("no-python"),
    ).succeeded()
    np.testing.assert_array_equal(namespace.read_shards(OUT, 2), [shards.sum(axis=0)] * 2)


def test_an_unfit_image_fails_and_says_what_it_lacks(namespace, module):
    cases = {
        "no-python": ("MissingRuntime", "needs Python 3.10 or later", "python3"),
        "old-python": ("MissingRuntime", "needs CPython 3.10 or later", "is CPython 3.9"),
        "busybox": ("PodLost", "/opt/rankrun/bin/rankrun", "no such file"),
    }
    jobs = [namespace.submit(image, module=module, podTemplate=template(image)) for image in cases]
    for job, (reason, *phrases) in zip(jobs, cases.values(), strict=True):
        failure = job.failure()
        assert failure["reason"] == reason, failure
        assert all(phrase in failure["message"] for phrase in phrases), failure
