"""Jobs that meet a fault at a random stage must end whole, and blame nothing else."""

import os
from contextlib import ExitStack

import pytest

from cluster.faults import kinds
from cluster.faults.trial import Trial
from cluster.support.namespace import Namespace

FIRST_SEED = int(os.environ.get("RANKRUN_FAULT_SEED", "0"))
JOBS_IN_A_ROUND, ROUNDS = 4, 50


def play_round(cluster, seeds_by_kind):
    """Runs a job for each seed, all at once. The faults strike when each is held at its stage."""
    with ExitStack() as stack:
        # The small disk is a folder of the nodes.
        namespace = Namespace(cluster, f"faults-{os.urandom(4).hex()}", "privileged")
        stack.enter_context(namespace)
        groups = {
            kind: [stack.enter_context(Trial(namespace, seed)) for seed in seeds]
            for kind, seeds in seeds_by_kind.items()
        }
        trials = [trial for group in groups.values() for trial in group]
        for kind, group in groups.items():
            for trial in group:
                trial.start(kind.on_small_disk)
        for trial in trials:
            trial.await_stage()

        faults = [kind(cluster, group) for kind, group in groups.items()]
        with ExitStack() as struck:
            for fault in faults:
                kinds.release_all(trial for trial in fault.trials if trial.races)
                struck.enter_context(fault.strike())
                kinds.release_all(fault.trials)
            for trial in trials:
                trial.job.succeeded(max(fault.patience for fault in faults))
        for fault in faults:
            for trial in fault.trials:
                check(fault, trial)


def check(fault, trial):
    status = trial.job.status()
    failure = status.get("failure")
    print(f"{type(fault).__name__} {trial}: attempt {status['attempt']}, {failure}")
    trial.check_outcome()
    assert status.get("failures", 0) <= fault.most_failures
    if failure is None:
        assert status["attempt"] == 1
        assert not fault.is_certain or trial.races or trial.stage == "publish"
    else:
        assert any(
            all(failure.get(field) == value for field, value in blame.items())
            for blame in fault.blames(trial)
        )


@pytest.mark.parametrize(
    "seeds_by_kind",
    [
        {kinds.KillRank: [1], kinds.KillContainer: [2], kinds.Evict: [3], kinds.FillDisk: [4]},
        {kinds.StopRank: [5], kinds.DeletePod: [6], kinds.InterruptS3: [7]},
        {kinds.KillOperator: [8, 9]},
    ],
    ids=lambda round_: "-".join(kind.__name__ for kind in round_),
)
def test_a_selection(cluster, seeds_by_kind):
    play_round(cluster, seeds_by_kind)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "kind"), [(n, kinds.KINDS[n % len(kinds.KINDS)]) for n in range(ROUNDS)]
)
def test_every_kind(cluster, number, kind):
    first = FIRST_SEED + number * JOBS_IN_A_ROUND
    play_round(cluster, {kind: range(first, first + JOBS_IN_A_ROUND)})
