"""`kubectl rankrun run` moves local files with no bucket."""

import json
import signal

import numpy as np
import pytest

from cluster.support.cluster import eventually
from support.jobs import PROBE, files_in, write_manifest


@pytest.fixture(autouse=True)
def scratch(plugin, tmp_path_factory):
    """The plugin's temporary folder, which it must leave empty."""
    folder = tmp_path_factory.mktemp("scratch")
    plugin.env["TMPDIR"] = str(folder)
    yield folder
    assert not list(folder.iterdir())


def test_folders_go_in_and_come_back_after_a_restart(plugin, rng):
    files = {"a b/é?#.bin": rng.bytes(9 << 20), "empty": b"", **{str(n): b"x" for n in range(50)}}
    for name, content in files.items():
        (plugin.folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (plugin.folder / "in" / name).write_bytes(content)
    script = '[ $RANKRUN_ATTEMPT = 1 ] && kill -9 $$; cp -rL "$RANKRUN_INPUT"/. "$RANKRUN_OUTPUT"'
    flags = "--ranks=2", "--inputs=in/", "--outputs=out/{rank}/"
    status = plugin.json("run", *flags, "--", "sh", "-c", script)
    assert status["attempt"] == 2
    assert {name: (plugin.folder / "out/1" / name).read_bytes() for name in files} == files
    assert "client://" not in (plugin.folder / status["report"]).read_text()


def test_ranks_read_their_slices_and_write_one_tensor(plugin, rng):
    whole = rng.random((4000, 1000), np.float32)
    np.save(plugin.folder / "x.npy", whole)
    shard = [{"axis": 0, "over": ["ranks"]}]
    path = write_manifest(
        plugin.folder,
        module=PROBE,
        function="doubled",
        ranks=4,
        ranksPerPod=2,
        arguments=[{"uri": "x.npy", "shard": shard}],
        results=[{"uri": "y.npy", "shard": shard}],
    )
    plugin("run", path)
    np.testing.assert_array_equal(np.load(plugin.folder / "y.npy"), 2 * whole)


def test_finished_items_come_back_from_an_interrupted_run(plugin, scratch):
    script = '[ $RANKRUN_ITEM != 2 ] || sleep 600; printf $RANKRUN_ITEM >"$RANKRUN_OUTPUT"'
    spec = {"command": ["sh", "-c", script], "items": {"count": 3}, "outputs": ["out/{item}"]}
    with plugin.started("run", write_manifest(plugin.folder, **spec)) as process:
        eventually(lambda: list(scratch.glob("*/files/0/1")), "two items")
        process.send_signal(signal.SIGINT)
        assert "downloaded 2 outputs" in process.stderr.read()
    assert files_in(plugin.folder / "out") == {"0", "1"}


def test_a_failures_record_comes_back(plugin):
    flags = "--outputs=out/{rank}", "--backoff-limit=0"
    plugin("run", *flags, "--name=job", "--", "sh", "-c", "exit 3", code=1)
    record = json.loads((plugin.folder / "out/job.report.json.failure").read_text())
    assert record["failure"]["exitCode"] == 3


def test_what_a_port_forward_cannot_serve_is_refused_before_the_job_exists(plugin, namespace):
    flags = "--outputs=out/{rank}", "--", "true"
    assert "need --staging" in plugin("run", "--ranks=65", *flags, code=2).stderr
    namespace.kubectl("create", "rolebinding", "view", "--clusterrole=view", "--user=someone")
    assert "pods/portforward" in plugin("run", "--as=someone", *flags, code=1).stderr
    assert not namespace.get("rankjobs")["items"]
