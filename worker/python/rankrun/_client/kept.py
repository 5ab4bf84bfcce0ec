"""A value that stays on the ranks."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from rankrun._errors import RankError
from rankrun._messages import Key

if TYPE_CHECKING:
    from rankrun._client.session import Session

_numbers = itertools.count()


class Kept:
    """A value on each of a pool's ranks. Pass it to a call, or `get` it.

    The ranks free it at the first call after its last reference has gone.
    """

    __module__ = "rankrun"

    def __init__(self, pool: object, get: Callable[["Kept"], list[Any]]) -> None:
        self.key: Key = "kept", str(next(_numbers))
        self.pool = pool
        self.session: Session | None = None  # Whose ranks have it.
        self._get = get

    def get(self) -> list[Any]:
        """Each rank's part, as `run` would have returned it."""
        return self._get(self)

    def check(self) -> None:
        if self.session is not None and (cause := self.session.failure):
            message = f"this kept value was lost with its ranks: {cause.message.splitlines()[0]}"
            raise RankError("BadInput", message)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a kept value belongs to its pool, and cannot be pickled")

    def __repr__(self) -> str:
        is_lost = self.session is not None and self.session.failure
        return f"<rankrun.Kept {self.key[1]}{', lost' if is_lost else ''}>"
