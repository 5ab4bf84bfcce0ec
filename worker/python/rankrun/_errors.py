"""The one error type, as in common/base/error.h."""

from enum import Enum


class Reason(str, Enum):
    """The values of status.failure.reason that can arise in a rank's Python."""

    BAD_INPUT = "BadInput"
    BAD_MODULE = "BadModule"
    MISSING_RUNTIME = "MissingRuntime"
    DEVICE_ERROR = "DeviceError"
    COLLECTIVE_ERROR = "CollectiveError"
    FUNCTION_ERROR = "FunctionError"
    EARLY_EXIT = "EarlyExit"
    OUT_OF_MEMORY = "OutOfMemory"
    SYSTEM_ERROR = "SystemError"

    def __str__(self) -> str:
        return self.value


class Error(RuntimeError):
    """A failure of rankrun's. Left uncaught, it fails the rank with this reason."""

    __module__ = "rankrun"

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class RankError(Error):
    """A call has failed on a pool's ranks. Its cause is the function's exception, if it raised one.

    `reason` is one of a job's. `rank` is None if no single rank is at fault. `stacks` says where
    the ranks were, after a crash, a stall or a timeout.
    """

    __module__ = "rankrun"

    def __init__(
        self,
        reason: str,
        message: str,
        rank: int | None = None,
        traceback: str = "",
        stacks: str = "",
    ) -> None:
        super().__init__(str(reason), message)
        self.args = (self.reason, message, rank, traceback, stacks)
        self.rank = rank
        self.traceback = traceback
        self.stacks = stacks

    def __str__(self) -> str:
        place = "" if self.rank is None else f"rank {self.rank}: "
        return f"{place}{self.reason}: {self.message}\n{self.traceback or self.stacks}".rstrip()
