"""Jobs that succeed, with the operator and the workers in pods."""

import hashlib
import io
import json
import shutil

import numpy as np

from cluster.support.cluster import HOST, NODES
from cluster.support.job import Job
from cluster.support.namespace import MOUNT
from support import ROOT
from support.http_server import make_certificate
from support.jobs import ALLREDUCE, PROBE, read_shard, write_shard
from support.minio import Minio, S3Client

IN, OUT = "in/{rank}.npy", "out/{rank}.npy"


def test_the_example_runs_as_it_is(cluster, namespace):
    outputs = [f"s3://demo/out/{rank}.npy" for rank in range(4)]
    for uri in outputs:
        cluster.s3.delete(uri)
    namespace.kubectl("apply", "--filename", ROOT / "manifests/examples/allreduce-s3.yaml")
    Job(namespace, "allreduce").succeeded()
    for uri in outputs:
        assert np.load(io.BytesIO(cluster.s3.get(uri))).tolist() == [10, 20, 30, 40]


def test_ranks_on_both_nodes_sum_shards_from_s3(namespace, rng):
    shards = rng.standard_normal((4, 500, 1000))
    job = namespace.submit(
        module=namespace.upload(ALLREDUCE),
        ranks=4,
        inputs=namespace.write_shards(IN, shards),
        outputs=[namespace.uri(OUT)],
    )
    status = job.succeeded()

    for output in namespace.read_shards(OUT, 4):
        np.testing.assert_allclose(output, shards.sum(axis=0), rtol=0, atol=1e-12, strict=True)
    nodes = [pod["spec"]["nodeName"] for pod in job.wait_for_pods(["Succeeded"] * 4)]
    assert sorted(set(nodes)) == NODES
    assert status["report"] == namespace.uri("out/job.report.json")
    report = json.loads(namespace.read("out/job.report.json"))
    assert [rank["node"] for rank in report["ranks"]] == nodes
    assert report["module"]["sha256"] == hashlib.sha256(ALLREDUCE.read_bytes()).hexdigest()


def test_two_ranks_share_each_pod(namespace, rng):
    shards = rng.integers(-(2**40), 2**40, (5, 300_000))
    job = namespace.submit(
        module=namespace.upload(ALLREDUCE),
        ranks=5,
        ranksPerPod=2,
        inputs=namespace.write_shards(IN, shards),
        outputs=[namespace.uri(OUT)],
    )
    job.succeeded()

    for output in namespace.read_shards(OUT, 5):
        np.testing.assert_array_equal(output, shards.sum(axis=0), strict=True)
    first, second, last = (pod["metadata"]["name"] for pod in job.pods())
    report = json.loads(namespace.read("out/job.report.json"))
    assert [rank["pod"] for rank in report["ranks"]] == [first, first, second, second, last]
    assert sorted({rank["node"] for rank in report["ranks"]}) == NODES


def test_files_on_a_volume(namespace, rng):
    shards = rng.standard_normal((2, 1000), dtype=np.float32)
    shutil.copy(ALLREDUCE, namespace.folder)
    for rank, shard in enumerate(shards):
        write_shard(namespace.folder / IN.format(rank=rank), shard)
    for path in namespace.folder.rglob("*"):
        path.chmod(0o755)
    namespace.submit(
        module=f"{MOUNT}/allreduce.so",
        ranks=2,
        inputs=[f"{MOUNT}/{IN}"],
        outputs=[f"file://{MOUNT}/{OUT}"],
        podTemplate=namespace.on_volume(),
    ).succeeded()

    out = namespace.folder / "out"
    assert sorted(path.name for path in out.iterdir()) == ["0.npy", "1.npy", "job.report.json"]
    for rank in range(2):
        [output] = read_shard(out / f"{rank}.npy")
        np.testing.assert_array_equal(output, shards[0] + shards[1], strict=True)


def test_pods_run_where_plain_pods_are_refused(namespace):
    plain = namespace.kubectl("run", "plain", "--image=localhost/busybox:test", check=False)
    assert 'violates PodSecurity "restricted' in plain.stderr

    job = namespace.submit(module=namespace.upload(PROBE), function="print")
    job.succeeded()
    [pod] = job.wait_for_pods(["Succeeded"])
    assert "serviceAccountToken" not in json.dumps(pod["spec"]["volumes"])
    assert "stdout of rank 0" in job.logs()


def test_text_in_env_reaches_the_rank_unchanged(namespace):
    text = "$(RANKRUN_POD_NAME) $$(OTHER) $(OTHER) ${HOME} `id` {rank} \"'\\\n\tné 日本 "
    namespace.submit(
        module=namespace.upload(PROBE),
        function="env_value",
        env={"OTHER": "expanded", "PROBE_NAME": "TEXT", "TEXT": text},
        outputs=[namespace.uri(OUT)],
    ).succeeded()
    [value] = namespace.read_shards(OUT, 1)
    assert value.tobytes().decode() == text


def test_the_image_resolves_names_and_trusts_its_bundle_for_s3_and_https(namespace, tmp_path, rng):
    certificate = make_certificate(tmp_path / "server.pem", f"IP:{HOST},DNS:store.test")
    bundle = f"--from-file=ca-certificates.crt={certificate}"
    namespace.kubectl("create", "secret", "generic", "authorities", bundle)
    mount = {"name": "authorities", "mountPath": "/etc/ssl/certs"}
    pod = {
        "hostAliases": [{"ip": HOST, "hostnames": ["store.test"]}],
        "containers": [{"name": "worker", "volumeMounts": [mount]}],
        "volumes": [{"name": "authorities", "secret": {"secretName": "authorities"}}],
    }
    write_shard(tmp_path / "in.npy", rng.standard_normal(10))
    shard = (tmp_path / "in.npy").read_bytes()

    with Minio(tmp_path / "minio", certificate, HOST) as s3:
        s3.make_bucket("tls")
        s3.put("s3://tls/allreduce.so", ALLREDUCE.read_bytes())
        s3.put("s3://tls/in.npy", shard)
        by_name = S3Client(s3.endpoint.replace(HOST, "store.test"), s3.access_key, s3.secret_key)
        namespace.submit(
            module="s3://tls/allreduce.so",
            inputs=[by_name.presign("GET", "s3://tls/in.npy")],
            outputs=["s3://tls/out.npy"],
            env=by_name.env(),
            podTemplate={"spec": pod},
        ).succeeded()
        assert s3.get("s3://tls/out.npy") == shard
