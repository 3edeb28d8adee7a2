"""What the store keeps as JSON. `migrate.py` brings earlier records to this shape."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from dtcore.config import Settings
from dtcore.config.evaluation import EvaluationOptions, ProbeOptions, TestPrecision
from dtcore.config.settings import COMMON
from dtcore.data import Selection
from dtcore.results.records import Character, Epoch, Level, Readings, Restarted, Snapshots
from dtsweep.store.scores import Cost, Metric, Score
from dtsweep.text.labels import as_plain_text
from dtsweep.text.words import assignments
from dtsweep.user_code.recording.inputs import joined

DEFAULT_ARM = "baseline"

State = Literal["new", "partial", "running", "complete", "diverged", "pruned", "failed"]
Weights = Literal["best", "last"] | int
"""A number stands for the weights after so many epochs."""
Id = Annotated[str, Field(pattern=r"^[\w-]*$")]
"""It becomes part of a path, and a record may have come from someone else."""
Stage = Literal["grid", "search", "best", "confirm"]


@dataclass(frozen=True, kw_only=True)
class Resources:
    cpu: float = 1.0
    gpu: float | Literal["auto"] = "auto"
    fast: bool = True
    """Whether the fast paths may be used."""

    @property
    def threads(self) -> int:
        return max(1, int(self.cpu))


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A stretch of training in one place, from `first_epoch` until the next segment begins."""

    first_epoch: int
    started: str
    node: str
    device: str
    gpus_assigned: tuple[str, ...]
    threads: int
    precision: str
    versions: dict[str, str]
    commit: str | None
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What is known of a run that upstream's code trained."""

    name: str
    val_accuracy: float | None


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """What a checkpoint says besides its weights, for readers without torch."""

    settings: Settings
    state: Literal["partial", "complete", "diverged"]
    history: tuple[Epoch, ...]
    train_accuracy: float | None
    segments: tuple[Segment, ...]
    origin: Origin | None = None
    """An imported run has this, and neither history nor segments."""
    can_go_on: bool = False
    """Whether it is complete and has kept its optimizer's state."""
    weights_id: str | None = None
    """That of the checkpoint which it describes, where that was recorded."""

    @property
    def val_accuracy(self) -> float | None:
        return (self.origin or self.history[-1]).val_accuracy

    @property
    def best_fit(self) -> float | None:
        """Its training accuracy, or its best in validation if its last epochs made it worse."""
        scores = (self.train_accuracy, *(epoch.val_accuracy for epoch in self.history))
        return max((score for score in scores if score is not None), default=None)

    @property
    def best_epoch(self) -> int | None:
        """After how many epochs it had its best weights."""
        scores = [(e.val_accuracy, e.epoch + 1) for e in self.history if e.val_accuracy is not None]
        return max(scores)[1] if scores else None

    def epoch_of(self, weights: Weights) -> int | None:
        if isinstance(weights, int):
            return weights
        return self.best_epoch if weights == "best" else self.epochs_done

    @property
    def epochs_done(self) -> int:
        return self.settings.epochs if self.origin else len(self.history)

    @property
    def seconds(self) -> float:
        return sum(epoch.seconds for epoch in self.history)


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """What a run of a user's code depended on, beyond what is in its id."""

    first_losses: tuple[float | None, ...]
    """Those of a short, fixed training on two examples. It is empty if that could not be done."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The hashes of what it read only as it trained, by their paths from the code's folder."""

    def has_losses(self, losses: Sequence[float | None]) -> bool:
        """Another CPU may round them otherwise."""
        pairs = zip(self.first_losses, losses, strict=False)
        return all(math.isclose(a or 0, b or 0, rel_tol=1e-4, abs_tol=1e-7) for a, b in pairs)

    def having_read(self, inputs: dict[str, str]) -> "Footprint":
        return replace(self, inputs=joined(self.inputs, inputs))

    def contradicts(self, other: "Footprint") -> bool:
        differ = (other.inputs.get(name, own) != own for name, own in self.inputs.items())
        return any(differ) or not self.has_losses(other.first_losses)


@dataclass(frozen=True, kw_only=True)
class Failure:
    error: str
    node: str | None
    time: str


