"""The examples of the pages in docs/, so that tests run them as they stand."""

import re

from support import ROOT


def page(name):
    [path] = [*ROOT.glob(name), *(ROOT / "docs").rglob(name)]
    return path.read_text()


def examples(name, heading):
    """The first code block of each language in that section."""
    _, section = re.split(rf"^#+ {re.escape(heading)}\n", page(name), flags=re.M)
    return dict(reversed(re.findall(r"```(\w+)\n(.*?)```", section.split("\n## ")[0], re.S)))
