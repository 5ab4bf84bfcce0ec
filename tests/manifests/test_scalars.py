"""rankrun gives a YAML scalar the type and value that kubectl gives it."""

import json
import re

import pytest

HEAD = "apiVersion: rankrun.dev/v1alpha1\nkind: RankJob\nmetadata: {name: job}\nspec:\n"
HEAD += "  module: m.so\n"
TEXTS = ["yEs", "tRUE", "nULL", "1:30", "2030-01-31", "2030-01-31T12:00:00Z", "0x", "1e", "1.2.3"]
TEXTS += ["_1", "1,000", "+", ".", "inf", "nan", "0b2", "0x1p4", "1e999", "a#b", "a:b", "=", "--1"]
SCALARS = (
    dict.fromkeys(["y", "Y", "yes", "on", "ON", "True", "!!bool yes"], True)
    | dict.fromkeys(["n", "N", "No", "off", "FALSE"], False)
    | dict.fromkeys(["", "~", "null", "Null", "NULL"])
    | dict.fromkeys(["15", "+15", "017", "0o17", "0xF", "0b1111", "1_5", "15.", "1.5e1"], 15)
    | {"09": 9, "1e3": 1000, "1E+3": 1000, "-0x10": -16, ".5": 0.5, "-1_0.5": -10.5, "-0": 0}
    | {'!!int "7"': 7, "!!float 7": 7, "!!str 7": "7", "!!str y": "y", "!!binary aGk=": "hi"}
    | {text: text for text in TEXTS}
    | {
        '"y"': "y",
        "'017'": "017",
        "'null'": "null",
        "'it''s \\n'": "it's \\n",
        r'"\t\x41\xe9\u6e29\U0001F600\N\_\e"': "\tAé温😀\x85\xa0\x1b",
        "a # b": "a",
        "a\n        b\n\n        c": "a b\nc",
        '"a\\\n        b"': "ab",
        "|\n        a\n         b\n": "a\n b\n",
        "|+\n        a\n": "a\n\n",
        ">-\n        a\n        b": "a b",
        "|-\n        7": "7",
    }
)


@pytest.fixture(scope="module")
def read_by_kubectl(api):
    lines = "".join(f"      k{index}: {scalar}\n" for index, scalar in enumerate(SCALARS))
    text = f"{HEAD}  podTemplate:\n    spec:\n{lines}"
    done = api.kubectl("create", "--dry-run=server", "--output=json", "--filename=-", stdin=text)
    values = json.loads(done.stdout)["spec"]["podTemplate"]["spec"]
    return {scalar: values.get(f"k{index}") for index, scalar in enumerate(SCALARS)}


@pytest.fixture
def read_by_rankrun(save, validate):
    """Finds a scalar's value in what `rankrun validate` says of it in fields of three types."""

    def said_of(field, scalar):
        done = validate(save(f"{HEAD}  {field}: {scalar}\n"))
        return done.stdout + done.stderr

    def read(scalar):
        said = said_of("device", scalar)
        if text := re.search(r'unsupported value (".*"); ', said):
            return json.loads(text[1])
        if "not a number" in said:
            return float(re.search(r"(?:not|valid:) (-?[\d.]+)", said_of("ranks", scalar))[1])
        if "not a boolean" in said:
            return bool
        assert "is valid" in said
        return None

    return read


@pytest.mark.parametrize(("scalar", "value"), SCALARS.items())
def test_scalar(read_by_kubectl, read_by_rankrun, scalar, value):
    assert repr(read_by_kubectl[scalar]) == repr(value)
    # No message tells true from false; tests/unit/api does.
    assert read_by_rankrun(scalar) == (bool if isinstance(value, bool) else value)


@pytest.mark.parametrize("scalar", [".inf", "-.INF", ".nan", "!!int x"])
def test_what_json_cannot_hold_is_refused(api, save, validate, scalar):
    path = save(f"{HEAD}  podTemplate:\n    spec:\n      a: {scalar}\n")
    theirs = api.kubectl("create", "--dry-run=server", "--filename", path, check=False)
    assert "error parsing" in theirs.stderr
    assert "line 8: " in validate(path).stderr
