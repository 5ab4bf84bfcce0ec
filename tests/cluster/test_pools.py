"""Clients and jobs in a pool's warm pods."""

import json
import os
import pathlib
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import yaml

from cluster.support.cluster import eventually
from cluster.support.namespace import MOUNT
from cluster.support.pools import rankrun
from support import BUILD, ROOT
from support.client import run_script
from support.connect_proxy import ConnectProxy
from support.jobs import ALLREDUCE, PROBE, manifest
from support.manual import examples

FRAMEWORKS = os.environ.get("RANKRUN_PYTHON")


def test_the_loop_works_across_pods(dev, capsys, rng):
    with dev.client(4, ranks_per_pod=2, preload=["torch"]) as pool:
        assert "rankrun: waiting for ranks: Pool dev" in capsys.readouterr().err
        dev.shows(STATE="Ready", READY="4", BUSY="4", WAITING="0")
        hosts = pool.run(socket.gethostname)
        assert hosts[0] == hosts[1] != hosts[2] == hosts[3]
        assert pool.run(lambda: "torch" in os.sys.modules) == [True] * 4

        whole = rng.random((8, 1 << 18))
        w = pool.put(rankrun.sharded(whole))
        y = pool.run(rankrun.module(ALLREDUCE), w, keep=True)
        np.testing.assert_allclose(y.get()[3], whole.reshape(4, 2, -1).sum(axis=0))
        share = rankrun.module((BUILD / "examples/iree/share.vmfb").read_bytes())
        assert pool.run(share, np.ones(4, np.float32))[0].tolist() == [0.25] * 4
        assert pool.run(rankrun.module(dev.namespace.upload(ALLREDUCE)), np.ones(1)) == [4] * 4

        def with_torch():
            import torch.distributed

            torch.distributed.init_process_group("gloo")
            torch.distributed.all_reduce(x := torch.ones(1))
            print("summed")
            return x

        assert pool.run(with_torch) == [4] * 4
        assert "[rank 3] summed" in capsys.readouterr().out

        def measure(n):
            return os.abort() if n == 2 else n

        results = list(pool.map(measure, range(6), return_exceptions=True))
        assert [getattr(each, "reason", each) for each in results] == [0, 1, "Signal", 3, 4, 5]
        assert list(pool.map(rankrun.all_reduce, [1, 2], ranks_each=2)) == [[2, 2], [4, 4]]
        with pytest.raises(rankrun.RankError, match="rank 3: Signal"):
            pool.run(lambda: os.abort() if rankrun.rank() == 3 else rankrun.barrier())
        assert pool.run(rankrun.all_reduce, 1) == [4] * 4
    dev.shows(READY="4", BUSY="0")
    assert dev.namespace.kubectl("get", "rankjobs", "-o=name").stdout.count("\n") == 1


def test_nothing_is_left_for_the_next_client_but_a_volume(dev):
    template = dev.namespace.on_volume()
    template["spec"]["containers"][0]["volumeMounts"][0]["mountPath"] = "/tmp/data"

    def places():
        return ["/tmp/a", "/dev/shm/b", "c", os.environ["RANKRUN_WORK_DIR"] + "/guest/d"]

    def litter():
        os.mark = 1
        for folder in [*places(), "/tmp/data/kept"]:
            os.mkdir(folder)
            pathlib.Path(folder, "file").touch()
            os.symlink("/tmp/data/kept", f"{folder}/link")
            os.chmod(folder, 0o500)
        subprocess.Popen(["sleep", "600"], start_new_session=True)

    def look():
        commands = [path.read_text() for path in pathlib.Path("/proc").glob("[0-9]*/comm")]
        left = list(filter(os.path.exists, places()))
        return hasattr(os, "mark"), left, "sleep\n" in commands, os.listdir("/tmp/data/kept")

    with dev.client(1, pod_template=template) as pool:
        pool.run(litter)
        [(has_mark, left, has_sleep, _)], host = pool.run(look), pool.run(socket.gethostname)
        assert (has_mark, len(left), has_sleep) == (True, 4, True)
    with dev.client() as pool:
        [(*traces, kept)] = pool.run(look)
        assert (traces, sorted(kept)) == ([False, [], False], ["file", "link"])
        assert pool.run(socket.gethostname) == host