@dataclass(frozen=True, kw_only=True)
class Evaluation(EvaluationOptions):
    """A measurement that a sweep wants of a run. Its name is the sweep's, and not in its id."""

    id: str | None
    """None while its data set is missing."""
    name: str
    selection: Selection
    iterations: int
    checkpoint: Weights
    recorded: bool = False
    """It came with imported runs, and cannot be made. Its count of examples is 0, for unknown."""
    metrics: tuple[str, ...] = ()
    code: str = ""
    """The user's functions, and the fingerprint of their source files."""
    most: int | None = None
    """Under `iterations: auto`, the cap up to which `iterations` is doubled."""
    precision: TestPrecision = "trained"
    """Records that lack it were made in the precision of training."""
    repeats: Literal["unchecked", "impossible", "left out", "allowed"] = "unchecked"
    """What becomes of examples that had a part in making the run."""
    chosen_on: tuple[Selection, ...] = ()
    """The objectives that chose the run's settings, where it may share examples with them."""
    fast: bool = True

    @property
    def options(self) -> EvaluationOptions:
        return EvaluationOptions(
            **{f.name: getattr(self, f.name) for f in fields(EvaluationOptions)}
        )

    @property
    def apart_from_size(self) -> Hashable:
        """Tests that agree in this differ only in size, and make one curve of accuracy by size."""
        examples = self.selection
        loops = dict(examples.options).get("loops")
        return examples.problem, examples.source, loops, self.checkpoint, self.options

    @property
    def runs(self) -> int:
        """How often the net is run on each example."""
        return self.restarts.count if self.restarts else 1

    @property
    def is_objective(self) -> bool:
        return self.selection.stream == "search"

    @property
    def may_repeat(self) -> bool:
        return self.repeats in ("left out", "allowed")

    def score(self, accuracy: list[float], by_position: list[float], metric: Metric) -> Score:
        """A run that stopped changing keeps its accuracy up to the cap, which its rivals share."""
        rest = [accuracy[-1]] * ((self.most or 0) - len(accuracy))
        return Score.of(accuracy + rest, by_position, metric)


@dataclass(frozen=True, kw_only=True)
class Probe:
    """An experiment on a run's state. Like an evaluation, it has its own id under the run."""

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
    def metrics(self) -> tuple[str, ...]:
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
    """Both are for one run on one example of a test."""
    training: float | None
    """The whole run's, unless other code trained it."""
    until_tested: float | None
    """The same, but for a numbered checkpoint only up to its epoch."""

    def after(self, steps: float) -> float:
        return self.once + steps * self.each_step


@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    """An evaluation's result on one run: the fields of `Curve`."""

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
    only_at: list[int] | None = None
    """The iterations that were read, if not all from 1."""
    parameters: int | None = None
    """How many the tested net has."""
    metrics: dict[str, list[float | None]] = field(default_factory=dict)
    changing: bool | None = None
    seen: float | None = None
    """The share of the test's examples that had a part in making the run, if any could have."""
    left_out: int = 0
    """How many of those were not scored: all of them, or none."""
    first_example: int = 0
    """The number of the first one that was scored, which `snapshots` shows."""
    digest: str = ""
    """A hash of all the test's examples."""
    by_restarts: tuple[Restarted, ...] = ()
    flops: Flops | None = None
    drifted: bool = False
    """Whether its weights are from a second training, which rounded otherwise than the run did."""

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


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One suggestion of a study, and what became of it."""

    study: Id
    number: int
    parameters: tuple[str, ...]
    """The settings that were drawn for it."""
    state: Literal["running", "complete", "diverged", "pruned", "failed"] = "running"
    scores: dict[int, Score] = field(default_factory=dict)
    """By the epochs done: at each rung, and at the end."""
    metric: Metric = "final"
    cost: Cost | None = None
    remembered: int | None = None
    """If an earlier study tried it, and not this one's budget: for how many epochs."""

    @property
    def score(self) -> Score | None:
        return self.scores[max(self.scores)] if self.scores else None

    @property
    def is_own(self) -> bool:
        return self.remembered is None


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A finalist of a search, and one test of the objective that chose it."""

    search: str
    values: tuple[tuple[str, str], ...]
    """The settings that the search decided, as a spec writes them."""
    selection: Selection


@dataclass(frozen=True, kw_only=True)
class NetFacts:
    """What was learnt by building a cell's net, for readers without torch."""

    parameters: int | None
    reads_tokens: bool
    deepest: int | None
    """The most iterations that it can take on a token, if there is a limit."""
    unused: tuple[str, ...]
    """The settings that mean nothing to it."""
    trained_to: int | None = None
    """The iterations that it was trained for, where those are not `max_iters`."""

    def depth(self, iterations: int) -> int:
        return min(iterations, self.deepest or iterations)


