"""The message of an error that ended a job."""

import torch

from dtcore.checkpoint.format import CheckpointError
from dtcore.plugins.classes import PluginError, describe_error
from dtcore.train.fallbacks import BatchTooLargeError, ExecutionError
from dtsweep.text.errors import MEMORY_TIPS, UserError, explain_os_error


def error_message(error: BaseException) -> str:
    if isinstance(error, OSError):
        return explain_os_error(error)
    if isinstance(error, BatchTooLargeError):
        return f"{error} {MEMORY_TIPS}"
    if isinstance(error, CheckpointError | ExecutionError | PluginError | UserError):
        return str(error)
    first_line = str(error).partition("\n")[0]
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in first_line:
        return f"It ran out of memory. {MEMORY_TIPS}"
    return describe_error(error)