def test_jobs_and_clients_take_turns_in_the_same_pods(dev, namespace, plugin):
    dev.apply(ranks=2, podTemplate=namespace.on_volume()).shows(STATE="Ready")
    pods = {pod["metadata"]["name"] for pod in dev.holder.pods()}
    shards = np.float32([[1, 2], [3, 4]])
    spec = {
        "pool": "dev",
        "ranks": 2,
        "module": namespace.upload(ALLREDUCE),
        "inputs": namespace.write_shards("in/{rank}", shards),
        "outputs": [namespace.uri("out/{rank}")],
    }
    with ThreadPoolExecutor() as threads:
        with dev.client(1):
            job = namespace.submit(**spec)
            dev.shows(BUSY="1", WAITING="2")
            with pytest.raises(TimeoutError, match="no ranks after 1 s: Pool dev is busy"):
                dev.client(1, timeout=1)
            later = threads.submit(dev.client, 2)
            dev.shows(WAITING="4")
        with later.result():
            assert job.status()["phase"] == "Succeeded"
    np.testing.assert_array_equal(namespace.read_shards("out/{rank}", 2), [[4, 6]] * 2)
    report = json.loads(namespace.read("out/job.report.json"))
    assert {rank["pod"] for rank in report["ranks"]} == pods

    held = {"module": namespace.upload(PROBE), "function": "hold", "env": {"PROBE_FOLDER": MOUNT}}
    held = namespace.submit("held", pool="dev", ranks=2, **held)
    held.wait("Ready")
    assert plugin("status", "held").stdout.count("dev-pool-") == 2
    namespace.kubectl("delete", held.resource)
    script = "echo said $RANK; exit $((RANK * 3))"
    flags = "--pool=dev", "--ranks=2", "--backoff-limit=0", "--keep", "--name=own"
    told = plugin("run", *flags, "--", "sh", "-c", script, code=1).stderr
    assert "[rank 1] said 1" in told
    assert "exited with code 3" in told
    (plugin.folder / "say.sh").write_text('echo $RANK >"$RANKRUN_OUTPUT"')
    plugin("run", *flags[:2], "--file=say.sh", "--outputs=said/{rank}", "--", "sh", "say.sh")
    assert (plugin.folder / "said/1").read_text() == "1\n"
    namespace.submit("other", pool="dev", ranks=2, command=["echo", "other"]).succeeded()
    logs = plugin("logs", "own").stdout
    assert ("[rank 1] said 1" in logs, "other" in logs) == (True, False)
    assert {pod["metadata"]["name"] for pod in dev.holder.pods()} == pods


def test_submit_gives_a_handle(dev, namespace, tmp_path):
    def submit(name, script, **spec):
        job = manifest(name, command=["sh", "-c", script], backoffLimit=0, **spec)
        return rankrun.submit(job, namespace=namespace.name)

    dev.apply(ranks=1)
    for name, spec in ("alone", {}), ("pooled", {"pool": "dev"}):
        job = submit(name, f"echo I am {name}", **spec)
        assert job.wait()["phase"] == job.status()["phase"] == "Succeeded"
        eventually(lambda job=job: f"[rank 0] I am {job.name}\n" in job.logs(), "the log")
    with pytest.raises(rankrun.RankError, match=r"rank 0: FunctionError: .* code 3"):
        submit("failing", "exit 3", pool="dev").wait()
    with pytest.raises(rankrun.RankError, match=r"spec\.device: pool dev has no GPUs"):
        submit("greedy", "true", pool="dev", device="cuda").wait()
    with pytest.raises(rankrun.Error, match="already exists"):
        submit("alone", "true")
    with pytest.raises(rankrun.Error, match=r'unknown field "spec\.rank"'):
        submit("slip", "true", rank=2)

    text = yaml.safe_dump(manifest("long", command=["sleep", "600"], pool="dev"))
    (tmp_path / "job.yaml").write_text("---\n" + text, encoding="utf-8-sig", newline="\r\n")
    job = rankrun.submit(tmp_path / "job.yaml", namespace=namespace.name)
    with pytest.raises(TimeoutError, match="goes on after 1 s"):
        job.wait(timeout=1)
    job.cancel()
    with pytest.raises(rankrun.RankError, match="has been deleted"):
        job.wait()
    assert submit("next", "true", pool="dev").wait()["attempt"] == 1


