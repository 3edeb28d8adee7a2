"""Writing the batch script, and submitting it with `sbatch`."""

import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from dtcore.files import atomic_write
from dtsweep.store.sweep_records import Resources
from dtsweep.text.errors import UserError

LOG, SCRIPT = "slurm-%j.log", "slurm.sh"
_JOB_VARIABLES = r"SLURMD?_(?!CONF|JWT|CLUSTERS)|SRUN_|(CUDA|ROCR)_VISIBLE_DEV|RAY_OVERRIDE_"
_ASKS_FOR_CPUS = r"-[cn]|--(cpus-per-|ntasks|mincpus|exclusive)"
_ASKS_FOR_GPUS = r"(^| )(-G|--gpus|--gres[= ]\S*gpu)"


def batch_script(sweep: str, folder: Path, flags: Sequence[str], options: Sequence[str]) -> str:
    """`flags` are those of `dtsweep run`, and `options` are sbatch's, which override ours."""
    for word in (str(folder), *options):
        if not word.isprintable():
            raise UserError(f"Slurm cannot take the line break or control character in {word!r}.")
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


def cpu_options(trials: Collection[Resources], options: Sequence[str]) -> list[str]:
    """Return the option that asks for the trials' CPUs, unless the user's options ask for some.

    Slurm otherwise gives a job one CPU on each node, which leaves all its GPUs but one idle.
    """
    if any(re.match(_ASKS_FOR_CPUS, option) for option in options):
        return []
    if not re.search(_ASKS_FOR_GPUS, " ".join(options)):
        most = math.ceil(max((trial.cpus for trial in trials), default=1))
        return [f"--cpus-per-task={most}"] if most > 1 else []
    shares = (t.cpus / (t.processes if t.gpu in (0, "auto") else float(t.gpu)) for t in trials)
    return [f"--cpus-per-gpu={math.ceil(max(shares, default=1))}"]


def _directive(words: Sequence[str]) -> str:
    """Quote words for sbatch, which unlike a shell reads escapes even within single quotes."""
    return shlex.join(words).replace("\\", "\\\\")


def submit(script: str, folder: Path, options: Sequence[str]) -> str:
    """Return the job's id. The options are repeated here to override SBATCH_ variables too."""
    with atomic_write(folder / SCRIPT) as file:
        file.write(os.fsencode(script))
    return _sbatch(*options, str(folder / SCRIPT))


def submit_again(script: str, after: str) -> str:
    """From inside a job, queue its script to start once it has ended."""
    return _sbatch(f"--dependency=afterany:{after}", script=script)


def _sbatch(*arguments: str, script: str = "") -> str:
    environment = dict(os.environ)
    if "SLURM_JOB_ID" in environment:  # The new job would inherit these, and mislead `srun`.
        environment = {k: v for k, v in environment.items() if not re.match(_JOB_VARIABLES, k)}
    command = ["sbatch", "--parsable", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, input=script, env=environment)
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
