"""What ./dev package makes, and a place to try it where the checkout is gone."""

import subprocess
from functools import cache

from support import BUILD, ROOT

CHECKOUT = [path.resolve() for path in (BUILD, ROOT / ".deps", ROOT)]


@cache
def packages():
    """The archive and the chart's package."""
    done = subprocess.run([ROOT / "dev", "package"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [archive], [chart] = (list((BUILD / "package").glob(name)) for name in ("*.tar.gz", "*.tgz"))
    return archive, chart


def run_hidden(script, cwd, env, before=":"):
    """Runs it with no other variables, and with empty folders for the checkout.

    The command `before` still sees the checkout, and may mount parts of it elsewhere.
    """
    hide = 'for folder; do mount -t tmpfs none "$folder"; done'
    shell = ["sh", "-ec", f"{before}; {hide}; {script}", "-", *CHECKOUT]
    return subprocess.run(
        ["unshare", "--map-root-user", "--mount", *shell],
        cwd=cwd,
        env=env,
        capture_output=True,
        text=True,
    )
