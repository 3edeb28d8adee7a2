"""The names of a sweep's tables. The command line lists them without loading pandas."""

from enum import StrEnum


class TableName(StrEnum):
    RESULTS = "results"
    RUNS = "runs"
    CURVES = "curves"
    HISTORY = "history"
    SUMMARY = "summary"
    COMPARISONS = "comparisons"
    EFFECTS = "effects"
    DIFFICULTY = "difficulty"
    PROBES = "probes"
    SAMPLES = "samples"
    MISSES = "misses"
    METRICS = "metrics"
