"""The best that a net which ignores its input can do on the tests of the quick ACT specs.

The net may know how many answers are due. `python -m benchmarks.constant FILE` also scores a text.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import torch

from dtcore.data import Examples
from dtcore.devices.transfer import tensors
from dtsweep.plan.make_plan import make_plan
from dtsweep.spec.load import load_spec
from dtsweep.store.catalog import Catalog
from dtsweep.store.store import Store


def examples_of(spec: str, corpus: bytes = b"") -> Examples:
    cell = make_plan(load_spec(spec), Catalog(Path("data")), Store(Path("results"))).sweep.cells[0]
    return cell.evaluations[-1].selection.examples(np.frombuffer(corpus, dtype=np.uint8))


def best_constant(examples: Examples) -> float:
    inputs, targets = tensors(examples, torch.device("cpu"))
    by_length: dict[int, Counter[tuple[int, ...]]] = defaultdict(Counter)
    masks = examples.problem.scored(inputs)
    assert masks is not None
    for target, scored in zip(targets, masks, strict=True):
        by_length[int(scored.sum())][tuple(target[scored].tolist())] += 1
    return sum(max(counts.values()) for counts in by_length.values()) / len(examples)


def main() -> None:
    for spec in ("act_quick", "act_logic_quick", "act_addition_quick", "act_sort_quick"):
        print(f"{spec}: {best_constant(examples_of(spec)):.1%}")
    for file in sys.argv[1:]:
        targets = examples_of("act_text_quick", Path(file).read_bytes()).encode()[1]
        shares = np.unique(targets, return_counts=True)[1] / targets.size
        print(f"act_text_quick: {shares.max():.1%}, {-shares @ np.log2(shares):.2f} bits")


if __name__ == "__main__":
    main()
