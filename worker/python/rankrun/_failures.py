"""From an exception to the rank's failure."""

import contextlib
import re
import sys
import traceback
from pathlib import Path

from rankrun._errors import Error, Reason

_PACKAGE = str(Path(__file__).parent)

# Together they fit kMaxFailureMessageBytes of common/api/limits.h. The log has the whole.
_MAX_HEADLINE = 500
_MAX_TRACEBACK = 1350

# What PyTorch and XLA say when another rank has gone. The cause is that rank's failure.
LOST_PEER = re.compile(
    r"gloo/.*Connection (closed|reset) by peer|NCCL.*remote process exited"
    r"|Gloo [\w -]+ failed|NCCL operation .* failed|CoordinationService/"
)


def users_part(error: BaseException) -> traceback.TracebackException:
    """The traceback without rankrun's own frames at its top."""
    report = traceback.TracebackException.from_exception(error)
    while report.stack and report.stack[0].filename.startswith(_PACKAGE):
        del report.stack[0]
    return report


def explain(error: BaseException, otherwise: str) -> tuple[str, str, int | None]:
    """Logs the traceback, and returns the failure's reason, message and exit code."""
    report = users_part(error)
    parts = list(report.format())

    if isinstance(error, Error) and not report.stack:  # No code of the user's was running.
        return error.reason, _printable(error.message), None
    with contextlib.suppress(OSError, ValueError):  # The function may have closed it.
        print(_printable("".join(parts)), end="", file=sys.__stderr__, flush=True)

    reason, headline, exit_code = summarise(error, otherwise)
    headline = _clip(headline)
    trace = "".join(map(_clip, parts))
    if len(trace) > _MAX_TRACEBACK:
        trace = f"{trace[: _MAX_TRACEBACK // 3]}\n…\n{trace[-_MAX_TRACEBACK * 2 // 3 :]}"
    has_more = report.stack or isinstance(error, SyntaxError)
    return reason, _printable(f"{headline}\n{trace.rstrip()}" if has_more else headline), exit_code


def summarise(error: BaseException, otherwise: str) -> tuple[str, str, int | None]:
    if isinstance(error, Error):
        return error.reason, error.message, None
    if isinstance(error, SystemExit):
        headline = f"called sys.exit({error.code!r})"
        if otherwise == Reason.BAD_MODULE:
            return otherwise, headline, None
        return Reason.EARLY_EXIT, headline, error.code if isinstance(error.code, int) else 1

    kind = type(error).__name__
    headline = f"{kind}: {_text_of(error)}".removesuffix(": ")
    # PyTorch and CuPy have a class of this name, and XLA a status.
    is_exhausted = kind == "OutOfMemoryError" or "RESOURCE_EXHAUSTED: Out of memory" in headline
    if isinstance(error, MemoryError) or is_exhausted:
        return Reason.OUT_OF_MEMORY, headline, None
    if kind == "DistNetworkError" or LOST_PEER.search(headline):
        return Reason.COLLECTIVE_ERROR, headline, None
    return otherwise, headline, None


def _clip(text: str) -> str:
    if len(text) <= _MAX_HEADLINE:
        return text
    return text[:_MAX_HEADLINE] + ("…\n" if text.endswith("\n") else "…")


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its __str__ failed)"


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
