"""Groups take items as they come free, and share what has no {item}."""

import json

import numpy as np
import pytest

from support import BUILD
from support.iree import COMPILED, SHARE
from support.items import assert_example_outcome, copy_example
from support.jobs import ALLREDUCE, PROBE
from support.meshes import assert_identical, over
from support.waiting import wait_until

JSON_OUT = ["out/{item}.json"]


@pytest.mark.parametrize("name", ["classify", "sweep", "collectives"])
def test_an_example(folder, name):
    run = folder.run(**copy_example(name, folder.put, str(folder.path))).succeeded()
    assert_example_outcome(name, run.status, folder.get)


@pytest.mark.parametrize(("each", "per_pod"), [(1, 2), (2, 3), (3, 2), (6, 1)])
def test_each_group_is_a_world(store, entries, each, per_pod):
    shards = np.random.default_rng(each).integers(1000, size=(9, each, 5))
    for item, rank in np.ndindex(9, each):
        store.save(f"in/{item}-{rank}.npy", x=shards[item, rank])
    before = store.names() | {"job.yaml"}
    run = store.run(
        module=ALLREDUCE,
        ranks=6,
        ranksPerPod=per_pod,
        items={"count": 9, "ranksEach": each},
        inputs=[store.uri("in/{item}-{rank}.npy")],
        outputs=[store.uri("out/{item:02}/{rank}.npy")],
    ).succeeded()

    assert run.status["items"] == {"total": 9, "succeeded": 9, "failed": 0}
    assert "[####################] 9 of 9 items succeeded, 0 failed" in run.stderr
    outputs = {f"out/{item:02}/{rank}.npy": item for item, rank in np.ndindex(9, each)}
    assert store.names() - before == {*outputs, "out/job.report.json"}
    for name, item in outputs.items():
        assert_identical(store.load(name)["0"], shards[item].sum(axis=0))
    last = entries(store)["8"]
    assert (last["outcome"], last["tries"], last["attempt"]) == ("Succeeded", 1, 1)
    assert last["timings"].keys() == {"fetch", "load", "call", "upload", "publish"}
    assert [output["uri"] for output in last["outputs"]] == [
        store.uri(f"out/08/{rank}.npy") for rank in range(each)
    ]


def test_a_slow_item_holds_nobody_back(folder, module, noted):
    source = """
        def main():
            if rankrun.item() == "0":
                wait_until(lambda: len(noted("done")) == 9)
            return note("done")
    """
    folder.run(
        module=module(source), ranks=2, items={"count": 10, "timeoutSeconds": 60}, outputs=JSON_OUT
    ).succeeded()
    assert noted("done")[-1] == "0"


def test_what_has_no_item_loads_once_and_no_item_spoils_it(remote, module, noted):
    source = """
        note("imports")

        def main(own, shared, zeros):
            seen = [own.item(), shared.tolist(), zeros.tolist()]
            shared += 1
            zeros += 1
            return seen
    """
    for item in range(6):
        remote.save(f"{item}.npy", x=np.array(item))
    remote.run(
        module=module(source),
        ranks=2,
        ranksPerPod=2,
        items={"count": 6},
        arguments=[
            {"uri": remote.uri("{item}.npy")},
            {"uri": remote.save("shared.npy", x=np.arange(2))},
            {"zeros": {"shape": [1], "dtype": "int8"}},
        ],
        outputs=[remote.uri("out/{item}.json")],
    ).succeeded()
    assert [json.loads(remote.get(f"out/{item}.json")) for item in range(6)] == [
        [item, [0, 1], [0]] for item in range(6)
    ]
    assert len(noted("imports")) == 2
    assert len(remote.relay.matching("GET .*/shared.npy")) == 1


def test_a_gpu_keeps_shared_arguments_unspoilt(folder, device):
    folder.put("m.py", b"import torch\ndef main(x): torch.from_dlpack(x).add_(1); return x")
    arguments = [{"uri": folder.save("x.npy", x=np.float32([1]))}]
    folder.run(
        module="m.py",
        device=device,
        items={"count": 3},
        arguments=arguments,
        outputs=["{item}.npy"],
    ).succeeded()
    assert [folder.load(f"{item}.npy")["0"].item() for item in range(3)] == [2, 2, 2]


