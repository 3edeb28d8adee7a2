"""All that dtcore knows of earlier checkpoints, and of the settings in them.

The records of a store are migrated in `dtsweep.store.migrate`. This part is here because a
checkpoint must open without dtsweep. The values here are those of the past: never change one.
"""

import copy
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dtcore.plugins.classes import all_sources, code_of
from dtcore.plugins.sources import Sources
from dtcore.plugins.syntax import Reach, fingerprint, words_in

OF_PARTS = {
    **{"loops": 0.0, "input_bits": None, "scattered": False},
    **{"patch_size": 1, "recall": True, "blocks": 2, "group_norm": False},
    **{"label_smoothing": 0.0, "alpha": 0.0, "tau": 0.01, "tau_start": None, "halting_bias": 1.0},
    **{"halting_reads": "mean", "unshared_steps": False, "ponder_target": None, "epsilon": 0.01},
    **{
        "sampled_halting": False,
        "ponder_prior": 0.2,
        "beta1": None,
        "beta2": None,
        "momentum": None,
    },
}
"""Until format 6 these stood beside the common settings. A run that lacks one had this value."""


def settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    common = {name: value for name, value in stored.items() if name not in OF_PARTS}
    return common | {"of_parts": tuple((n, stored.get(n, usual)) for n, usual in OF_PARTS.items())}


def checkpoint(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """Formats 1 to 5. Where the precision was not recorded, `auto` was 16 bits if they existed."""
    history, optimizer = stored["history"], dict(stored["optimizer"])
    if version < 4:  # It was kept by rows.
        names = history[0] if history else ()
        history = {n: np.array([row[n] for row in history], dtype=np.float64) for n in names}
    latest = (stored.get("provenance") or [{}])[-1]
    arithmetic = optimizer.pop("precision", None) or latest.get("precision") or "bfloat16"
    if "trained" in optimizer:
        optimizer["trained"] = _weights(optimizer["trained"], stored["settings"])
    return stored | {
        "settings": settings(stored["settings"]),
        "history": history,
        "last": _weights(stored["last"], stored["settings"]),
        "best": _weights(stored["best"], stored["settings"]),
        "optimizer": optimizer,
        "arithmetic": arithmetic.replace("tf32", "float32"),
    }


def text_fingerprint(sources: Sources) -> str:
    """Until format 6, a user's code was known by its very text."""
    content = sorted({(source.module, source.text) for source in sources})
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16] if content else ""


_FINDING_BY_NAME = {"globals", "locals", "vars", "getattr", "eval", "exec", "__dict__", "modules"}
_WIDE_REACH = Reach(
    is_idle=lambda function, _: not function.decorator_list,
    finds_any=lambda statements, _: bool(words_in(statements) & _FINDING_BY_NAME),
)


def wide_fingerprint(names: Sequence[str], sources: Sources) -> str:
    """The first fingerprint of syntax kept more of the functions that no class uses."""
    return fingerprint(names, sources, _WIDE_REACH)


def is_current(code: str, names: Sequence[str]) -> bool:
    """Whether a stored fingerprint, of any kind, is that of these classes as they are now."""
    if code == code_of(names):
        return True
    sources = all_sources(names)
    return code in (text_fingerprint(sources), wide_fingerprint(names, sources))


def untie(network: Any, weights: Mapping[str, Any]) -> None:
    """A subclass of `DeepThinking` once got blocks of its own for each iteration. Add them."""
    while (
        hasattr(network, "through_blocks")
        and f"pairs.{len(network.pairs)}.0.conv1.weight" in weights
    ):
        network.pairs.append(copy.deepcopy(network.pairs[0]))
        if network.recall:
            network.recall.state.relu = False


def _weights(weights: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The halting unit was the net's, and is now the method's."""
    halts = settings.get("halting", "none") != "none"
    return {
        "trained_by." * (halts and n.startswith("halting_unit.")) + n: w for n, w in weights.items()
    }
