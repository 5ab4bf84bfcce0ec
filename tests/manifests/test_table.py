"""One table of manifests, each judged by the real API server and by `rankrun validate`."""

import codecs
import json
import re
from dataclasses import dataclass

import pytest
import yaml

from support import ROOT
from support.jobs import manifest

SECRET = "sesame"  # No refusal may show it.
HEAD = "apiVersion: rankrun.dev/v1alpha1\nkind: RankJob\nmetadata:\n  name: job\n"
PLAIN = HEAD + "spec:\n  module: m.so\n  ranks: 4\n"  # A line added to it is line 8.
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n"
OWNER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "other", "uid": "1", "controller": True}


@dataclass
class Case:
    content: str | bytes
    refusal: str | None = None  # Part of what rankrun says.
    server_refusal: str | None = None  # Part of what kubectl says.
    jobs: int = 1


def good(content, jobs=1):
    return Case(content, jobs=jobs)


def bad(content, refusal, server=None):
    """Both refuse it. Unless `server` is given, kubectl names the same field."""
    return Case(content, refusal, server or refusal.split(": ")[0])


def late(content, refusal):
    """The API server accepts it, and rankrun does not."""
    return Case(content, refusal)


def job(**spec):
    return json.dumps(manifest(**{"module": "m.so"} | spec), indent=1)


def named(**metadata):
    return json.dumps(manifest(module="m.so") | {"metadata": metadata})


def uris(count, length=0):
    return [f"s3://b/{index}".ljust(length, "x") for index in range(count)]


def variables(count, length=0):
    return {f"V{index}": "x" * length for index in range(count)}


