"""The examples with items, wherever their files are."""

import json

import numpy as np
import yaml

from support import BUILD, ROOT

ITEM_EXAMPLES = ROOT / "manifests/examples/items"
ITEM_FILES = BUILD / "examples/items"


def copy_example(name, put, root):
    """Gives the examples' files to `put`, and returns its spec with their URIs in `root`."""
    for path in ITEM_FILES.rglob("*"):
        if path.suffix in (".npy", ".tar"):
            put(str(path.relative_to(ITEM_FILES)), path.read_bytes())
    text = (ITEM_EXAMPLES / f"{name}.yaml").read_text()
    spec = yaml.safe_load(text.replace("../../../build/examples/items", root))["spec"]
    if spec["module"].endswith(".py"):
        put(spec["module"], (ITEM_EXAMPLES / spec["module"]).read_bytes())
        spec["module"] = f"{root}/{spec['module']}"
    return spec


def assert_example_outcome(name, status, get):
    counts = {"classify": (100, 0), "sweep": (4, 1), "collectives": (5, 0)}[name]
    assert status["items"] == {"total": sum(counts), "succeeded": counts[0], "failed": counts[1]}
    if name == "classify":
        classes = np.load(ITEM_FILES / "classes.npy")
        for item in range(100):
            labels = (np.load(ITEM_FILES / f"batches/{item:03}.npy") @ classes).argmax(axis=1)
            assert json.loads(get(f"labels/{item:03}.json")) == {
                "batch": str(item),
                "labels": labels.tolist(),
            }
        return
    items = {item["name"]: item for item in json.loads(get(f"{name}.report.json"))["items"]}
    if name == "sweep":
        assert items.pop("broken")["failure"].items() >= {"signal": "SIGSEGV", "rank": 0}.items()
        assert all(item["benchmark"]["mean"] > 0 for item in items.values())
    assert all(item["timings"]["check"] > 0 for item in items.values())
