"""Made-up sweeps of every size, with long and odd names, and with runs in every state."""

import random

import yaml

from tests.dtsweep.made_up import Changing, made_up

NAMES = [
    "Plain",
    "deep_thinking_with_recall_and_progressive_loss_on_prefix_sums",
    "A rather long name, with words & 50% <odd> signs",
    "\u03b1=1 \u4e2d\u6587",
    "W" * 40,
]
SHAPES = {
    "one": (1, 1, 1),
    "arms": (5, 1, 1),
    "arms and an axis": (2, 3, 1),
    "twenty": (1, 5, 4),
    "arms and two axes": (3, 4, 2),
    "a hundred": (1, 10, 10),
}
"""The numbers of arms, learning rates and alphas."""
ENDED, ANY = ["diverged"], ["diverged", "failed", "new", "partial"]


def generated(project, shape, states=ENDED, seed=0, sizes=(8, 9, 10, 12, 100, 1000), more=""):
    """A fifth of the runs have one of these `states`, and a tenth are cut short."""
    arms, lrs, alphas = SHAPES[shape]
    names = random.Random(seed).sample(NAMES, arms)
    grid = {
        "lr": [float(f"3e-{1 + n}") for n in range(lrs)],
        "alpha": [n / 10 for n in range(alphas)],
    }
    spec = {
        "arms": {name: {"width": 4 + n} for n, name in enumerate(names)},
        "grid": grid,
        "seeds": 3,
    }

    def curve(settings):
        cell = random.Random(f"{seed} {settings.width} {settings.lr} {settings.alpha}")
        run, pace = random.Random(f"{cell.random()} {settings.seed}"), cell.uniform(0.3, 12)
        if run.random() < 0.2:
            return run.choice(states)
        kind, top = Changing if run.random() < 0.1 else list, run.uniform(0.9, 1)
        return lambda size: kind(
            round(min(top, (pace * n / (8 + size)) ** 2), 3) for n in range(1, 41)
        )

    text = yaml.safe_dump(spec, sort_keys=False) + more
    return made_up(project, text, curve, evaluate=list(sizes))