FIELDS = {
    "least": good(job()),
    "in a pool": good(job(pool="dev")),
    "beside its pool": good(
        "apiVersion: rankrun.dev/v1alpha1\nkind: RankPool\nmetadata: {name: dev}\nspec: {}\n---\n"
        + PLAIN
    ),
    "pool with no name": bad(job(pool="../dev"), "spec.pool: must be a RankPool's name"),
    "pool and template": bad(
        job(pool="dev", podTemplate={}), "spec.podTemplate: cannot be used with a pool"
    ),
    "pool and scheduling": bad(
        job(pool="dev", scheduling={}), "spec.scheduling: cannot be used with a pool"
    ),
    "client and module": bad(
        job(pool="dev", client="a" * 64), "spec.client: cannot be used with module"
    ),
    "client with no pool": bad(job(module=None, client="a" * 64), "spec.client: needs a pool"),
    "holder in a pool": bad(
        job(module=None, holds="a", pool="b"), "spec.holds: cannot be used with pool"
    ),
    "every field": good(
        job(
            module="s3://demo/{job}/m.bin",
            moduleSha256="aB" * 32,
            runtime="tvm",
            function="step",
            ranks=5,
            ranksPerPod=2,
            device="cuda",
            inputs=["https://example.com/in/{rank:05}.npy?sig=1"],
            outputs=uris(5),
            report="file:///data/{job}.json",
            env={"a.b-c": "$(HOME) é\n", "EMPTY": ""},
            startDeadlineSeconds=1,
            activeDeadlineSeconds=2**31 - 1,
            stallTimeoutSeconds=2**31 - 1,
            ttlSecondsAfterFinished=0,
            suspend=True,
            podTemplate={"metadata": {"labels": {"a": "b"}}, "spec": {"nodeName": "n"}},
        )
    ),
    "null is absent": good(job(ranks=None, inputs=None, device=None, podTemplate=None)),
    "no spec": bad(HEAD, "spec: is required"),
    "no module": bad(job(module=None), "spec.module: is required"),
    "empty module": bad(job(module=""), "spec.module: must not be empty"),
    "presigned module": good(job(module="HTTPS://example.com/m.so?sig=1#top")),
    "unknown extension": bad(job(module="m.bin"), "spec.runtime: is required"),
    ".so in a query": bad(job(module=f"http://h/m?{SECRET}=a.so"), "spec.runtime: is required"),
    ".so in a host": bad(job(module="http://example.so"), "spec.runtime: is required"),
    "? in a key": bad(job(module="s3://b/m.so?x"), "spec.runtime: is required"),
    "unknown runtime": bad(job(runtime="onnx"), 'spec.runtime: unsupported value "onnx"'),
    "short digest": bad(job(moduleSha256="ab"), "spec.moduleSha256: must be 64 hexadecimal"),
    "digest not hex": bad(job(moduleSha256="g" * 64), "spec.moduleSha256: must be 64 hexadecimal"),
    "empty function": bad(job(function=""), "spec.function: must not be empty"),
    "NUL in function": late(job(function="a\0b"), "spec.function: must not hold a NUL"),
    "no ranks": bad(job(ranks=0), "spec.ranks: must be at least 1, not 0"),
    "quoted ranks": bad(job(ranks="4"), "spec.ranks: must be an integer, not a string"),
    "half a rank": bad(job(ranks=2.5), "spec.ranks: must be an integer, not 2.5"),
    "whole float": good(job(ranks=4.0)),
    "empty pods": bad(job(ranksPerPod=0), "spec.ranksPerPod: must be at least 1"),
    "roomy pod": good(job(ranks=2, ranksPerPod=8)),
    "device in capitals": bad(job(device="CUDA"), 'spec.device: unsupported value "CUDA"; did you'),
    "quoted suspend": bad(job(suspend="true"), "spec.suspend: must be a boolean, not a string"),
    "negative backoffLimit": bad(job(backoffLimit=-1), "spec.backoffLimit: must be at least 0"),
    "no time to start": bad(job(startDeadlineSeconds=0), "spec.startDeadlineSeconds: must be at"),
    "no time to wait": bad(job(stallTimeoutSeconds=0), "spec.stallTimeoutSeconds: must be at"),
    "checkpoints and spares": good(job(checkpoint={"uri": "s3://b/{job}/", "keep": 1}, spares=256)),
    "checkpoint without a URI": bad(
        job(checkpoint={"keep": 1}), "spec.checkpoint.uri: is required"
    ),
    "none kept": bad(job(checkpoint={"uri": "a/", "keep": 0}), "spec.checkpoint.keep: must be at"),
    "checkpoint in a file": late(job(checkpoint={"uri": "a"}), "spec.checkpoint.uri: must name a"),
    "checkpoint on HTTP": late(job(checkpoint={"uri": "http://h/a/"}), "spec.checkpoint.uri: "),
    "checkpoint of items": bad(
        job(checkpoint={"uri": "a/"}, items={"count": 1}),
        "spec.checkpoint: cannot be used with items",
    ),
    "too many spares": bad(job(spares=257), "spec.spares: must be at most 256"),
    "spares in a pool": bad(job(spares=1, pool="dev"), "spec.spares: cannot be used with pool"),
    "spares in a gang": bad(
        job(spares=1, scheduling={"scheduler": "volcano"}),
        "spec.spares: cannot be used with a gang",
    ),
    "no time to run": bad(job(activeDeadlineSeconds=0), "spec.activeDeadlineSeconds: must be at"),
    "negative TTL": bad(job(ttlSecondsAfterFinished=-1), "spec.ttlSecondsAfterFinished: must be"),
    "env without value": good(job(env=[{"name": "A"}])),
    "env as a map": bad(PLAIN + "  env: {A: b}\n", "spec.env: must be an array"),
    "env without name": bad(job(env=[{"value": SECRET}]), "spec.env[0].name: is required"),
    "env as NAME=value": bad(job(env=[{"name": f"A={SECRET}"}]), "spec.env[0].name: must be"),
    "env twice": bad(job(env=[{"name": "A", "value": SECRET}] * 2), "spec.env[1]: duplicate name"),
    "env number": bad(job(env=[{"name": "A", "value": 1}]), "spec.env[0].value: must be a string"),
    "NUL in env": late(job(env={"A": "\0"}), "spec.env[0].value: must not hold a NUL"),
    "template list": bad(job(podTemplate={"spec": []}), "spec.podTemplate.spec: must be an object"),
    "gang": good(
        job(scheduling={"scheduler": "volcano", "queue": "a", "placementTimeoutSeconds": 0})
    ),
    "unknown scheduler": bad(
        job(scheduling={"scheduler": "kueue"}), "spec.scheduling.scheduler: unsupported"
    ),
    "queue without Volcano": bad(
        job(scheduling={"queue": "a"}), "spec.scheduling.queue: needs scheduler: volcano"
    ),
    "negative placement time": bad(
        job(scheduling={"placementTimeoutSeconds": -1}),
        "spec.scheduling.placementTimeoutSeconds: must be at least 0",
    ),
}


def within(**topology):
    return job(scheduling={"topology": topology})


def on_gpus(**gpu):
    return job(device="cuda", gpu=gpu)


TOPOLOGY = "spec.scheduling.topology"
PLACEMENT = {
    "required topology": good(within(required="topology.kubernetes.io/zone")),
    "longest topology": good(within(preferred="a" * 253 + "/" + "B" * 63)),
    "no topology": bad(within(), f"{TOPOLOGY}: must have exactly one"),
    "two topologies": bad(within(required="a", preferred="b"), f"{TOPOLOGY}: must have exactly"),
    "empty topology": bad(within(required=""), f"{TOPOLOGY}.required: the name must be"),
    "topology with a value": bad(within(preferred="a=b"), f"{TOPOLOGY}.preferred: the name must"),
    "topology's long prefix": bad(
        within(required="a" * 254 + "/b"), f"{TOPOLOGY}.required: the name must be"
    ),
    "GPU resource": good(on_gpus(resource="nvidia.com/mig-1g.10gb")),
    "GPU claim": good(on_gpus(claimTemplate="two.h100")),
    "no GPU request": bad(on_gpus(), "spec.gpu: must have exactly one"),
    "two GPU requests": bad(on_gpus(resource="a/b", claimTemplate="c"), "spec.gpu: must have"),
    "GPU resource without prefix": bad(
        on_gpus(resource="cpu"), "spec.gpu.resource: needs a prefix"
    ),
    "GPU claim's name": bad(on_gpus(claimTemplate="A"), "spec.gpu.claimTemplate: must be a lower"),
    "GPU on the CPU": bad(job(gpu={"resource": "a/b"}), "spec.gpu: needs device: cuda"),
    "pool and GPU": bad(
        job(pool="dev", device="cuda", gpu={"resource": "a/b"}),
        "spec.gpu: cannot be used with a pool",
    ),
}


