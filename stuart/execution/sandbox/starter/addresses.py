"""Answers the seccomp filter: which addresses a command under Landlock may reach.

A refusal is the error that the command would get under bubblewrap. The kernel reads the address
again after the answer, so a program that changes it from another thread can get past.
"""

import errno
import fcntl
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv6Address
from socket import AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, AF_UNSPEC

from . import kernel, reaper
from .confinement import MACHINES
from .plan import Plan

_RECEIVE, _SEND, _CARRY_ON = 0xC0502100, 0xC0182101, 1
_REQUEST, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_LONGEST_ADDRESS, _MESSAGE_BYTES, _MAX_MESSAGES = 128, 64, 1024
_FIRST_USER_PORT = 1024


def answer(listener: int, plan: Plan) -> None:
    """Answer one waiting call. Its process may be gone at any moment."""
    request = bytearray(_REQUEST.size)
    with suppress(OSError):
        fcntl.ioctl(listener, _RECEIVE, request)
        ticket, pid, _, number, _, _, *arguments = _REQUEST.unpack(request)
        try:
            refusals = (refusal(name, pid, plan) for name in _named(pid, number, arguments))
            error = next(filter(None, refusals), 0)
        except (OSError, ValueError, OverflowError, struct.error):
            error = errno.EACCES
        fcntl.ioctl(listener, _SEND, _ANSWER.pack(ticket, 0, -error, 0 if error else _CARRY_ON))


def refusal(address: bytes, pid: int, plan: Plan) -> int:
    """The error for reaching a `sockaddr`, or 0 if that is allowed."""
    family = int.from_bytes(address[:2], sys.byteorder)
    if family == AF_UNIX:
        return _local_refusal(address[2:], pid, plan)
    if plan.network or family == AF_NETLINK or (family == AF_UNSPEC and not any(address)):
        return 0
    if family not in (AF_INET, AF_INET6):
        return errno.ENETUNREACH
    host = IPv4Address(address[4:8]) if family == AF_INET else IPv6Address(address[8:24])
    host = getattr(host, "ipv4_mapped", None) or host
    if not (host.is_loopback or host.is_unspecified):
        return errno.ENETUNREACH
    port = int.from_bytes(address[2:4], "big")
    if port in plan.open_ports:
        return 0
    servers = _servers_on(port)
    is_free = not servers and port >= _FIRST_USER_PORT
    return 0 if is_free or _are_ours(servers) else errno.ECONNREFUSED


def _named(pid: int, number: int, arguments: list[int]) -> list[bytes]:
    """The addresses that a call names."""
    _, _, connect, sendto, sendmsg, _ = MACHINES[os.uname().machine]
    with _as_owner_of(pid), open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
        memory = file.fileno()
        if number in (connect, sendto):
            places = [tuple(arguments[1:3] if number == connect else arguments[4:6])]
        else:
            count = 1 if number == sendmsg else min(arguments[2], _MAX_MESSAGES)
            starts = (arguments[1] + index * _MESSAGE_BYTES for index in range(count))
            places = [struct.unpack("=QI", os.pread(memory, 12, start)) for start in starts]
        return [
            os.pread(memory, min(size, _LONGEST_ADDRESS), at) for at, size in places if at and size
        ]


def _local_refusal(name: bytes, pid: int, plan: Plan) -> int:
    """A Unix socket must be in a writable folder or, if it is abstract, the command's own."""
    if name.startswith(b"\0"):
        shown = b" " + name.replace(b"\0", b"@") + b"\n"
        with open("/proc/net/unix", "rb") as table:
            rows = [line.split() for line in table if line.endswith(shown)]
        # A connection that waits to be accepted is listed too, with no inode.
        return 0 if _are_ours({int(row[6]) for row in rows} - {0}) else errno.ECONNREFUSED
    with _as_owner_of(pid):
        folder = os.readlink(f"/proc/{pid}/cwd")
    path = os.path.realpath(os.path.join(folder, os.fsdecode(name.partition(b"\0")[0])))
    writable = (place for place, access in plan.rules if access == "write")
    return 0 if any(f"{path}/".startswith(f"{place}/") for place in writable) else errno.ENOENT


def _servers_on(port: int) -> set[int]:
    """The inodes of the sockets that wait for any peer on a port."""
    found, ending = set(), f":{port:04X}"
    for name in ("tcp", "tcp6", "udp", "udp6"):
        with suppress(FileNotFoundError), open(f"/proc/net/{name}", buffering=1) as table:
            for row in map(str.split, table):
                if row[1].endswith(ending) and row[2].endswith(":0000"):
                    found.add(int(row[9]))
    return found


def _are_ours(sockets: set[int]) -> bool:
    """Whether there are sockets, and the command's processes hold them all."""
    others = {f"socket:[{inode}]" for inode in sockets}
    for pid in reaper.descendants(os.getpid()) if sockets else ():
        with suppress(OSError), _as_owner_of(pid):
            for entry in os.scandir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    others.discard(os.readlink(entry))
    return bool(sockets) and not others


@contextmanager
def _as_owner_of(pid: int) -> Iterator[None]:
    """In a container, root may not look into another user's process, such as a service."""
    owner = os.stat(f"/proc/{pid}")
    kernel.call("setfsuid", owner.st_uid)
    kernel.call("setfsgid", owner.st_gid)
    try:
        yield
    finally:
        kernel.call("setfsuid", os.geteuid())
        kernel.call("setfsgid", os.getegid())