def test_one_item_is_fetched_and_one_uploaded_while_another_computes(remote, module, tmp_path):
    """Item 1 returns only once item 2 is fetched, and item 0's upload waits until it has begun."""
    source = """
        def main(x):
            note("begun")
            if rankrun.item() == "1":
                wait_until(lambda: (HERE / "fetched").exists() and (HERE / "uploaded").exists())
                return noted("gets")
            return []
    """

    def fetch(request, serve):
        with (tmp_path / "gets").open("a") as file:
            print(request.path[-1], file=file)
        if request.path.endswith("2"):
            (tmp_path / "fetched").touch()
        return serve()

    def upload(_request, serve):
        wait_until(lambda: "1" in (tmp_path / "begun").read_text())
        (tmp_path / "uploaded").touch()
        return serve()

    for item in range(5):
        remote.save(f"in/{item}", x=np.zeros(1))
    remote.relay.inject("GET .*/in/", fetch, times=5)
    remote.relay.inject("PUT .*/out/0.json", upload)
    files = {"inputs": [remote.uri("in/{item}")], "outputs": [remote.uri("out/{item}.json")]}
    remote.run(module=module(source), items={"count": 5, "timeoutSeconds": 60}, **files).succeeded()
    assert json.loads(remote.get("out/1.json")) == ["0", "1", "2"]


def test_a_buffer_that_the_function_reuses_is_not_uploaded_late(store, module):
    source = """
        BUFFER = np.zeros(1 << 20, np.int32)

        def main():
            BUFFER[:] = int(rankrun.item())
            return BUFFER
    """
    store.run(
        module=module(source), items={"count": 4}, outputs=[store.uri("{item}.npy")]
    ).succeeded()
    assert [np.unique(store.load(f"{item}.npy")["0"]).tolist() for item in range(4)] == [
        [0],
        [1],
        [2],
        [3],
    ]


def test_names_stay_text_in_every_kind_of_uri(store, server, module):
    names = ["a b", "100%2e%2e?#", "$(HOME) {rank}", "日本/語", "..."]
    for name in names:
        store.save(f"in/{name}.npy", x=np.array(len(name)))
        server.objects[f"/{name}.npy"] = store.get(f"in/{name}.npy")
    root = store.uri("") if store.environ else f"file://{store.path}/"
    store.run(
        module=module("def main(a, b): return [rankrun.item(), a, b]"),
        items={"names": names},
        arguments=[{"uri": root + "in/{item}.npy"}, {"uri": server.url + "/{item}.npy"}],
        outputs=[root + "out/{item}.json"],
    ).succeeded()
    for name in names:
        assert json.loads(store.get(f"out/{name}.json")) == [name, len(name), len(name)]


def test_each_group_has_the_mesh_and_assembles_its_results(store):
    tensors = [np.arange(7 * (item + 1)).reshape(7, -1) for item in range(5)]
    for item, x in enumerate(tensors):
        store.save(f"{item}.npy", x=x)
    shard = [over(0, "b", "a")]
    whole = {"uri": store.uri("{item}.npy")}
    store.run(
        ranks=8,
        ranksPerPod=3,
        items={"count": 5, "ranksEach": 4},
        mesh={"axes": ["a", "b"], "shape": [2, 2], "ranks": [1, 3, 0, 2]},
        arguments=[whole | {"shard": shard}, whole],
        results=[
            {"uri": store.uri("y{item}.npy"), "shard": shard},
            {"uri": store.uri("z{item}.npz")},
        ],
    ).succeeded()
    for item, x in enumerate(tensors):
        assert_identical(store.load(f"y{item}.npy")["0"], x)
        assert_identical(store.load(f"z{item}.npz")["arr_0"], x)