def command(*words, **spec):
    return job(**{"module": None, "command": list(words), **spec})


def shipped(**file):
    return job(files=[{"uri": "s3://b/code.zip", **file}])


def iree(device="cpu", **options):
    return job(module="m.vmfb", device=device, iree=options)


PROGRAMS = {
    **{
        end: good(job(module=f"m.{end}"))
        for end in ("tar", "vmfb", "mlir", "mlirbc", "jaxexport", "py")
    },
    "runtime against extension": good(job(module="m.so", runtime="xla")),
    "command": good(command("python3", "", "$(A)", function="main", files=[{"uri": "a.py"}])),
    "command and module": bad(job(command=["a"]), "spec.module: cannot be used with a command"),
    "command and runtime": bad(command("a", runtime="tvm"), "spec.runtime: cannot be used with"),
    "command and function": bad(command("a", function="f"), "spec.function: cannot be used with"),
    "command and benchmark": bad(command("a", benchmark={}), "spec.benchmark: cannot be used"),
    "empty command": bad(command(), "spec.command: must begin with a program"),
    "nameless program": bad(command("", SECRET), "spec.command: must begin with a program"),
    "command as a line": bad(command(command=f"a {SECRET}"), "spec.command: must be an array"),
    "number in a command": bad(command("sleep", 5), "spec.command[1]: must be a string"),
    "too many words": bad(command(*["a"] * 257), "spec.command: must have at most 256"),
    "NUL in a command": late(command("a\0"), "spec.command[0]: must not hold a NUL"),
    "file with a path": good(shipped(path="a/..b/c")),
    "archive into a folder": good(shipped(path="lib/", extract=True)),
    "file without URI": bad(shipped(uri=None), "spec.files[0].uri: is required"),
    "file above the folder": bad(shipped(path="a/../../b"), "spec.files[0].path: must be a rel"),
    "file at the root": bad(shipped(path="/etc/x"), "spec.files[0].path: must be a relative"),
    "file as a folder": bad(shipped(path="lib/"), "spec.files[0].path: must end in the file's"),
    "file as a dot": bad(shipped(path="."), "spec.files[0].path: must end in the file's"),
    "file by rank": late(shipped(uri="{rank}.zip"), "spec.files[0].uri: is one for the whole"),
    "too many files": bad(job(files=[{"uri": "a"}] * 65), "spec.files: must have at most 64"),
    "output is a file": late(job(files=[{"uri": "a"}], outputs=["a"]), "one of spec.files"),
    "IREE settings": good(iree(driver="vulkan", parameters=[{"scope": "m", "uri": "w.irpa"}])),
    "IREE settings for TVM": bad(job(iree={}), "spec.iree: is only for the runtime iree"),
    "cuda driver": good(iree("cuda", driver="cuda")),
    "cuda driver alone": bad(iree(driver="cuda"), "spec.iree.driver: must be cuda if"),
    "CPU driver on a GPU": bad(iree("cuda", driver="local-task"), "spec.iree.driver: must be cuda"),
    "default benchmark": good(job(benchmark={})),
    "most samples": good(job(ranks=50, benchmark={"repeat": 10000, "minRepeatMs": 0})),
    "too many samples": bad(
        job(ranks=51, benchmark={"repeat": 10000}), "spec.benchmark.repeat: times"
    ),
    "no calls": bad(job(benchmark={"number": 0}), "spec.benchmark.number: must be at least 1"),
    "TVM's spelling": bad(
        job(benchmark={"min_repeat_ms": 1}),
        'spec.benchmark.min_repeat_ms: unknown field; did you mean "minRepeatMs"',
    ),
}


def on_mesh(mesh=None, **spec):
    return job(ranks=4, mesh={"axes": ["data", "model"], "shape": [2, 2]} | (mesh or {}), **spec)


def split(*pairs, uri="x.npy"):
    return {"uri": uri, "shard": [{"axis": axis, "over": over} for axis, over in pairs]}


