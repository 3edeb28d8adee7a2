"""What Slurm says of the job that this process runs in."""

import os
import re
import subprocess
from dataclasses import dataclass

from dtsweep.text.errors import UserError


@dataclass(frozen=True)
class Allocation:
    job: str
    here: str
    nodes: tuple[str, ...]

    @classmethod
    def current(cls) -> "Allocation":
        if "SLURMD_NODENAME" not in os.environ:
            raise UserError("This command is for the inside of a job. Use `dtsweep slurm`.")
        nodes = _scontrol("show", "hostnames", os.environ["SLURM_JOB_NODELIST"]).split()
        return cls(os.environ["SLURM_JOB_ID"], os.environ["SLURMD_NODENAME"], tuple(nodes))

    def times(self) -> tuple[float, float] | None:
        """When it began and when it must end, in seconds since 1970, if it has a limit."""
        facts = _facts("job", self.job)
        if not facts["EndTime"].isdecimal() or facts["TimeLimit"] == "UNLIMITED":
            return None
        return float(facts["StartTime"]), float(facts["EndTime"])

    def was_preempted(self) -> bool:
        return _facts("job", self.job).get("PreemptTime", "None") != "None"

    def may_requeue(self) -> bool:
        """Not after `scancel`, and not when Slurm has queued it again by itself."""
        facts = _facts("job", self.job)
        return facts["JobState"] == "RUNNING" or facts["Reason"] == "TimeLimit"

    def requeue(self) -> None:
        _scontrol("requeue", self.job)

    def script(self) -> str:
        return _scontrol("write", "batch_script", self.job, "-")

    def gpus_of_tasks(self) -> int:
        """All its cards, if they were asked for by the task. Otherwise 0."""
        facts = _facts("job", self.job)
        by_task = "gpu" in facts.get("TresPerTask", "")
        return by_task * sum(
            map(int, re.findall(r"gpu(?::[^:,]+)?:(\d+)", facts.get("JOB_GRES", "")))
        )

    def address_of(self, node: str) -> str:
        return _facts("node", node)["NodeAddr"]


def resources_here() -> dict[str, int]:
    """What the job has of this node, under Ray's names. Ray counts any GPUs that Slurm does not."""
    counts = {"CPU": "SLURM_CPUS_ON_NODE", "GPU": "SLURM_GPUS_ON_NODE"}
    return {kind: int(os.environ[name]) for kind, name in counts.items() if name in os.environ}


def _facts(kind: str, name: str) -> dict[str, str]:
    pairs = re.findall(r"(\w+)=(\S*)", _scontrol("--details", "show", kind, name))
    return dict(reversed(pairs))  # A later one may be part of a comment or a command.


def _scontrol(*arguments: str) -> str:
    environment = os.environ | {"SLURM_TIME_FORMAT": "%s"}
    ran = subprocess.run(["scontrol", *arguments], capture_output=True, text=True, env=environment)
    if ran.returncode:
        raise UserError(f"`scontrol {' '.join(arguments)}` failed: {ran.stderr.strip()}")
    return ran.stdout
