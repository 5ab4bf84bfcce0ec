"""Folders as inputs, outputs and files, on a volume and on S3."""

import json
import os
import subprocess

import numpy as np
import pytest

from support.http_server import answer
from support.jobs import run_job, write_shard
from support.python_jobs import returned_by, run_source

REPORT = "out/job.report.json"


def shell(store, script, **spec):
    store.path.mkdir(exist_ok=True)
    spec.setdefault("outputs", [store.uri("out/")])
    return run_job(store.path, command=["sh", "-ec", script], environ=store.environ, **spec)


def write(store, script, **spec):
    return shell(store, f'cd "$RANKRUN_OUTPUT"; {script}', **spec)


def contents(store):
    names = {name for name in store.names() if name.startswith("out/")} - {
        REPORT,
        f"{REPORT}.failure",
    }
    return {name.removeprefix("out/"): store.get(name).decode().strip() for name in names}


def test_a_folder_goes_through_whole_and_is_listed(store):
    files = {f"d{n % 3}/f {n}%é?.txt": f"text {n}" for n in range(60)} | {
        ".dot": "",
        "a/b/c": "deep",
    }
    files["large"] = "x" * (9 << 20)
    for name, text in files.items():
        store.put(f"in/{name}", text.encode())
    script = 'cp -r "$RANKRUN_INPUT"/. "$RANKRUN_OUTPUT"'
    shell(store, script, inputs=[store.uri("in/")], ranks=3, ranksPerPod=2).succeeded()
    assert contents(store) == files
    listed = json.loads(store.get(REPORT))["outputs"]
    assert {(each["uri"], each["size"], each["rank"]) for each in listed} == {
        (store.uri(f"out/{name}"), len(text), 0) for name, text in files.items()
    }


def test_a_folder_gathers_all_ranks_files_or_is_each_ranks_own(store):
    write(store, "echo $RANK >own$RANK; echo same >both", ranks=2).succeeded()
    assert contents(store) == {"own0": "0", "own1": "1", "both": "same"}
    write(store, "echo $RANK >x", ranks=2, outputs=[store.uri("each/{rank}/")]).succeeded()
    assert [store.get(f"each/{rank}/x") for rank in range(2)] == [b"0\n", b"1\n"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo $RANK >a", "ranks 0 and 1 wrote different contents to"),
        ("if [ $RANK = 0 ]; then touch a; else mkdir a; touch a/b; fi", "is a file on rank 0"),
        ("touch job.report.json", "keeps for the report"),
        ("touch 'a\tb'", "control character"),
        ("mkdir empty", "no rank wrote a file"),
    ],
)
def test_files_that_make_no_whole_change_nothing(store, script, cause):
    write(store, "echo old >a").succeeded()
    failure = write(store, script, ranks=2, backoffLimit=3).failure
    assert (failure["reason"], cause in failure["message"]) == ("BadModule", True), failure
    assert contents(store) == {"a": "old"}
    assert REPORT in store.names()


def test_publishing_removes_only_what_rankrun_wrote(store):
    write(store, "mkdir gone; for f in gone/a edited kept; do echo 1 >$f; done").succeeded()
    store.put("out/edited", b"2\n")
    store.put("out/mine", b"2\n")
    write(store, "echo 3 >kept").succeeded()
    assert contents(store) == {"edited": "2", "mine": "2", "kept": "3"}
    assert not (store.path / "out/gone").exists()


def test_a_report_cannot_have_files_elsewhere_removed(folder):
    report = folder.uri("report.json")
    write(folder, "echo 1 >a", outputs=[folder.uri("first/")], report=report).succeeded()
    listed = json.loads(folder.get("report.json"))
    (folder.path / "out").mkdir()
    (folder.path / "out/link").symlink_to(folder.path / "first")
    for name in "out/../first/a", "out/link/a":
        listed["outputs"].append(listed["outputs"][0] | {"uri": f"{folder.path}/{name}"})
    folder.put("report.json", json.dumps(listed).encode())
    write(folder, "echo 1 >b", report=report).succeeded()
    assert folder.get("first/a") == b"1\n"


def test_a_job_that_fails_while_publishing_leaves_no_stale_file_for_good(remote):
    write(remote, "echo 1 >old").succeeded()
    many = "for n in $(seq 10 40); do echo $n >f$n; done"
    remote.relay.inject("PUT .*/out/f40", answer(403))
    assert write(remote, many).failure["reason"] == "AccessDenied"
    assert REPORT not in remote.names()
    for claim in [name for name in remote.names() if "/.rankrun." in name]:  # It would last 20 s.
        remote.client.delete(remote.uri(claim))
    write(remote, "echo 2 >new").succeeded()
    assert contents(remote) == {"new": "2"}