ZEROS = {"zeros": {"shape": [2, 0], "dtype": "float8_e5m2"}}
MESHES = {
    "every kind of argument and result": good(
        on_mesh(
            {"ranks": [3, 1, 0, 2]},
            module="m.py",
            arguments=[
                split((-1, ["model", "data"])) | {"key": "", "dtype": "bfloat16"},
                ZEROS | {"shard": [{"axis": -2, "over": ["data"]}]},
                *({"int": -(2**63)}, {"float": 1}, {"bool": False}, {"string": ""}),
                *({"json": {"a": [None]}}, {"json": 0}),
            ],
            results=[split((0, ["data"]), uri="y.npz") | {"key": k} for k in "ab"] + [{}],
        )
    ),
    "the axis ranks": good(job(ranks=3, arguments=[split((0, ["ranks"]))])),
    "mesh too large": bad(on_mesh({"shape": [2, 3]}), "spec.mesh.shape: has 6 places, but the job"),
    "a size missing": bad(on_mesh({"shape": [4]}), "spec.mesh.shape: must have one size for each"),
    "an axis twice": bad(on_mesh({"axes": ["a", "a"]}), 'duplicate axis "a"', "duplicate axis"),
    "a rank twice": bad(on_mesh({"ranks": [0, 1, 1, 3]}), "spec.mesh.ranks[2]: rank 1 is listed"),
    "a rank missing": bad(on_mesh({"ranks": [0, 1, 2]}), "spec.mesh.ranks: lists 3 ranks, but"),
    "no such rank": bad(on_mesh({"ranks": [0, 1, 2, 4]}), "must be at most 3", "spec.mesh.ranks"),
    "unknown mesh axis": bad(
        on_mesh(results=[split((0, ["modle"]))]),
        'spec.results[0].shard[0].over[0]: unknown mesh axis "modle"; the mesh has data, model',
        "unknown mesh axis; the mesh has data, model",
    ),
    "a mesh axis but no mesh": bad(
        job(arguments=[split((0, ["data"]))]), "the mesh has ranks", "the mesh has ranks"
    ),
    "a tensor axis twice": bad(
        on_mesh(arguments=[split((0, ["data"]), (0, ["model"]))]),
        "spec.arguments[0].shard[1]: axis 0 is split twice",
    ),
    "a mesh axis twice": late(
        on_mesh(arguments=[split((0, ["data"]), (1, ["data"]))]), "splits this tensor twice"
    ),
    "zeros without that axis": bad(
        on_mesh(arguments=[ZEROS | {"shard": [{"axis": 2, "over": ["data"]}]}]),
        "spec.arguments[0].zeros.shape: has no axis 2",
    ),
    "unknown dtype": bad(
        job(arguments=[{"zeros": {"shape": [], "dtype": "float"}}]),
        "spec.arguments[0].zeros.dtype: unsupported value",
    ),
    "two values in one": bad(job(arguments=[{"int": 1, "float": 1}]), "spec.arguments[0]: must"),
    "no value": bad(job(arguments=[{}]), "spec.arguments[0]: must have exactly one of"),
    "a key for no file": bad(job(arguments=[ZEROS | {"key": "a"}]), "only for a uri", "for a uri"),
    "JSON for TVM": late(job(arguments=[{"json": 1}]), "cannot be passed to a function of"),
    "results and outputs": bad(job(results=[{}], outputs=["a"]), "spec.results: cannot be used"),
    "results of a command": bad(
        job(module=None, command=["a"], results=[{}]), "spec.results: cannot be used"
    ),
    "a result twice": late(job(results=[{"uri": "a"}] * 2), "each needs a key of its own"),
    "a result over its argument": late(
        job(arguments=[{"uri": "a"}], results=[{"uri": "./a"}]), "both result 0 and an argument"
    ),
    "parts over HTTP": late(
        job(results=[split((0, ["ranks"]), uri="http://h/a?sesame")]), "use s3:// or a volume"
    ),
}


def with_items(items=None, **spec):
    return job(ranks=4, items={"count": 3} if items is None else items, **spec)


