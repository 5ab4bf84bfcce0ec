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
