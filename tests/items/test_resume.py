"""Jobs that skip what earlier ones have finished."""

import json
import os
import signal
import subprocess

import pytest

from support.jobs import RANKRUN, run_job, write_manifest
from support.waiting import wait_until

UPPER = "def main(path, *_): note('calls'); return path.read_bytes().upper()"
ALL = ["a", "b", "c"]


@pytest.fixture
def calls(tmp_path):
    """The items that the function was called for since the last time."""

    def take():
        file = tmp_path / "calls"
        file.touch()
        names = sorted(file.read_text().split())
        file.unlink()
        return names

    return take


@pytest.fixture
def again(store, module, calls):
    """Has run a job without `resume`, and runs it with that and with these fields."""
    for name in ALL:
        store.put(f"in/{name}", name.encode())
    store.put("code/helper.txt", b"1")
    first = {"module": module(UPPER), "outputs": [store.uri("out/{item}")]}
    first |= {"files": [{"uri": store.uri("code/")}], "items": {"glob": store.uri("in/*")}}
    store.run(**first).succeeded()
    assert calls() == ALL

    def run(**spec):
        done = store.run(**first | {"items": first["items"] | {"resume": True}} | spec).succeeded()
        assert done.status["items"]["succeeded"] == done.status["items"]["total"]
        return calls()

    return run


def test_only_new_and_changed_items_are_done(again, store, module, entries):
    module(UPPER)  # Saved again, as it was.
    assert again(ranks=2, backoffLimit=5, activeDeadlineSeconds=500) == []
    store.put("in/0", b"new")
    store.put("in/b", b"x")
    store.put("out/c", b"D")
    assert again() == ["0", "b", "c"]
    assert [store.get(f"out/{name}") for name in "0abc"] == [b"NEW", b"A", b"X", b"C"]
    listed = [(each["index"], name, "resumed" in each) for name, each in entries(store).items()]
    assert listed == [(0, "0", False), (1, "a", True), (2, "b", False), (3, "c", False)]
    assert again() == []


def test_whatever_could_change_a_result_has_all_done_again(again, store, module, tmp_path):
    module(UPPER + "\nother = main")
    assert again() == ALL
    (tmp_path / "neighbour.py").write_text("")
    assert again() == ALL
    store.put("code/helper.txt", b"2")
    assert again() == ALL
    spec = {}
    for change in (
        {"function": "other"},
        {"arguments": [{"int": 1}]},
        {"env": {"A": "1"}},
        {"expect": {"outputs": [store.uri("right/{item}")]}},
        {"outputs": [store.uri("out/{item}.v2")]},
    ):
        for name in ALL:
            store.put(f"right/{name}", name.upper().encode())
        spec |= change
        assert (again(**spec), again(**spec)) == (ALL, []), change
    assert again(**spec, items={"glob": store.uri("in/*")}) == ALL


def test_a_commands_script_and_the_pythons_packages_count(tmp_path, calls):
    def run(script):
        (tmp_path / "step.sh").write_text(f"echo $RANKRUN_ITEM >>calls; {script}")
        spec = {"items": {"names": ALL, "resume": True, "maxFailed": 1}, "report": "report.json"}
        environ = {"PYTHONPATH": str(tmp_path / "site")}
        run_job(tmp_path, command=["sh", "step.sh"], environ=environ, **spec).succeeded()
        return calls()

    assert (run("true"), run("true")) == (ALL, [])
    (tmp_path / "site/new-1.dist-info").mkdir(parents=True)
    assert run("true") == ALL
    assert (run("[ $RANKRUN_ITEM != b ]"), run("[ $RANKRUN_ITEM != b ]")) == (ALL, ["b"])


def test_what_has_no_version_is_done_again(tmp_path, module, server, calls):
    server.objects["/in"] = b"text"
    spec = {"inputs": [f"{server.url}/in"], "outputs": ["out/{item}"]}
    for _ in range(2):
        run_job(
            tmp_path, module=module(UPPER), items={"names": ALL, "resume": True}, **spec
        ).succeeded()
        assert calls() == ALL


@pytest.mark.parametrize(
    "report", [b"", b"[1]", b'{"items": [{"name": "a", "outcome": "Succeeded"}]}']
)
def test_a_report_that_proves_nothing_skips_nothing(again, store, report):
    store.put("out/job.report.json", report)
    assert again() == ALL


def test_an_interrupted_job_is_resumed(tmp_path, module, calls):
    source = """
        def main():
            note("calls")
            wait_until(lambda: rankrun.item() != "c" or (HERE / "go").exists())
            return [rankrun.item()]
    """
    spec = {"module": module(source), "outputs": ["out/{item}.json"]}
    manifest = write_manifest(tmp_path, items={"names": ALL}, **spec)
    with subprocess.Popen([RANKRUN, "run", manifest]) as first:
        records = lambda: (tmp_path / "out").glob("*.items-*")  # noqa: E731
        wait_until(lambda: any('"name":"b"' in each.read_text() for each in records()))
        first.send_signal(signal.SIGINT)
    calls()
    (tmp_path / "go").touch()
    run_job(tmp_path, items={"names": ["c", "b", "a"], "resume": True}, **spec).succeeded()
    assert calls() == ["c"]
    report = json.loads((tmp_path / "out/job.report.json").read_text())
    assert [each["name"] for each in report["items"]] == ["c", "b", "a"]


@pytest.mark.parametrize(
    ("command", "file"),
    [
        (["python3", "-m", "work"], "work.py"),
        (["tool"], "bin/tool"),
        (["sh", "-c", "sh work.sh; :"], "work.sh"),
    ],
)
def test_a_command_is_run_again_when_its_code_changes(tmp_path, command, file):
    def resumes(code):
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / file).write_text(f"#!/bin/sh\n# {code}\n")
        (tmp_path / file).chmod(0o755)
        spec = {"items": {"count": 1, "resume": True}, "report": "report"}
        environ = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        run_job(tmp_path, command=command, environ=environ, **spec).succeeded()
        return "resumed" in (tmp_path / "report").read_text()

    assert [resumes(code) for code in "aab"] == [False, True, False]