def test_an_idle_pool_gives_its_pods_back_and_wakes_with_its_packages(dev, index):
    template = {
        "spec": {
            "containers": [
                {"name": "worker", "env": [{"name": "PIP_INDEX_URL", "value": index.url}]}
            ]
        }
    }
    dev.apply(ranks=2, idleTimeoutSeconds=2, requirements=["tqdm"], podTemplate=template)
    dev.shows(STATE="Asleep", READY="0")
    eventually(lambda: not dev.holder.pods(), "the pods to go")
    with dev.client() as pool:
        time.sleep(3)
        assert pool.run(lambda: __import__("tqdm").__name__) == ["tqdm"] * 2
    dev.shows(STATE="Asleep")

    dev.apply(ranks=1, requirements=["absent"], podTemplate=template)
    with pytest.raises(rankrun.RankError, match=r"(?s)pool dev has failed: .*absent"):
        dev.client()
    dev.shows(STATE="Failed")


def test_what_differs_or_is_not_allowed_raises_and_alters_nothing(dev, namespace, tmp_path):
    with pytest.raises(rankrun.Error, match="has no RankPool dev; `ranks` creates one"):
        dev.client()
    with pytest.raises(rankrun.Error, match=r"ranksPerPod: .*must divide"):
        dev.client(3, ranks_per_pod=2)
    dev.apply(ranks=1)
    with pytest.raises(ValueError, match="pool dev has device 'cpu', not 'cuda'"):
        dev.client(device="cuda")
    with pytest.raises(ValueError, match="pool dev has 1 ranks, not 2"):
        dev.client(2)
    assert namespace.get("rankpool/dev")["metadata"]["generation"] == 1

    # An account whose token comes from a plugin, and that reaches the server through a proxy.
    token = namespace.kubectl("create", "token", "default").stdout.strip()
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    answer = json.dumps({**credential, "status": {"token": token}})
    plugin = {"apiVersion": credential["apiVersion"], "command": "echo", "args": [answer]}
    config = yaml.safe_load(namespace.kubectl("config", "view", "--flatten").stdout)
    config["users"][0]["user"] = {"exec": plugin}
    config["contexts"][0]["context"]["namespace"] = namespace.name
    (tmp_path / "config").write_text(json.dumps(config))
    script = """
        import rankrun
        try:
            with rankrun.cluster("dev") as pool:
                print(pool.run(abs, -1))
        except rankrun.Error as error:
            print(error.reason, error)
    """
    with ConnectProxy(config["clusters"][0]["cluster"]["server"].removeprefix("https://")) as proxy:
        env = {"KUBECONFIG": str(tmp_path / "config"), "HTTPS_PROXY": proxy.url}
        env |= dict.fromkeys(["NO_PROXY", "no_proxy"], "") | {"https_proxy": proxy.url}
        refusal = run_script(tmp_path, script, env=env)
        assert refusal.startswith("AccessDenied you may not create rankjobs in the namespace")
        role = yaml.safe_load(examples("pools.md", "Rights")["yaml"])
        namespace.apply(role)
        account = f"--serviceaccount={namespace.name}:default"
        namespace.kubectl("create", "rolebinding", "own", "--role=pool-user", account)
        proxy.tunnels = 0
        assert run_script(tmp_path, script, env=env) == "[1]\n"
        assert proxy.tunnels >= 3  # The requests, the line and the rank.


