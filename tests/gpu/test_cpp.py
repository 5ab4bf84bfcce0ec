"""The cases of the GoogleTest program gpu_test, each in a process of its own."""

import subprocess

import pytest

from support import BUILD

PROGRAM = BUILD / "tests/gpu/gpu_test"


def cases():
    """Their names are On/SUITE.TEST/DEVICE."""
    listing = subprocess.check_output([PROGRAM, "--gtest_list_tests"], text=True, timeout=60)
    suites = {}
    for line in listing.partition("\n")[2].splitlines():  # After GoogleTest's greeting.
        word = line.split()[0]
        if not line.startswith(" "):
            names = suites.setdefault(word.removeprefix("On/"), [])
        else:
            names.append(word.split("/"))
    # What fails in a job says more than what fails beneath one.
    order = sorted(suites, key=lambda suite: suite != "Jobs.")
    return [(suite + name, device) for suite in order for name, device in suites[suite]]


@pytest.mark.parametrize(("name", "device"), cases(), indirect=["device"])
def test_a_case(name, device):
    done = subprocess.run(
        [PROGRAM, f"--gtest_filter=On/{name}/{device}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=300,
    )
    assert done.returncode == 0, done.stdout
    assert "[  PASSED  ] 1 test." in done.stdout
