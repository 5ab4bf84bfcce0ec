"""What the Python suites share."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RANKRUN_BUILD", ROOT / "build"))