@pytest.mark.slow
def test_a_client_in_a_pod_uses_its_account(dev, namespace, index):
    for file in (ROOT / ".deps/client-wheels").glob("*.whl"):
        index.add_file(file.name, file.read_bytes())
    dev.apply(ranks=2)
    namespace.apply(yaml.safe_load(examples("pools.md", "Rights")["yaml"]))
    account = f"--serviceaccount={namespace.name}:default"
    namespace.kubectl("create", "rolebinding", "own", "--role=pool-user", account)
    script = "import rankrun\nwith rankrun.cluster('dev') as pool:\n"
    script += "  assert pool.run(rankrun.all_reduce, 1) == [2, 2]"
    namespace.submit(
        command=["python3", "-c", script],
        requirements=["cloudpickle", "kubernetes"],
        env={"PIP_INDEX_URL": index.url},
        podTemplate={"spec": {"automountServiceAccountToken": True}},
    ).succeeded(300)


def test_a_pool_whose_holder_is_refused_says_why(dev, namespace):
    namespace.kubectl("create", "quota", "none", "--hard=count/rankjobs.rankrun.dev=0")
    dev.apply(ranks=1).shows(STATE="PodsRefused")
    assert "quota" in namespace.get("rankpool/dev")["status"]["conditions"][0]["message"]
    namespace.kubectl("delete", "quota/none")
    dev.shows(STATE="Ready")


def test_a_pod_takes_calls_only_on_loopback_and_with_the_clients_secret(dev, namespace):
    from rankrun._client.kube import Api
    from rankrun._client.tunnel import open_tunnel

    with dev.client(1) as pool:
        [pod] = dev.holder.pods()
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((pod["status"]["podIP"], 19743))
        [status] = [j["status"] for j in namespace.get("rj")["items"] if "client" in j["spec"]]
        api, name = Api(namespace.name, None), pod["metadata"]["name"]
        with pytest.raises(ConnectionError, match="does not show this job's certificate"):
            open_tunnel(api, name, "0" * 64, {})

        assert pool._line.session(16384).met.wait(180)  # A rank that nobody has dialled.
        wanted = {"secret": "wrong", "group": 16384, "rank": 0}
        with open_tunnel(api, name, status["certificate"], wanted) as refused:
            assert refused.recv(1) == b""
        with pool._line.dial(16384, 0) as admitted:
            assert admitted.recv(1)


def test_the_tutorial_runs(dev, namespace, tmp_path):
    headings = "On this machine", "In a pool", "As a job"
    source = "\n".join(examples("python-client.md", heading)["python"] for heading in headings)
    config = yaml.safe_load(namespace.kubectl("config", "view", "--flatten").stdout)
    config["contexts"][0]["context"]["namespace"] = namespace.name
    (tmp_path / "config").write_text(json.dumps(config))
    (tmp_path / "center.py").write_text(examples("python-client.md", "A function")["python"])
    namespace.upload(tmp_path / "center.py")
    namespace.write_shards("in/{rank}.npy", np.float32([[1, 2], [3, 8]]))
    source = source.replace("s3://demo/", namespace.uri(""))
    output = run_script(tmp_path, source, env={"KUBECONFIG": str(tmp_path / "config")})
    assert output.splitlines() == ["[-1. -3.] [1. 3.]"] * 2 + ["Succeeded"]
    assert namespace.read_shards("out/{rank}.npy", 2)[1].tolist() == [1, 3]


@pytest.mark.slow  # MetaSchedule takes a minute to start.
def test_metaschedule_tunes_a_kernel(dev, tmp_path):
    source = (ROOT / "manifests/examples/pool/tune.py").read_text()
    flags = "--trials=4", "--pool=dev", f"--namespace={dev.namespace.name}"
    output = run_script(tmp_path, source, *flags, python=FRAMEWORKS)
    assert "4 of 4 candidates were measured" in output
    assert "the best is right" in output
