"""Name the tests and probes that a spec does not name itself."""

from dtcore.config.evaluation import RESTART_KEYS, EvaluationOptions, ProbeOptions, Restarts
from dtsweep.cells.listed_tests import checkpoint_words
from dtsweep.spec.schema import EvaluationSpec, MeasurementSpec, ProbeSpec
from dtsweep.text.words import show

PROBE_TITLES = {
    "alignment": "Alignment",
    "bit_flip": "Bit flip",
    "convergence": "Convergence",
    "zeros": "Zeroed state",
    "swap": "Swapped state",
    "noise": "Noise",
}
SOLVING_ITERATIONS = 50
"""How long a probe runs by default before it changes anything."""


def evaluation_name(entry: EvaluationSpec, examples: str) -> str:
    """Name a test of `examples`. An option that has no wording here is named by its key."""
    options, words = entry.options, []
    if options.rule == "max_confidence":
        words.append("most confident answer")
    elif options.rule == "settled":
        words.append(_settled_in_words(options))
    if options.restarts:
        words.append(_restarts_in_words(options.restarts))
    if options.paths == "shortest":
        words.append("any shortest path")
    worded = {"paths", "rule", "patience", "confidence", "precision", *RESTART_KEYS}
    words += [f"{key} {show(v)}" for key, v in options.to_keys().items() if key not in worded]
    return _joined(entry, examples, words)


def probe_name(entry: ProbeSpec, options: ProbeOptions, examples: str) -> str:
    title = PROBE_TITLES[options.mode or options.kind]
    if options.mode == "noise":
        title += f" of {show(options.scale)}"
    if options.start == "zeros":
        title += " from zeros"
    if entry.stated(["after"]) and options.after != SOLVING_ITERATIONS:
        title += f" after {options.after}"
    return f"{title} on {_joined(entry, examples, [])}"


def _joined(entry: MeasurementSpec, examples: str, option_words: list[str]) -> str:
    words = [examples]
    if entry.data_source:
        words.append(f"of {entry.data_source}")
    if entry.precision == "trained":
        words.append("in the precision of training")
    return ", ".join([*words, *option_words, *checkpoint_words(entry.weights)])


def _settled_in_words(options: EvaluationOptions) -> str:
    words = "until settled"
    if options.patience != EvaluationOptions.patience:
        words += f" for {options.patience}"
    if options.confidence != EvaluationOptions.confidence:
        words += f" at {show(options.confidence)}"
    return words


def _restarts_in_words(restarts: Restarts) -> str:
    noise = f"noise {show(restarts.noise)}"
    if restarts.noise_every:
        noise += f" every {restarts.noise_every}"
    if restarts.count == 1:
        return noise
    known = {"confident": "most confident", "halt": "halt head's choice"}
    choice = known.get(restarts.choose, restarts.choose).rpartition(":")[2]
    words = f"{choice} of {restarts.count:,} restarts"
    has_usual_noise = restarts.noise == Restarts.noise and not restarts.noise_every
    return words if has_usual_noise else f"{words}, {noise}"
