"""spec.expect against numpy.testing.assert_allclose, and --junit."""

import json
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest

from support.jobs import PROBE, manifest, rankrun, write_manifest
from support.meshes import assert_identical

X = np.arange(12, dtype=np.float32).reshape(3, 4)
SMALL_FLOATS = [
    "float16",
    "bfloat16",
    *(f"float8_{name}" for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")),
]


def verdicts(folder, entries, pairs, opaque=None, **tolerances):
    """The message of each pair's mismatch, or None."""
    for item, (found, expected) in enumerate(pairs):
        folder.save(f"found/{item}.npy", x=found)
        folder.save(f"expected/{item}.npy", x=expected)
    folder.run(
        items={"count": len(pairs), "maxFailed": len(pairs)},
        arguments=[{"uri": "found/{item}.npy"}],
        opaqueDtype=opaque,
        expect={"outputs": ["expected/{item}.npy"]} | tolerances,
        report="out/job.report.json",
    ).succeeded()
    return [item.get("failure", {}).get("message") for item in entries(folder).values()]


@pytest.mark.parametrize(
    "tolerances", [{}, {"rtol": 1e-3}, {"rtol": 0, "atol": 0.5}, {"rtol": 0.1, "atol": 1e-3}]
)
def test_the_verdicts_and_counts_are_numpys(folder, entries, tolerances):
    rng, pairs = np.random.default_rng(0), []
    for dtype in [
        "float32",
        "float64",
        "longdouble",
        "complex64",
        "complex128",
        "int16",
        "uint64",
    ] * 12:
        expected = (rng.uniform(1, 100, (2, 5)) + 1j * rng.uniform(1, 100, (2, 5))).astype(complex)
        found = expected * (
            1 + rng.choice([0, 1e-8, 1e-7, 1e-3, 0.1]) * rng.uniform(-1.3, 1.3, (2, 5))
        )
        pair = [
            (each if "complex" in dtype else each.real).astype(dtype) for each in (found, expected)
        ]
        if "int" not in dtype:
            special = [np.nan, np.inf, -np.inf, 0]
            pair[0][0, 1] = pair[1][0, 1] = rng.choice(special)
            if rng.random() < 0.2:
                pair[rng.integers(2)][0, 1] = rng.choice(special)
        pairs.append(pair)

    messages = verdicts(folder, entries, pairs, **tolerances)
    assert 5 < messages.count(None) < len(pairs) - 5
    for (found, expected), message in zip(pairs, messages, strict=True):
        wrong = ~np.isclose(
            found, expected, equal_nan=True, **{"rtol": 1e-7, "atol": 0} | tolerances
        )
        if message is None:
            np.testing.assert_allclose(found, expected, **tolerances)
        else:
            assert f"at index {tuple(np.argwhere(wrong)[0].tolist())}" in message
            assert f"; {wrong.sum()} of 10 elements differ" in message


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_small_floats_have_their_values(folder, entries, name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    bits = np.arange(256) if dtype.itemsize == 1 else np.r_[0:65536:509, 0x7C00, 0xFC00, 0x7F80]
    values = bits.astype(f"u{dtype.itemsize}").view(dtype)
    one = np.ones((), dtype)
    opaque = name if dtype.itemsize == 1 else None
    messages = verdicts(folder, entries, [(np.array(value), one) for value in values], opaque)
    found = [
        1 if text is None else float(text.split("found ")[1].split(",")[0]) for text in messages
    ]
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(np.float32(found), values.astype(np.float32))


def test_large_integers_are_exact_without_tolerances(folder, entries):
    [message] = verdicts(folder, entries, [(np.int64([2**62]), np.int64([2**62 + 1]))], rtol=0)
    assert f"found {2**62}, expected {2**62 + 1}" in message


@pytest.mark.parametrize(
    ("expected", "words"),
    [
        (
            [X, np.where(X > 5, X + 0.5, X)],
            "result 1 differs at index (1, 2): found 6, expected 6.5; 6 of 12 elements differ",
        ),
        ([X], "found 2 results, expected 1"),
        ([X, X.astype(float)], "result 1 is float32 (3, 4), but float64 (3, 4) is expected"),
        ([X[:1], X], "result 0 is float32 (3, 4), but float32 (1, 4) is expected"),
    ],
)
def test_a_mismatch_fails_without_a_retry_and_keeps_the_outputs(store, expected, words):
    right = store.save("right.npz", a=X, b=X)
    wrong = store.save("wrong.npy", **dict(zip("ab", expected, strict=False)))
    run = store.run(
        ranks=3,
        backoffLimit=3,
        inputs=[right] * 3,
        outputs=[store.uri("out/{rank}.npy")],
        expect={"outputs": [right, wrong, wrong]},
    )
    assert (run.failure["reason"], run.failure["rank"], run.status["attempt"]) == ("Mismatch", 1, 1)
    assert words in run.failure["message"]
    assert run.failure["message"].endswith("also wrong: rank 2")
    assert_identical(store.load("out/1.npy")["1"], X)
    assert json.loads(store.get("out/job.report.json"))["failure"] == run.failure
    assert run.status["report"] == store.uri("out/job.report.json")


@pytest.mark.parametrize(
    ("name", "expected", "words"),
    [
        ("e.json", b'\xef\xbb\xbf{\r\n "b": "x",\r\n "a": [1.0, 2.00000001]\r\n}', None),
        (
            "e.json",
            b'{"a": [1, 2.1], "b": "y"}',
            'at "/a/1": found 2, expected 2.1; 2 of 3 values differ',
        ),
        ("e.json", b'{"a": [1], "b": "x"}', 'at "/a/1": found 2, expected nothing'),
        ("e.jsonl", b'{"a": [1, 2], "b": "x"}\r\n\r\n', None),
        ("e.jsonl", b'{"a": [1, 2], "b": "x"}\n[]', 'at "/1": found nothing, expected an array'),
    ],
)
def test_json(folder, module, name, expected, words):
    folder.put(name, expected)
    run = folder.run(
        module=module('def main(): return {"a": [1, 2], "b": "x"}'), expect={"outputs": [name]}
    )
    assert words in run.failure["message"] if words else run.succeeded()


def test_a_commands_file(folder):
    def copy(source, expected):
        command = ["sh", "-c", 'cp "$RANKRUN_INPUT" "$RANKRUN_OUTPUT"']
        return folder.run(
            module=None,
            command=command,
            inputs=[source],
            expect={"outputs": [expected], "atol": 0.1},
        )

    copy(folder.save("a.npy", x=X), folder.save("b.npy", x=X + 0.01)).succeeded()
    assert "12 of 12 elements" in copy("a.npy", folder.save("c.npy", x=X + 1)).failure["message"]
    copy(folder.save("a.npz", a=X, b=-X), folder.save("b.npz", b=-X, a=X)).succeeded()
    swapped = copy("a.npz", folder.save("c.npz", b=X, a=-X))
    assert 'tensor "b" differs at index (0, 1)' in swapped.failure["message"]
    folder.put("a.txt", b"abc")
    folder.put("b.txt", b"abd")
    copy("a.txt", "a.txt").succeeded()
    assert "the file differs at index (2,)" in copy("a.txt", "b.txt").failure["message"]
    assert copy("a.txt", "a.npy").failure["reason"] == "Mismatch"


@pytest.mark.parametrize("content", [None, b"<html>"])
def test_a_bad_expected_file_is_bad_input(folder, content):
    if content:
        folder.put("e.npy", content)
    failure = folder.run(function="whoami", expect={"outputs": ["e.npy"]}).failure
    assert (failure["reason"], "spec.expect" in failure["message"]) == ("BadInput", True)


def cases_in(path):
    return {
        (suite.get("name"), case.get("name")): next(
            (child.get("type", child.tag) for child in case), None
        )
        for suite in ElementTree.parse(path).getroot()
        for case in suite
    }


def test_junit_has_every_item_and_mismatches_do_not_stop_a_suite(folder, module):
    source = """
        def main():
            if rankrun.item() == "raises":
                raise ValueError("<&> \\x1b[31m \\uffff")
            return 1
    """
    names = ['<a> & "b"', "wrong", "also wrong", "raises", "never"]
    for name in names:
        folder.put(f"{name}.json", b"2" if "wrong" in name else b"1")
    path = write_manifest(
        folder.path,
        module=module(source),
        items={"names": names},
        expect={"outputs": ["{item}.json"]},
    )
    done = rankrun("run", path, "--junit", "results/junit.xml", cwd=folder.path)
    assert done.returncode == 1
    assert "failed: item wrong, rank 0 in pod job-0" in done.stderr
    kinds = [None, "Mismatch", "Mismatch", "FunctionError", "skipped"]
    assert cases_in(folder.path / "results/junit.xml") == {
        ("job", name): kind for name, kind in zip(names, kinds, strict=True)
    }
    [suite] = ElementTree.parse(folder.path / "results/junit.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["5", "3", "1"]


def test_junit_has_a_case_for_a_job_without_items(tmp_path):
    jobs = [manifest(name, module=PROBE, function=name) for name in ("print", "absent")]
    text = "\n---\n".join(map(json.dumps, jobs))
    assert rankrun("run", "-", "--junit", tmp_path / "j.xml", input=text).returncode == 1
    assert cases_in(tmp_path / "j.xml") == {
        ("print", "print"): None,
        ("absent", "absent"): "BadModule",
    }
    refused = rankrun("run", "-", "--junit", tmp_path, input=text)
    assert (refused.returncode, "starting" in refused.stderr) == (1, False)


def test_timed_items_are_ranked(folder, module):
    source = """
        def main():
            time.sleep(float(rankrun.item()))
    """
    items = {"names": ["0.2", "fails", "0", "0.1"], "maxFailed": 1}
    benchmark = {"number": 1, "minRepeatMs": 0}
    run = folder.run(module=module(source), items=items, benchmark=benchmark).succeeded()
    rows = [line.split() for line in run.stderr.partition("PLACE")[2].splitlines()[1:5]]
    assert [row[0] for row in rows] == ["1", "2", "3", "-"]
    assert [float(row[2]) for row in rows[:3]] == sorted(float(row[2]) for row in rows[:3])
    assert rows[3] == ["-", "fails", "FunctionError"]
