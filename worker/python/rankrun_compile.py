"""The program behind `rankrun compile`."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
try:
    from rankrun._iree.compile import main
except (ImportError, SyntaxError) as error:
    sys.exit(
        f"rankrun: expected Python 3.10 or later with the packages iree-base-compiler and numpy in "
        f"{sys.executable}, but found: {error}; install them there, or name another Python in "
        "RANKRUN_PYTHON"
    )
sys.exit(main(sys.argv[1:]))
