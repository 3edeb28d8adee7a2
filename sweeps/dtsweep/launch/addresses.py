"""Finding the cluster that `--address` means, before Ray is imported.

A driver joins through a node on its own machine. That node's command line says on which address
the cluster listens, whatever name the user gave it.
"""

import ipaddress
import os
import socket
from contextlib import suppress
from typing import NamedTuple

import psutil

from dtsweep.text.errors import UserError

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10


class Entrance(NamedTuple):
    head: str
    """HOST:PORT, or auto where only Ray can tell."""
    own_ip: str | None
    """The address of this machine's node, if one was found."""

    @property
    def on_loopback(self) -> bool:
        return self.own_ip is not None and _is_loopback(self.own_ip)


def entrance(address: str) -> Entrance:
    known = _local_nodes()
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address == "auto":
        return known[0] if len({each.head for each in known}) == 1 else Entrance(address, None)
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise UserError(f"--address {address}: use HOST:PORT of the head node, or auto.")
    try:
        meant = {str(info[4][0]) for info in socket.getaddrinfo(host.strip("[]"), None)}
        if any(map(_is_loopback, meant)) or meant & _own_addresses():
            meant |= _own_addresses()
        for each in known:
            its_host, _, its_port = each.head.rpartition(":")
            if its_port == port and its_host.strip("[]") in {*meant, host}:
                return each
        # Ray itself would retry a wrong address for minutes.
        with socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS) as link:
            return Entrance(address, LOOPBACK if _is_loopback(link.getpeername()[0]) else None)
    except OSError as error:
        raise UserError(f"--address {address}: no Ray answers ({error}). Is it started?") from None


def autoscaler_runs_here() -> bool:
    lines = (process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"]))
    monitors = (line for line in lines if any(word.endswith("/monitor.py") for word in line))
    return any(word.startswith("--autoscaling-config") for line in monitors for word in line)


def free_port(ip: str = LOOPBACK) -> int:
    with socket.socket() as probe:
        probe.bind((ip, 0))
        return int(probe.getsockname()[1])


def address_towards(host: str) -> str:
    """This machine's address on the way to another. Nothing is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 1))
        return str(probe.getsockname()[0])


def _local_nodes() -> list[Entrance]:
    found, own = [], _own_addresses()
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error, KeyError):
            if process.info["name"] == "raylet":
                flags = dict(each.partition("=")[::2] for each in process.cmdline())
                if flags["--node_ip_address"] in own:
                    found.append(Entrance(flags["--gcs-address"], flags["--node_ip_address"]))
    return found


def _own_addresses() -> set[str]:
    return {each.address for interface in psutil.net_if_addrs().values() for each in interface}


def _is_loopback(ip: str) -> bool:
    return ipaddress.ip_address(ip).is_loopback
