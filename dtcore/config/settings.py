"""The settings of a run: everything that decides its result, and nothing else.

The settings that every run has are declared here. Each part of a run (its problem, net, method and
optimizer) declares more in its `__init__`. Devices, paths and resources are not settings.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

from dtcore.config.declaration import declare, declared_fields

GENERATED = "generated"

Precision = Literal["float32", "bfloat16", "auto"]
Values = tuple[tuple[str, bool | int | float | str | None], ...]
DATA, NET, SCHEDULE, TRAINING = ("data",), ("net",), ("schedule",), ("training",)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One run. Build it with `dtcore.problems.settings_for`, which fills in the defaults.

    A setting that has no default here gets one from the problem.
    """

    problem: str = declare(
        "The task to learn.",
        affects=("data", "net", "other settings"),
        searchable=False,
        defines_task=True,
    )
    # An id has the fingerprint of the data, and not the name of its source.
    data_source: str = declare(
        "`generated`, or an imported data set's name.",
        GENERATED,
        affects=DATA,
        in_id=False,
        searchable=False,
    )
    train_data: int = declare(
        "The difficulty to train on, such as a number of bits.",
        ge=1,
        le=1e8,
        affects=("data", "test length"),
        defines_task=True,
    )
    train_examples: int | None = declare(
        "Examples, of which `held_out` are not trained on. `null` is all of a stored set.",
        ge=5,
        le=1e9,
        affects=DATA,
    )
    held_out: int | None = declare(
        "How many of those are kept for validation. `null` is a fifth.",
        None,
        ge=0,
        le=1e9,
        added=True,
        affects=DATA,
        dry_run_value=None,
    )
    train_mix: tuple[int, ...] = declare(
        "More sizes to train on. Batches take turns among these and `train_data`.",
        (),
        ge=1,
        le=1e8,
        added=True,
        affects=("data", "test length"),
        dry_run_value=(),
    )
    curriculum: bool = declare(
        "Train on the sizes from the smallest up, and not in turns.",
        False,
        added=True,
        affects=DATA,
        dry_run_value=False,
    )
    fresh_examples: bool = declare(
        "Draw `train_examples` new examples for each epoch.", False, added=True, affects=DATA
    )
    val_data: int | None = declare(
        "The size to validate on. `null` is `train_data`.",
        None,
        ge=1,
        le=1e8,
        added=True,
        affects=DATA,
        dry_run_value=None,
    )
    val_iterations: int | None = declare(
        "Iterations in validation. `null` is `max_iters`.",
        None,
        ge=1,
        le=1e6,
        added=True,
        affects=DATA,
        dry_run_value=None,
    )
    val_examples: int | None = declare(
        "Examples in validation. `null` is those held out, or else up to 1,000.",
        None,
        ge=1,
        le=1e8,
        added=True,
        affects=DATA,
    )

    model: str = declare(
        "The net: one of ours, or your own.",
        "dt",
        affects=("net", "test length", "other settings"),
        defines_task=True,
    )
    width: int = declare("Channels of the state.", ge=2, le=20_000, affects=NET)
    init_gain: float = declare(
        "Multiplies torch's default initial weights.", 1.0, gt=0, affects=TRAINING
    )
    init_from: str | None = declare(
        "The run whose best weights training starts from.",
        None,
        added=True,
        affects=TRAINING,
        searchable=False,
        dry_run_value=None,
    )

    max_iters: int = declare(
        "Iterations in training, or their cap under ACT.",
        30,
        ge=1,
        le=100_000,
        affects=("loss", "test length", "other settings"),
        dry_run_value=2,
    )
    method: str | None = declare(
        "How the net is unrolled and what its loss is: `unrolled`, or your own.",
        None,
        added=True,
        affects=("loss", "other settings"),
    )
    halting: Literal["none", "act", "ponder"] = declare(
        "`act` and `ponder` let the net decide when to stop.",
        "none",
        added=True,
        affects=("loss", "test length", "other settings"),
    )

    optimizer: str = declare(
        "One of ours, or any torch class.", "adam", affects=("training", "other settings")
    )
    lr: float = declare("Learning rate.", 1e-3, gt=0, affects=TRAINING, dry_run_value=1e-3)
    weight_decay: float = declare(
        "Decoupled for AdamW, Adam-atan2 and Muon, else added to the gradient.",
        2e-4,
        ge=0,
        affects=TRAINING,
        dry_run_value=0,
    )
    clip: float | None = declare(
        "Clip the gradient to this global norm.", None, gt=0, affects=TRAINING
    )
    scheduler: Literal["step", "cosine", "constant"] = declare(
        "How the learning rate decays.", "step", affects=SCHEDULE
    )
    lr_milestones: tuple[int, ...] = declare(
        "Epochs, from 0, at which `step` decays.", ge=1, affects=SCHEDULE
    )
    lr_factor: float = declare(
        "Multiplies the learning rate at each milestone.", 0.1, gt=0, le=1, affects=TRAINING
    )
    lr_throttle: bool = declare(
        "Divide the recurrent block's learning rate by `max_iters`.",
        False,
        added=True,
        affects=TRAINING,
    )
    warmup_epochs: int = declare("Length of the exponential warm-up.", 10, ge=0, affects=SCHEDULE)
    warmup_updates: int = declare(
        "Length of a linear warm-up, counted in updates.", 0, ge=0, added=True, affects=SCHEDULE
    )
    batch_size: int = declare("Examples per update.", ge=1, affects=DATA)
    ghost_batch_size: int | None = declare(
        "Run each batch in parts of this size, so that batch norm sees one part at a time.",
        None,
        ge=1,
        added=True,
        affects=TRAINING,
        dry_run_value=None,
    )
    epochs: int = declare(
        "Passes over the training set.", ge=1, le=1e7, affects=SCHEDULE, dry_run_value=1
    )
    ema: float | None = declare(
        "The decay of a moving average of the weights, which validation and tests use.",
        None,
        ge=0,
        lt=1,
        added=True,
        affects=TRAINING,
    )
    precision: Precision = declare(
        "`auto` is 16 bits where they are faster.", "float32", affects=TRAINING
    )
    # It changes no bit of the result, so it is in no id.
    recompute: bool = declare(
        "Save memory by running each iteration twice in training.",
        False,
        affects=TRAINING,
        in_id=False,
    )
    seed: int = declare(
        "Decides the initial weights, the order and the unrolls.", 0, ge=0, affects=TRAINING
    )

    of_parts: Values = ()
    """The settings that the built-in parts declare. Each can be read as an attribute."""
    own: Values = ()
    """The settings that the user's classes declare, sorted by name."""
    code: str = ""
    """The fingerprint of the user's code."""
    depends_on: tuple[tuple[str, str], ...] = ()
    """The packages that the user's code imports, with versions, and its inputs, with hashes."""
    layout: str = ""
    """For `arrays`, the shapes and the classes of its data set, as JSON."""

    def __getattr__(self, name: str) -> Any:
        for key, value in vars(self).get("of_parts", ()):
            if key == name:
                return value
        raise AttributeError(f"There is no setting {name}.")

    def flat(self) -> dict[str, Any]:
        """Return every setting by its name, including those of a user's classes."""
        return {name: getattr(self, name) for name in COMMON} | dict(self.of_parts + self.own)

    def value(self, name: str) -> Any:
        """Return a setting's value, or None if it belongs to a class that this run does not use."""
        return dict(self.own).get(name, getattr(self, name, None))

    def changed(self, **values: Any) -> "Settings":
        """Like `dataclasses.replace`, but for the parts' settings too. It checks nothing."""
        user_values = tuple((name, values.get(name, value)) for name, value in self.own)
        of_parts = tuple((name, values.pop(name, value)) for name, value in self.of_parts)
        return replace(self, of_parts=of_parts, own=user_values, **values)

    @property
    def train_sizes(self) -> list[int]:
        return sorted({self.train_data, *self.train_mix})

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the problem, net, method and optimizer. Any may be a user's class."""
        return self.problem, self.model, self.method or "", self.optimizer


COMMON = declared_fields(Settings)
"""The settings that every run has."""


class Part:
    """The base of problems, nets, methods and optimizers, through which they shape a run's id."""

    @classmethod
    def unused_settings(cls, settings: Settings) -> dict[str, str]:
        """Return the settings to leave out of the id, each with words to follow "has no effect"."""
        return {}

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        """Return the id's spelling of values that have several, such as null for a default."""
        return {}
