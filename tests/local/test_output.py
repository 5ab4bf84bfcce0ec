"""What reaches the terminal: progress bars, tracebacks and control characters."""

import os

import pytest

from support.jobs import rankrun, run_job, write_manifest
from support.processes import BackgroundRun
from support.python_jobs import run_source

PYTHON = os.environ["RANKRUN_PYTHON"]
CONTROLS = "\x1b[2J\x9b\x07\r\x7f"


@pytest.mark.parametrize("bar", ["\\rstep %s", "step %s\\r"])
def test_a_progress_bar_shows_while_it_runs(tmp_path, bar):
    script = f"printf '{bar}' 1 2; until [ -e go ]; do sleep 0.01; done; printf '{bar}' 3; echo"
    with BackgroundRun(tmp_path, command=["sh", "-c", script]) as run:
        run.wait_for_log("[rank 0] step 2\n")
        (tmp_path / "go").touch()
        shown = [line for line in run.finish().succeeded().stderr.split("\n") if "step" in line]
    assert shown == ["[rank 0] step 2", "[rank 0] step 3"]


def test_a_prompt_shows_before_its_line_ends(tmp_path):
    script = "printf 'loading... '; until [ -e go ]; do sleep 0.01; done; echo done"
    with BackgroundRun(tmp_path, command=["sh", "-c", script]) as run:
        run.wait_for_log("[rank 0] loading... \n")
        (tmp_path / "go").touch()
        assert "[rank 0] loading... done\n" in run.finish().stderr


@pytest.mark.parametrize("spec", [{}, {"items": {"count": 8}}])
@pytest.mark.parametrize("as_module", [False, True])
def test_a_cause_that_ranks_share_is_shown_once(tmp_path, as_module, spec):
    """No rank is killed before it has failed by itself."""
    source = """import os, pathlib, time
def main():
    pathlib.Path(f"up{os.getpid()}").touch()
    while len(list(pathlib.Path().glob("up*"))) < 4: time.sleep(0.001)
    import no_such_package
if __name__ == "__main__": main()
"""
    spec = {"ranks": 4, "backoffLimit": 1, **spec}
    (tmp_path / "script.py").write_text(source)
    command = [PYTHON, "script.py"]
    run = (
        run_source(tmp_path, source, **spec)
        if as_module
        else run_job(tmp_path, command=command, **spec)
    )
    assert "Traceback" in run.failure["message"]
    assert run.stderr.count("Traceback") == 1, run.stderr
    assert "had the same ModuleNotFoundError" in run.stderr
    assert "no_such_package" in run.stderr.partition("job: failed: ")[2]


def test_causes_that_differ_are_all_shown(tmp_path):
    source = """
        import traceback, rankrun

        def main():
            try:
                raise ValueError(rankrun.rank() // 2)
            except ValueError:
                traceback.print_exc()
            print("rank goes on")
    """
    told = run_source(tmp_path, source, ranks=3).succeeded().stderr
    assert [told.count(text) for text in ("ValueError: 0", "ValueError: 1", "goes on")] == [1, 1, 3]
    assert "job: ranks 0, 1 had the same ValueError\n" in told


@pytest.mark.parametrize(
    "spec",
    [
        {"command": [f"a{CONTROLS}b"]},
        {"command": ["true"], "inputs": [f"a{CONTROLS}b"]},
        {"command": ["true"], f"a{CONTROLS}b": 1},
        {"module": f"a{CONTROLS}b.py"},
        {"module": "m.py", "results": [{"uri": f"a{CONTROLS}b.npy"}]},
        {"command": ["sh", "-c", f"printf 'a{CONTROLS}b'; exit 1"], "items": {"count": 1}},
    ],
)
@pytest.mark.parametrize("command", ["run", "plan"])
def test_control_characters_stay_out_of_rankruns_own_lines(tmp_path, spec, command):
    path = write_manifest(tmp_path, **spec)
    path.write_text(path.read_text().replace("\x9b", "\\u009b").replace("\x7f", "\\u007f"))
    done = rankrun(command, path, errors=None)
    lines = (done.stdout + done.stderr).decode().split("\n")
    own = "".join(line for line in lines if not line.startswith("[group 0, rank 0]"))
    assert own
    assert not set(own) & set("\x1b\x9b\x07\r\x7f")


@pytest.mark.parametrize("character", ["\\u009b", "\\u0080", "\\u007f", "\\t", "\\n"])
def test_an_items_name_holds_no_control_character(tmp_path, character):
    path = write_manifest(tmp_path, command=["true"], items={"names": ["é@"]})
    assert rankrun("validate", path).returncode == 0
    path.write_text(path.read_text().replace("@", character))
    assert "must not hold a control character" in rankrun("validate", path).stderr