@pytest.mark.parametrize("status", [412, 501])
def test_a_file_that_cannot_be_made_in_one_request_is_staged(remote, status):
    remote.relay.inject("PUT .*/out/f40", answer(status))
    write(remote, "for n in $(seq 10 40); do echo $n >f$n; done").succeeded()
    assert contents(remote) == {f"f{n}": str(n) for n in range(10, 41)}


def test_an_output_holds_only_its_last_attempts_files(tmp_path):
    script = "touch model/from$RANKRUN_ATTEMPT; [ $RANKRUN_ATTEMPT = 2 ]"
    run_job(tmp_path, command=["sh", "-c", script], outputs=["model/"], backoffLimit=1).succeeded()
    assert set(os.listdir(tmp_path / "model")) == {"from2", "job.report.json"}


@pytest.mark.parametrize("spec", [{}, {"files": [{"uri": "./"}]}, {"ranksPerPod": 2}])
def test_a_relative_folder_appears_in_the_working_folder_and_is_staged(tmp_path, spec):
    (tmp_path / "runs/model").mkdir(parents=True)
    (tmp_path / "runs/model/weights").write_text("old")
    (tmp_path / "runs/note").write_text("new")
    script = (
        '[ runs/model -ef "$RANKRUN_OUTPUT" ]; [ $RANK = 0 ] || cp runs/note runs/model/weights'
    )
    (tmp_path / "train.sh").write_text(f"{script}; exit $1")
    spec = {"outputs": ["runs/model/"], "ranks": 2} | spec
    assert run_job(tmp_path, command=["sh", "-e", "train.sh", "3"], **spec).failure["exitCode"] == 3
    assert (tmp_path / "runs/model/weights").read_text() == "old"
    done = run_job(tmp_path, command=["sh", "-e", "train.sh", "0"], **spec).succeeded()
    assert (tmp_path / "runs/model/weights").read_text() == "new"
    assert "working folder" not in done.stderr


@pytest.mark.parametrize(
    "spec",
    [
        {"files": [{"uri": "state"}]},
        {"outputs": ["out/{rank}/"]},
        {"files": [{"uri": "state"}], "outputs": ["out/0/"]},
    ],
)
def test_files_that_would_be_lost_are_named(tmp_path, spec):
    (tmp_path / "state").touch()
    script = "mkdir -p out __pycache__; touch out/index __pycache__/a .hidden new; mv new state"
    script += "; touch out/0/a" * ("outputs" in spec)
    done = run_job(tmp_path, command=["sh", "-c", script], **spec).succeeded()
    assert "2 files into its working folder, which goes with it: out/index, state." in done.stderr


def test_a_folder_that_has_moved_still_loses_its_stale_files(tmp_path):
    (tmp_path / "then").mkdir()
    run_job(tmp_path / "then", command=["touch", "m/a", "m/b"], outputs=["m/"]).succeeded()
    (tmp_path / "then").rename(tmp_path / "now")
    done = run_job(tmp_path / "now", command=["touch", "m/a"], outputs=["m/"]).succeeded()
    assert set(os.listdir(tmp_path / "now/m")) == {"a", "job.report.json"}
    assert "removing 1 file that the last job wrote" in done.stderr


@pytest.mark.parametrize(("there", "script"), [("x", "mkdir x; touch x/y"), ("x/y", "touch x")])
def test_what_is_in_a_files_way_is_named(folder, there, script):
    folder.put(f"out/{there}", b"")
    assert "is in its way" in write(folder, script).failure["message"]


def test_the_repositorys_gitignore_counts_unless_it_ignores_the_folder(folder):
    for name in ".git/HEAD", "src/.env", "src/a", "data/.env":
        folder.put(name, b"")
    folder.put(".gitignore", b".env\ndata/\n")
    files = [{"uri": "src/"}, {"uri": "data/"}]
    shell(folder, 'cp -r src data "$RANKRUN_OUTPUT"', files=files).succeeded()
    assert contents(folder).keys() == {"src/a", "data/.env"}


def test_one_file_without_a_rank_is_rank_0s(store):
    done = shell(store, 'echo $RANK >"$RANKRUN_OUTPUT"', ranks=3, outputs=[store.uri("out/one")])
    assert "only rank 0's $RANKRUN_OUTPUT is kept" in done.succeeded().stderr
    assert contents(store) == {"one": "0"}


