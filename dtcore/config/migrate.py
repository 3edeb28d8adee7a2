"""Reading the settings, and the fingerprints of a user's code, that earlier releases stored.

This is in dtcore because a checkpoint must open without dtsweep. The values here are those of the
past: never change one.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from dtcore.plugins.classes import all_sources, code_of
from dtcore.plugins.sources import Sources
from dtcore.plugins.syntax import CallRules, fingerprint, words_in

OLD_PART_DEFAULTS = {
    **{"loops": 0.0, "input_bits": None, "scattered": False},
    **{"patch_size": 1, "recall": True, "blocks": 2, "group_norm": False},
    **{"label_smoothing": 0.0, "alpha": 0.0, "tau": 0.01, "tau_start": None, "halting_bias": 1.0},
    **{"halting_reads": "mean", "unshared_steps": False, "ponder_target": None, "epsilon": 0.01},
    **{"sampled_halting": False, "ponder_prior": 0.2},
    **{"beta1": None, "beta2": None, "momentum": None},
}
"""Until format 6, these were stored with the common settings. A missing one had this value."""


def settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    common = {name: value for name, value in stored.items() if name not in OLD_PART_DEFAULTS}
    of_parts = tuple(
        (name, stored.get(name, default)) for name, default in OLD_PART_DEFAULTS.items()
    )
    return common | {"of_parts": of_parts}


def text_fingerprint(sources: Sources) -> str:
    """Until format 6, the fingerprint of a user's code was a hash of its exact text."""
    content = sorted({(source.module, source.text) for source in sources})
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16] if content else ""


_DYNAMIC_LOOKUPS = {"globals", "locals", "vars", "getattr", "eval", "exec", "__dict__", "modules"}
_WIDE_RULES = CallRules(
    needs_naming=lambda function, _: not function.decorator_list,
    may_call_any=lambda statements, _: bool(words_in(statements) & _DYNAMIC_LOOKUPS),
)


def wide_fingerprint(names: Sequence[str], sources: Sources) -> str:
    """The first fingerprint of syntax trees included more of the functions that no class uses."""
    return fingerprint(names, sources, _WIDE_RULES)


def is_current(code: str, names: Sequence[str]) -> bool:
    """Whether a stored fingerprint, of any of the three kinds, matches these classes today."""
    if code == code_of(names):
        return True
    sources = all_sources(names)
    return code in (text_fingerprint(sources), wide_fingerprint(names, sources))
