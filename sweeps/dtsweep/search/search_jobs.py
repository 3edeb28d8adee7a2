"""The jobs of all of a sweep's studies, which take turns."""

import math
from collections.abc import Sequence
from statistics import fmean

from dtsweep.jobs.messages import Event, Job, JobSource
from dtsweep.search.allocation import MOST_LEADERS
from dtsweep.search.study_jobs import StudyJobs

MOST_AT_ONCE = 1000
"""This stands for the number of samples to come, where only a budget limits it."""


class SearchJobs(JobSource):
    def __init__(self, studies: Sequence[StudyJobs]) -> None:
        self._studies = studies
        self._study_of: dict[Job, StudyJobs] = {}
        for study in studies:
            study.resume()

    @property
    def exhausted(self) -> bool:
        return not (self._study_of or any(study.has_work for study in self._studies))

    @property
    def jobs_left(self) -> int:
        """Estimate it: the samples to draw, or at least those that may go on or get more seeds."""
        return sum(max(_undrawn(s), min(len(s.cells), MOST_LEADERS)) for s in self._studies)

    @property
    def at_once(self) -> int:
        return min(self.jobs_left, sum(s.tpe_limit or self.jobs_left for s in self._studies))

    @property
    def share_done(self) -> float:
        return fmean(study.allocation.share_done for study in self._studies)

    def advice(self, slots: int) -> str:
        """Tell the user if TPE's limit leaves some of the slots unused, or else return nothing."""
        at_once = sum(study.tpe_limit or slots for study in self._studies)
        undrawn = sum(_undrawn(study) for study in self._studies if study.study.samples)
        if at_once >= (usable := min(slots, undrawn)):
            return ""
        rounds, fewest = math.ceil(undrawn / at_once), math.ceil(undrawn / usable)
        return (
            f"TPE learns only from samples that have ended, so {at_once:,} run at once where "
            f"{usable:,} would fit: about {rounds:,} rounds in place of {fewest:,}. To fill them "
            f"all, and draw more samples blindly, add `--set search.concurrency={usable}`."
        )

    def take(self) -> Job | None:
        """The study that has had the least of the workers goes first, so all have as much."""
        for study in sorted(self._studies, key=lambda s: (len(s.running), s.busy_seconds)):
            if job := study.take():
                self._study_of[job] = study
                return job
        return None

    def handle_event(self, job: Job, event: Event) -> bool:
        goes_on = self._study_of[job].handle_event(job, event)
        if not goes_on:
            del self._study_of[job]
        return goes_on


def _undrawn(jobs: StudyJobs) -> int:
    if jobs.allocation.space_is_used_up:
        return 0
    return jobs.study.samples - len(jobs.cells) if jobs.study.samples else MOST_AT_ONCE
