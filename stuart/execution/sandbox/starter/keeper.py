"""Stays outside a command's confinement as its parent, and ends all its processes with it."""

import os
import select
import signal

from .plan import Plan


def keep(command: int, listener: int | None, plan: Plan) -> int:
    """Wait until the command or Stuart ends. Returns the command's exit code."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    events = select.poll()
    for descriptor in (woken, plan.channel, *([] if listener is None else [listener])):
        events.register(descriptor, select.POLLIN)
    codes: dict[int, int] = {}
    while (has_children := _collect(codes)) and command not in codes:
        codes.clear()
        ready = dict(events.poll())
        if plan.channel in ready:
            break
        if woken in ready:
            os.read(woken, 1 << 16)
        if listener in ready:
            from .addresses import answer

            answer(listener, plan)
    if has_children:
        from .reaper import reap

        if listener is not None:
            os.close(listener)
        reap(os.getpid(), gently=bool(plan.services))
        _collect(codes)
    code = codes.get(command, -signal.SIGKILL)
    return code if code >= 0 else 128 - code


def _collect(codes: dict[int, int]) -> bool:
    """Note the exit codes of the children that have ended. Returns whether any are left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True
