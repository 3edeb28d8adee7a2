"""Searches: their spaces, studies, Optuna's samples, pruning and winners."""
