"""Errors that get a message and no traceback."""

import difflib
import errno
from collections.abc import Iterable

MEMORY_TIPS = (
    "`--set recompute=true` or `--set resources.micro_batch=N` trains the same run in far less "
    "memory. Or lower the width, or run fewer trials at once by raising their resources."
)
MOST_MISTAKES = 100


class UserError(Exception):
    """Bad input, found before anything trains. Each line names a place, a cause and a way out."""

    def __init__(self, *lines: str) -> None:
        shown = list(dict.fromkeys(lines))
        if len(shown) > MOST_MISTAKES:
            shown[MOST_MISTAKES:] = ["There are more mistakes than these."]
        super().__init__("\n".join(shown))


def suggest(wrong: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known name, or else lists them all."""
    by_lower = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(wrong.lower(), by_lower, n=1):
        return f'Did you mean "{by_lower[close[0]]}"?'
    return f"Choose from: {', '.join(by_lower.values())}." if by_lower else "There are none yet."


def explain_os_error(error: OSError) -> str:
    cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{cause} Free some space and run the same command again: finished work is kept."
    return cause


def is_wrong_path(error: OSError) -> bool:
    """Return whether the user named a path that cannot be used, which counts as bad input."""
    forbidden = (errno.EACCES, errno.EPERM, errno.EROFS)
    return error.errno in (*forbidden, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)


def unusable_gpu(node: str, cause: str) -> UserError:
    way_out = "Or train on the CPU, with `--set resources.gpu=0`."
    return UserError(f"torch cannot use the GPU of {node}: {cause} {way_out}")
