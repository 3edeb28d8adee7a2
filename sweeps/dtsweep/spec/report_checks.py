"""Checking the names in a spec's `report` section against its arms and cells."""

from collections.abc import Iterator, Sequence

from dtsweep.spec.document import Key, Mistake
from dtsweep.spec.schema import Report
from dtsweep.text.errors import suggest
from dtsweep.text.labels import as_plain_text


def unknown_names(report: Report, names: Sequence[str]) -> Iterator[Mistake]:
    given: list[tuple[Key, str]] = [
        *((("report", "labels", name), name) for name in report.labels),
        *((("report", "colors", name), name) for name in report.colors),
        *((("report", "order", index), name) for index, name in enumerate(report.order)),
        *((("report", "cells", index), name) for index, name in enumerate(report.cells)),
    ]
    for key, name in given:
        if name not in names:
            yield key, f"names no arm or cell, so it has no effect. {suggest(name, names)}"


def clashing_labels(report: Report, arms: Sequence[str]) -> Iterator[Mistake]:
    taken = {arm: arm for arm in arms if arm not in report.labels}
    for name, label in report.labels.items():
        if (other := taken.setdefault(as_plain_text(label), name)) != name:
            yield ("report", "labels", name), f"would read the same as {other}. Change one."
