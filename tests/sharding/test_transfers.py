"""How many bytes and requests a sharded tensor costs."""

import json
import re

import numpy as np
import pytest

from support.http_server import answer
from support.jobs import PROBE
from support.meshes import assert_identical, encode, over

MIB = 1 << 20


def noise(*shape):
    return np.random.default_rng(shape).integers(256, size=shape, dtype=np.uint8)


def count_reads(relay, name):
    """Gives a list that gets the size of each answer to a GET of the file."""
    sizes = []

    def count(_request, serve):
        reply = serve()
        sizes.append(len(reply.body))
        return reply

    relay.inject(f"GET [^?]*/{name}", count, times=float("inf"))
    return sizes


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.safetensors"])
def test_a_split_on_the_first_axis_fetches_little_more_than_the_shards(remote, name):
    x = noise(1001, 4096)
    others = {} if name == "x.npy" else {"a": noise(MIB), "z": noise(MIB)}
    argument = {"uri": remote.save(name, x=x, **others), "shard": [over(0)]}
    sizes = count_reads(remote.relay, name)
    remote.run(ranks=4, arguments=[argument | ({"key": "x"} if others else {})]).succeeded()
    assert x.nbytes <= sum(sizes) <= 1.05 * x.nbytes


@pytest.mark.parametrize(
    ("shape", "most_requests", "most_bytes"), [((40_000, 200), 12, 4.05), ((3, 4 * MIB), 16, 1.05)]
)
def test_a_strided_shard_merges_near_reads_only(remote, shape, most_requests, most_bytes):
    x = noise(*shape)
    argument = {"uri": remote.save("x.npy", x=x), "shard": [over(1)]}
    sizes = count_reads(remote.relay, "x.npy")
    remote.run(ranks=4, arguments=[argument], outputs=[remote.uri("{rank}.npy")]).succeeded()
    assert len(sizes) <= most_requests
    assert sum(sizes) <= most_bytes * x.nbytes
    assert_identical(remote.load("3.npy")["0"], np.array_split(x, 4, 1)[3])


def test_a_pod_fetches_a_replicated_tensor_and_the_module_once(remote, tmp_path):
    x = np.arange(MIB, dtype=np.float32)
    remote.put("probe.so", PROBE.read_bytes())
    tensor_reads = count_reads(remote.relay, "x.npy")
    module_reads = count_reads(remote.relay, "probe.so")
    remote.run(
        module=remote.uri("probe.so"),
        function="in_place",
        ranks=6,
        ranksPerPod=3,
        arguments=[{"uri": remote.save("x.npy", x=x)}],
        results=[{"uri": str(tmp_path / "y.npy")}],
    ).succeeded()
    assert sum(tensor_reads) == pytest.approx(2 * x.nbytes, rel=0.05)
    assert sum(module_reads) == 2 * PROBE.stat().st_size
    assert_identical(np.load(tmp_path / "y.npy"), x + 1)  # No rank saw another's change.


@pytest.mark.parametrize("name", ["y.npy", "y.npz", "y.safetensors"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 5), 0), ((3, 7 * MIB + 1), 0), ((MIB + 1, 19), 1), ((5, 4 * MIB), 1)]
)
def test_results_keep_to_the_multipart_limits(remote, tmp_path, name, shape, axis):
    np.save(tmp_path / "x.npy", x := noise(*shape))
    shard = [over(axis)]
    remote.run(
        ranks=4,
        arguments=[{"uri": "x.npy", "shard": shard}],
        results=[{"uri": remote.uri(name), "shard": shard}],
    ).succeeded()
    [y] = remote.load(name).values()
    assert_identical(y, x)
    puts = remote.relay.matching(f"PUT .*/{name}")
    parts = sorted((int(re.search(r"partNumber=(\d+)", put.target)[1]), put) for put in puts)
    assert all(5 * MIB <= len(put.body) < x.nbytes / 2 for _, put in parts[:-1])


def test_the_report_describes_an_assembled_file_as_it_does_a_plain_one(store):
    uri, shard = store.save("x.npy", x=noise(9, 2 * MIB)), [over(1)]
    store.run(
        ranks=3,
        arguments=[{"uri": uri, "shard": shard}, {"uri": uri}, {"uri": uri, "shard": shard}],
        results=[
            {"uri": store.uri("joined.npy"), "shard": shard},
            {"uri": store.uri("copy.npy")},
            {},
        ],
    ).succeeded()
    assert store.get("joined.npy") == store.get("copy.npy") == store.get("x.npy")
    joined, copy = json.loads(store.get("job.report.json"))["outputs"]
    assert joined == copy | {"uri": store.uri("joined.npy")}
    assert joined["tensors"] == [{"dtype": "uint8", "shape": [9, 2 * MIB]}]


@pytest.mark.parametrize("restarts", [0, 1])
def test_a_failed_part_leaves_the_old_result_until_an_attempt_is_whole(remote, restarts):
    x, shard = noise(20, MIB), [over(0)]
    remote.put("y.npy", b"old")
    remote.relay.inject("PUT .*/y.npy.*partNumber=3", answer(507))
    run = remote.run(
        ranks=4,
        backoffLimit=restarts,
        arguments=[{"uri": remote.save("x.npy", x=x), "shard": shard}],
        results=[{"uri": remote.uri("y.npy"), "shard": shard}],
    )
    assert (run.status["attempt"], run.status["failure"]["reason"]) == (
        restarts + 1,
        "StorageError",
    )
    is_expected = remote.get("y.npy") == (remote.get("x.npy") if restarts else b"old")
    assert is_expected


@pytest.mark.parametrize("longest_range", [0, 1000, 1 << 40])
def test_an_argument_over_http(folder, server, longest_range):
    x, shard = noise(50, 300), [over(1)]
    server.objects["/w.safetensors"] = encode(".safetensors", {"x": x})
    server.longest_range = longest_range
    folder.run(
        ranks=2,
        arguments=[{"uri": f"{server.url}/w.safetensors?signature=1", "shard": shard}],
        results=[{"uri": "y.npy", "shard": shard}],
    ).succeeded()
    assert_identical(folder.load("y.npy")["0"], x)
