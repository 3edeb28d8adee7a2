"""Turning pydantic's errors into messages that give the place, the cause and the way out."""

from pydantic_core import ErrorDetails

from dtsweep.spec import schema
from dtsweep.spec.document import Document, Key
from dtsweep.spec.ranges import DISTRIBUTIONS, RANGE_OPTIONS
from dtsweep.spec.values import BRACKETS, RANGE, RANGE_KEYS, built_in_settings, described
from dtsweep.text.errors import suggest

# What upstream's configs and other tools call our keys.
OTHER_NAMES = {
    "learning_rate": "lr",
    "lr_decay": "scheduler",
    "lr_schedule": "lr_milestones",
    "milestones": "lr_milestones",
    "train_batch_size": "batch_size",
    "warmup_period": "warmup_epochs",
    "test_iterations": "iterations",
    "test_data": "data",
    "test_mode": "rule",
    "num_samples": "samples",
    "num_cpus": "cpu",
    "num_gpus": "gpu",
    "values": "choice",
    "value": "choice",
    "colours": "colors",
    "seeds": "seed",
}
SECTIONS = [*schema.Spec.model_fields, "extends"]
_MODELS: dict[Key, type[schema.Section]] = {
    ("report",): schema.Report,
    ("match",): schema.Match,
    ("search",): schema.Search,
    ("search", "objective"): schema.ObjectiveSpec,
    ("search", "confirm"): schema.Confirm,
    ("search", "budget"): schema.Budget,
}


def explain(error: ErrorDetails, document: Document, settings: list[str]) -> str:
    key: Key = error["loc"]
    match error["type"]:
        case "extra_forbidden" if error["input"] is None and _follows_a_comma(key, document):
            sentence = f"is read as a key, because a comma in braces ends a value. {BRACKETS}"
        case "extra_forbidden":
            sentence = unknown_key(str(key[-1]), _known_keys(key[:-1], settings))
        case "missing":
            sentence = "is missing. Add it."
        case "value_error":
            sentence = str(error["ctx"]["error"])
        case "dict_type" | "model_type":
            example = next(iter(_known_keys(key, settings)), "name")
            sentence = f"is {described(error['input'])}. Use a mapping, as in {{{example}: ...}}."
        case _:
            sentence = f"is wrong: {error['msg']}."
    return document.say(key, sentence)


def unknown_key(name: str, known: list[str]) -> str:
    """Return a sentence about a key that is not among the `known` keys at its place."""
    expects_settings = "lr" in known
    last = name.rpartition(".")[2]
    if last != name and (meant := OTHER_NAMES.get(last, last)) in known:  # Hydra's problem.hyp.lr.
        return f'is not a setting. Did you mean "{meant}"?'
    if name in RANGE_KEYS and "uniform" in known:
        return f"is not a key here. {RANGE}"
    if name in ("parameters", "method", "metric") and "search" in known:
        return (
            "is not a key here. Write ranges under search.space, and the goal as search.objective."
        )
    if name in built_in_settings() and not expects_settings:
        return "is a setting. Put it under base."
    if name in schema.NEVER_SEARCHED:
        return "cannot be searched. Give each value an arm of its own."
    cause = "is not a setting." if expects_settings else "is not a key here."
    if OTHER_NAMES.get(name) in known:
        return f'{cause} Did you mean "{OTHER_NAMES[name]}"?'
    if expects_settings and name in (*SECTIONS, "seed", "test_data", "test_iterations"):
        section = {"seed": "seeds"}.get(name, name if name in SECTIONS else "evaluate")
        return f'{cause} Did you mean "{section}", at the top level?'
    return f"{cause} {suggest(name, known)}"


def _follows_a_comma(key: Key, document: Document) -> bool:
    """Return whether a sibling key is on the same line, as it is for the 1 in `{alpha: 0,1}`."""
    siblings = (other for other in document.places if other and other[:-1] == key[:-1])
    return any(document.places[k] == document.places.get(key) for k in siblings if k != key)


def _known_keys(parent: Key, settings: list[str]) -> list[str]:
    match parent:
        case ():
            return SECTIONS
        case _ if parent in _MODELS:
            return list(_MODELS[parent].model_fields)
        case ("arms",) | ("variables",):
            return []
        case ("arms", _):
            return [*settings, *schema.ARM_SECTIONS, "space"]
        case (*_, "resources"):
            return list(schema.RESOURCE_KEYS)
        case (*_, "evaluate", int()):
            return list(schema.EvaluationSpec.model_fields)
        case (*_, "probes", int()):
            return list(schema.ProbeSpec.model_fields)
        case (*_, "space", _, int()):
            return [*DISTRIBUTIONS, *RANGE_OPTIONS]
        case ("exclude", int()):
            return [*settings, "arm"]
        case ("where",):
            return [*settings, "arm", "seed", "run_id"]
    return settings
