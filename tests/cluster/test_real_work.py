"""Folders, packages and other launchers' programs, each in two pods."""

import json
import shutil

import pytest

from cluster.support.cluster import NODES, eventually
from support.launchers import SCRIPTS, build_with_open_mpi


def run(plugin, *flags, **options):
    staging = plugin.namespace.uri("staging")
    return plugin("run", "--staging", staging, "--ranks=2", "--backoff-limit=0", *flags, **options)


def launch(plugin, script, *flags):
    """What the script has saved on each rank."""
    shutil.copytree(SCRIPTS, plugin.folder / "src")
    run(plugin, "--file=src/", "--outputs=out/", *flags, "--", "python", f"src/{script}")
    report = json.loads((plugin.folder / "out/run.report.json").read_text())
    assert sorted(rank["node"] for rank in report["ranks"]) == NODES
    return [json.loads((plugin.folder / f"out/{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize(
    ("script", "packages"),
    [
        pytest.param("with_accelerate.py", "accelerate", marks=pytest.mark.slow),
        ("with_trainer.py", "accelerate\ntransformers"),
        pytest.param("with_lightning.py", "lightning", marks=pytest.mark.slow),
    ],
)
def test_a_trainer_steps_with_both_ranks_rows(plugin, index, script, packages):
    (plugin.folder / "requirements.txt").write_text(packages)
    flags = ["--requirements=requirements.txt", f"--env=PIP_INDEX_URL={index.url}"]
    assert launch(plugin, script, *flags) == [[2, 7.5]] * 2


def test_jax_starts_without_arguments(plugin):
    assert launch(plugin, "with_jax.py") == [[1, 2]] * 2


def test_a_script_reads_all_of_torchruns_variables(plugin):
    for rank, seen in enumerate(launch(plugin, "torchrun_variables.py")):
        assert [seen[f"{kind}RANK"] for kind in ("", "GROUP_", "ROLE_")] == [str(rank)] * 3
        assert [seen[f"{kind}WORLD_SIZE"] for kind in ("LOCAL_", "GROUP_", "ROLE_")] == list("122")


def test_a_program_of_open_mpi_is_one_world(plugin):
    build_with_open_mpi(plugin.folder / "mpi")
    for rank in range(4):
        (plugin.folder / f"in{rank}").write_text(str(10**rank))
    flags = [
        "--ranks=4",
        "--ranks-per-pod=2",
        "--file=mpi/",
        "--inputs=in{rank}",
        "--outputs=out{rank}",
    ]
    plugin("run", "--staging", plugin.namespace.uri("staging"), *flags, "--", "mpi/mpi_sum")
    for rank in range(4):
        assert (plugin.folder / f"out{rank}").read_text() == f"{rank} 1111"


def test_torch_compiles(namespace):
    source = """import torch
assert torch.compile(lambda x: (x * x).sum())(torch.arange(4.0)) == 14
from torch._inductor import metrics
assert metrics.generated_kernel_count
import subprocess
subprocess.run(["/sbin/ldconfig", "-p"], check=True)  # As Triton does."""
    namespace.submit(command=["python", "-c", source]).succeeded(patience=400)


def test_folders_travel_with_the_plugin_and_stale_files_go(plugin):
    for name in "data/a", "data/d/b", "train.sh", "secret":
        (plugin.folder / name).parent.mkdir(exist_ok=True)
        (plugin.folder / name).write_text('ls >model/seen; cp -r "$RANKRUN_INPUT"/* model')
    (plugin.folder / ".gitignore").write_text("secret\ndata\nconfig\n")
    flags = ["--file=./", "--inputs=data/", "--outputs=model/", "--", "sh", "-e", "train.sh"]
    run(plugin, *flags)
    model = plugin.folder / "model"
    assert (model / "d/b").read_text() == (plugin.folder / "train.sh").read_text()
    shutil.rmtree(plugin.folder / "data/d")
    (model / "mine").touch()
    run(plugin, *flags)
    assert {path.name for path in model.iterdir()} == {"a", "mine", "seen", "run.report.json"}
    assert (model / "seen").read_text().split() == ["model", "train.sh"]
    assert plugin.namespace.files("staging") == []
    refused = run(plugin, "--inputs=model/d/", "--outputs=model/", "--", "true", code=2)
    assert "lies in the output folder" in refused.stderr


def test_a_job_without_an_output_names_what_it_loses(plugin):
    done = run(plugin, "--", "sh", "-c", "mkdir model; touch model/weights")
    assert "into its working folder, which goes with it: model/weights." in done.stderr


def test_a_local_folder_of_items_is_resumed_into_a_bucket(plugin, namespace):
    (plugin.folder / "upper.py").write_text("def main(file): return file.read_bytes().upper()")
    (plugin.folder / "docs/d").mkdir(parents=True)
    flags = ["--module=upper.py", "--glob=docs/**/*.txt", "--resume"]
    for known, name in enumerate(["d/b.txt", "a.txt"]):
        (plugin.folder / "docs" / name).write_text(name)
        done = run(plugin, *flags, f"--outputs={namespace.uri('out/{item}')}")
        assert f"{known + 1} of {known + 1} items succeeded" in done.stderr
        items = json.loads(namespace.read("out/run.report.json"))["items"]
        assert [item["name"] for item in items if "resumed" not in item] == [name]
        assert namespace.read(f"out/{name}").decode() == name.upper()


def test_a_templates_variables_have_the_items_done_again(namespace):
    def resumed(name, **worker):
        template = {"spec": {"containers": [{"name": "worker", **worker}]}}
        spec = {"items": {"count": 1, "resume": True}, "report": namespace.uri("report")}
        namespace.submit(name, command=["true"], podTemplate=template, **spec).succeeded()
        return "resumed" in json.loads(namespace.read("report"))["items"][0]

    assert (resumed("a"), resumed("b", resources={"requests": {"cpu": "1m"}})) == (False, True)
    assert not resumed("c", env=[{"name": "MODEL", "value": "other"}])


def test_every_pod_of_every_attempt_gets_the_first_versions(namespace, index):
    index.add("alpha", "1.0")
    source = """import alpha, os, time
open(os.environ["RANKRUN_OUTPUT"] + "/" + os.environ["RANK"], "w").write(alpha.VERSION)
time.sleep(600 * (os.environ["RANKRUN_ATTEMPT"] == "1"))"""
    spec = {"requirements": ["alpha"], "env": {"UV_DEFAULT_INDEX": index.url}, "ranks": 2}
    job = namespace.submit(
        command=["python", "-c", source], outputs=[namespace.uri("out/")], **spec
    )
    assert job.wait("Ready")["packages"] == ["alpha==1.0"]
    index.add("alpha", "2.0")
    job.patch(suspend=True)
    eventually(lambda: not job.pods(), "the pods to go")
    job.patch(suspend=False)
    job.succeeded()
    assert [namespace.read(f"out/{rank}") for rank in range(2)] == [b"1.0"] * 2
    patch = '--patch={"spec": {"requirements": ["beta"]}}'
    assert (
        "immutable"
        in namespace.kubectl("patch", job.resource, "--type=merge", patch, check=False).stderr
    )


def test_a_name_that_does_not_resolve_fails_the_job_once(namespace, index):
    spec = {"requirements": ["alhpa"], "env": {"PIP_INDEX_URL": index.url}, "backoffLimit": 3}
    job = namespace.submit(command=["true"], ranks=2, **spec)
    failure = job.failure()
    assert (failure["reason"], "alhpa was not found" in failure["message"]) == (
        "MissingRuntime",
        True,
    )
    assert (job.status()["attempt"], index.requests) == (1, ["/simple/alhpa/"])


def test_lightning_trains_in_a_module_too(plugin, index):
    shutil.copytree(SCRIPTS, plugin.folder / "src")
    (plugin.folder / "requirements.txt").write_text("lightning")
    (plugin.folder / "src/module.py").write_text("def main(): import with_lightning")
    flags = [
        "--requirements=requirements.txt",
        f"--env=PIP_INDEX_URL={index.url}",
        "--outputs=out/",
    ]
    files = [f"--file=src/{name}.py" for name in ("line", "with_lightning")]
    run(plugin, "--module=src/module.py", *files, *flags)
    assert json.loads((plugin.folder / "out/1.json").read_text()) == [2, 7.5]
