"""Nothing that a job writes may be anything else that it, or rankrun, reads or writes."""

import os

import pytest

from support.jobs import rankrun, run_job, write_manifest

WRITE = ["sh", "-c", "echo result > $RANKRUN_OUTPUT"]


def link(folder, **targets):
    for name, target in targets.items():
        (folder / name).symlink_to(target)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("links", "spec", "roles"),
    [
        (
            {"out": "in"},
            {"inputs": ["in/0"], "outputs": ["out/0"]},
            "rank 0 and the input of rank 0",
        ),
        ({"a": "b", "b": "in/0"}, {"inputs": ["in/0"], "outputs": ["a"]}, "and the input"),
        ({"a": "in/0"}, {"inputs": ["a"], "outputs": ["in/0"]}, "and the input"),
        ({"a": "in/deep"}, {"inputs": ["in/0"], "outputs": ["a/../0"]}, "and the input"),
        ({"a": "in"}, {"files": [{"uri": "in/0"}], "outputs": ["a/0"]}, "and one of spec.files"),
        ({"a": "in"}, {"expect": {"outputs": ["in/0"]}, "outputs": ["a/0"]}, "the expected output"),
        ({"a": "in"}, {"inputs": ["in/0"], "report": "a/0"}, "the report and the input"),
        ({"a": "new"}, {"ranks": 2, "outputs": ["a/x", "new/x"]}, "and the output of rank 1"),
        ({}, {"command": ["in/0"], "outputs": ["in/0"]}, "and the command"),
        ({}, {"outputs": ["job.yaml"]}, "and the manifest"),
        (
            {},
            {"items": {"names": ["job.report.json.items-4"]}, "outputs": ["{item}"]},
            "and the record of items",
        ),
    ],
)
def test_an_alias_is_refused_and_nothing_is_touched(tmp_path, links, spec, roles):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/0").write_text("precious")
    link(tmp_path, **links)
    manifest = write_manifest(tmp_path, **{"command": WRITE} | spec)
    before = contents(tmp_path)
    done = rankrun("run", manifest)
    assert (done.returncode, roles in done.stderr) == (2, True), done.stderr
    assert contents(tmp_path) == before


def test_the_junit_file_is_no_input(tmp_path):
    (tmp_path / "in").write_text("precious")
    manifest = write_manifest(tmp_path, command=["true"], inputs=["in"])
    done = rankrun("run", manifest, "--junit", "in", cwd=tmp_path)
    assert "both the JUnit file and the input of rank 0" in done.stderr
    assert (tmp_path / "in").read_text() == "precious"


def test_the_last_of_many_items_is_checked(tmp_path):
    (tmp_path / "o").mkdir()
    link(tmp_path / "o", **{"99999": "7"})
    run = run_job(tmp_path, command=WRITE, items={"count": 100_000}, outputs=["o/{item}/x"])
    assert run.code == 2
    assert 'for item "7" and the output of rank 0 for item "99999"' in run.stderr


def test_so_is_a_late_item_on_s3(tmp_path):
    spec = {"outputs": ["s3://b/{item}"], "files": [{"uri": "s3://b/99999"}]}
    closed = {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}
    run = run_job(tmp_path, environ=closed, command=WRITE, items={"count": 100_000}, **spec)
    assert run.code == 2
    assert "s3://b/99999 is both" in run.stderr


@pytest.mark.parametrize("items", [None, {"count": 1}])
def test_a_worker_checks_for_itself(tmp_path, items):
    """A cluster has no `rankrun run` to do so. Here the link appears only after that has looked."""
    (tmp_path / "in").mkdir()
    (tmp_path / "in/0").write_text("precious")
    first = write_manifest(tmp_path, "first", command=["ln", "-s", "in", "out"]).read_text()
    name = "{item}" if items else "0"
    spec = {"items": items, "inputs": [f"in/{name}"], "outputs": [f"out/{name}"]}
    second = write_manifest(tmp_path, command=WRITE, **spec)
    second.write_text(f"{first}\n---\n{second.read_text()}")
    done = rankrun("run", second)
    assert (done.returncode, "InvalidSpec" in done.stderr) == (1, True), done.stderr
    assert "are one file" in done.stderr
    assert contents(tmp_path / "in") == {tmp_path / "in/0": b"precious"}


def test_links_that_lead_apart_and_hard_links_are_fine(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "in").write_text("precious")
    os.link(tmp_path / "in", tmp_path / "store/0")
    link(tmp_path, out="store")
    run_job(
        tmp_path, command=WRITE, ranks=2, inputs=["in", "in"], outputs=["out/{rank}"]
    ).succeeded()
    assert (tmp_path / "in").read_text() == "precious"
    assert (tmp_path / "store/0").read_text() == "result\n"