PAIRS = {"count": 12, "ranksEach": 2}
ITEMS = {
    "every field of items and expect": good(
        with_items(
            {
                "names": ["a", "b/c", "...", ".d"],
                "ranksEach": 2,
                "timeoutSeconds": 1,
                "maxFailed": 2,
            },
            module="{item}.so",
            function="f_{item}",
            mesh={"axes": ["x"], "shape": [2], "ranks": [1, 0]},
            files=[{"uri": "{item}.zip"}],
            inputs=["a", "b"],
            outputs=["out/{item:03}/{rank}"],
            expect={"outputs": ["{item}-{rank}"], "rtol": 0, "atol": 1e-3},
        )
    ),
    "the most items": good(with_items({"count": 1_000_000}, outputs=["{item}"])),
    "the most names": good(with_items({"names": [f"n{index}" for index in range(10_000)]})),
    "too many items": bad(with_items({"count": 1_000_001}), "spec.items.count: must be at most"),
    "too many names": bad(
        with_items({"names": list(map(str, range(10_001)))}), "spec.items.names: "
    ),
    "count and names": bad(
        with_items({"count": 1, "names": ["a"]}), "spec.items: must have exactly"
    ),
    "neither": bad(with_items({}), "spec.items: must have exactly one of count, names and glob"),
    "glob": good(with_items({"glob": "s3://b/**/*.txt", "resume": True}, report="r")),
    "glob and count": bad(
        with_items({"glob": "*", "count": 1}), "spec.items: must have exactly one"
    ),
    "groups that do not divide": bad(
        with_items({"count": 1, "ranksEach": 3}), "spec.items.ranksEach: must divide"
    ),
    "a name twice": bad(
        with_items({"names": ["a", "a"]}), 'spec.items.names[1]: duplicate name "a"'
    ),
    **{
        f"the name {name!r}": bad(
            with_items({"names": [name]}), "spec.items.names[0]: must be a name within its folder"
        )
        for name in ["", "..", ".", "/etc", "a/../../b", "a/", "s3://b/c"]
    },
    "a name of two lines": late(with_items({"names": ["a\nb"]}), "a control character"),
    "an output without the item": bad(
        with_items(outputs=["{rank}"]), "spec.outputs[0]: must hold {item}", "must hold {item}"
    ),
    "a result without the item": bad(
        with_items(results=[{"uri": "a"}]),
        "spec.results[0].uri: must hold {item}",
        "must hold {item}",
    ),
    "inputs for all ranks": bad(
        with_items(PAIRS, inputs=uris(4)), "spec.inputs: has 4 URIs for 2 ranks in each group"
    ),
    "a mesh of all ranks": bad(
        with_items(PAIRS, mesh={"axes": ["x"], "shape": [4]}),
        "spec.mesh.shape: has 4 places, but each group has 2",
    ),
    "an item but no items": late(job(inputs=["{item}"]), "uses {item}, but the job has no items"),
    "items with one output": late(
        with_items({"names": ["1", "01"]}, outputs=["{item:02}"]), 'for item "01" and the output'
    ),
    "items over their inputs": late(
        with_items(inputs=["{item}"], outputs=["./{item}"]), "is both the output"
    ),
    "a report for each item": late(with_items(report="{item}.json"), "cannot use {item}"),
    "a record over HTTP": late(with_items(report="http://h/r?sesame"), "needs s3:// or a volume"),
    "one digest for many modules": late(
        with_items(module="{item}.so", moduleSha256="a" * 64), "cannot be used with a module"
    ),
    "too few expected": bad(
        job(ranks=2, expect={"outputs": ["a"]}), "spec.expect.outputs: has 1 URI"
    ),
    "an opaque dtype": good(job(opaqueDtype="float8_e4m3fnuz")),
    "a dtype that is never opaque": bad(
        job(opaqueDtype="float32"), "spec.opaqueDtype: unsupported value"
    ),
    "nothing expected": bad(job(expect={"rtol": 1}), "spec.expect.outputs: is required"),
    "a negative tolerance": bad(
        job(expect={"outputs": ["a"], "atol": -1}), "spec.expect.atol: must be at least 0"
    ),
    "an output over the expected": late(
        job(outputs=["a"], expect={"outputs": ["a"]}), "and the expected output of rank 0"
    ),
}

MISSPELLINGS = {
    wrong: bad(job(**{wrong: 1}), f'spec.{wrong}: unknown field; did you mean "{right}"?')
    for wrong, right in {
        "rank": "ranks",
        "Ranks": "ranks",
        "ouputs": "outputs",
        "input": "inputs",
        "ranks_per_pod": "ranksPerPod",
        "moduleSHA256": "moduleSha256",
        "fucntion": "function",
    }.items()
} | {
    "nothing close": bad(job(replicas=4), "spec.replicas: unknown field; the choices are module,"),
    "with no value": bad(job(rank=None), "spec.rank: unknown field"),
    "valueFrom": bad(job(env=[{"name": "A", "valueFrom": {}}]), "spec.env[0].valueFrom: unknown"),
    "template without spec": bad(
        job(podTemplate={"containers": []}), "spec.podTemplate.containers: unknown field"
    ),
    "lable": bad(named(name="job", lables={}), 'metadata.lables: unknown field; did you mean "lab'),
    "too little indent": bad(PLAIN + "device: cpu\n", "line 8: device: unknown field", "device"),
    "kind": bad(PLAIN.replace("RankJob", "Rankjob"), 'did you mean "RankJob"?', "no matches"),
    "version": bad(PLAIN.replace("v1alpha1", "v1"), "apiVersion: unsupported", "no matches"),
    "no kind": bad(PLAIN.replace("kind: RankJob\n", ""), "kind: is required"),
    "in status": bad(PLAIN + "status: {phaze: x}\n", "status.phaze: unknown field"),
}

