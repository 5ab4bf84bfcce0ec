"""What the API server and kubectl make of a job that exists."""

import itertools
import json
import re

import pytest
import yaml

from support import ROOT
from support.apiserver import CRD, JOBS, POOL_CRD, table_rows
from support.jobs import manifest, run_job

DEFAULT_JOBS = JOBS.format(namespace="default")
SCHEMA = yaml.safe_load(CRD.read_text())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
SPEC_FIELDS = list(SCHEMA["properties"]["spec"]["properties"])
MUTABLE = ["suspend", "startDeadlineSeconds", "activeDeadlineSeconds", "ttlSecondsAfterFinished"]

# Two values of each field, neither of them its default.
VALUES = {
    "module": ("http://h/a.so?sesame", "http://h/b.so?sesame"),
    "moduleSha256": ("a" * 64, "b" * 64),
    "runtime": ("tvm", "xla"),
    "command": (["a", "sesame"], ["b"]),
    "files": ([{"uri": "http://h/a?sesame"}], [{"uri": "b"}]),
    "requirements": (["a"], "http://h/r.txt?sesame"),
    "iree": ({"driver": "local-sync"}, {"parameters": [{"uri": "http://h/a?sesame"}]}),
    "benchmark": ({}, {"repeat": 2}),
    "function": ("a", "b"),
    "ranks": (2, 3),
    "ranksPerPod": (2, 3),
    "device": ("cuda", None),
    "gpu": ({"resource": "a/b"}, {"claimTemplate": "a"}),
    "inputs": (["a"], ["b"]),
    "outputs": (["a"], ["b"]),
    "mesh": ({"axes": ["a"], "shape": [1]}, {"axes": ["b"], "shape": [1]}),
    "arguments": ([{"uri": "http://h/a?sesame"}], [{"int": 1}]),
    "results": ([{"uri": "http://h/a?sesame"}], [{}]),
    "report": ("a", "b"),
    "env": ([{"name": "A", "value": "sesame"}], [{"name": "A", "value": "b"}]),
    "backoffLimit": (1, 2),
    "stallTimeoutSeconds": (1, 2),
    "checkpoint": ({"uri": "a/"}, {"uri": "b/"}),
    "spares": (1, 2),
    "startDeadlineSeconds": (1, 2),
    "activeDeadlineSeconds": (1, 2),
    "ttlSecondsAfterFinished": (1, 2),
    "scheduling": ({"scheduler": "volcano"}, {"placementTimeoutSeconds": 0}),
    "items": ({"count": 1}, {"count": 2}),
    "opaqueDtype": ("float8_e5m2", "uint8"),
    "expect": ({"outputs": ["sesame"]}, {"outputs": ["b"]}),
    "pool": ("a", "b"),
    "client": ("a" * 64, "b" * 64),
    "holds": ("a", "b"),
    "suspend": (True, None),
    "podTemplate": [{"spec": {"containers": [{"name": name}]}} for name in "ab"],
}
MESH = {"axes": ["a"], "shape": [2]}
names = (f"job-{number}" for number in itertools.count())


@pytest.fixture
def create(api):
    """Creates a job, and returns its path on the server."""

    def post(**spec):
        job = manifest(next(names), **{"module": "m.so"} | spec)
        code, answer = api.request("POST", DEFAULT_JOBS, job)
        assert code == 201, answer
        return f"{DEFAULT_JOBS}/{answer['metadata']['name']}"

    return post


@pytest.fixture
def failed_job(api, create, tmp_path):
    """The name of a job that has the status of a real failure."""
    status = run_job(tmp_path, module="absent.so").status
    path = create(ranks=4, function="step")
    code, answer = api.request("PATCH", f"{path}/status?fieldValidation=Strict", {"status": status})
    assert (code, answer["status"]) == (200, status)
    return answer["metadata"]["name"]


def test_a_pools_fields_are_held_to_the_rules_of_a_jobs():
    def rules(schema):
        if not isinstance(schema, dict):
            return schema
        return {key: rules(value) for key, value in schema.items() if key != "description"}

    pool = yaml.safe_load(POOL_CRD.read_text())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    own, jobs = (rules(each["properties"]["spec"]["properties"]) for each in (pool, SCHEMA))
    assert own.keys() - jobs.keys() == {"preload", "idleTimeoutSeconds"}
    assert all(own[field] == jobs[field] for field in own.keys() & jobs.keys())


def test_defaults(api, create):
    assert api.request("GET", create(backoffLimit=None))[1]["spec"] == {
        "module": "m.so",
        "function": "main",
        "ranks": 1,
        "ranksPerPod": 1,
        "device": "cpu",
        "backoffLimit": 3,
        "startDeadlineSeconds": 1800,
        "suspend": False,
    }


