"""Linux calls that Python lacks, and giving up root's powers with them."""

import ctypes
import os
import struct
import sys

_libc = ctypes.CDLL(None, use_errno=True)

_SET_SECUREBITS, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS, _CAP_AMBIENT = 28, 36, 38, 47
_KEEP_CAPABILITIES_ACROSS_USERS, _AMBIENT_RAISE = 1 << 2, 2
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1
_SIGKILL, _SIGPIPE, _SIGXFSZ = 9, 13, 25
# Builds for old systems, such as conda's, lack these calls in `os` and `signal`.
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN, _MFD_CLOEXEC = 424, 434, 1


def call(name: str, *arguments: int | bytes | None) -> int:
    """Call a C function, and raise `OSError` if it fails."""
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
    result: int = getattr(_libc, name)(*words)
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def file_in_memory() -> int:
    return call("memfd_create", b"stuart", _MFD_CLOEXEC)


def open_process(pid: int) -> int:
    """A descriptor that stays with the process, even once its id is used again."""
    return call("syscall", _PIDFD_OPEN, pid, 0)


def kill_process(descriptor: int) -> None:
    call("syscall", _PIDFD_SEND_SIGNAL, descriptor, _SIGKILL, None, 0)


def restore_signals() -> None:
    """Python ignores these two, and a command would inherit that."""
    for number in (_SIGPIPE, _SIGXFSZ):
        _libc.signal(number, None)


def adopt_orphans() -> None:
    if sys.platform == "linux":
        call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def forbid_new_privileges() -> None:
    """From now on, neither `sudo` nor being root brings capabilities back."""
    call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def keep_only_capabilities(mask: int) -> None:
    header = struct.pack("Ii", _CAPABILITY_VERSION, 0)
    call("capset", header, struct.pack("6I", mask, mask, mask, 0, 0, 0))


def keep_capabilities_across_users() -> None:
    if sys.platform == "linux":
        call("prctl", _SET_SECUREBITS, _KEEP_CAPABILITIES_ACROSS_USERS, 0, 0, 0)


def become(user: int, group: int) -> None:
    """Stop being root, but still reach root's folders, where the draft and the home are."""
    os.setgroups([])
    os.setgid(group)
    os.setuid(user)
    if sys.platform == "linux":
        keep_only_capabilities(1 << _CAP_DAC_OVERRIDE)
        call("prctl", _CAP_AMBIENT, _AMBIENT_RAISE, _CAP_DAC_OVERRIDE, 0, 0)
