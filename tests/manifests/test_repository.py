"""What holds the repository together: the order of its folders, and the manual's links."""

import re
import subprocess
import sys

import pytest

from support import ROOT

FOLDERS = ["common/base", "data/tensor", "operator/kube", "worker/rank", "cli/console"]


@pytest.mark.parametrize(
    ("folder", "header", "is_allowed"),
    [
        ("worker/rank", "data/tensor/a.h", True),
        ("cli/console", "operator/kube/a.h", True),
        ("common/base", "data/tensor/a.h", False),
        ("worker/rank", "operator/kube/a.h", False),
        ("operator/kube", "worker/rank/a.h", False),
        ("worker/rank", "worker/rank/../../cli/console/a.h", False),
    ],
)
def test_the_build_holds_folders_to_their_order(tmp_path, folder, header, is_allowed):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "b.cc").write_text(f'#include "{header}"\n')
    command = [sys.executable, ROOT / ".dev/layers.py", tmp_path, *FOLDERS]
    done = subprocess.run(command, capture_output=True, text=True)
    refusal = (1, f"{folder}/b.cc may not include {header}\n")
    assert (done.returncode, done.stderr) == ((0, "") if is_allowed else refusal)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    pages = set((ROOT / "docs").rglob("*.md"))
    listed, broken = set(), []
    for page in [*pages, *ROOT.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
            if page.name == "README.md":
                listed.add(target)
    assert (broken, pages - listed) == ([], set())
