"""How a run's updates are computed. None of it is a setting, since it changes only the rounding."""

import math
from dataclasses import dataclass
from typing import Literal

from dtcore.config import Settings
from dtcore.data import divided


@dataclass(frozen=True, kw_only=True)
class Execution:
    workers: int = 1
    """The number of processes that share each batch."""
    micro_batch: int | None = None
    """The most examples that a process takes at once. None is its whole share."""
    compile: bool | Literal["auto"] = "auto"
    repeatable: bool = True
    """Whether a GPU may use only the algorithms that give the same bits each time."""

    def parts(self, settings: Settings, rank: int = 0) -> list[range]:
        """Return the rows of a batch that one worker takes, in the parts that it takes them in."""
        rows = range(settings.batch_size)
        if settings.ghost_batch_size:
            ghosts = divided(rows, math.ceil(len(rows) / settings.ghost_batch_size))
            return [ghosts[index] for index in divided(range(len(ghosts)), self.workers)[rank]]
        share = divided(rows, self.workers)[rank]
        return divided(share, math.ceil(len(share) / (self.micro_batch or len(rows))))

    def largest_part(self, settings: Settings) -> int:
        return max(len(rows) for rank in range(self.workers) for rows in self.parts(settings, rank))

    def splits(self, settings: Settings) -> bool:
        return self.largest_part(settings) < settings.batch_size


AS_USUAL = Execution()
