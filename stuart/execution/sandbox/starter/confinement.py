"""Confines this process: files by Landlock, and sockets by a seccomp filter that asks the keeper.

Landlock's own network rules know ports but not hosts, so they cannot tell a test's own server from
the internet.
"""

import ctypes
import errno
import fcntl
import os
import stat
import struct

from . import kernel

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE, _READ, _LIST, _REMOVE_FILE, _MAKE_FILE = (1 << bit for bit in (0, 1, 2, 3, 5, 8))
_MAKE_DEVICES, _TRUNCATE, _IOCTL, _CONNECT = (1 << 6) | (1 << 11), 1 << 14, 1 << 15, 1 << 16
_OF_FILES = _EXECUTE | _WRITE | _READ | _TRUNCATE | _IOCTL | _CONNECT
_RIGHTS_SINCE_ABI = {3: (1 << 15) - 1, 5: _IOCTL, 9: _CONNECT}
_SIGNALS_SINCE_ABI, _SCOPE_SIGNALS, _SCOPE_ABSTRACT_SOCKETS = 6, 2, 1
ACCESS = {
    "list": _LIST,
    "read": _EXECUTE | _READ | _LIST,
    "device": _READ | _WRITE | _TRUNCATE | _IOCTL,
    "unlisted": _READ | _WRITE | _TRUNCATE | _MAKE_FILE | _REMOVE_FILE,
    "write": ~_MAKE_DEVICES,
}

# The audit number, and the numbers of seccomp, connect, sendto, sendmsg and sendmmsg.
MACHINES = {
    "x86_64": (0xC000003E, 317, 42, 44, 46, 307),
    "aarch64": (0xC00000B7, 277, 203, 206, 211, 269),
}
_IO_URING_SETUP, _FIRST_X32_CALL = 425, 1 << 30
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_SET_FILTER, _NEW_LISTENER, _KEEP_SPECULATION = 1, 8, 4


def kernel_abi() -> int:
    return kernel.call("syscall", _CREATE_RULESET, None, 0, 1)


def restrict_files(abi: int, rules: list[tuple[str, str]], streams: list[int]) -> None:
    """Allow only `rules`, and opening `streams` again by a name such as /dev/stderr."""
    handled = sum(rights for since, rights in _RIGHTS_SINCE_ABI.items() if abi >= since)
    scopes = _SCOPE_SIGNALS | _SCOPE_ABSTRACT_SOCKETS if abi >= _SIGNALS_SINCE_ABI else 0
    attributes = struct.pack("3Q", handled, 0, scopes)
    ruleset = kernel.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)

    def allow(descriptor: int, rights: int) -> None:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _OF_FILES
        rule = struct.pack("=Qi", rights & handled, descriptor)
        kernel.call("syscall", _ADD_RULE, ruleset, 1, rule, 0)

    for path, access in rules:
        try:
            # A rule on a link does nothing, so a link cannot expose its target.
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        allow(descriptor, ACCESS[access])
        os.close(descriptor)
    for stream in streams:
        try:
            is_input = fcntl.fcntl(stream, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            allow(stream, _READ if is_input else _WRITE | _TRUNCATE)
        except OSError:
            # A pipe needs no rule, and takes none.
            continue
    kernel.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def filter_sockets() -> int:
    """Make each call that names an address wait for an answer on the returned descriptor."""
    machine, seccomp, connect, sendto, sendmsg, sendmmsg = MACHINES[os.uname().machine]
    # Each is an operation, its operand, and where to go if the test holds or fails.
    steps = [
        (_LOAD, 4, "", ""),
        (_IF_EQUAL, machine, "", "fail"),
        (_LOAD, 0, "", ""),
        (_IF_AT_LEAST, _FIRST_X32_CALL, "fail", ""),
        (_IF_EQUAL, _IO_URING_SETUP, "fail", ""),
        *((_IF_EQUAL, number, "ask", "") for number in (connect, sendmsg, sendmmsg)),
        (_IF_EQUAL, sendto, "", "allow"),
        # The length of its address: a plain `send` has none.
        (_LOAD, 56, "", ""),
        (_IF_EQUAL, 0, "allow", "ask"),
    ]
    ends = {"allow": _ALLOW, "ask": _ASK, "fail": _FAIL | errno.ENOSYS}
    code = b""
    for index, (operation, operand, *targets) in enumerate(steps):
        jumps = [len(steps) - index - 1 + list(ends).index(end) if end else 0 for end in targets]
        code += struct.pack("HBBI", operation, *jumps, operand)
    code += b"".join(struct.pack("HBBI", _RETURN, 0, 0, action) for action in ends.values())
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    return kernel.call("syscall", seccomp, _SET_FILTER, _NEW_LISTENER | _KEEP_SPECULATION, program)
