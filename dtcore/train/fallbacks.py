"""Going on in another way, when a device cannot train a run in the way that was asked for.

The epoch starts again from the last checkpoint. Later checkpoints say what was chosen, so that a
resumed run has the same bits.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import NamedTuple

import torch

from dtcore.checkpoint import Checkpoint
from dtcore.config import Settings
from dtcore.data import Examples
from dtcore.devices.fast_paths import warn
from dtcore.kernels.compiled_step import is_compiler_error, pays_to_compile
from dtcore.train.can_split import why_not_split
from dtcore.train.execution import Execution

UNREPEATABLE = " does not have a deterministic implementation"
"""Words from torch's error that a GPU cannot repeat an operation. No built-in net causes it."""


class ExecutionError(RuntimeError):
    """An update failed because of how it was executed. The message is for the user."""


class BatchTooLargeError(ExecutionError):
    pass


class CompilerError(ExecutionError):
    pass


class UnrepeatableError(ExecutionError):
    pass


@contextmanager
def naming_execution_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise BatchTooLargeError("It ran out of memory.") from error
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if is_compiler_error(error):
            raise CompilerError(f"torch could not compile the net's step: {cause}.") from error
        if UNREPEATABLE in cause:
            operation = cause.partition(UNREPEATABLE)[0]
            message = f"This run will not repeat on a GPU, because of {operation}."
            raise UnrepeatableError(message) from error
        raise


class Trained(NamedTuple):
    checkpoint: Checkpoint
    execution: Execution
    """How its last epoch was trained. `compile` is true or false here."""


def with_fallbacks(
    train_epochs: Callable[[Checkpoint | None, Execution], Iterator[Checkpoint]],
    settings: Settings,
    examples: Examples,
    device: torch.device,
    asked: Execution,
    resume: Checkpoint | None,
) -> Iterator[Trained]:
    """Yield what `train_epochs` does, and start it again whenever another execution may work."""
    chosen = _chosen_before(asked, resume)
    if chosen.splits(settings) and (cause := why_not_split(settings, chosen, examples)):
        raise ExecutionError(f"Its batches cannot be split by `workers` or `micro_batch`. {cause}")
    said: dict[type, str] = {}
    while True:
        execution = chosen
        if chosen.compile == "auto":
            rows = chosen.largest_part(settings)
            execution = replace(chosen, compile=pays_to_compile(settings, rows, device))
        try:
            for resume in train_epochs(resume, execution):  # noqa: B020
                for message in said.values():  # Only now is it known which size fits.
                    warn(message)
                said.clear()
                yield Trained(_with_choice(resume, asked, chosen), execution)
            return
        except ExecutionError as error:
            chosen, said[type(error)] = _fall_back(error, chosen, settings, examples)
        gc.collect()  # The error's traceback held the tensors of the update that failed.


def _fall_back(
    error: ExecutionError, failed: Execution, settings: Settings, examples: Examples
) -> tuple[Execution, str]:
    """Return the execution to try next, and what to tell the user. Raise if there is none."""
    if isinstance(error, UnrepeatableError) and failed.repeatable:
        return replace(failed, repeatable=False), str(error)
    if isinstance(error, CompilerError):
        if failed.compile is True:
            raise CompilerError(f"{error} Use `resources: {{compile: false}}`.") from error
        return replace(failed, compile=False), f"{error} It runs without that."
    if not isinstance(error, BatchTooLargeError) or failed.largest_part(settings) == 1:
        raise error
    smaller = replace(failed, micro_batch=(failed.largest_part(settings) + 1) // 2)
    if cause := why_not_split(settings, smaller, examples):
        raise BatchTooLargeError(f"{error} {cause}") from error
    message = (
        f"The GPU ran out of memory, so the run goes on with micro_batch: {smaller.micro_batch}"
    )
    return smaller, f"{message}. Its updates are the same but for rounding."


def _with_choice(checkpoint: Checkpoint, asked: Execution, chosen: Execution) -> Checkpoint:
    if chosen == asked or not checkpoint.optimizer:
        return checkpoint
    choice = {"asked": asdict(asked), "chosen": asdict(chosen)}
    return replace(checkpoint, optimizer=checkpoint.optimizer | {"execution": choice})


def _chosen_before(asked: Execution, resume: Checkpoint | None) -> Execution:
    """Keep to the checkpoint's choices, apart from those that the user has since changed."""
    if not (choice := resume and resume.optimizer.get("execution")):
        return asked
    unchanged = (name for name, value in asdict(asked).items() if choice["asked"][name] == value)
    return replace(asked, **{name: choice["chosen"][name] for name in unchanged})
