"""The options of a test and of a probe.

To add an option of a test, declare it in `EvaluationOptions` and read it in `evaluate/loop.py`. Its
key in a spec, its place in the test's id and name, `best.yaml` and the plots' grouping all follow.
Its default must give the earlier behaviour, because a default is left out of ids.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from dtcore.config.declaration import declare, declared_fields
from dtcore.config.settings import Settings
from dtcore.plugins.classes import is_plugin

MAX_ITERATIONS = 1_000_000

TestPrecision = Literal["float32", "trained"]
Rule = Literal["latest", "max_confidence", "settled"]
CHOICES = ("confident", "steadiest", "vote", "halt")
ProbeKind = Literal["alignment", "bit_flip", "perturb", "convergence"]
ProbeStart = Literal["projection", "zeros"]
Perturbation = Literal["zeros", "swap", "noise"]


@dataclass(frozen=True)
class Restarts:
    """A test that runs the net several times on each example, and chooses one of the answers."""

    count: int = declare("How many noisy runs each example gets.", 1, ge=1, le=MAX_ITERATIONS)
    noise: float = declare("The standard deviation of the noise in the first state.", 0.3, ge=0)
    noise_every: int | None = declare(
        "Add noise again after every so many iterations.", None, ge=1, le=MAX_ITERATIONS
    )
    choose: str = declare(
        f"Which run gives the answer: {', '.join(CHOICES)}, or the top score of a module:function.",
        "confident",
    )


RESTART_KEYS = {
    "restarts" if name == "count" else name: setting
    for name, setting in declared_fields(Restarts).items()
}
"""A spec writes the fields of `Restarts` beside the other options, under these keys."""


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """How a test runs a net, and which of the net's outputs counts as its answer."""

    rule: Rule = declare(
        "Answer with the latest output, the most confident so far, or the first that is stable.",
        "latest",
    )
    patience: int = declare(
        "Under `settled`, for how many iterations an answer must stay.", 3, ge=1, le=MAX_ITERATIONS
    )
    confidence: float = declare("Under `settled`, how confident it must be.", 0.7, ge=0, le=1)
    precision: TestPrecision = declare("Test in float32, or as the net was trained.", "float32")
    paths: Literal["exact", "shortest"] = declare(
        "For `grid_mazes`, whether only the labelled path is right, or any shortest one.", "exact"
    )
    restarts: Restarts | None = None

    @property
    def own_score(self) -> str:
        """The name of the user's function that chooses among the restarts, or ""."""
        return self.restarts.choose if self.restarts and is_plugin(self.restarts.choose) else ""

    @staticmethod
    def from_keys(keys: Mapping[str, Any]) -> "EvaluationOptions":
        """Build the options from a spec's keys. Noise without a count is one noisy run."""
        restarts = None
        if keys.get("restarts", 1) > 1 or keys.get("noise"):
            restarts = Restarts(**{s.name: keys[k] for k, s in RESTART_KEYS.items() if k in keys})
        others = {name: keys[name] for name in PLAIN_OPTIONS if name in keys}
        return EvaluationOptions(restarts=restarts, **others)

    def to_keys(self) -> dict[str, Any]:
        """Return the keys that a spec needs in order to give these options."""
        keys = {
            name: getattr(self, name)
            for name, setting in PLAIN_OPTIONS.items()
            if getattr(self, name) != setting.default
        }
        for key, setting in RESTART_KEYS.items():
            if self.restarts and (value := getattr(self.restarts, setting.name)) is not None:
                keys[key] = value
        return keys


PLAIN_OPTIONS = declared_fields(EvaluationOptions)
OPTION_KEYS = PLAIN_OPTIONS | RESTART_KEYS
"""Every option of a test, by its key in a spec."""


def option_mistakes(
    keys: Mapping[str, Any], settings: Settings, *, real_targets: bool
) -> Iterator[tuple[str, str]]:
    """Yield each key that would have no effect or does not suit the problem, with the reason."""
    options = EvaluationOptions.from_keys(keys)
    restarts = options.restarts
    for name in ("patience", "confidence"):
        if name in keys and options.rule != "settled":
            yield name, "is an option of `rule: settled`. Add that, or remove it."
    if real_targets and options.rule == "max_confidence":
        yield "rule", "is max_confidence, but real numbers have no confidence. Use latest."
    if (
        real_targets
        and restarts
        and restarts.count > 1
        and restarts.choose in ("confident", "vote")
    ):
        yield "restarts", "needs `choose: steadiest`, since the targets are real numbers."
    if "choose" in keys and "restarts" not in keys:
        yield "choose", "is an option of `restarts`. Add that, or remove it."
    if restarts and restarts.choose not in CHOICES and not options.own_score:
        way_out = f"Use {', '.join(CHOICES)}, or a function of yours as module:name."
        yield "choose", f'is "{restarts.choose}". {way_out}'
    if restarts and restarts.choose == "halt":
        if not (settings.method and getattr(settings, "halt_head", False)):
            yield "choose", "is halt, which needs `method: unrolled` and `halt_head: true`."
        elif options.rule != "latest":
            yield "choose", "is halt, which needs `rule: latest`."
    if "noise_every" in keys and "restarts" not in keys and not restarts:
        yield "noise_every", "needs `noise` or `restarts`. Add one, or remove it."


@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    """What a probe does. An option that its kind does not use is None."""

    kind: ProbeKind
    iterations: int
    """How many iterations to run. `alignment` runs the net twice, for this many each time."""
    after: int | None = declare(
        "The iteration after which the input or the state is changed.",
        None,
        ge=1,
        le=MAX_ITERATIONS,
    )
    start: ProbeStart | None = declare("The state that `alignment` starts from.", None)
    mode: Perturbation | None = declare("What `perturb` does to the state.", None)
    scale: float | None = declare("The standard deviation of the noise of `perturb`.", None, ge=0)


PROBE_KEYS = declared_fields(ProbeOptions)
