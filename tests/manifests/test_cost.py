"""Whatever a manifest holds, checking it takes a bounded amount of work."""

import json
import resource

import pytest

from support.jobs import manifest, rankrun

DEEP = "a/" * 2000
MANY_ITEMS = {"module": "m.py", "items": {"count": 1_000_000}, "outputs": ["o/{item}"]}
MANY_RANKS = {"module": "m.py", "ranks": 16384, "ranksPerPod": 8}


def validate(text):
    """Within an amount of CPU time that only runaway work reaches."""
    return rankrun(
        "validate",
        "-",
        input=text,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (20, 20)),
    )


def job(**spec):
    return json.dumps(manifest(**spec))


def files(uri):
    return [{"uri": f"f{index}/{uri}", "path": f"f{index}"} for index in range(64)]


@pytest.mark.parametrize(
    "spec",
    [
        MANY_ITEMS | {"files": files(DEEP + "{item}")},
        MANY_ITEMS | {"files": files(DEEP + "x")},
        MANY_ITEMS | {"files": files("{item}" * 600)},
        MANY_ITEMS | {"files": files("./" * 2000 + "{item}")},
        MANY_ITEMS | {"arguments": [{"uri": f"http://h/{{item}}?{'&' * 3500}"}] * 256},
        MANY_RANKS | {"inputs": ["a/" * 500 + "{rank}"], "outputs": ["b/" * 500 + "{rank}"]},
    ],
    ids=["deep", "shared", "placeholders", "dots", "queries", "ranks"],
)
def test_long_uris_are_valid(spec):
    done = validate(job(**spec))
    assert done.returncode == 0, done.stderr


def test_long_uris_still_collide():
    spec = MANY_ITEMS | {"files": files(DEEP + "{item}"), "outputs": [f"f9/{DEEP}1{{item}}"]}
    done = validate(job(**spec))
    assert 'the output of rank 0 for item "0" and one of spec.files for item "10"' in done.stderr


def test_the_last_of_the_most_names_is_compared():
    names = [f"name-{index}" for index in range(10_000)]
    spec = MANY_ITEMS | {"items": {"names": names}, "inputs": ["in/{item}"]}
    done = validate(job(**spec, files=[{"uri": "o/name-9999"}]))
    assert 'o/name-9999 is both the output of rank 0 for item "name-9999"' in done.stderr


def test_a_job_past_the_limit_is_refused():
    done = validate(job(**MANY_RANKS, outputs=[DEEP + "{rank}"]))
    assert (done.returncode, "the limit is 33554432" in done.stderr) == (2, True)


def test_a_file_of_many_large_jobs_is_refused():
    large = job(**MANY_RANKS, outputs=["{rank}"]) + "\n"
    assert validate(large * 20).returncode == 0
    done = validate(large * 4000)
    assert (done.returncode, "put them into several files" in done.stderr) == (2, True)