@pytest.mark.parametrize("field", SPEC_FIELDS)
def test_only_suspend_deadlines_and_ttl_can_change(api, create, field):
    first, second = VALUES[field]
    changes = [(first, second)] + (
        [] if field in ("module", "command", "client", "holds") else [(None, first), (first, None)]
    )
    for before, after in changes:
        module = dict.fromkeys(["command", "client", "holds"]) | {"iree": "m.vmfb"}
        needs = {"client": {"pool": "dev"}, "gpu": {"device": "cuda"}}.get(field, {})
        path = create(**{"module": module.get(field, "m.so"), **needs, field: before})
        assert api.request("PATCH", path, {"metadata": {"labels": {"a": "b"}}})[0] == 200
        code, answer = api.request("PATCH", path, {"spec": {field: after}})
        if field in MUTABLE:
            assert (code, answer["metadata"]["generation"]) == (200, 2)
        else:
            assert code == 422
            path = "spec" if field == "requirements" else f"spec.{field}"  # No rule can name it.
            assert re.search(rf"{path}: .*is immutable", answer["message"])
            assert "sesame" not in json.dumps(answer)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"mesh": MESH | {"ranks": [0, 1]}}, {"mesh": MESH | {"ranks": [1, 0]}}),
        ({"items": {"names": ["a", "b"]}}, {"items": {"names": ["b", "a"]}}),
        ({"expect": {"outputs": ["{rank}"]}}, {"expect": {"atol": 1}}),
        ({"arguments": [{"json": {"a": 1}}]}, {"arguments": [{"json": {"a": 2}}]}),
    ],
)
def test_what_lies_within_a_field_is_immutable_too(api, create, before, after):
    code, answer = api.request("PATCH", create(module="m.py", ranks=2, **before), {"spec": after})
    assert (code, "is immutable" in answer["message"]) == (422, True)


def test_the_rules_can_afford_the_most_names(api, create):
    path = create(items={"names": [str(index).ljust(90, "x") for index in range(10_000)]})
    assert api.request("PATCH", path, {"spec": {"suspend": True}})[0] == 200


def test_the_rules_can_afford_the_largest_mesh(api, create):
    axes = [f"axis-{index}".ljust(63, "x") for index in range(16)]
    mesh = {"axes": axes, "shape": [2] * 14 + [1] * 2, "ranks": list(range(16384))}
    tensors = [{"uri": f"{i}", "shard": [{"axis": 0, "over": axes}]} for i in range(512)]
    path = create(
        ranks=16384, ranksPerPod=4, mesh=mesh, arguments=tensors[:256], results=tensors[256:]
    )
    assert api.request("PATCH", path, {"spec": {"suspend": True}})[0] == 200


def test_the_rules_can_afford_to_update_the_largest_job(api, create):
    lists = {key: [f"{key}{rank}".ljust(400, "x") for rank in range(1024)] for key in "io"}
    env = {f"V{index}".ljust(256, "x"): "x" * 200 for index in range(256)}
    path = create(ranks=1024, inputs=lists["i"], outputs=lists["o"], env=env)
    assert api.request("PATCH", path, {"spec": {"suspend": True}})[0] == 200
    assert api.request("PATCH", f"{path}/status", {"status": {"phase": "Suspended"}})[0] == 200


def test_applying_again_changes_nothing(api, save):
    template = {"spec": {"containers": [{"name": "worker", "resources": {"limits": {"cpu": 0.5}}}]}}
    path = save(json.dumps(manifest("again", module="m.so", env={"A": ""}, podTemplate=template)))
    assert "created" in api.kubectl("apply", "--filename", path).stdout
    assert "unchanged" in api.kubectl("apply", "--filename", path).stdout
    api.kubectl("apply", "--server-side", "--filename", path)


def test_status_is_written_only_through_its_subresource(api, create):
    code, answer = api.request("PATCH", create(), {"status": {"phase": "Succeeded"}})
    assert (code, answer.get("status")) == (200, None)


def test_kubectl_get_shows_and_selects_a_failure(api, failed_job):
    selected = api.kubectl("get", "rj", "--output=wide", "--field-selector=status.phase=Failed")
    jobs = {row["NAME"]: row for row in table_rows(selected.stdout)}
    assert {job["PHASE"] for job in jobs.values()} == {"Failed"}
    shown = jobs[failed_job]
    assert re.fullmatch(r"\d+[sm].*", shown.pop("AGE"))
    assert float(shown.pop("SECONDS")) > 0
    assert "absent.so" in shown.pop("MESSAGE")
    assert shown == {
        "NAME": failed_job,
        "PHASE": "Failed",
        "RANKS": "4",
        "DEVICE": "cpu",
        "ATTEMPT": "1",
        "READY": "Finished",
        "FAILURE": "BadModule",
        "FUNCTION": "step",
    }
    api.kubectl("wait", "--for=condition=Finished", f"rankjob/{failed_job}", "--timeout=0")


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_an_exported_job_is_a_manifest(api, save, validate, failed_job, form):
    export = ["get", "rankjobs", f"--output={form}", "--show-managed-fields"]
    for selection in failed_job, f"--field-selector=metadata.name={failed_job}":  # One, or a List.
        done = validate(save(api.kubectl(*export, selection).stdout))
        assert done.stdout == f"{failed_job} is valid: 4 ranks in 4 pods\n", done.stderr


@pytest.mark.parametrize(
    "path",
    ["spec", "spec.env", "spec.podTemplate", "status", "status.conditions", "status.failure"],
)
def test_kubectl_explain_describes_every_field(api, path):
    schema = SCHEMA
    for name in path.split("."):
        schema = schema["properties"][name]
    shown = " ".join(api.kubectl("explain", f"rankjob.{path}").stdout.split())
    for name, field in schema.get("items", schema)["properties"].items():
        assert re.search(rf" {name} <\S+>.{{0,90}} {re.escape(field['description'])}", shown)


def test_the_manual_has_every_field():
    manual = (ROOT / "docs/reference/job.md").read_text()
    fields = [*SPEC_FIELDS, *SCHEMA["properties"]["status"]["properties"]]
    assert [field for field in fields if f"`{field}`" not in manual] == []
