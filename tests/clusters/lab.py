"""`python tests/clusters/lab.py COMMAND...` runs a command on one of three hosts, beside Slurm.

The hosts are network namespaces on one switch, with no route to anywhere else. Every process in
them ends with the command. Where they cannot be made, the command runs without them.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOSTS = {"front": "192.168.90.1", "ash": "192.168.90.2", "elm": "192.168.90.3"}
NODES = ("ash", "elm")
ISOLATED = ["unshare", "-mnup", "--kill-child", "--mount-proc"]
SLURM = """\
ClusterName=dtsweep
SlurmctldHost=front
SlurmUser=root
AuthInfo=cred_expire=5
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
NodeName=ash,elm CPUs=2 Gres=gpu:2
PartitionName=usual Nodes=ALL PriorityTier=1 Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def obstacle():
    """Return why the hosts cannot be made here, or None if they can."""
    programs = ("ip", "munged", "nsenter", "sbatch", "slurmctld", "slurmd", "unshare")
    if missing := [name for name in programs if not shutil.which(name)]:
        return f"needs {', '.join(missing)}: see .ci/run for the packages"
    if os.geteuid() or subprocess.run([*ISOLATED, "true"]).returncode:
        return "needs root, with the right to make namespaces"
    return None


def on(host, *command, hiding=()):
    """Wrap the command to run on another host, on which the `hiding` folders are empty."""
    steps = ['hostname "$0"', *(f"mount -t tmpfs empty '{path}'" for path in hiding), 'exec "$@"']
    inside = ["unshare", "-mu", "sh", "-ec", "; ".join(steps), host, *command]
    return ["nsenter", f"--net=/run/netns/{host}", *inside]


def plug(host, state):
    _do("ip", "link", "set", f"to-{host}", state)


def bytes_sent_to(host):
    (link,) = json.loads(subprocess.check_output(["ip", "-s", "-j", "link", "show", f"to-{host}"]))
    return link["stats64"]["tx"]["bytes"]


def _do(*command):
    subprocess.run(command, check=True)


def _network(folder):
    _do("mount", "-t", "tmpfs", "empty", "/run")
    names = {"localhost": "127.0.0.1"} | HOSTS
    (folder / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in names.items()))
    _do("mount", "--bind", folder / "hosts", "/etc/hosts")
    _do("hostname", "front")
    _do("ip", "link", "add", "switch", "type", "bridge")
    for host in NODES:
        _do("ip", "netns", "add", host)
        _do("ip", "link", "add", f"to-{host}", "type", "veth", "peer", "cable", "netns", host)
        _do("ip", "link", "set", f"to-{host}", "master", "switch", "up")
    for host, ip in HOSTS.items():
        there, device = (["-n", host], "cable") if host in NODES else ([], "switch")
        _do("ip", *there, "address", "add", f"{ip}/24", "dev", device)
        for link in ("lo", device):
            _do("ip", *there, "link", "set", link, "up")


def _slurm(folder):
    (folder / "slurm.conf").write_text(SLURM.format(folder=folder))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/zero,/dev/full\n")  # Any device will do.
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    (key := folder / "key").write_bytes(secrets.token_bytes(64))
    key.chmod(0o600)
    Path("/run/munge").mkdir()
    files = (f"--{kind}-file={folder / kind}" for kind in ("key", "log", "seed"))
    _do("munged", "--force", *files)
    _do("slurmctld")
    for host in NODES:
        _do(*on(host, "slurmd"))
    for _ in range(240):
        states = subprocess.run(["sinfo", "-hNp", "usual", "-o", "%t"], capture_output=True)
        if states.stdout.split() == [b"idle"] * len(NODES):
            return
        time.sleep(0.25)
    sys.exit("Slurm did not start.")


def main(command):
    if folder := os.environ.get("DTSWEEP_LAB"):
        _network(Path(folder))
        _slurm(Path(folder))
        # With this file in its home, Ray's dashboard does not ask which cloud it is in.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(HOME=folder, RAY_USAGE_STATS_ENABLED="0")
        child = subprocess.Popen(command)
        while (ended := os.wait())[0] != child.pid:  # As process 1, it inherits every orphan.
            pass
        return os.waitstatus_to_exitcode(ended[1])
    if obstacle():
        return subprocess.call(command)
    with tempfile.TemporaryDirectory(prefix="lab-", dir="/var/tmp") as folder:
        again = [*ISOLATED, sys.executable, __file__, *command]
        return subprocess.call(again, env=os.environ | {"DTSWEEP_LAB": folder})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
