"""Upgrades checkpoints of earlier formats as they are read.

The names and values here describe files that already exist, so never change one.
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from dtcore.config.migrate import settings
from dtcore.networks import DeepThinking, Network


def upgrade(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """Upgrade formats 1 to 5. Before the precision was recorded, `auto` preferred 16 bits."""
    history, optimizer = stored["history"], dict(stored["optimizer"])
    if version < 4:  # The history was a list of rows.
        names = history[0] if history else ()
        history = {n: np.array([row[n] for row in history], dtype=np.float64) for n in names}
    last_provenance = (stored.get("provenance") or [{}])[-1]
    arithmetic = optimizer.pop("precision", None) or last_provenance.get("precision") or "bfloat16"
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


def add_untied_blocks(network: Network, weights: Mapping[str, Any]) -> None:
    """Subclasses of `DeepThinking` once had separate blocks for each iteration. Add them back."""
    if not isinstance(network, DeepThinking):
        return
    while f"pairs.{len(network.pairs)}.0.conv1.weight" in weights:
        network.pairs.append(copy.deepcopy(network.pairs[0]))
        if network.recall:
            network.recall.state.relu = False


def _weights(weights: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The halting unit used to belong to the net, and now belongs to the method."""
    halts = settings.get("halting", "none") != "none"
    return {
        f"trained_by.{name}" if halts and name.startswith("halting_unit.") else name: weight
        for name, weight in weights.items()
    }
