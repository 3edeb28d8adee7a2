"""The tables' column names. Each setting also gets a column, so none may have such a name."""

RESERVED_COLUMNS = frozenset(
    {
        *("run_id", "arm", "cell", "stage", "state", "epochs_done", "train_accuracy"),
        *("val_accuracy", "train_seconds", "node", "device", "actual_precision", "error"),
        *("parameters", "evaluation", "data", "seeds", "diverged", "unfinished", "mean", "sd"),
        *("mean_low", "mean_high", "succeeded", "success_low", "success_high", "solved_at"),
        *("peak", "peak_iteration", "steps", "bits", "iterations", "cut_short", "seen"),
        *("fitted_seeds", "fitted_mean", "fitted_peak", "study", "sample", "objective"),
        *("position_accuracy", "epochs_spent", "mean_accuracy", "run_ids", "seconds", "pareto"),
        *("planned_epochs", "threads", "best_epoch", "train_flops", "remembered", "sweep"),
        *("actual_workers", "actual_micro_batch", "actual_compile", "actual_repeatable", "winner"),
    }
)
