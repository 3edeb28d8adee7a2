"""The claims of McLeish and Tran-Thanh 2023, each with its test. These were fixed before the runs.

A claim is "far more" where the paper sets nets that work against nets that fail, and "more" where
it gives only a direction.
"""

from benchmarks.judging import (
    Claim,
    Expectation,
    Side,
    Test,
    alignment,
    always,
    change_left,
    fall,
    probed,
)

BOTH, BASE = "DT-Recall-Prog", "Baseline"
FIRST, LAST = slice(0, 1), slice(-1, None)


def ahead(arm: str, expected: Expectation, *others: str, evaluation: int = -1) -> list[Test]:
    return [Test(Side(arm, evaluation), expected, Side(other, evaluation)) for other in others]


def falls(arm: str, expected: Expectation) -> list[Test]:
    """Test that the arm falls further from its peak than DT-Recall-Prog, on the smaller size."""
    return [Test(Side(arm, 0, fall), expected, Side(BOTH, 0, fall))]


def aligned(arm: str) -> Side:
    return Side(arm, reading=alignment(0))


def flipped(metric: str, bits: slice = slice(None)) -> Side:
    return Side(BOTH, reading=probed(0, metric, bits))


def recovers(probe: int) -> list[Test]:
    """Test that the final accuracy is what it was just before the state was changed."""
    end, before = (probed(probe, "accuracy", where) for where in (LAST, slice(49, 50)))
    return [Test(Side(BOTH, reading=end), "the same", Side(BOTH, reading=before))]


def hooked(metric: str, unit: str) -> Test:
    """The curve falls from bit to bit, so a hook is a rise from the first to the next four."""
    return Test(flipped(metric, slice(1, 5)), "more", flipped(metric, FIRST), unit)


PERFECT, NOTHING = (Side(BOTH, reading=always(value)) for value in (1, 0))
EARLY, LATE = (flipped("recovery_iterations", bits) for bits in (slice(12), slice(-12, None)))
WITHOUT_RECALL = ("DT-Prog", "DT", "FF")

_BY_SWEEP: dict[str, list[tuple[str, str, list[Test]]]] = {
    "claims_sums": [
        (
            "1",
            "With recall, nets solve far longer sums than without.",
            ahead(BOTH, "far more", *WITHOUT_RECALL) + ahead("DT-Recall", "far more", "DT"),
        ),
        (
            "1",
            "On sums, recall does as well without progressive loss.",
            ahead(BOTH, "the same", "DT-Recall"),
        ),
        ("1", "Without recall, sums nets overthink.", falls("DT", "far more")),
        (
            "4",
            "A sums net recovers from a flipped bit, and sooner from a later one.",
            [Test(flipped("recovered"), "the same", PERFECT), Test(EARLY, "more", LATE, " steps")],
        ),
        (
            "4, 6",
            "The time and the work of that recovery have a hook at the first bits.",
            [hooked("recovery_iterations", " steps"), hooked("bit_changes", " changes")],
        ),
    ],
    "claims_mazes": [
        (
            "2",
            "With recall, nets solve far larger mazes than without.",
            ahead(BOTH, "far more", *WITHOUT_RECALL) + ahead("DT-Recall", "far more", "DT"),
        ),
        (
            "2",
            "On mazes, recall needs progressive loss to solve them all.",
            ahead(BOTH, "far more", "DT-Recall"),
        ),
        ("2", "Without recall, maze nets overthink.", falls("DT", "far more")),
        ("4", "A maze net recovers from a zeroed state.", recovers(0)),
        ("4", "It recovers from another maze's state.", recovers(1)),
        (
            "4",
            "With recall, the state converges.",
            [
                Test(Side(arm, reading=change_left(2)), "the same", NOTHING)
                for arm in (BOTH, "DT-Recall")
            ],
        ),
    ],
    "claims_chess": [
        (
            "3",
            "On chess, recall with progressive loss ends ahead of nets without recall.",
            ahead(BOTH, "more", "DT-Prog", "DT"),
        ),
        ("3", "The plain chess net overthinks.", falls("DT", "more")),
        ("3", "Recall alone does not hold its peak on chess.", falls("DT-Recall", "more")),
        (
            "7",
            "On chess, alignment is higher at a higher alpha.",
            [Test(aligned(BOTH), "more", aligned("Alpha 0.01"))],
        ),
    ],
    "claims_mazes_alpha": [
        (
            "5",
            "On mazes, an alpha above 0.1 extrapolates worse.",
            ahead("Alpha 0.01", "far more", "Alpha 0.2", "Alpha 1"),
        ),
        (
            "7",
            "On mazes, alignment is higher at a lower alpha.",
            [Test(aligned("Alpha 0.01"), "more", aligned("Alpha 1"))],
        ),
    ],
    "claims_sums_alpha": [
        (
            "7",
            "On sums, alignment is high at every alpha.",
            [
                Test(aligned(arm), "the same", Side(arm, reading=always(1)))
                for arm in ("Alpha 1", "Alpha 0.5", "Alpha 0.1")
            ],
        ),
    ],
    "claims_sums_settings": [
        ("8", "A tenth of the rate makes no difference.", ahead(BASE, "the same", "Lower rate")),
        ("8", "Ten times the rate fails.", ahead(BASE, "far more", "Higher rate")),
        ("8", "A steeper decay makes no difference.", ahead(BASE, "the same", "Steeper decay")),
        ("9", "RAdam makes no difference.", ahead(BASE, "the same", "RAdam")),
        ("9", "AdamW makes no difference.", ahead(BASE, "the same", "AdamW")),
        (
            "9",
            "SGD fails at all three rates.",
            ahead(BASE, "far more", "SGD at a higher rate", "SGD", "SGD at a lower rate"),
        ),
        ("10", "A cosine schedule makes no difference.", ahead(BASE, "the same", "Cosine")),
        (
            "11",
            "On sums, the batch size makes no difference.",
            ahead(BASE, "the same", "Half the batch", "Larger batch"),
        ),
    ],
    "claims_mazes_settings": [
        (
            "12",
            "On mazes at alpha 0.01, the batch size makes no difference.",
            ahead(BASE, "the same", "Half the batch", "Larger batch"),
        ),
        (
            "12",
            "At alpha 0.1, another batch size fails.",
            ahead(BASE, "far more", "Alpha 0.1 and half the batch", "Alpha 0.1 and larger batch"),
        ),
        (
            "13",
            "On mazes, decaying the rate fails.",
            ahead(BASE, "far more", "One milestone", "Three milestones"),
        ),
        ("13", "Without the throttle, training fails.", ahead(BASE, "far more", "No throttle")),
    ],
    "claims_chess_range": [
        (
            "14",
            "A smaller chess range scores higher on the puzzles just after it.",
            ahead("Smaller range", "more", "Larger range", evaluation=0),
        ),
        (
            "14",
            "A larger range scores slightly higher on a far window.",
            ahead("Larger range", "more", "Smaller range"),
        ),
    ],
}
CLAIMS = [
    Claim(figures, text, sweep, tests)
    for sweep, claims in _BY_SWEEP.items()
    for figures, text, tests in claims
]
