"""The settings of a run: everything that decides its result, and nothing else.

Devices, paths and resources are not settings. Each field carries its meaning and its range,
from which the spec reader builds its checks.
"""

from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal

GENERATED = "generated"
PATIENCE, CONFIDENCE = 3, 0.7
"""The defaults of the rule `settled`."""

Precision = Literal["float32", "bfloat16", "auto"]
TestPrecision = Literal["float32", "trained"]
Rule = Literal["latest", "max_confidence", "settled"]
ProbeKind = Literal["alignment", "bit_flip", "perturb", "convergence"]
ProbeStart = Literal["projection", "zeros"]
Perturbation = Literal["zeros", "swap", "noise"]
Own = tuple[tuple[str, bool | int | float | str | None], ...]
Mistake = tuple[str, str]
"""The setting that is wrong, and a sentence that goes on from its name with the cause."""


def _setting(meaning: str, default: Any = MISSING, **bounds: float) -> Any:
    """A field with bounds `ge`, `gt`, `le` or `lt`. Without a default, the problem gives one."""
    return field(default=default, metadata={"meaning": meaning, "bounds": bounds})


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
    train_mix: tuple[int, ...] = _setting(
        "More sizes to train on. Batches take turns among these and `train_data`.", (), ge=1, le=1e8
    )
    curriculum: bool = _setting("Take the sizes from the smallest up, and not in turns.", False)
    fresh_examples: bool = _setting("Draw all of `train_examples` anew for each epoch.", False)
    input_bits: int | None = _setting(
        "The length of parity's vector. `null` is `train_data`.", None, ge=1, le=1e6
    )
    scattered: bool = _setting("Put parity's entries at random places in its vector.", False)
    loops: float = _setting(
        "The chance that a wall between a maze's rooms is opened.", 0.0, ge=0, le=1
    )
    val_data: int | None = _setting(
        "The size to validate on. `null` is `train_data`.", None, ge=1, le=1e8
    )
    val_iterations: int | None = _setting(
        "Iterations in validation. `null` is `max_iters`.", None, ge=1, le=1e6
    )
    val_examples: int | None = _setting(
        "Examples in validation. `null` is a fifth of `train_examples`, or up to 1,000 fresh ones.",
        None,
        ge=1,
        le=1e8,
    )

    model: str = _setting("`dt`, `feedforward`, `dt_l`, `rnn`, `lstm`, `gru`, or your own.", "dt")
    recall: bool = _setting("Show the input to every iteration.", True)
    width: int = _setting("Channels of the state.", ge=2, le=20_000)
    blocks: int = _setting("Residual blocks in an iteration.", 2, ge=1, le=1000)
    group_norm: bool = _setting("A 4-group norm after each convolution of a block.", False)
    patch_size: int = _setting(
        "The side of the patch of the input that each position of the state stands for.", 1, ge=1
    )
    init_gain: float = _setting("Multiplies torch's default initial weights.", 1.0, gt=0)
    init_from: str | None = _setting("The run whose best weights training starts from.", None)

    max_iters: int = _setting(
        "Iterations in training, or their cap under ACT.", 30, ge=1, le=100_000
    )
    alpha: float = _setting("Weight of the progressive term of the loss.", ge=0, le=1)
    label_smoothing: float = _setting(
        "The share of each target that is spread evenly over the classes.", 0.0, ge=0, le=1
    )
    method: str | None = _setting("A method of your own, which changes the loss.", None)

    halting: Literal["none", "act", "ponder"] = _setting(
        "The last two let the net decide when to stop.", "none"
    )
    tau: float = _setting("The time penalty: the weight of the ponder cost.", 0.01, ge=0)
    tau_start: float | None = _setting(
        "The first epoch's penalty, which moves geometrically to `tau` in the last.", None, gt=0
    )
    ponder_target: float | None = _setting(
        "A mean number of steps, which the penalty is adjusted to meet.", None, ge=1
    )
    ponder_prior: float = _setting(
        "PonderNet's prior chance of halting at a step.", 0.2, gt=0, lt=1
    )
    epsilon: float = _setting("Halt once the outputs sum to `1 - epsilon`.", 0.01, ge=0, le=1)
    halting_bias: float = _setting("The halting unit's initial bias.", 1.0, ge=-100, le=100)
    halting_reads: Literal["mean", "least"] = _setting(
        "The state's `mean` over positions, or the position that is `least` finished.", "mean"
    )
    sampled_halting: bool = _setting("Stop at a drawn step, and mix nothing.", False)
    unshared_steps: bool = _setting("Other weights for the steps after a token's first.", False)

    optimizer: str = _setting(
        "`adam`, `adamw`, `radam`, `sgd`, `muon`, or any torch class.", "adam"
    )
    beta1: float | None = _setting("`null` is the optimizer's own: 0.9 for Adam.", None, ge=0, lt=1)
    beta2: float | None = _setting(
        "`null` is the optimizer's own: 0.999 for Adam.", None, ge=0, lt=1
    )
    momentum: float | None = _setting("`null` is 0.9 for SGD, and 0.95 for Muon.", None, ge=0, lt=1)
    lr: float = _setting("Learning rate.", 1e-3, gt=0)
    weight_decay: float = _setting(
        "Decoupled for AdamW and Muon, else added to the gradient.", 2e-4, ge=0
    )
    clip: float | None = _setting("Largest global norm of the gradient.", None, gt=0)
    scheduler: Literal["step", "cosine", "constant"] = _setting("How the rate decays.", "step")
    lr_milestones: tuple[int, ...] = _setting("Epochs, from 0, at which `step` decays.", ge=1)
    lr_factor: float = _setting("Multiplies the rate at each milestone.", 0.1, gt=0, le=1)
    lr_throttle: bool = _setting("Divide the recurrent block's rate by `max_iters`.", False)
    warmup_epochs: int = _setting("Length of the exponential warm-up.", 10, ge=0)
    warmup_updates: int = _setting("Length of a linear warm-up, counted in updates.", 0, ge=0)
    batch_size: int = _setting("Examples per update.", ge=1)
    epochs: int = _setting("Passes over the training set.", ge=1, le=1e7)
    ema: float | None = _setting(
        "The decay of an average of the weights, which validation and tests use.", None, ge=0, lt=1
    )
    precision: Precision = _setting("`auto` is 16 bits where they are faster.", "float32")
    recompute: bool = _setting("Save memory by running each iteration twice in training.", False)
    seed: int = _setting("Decides the initial weights, the order and the unrolls.", 0, ge=0)

    own: Own = ()
    """The settings that the user's classes add, sorted by name."""
    code: str = ""
    """The fingerprint of their source files."""
    layout: str = ""
    """For `arrays`, the shapes and the classes of its data set, as JSON."""

    def flat(self) -> dict[str, Any]:
        """Every setting by its name, the user's own among them."""
        return {name: getattr(self, name) for name in SETTING_FIELDS} | dict(self.own)

    def value(self, name: str) -> Any:
        """One setting's value, or None if it belongs to a class that this run does not use."""
        return dict(self.own).get(name, getattr(self, name) if name in SETTING_FIELDS else None)

    @property
    def train_sizes(self) -> list[int]:
        return sorted({self.train_data, *self.train_mix})

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that may be those of a user's classes."""
        return self.problem, self.model, self.method or "", self.optimizer

    @property
    def act(self) -> bool:
        """For a user's net to ask. dtcore itself asks `methods.method_of`."""
        return self.halting == "act"


SETTING_FIELDS = {each.name: each for each in fields(Settings) if each.metadata}
LATER_SETTINGS = (
    *("train_mix", "curriculum", "val_data", "val_iterations", "val_examples", "init_from"),
    *("blocks", "method", "beta1", "beta2", "momentum"),
    *("scattered", "loops", "ponder_prior", "halting_reads", "ema"),
)
"""A user's class may have a setting of one of these names, which then hides ours."""
CLASS_SETTINGS = ("problem", "model", "method", "optimizer")
"""Those that may name a class of the user's."""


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
