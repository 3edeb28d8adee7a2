"""Tests and probes, and their results. Their fields are stored JSON keys."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal

from dtcore.config.evaluation import EvaluationOptions, ProbeOptions, TestPrecision
from dtcore.data import Selection
from dtcore.results.records import Character, Level, Readings, RestartsResult, Snapshots
from dtsweep.store.run_records import Weights
from dtsweep.store.scores import Metric, Score


@dataclass(frozen=True, kw_only=True)
class Evaluation(EvaluationOptions):
    """A test that a sweep asks for. The name belongs to the sweep, and is not part of the id."""

    id: str | None
    """The id is None while the data set is missing."""
    name: str
    selection: Selection
    iterations: int
    checkpoint: Weights
    recorded: bool = False
    """Whether the test came with imported runs. It cannot be run, and its example count is 0."""
    metrics: tuple[str, ...] = ()
    code: str = ""
    """The fingerprint of the source files of `functions`."""
    most: int | None = None
    """Under `iterations: auto`, the cap up to which `iterations` is doubled."""
    precision: TestPrecision = "trained"
    """The default is for older records, whose tests ran in the precision of training."""
    repeats: Literal["unchecked", "impossible", "left out", "allowed"] = "unchecked"
    """What the test does with examples that the run was trained or chosen on."""
    chosen_on: tuple[Selection, ...] = ()
    """The search objectives that chose the run's settings and may share examples with the test."""
    fast: bool = True

    @property
    def options(self) -> EvaluationOptions:
        names = (option.name for option in fields(EvaluationOptions))
        return EvaluationOptions(**{name: getattr(self, name) for name in names})

    @property
    def functions(self) -> tuple[str, ...]:
        """The names of the user's functions that the test calls."""
        return tuple(filter(None, (*self.metrics, self.own_score)))

    @property
    def apart_from_size(self) -> Hashable:
        """A key shared by tests that differ only in size, which form one accuracy curve."""
        examples = self.selection
        loops = dict(examples.options).get("loops")
        return examples.problem, examples.source, loops, self.checkpoint, self.options

    @property
    def runs(self) -> int:
        """How many times the test runs the net on each example."""
        return self.restarts.count if self.restarts else 1

    @property
    def is_objective(self) -> bool:
        return self.selection.stream == "search"

    @property
    def may_repeat(self) -> bool:
        return self.repeats in ("left out", "allowed")

    def score(self, accuracy: list[float], by_position: list[float], metric: Metric) -> Score:
        """Score a curve. One that converged early is extended to the cap, to compare fairly."""
        padding = [accuracy[-1]] * ((self.most or 0) - len(accuracy))
        return Score.of(accuracy + padding, by_position, metric)


@dataclass(frozen=True, kw_only=True)
class Probe:
    """An experiment on a net's hidden state. Like a test, it is stored by id under the run."""

    id: str | None
    name: str
    selection: Selection
    options: ProbeOptions
    checkpoint: Weights
    precision: TestPrecision = "trained"
    fast: bool = True

    @property
    def iterations(self) -> int:
        return self.options.iterations

    @property
    def functions(self) -> tuple[str, ...]:
        return ()


Measurement = Evaluation | Probe


@dataclass(frozen=True, kw_only=True)
class ProbeResult:
    probe: Probe
    readings: Readings
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Flops:
    """Floating-point operations, as `dtcore.evaluate.flops` counts them."""

    once: float
    each_step: float
    """`once` and `each_step` are for one pass over one test example."""
    training: float | None
    """The FLOPs of the whole training, or None if other code trained the run."""
    until_tested: float | None
    """The same as `training`, except that a numbered checkpoint counts only up to its epoch."""

    def after(self, steps: float) -> float:
        return self.once + steps * self.each_step


@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    """The result of one test on one run. Most fields are those of dtcore's `Curve`."""

    evaluation: Evaluation
    accuracy: list[float]
    position_accuracy: list[float]
    seconds: float
    steps: list[float] | None = None
    bits: list[float] | None = None
    levels: tuple[Level, ...] = ()
    passage: tuple[Character, ...] = ()
    snapshots: Snapshots | None = None
    misses: tuple[tuple[int, int], ...] = ()
    example_scores: str = ""
    miss_snapshots: Snapshots | None = None
    second_example: int | None = None
    """The index of the example in `miss_snapshots`. None stands for the first later miss."""
    only_at: list[int] | None = None
    """The iterations that were scored, or None if every iteration from 1 was."""
    parameters: int | None = None
    """The number of parameters of the tested net."""
    metrics: dict[str, list[float | None]] = field(default_factory=dict)
    changing: bool | None = None
    seen: float | None = None
    """The share of the examples that the run was trained or chosen on, if any overlap can exist."""
    left_out: int = 0
    """The number of seen examples that were not scored, which is all of them or none."""
    first_example: int = 0
    """The index of the first scored example, which `snapshots` shows."""
    digest: str = ""
    """A hash of all the test's examples."""
    by_restarts: tuple[RestartsResult, ...] = ()
    flops: Flops | None = None
    drifted: bool = False
    """Whether the tested weights come from training the run again, with different rounding."""

    @property
    def iterations(self) -> list[int]:
        return self.only_at or list(range(1, len(self.accuracy) + 1))

    @property
    def length(self) -> int:
        return self.only_at[-1] if self.only_at else len(self.accuracy)

    @property
    def seen_and_scored(self) -> float:
        return 0 if self.left_out else self.seen or 0

    def score(self, metric: Metric) -> Score:
        return self.evaluation.score(self.accuracy, self.position_accuracy, metric)

    @property
    def steps_taken(self) -> Sequence[float]:
        """The mean steps at each iteration. A net that does not halt takes them all."""
        return self.steps or self.iterations
