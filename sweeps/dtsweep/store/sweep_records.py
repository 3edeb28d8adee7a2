"""The JSON records of a sweep and its cells. Their fields are stored keys."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field

from dtcore.config import Settings
from dtcore.config.settings import COMMON
from dtcore.data import Selection
from dtsweep.store.measurements import Evaluation, Measurement, Probe
from dtsweep.store.scores import Cost, Metric, Score
from dtsweep.text.labels import as_plain_text
from dtsweep.text.words import assignments

DEFAULT_ARM = "baseline"

Id = Annotated[str, Field(pattern=r"^[\w-]*$")]
"""An id is checked because it becomes part of a path, and a record may come from someone else."""
Stage = Literal["grid", "search", "best", "confirm"]
SeedOutcome = Score | Literal["running", "failed"]


@dataclass(frozen=True, kw_only=True)
class Resources:
    cpu: float = 1.0
    gpu: float | Literal["auto"] = "auto"
    fast: bool = True
    """Whether the fast paths may be used."""
    workers: int | None = None
    micro_batch: int | None = None
    compile: bool | Literal["auto"] = "auto"
    repeatable: bool = True

    @property
    def processes(self) -> int:
        """How many processes train one run: `workers`, or else one for each GPU."""
        return self.workers or (1 if self.gpu == "auto" else max(1, int(self.gpu)))

    @property
    def cpus(self) -> float:
        """A trial's CPUs, which its processes share. Each of several gets at least one."""
        return self.cpu if self.processes == 1 else max(self.cpu, self.processes)

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))


class Pace(NamedTuple):
    """The seconds that one run of a sample takes for an epoch, and for a score on the objective."""

    epoch: float
    objective: float


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One set of values that a search's study suggested, and how it scored."""

    study: Id
    number: int
    parameters: tuple[str, ...]
    """The names of the settings and variables that the sampler drew."""
    guessed: tuple[str, ...] = ()
    """The names of those whose values came from `search.start`."""
    from_variables: tuple[str, ...] = ()
    """If a variable was drawn, the names of the settings that formulas worked out."""
    state: Literal["running", "complete", "diverged", "pruned", "failed"] = "running"
    seeds: int = 1
    """The number of its first seeds, which every sample has."""
    scores: dict[int, Score] = field(default_factory=dict)
    """The first seeds' mean at each rung and at the end, by the number of epochs done."""
    unscored_epochs: int = 0
    """The epochs that its runs trained after their last score, if they did not reach the next."""
    more_seeds: dict[int, SeedOutcome] = field(default_factory=dict)
    """The final score of each seed that it was given as a leader."""
    metric: Metric = "final"
    cost: Cost | None = None
    remembered: int | None = None
    """For a sample from an earlier study, the epochs that it was trained for there."""
    pace: Pace | None = None
    """It is timed only under a budget in hours."""

    @property
    def epochs_done(self) -> int:
        """The epochs at its last score."""
        return max(self.scores, default=0)

    @property
    def score(self) -> Score | None:
        """Its last score, as a mean over all the seeds that it has had."""
        return self.score_with(None)

    def score_with(self, more_seeds: Container[int] | None) -> Score | None:
        """Return the mean over its first seeds and these others, or over all if that is None."""
        last = self.scores.get(self.epochs_done)
        more = [
            score
            for seed, score in self.more_seeds.items()
            if isinstance(score, Score) and (more_seeds is None or seed in more_seeds)
        ]
        return Score.mean([last] * self.seeds + more) if last and more else last

    @property
    def seeds_scored(self) -> int:
        return self.seeds + sum(isinstance(score, Score) for score in self.more_seeds.values())

    @property
    def is_alive(self) -> bool:
        return self.state not in ("diverged", "failed")

    @property
    def drawn_here(self) -> bool:
        return self.remembered is None


@dataclass(frozen=True)
class TimeSpent:
    """What a study has used of a budget in hours."""

    seconds: float = 0
    ended_under: str = ""
    """Once it has chosen a winner, a hash of its limits. If they change, it may go on."""
    winner_seeds: int = 0
    """The number of seeds that there was time to give its winner."""


