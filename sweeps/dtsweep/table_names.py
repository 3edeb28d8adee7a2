"""The tables of a sweep, each a method of `tables.Results`. Apart, so that `--help` is quick."""

from enum import StrEnum


class TableName(StrEnum):
    RUNS = "runs"
    CURVES = "curves"
    HISTORY = "history"
    SUMMARY = "summary"
    COMPARISONS = "comparisons"
    DIFFICULTY = "difficulty"
    PROBES = "probes"
    SAMPLES = "samples"
