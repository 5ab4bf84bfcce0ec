"""units.py BUILD SOURCE... prints the translation units that hold the sources, largest first."""

import json
import re
import sys
from pathlib import Path


def sources_of(unit: Path) -> set[Path]:
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name) for name in re.findall(r'#include "(.*)"', unit.read_text())}


def main(build: str, *names: str) -> None:
    wanted = {Path(name).absolute() for name in names}
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    units = {Path(entry["file"]): sources_of(Path(entry["file"])) for entry in commands}
    if unbuilt := wanted.difference(*units.values()):
        sys.exit(f"no target compiles {min(unbuilt)}")
    for unit in sorted(units, key=lambda unit: -len(units[unit])):
        if units[unit] & wanted:
            print(unit)


if __name__ == "__main__":
    main(*sys.argv[1:])
