"""Asking Slurm about the job that this process runs in."""

import os
import re
import subprocess
from dataclasses import dataclass

from dtsweep.text.errors import UserError


@dataclass(frozen=True)
class Allocation:
    job_id: str
    this_node: str
    nodes: tuple[str, ...]

    @classmethod
    def current(cls) -> "Allocation":
        if "SLURMD_NODENAME" not in os.environ:
            raise UserError("This command only works inside a Slurm job. Use `dtsweep slurm`.")
        nodes = _scontrol("show", "hostnames", os.environ["SLURM_JOB_NODELIST"]).split()
        return cls(os.environ["SLURM_JOB_ID"], os.environ["SLURMD_NODENAME"], tuple(nodes))

    def start_and_end(self) -> tuple[float, float] | None:
        """Return the job's start and its deadline as Unix times, or None if it has no limit."""
        fields = _show("job", self.job_id)
        if not fields["EndTime"].isdecimal() or fields["TimeLimit"] == "UNLIMITED":
            return None
        return float(fields["StartTime"]), float(fields["EndTime"])

    def was_preempted(self) -> bool:
        return _show("job", self.job_id).get("PreemptTime", "None") != "None"

    def may_requeue(self) -> bool:
        """Return False after `scancel`, and when Slurm has already requeued the job."""
        fields = _show("job", self.job_id)
        return fields["JobState"] == "RUNNING" or fields["Reason"] == "TimeLimit"

    def requeue(self) -> None:
        _scontrol("requeue", self.job_id)

    def script(self) -> str:
        return _scontrol("write", "batch_script", self.job_id, "-")

    def gpus_of_tasks(self) -> int:
        """Return the job's number of GPUs if they were requested per task, and otherwise 0."""
        fields = _show("job", self.job_id)
        if "gpu" not in fields.get("TresPerTask", ""):
            return 0
        return sum(map(int, re.findall(r"gpu(?::[^:,]+)?:(\d+)", fields.get("JOB_GRES", ""))))

    def address_of(self, node: str) -> str:
        return _show("node", node)["NodeAddr"]


def resources_here() -> dict[str, int]:
    """Return the job's share of this node, by Ray's names. Ray counts GPUs if Slurm does not."""
    counts = {"CPU": "SLURM_CPUS_ON_NODE", "GPU": "SLURM_GPUS_ON_NODE"}
    return {kind: int(os.environ[name]) for kind, name in counts.items() if name in os.environ}


def memory_here() -> int | None:
    """Return the bytes of this node's memory that the job may use, if Slurm limits them."""
    per_node, per_cpu, per_gpu, cpus, gpus = (
        int(os.environ.get(f"SLURM_{name}", 0))
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "MEM_PER_GPU", "CPUS_ON_NODE", "GPUS_ON_NODE")
    )
    return 2**20 * (per_node or per_cpu * cpus or per_gpu * gpus) or None


def _show(kind: str, name: str) -> dict[str, str]:
    pairs = re.findall(r"(\w+)=(\S*)", _scontrol("--details", "show", kind, name))
    return dict(reversed(pairs))  # The first wins: a later one may be in a comment or a command.


def _scontrol(*arguments: str) -> str:
    environment = os.environ | {"SLURM_TIME_FORMAT": "%s"}
    ran = subprocess.run(["scontrol", *arguments], capture_output=True, text=True, env=environment)
    if ran.returncode:
        raise UserError(f"`scontrol {' '.join(arguments)}` failed: {ran.stderr.strip()}")
    return ran.stdout