def test_a_functions_one_file_is_rank_0s(tmp_path):
    source = "import rankrun\ndef main(): return None if rankrun.rank() else [7]"
    run_source(tmp_path, source, ranks=2, outputs=["one.json"]).succeeded()
    assert (tmp_path / "one.json").read_text() == "[7]\n"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"inputs": ["out/base"]}, "out/base is read, but lies in the output folder"),
        ({"inputs": ["link/base"]}, "out/base is read, but lies in the output folder"),
        ({"files": [{"uri": "out/src/"}]}, "out/src is read, but lies in the output folder"),
        ({"inputs": ["./"]}, "out is written, but lies in the input folder"),
        ({"ranks": 2, "outputs": ["out/", "out/b/"]}, "out/b is an output of its own"),
        ({"ranks": 2, "outputs": ["out/", "b"]}, "must all be folders"),
        ({"report": "r/"}, "must name a file"),
    ],
)
def test_a_folder_that_holds_the_jobs_other_files_is_refused(tmp_path, spec, cause):
    (tmp_path / "link").symlink_to("out")
    done = run_job(tmp_path, command=["true"], **{"outputs": ["out/"]} | spec)
    assert (done.code, cause in done.stderr) == (2, True), done.stderr


def test_nothing_is_written_through_a_link_in_the_folder(folder):
    folder.put("precious", b"mine")
    (folder.path / "out").mkdir()
    (folder.path / "out/a").symlink_to("../precious")
    assert "a symbolic link there leads to" in write(folder, "echo 1 >a").failure["message"]
    assert folder.get("precious") == b"mine"


def test_a_missing_folder_is_bad_input(store):
    failure = write(store, "touch a", inputs=[store.uri("absent/")]).failure
    assert (failure["reason"], store.uri("absent/") in failure["message"]) == ("BadInput", True)


IGNORES = {
    ".gitignore": "\ufeff# note\r\n*.log\r\n!keep.log\r\n/top\nbuild/\n"
    "docs/**/*.tmp\n\\#x\nsp  \nall/**\n"
    "!all/in\n!build/back\n[ab]?.o\n",
    "sub/.gitignore": "!a.log\n/here\n",
}
CODE = """a.py a.log keep.log top sub/top build/x build/back sub/build sub/a.log sub/b.log sub/here
here docs/a.tmp docs/b/c/a.tmp a.tmp #x sp all/in all/out all/d/e a1.o c1.o .env sub/.x.log"""


def test_a_folder_of_code_leaves_out_what_git_does(store, tmp_path):
    tree = tmp_path / "tree"
    for name, text in (dict.fromkeys(CODE.split(), "") | IGNORES).items():
        store.put(f"src/{name}", text.encode())
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(text.encode())
    store.put("src/.git/config", b"")
    git = "git init -q && git -c core.excludesFile= ls-files --others --exclude-standard"
    expected = subprocess.check_output(git, shell=True, cwd=tree, text=True).split()
    assert 5 < len(expected) < 20
    shell(store, 'cp -r src/. "$RANKRUN_OUTPUT"', files=[{"uri": store.uri("src/")}]).succeeded()
    assert sorted(contents(store)) == sorted(expected)


def test_a_function_gets_what_is_no_tensor_file_as_a_path(store, tmp_path):
    write_shard(tmp_path / "records", np.arange(3))
    store.put("in/a.txt", b"words")
    store.put("in/empty", b"")
    store.put("in/records.bin", (tmp_path / "records").read_bytes())
    source = """
        import os, pathlib
        def main(x):
            if not isinstance(x, pathlib.Path):
                return x
            return sorted(os.listdir(x)) if x.is_dir() else [x.name, x.read_text()]
    """
    inputs = [store.uri(f"in/{name}") for name in ("a.txt", "empty", "records.bin", "")]
    assert returned_by(tmp_path, source, ranks=4, inputs=inputs, environ=store.environ) == [
        ["a.txt", "words"],
        ["empty", ""],
        [0, 1, 2],
        ["a.txt", "empty", "records.bin"],
    ]


def test_a_function_finds_its_folders_for_each_item(store, tmp_path):
    source = """
        import os
        def main():
            global left_open
            for name in os.listdir(os.environ["RANKRUN_INPUT"]):
                left_open = open(f"{os.environ['RANKRUN_OUTPUT']}/{name}{os.environ['RANK']}", "w")
                left_open.write(os.environ["RANKRUN_ITEM"])
    """
    spec = {"inputs": [store.uri("in/{item}/")], "outputs": [store.uri("out/{item}/")], "ranks": 4}
    spec |= {"items": {"count": 3, "ranksEach": 2}, "environ": store.environ}
    for item in range(3):
        store.put(f"in/{item}/f", b"")
    run_source(tmp_path, source, **spec).succeeded()
    assert contents(store) == {f"{n}/f{rank}": str(n) for n in range(3) for rank in range(2)}
    run_source(tmp_path, source, **spec | {"ranks": 1, "items": {"count": 2}}).succeeded()
    assert contents(store).keys() == {"0/f0", "1/f0", "2/f0", "2/f1", "job.report.json.files"}
    run_source(tmp_path, source, **spec | {"ranks": 1, "items": {"count": 3}}).succeeded()
    assert contents(store).keys() == {"0/f0", "1/f0", "2/f0"}