@dataclass(frozen=True, kw_only=True)
class Cell:
    """An arm at one point of its grid, over all its seeds."""

    arm: str
    axes: tuple[str, ...]
    """The settings that place it in the grid."""
    settings: Settings
    runs: dict[int, Id | None]
    """Run ids by seed; None while the data set is missing."""
    evaluations: tuple[Evaluation, ...]
    resources: Resources
    stage: Stage = "grid"
    sample: Sample | None = None
    probes: tuple[Probe, ...] = ()
    trains: bool = True
    """False where the runs are another sweep's, or imported."""
    imported: bool = False
    """Then the runs have no seeds, and the keys of `runs` only number them."""
    parents: dict[int, Id] = field(default_factory=dict)
    """By seed, the run that `init_from` comes to."""
    keep_epochs: tuple[int, ...] = ()
    """Its runs are to keep their weights after these, though no test may need them."""
    net: NetFacts
    constant: Annotated[frozenset[str], Field(exclude=True)] = frozenset()
    """The settings, and perhaps "arm", that do not vary in its sweep. Its label leaves them out."""
    labels: Annotated[tuple[tuple[str, str], ...], Field(exclude=True)] = ()
    """The names that the spec's `report` section replaces, each with what people read instead."""

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return (*self.evaluations, *self.probes)

    def values(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: self.settings.value(name) for name in names}

    def settings_at(self, seed: int) -> Settings:
        return replace(self.settings, seed=seed, init_from=self.parents.get(seed))

    @property
    def objectives(self) -> tuple[Evaluation, ...]:
        """In a search, an evaluation for each size of the objective."""
        return tuple(each for each in self.evaluations if each.is_objective)

    @property
    def halts(self) -> bool:
        return self.settings.halting != "none"

    @property
    def place(self) -> str:
        """The arm and the grid point, in words."""
        point = assignments(self.values(self.axes))
        if point and self.arm == DEFAULT_ARM:
            return point
        return f"{self.arm} ({point})" if point else self.arm

    @property
    def name(self) -> str:
        """What the tables call it, whichever other cells there are."""
        return self.place if self.sample is None else f"{self.place} #{self.sample.number}"

    @property
    def arm_label(self) -> str:
        return dict(self.labels).get(self.arm, self.arm)

    @property
    def varied(self) -> tuple[str, ...]:
        return (*self.axes, *(self.sample.parameters if self.sample else ()))

    @property
    def label(self) -> str:
        """What people read: only what tells it from the other cells of its sweep."""
        given = dict(self.labels)
        if self.name != self.arm and self.name in given:
            return given[self.name]
        point = assignments(self.values(tuple(n for n in self.varied if n not in self.constant)))
        arm = "" if "arm" in self.constant or self.arm == DEFAULT_ARM else self.arm
        arm = given.get(self.arm, arm)
        head = f"{arm} #{self.sample.number}".strip() if self.sample else arm
        return f"{head} ({point})" if head and point else head or point or self.arm


@dataclass(frozen=True, kw_only=True)
class Candidate(Cell):
    """A search's sample with its runs, which are tested on the objective alone."""

    sample: Sample = field()


@dataclass(frozen=True, kw_only=True)
class Finalist(Cell):
    """One of a search's best samples, with the spec's tests, and under `confirm` on fresh seeds."""

    sample: Sample = field()


def _as_its_kind(cell: Cell) -> Cell:
    return Finalist(**vars(cell)) if cell.sample else cell


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """A spec's cells. They only refer to runs, which other sweeps may share."""

    name: str
    description: str
    baseline: str
    spec: dict[str, Any]
    """As it was understood, with `extends` and `--set` applied."""
    command: str
    cells: tuple[Annotated[Cell, AfterValidator(_as_its_kind)], ...]
    studies: dict[Id, int] = field(default_factory=dict)
    """The number of samples that each study is to have, by its id."""
    searched: bool = False
    """Whether every study has had all its samples."""
    notices: tuple[str, ...] = ()
    """What `runs_from` or an import left out."""
    unchecked: tuple[str, ...] = ()
    """Why its tests could not be compared with all that had a part in its runs."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    """The fingerprints of its data sets, by name."""
    looks: int = 1
    """Under `seeds: {start, most}`, how often a cell may be judged as its seeds grow."""
    growing: bool = False
    """Whether its cells may still be given more seeds."""

    @property
    def tested_cells(self) -> list[Cell]:
        """Those that have the spec's tests, which a search's candidates do not."""
        return [cell for cell in self.cells if not isinstance(cell, Candidate)]

    @property
    def candidates(self) -> list[Candidate]:
        return [cell for cell in self.cells if isinstance(cell, Candidate)]

    @property
    def finalists(self) -> list[Finalist]:
        return [cell for cell in self.cells if isinstance(cell, Finalist)]

    def labelled(self) -> "Sweep":
        """The same sweep, with cells whose labels leave out what does not vary."""
        seen: dict[str, set[Any]] = defaultdict(set)
        for cell in self.cells:
            for name, value in (cell.values(cell.varied) | {"arm": cell.arm}).items():
                seen[name].add(value)
        constant = frozenset(name for name, values in seen.items() if len(values) == 1)
        given = (self.spec.get("report") or {}).get("labels") or {}
        labels = tuple((name, as_plain_text(label)) for name, label in given.items())
        cells = (replace(cell, constant=constant, labels=labels) for cell in self.cells)
        return replace(self, cells=tuple(cells))

    def varied(self) -> list[str]:
        """The settings in which the cells differ."""
        names = self.setting_names()
        return [n for n in names if len({cell.settings.value(n) for cell in self.cells}) > 1]

    def setting_names(self) -> list[str]:
        """The built-in settings but the seed, and then the user's own."""
        ours = (name for cell in self.cells for name, _ in cell.settings.of_parts)
        own = sorted({name for cell in self.cells for name, _ in cell.settings.own})
        return [name for name in dict.fromkeys((*COMMON, *ours, *own)) if name != "seed"]