@dataclass(frozen=True)
class Tuning:
    """What a search spent on choosing a cell's settings."""

    search: str
    samples: int
    epochs: int
    always_drawn: tuple[str, ...]
    ever_drawn: tuple[str, ...]
    """The names of the settings that every sample drew, and that any did."""


@dataclass(frozen=True, kw_only=True)
class SearchChoice:
    """The settings of a search's finalist, and one set of examples on which it was chosen."""

    search: str
    values: tuple[tuple[str, str], ...]
    """The settings that the search decided, as a spec writes them."""
    selection: Selection


@dataclass(frozen=True, kw_only=True)
class NetFacts:
    """Facts found by building a cell's net, stored so that reading them needs no torch."""

    parameters: int | None
    reads_tokens: bool
    deepest: int | None
    """The most iterations that the net can take on one token, if there is a limit."""
    unused: tuple[str, ...]
    """The settings that have no effect on the cell."""
    trained_to: int | None = None
    """The number of iterations in training, if that differs from `max_iters`."""

    def depth(self, iterations: int) -> int:
        return min(iterations, self.deepest or iterations)


@dataclass(frozen=True, kw_only=True)
class Cell:
    """An arm at one point of its grid, over all its seeds."""

    arm: str
    axes: tuple[str, ...]
    """The names of the settings that give the cell's place in the grid."""
    settings: Settings
    variables: dict[str, float] = field(default_factory=dict)
    """The values of the spec's variables, which its formulas read."""
    runs: dict[int, Id | None]
    """The run id for each seed. An id is None while the data set is missing."""
    evaluations: tuple[Evaluation, ...]
    resources: Resources
    stage: Stage = "grid"
    sample: Sample | None = None
    tuning: Tuning | None = None
    """In a grid, the earlier search whose winner has this cell's very settings."""
    probes: tuple[Probe, ...] = ()
    trains: bool = True
    """Whether the sweep trains the runs. It does not if they are imported or from `runs_from`."""
    imported: bool = False
    """Imported runs have no seeds, so the keys of `runs` only number them."""
    parents: dict[int, Id] = field(default_factory=dict)
    """For each seed, the id of the run that `init_from` refers to."""
    keep_epochs: tuple[int, ...] = ()
    """The epochs after which to save the weights, even if no test needs them."""
    net: NetFacts
    constant: Annotated[frozenset[str], Field(exclude=True)] = frozenset()
    """The settings, and perhaps "arm", that do not vary in the sweep. `label` leaves them out."""
    labels: Annotated[tuple[tuple[str, str], ...], Field(exclude=True)] = ()
    """The pairs of name and label from the spec's `report.labels`."""

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return (*self.evaluations, *self.probes)

    def value(self, name: str) -> Any:
        """Return the value of a setting or a variable."""
        return self.variables.get(name, self.settings.value(name))

    def values(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: self.value(name) for name in names}

    def flat(self) -> dict[str, Any]:
        return self.settings.flat() | self.variables

    def settings_at(self, seed: int) -> Settings:
        return replace(self.settings, seed=seed, init_from=self.parents.get(seed))

    @property
    def objectives(self) -> tuple[Evaluation, ...]:
        """In a search, one test for each size of the objective."""
        return tuple(test for test in self.evaluations if test.is_objective)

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
        """The cell's name in tables, which does not depend on the other cells."""
        return self.place if self.sample is None else f"{self.place} #{self.sample.number}"

    @property
    def arm_label(self) -> str:
        return dict(self.labels).get(self.arm, self.arm)

    @property
    def varied(self) -> tuple[str, ...]:
        return (*self.axes, *(self.sample.parameters if self.sample else ()))

    @property
    def label(self) -> str:
        """The cell's name in reports, with only what tells it from the other cells of its sweep."""
        labels = dict(self.labels)
        if self.name != self.arm and self.name in labels:
            return labels[self.name]
        varying = tuple(name for name in self.varied if name not in self.constant)
        point = assignments(self.values(varying))
        arm = "" if "arm" in self.constant or self.arm == DEFAULT_ARM else self.arm
        head = labels.get(self.arm, arm)
        if self.sample:
            head = f"{head} #{self.sample.number}".strip()
        return f"{head} ({point})" if head and point else head or point or self.arm