URIS = {
    "one rank, one URI": good(job(inputs=["in.npy"], outputs=["out.npy"])),
    "shared input": good(job(ranks=2, inputs=["in.npy"] * 2)),
    "plain braces": good(job(ranks=2, outputs=["{{x}}/{rank}"])),
    "too few inputs": bad(job(ranks=4, inputs=uris(3)), "spec.inputs: has 3 URIs for 4 ranks"),
    "too many outputs": bad(job(outputs=uris(2)), "spec.outputs: has 2 URIs for 1 rank"),
    "no inputs": bad(job(inputs=[]), "spec.inputs: has 0 URIs for 1 rank"),
    "no {rank}": bad(job(ranks=2, inputs=[f"http://h/o?{SECRET}"]), "spec.inputs: has 1 URI for"),
    "rank 0's output": good(job(ranks=2, outputs=["o"])),
    "folders": good(
        job(
            module="m.py",
            ranks=2,
            inputs=["s3://i/"],
            outputs=["o/"],
            files=[{"uri": "a/", "path": "."}],
        )
    ),
    "requirements": good(job(module="m.py", requirements=["a>=1", "b"])),
    "file of requirements": good(job(module="m.py", requirements="s3://b/r.txt")),
    "requirements without Python": late(job(requirements=["a"]), "the runtime tvm has no Python"),
    "two requirements in one": late(job(module="m.py", requirements=["a\nb"]), "must be one line"),
    "requirements as a map": late(job(module="m.py", requirements={"a": 1}), "must be an array"),
    "not a list": bad(job(inputs=f"http://h/i?{SECRET}"), "spec.inputs: must be an array"),
    "empty input": bad(job(inputs=[""]), "spec.inputs[0]: must not be empty"),
    "null input": bad(job(inputs=[None]), "spec.inputs[0]: is required"),
    "escaped {rank}": late(job(ranks=2, inputs=["{{rank}}"]), "spec.inputs: has 1 URI for 2"),
    "unknown placeholder": late(job(inputs=["{rnak}.npy"]), 'unknown placeholder "{rnak}"'),
    "padded with spaces": late(job(inputs=["{rank:5}"]), 'unknown placeholder "{rank:5}"'),
    "brace in a query": late(job(inputs=[f"http://h/i?{{{SECRET}}}"]), "unknown placeholder;"),
    "module by rank": late(job(module="{rank}.so"), "spec.module: is one for the whole job"),
    "report by rank": late(job(report="{rank}.json"), "spec.report: is one for the whole job"),
    "unknown scheme": late(job(inputs=[f"ftp://a:{SECRET}@h/i"]), 'unknown scheme "ftp"'),
    "one slash": late(job(inputs=["s3:/b/k"]), "needs two slashes"),
    "no key": late(job(inputs=["s3://bucket"]), "needs a key"),
    "dots in a key": late(job(outputs=["s3://b/x/../k"]), 'cannot have "." or ".."'),
    "keys in an S3 URI": late(job(inputs=[f"s3://a:{SECRET}@b/k"]), "credentials go in the AWS_*"),
    "slash in a password": late(job(inputs=[f"http://a:{SECRET}/x@h/i"]), "port that is not a"),
    "folder": late(job(outputs=["s3://b/out/"]), "must name a file, not a folder"),
    "relative file URI": late(job(inputs=["file://in/x.npy"]), "needs an absolute path"),
    "line break": late(PLAIN + "  report: |\n    r.json\n", "spec.report: has a control character"),
    "one output twice": late(
        job(ranks=2, outputs=["out/x", "./out//x"]),
        "spec.outputs[1]: ./out//x is both the output of rank 1 and the output of rank 0",
    ),
    "output is an input": late(
        job(ranks=11, inputs=["s3://b/{rank}"], outputs=["s3://b/{rank:02}"]),
        "s3://b/10 is both the output of rank 10 and the input of rank 10",
    ),
    "presigned both ways": late(
        job(
            inputs=["http://h/x?X-Amz-Signature=1"],
            outputs=[f"http://h/x?X-Amz-Signature={SECRET}"],
        ),
        "http://h/x is both the output of rank 0 and the input of rank 0",
    ),
    "told apart by query": good(job(ranks=2, outputs=["http://h/put?id={rank}"])),
    "output is the module": late(job(outputs=["m.so"]), "and the module"),
    "output is the report": late(job(outputs=["out/job.report.json"]), "is both the report and"),
}

METADATA = {
    "dotted name": good(named(name="a.b-1")),
    "generated name": good(named(generateName="x" * 70 + "-")),
    "no name": bad(named(), "metadata.name: name or generateName is required"),
    "capital in name": bad(named(name="Job"), "metadata.name: must be a lowercase"),
    "underscore in name": bad(named(name="my_job"), "metadata.name: must be a lowercase"),
    "bad prefix": bad(named(generateName="-a"), "metadata.generateName: must be a lowercase"),
    "bad namespace": bad(
        named(name="a", namespace="A"), "metadata.namespace: must be", "namespace"
    ),
    "labels": good(named(name="a", labels={"example.com/A_b": ""}, annotations={"X.y/z": "é ?"})),
    "bad label": bad(named(name="a", labels={"a": "b c"}), "labels.a: must be", "metadata.labels"),
    "bad label name": bad(
        named(name="a", labels={"a/b/c": ""}), "the name must", "metadata.labels"
    ),
    "owner": good(named(name="a", ownerReferences=[OWNER], finalizers=["example.com/keep"])),
    "two controllers": bad(
        named(name="a", ownerReferences=[OWNER, OWNER | {"uid": "2"}]),
        "metadata.ownerReferences: only one",
    ),
}

