"""layers.py ROOT FOLDER...: fails if a folder includes a header that it may not use."""

import re
import sys
from pathlib import Path


def usable_by(folder: str, folders: list[str]) -> list[str]:
    """Those up to this one, but none of the operator's for the worker."""
    earlier = folders[: folders.index(folder) + 1]
    if folder.startswith("worker/"):
        return [each for each in earlier if not each.startswith("operator/")]
    return earlier


def main(root: Path, folders: list[str]) -> None:
    faults = []
    for folder in folders:
        usable = usable_by(folder, folders)
        for source in sorted([*(root / folder).rglob("*.cc"), *(root / folder).rglob("*.h")]):
            for header in re.findall(
                r'^#include "(?!rankrun/)(.+)"', source.read_text(), re.MULTILINE
            ):
                if "/".join(Path(header).parts[:2]) not in usable or ".." in header:
                    faults.append(f"{source.relative_to(root)} may not include {header}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