@dataclass(frozen=True, kw_only=True)
class Candidate(Cell):
    """A search's sample with its runs, which are tested on the objective alone."""

    sample: Sample = field()

    @property
    def drawn(self) -> dict[str, Any]:
        return self.values(self.sample.parameters)

    @property
    def first_runs(self) -> dict[int, Id | None]:
        """The runs without those of the seeds that it was given as a leader."""
        return {seed: self.runs[seed] for seed in self.runs if seed not in self.sample.more_seeds}


@dataclass(frozen=True, kw_only=True)
class Finalist(Cell):
    """A search's winner, or a point of its front. It gets the spec's tests, on new seeds."""

    sample: Sample = field()


def _as_finalist_if_sampled(cell: Cell) -> Cell:
    return Finalist(**vars(cell)) if cell.sample else cell


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """A spec's cells. They only refer to runs, which other sweeps may share."""

    name: str
    description: str
    baseline: str
    spec: dict[str, Any]
    """The spec's content, with `extends` and `--set` applied."""
    command: str
    cells: tuple[Annotated[Cell, AfterValidator(_as_finalist_if_sampled)], ...]
    studies: dict[Id, int] = field(default_factory=dict)
    """The most samples that each study is to draw, by its id, or 0 if only a budget limits it."""
    time_spent: dict[Id, TimeSpent] = field(default_factory=dict)
    """Under a budget in hours, what each study has used."""
    searched: bool = False
    """Whether every study has had all its samples."""
    notices: tuple[str, ...] = ()
    """Messages about what `runs_from` or an import left out."""
    unchecked: tuple[str, ...] = ()
    """The reasons why the tests could not be checked against every example that the runs saw."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each data set, by its name."""
    looks: int = 1
    """Under `seeds: {start, most}`, how many times a cell may be judged as it gets more seeds."""
    growing: bool = False
    """Whether the cells may still be given more seeds."""

    @property
    def tested_cells(self) -> list[Cell]:
        """The cells that get the spec's tests, which are all but a search's candidates."""
        return [cell for cell in self.cells if not isinstance(cell, Candidate)]

    @property
    def candidates(self) -> list[Candidate]:
        return [cell for cell in self.cells if isinstance(cell, Candidate)]

    @property
    def finalists(self) -> list[Finalist]:
        return [cell for cell in self.cells if isinstance(cell, Finalist)]

    def samples_of(self, study: str) -> list[Candidate]:
        return [cell for cell in self.candidates if cell.sample.study == study]

    def labelled(self) -> "Sweep":
        """Return the sweep with each cell's `constant` and `labels` filled in."""
        values: dict[str, set[Any]] = defaultdict(set)
        for cell in self.cells:
            for name, value in (cell.values(cell.varied) | {"arm": cell.arm}).items():
                values[name].add(value)
        constant = frozenset(name for name in values if len(values[name]) == 1)
        written = (self.spec.get("report") or {}).get("labels") or {}
        labels = tuple((name, as_plain_text(label)) for name, label in written.items())
        cells = (replace(cell, constant=constant, labels=labels) for cell in self.cells)
        return replace(self, cells=tuple(cells))

    def varied(self) -> list[str]:
        """Return the names of the settings in which the cells differ."""
        names = self.setting_names()
        return [n for n in names if len({cell.value(n) for cell in self.cells}) > 1]

    def setting_names(self) -> list[str]:
        """List the built-in settings other than the seed, the user's settings, and variables."""
        built_in = (name for cell in self.cells for name, _ in cell.settings.of_parts)
        users = sorted({name for cell in self.cells for name, _ in cell.settings.own})
        variables = (name for cell in self.cells for name in cell.variables)
        names = dict.fromkeys((*COMMON, *built_in, *users, *variables))
        return [name for name in names if name != "seed"]
