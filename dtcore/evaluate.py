"""Accuracy at every iteration. Only counts are kept, so memory is that of one batch."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dtcore.config import Rule, Settings
from dtcore.data import Examples
from dtcore.hardware import computing_in, tensors
from dtcore.networks import Network

# Numbers in a batch's state: what stays in a CPU's cache, or keeps a GPU busy.
STATE_SIZE = {"cpu": 2**18, "cuda": 2**25}


@dataclass(frozen=True)
class Curve:
    """One value for each iteration that was read."""

    accuracy: list[float]
    """The share of examples with every scored position right."""
    position_accuracy: list[float]
    """The share of scored positions that are right."""


@torch.no_grad()
def evaluate(
    network: Network,
    settings: Settings,
    examples: Examples,
    iterations: int,
    *,
    rule: Rule = "latest",
    first: int = 1,
) -> Curve:
    """Read the net's answers at iterations `first` to `iterations`, or to its depth.

    `latest` answers with each iteration's own output, and `max_confidence` with the most confident
    of those read so far.
    """
    problem, device = examples.problem, next(network.parameters()).device
    last = settings.depth(iterations)
    first = min(first, last)
    positions = examples[:1].encode()[1].size
    batch_size = max(1, STATE_SIZE[device.type] // (positions * settings.width))

    solved = torch.zeros(last - first + 1, dtype=torch.long, device=device)
    mistakes, total = torch.zeros_like(solved), 0
    network.eval()
    with computing_in(settings.precision, device):
        for offset in range(0, len(examples), batch_size):
            inputs, targets = tensors(examples[offset : offset + batch_size], device)
            truth, scored = targets.bool(), problem.scored(inputs)
            total += truth.numel() if scored is None else int(scored.sum())
            top = torch.full((len(inputs),), -torch.inf, device=device)
            kept = torch.full((len(inputs),), positions, device=device)

            state, context = network.start(inputs)
            state = network.advance(state, context, 0, first - 1)
            for read, done in enumerate(range(first - 1, last)):
                state = network.step(state, context, done)
                logits = network.read(state)
                wrong = (problem.predict(logits, inputs) != truth).flatten(1).sum(1)
                if rule == "max_confidence":
                    confidence = _confidence(logits, scored)
                    latest = (confidence >= top) | (read == 0)
                    wrong = kept = torch.where(latest, wrong, kept)
                    top = torch.fmax(top, confidence)
                solved[read] += (wrong == 0).sum()
                mistakes[read] += wrong.sum()
    return Curve(
        accuracy=[count / len(examples) for count in solved.tolist()],
        position_accuracy=[1 - count / total for count in mistakes.tolist()],
    )


def _confidence(logits: Tensor, scored: Tensor | None) -> Tensor:
    top = logits.softmax(dim=1).amax(dim=1)
    return (top if scored is None else top * scored).flatten(1).sum(1)
