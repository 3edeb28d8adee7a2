"""The time that each study has spent of a budget in hours, over all the launches of its sweep."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from dtsweep.search.studies import Study
from dtsweep.store.ids import digest
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import TimeSpent

ENDING_SECONDS, ENDING_SHARE = 45, 0.3
"""The lesser of these is set aside for starting the winner's workers and writing the report."""


class Clock:
    """A launch's time is charged in equal parts to the studies that run in it."""

    def __init__(
        self,
        studies: Sequence[Study],
        chosen: Collection[str],
        sweep: str,
        store: Store,
        began: float,
    ) -> None:
        """`began` is when the launch began, by `time.monotonic`."""
        self._hours = {study.id: study.hours or 0 for study in studies}
        self._limits = {
            s.id: digest([s.hours, s.samples, *map(list, s.seeds), s.leaders]) for s in studies
        }
        stored: dict[str, TimeSpent] = {}
        for version in store.versions(sweep):
            stored = version.time_spent | stored
        self._before = {study.id: stored.get(study.id, TimeSpent()) for study in studies}
        self._running = [study for study in chosen if not self.has_ended(study)] or list(chosen)
        self._began = began
        self.slots = 1
        """How many jobs may run at once. The driver updates it as nodes come and go."""

    @property
    def allowance(self) -> float:
        """The seconds that the running studies have between them, from their start to their end."""
        return 3600 * sum(self._hours[study] for study in self._running)

    @property
    def slots_for_each_study(self) -> float:
        return max(1, self.slots) / len(self._running)

    @property
    def seconds_left(self) -> float:
        spent = sum(self._before[study].seconds for study in self._running)
        return self.allowance - spent - (time.monotonic() - self._began)

    @property
    def ending_seconds(self) -> float:
        return min(ENDING_SECONDS, ENDING_SHARE * self.allowance)

    def seconds_for_jobs(self, study: str) -> float:
        """Return the time until the study's last job must end, if the others run beside it."""
        left = self.allowance - len(self._running) * self._before[study].seconds
        if study in self._running:
            left = min(left - (time.monotonic() - self._began), self.seconds_left)
        return left - self.ending_seconds

    def has_ended(self, study: str) -> bool:
        """Whether the study has chosen its winner, under the limits that the spec has now."""
        return self._before[study].ended_under == self._limits[study]

    def end(self, study: str, winner_seeds: int) -> int:
        """End the study, and return how many seeds its winner gets. It keeps those that it had."""
        if not self.has_ended(study):
            before = self._before[study]
            seeds = max(winner_seeds, before.winner_seeds)
            self._before[study] = TimeSpent(before.seconds, self._limits[study], seeds)
        return self._before[study].winner_seeds

    def time_spent(self, *, is_charged: bool) -> dict[str, TimeSpent]:
        """Return what to store. A launch that has started no job is not charged."""
        part = (time.monotonic() - self._began) / len(self._running) if is_charged else 0
        return {
            study: replace(spent, seconds=spent.seconds + part) if study in self._running else spent
            for study, spent in self._before.items()
        }