LIMITS = {
    "longest name": good(named(name="x" * 63)),
    "name too long": bad(named(name="x" * 64), "metadata.name: may not be more than 63"),
    "most ranks": good(job(ranks=16384, ranksPerPod=4, inputs=["i{rank}"], outputs=["o{rank}"])),
    "too many ranks": bad(job(ranks=16385, ranksPerPod=8), "spec.ranks: must be at most 16384"),
    "ranks beyond 64 bits": bad(job(ranks=2**64 + 4), "spec.ranks: must be at most 16384"),
    "too many pods": bad(job(ranks=8193, ranksPerPod=2), "spec.ranks: needs 4097 pods"),
    "most URIs": good(job(ranks=1024, outputs=uris(1024, 900))),
    "too many URIs": bad(job(ranks=1025, inputs=uris(1025)), "spec.inputs: must have at most 1024"),
    "longest URI": good(job(inputs=uris(1, 4096))),
    "URI too long": bad(job(inputs=uris(1, 4097)), "spec.inputs[0]: may not be more than 4096"),
    "URI too long once filled": late(job(inputs=["{rank:020}" * 300]), "placeholders filled in"),
    "longest function": good(job(function="é" * 256)),
    "function too long": bad(job(function="f" * 257), "spec.function: may not be more than 256"),
    "most variables": good(job(env=variables(256))),
    "too many variables": bad(job(env=variables(257)), "spec.env: must have at most 256"),
    "longest value": good(job(env=variables(1, 32000))),
    "value too long": bad(job(env=variables(1, 32001)), "spec.env[0].value: may not be more"),
    "deadline too far": bad(job(activeDeadlineSeconds=2**31), "spec.activeDeadlineSeconds: must"),
    "annotations too large": bad(
        named(name="a", annotations={"a": "x" * (256 << 10)}), "metadata.annotations: may not be"
    ),
    "spec too large": late(job(env=variables(32, 32000)), "at most 1000000 can be sent"),
    "largest file": good(PLAIN.ljust(1 << 20, "\n")),
    "file too large": late(PLAIN.ljust((1 << 20) + 1, "\n"), "1048576 bytes"),
    "nested too deeply": late(
        PLAIN + "  podTemplate: {spec: {a: " + "[" * 200 + "]" * 200 + "}}", "nested too deeply"
    ),
    "aliases that multiply": bad(
        PLAIN
        + "a0: &a0 x\n"
        + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
        "expands to too many values",
        "excessive aliasing",
    ),
}

NOTE = '  env: [{name: A, value: "é 温度 😀"}]\n'
FILES = {
    "byte-order mark": good(codecs.BOM_UTF8 + PLAIN.encode()),
    "CRLF": good((PLAIN + "  report: >-\n    r.json\n").replace("\n", "\r\n")),
    "mark, separator, CRLF": good(("\ufeff---\n" + PLAIN).replace("\n", "\r\n")),
    "UTF-16 from PowerShell": good(("\ufeff" + PLAIN + NOTE).encode("utf-16-le")),
    "UTF-16, big-endian": good(("\ufeff" + PLAIN + NOTE).encode("utf-16-be")),
    "Latin-1 comment": good(("# données\n" + PLAIN).encode("latin-1")),
    "no last line break": good(PLAIN.rstrip()),
    "comments and blanks": good("# a: b\n\n" + PLAIN.replace("\n", " \t# it's {\n  \n")),
    "end marker": good(PLAIN + "...\n"),
    "several documents": good(
        f"---\n{CONFIG_MAP}--- # next\n{PLAIN}---\n# nothing\n---\n{job(name='two')}\n---\n", jobs=2
    ),
    "fault in a later document": bad(
        f"{CONFIG_MAP}---\n{PLAIN}  device: gpu\n", "line 12: spec.device: unsupported", "device"
    ),
    "JSON with tabs": good(json.dumps(manifest(module="m.so", env={"A": "😀"}), indent="\t")),
    "JSON with a mark": good("\ufeff" + job()),
    "JSON objects in a row": good(job() + job(name="two"), jobs=2),
    "list": good(f'{{"apiVersion": "v1", "kind": "List", "items": [{job()}, {job(name="b")}]}}', 2),
    "fault in a list": bad(
        f'{{"apiVersion": "v1", "kind": "List", "items": [{job(ranks=0)}]}}',
        "items[0].spec.ranks: must be at least 1",
        "spec.ranks",
    ),
    "anchors and merges": good(
        HEAD + "spec:\n  <<: {ranks: &n 4, module: m.so}\n  ranksPerPod: *n"
    ),
    "unquoted URI in a block": good(PLAIN + "  inputs:\n  - s3://b/{rank}.npy\n"),
    "unquoted URI in brackets": bad(
        PLAIN + "  inputs: [s3://b/{rank}.npy]\n", "quote any URI that has a brace", "error parsing"
    ),
    "unquoted brace first": bad(PLAIN + "  inputs:\n  - {rank}.npy\n", "line 9", "error parsing"),
    "bare yes": bad(PLAIN + "  function: yes\n", "spec.function: must be a string, not a boolean"),
    "bare off": good(PLAIN + "  suspend: off\n"),
    "tab indent": bad(PLAIN + "\tdevice: cpu\n", "line 8", "error parsing"),
    "too much indent": bad(PLAIN + "   device: cpu\n", "check the indentation", "error parsing"),
    "open quote": bad(PLAIN + f'  report: "http://h/r?{SECRET}\n', "still open", "error parsing"),
    "Windows path": bad(PLAIN + '  report: "C:\\data\\r"\n', "unknown escape", "error parsing"),
    "unknown alias": bad(PLAIN + "  ranksPerPod: *n\n", "line 8", "unknown anchor"),
    "directive": bad("%YAML 1.1\n---\n" + PLAIN, "line 1: a line cannot begin", "error parsing"),
    "% as a comment": bad(PLAIN + "% note\n  device: cuda\n", "line 8: a line cannot", "error"),
    "DEL": bad(PLAIN + "  function: a\x7f\n", "line 8: hidden character U+007F", "control char"),
    "C1 control": bad(PLAIN + "# \x92\n", "line 8: hidden character U+0092", "control char"),
    "line separator": late(PLAIN + "# a\u2028  device: cuda\n", "hidden character U+2028"),
    "the same in JSON": good(job(function="@").replace("@", "\x7f\x92\u2028")),
    "no-break spaces": bad(PLAIN + "\xa0\xa0device: cpu\n", r'"\xa0\xa0device": unknown', "device"),
    "line break in a key": bad(job(**{"a\nb": 1}), r'spec."a\nb": unknown field', "unknown field"),
    "cut JSON": bad(job()[:-5], "line ", "error parsing"),
    "key twice": late(PLAIN + "  ranks: 2\n", 'line 8: duplicate key "ranks"'),
    "no separator": late(PLAIN + PLAIN, 'line 8: duplicate key "apiVersion"'),
    "empty": bad("", "holds no RankJob", "no objects"),
    "another kind": late(CONFIG_MAP, "holds no RankJob"),
    "not an object": bad("hello\n", "must be an object", "error"),
    "not text": bad(b"\x93NUMPY\x01\x00", "is this a text file?", "error"),
}

