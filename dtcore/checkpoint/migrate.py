"""Bringing checkpoints of earlier formats to the present one, as they are read.

The values here are those of the past: never change one.
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from dtcore.config.migrate import settings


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
