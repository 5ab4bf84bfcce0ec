"""One table of collectives for every runtime and device, with one launch for each world size."""

import pytest

from collectives.plan import compare
from conformance.runners import RUNNERS


@pytest.mark.parametrize("ranks", [1, 2, 4])
@pytest.mark.parametrize("runtime", RUNNERS)
def test_the_table(tmp_path, device, runtime, ranks):
    runner = RUNNERS[runtime](tmp_path, ranks, device)
    cases = runner.cases()
    assert cases

    wrong = []
    for case, outputs in zip(cases, runner.run(cases), strict=True):
        for rank, (actual, expected) in enumerate(zip(outputs, case.expected, strict=True)):
            try:
                compare(case.step, actual, expected, len(case.groups[0]), "")
            except AssertionError:
                wrong.append(f"{case}, rank {rank}: expected {expected!r}, but found {actual!r}")
    assert not wrong, "\n".join(wrong)
