"""What a module made by `rankrun compile` asks of its host.

Such a module has one import, `rankrun.collective`. It takes a Request, as JSON, and a tensor, and
returns a tensor. The import has side effects, so IREE keeps its calls in the source's order.
"""

import json
from dataclasses import asdict, dataclass, field

MODULE = "rankrun"
FUNCTION = "collective"
VERSION = 1


@dataclass(frozen=True)
class Request:
    operation: str  # Its name in StableHLO.
    # Of ranks; for collective_permute, sources and targets. None is one group of all ranks.
    groups: list[list[int]] | None = None
    ranks: int | None = None  # The world size, if the source fixes it.
    partitions: int = 1
    reduction: str = ""
    unsigned: bool = False  # IREE's integers have no sign.
    dimensions: list[int] = field(default_factory=list)  # To split on, then to join on.
    version: int = VERSION

    def encode(self) -> bytes:
        return json.dumps(asdict(self), separators=(",", ":")).encode()
