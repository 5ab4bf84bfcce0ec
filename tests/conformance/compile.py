"""Compiles the table for the build: RUNTIME DEVICE RANKS."""

import sys
from pathlib import Path

from conformance.runners import RUNNERS

runtime, device, ranks = sys.argv[1:]
RUNNERS[runtime](Path.cwd(), int(ranks), device).compile()
