"""Real commands as child processes, watched for what they start and whom they talk to."""

import ipaddress
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

PATIENCE = 240
"""Seconds. It only ends a test that hangs, and measures nothing."""


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.25)
    return result


def with_private_disk(folder, size):
    """Return a prefix that gives a command an empty disk at `folder`, or None if none can."""
    script = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]
    works = shutil.which("unshare") and subprocess.run([*prefix, "true"]).returncode == 0
    return prefix if works else None


class Family:
    """A command and all its descendants, in a new process session."""

    def __init__(self, command, cwd, env):
        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.leader = subprocess.Popen(
            command,
            cwd=cwd,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.command_lines, self.addresses = set(), set()

    @property
    def output(self):
        return os.pread(self._output.fileno(), 10**7, 0).decode()

    def alive(self):
        members = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) == self.leader.pid and process.status() != "zombie":
                    members.append(process)
        return members

    def observe(self):
        for process in self.alive():
            with suppress(psutil.Error):
                self.command_lines.add(" ".join(process.cmdline()))
                for socket in process.net_connections():
                    self.addresses |= {end.ip for end in (socket.laddr, socket.raddr) if end}

    def wait_until(self, condition, what):
        def check():
            ended = self.leader.poll() is not None
            result = condition()
            assert result or not ended, f"it ended before {what}:\n{self.output}"
            return result

        return wait_for(check, what)

    def finish(self):
        """Return the exit status, and check that only loopback was ever used."""
        status = self.ended()
        assert [address for address in self.addresses if not _is_loopback(address)] == []
        return status

    def ended(self):
        """Wait until all its processes have ended, and return the exit status."""

        def ended():
            self.observe()
            with suppress(subprocess.TimeoutExpired):
                self.leader.wait(2)
            return self.leader.poll() is not None

        wait_for(ended, "the command to end")
        if self.leader.returncode < 0:  # It was killed, and its processes have to find that out.
            wait_for(self._only_agents_are_left, "its processes to end")
            self.kill()
        print(self.output)  # For pytest to show, if the test fails.
        assert self.alive() == []
        assert "Traceback" not in self.output
        return self.leader.returncode

    def _only_agents_are_left(self):
        """Ray's two agents do no work, and spend a minute reporting that Ray has ended."""
        with suppress(psutil.Error):
            return all("Agent" in " ".join(process.cmdline()) for process in self.alive())

    def kill(self):
        while processes := self.alive():
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
        self.leader.wait()


def dtsweep(*arguments):
    return [sys.executable, "-m", "dtsweep", *arguments]


def _is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
