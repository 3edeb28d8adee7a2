"""How a study spends its epochs: on a new sample, on more epochs for one, or on another seed.

A study draws samples and prunes them, races its leaders on more seeds, and then trains its winner
on seeds that chose nothing. Every decision is a function of the samples' records and the budget.
A job starts only if the budget can take its sample to the end, and still pay for the winner.
"""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dtsweep.search import pruning, race
from dtsweep.search.budgets import Budget, EpochBudget, Stages, Work
from dtsweep.search.race import Round
from dtsweep.search.studies import Study
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Sample

SAMPLES_TO_FINISH = 3
"""At least this many finish, or one fewer if they would take over half of the budget."""
RACE_SHARE = 0.35
"""The most that the leaders' further seeds may take of a budget, after the winner's."""
SAMPLES_FOR_A_LEADER, MOST_LEADERS = 6, 16
WINNER_SHARE, FEWEST_WINNER_SEEDS = 0.25, 2
"""In a small budget, the winner gets fewer seeds so that they take no more than this share."""
MOST_FAILURES = 10
"""A budget is not spent on more samples once this many, and over half of all, have failed."""


class Step(NamedTuple):
    """Train a sample, which must first be drawn if its number is new, or give it this seed."""

    number: int
    seed: int | None = None


class Allocation:
    def __init__(self, study: Study, budget: Budget | None = None) -> None:
        self.study, self.budget = study, budget or EpochBudget(study.epochs_allowed)
        self.samples: dict[int, Sample] = {}
        self.stops: dict[int, Sequence[int]] = {}
        """For each sample, the epochs at which it is scored: its rungs, and then its end."""
        self.space_is_used_up = False
        self._spent: dict[int, int] = {}
        self.budget.note((), 0)

    # What has happened

    def add(self, sample: Sample, stops: Sequence[int]) -> None:
        self.samples[sample.number], self.stops[sample.number] = sample, stops
        self.update(sample.number)

    def update(self, number: int, **changes: Any) -> Sample:
        self.samples[number] = sample = replace(self.samples[number], **changes)
        self._spent[number] = self._epochs_spent(sample)
        self.budget.note(self.samples.values(), self.epochs_spent)
        return sample

    def start(self, step: Step) -> None:
        if step.seed is None:
            self.update(step.number, state="running")
        else:
            self.record_seed(step, "running")

    def record_score(self, number: int, epochs: int, score: Score) -> bool:
        """Note the sample's score at a rung or at its end, and return whether it trains on."""
        state = "complete" if epochs == self.stops[number][-1] else "pruned"
        scores = self.samples[number].scores | {epochs: score}
        sample = self.update(number, state=state, scores=scores, unscored_epochs=0)
        goes_on = state == "pruned" and sample in self._promotions(self._may_draw())
        if goes_on:
            self.start(Step(number))
        return goes_on

    def record_seed(self, step: Step, outcome: Any) -> None:
        self.update(
            step.number, more_seeds=self.samples[step.number].more_seeds | {step.seed: outcome}
        )

    @property
    def epochs_spent(self) -> int:
        return sum(self._spent.values())

    def _epochs_spent(self, sample: Sample) -> int:
        ended = sum(outcome != "running" for outcome in sample.more_seeds.values())
        trained = sample.seeds * sample.epochs_done + sample.unscored_epochs
        return trained + ended * self.stops[sample.number][-1]

    # What to do next

    def next_step(self) -> Step | None:
        """Return None if there is nothing to do, at least until a running job has ended."""
        may_draw = self._may_draw()
        if sample := next(self._promotions(may_draw), None):
            return Step(sample.number)
        if may_draw:
            return Step(next(n for n in itertools.count() if n not in self.samples))
        return None if self._in_state("running") else self._next_seed()

    @property
    def is_over(self) -> bool:
        return not (self._running_work() or self.next_step())

    def must_stop(self, step: Step, epochs_left: int) -> bool:
        """Whether a running job has turned out so slow that it would take the winner's time."""
        work = Work(self.samples[step.number], epochs_left)
        return bool(self._in_state("complete")) and not self._fits([[work], self._winners_work()])

    def _may_draw(self) -> bool:
        drawn, failed = len(self.samples), len(self._in_state("failed"))
        if self.space_is_used_up or drawn >= min(
            self.study.samples or math.inf, self.study.space.size
        ):
            return False
        if self.study.samples is None and failed >= max(MOST_FAILURES, drawn / 2):
            return False
        running, new = self._running_work(), self._rest_of(None)
        if not any(sample.is_alive for sample in self.samples.values()):
            return self._fits([[new], self._winners_work(None)])
        # The new sample may be one of those that must finish, and the best paused are the others.
        others = self._to_finish() - 1 - len(self._in_state("complete")) - len(running)
        paused = heapq.nlargest(others, self._in_state("pruned"), key=_standing)
        jobs = [new, *running, *map(self._rest_of, paused)]
        return self._fits([jobs, *_race_work(self._rounds(), self.study), self._winners_work(None)])

    def _promotions(self, may_draw: bool) -> Iterator[Sample]:
        samples, to_finish = self.samples.values(), self._to_finish()
        due = pruning.survivors(samples, self.study.search.reduction)
        if not may_draw:
            due = itertools.chain(due, pruning.needed_to_finish(samples, to_finish))
        complete, running = len(self._in_state("complete")), self._running_work()
        race_work = _race_work(self._rounds(), self.study) if complete >= to_finish else []
        is_only_hope = not (complete or running or may_draw) and self.budget.share_left > 0
        too_slow = []
        for sample in due:
            jobs = [*running, self._rest_of(sample)]
            if self._fits([jobs, *race_work, self._winners_work(sample)]):
                yield sample
            else:
                too_slow.append(sample)
        if is_only_hope and too_slow and self.study.hours:  # Its first epochs may overstate it.
            yield max(too_slow, key=_standing)

    def _next_seed(self) -> Step | None:
        """Find a seed that the race lacks. A round has fewer entrants if the budget runs short."""
        entrants, seeds_so_far = list(self.samples.values()), list[int]()
        for size, seeds in self._rounds(len(self._in_state("complete"))):
            entrants = race.ranked(entrants, seeds_so_far)[:size]
            while True:
                steps = [Step(s.number, seed) for s in entrants for seed in seeds]
                missing = [s for s in steps if s.seed not in self.samples[s.number].more_seeds]
                jobs = [self._whole_run(self.samples[step.number]) for step in missing]
                if not missing or self._fits([jobs + self._running_work(), self._winners_work()]):
                    break
                entrants.pop()
            if missing or len(entrants) < 2 or self._running_work():
                return missing[0] if missing and len(entrants) >= 2 else None
            seeds_so_far += seeds
        return None

    def _rounds(self, most_leaders: int = MOST_LEADERS) -> list[Round]:
        study, seeds = self.study, self.study.seeds
        if study.search.cost:
            return []
        if seeds.confirming:
            return [Round(study.leaders or 2, seeds.confirming)]
        if study.samples:
            most_leaders = min(most_leaders, max(2, study.samples // SAMPLES_FOR_A_LEADER))
        allowed = RACE_SHARE * (1 - self.budget.share_of([self._winners_work()]))
        for leaders in range(min(most_leaders, MOST_LEADERS), 1, -1):
            rounds = race.halving_rounds(leaders, seeds.spare)
            if self.budget.share_of(_race_work(rounds, study)) <= allowed:
                return rounds
        return []

    def _to_finish(self) -> int:
        is_tight = self.budget.share_of([[self._rest_of(None)] * SAMPLES_TO_FINISH]) > 0.5
        fewest = SAMPLES_TO_FINISH - 1 if is_tight else SAMPLES_TO_FINISH
        return max([fewest, *(size for size, _ in self._rounds())])

    # The end

    def winners(self) -> list[Sample]:
        """Return the winner, or with a cost the Pareto front."""
        samples = self.samples.values()
        return (
            race.pareto_front(samples) if self.study.search.cost else race.contenders(samples)[:1]
        )

    def winner_seeds(self) -> int:
        """Count the seeds that each winner gets, now that the search is over."""
        count, winners = self._planned_winner_seeds(), self.winners()
        while count > 1 and not self._fits([[self._winner_run(w) for w in winners] * count]):
            count -= 1
        return count

    def _planned_winner_seeds(self) -> int:
        count, run = len(self.study.seeds.winner), self._winner_run(None)
        fewest = count if self.study.search.confirm else FEWEST_WINNER_SEEDS
        while count > fewest and self.budget.share_of([[run] * count]) > WINNER_SHARE:
            count -= 1
        return count

    def _winners_work(self, *joining: Sample | None) -> list[Work]:
        """Return the most that the winners can take, if these and the running samples finish."""
        possible: Iterable[Sample | None] = [*joining, *self._in_state("running")]
        if self.study.search.cost:
            runs = list(map(self._winner_run, (*self.winners(), *possible)))
        else:
            leaders = race.contenders(self._in_state("complete"))[:MOST_LEADERS]
            runs = list(map(self._winner_run, [*leaders, *possible] or [None]))
            runs = [max(runs, key=lambda run: self.budget.share_of([[run]]))]
        return runs * self._planned_winner_seeds()

    # Work that is yet to be done

    @property
    def share_done(self) -> float:
        """Estimate how far the study has got, from 0 to 1, with its winner's seeds as the last."""
        study, by_budget = self.study, min(1, 1 - self.budget.share_left)
        if study.samples is None:
            return by_budget
        stops = (0, *study.rungs(study.most_epochs), study.most_epochs)
        pairs = enumerate(itertools.pairwise(stops))
        usual = sum((end - start) / study.search.reduction**n for n, (start, end) in pairs)
        undrawn = 0 if self.space_is_used_up else study.samples - len(self.samples)
        unfinished = min(self._to_finish(), study.samples) - len(self._in_state("complete"))
        epochs = max(undrawn * usual, unfinished * (study.most_epochs - stops[1]), 0)
        raced = sum(len(sample.more_seeds) for sample in self.samples.values())
        runs = max(0, sum(map(len, _race_work(self._rounds(), study))) - raced)
        left = (
            epochs * len(study.seeds.first) + (runs + len(study.seeds.winner)) * study.most_epochs
        )
        return max(by_budget, self.epochs_spent / (self.epochs_spent + left))

    def _fits(self, stages: Stages) -> bool:
        return self.budget.share_of(stages) <= self.budget.share_left

    def _in_state(self, state: str) -> list[Sample]:
        return [sample for sample in self.samples.values() if sample.state == state]

    def _running_work(self) -> list[Work]:
        outcomes = ((s, o) for s in self._in_state("complete") for o in s.more_seeds.values())
        seeds = [self._whole_run(sample) for sample, outcome in outcomes if outcome == "running"]
        return [*map(self._rest_of, self._in_state("running")), *seeds]

    def _rest_of(self, sample: Sample | None) -> Work:
        """Return the work of taking a sample from its last score to its end."""
        runs, epochs = len(self.study.seeds.first), self.study.most_epochs
        if sample is None:
            return Work(None, epochs, runs, len(self.study.rungs(epochs)) + 1)
        stops = [stop for stop in self.stops[sample.number] if stop > sample.epochs_done]
        return Work(sample, self.stops[sample.number][-1] - sample.epochs_done, runs, len(stops))

    def _whole_run(self, sample: Sample | None) -> Work:
        return Work(sample, self.stops[sample.number][-1] if sample else self.study.most_epochs)

    def _winner_run(self, sample: Sample | None) -> Work:
        return self._whole_run(sample)._replace(is_winner=True)


def _race_work(rounds: Sequence[Round], study: Study) -> list[list[Work]]:
    return [[Work(None, study.most_epochs)] * (size * len(seeds)) for size, seeds in rounds]


def _standing(sample: Sample) -> tuple[int, tuple[float, ...]]:
    return sample.epochs_done, (sample.score or Score(0, 0)).rank