@pytest.mark.parametrize("runtime", ["iree", "xla", "tvm"])
def test_a_compiled_module_for_each_item(folder, runtime, device):
    built = {
        ("iree", "cpu"): BUILD / "examples/iree/share.vmfb",
        ("iree", "cuda"): COMPILED / "share-cuda.vmfb",
        ("tvm", "cpu"): BUILD / "examples/tvm/softmax.tar",
        ("tvm", "cuda"): COMPILED / "softmax-cuda.tar",
    }.get((runtime, device), SHARE)
    shards = np.random.default_rng(0).uniform(1, 2, (3, 4, 4)).astype(np.float32)
    for item, rank in np.ndindex(3, 4):
        folder.put(f"m{item}{built.suffix}", built.read_bytes())
        folder.save(f"in/{item}/{rank}.npy", x=shards[item, rank])
    files = {"inputs": ["in/{item}/{rank}.npy"], "outputs": ["out/{item}/{rank}.npy"]}
    spec = {"device": device, "ranks": 4, "items": {"count": 3, "ranksEach": 4}}
    folder.run(module="m{item}" + built.suffix, **spec, **files).succeeded()
    for item, x in enumerate(shards):
        expected = np.exp(x) / np.exp(x).sum() if runtime == "tvm" else x / x.sum(axis=0)
        found = [folder.load(f"out/{item}/{rank}.npy")["0"] for rank in range(4)]
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_rank_starts_afresh_after_many_modules(folder, entries):
    for item in range(260):
        folder.put(f"m/{item}.so", PROBE.read_bytes()) if item == 0 else (
            folder.path / f"m/{item}.so"
        ).symlink_to("0.so")
    folder.run(
        module="m/{item}.so", function="whoami", items={"count": 260}, outputs=["out/{item}.npy"]
    ).succeeded()
    pids = [folder.load(f"out/{item}.npy")["0"][-1] for item in range(260)]
    assert (len(set(pids[:256])), len(set(pids))) == (1, 2)
    assert {item["tries"] for item in entries(folder).values()} == {1}


def test_an_mpi_program_for_each_item(store):
    for item, rank in np.ndindex(5, 2):
        store.put(f"in/{item}/{rank}", b"%d" % (10 * item + rank))
    files = {"inputs": [store.uri("in/{item}/{rank}")], "outputs": [store.uri("out/{item}/{rank}")]}
    command = [BUILD / "tests/modules/mpi_sum"]
    store.run(
        module=None, command=command, ranks=4, items={"count": 5, "ranksEach": 2}, **files
    ).succeeded()
    for item, rank in np.ndindex(5, 2):
        assert store.get(f"out/{item}/{rank}").decode() == f"{rank} {20 * item + 1}"


def test_files_for_each_item(remote):
    remote.put("run.sh", b'echo "$RANKRUN_ITEM" $(ls) $(cat data) >"$RANKRUN_OUTPUT"; touch litter')
    for name in "abc":
        remote.put(f"{name}.txt", name.upper().encode())
    remote.run(
        module=None,
        command=["sh", "run.sh"],
        items={"names": list("abc")},
        files=[{"uri": remote.uri("run.sh")}, {"uri": remote.uri("{item}.txt"), "path": "data"}],
        outputs=[remote.uri("out/{item}")],
    ).succeeded()
    assert [remote.get(f"out/{name}").decode() for name in "abc"] == [
        f"{name} data run.sh {name.upper()}\n" for name in "abc"
    ]
    assert len(remote.relay.matching("GET .*/run.sh")) == 1


@pytest.mark.parametrize(
    "spec",
    [
        {"module": "{item}/main.py"},
        {
            "module": "main.py",
            "files": [{"uri": "{item}/helpers/name.py", "path": "helpers/name.py"}],
        },
    ],
)
def test_each_item_imports_its_own_neighbours(folder, spec):
    main = b"from helpers.name import NAME\ndef main(): return NAME"
    folder.put("main.py", main)
    for name in "abc":
        folder.put(f"{name}/main.py", main)
        folder.put(f"{name}/helpers/name.py", f"NAME = {name!r}".encode())
    folder.run(items={"names": list("abc")}, outputs=JSON_OUT, **spec).succeeded()
    assert [json.loads(folder.get(f"out/{name}.json")) for name in "abc"] == list("abc")


def test_a_forked_child_does_not_keep_the_caches_locked(folder, module):
    source = """
        def main(*shared):
            time.sleep(int(rankrun.item()) % 20 / 10_000)
            if os.fork() == 0:
                time.sleep(600)
    """
    arguments = [{"uri": folder.save("x.npy", x=np.zeros(1))}] * 64
    folder.run(
        module=module(source), items={"count": 40, "timeoutSeconds": 30}, arguments=arguments
    ).succeeded()


def test_pytorch_in_each_group(folder, module, device):
    source = """
        import torch
        torch.distributed.init_process_group("gloo" if rankrun.device() == "cpu" else "nccl")

        def main():
            own = int(rankrun.item()) + torch.distributed.get_rank()
            total = torch.tensor(own, device=rankrun.device())
            torch.distributed.all_reduce(total)
            return total
    """
    items = {"count": 4, "ranksEach": 2}
    folder.run(
        module=module(source), device=device, ranks=4, items=items, outputs=["{item}-{rank}.json"]
    ).succeeded()
    assert [json.loads(folder.get(f"{item}-1.json")) for item in range(4)] == [1, 3, 5, 7]
