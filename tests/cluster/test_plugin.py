"""`kubectl rankrun status`, `logs` and `fetch`, and what all of its commands share."""

import json

import numpy as np

from cluster.support.cluster import NODES, eventually
from support.apiserver import table_rows
from support.jobs import ALLREDUCE, PROBE

IN, OUT = "in/{rank}.npy", "out/{rank}.npy"


def test_status_shows_each_ranks_place_and_stage(namespace, plugin):
    job = namespace.submit_held()
    places = [(pod["metadata"]["name"], pod["spec"]["nodeName"]) for pod in job.pods()]
    job.wait_for_pods(["Running"] * 2)
    heading, table = plugin("status", "job").stdout.split("\n\n")
    assert heading == "job: Running, attempt 1, 2 ranks in 2 pods"
    assert [
        (r["RANK"], (r["POD"], r["NODE"]), r["DEVICE"], r["STAGE"]) for r in table_rows(table)
    ] == [(str(rank), place, "cpu", "call") for rank, place in enumerate(places)]

    namespace.release()
    job.succeeded()
    job.wait_for_pods(["Succeeded"] * 2)
    shown = plugin.json("status", "rankjob/job")
    assert shown["status"]["phase"] == "Succeeded"
    assert sorted((row["node"], row["stage"]) for row in shown["ranks"]) == [
        (n, "done") for n in NODES
    ]


def test_status_says_what_a_job_waits_for(namespace, plugin):
    namespace.submit(module="m.so", podTemplate={"spec": {"nodeSelector": {"no": "such"}}})
    shown = eventually(lambda: "Unschedulable" in (s := plugin("status", "job").stdout) and s, "it")
    assert "didn't match Pod's node affinity/selector" in shown
    assert "unplaced" in shown


def test_logs_merge_the_ranks_and_can_be_filtered(namespace, plugin):
    job = namespace.submit(module=namespace.upload(PROBE), function="print", ranks=4, ranksPerPod=2)
    followed = plugin("logs", "job", "--follow").stdout.splitlines()
    job.wait_for_pods(["Succeeded"] * 2)
    lines = {r: {f"[rank {r}] {s} of rank {r}" for s in ("stdout", "stderr")} for r in range(4)}
    for shown in (followed, plugin("logs", "job").stdout.splitlines()):
        assert sorted(line for line in shown if " of rank " in line) == sorted(
            set().union(*lines.values())
        )
    assert set(plugin("logs", "job", "--rank=1,2").stdout.splitlines()) == lines[1] | lines[2]

    objects = map(json.loads, plugin("logs", "job", "-r", "3", "-o", "json").stdout.splitlines())
    assert {(line["rank"], line["text"]) for line in objects} == {
        (3, "stdout of rank 3"),
        (3, "stderr of rank 3"),
    }
    assert "there is no rank 4" in plugin("logs", "job", "--rank=4", code=2).stderr
    assert "has had no failure" in plugin("logs", "job", "--guilty", code=1).stderr


def test_the_guilty_rank_is_named_and_its_log_stands_alone(namespace, plugin):
    script = 'echo "I am $RANK"; [ "$RANK" = 2 ] && exit 7; sleep 100'
    job = namespace.submit(command=["sh", "-c", script], ranks=4, ranksPerPod=2)
    failure = job.failure()
    job.wait_for_pods(["Failed"] * 2)
    [cause] = (line for line in plugin("status", "job").stdout.splitlines() if "Cause: " in line)
    assert all(part in cause for part in ("rank 2", failure["pod"], failure["node"], "code 7"))
    lines = plugin("logs", "job", "--guilty").stdout.splitlines()
    assert [line for line in lines if line.startswith("[rank")] == ["[rank 2] I am 2"]
    assert "has written no report" in plugin("fetch", "job", code=1).stderr


def test_a_log_is_there_as_soon_as_the_job_has_failed(namespace, plugin):
    # Such a job ends before the kubelet has noticed that its container started.
    namespace.submit(command=["sh", "-c", "echo last words; exit 7"])
    namespace.kubectl("wait", "rankjob/job", "--for=condition=Failed", "--timeout=180s")
    assert "[rank 0] last words" in plugin("logs", "job", "--guilty").stdout


def test_fetch_takes_only_what_the_report_describes(cluster, namespace, plugin, rng):
    shards = rng.integers(-1000, 1000, (2, 5))
    inputs = namespace.write_shards(IN, shards)
    status = namespace.submit(
        module=namespace.upload(ALLREDUCE), ranks=2, inputs=inputs, outputs=[namespace.uri(OUT)]
    ).succeeded()
    files = plugin.json("fetch", "job", "--to=got")["files"]
    assert [file["path"] for file in files] == ["got/0.npy", "got/1.npy"]
    got = [np.load(plugin.folder / file["path"]) for file in files]
    np.testing.assert_array_equal(got, [shards.sum(axis=0)] * 2)

    namespace.kubectl("delete", "rankjob/job")
    cluster.s3.put(namespace.uri("out/1.npy"), namespace.read("in/1.npy"))
    refusal = plugin("fetch", f"--report={status['report']}", "--to=again", code=1).stderr
    assert "out/1.npy is not what the job wrote" in refusal
    assert list(plugin.folder.glob("again/**/*.*")) == []


def test_kubectls_flags_choose_the_cluster_and_the_user(cluster, namespace, plugin):
    namespace.submit(module="m.so", suspend=True).wait("Suspended")
    assert "nobody" in plugin("status", "job", "--as=nobody", code=1).stderr
    namespace.kubectl("create", "rolebinding", "look", "--clusterrole=view", "--user=nobody")
    assert plugin.json("status", "job", "--as=nobody")["status"]["phase"] == "Suspended"
    assert "elsewhere" in plugin("status", "job", "--context=elsewhere", code=1).stderr
    assert "other" in plugin("status", "other", code=1).stderr

    kubeconfig = plugin.env.pop("KUBECONFIG")
    assert plugin.json("status", "job", f"--kubeconfig={kubeconfig}")["name"] == "job"


def test_the_shell_completes_commands_flags_values_and_jobs(cluster, namespace):
    def offered(*words):
        *lines, _ = cluster.kubectl("__complete", "rankrun", *words).stdout.splitlines()
        return [line.split("\t")[0] for line in lines]

    namespace.submit("training", module="m.so", suspend=True)
    assert offered("s") == ["smoke", "stacks", "status"]
    assert offered("logs", "--g") == ["--guilty"]
    assert offered("smoke", "--device", "") == ["cpu", "cuda"]
    assert offered("status", "-n", namespace.name, "") == ["training"]
