"""Programs as ranks."""

import json
import signal

import pytest

from support.http_server import HttpServer
from support.jobs import PROBE, run_job
from support.processes import BackgroundRun
from support.waiting import wait_until

MPI_SUM = PROBE.with_name("mpi_sum")
TEXTS = {"inputs": ["in-{rank}.txt"], "outputs": ["out/{rank}.txt"]}


def shell(script, *words):
    return ["sh", "-c", script, "sh", *words]


def outputs(folder):
    return [path.read_text() for path in sorted((folder / "out").glob("*.txt"))]


@pytest.mark.parametrize("per_pod", [1, 3])
def test_an_mpich_program(tmp_path, per_pod):
    for rank, number in enumerate([5, -70, 900, 11]):
        (tmp_path / f"in-{rank}.txt").write_text(str(number))

    run_job(tmp_path, command=[MPI_SUM], ranks=4, ranksPerPod=per_pod, **TEXTS).succeeded()

    assert outputs(tmp_path) == [f"{rank} 846" for rank in range(4)]
    report = json.loads((tmp_path / "out/job.report.json").read_text())
    assert [output["size"] for output in report["outputs"]] == [5] * 4
    assert "module" not in report


def test_what_many_pods_share_reaches_each_by_way_of_the_others(tmp_path):
    script = """
        ask() { echo "$@" >&$PMI_FD; read -r answer <&$PMI_FD; }
        for part in {1..12}; do ask cmd=put key=$RANK-$part value=$(printf %01000d $RANK); done
        ask cmd=barrier_in
        ask cmd=get key=$((9 - RANK))-12
        [[ $answer == *=$(printf %01000d $((9 - RANK))) ]] && ask cmd=finalize
    """
    run_job(tmp_path, command=["bash", "-c", script], ranks=10).succeeded()


def test_mpi_abort_names_its_rank(tmp_path):
    for rank, text in enumerate(["1", "no number"]):
        (tmp_path / f"in-{rank}.txt").write_text(text)
    failure = run_job(tmp_path, command=[MPI_SUM], ranks=2, **TEXTS).failure
    assert (failure["rank"], failure["exitCode"]) == (1, 9)


def test_the_variables_that_frameworks_expect(tmp_path):
    command = shell('env > "$RANKRUN_OUTPUT"')
    run_job(tmp_path, command=command, ranks=3, ranksPerPod=2, outputs=TEXTS["outputs"]).succeeded()

    ranks = [
        dict(line.partition("=")[::2] for line in text.split("\n")) for text in outputs(tmp_path)
    ]
    places = ["RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "PMI_RANK", "PMI_SIZE"]
    assert ["".join(each[name] for name in places) for each in ranks] == [
        "030203",
        "131213",
        "230123",
    ]
    ports = ["MASTER_PORT", "NVFUSER_MASTER_PORT", "XLA_COORDINATOR_PORT"]
    assert len({each[name] for each in ranks for name in ports}) == 3
    assert {each["MASTER_ADDR"] for each in ranks} == {"127.0.0.1"}
    assert not {"RANKRUN_TOKEN", "RANKRUN_INPUT"} & ranks[0].keys()


@pytest.mark.parametrize(
    ("env", "ranks", "expected"),
    [
        ({"RANKRUN_POD_CPUS": 1}, 1, "1 1"),
        ({"RANKRUN_POD_CPUS": 2}, 3, "1 1"),
        ({"RANKRUN_THREADS": 5}, 1, "5 5"),
        ({"RANKRUN_POD_CPUS": 1, "OMP_NUM_THREADS": 7}, 1, "7 1"),
    ],
)
def test_thread_pools(tmp_path, env, ranks, expected):
    command = shell("echo threads $OMP_NUM_THREADS $TVM_NUM_THREADS")
    assert (
        f"threads {expected}\n" in run_job(tmp_path, command=command, env=env, ranks=ranks).stderr
    )


def test_arguments_arrive_as_written(tmp_path):
    words = ["", "a b", "$(HOME)", "*", "{rank}", "é\n"]
    command = shell('printf "<%s>" "$@" > "$RANKRUN_OUTPUT"', *words)
    run_job(tmp_path, command=command, outputs=TEXTS["outputs"]).succeeded()
    assert outputs(tmp_path) == ["".join(f"<{word}>" for word in words)]


@pytest.mark.parametrize("content", [b"", bytes(range(256))])
def test_remote_shards_become_files_of_the_same_names(tmp_path, content):
    with HttpServer() as server:
        server.objects["/in.csv"] = content
        run = run_job(
            tmp_path,
            command=shell('cp -v "$RANKRUN_INPUT" "$RANKRUN_OUTPUT"'),
            inputs=[f"{server.url}/in.csv"],
            outputs=[f"{server.url}/out.parquet"],
        ).succeeded()
        assert server.objects["/out.parquet"] == content
    assert "/in.csv' -> " in run.stderr
    assert "/out.parquet'\n" in run.stderr


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("exit 7", {"reason": "FunctionError", "exitCode": 7}),
        ("kill -SEGV $$", {"reason": "Signal", "signal": "SIGSEGV"}),
    ],
)
def test_a_program_that_fails(tmp_path, ending, expected):
    script = f'echo half > "$RANKRUN_OUTPUT"; [ $RANK = 0 ] && exit; echo last words; {ending}'
    failure = run_job(tmp_path, command=shell(script), ranks=2, outputs=TEXTS["outputs"]).failure
    assert failure.items() >= {"rank": 1, **expected}.items()
    assert failure["message"].endswith("last words")
    assert outputs(tmp_path) == []


@pytest.mark.parametrize(
    ("spec", "reason", "cause"),
    [
        ({"command": ["no-such-program"]}, "BadModule", 'no program "no-such-program" on PATH'),
        ({"command": ["./job.yaml"]}, "BadModule", "job.yaml: Permission denied"),
        ({"command": ["./windows.sh"]}, "BadModule", "ends in CR LF"),
        ({"command": ["true"], "outputs": ["out.txt"]}, "BadModule", "$RANKRUN_OUTPUT"),
        ({"command": ["true"], "inputs": ["none.txt"]}, "BadInput", "none.txt"),
        ({"command": ["true"], "device": "cuda"}, "DeviceError", "needs a GPU"),
    ],
)
def test_a_command_that_cannot_do_its_work(tmp_path, spec, reason, cause):
    (tmp_path / "windows.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "windows.sh").chmod(0o755)
    failure = run_job(tmp_path, env={"CUDA_VISIBLE_DEVICES": ""}, **spec).failure
    assert failure["reason"] == reason
    assert cause in failure["message"]


def test_a_program_gets_sigterm_and_time_to_answer(tmp_path):
    script = "trap 'sleep 0.2; echo saved; exit 1' TERM; sleep 3600 & echo waiting; wait"
    with BackgroundRun(tmp_path, command=shell(script)) as run:
        run.wait_for_log("waiting")
        assert len(run.generations()) == 5
        run.process.send_signal(signal.SIGINT)
        done = run.finish()
        assert done.failure["reason"] == "Interrupted"
        assert "[rank 0] saved\n" in done.stderr
        wait_until(lambda: not run.survivors())
