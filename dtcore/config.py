"""The settings of a run: everything that decides its result, and nothing else.

Those that every run has are declared here. A problem, a net, a method and an optimizer each declare
their own. Devices, paths and resources are not settings.
"""

from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, Literal

from dtcore.declaring import About, Setting

GENERATED = "generated"
PATIENCE, CONFIDENCE = 3, 0.7
"""The defaults of the rule `settled`."""

Precision = Literal["float32", "bfloat16", "auto"]
TestPrecision = Literal["float32", "trained"]
Rule = Literal["latest", "max_confidence", "settled"]
Choice = Literal["confident", "steadiest", "vote"]
ProbeKind = Literal["alignment", "bit_flip", "perturb", "convergence"]
ProbeStart = Literal["projection", "zeros"]
Perturbation = Literal["zeros", "swap", "noise"]
Values = tuple[tuple[str, bool | int | float | str | None], ...]


def _setting(meaning: str, default: Any = MISSING, **about: Any) -> Any:
    """A setting without a default gets its value from the problem."""
    return field(default=default, metadata={"about": About(meaning, **about)})


def _added(meaning: str, default: Any, **bounds: float) -> Any:
    return _setting(meaning, default, added=True, **bounds)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One run. Build it with `dtcore.problems.settings_for`, which fills in the defaults."""

    problem: str = _setting("The task to learn.")
    data_source: str = _setting("`generated`, or an imported data set's name.", GENERATED)
    train_data: int = _setting(
        "The difficulty to train on, such as a number of bits.", ge=1, le=1e8
    )
    train_examples: int | None = _setting(
        "Examples, split 80/20 into training and validation. `null` is all of a stored set.",
        ge=5,
        le=1e9,
    )
    train_mix: tuple[int, ...] = _added(
        "More sizes to train on. Batches take turns among these and `train_data`.", (), ge=1, le=1e8
    )
    curriculum: bool = _added("Take the sizes from the smallest up, and not in turns.", False)
    fresh_examples: bool = _added("Draw all of `train_examples` anew for each epoch.", False)
    val_data: int | None = _added(
        "The size to validate on. `null` is `train_data`.", None, ge=1, le=1e8
    )
    val_iterations: int | None = _added(
        "Iterations in validation. `null` is `max_iters`.", None, ge=1, le=1e6
    )
    val_examples: int | None = _added(
        "Examples in validation. `null` is a fifth of `train_examples`, or up to 1,000 fresh ones.",
        None,
        ge=1,
        le=1e8,
    )

    model: str = _setting("The net: one of ours, or your own.", "dt")
    width: int = _setting("Channels of the state.", ge=2, le=20_000)
    init_gain: float = _setting("Multiplies torch's default initial weights.", 1.0, gt=0)
    init_from: str | None = _added("The run whose best weights training starts from.", None)

    max_iters: int = _setting(
        "Iterations in training, or their cap under ACT.", 30, ge=1, le=100_000
    )
    method: str | None = _added(
        "How the net is unrolled and what its loss is: `unrolled`, or your own.", None
    )
    halting: Literal["none", "act", "ponder"] = _added(
        "The last two let the net decide when to stop.", "none"
    )

    optimizer: str = _setting("One of ours, or any torch class.", "adam")
    lr: float = _setting("Learning rate.", 1e-3, gt=0)
    weight_decay: float = _setting(
        "Decoupled for AdamW and Muon, else added to the gradient.", 2e-4, ge=0
    )
    clip: float | None = _setting("Largest global norm of the gradient.", None, gt=0)
    scheduler: Literal["step", "cosine", "constant"] = _setting("How the rate decays.", "step")
    lr_milestones: tuple[int, ...] = _setting("Epochs, from 0, at which `step` decays.", ge=1)
    lr_factor: float = _setting("Multiplies the rate at each milestone.", 0.1, gt=0, le=1)
    lr_throttle: bool = _added("Divide the recurrent block's rate by `max_iters`.", False)
    warmup_epochs: int = _setting("Length of the exponential warm-up.", 10, ge=0)
    warmup_updates: int = _added("Length of a linear warm-up, counted in updates.", 0, ge=0)
    batch_size: int = _setting("Examples per update.", ge=1)
    epochs: int = _setting("Passes over the training set.", ge=1, le=1e7)
    ema: float | None = _added(
        "The decay of an average of the weights, which validation and tests use.", None, ge=0, lt=1
    )
    precision: Precision = _setting("`auto` is 16 bits where they are faster.", "float32")
    recompute: bool = _setting("Save memory by running each iteration twice in training.", False)
    seed: int = _setting("Decides the initial weights, the order and the unrolls.", 0, ge=0)

    of_parts: Values = ()
    """The settings that our parts declare. Each can be read as an attribute."""
    own: Values = ()
    """The settings that the user's classes declare, sorted by name."""
    code: str = ""
    """The fingerprint of their source files."""
    depends_on: tuple[tuple[str, str], ...] = ()
    """The packages that they import, with versions, and the files that they read, with hashes."""
    layout: str = ""
    """For `arrays`, the shapes and the classes of its data set, as JSON."""

    def __getattr__(self, name: str) -> Any:
        for key, value in vars(self).get("of_parts", ()):
            if key == name:
                return value
        raise AttributeError(f"There is no setting {name}.")

    def flat(self) -> dict[str, Any]:
        """Every setting by its name, the user's own among them."""
        return {name: getattr(self, name) for name in COMMON} | dict(self.of_parts + self.own)

    def value(self, name: str) -> Any:
        """One setting's value, or None if it belongs to a class that this run does not use."""
        return dict(self.own).get(name, getattr(self, name, None))

    def changed(self, **values: Any) -> "Settings":
        """`dataclasses.replace`, for the settings of our parts too. Nothing is checked."""
        own = tuple((name, values.get(name, value)) for name, value in self.own)
        of_parts = tuple((name, values.pop(name, value)) for name, value in self.of_parts)
        return replace(self, of_parts=of_parts, own=own, **values)

    @property
    def train_sizes(self) -> list[int]:
        return sorted({self.train_data, *self.train_mix})

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that may be those of a user's classes."""
        return self.problem, self.model, self.method or "", self.optimizer


COMMON = {
    each.name: Setting(each.name, each.type, each.default, each.metadata["about"])
    for each in fields(Settings)
    if each.metadata
}
"""The settings that every run has."""


class Part:
    """What a problem, a net, a method or an optimizer of ours may say about a run's id."""

    @classmethod
    def idle_settings(cls, settings: Settings) -> dict[str, str]:
        """Those that are left out of it, each with words to follow "has no effect"."""
        return {}

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        """For values that can be written in several ways, the one way that it has them."""
        return {}


@dataclass(frozen=True)
class Restarts:
    """A test that runs the net several times on each example, and chooses one of the answers."""

    count: int
    noise: float = 0.3
    """The deviation of what is added to the first state."""
    noise_every: int | None = None
    """If it is set, noise is added again after each so many iterations."""
    choose: Choice = "confident"


@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    """What a probe does. An option that its kind does not use is None."""

    kind: ProbeKind
    iterations: int
    """In all. For `alignment`, in each of its two runs."""
    after: int | None = None
    start: ProbeStart | None = None
    mode: Perturbation | None = None
    scale: float | None = None
