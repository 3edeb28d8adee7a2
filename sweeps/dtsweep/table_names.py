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


COLUMNS_BESIDE_SETTINGS = (
    *("run_id", "arm", "cell", "stage", "state", "epochs_done", "train_accuracy", "val_accuracy"),
    *("train_seconds", "node", "device", "actual_precision", "error"),
    *("evaluation", "data", "diverged", "unfinished", "steps", "bits", "succeeded"),
    *("peak", "peak_low", "peak_high", "peak_iteration", "final", "final_low", "final_high"),
    *("fitted_seeds", "fitted_peak", "fitted_final"),
    *("study", "sample", "objective", "position_accuracy", "epochs_spent"),
)
"""A setting of a user's class cannot have one of these names."""
