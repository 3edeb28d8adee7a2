"""How a study spends its epochs: on a new sample, on more epochs for one, or on another seed.

A study draws samples and prunes them, races its leaders on more seeds, and then trains its winner
on seeds that chose nothing. Every decision is a function of the samples' records and the budget.
A job starts only if the budget can take its sample to the end, and still pay for the winner.
"""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from dtsweep.search import pruning, race
from dtsweep.search.budgets import Work
from dtsweep.search.race import Round
from dtsweep.search.studies import Study
from dtsweep.search.study_state import Step, StudyState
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


class Allocation(StudyState):
    def record_score(self, number: int, epochs: int, score: Score) -> bool:
        """Note the sample's score at a rung or at its end, and return whether it trains on."""
        state = "complete" if epochs == self.stops[number][-1] else "pruned"
        scores = self.samples[number].scores | {epochs: score}
        sample = self.update(number, state=state, scores=scores, unscored_epochs=0)
        goes_on = state == "pruned" and sample in self._promotions(self._may_draw())
        if goes_on:
            self.start(Step(number))
        return goes_on

    def next_step(self) -> Step | None:
        """Return None if there is nothing to do, at least until a running job has ended."""
        may_draw = self._may_draw()
        if sample := next(self._promotions(may_draw), None):
            return Step(sample.number)
        if may_draw:
            return Step(next(n for n in itertools.count() if n not in self.samples))
        return None if self.in_state("running") else self._next_seed()

    @property
    def is_over(self) -> bool:
        return not (self.running_work() or self.next_step())

    def must_stop(self, step: Step, epochs_left: int) -> bool:
        """Whether a running job has turned out so slow that it would take the winner's time."""
        work = Work(self.samples[step.number], epochs_left)
        return bool(self.in_state("complete")) and not self.fits([[work], self._winners_work()])

    def _may_draw(self) -> bool:
        drawn, failed = len(self.samples), len(self.in_state("failed"))
        most = min(self.study.samples or math.inf, self.study.space.size)
        if self.space_is_used_up or drawn >= most:
            return False
        if self.study.samples is None and failed >= max(MOST_FAILURES, drawn / 2):
            return False
        running, new = self.running_work(), self.rest_of(None)
        if not any(sample.is_alive for sample in self.samples.values()):
            return self.fits([[new], self._winners_work(None)])
        # The new sample may be one of those that must finish, and the best paused are the others.
        rounds = self._rounds()
        others = self._to_finish(rounds) - 1 - len(self.in_state("complete")) - len(running)
        paused = heapq.nlargest(others, self.in_state("pruned"), key=_standing)
        jobs = [new, *running, *map(self.rest_of, paused)]
        return self.fits([jobs, *_race_work(rounds, self.study), self._winners_work(None)])

    def _promotions(self, may_draw: bool) -> Iterator[Sample]:
        """Yield the pruned samples that are due to go on, if the budget can finish them."""
        samples, rounds = self.samples.values(), self._rounds()
        to_finish = self._to_finish(rounds)
        due = pruning.survivors(samples, self.study.search.reduction)
        if not may_draw:
            due = itertools.chain(due, pruning.needed_to_finish(samples, to_finish))
        complete, running = len(self.in_state("complete")), self.running_work()
        race_work = _race_work(rounds, self.study) if complete >= to_finish else []
        is_only_hope = not (complete or running or may_draw) and self.budget.share_left > 0
        too_slow = []
        for sample in due:
            jobs = [*running, self.rest_of(sample)]
            if self.fits([jobs, *race_work, self._winners_work(sample)]):
                yield sample
            else:
                too_slow.append(sample)
        if is_only_hope and too_slow and self.study.hours:  # Its first epochs may overstate it.
            yield max(too_slow, key=_standing)

    def _next_seed(self) -> Step | None:
        """Find a seed that the race lacks. A round has fewer entrants if the budget runs short."""
        entrants, seeds_so_far = list(self.samples.values()), list[int]()
        for size, seeds in self._rounds(len(self.in_state("complete"))):
            entrants = race.ranked(entrants, seeds_so_far)[:size]
            while True:
                steps = [Step(s.number, seed) for s in entrants for seed in seeds]
                missing = [s for s in steps if s.seed not in self.samples[s.number].more_seeds]
                jobs = [self.whole_run(self.samples[step.number]) for step in missing]
                if not missing or self.fits([jobs + self.running_work(), self._winners_work()]):
                    break
                entrants.pop()
            is_running = any(
                s.more_seeds.get(seed) == "running" for s in entrants for seed in seeds
            )
            if missing or is_running or len(entrants) < 2:
                return missing[0] if missing and len(entrants) >= 2 else None
            seeds_so_far += seeds
        return None

    def _rounds(self, most_leaders: int = MOST_LEADERS) -> list[Round]:
        """Plan the largest race that keeps to its share of the budget."""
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

    def _to_finish(self, rounds: Sequence[Round]) -> int:
        is_tight = self.budget.share_of([[self.rest_of(None)] * SAMPLES_TO_FINISH]) > 0.5
        fewest = SAMPLES_TO_FINISH - 1 if is_tight else SAMPLES_TO_FINISH
        return max([fewest, *(size for size, _ in rounds)])

    def winners(self) -> list[Sample]:
        """Return the winner, or with a cost the Pareto front."""
        samples = self.samples.values()
        if self.study.search.cost:
            return race.pareto_front(samples)
        return race.contenders(samples)[:1]

    def winner_seeds(self) -> int:
        """Count the seeds that each winner gets, now that the search is over."""
        count, winners = self._planned_winner_seeds(), self.winners()
        while count > 1 and not self.fits([[self._winner_run(w) for w in winners] * count]):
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
        possible: Iterable[Sample | None] = [*joining, *self.in_state("running")]
        if self.study.search.cost:
            runs = list(map(self._winner_run, (*self.winners(), *possible)))
        else:
            leaders = race.contenders(self.in_state("complete"))[:MOST_LEADERS]
            runs = list(map(self._winner_run, [*leaders, *possible] or [None]))
            runs = [max(runs, key=lambda run: self.budget.share_of([[run]]))]
        return runs * self._planned_winner_seeds()

    @property
    def share_done(self) -> float:
        """Estimate how far the study has got, from 0 to 1, with its winner's seeds as the last."""
        study, by_budget = self.study, min(1, self.budget.share_spent)
        if study.samples is None:
            return by_budget
        stops = (0, *study.rungs(study.most_epochs), study.most_epochs)
        pairs = enumerate(itertools.pairwise(stops))
        for_a_sample = sum((end - start) / study.search.reduction**n for n, (start, end) in pairs)
        undrawn = 0 if self.space_is_used_up else study.samples - len(self.samples)
        rounds = self._rounds()
        unfinished = min(self._to_finish(rounds), study.samples) - len(self.in_state("complete"))
        epochs = max(undrawn * for_a_sample, unfinished * (study.most_epochs - stops[1]), 0)
        raced = sum(len(sample.more_seeds) for sample in self.samples.values())
        runs = max(0, sum(map(len, _race_work(rounds, study))) - raced)
        runs += len(study.seeds.winner)
        left = epochs * len(study.seeds.first) + runs * study.most_epochs
        return max(by_budget, self.epochs_spent / (self.epochs_spent + left))

    def _winner_run(self, sample: Sample | None) -> Work:
        return self.whole_run(sample)._replace(is_winner=True)


def _race_work(rounds: Sequence[Round], study: Study) -> list[list[Work]]:
    return [[Work(None, study.most_epochs)] * (size * len(seeds)) for size, seeds in rounds]


def _standing(sample: Sample) -> tuple[int, tuple[float, ...]]:
    return sample.epochs_done, (sample.score or Score(0, 0)).rank