EXAMPLES = {
    str(path.relative_to(ROOT)): good(path.read_text())
    for path in sorted(ROOT.glob("manifests/examples/**/*.yaml"))
} | {
    "docs/reference/job.md": good(
        re.search(r"```yaml\n(.*?)```", (ROOT / "docs/reference/job.md").read_text(), re.S)[1]
    )
}

TABLE = [
    pytest.param(case, id=name)
    for part in (
        FIELDS,
        PLACEMENT,
        PROGRAMS,
        MESHES,
        ITEMS,
        MISSPELLINGS,
        URIS,
        METADATA,
        LIMITS,
        FILES,
        EXAMPLES,
    )
    for name, case in part.items()
]


@pytest.mark.parametrize("case", TABLE)
def test_verdict(api, save, validate, case):
    path = save(case.content)
    ours = validate(path)
    columns = '--output=jsonpath={.kind} {.spec.ranks}{"\\n"}'
    theirs = api.kubectl("create", "--dry-run=server", columns, "--filename", path, check=False)

    assert (theirs.returncode == 0) == (case.server_refusal is None), theirs.stderr
    assert (case.server_refusal or "") in theirs.stderr
    assert SECRET not in ours.stderr + theirs.stderr
    if case.refusal:
        assert (ours.returncode, ours.stdout) == (2, "")
        (message,) = ours.stderr.splitlines()
        assert str(path) in message
        assert case.refusal in message
    else:
        assert (ours.returncode, ours.stderr) == (0, "")
        ranks = re.findall(r"is valid: (\d+) rank", ours.stdout)
        assert ranks == re.findall(r"RankJob (\d+)", theirs.stdout)
        assert len(ranks) == case.jobs


@pytest.mark.parametrize("path", ["spec", "status", "status.failure"])
def test_both_know_the_same_fields(api, save, validate, path):
    crd = yaml.safe_load(api.kubectl("get", "crd/rankjobs.rankrun.dev", "--output=yaml").stdout)
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    place = document = manifest(module="m.so")
    for name in path.split("."):
        schema, place = schema["properties"][name], place.setdefault(name, {})
    place["zzzzzzzz"] = 1
    _, choices = validate(save(json.dumps(document))).stderr.split("the choices are ")
    assert set(choices.strip().split(", ")) == set(schema["properties"])


def test_a_manifest_can_come_through_a_pipe(validate):
    assert validate("-", input=PLAIN).stdout == "job is valid: 4 ranks in 4 pods\n"


def test_a_relative_path_starts_at_the_manifest(save, validate, tmp_path):
    done = validate(save(job(inputs=[f"{tmp_path}/x"], outputs=["x"])))
    assert done.returncode == 2
    assert "is both the output of rank 0 and the input of rank 0" in done.stderr
