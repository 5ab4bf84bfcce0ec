"""Items that a glob names."""

import pytest

from support.jobs import run_job

UPPER = "def main(path): note('calls'); return path.read_bytes().upper()"


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("**/*.txt", ["a.txt", "d/b c%.txt", "d/e/é.txt"]),
        ("*.txt", ["a.txt"]),
        ("d/*/?.txt", ["e/é.txt"]),
        ("[a-c].*", ["a.md", "a.txt"]),
        ("d/**", ["b c%.txt", "e/é.txt"]),
        ("a.md", ["a.md"]),
    ],
)
def test_each_match_is_an_item_and_its_input(store, module, entries, glob, names):
    for name in "a.txt", "a.md", "d/b c%.txt", "d/e/é.txt", "._a.txt", ".git/x.txt":
        store.put(f"docs/{name}", name.rpartition(".")[2].encode())
    spec = {"items": {"glob": store.uri(f"docs/{glob}")}, "outputs": [store.uri("out/{item}.up")]}
    done = store.run(module=module(UPPER), ranks=2, **spec).succeeded()
    assert done.status["items"] == {"total": len(names), "succeeded": len(names), "failed": 0}
    assert list(entries(store)) == names
    assert store.names() >= {f"out/{name}.up" for name in names}
    assert all(
        store.get(f"out/{name}.up") == name.rpartition(".")[2].upper().encode() for name in names
    )
    assert not [name for name in store.names() if ".items-" in name or ".rankrun" in name]


@pytest.mark.parametrize("output", ["{item}.txt", "out/{item}", "{item}-{rank}.txt"])
def test_a_glob_never_matches_the_jobs_own_files(store, module, entries, output):
    store.put("docs/a.txt", b"a")
    spec = {"outputs": [store.uri(f"docs/{output}")]}
    for _ in range(2):
        store.run(
            module=module(UPPER),
            items={"glob": store.uri("docs/**/*.txt")},
            report=store.uri("docs/report.txt"),
            **spec,
        ).succeeded()
        assert list(entries(store, "docs/report.txt")) == ["a.txt"]


def test_no_match_is_an_error(store, module):
    store.put("docs/a.md", b"")
    done = store.run(module=module(UPPER), items={"glob": store.uri("docs/*.txt")}, backoffLimit=3)
    assert (done.failure["reason"], done.status["attempt"]) == ("BadInput", 1)
    assert "docs/*.txt matches no file" in done.failure["message"]


def test_every_page_of_a_listing_counts(remote, module):
    for number in range(1100):
        remote.client.put(remote.uri(f"docs/{number:04}.{'md' if number % 99 else 'txt'}"), b"")
    done = remote.run(
        module=module("def main(path): pass"), items={"glob": remote.uri("docs/*.txt")}
    )
    assert done.succeeded().status["items"]["succeeded"] == 12


def test_a_restart_keeps_the_list(tmp_path, module, noted):
    source = """
        def main(path):
            if note("calls") == 1 and rankrun.item() == "c.txt":
                (HERE / "a.txt").touch()
                supervisor = pathlib.Path(f"/proc/{os.getppid()}/stat").read_text().split()[3]
                os.kill(int(supervisor), signal.SIGKILL)
                time.sleep(60)
    """
    for name in "bcd":
        (tmp_path / f"{name}.txt").touch()
    spec = {"items": {"glob": "*.txt"}, "report": "report.json", "backoffLimit": 1}
    done = run_job(tmp_path, module=module(source), **spec).succeeded()
    assert (done.status["attempt"], set(noted("calls"))) == (2, {"b.txt", "c.txt", "d.txt"})


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"items": {"glob": "http://host/*"}}, "needs s3:// or a volume"),
        ({"items": {"glob": "s3://b*/a"}}, "bucket's name"),
        ({"items": {"glob": "*/"}}, "must name a file"),
        ({"items": {"glob": "*/../a"}}, "no part between slashes"),
        ({"items": {"glob": "{item}*"}}, "cannot use {item}"),
        ({"items": {"glob": "d/*"}, "outputs": ["d/{item}"]}, "is both the output"),
        ({"items": {"count": 1, "resume": True}}, "this job has none"),
    ],
)
def test_a_wrong_glob_is_refused(tmp_path, spec, cause):
    done = run_job(tmp_path, command=["true"], **spec)
    assert (done.code, cause in done.stderr) == (2, True), done.stderr


def test_a_users_file_that_is_named_like_an_output_is_not_dropped_in_silence(tmp_path):
    (tmp_path / "docs").mkdir()
    for name in "docs/a", "docs/orders.json", "config.json":
        (tmp_path / name).touch()
    spec = {
        "command": ["sh", "-c", 'cp config.json "$RANKRUN_OUTPUT"'],
        "items": {"glob": "docs/*"},
    }
    for _ in range(2):
        done = run_job(tmp_path, outputs=["docs/{item}.json"], report="r", **spec).succeeded()
        assert 'over 1 file named like the job\'s outputs, such as "orders.json"' in done.stderr
    run_job(tmp_path, outputs=["{item}.json"], files=[{"uri": "./"}], **spec).succeeded()
