"""spec.requirements, against an index on loopback."""

import json
import os
import socket
import subprocess

import pytest

from support import ROOT
from support.index import Index, wheel
from support.jobs import run_job
from support.python_jobs import returned_by, run_source

PYTHON = os.environ["RANKRUN_PYTHON"]
VERSIONS = "import alpha, beta\ndef main(): return [alpha.VERSION, beta.VERSION]"


@pytest.fixture
def index(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    with Index() as running:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("PIP_INDEX_URL", running.url)
        running.add("alpha", "1.0", needs=["beta", "numpy", "torch"], script=True)
        running.add("beta", "1.0")
        yield running


def packages(folder):
    return json.loads((folder / "job.report.json").read_text())["packages"]


def test_packages_are_added_recorded_and_cached(tmp_path, index):
    index.add("torch", "99.0")
    index.add("alpha", "2.0", needs=["torch==99.0"])
    for _ in range(2):
        index.requests.clear()
        assert (
            returned_by(tmp_path, VERSIONS, ranks=2, requirements=["alpha"]) == [["1.0", "1.0"]] * 2
        )
        assert packages(tmp_path) == ["alpha==1.0", "beta==1.0"]
        assert not [path for path in index.requests if path.startswith(("/torch", "/numpy"))]
    assert index.requests == []
    assert subprocess.run([PYTHON, "-c", "import alpha"], capture_output=True).returncode == 1


def test_a_requirement_can_replace_a_package_that_is_there(tmp_path, index):
    index.add("torch", "99.0")
    source = "import torch\ndef main(): return torch.VERSION"
    assert returned_by(tmp_path, source, requirements=["torch>50", "sympy"]) == ["99.0"]
    assert [each.partition("==")[0] for each in packages(tmp_path)] == ["sympy", "torch"]


def test_a_command_finds_the_packages_by_any_way_to_python(tmp_path, index):
    script = f"alpha; python -c 'import beta, numpy, rankrun'; {PYTHON} -c 'import beta'"
    done = run_job(tmp_path, command=["sh", "-ec", script], requirements=["alpha"]).succeeded()
    assert "[rank 0] 1.0" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_users_save_it(tmp_path, index, encoding):
    index.add("beta", "2.0")
    (tmp_path / "requirements.txt").write_text("alpha  # é\r\n\r\n-r more.txt\r\n", encoding)
    for version in "1.0", "2.0":
        (tmp_path / "more.txt").write_text(f"beta=={version}")
        assert returned_by(tmp_path, VERSIONS, requirements="requirements.txt") == [
            ["1.0", version]
        ]


def test_a_file_can_be_anywhere(tmp_path, index):
    index.pages["/r.txt"] = b"alpha"
    uri = index.url.replace("simple", "r.txt")
    assert returned_by(tmp_path, VERSIONS, requirements=uri) == [["1.0", "1.0"]]
    for missing in f"{uri}.gone", "gone.txt":
        failure = run_source(tmp_path, VERSIONS, requirements=missing).failure
        assert (failure["reason"], "gone" in failure["message"]) == ("BadInput", True), failure


def test_pips_file_of_settings_and_its_folders_of_wheels_count(tmp_path, index, monkeypatch):
    (tmp_path / "gamma-3-py3-none-any.whl").write_bytes(wheel("gamma", "3"))
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {index.url}\n")
    monkeypatch.delenv("PIP_INDEX_URL")
    env = {"PIP_CONFIG_FILE": tmp_path / "pip.conf", "PIP_FIND_LINKS": f"{tmp_path} /absent"}
    returned_by(tmp_path, "def main(): return 1", requirements=["beta", "gamma"], env=env)
    assert packages(tmp_path) == ["beta==1.0", "gamma==3"]


def test_a_name_that_does_not_resolve_fails_the_job_once(tmp_path, index):
    environ = {"PIP_INDEX_URL": index.url.replace("//", "//ada:hunter2@")}
    spec = {"requirements": ["alhpa"], "ranks": 3, "backoffLimit": 3}
    done = run_source(tmp_path, VERSIONS, environ=environ, **spec)
    assert (done.failure["reason"], done.status["attempt"]) == ("MissingRuntime", 1)
    assert "alhpa was not found" in done.failure["message"]
    assert index.requests == ["/simple/alhpa/"]
    assert "hunter2" not in done.stderr


def test_an_index_that_is_out_of_reach_is_worth_another_try(tmp_path, index):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"PIP_INDEX_URL": f"http://127.0.0.1:{closed.getsockname()[1]}", "UV_HTTP_RETRIES": 0}
        done = run_source(tmp_path, VERSIONS, requirements=["alpha"], env=env, backoffLimit=1)
    assert (done.failure["reason"], done.status["attempt"]) == ("StorageError", 2)


@pytest.mark.parametrize("minor", [10, 11])
def test_older_pythons_run_ranks(tmp_path, index, minor):
    source = """
        import sys, beta, numpy, rankrun
        def main():
            try:
                rankrun.all_reduce(1, "median")
            except rankrun.Error as error:
                ranks = rankrun.all_reduce(numpy.ones(1))
                return [sys.version_info.minor, ranks, str(error.reason)]
    """
    environ = {"RANKRUN_PYTHON": str(ROOT / f".deps/python-3{minor}/bin/python")}
    found = returned_by(tmp_path, source, ranks=2, requirements=["beta"], environ=environ)
    assert found == [[minor, [2.0], "FunctionError"]] * 2


@pytest.mark.parametrize(
    "lines", ["--find-links wheels\ngamma", "./${FOLDER}/gamma-1-py3-none-any.whl"]
)
def test_a_package_that_changes_and_keeps_its_version_is_noticed(tmp_path, index, lines):
    spec = {
        "items": {"count": 1, "resume": True},
        "outputs": ["{item}.json"],
        "env": {"FOLDER": "wheels"},
    }
    for project, value in ("a", 1), ("b", 2), ("b", 3):
        folder = tmp_path / project
        (folder / "wheels").mkdir(parents=True, exist_ok=True)
        (folder / "wheels/gamma-1-py3-none-any.whl").write_bytes(
            wheel("gamma", "1", more=f"X = {value}")
        )
        (folder / "r.txt").write_text(lines)
        run_source(
            folder, "import gamma\ndef main(): return gamma.X", requirements="r.txt", **spec
        ).succeeded()
        assert json.loads((folder / "0.json").read_text()) == value
