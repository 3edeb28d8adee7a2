"""The batch script, and handing it to `sbatch`."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from dtcore.files import replacing
from dtsweep.text.errors import UserError

LOG, SCRIPT = "slurm-%j.log", "slurm.sh"
_OF_A_JOB = re.compile(r"SLURMD?_(?!CONF|JWT|CLUSTERS)|SRUN_|(CUDA|ROCR)_VISIBLE_DEV|RAY_OVERRIDE_")


def batch_script(sweep: str, folder: Path, flags: Sequence[str], options: Sequence[str]) -> str:
    """`flags` are those of `dtsweep run`, and `options` are sbatch's, which overrule ours."""
    for word in (str(folder), *options):
        if not word.isprintable():
            raise UserError(
                f"{word!r} has a line break or a control character. Slurm cannot take it."
            )
    if "\\" in str(folder):
        raise UserError(
            f"Slurm cannot write its log in {folder}, which has a backslash. Use another --results."
        )
    ours = [
        f"--job-name=dtsweep-{sweep}",
        f"--output={str(folder).replace('%', '%%')}/{LOG}",
        "--open-mode=append",
        "--requeue",
    ]
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH {_directive([option])}" for option in ours),
        *([f"#SBATCH {_directive(options)}"] if options else []),
        "",
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
        f"exec {shlex.join([sys.executable, '-m', 'dtsweep', 'slurm-job', *flags])}",
    ]
    return "\n".join(lines) + "\n"


def _directive(words: Sequence[str]) -> str:
    """Unlike a shell, sbatch takes a backslash for an escape even within single quotes."""
    return shlex.join(words).replace("\\", "\\\\")


def submit(script: str, folder: Path, options: Sequence[str]) -> str:
    """Returns the job's id. On the command line too, the options overrule SBATCH_ variables."""
    with replacing(folder / SCRIPT) as file:
        file.write(os.fsencode(script))
    return _sbatch(*options, str(folder / SCRIPT))


def submit_again(script: str, after: str) -> str:
    """From inside a job, queue its script to start once it has ended."""
    return _sbatch(f"--dependency=afterany:{after}", script=script)


def _sbatch(*arguments: str, script: str = "") -> str:
    """sbatch passes its environment on, and what an enclosing job put there misleads `srun`."""
    inside = "SLURM_JOB_ID" in os.environ
    own = {name: v for name, v in os.environ.items() if not (inside and _OF_A_JOB.match(name))}
    command = ["sbatch", "--parsable", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, input=script, env=own)
    job = ran.stdout.strip().rpartition("\n")[2].partition(";")[0]
    if ran.returncode or not job.isdecimal():
        raise UserError(f"sbatch queued no job. {ran.stderr.strip() or ran.stdout.strip()}")
    return job


def require_sbatch() -> None:
    if not shutil.which("sbatch"):
        raise UserError(
            "There is no `sbatch` on this machine. Run this on a login node of a Slurm cluster, "
            "or add --print to see the script."
        )
