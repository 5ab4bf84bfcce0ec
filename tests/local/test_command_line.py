"""The `rankrun` command's arguments, streams and exit codes."""

import json
import subprocess
from functools import partial

import numpy as np
import pytest

from support import ROOT, jobs
from support.jobs import PROBE, manifest, write_manifest

WHOAMI = {"module": PROBE, "function": "whoami", "outputs": ["{job}.npy"]}
rankrun = partial(jobs.rankrun, errors="strict", timeout=180)


@pytest.mark.parametrize("arguments", [[], ["walk"], ["run"], ["run", "--jason", "job.yaml"]])
def test_wrong_usage(arguments):
    done = rankrun(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--help" in done.stderr


@pytest.mark.parametrize("command", ["run", "validate"])
def test_a_manifest_that_cannot_be_used(tmp_path, command):
    misspelt = write_manifest(tmp_path, rnaks=2, **WHOAMI)
    for path, cause in [(tmp_path / "none.yaml", "No such file"), (misspelt, '"ranks"')]:
        done = rankrun(command, path)
        assert (done.returncode, done.stdout) == (2, "")
        assert str(path) in done.stderr
        assert cause in done.stderr


def test_relative_paths_start_at_the_manifest(tmp_path):
    (tmp_path / "a folder").mkdir()
    write_manifest(tmp_path / "a folder", **WHOAMI)
    done = rankrun("run", "a folder/job.yaml", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    assert np.load(tmp_path / "a folder/job.npy")[1] == 1


def test_several_jobs_and_a_generated_name_from_standard_input(tmp_path):
    generated = manifest(**WHOAMI) | {"metadata": {"generateName": "next-" + "x" * 60}}
    text = "\n---\n".join(json.dumps(job) for job in [manifest("first", **WHOAMI), generated])

    done = rankrun("run", "--json", "-", input=text, cwd=tmp_path)

    assert [json.loads(line)["phase"] for line in done.stdout.splitlines()] == ["Succeeded"] * 2
    assert (tmp_path / "first.npy").exists()
    assert len(list(tmp_path.glob(f"next-{'x' * 53}?????.npy"))) == 1


def test_dev_without_a_conda_says_what_to_install(tmp_path):
    for name in ("dev", ".dev"):
        subprocess.run(["cp", "-r", ROOT / name, tmp_path], check=True)
    (tmp_path / "bin").mkdir()
    for tool in ("bash", "cat", "dirname", "flock", "mkdir", "realpath", "sha256sum"):
        (tmp_path / "bin" / tool).symlink_to(f"/usr/bin/{tool}")

    done = subprocess.run(
        [tmp_path / "dev", "demo"], env={"PATH": tmp_path / "bin"}, capture_output=True, text=True
    )

    assert done.returncode == 1
    assert "micromamba, mamba or conda, and none is on PATH" in done.stderr


def test_a_job_runs_from_the_plugins_flags(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/train.sh").write_text('echo "$1 $A" >model/$RANK')
    for ranks in "-n", "--ranks":
        flags = [ranks, "2", "--file", "src/", "--env", "A=b", "--outputs", "model/"]
        done = rankrun("run", *flags, "--", "sh", "src/train.sh", "--json", cwd=tmp_path)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
        assert {path.name for path in tmp_path.glob("model/*")} == {"0", "1", "run.report.json"}
        assert (tmp_path / "model/1").read_text() == "--json b\n"


@pytest.mark.parametrize(
    "words", [["job.yaml", "--", "true"], ["job.yaml", "--ranks", "2"], ["--ranks", "2"], ["--"]]
)
def test_a_job_is_a_manifest_or_flags_with_a_program(tmp_path, words):
    done = rankrun("run", *words, cwd=tmp_path)
    assert (done.returncode, "A manifest" in done.stderr) == (2, True), done.stderr
