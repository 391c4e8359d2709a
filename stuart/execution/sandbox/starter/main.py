"""Carries out a plan, and then becomes the command."""

import os

from . import confinement, kernel
from .plan import Plan


def main(descriptor: int) -> None:
    plan = Plan.read(descriptor)
    outputs = [output for _, _, output in plan.services]
    for private in (plan.channel, *outputs):
        os.set_inheritable(private, False)
    if plan.service_user:
        try:
            kernel.keep_capabilities_across_users()
        except PermissionError:
            # This root cannot change its user either. Many services do not mind.
            plan.service_user = None
    if plan.stays:
        _leave_a_keeper(plan)
    has_servers = bool(plan.services or plan.relayed_ports)
    if has_servers:
        # Now, since Landlock hides the library.
        import encodings.idna  # noqa: F401

        from .servers import prepare
    if plan.abi:
        confinement.restrict_files(plan.abi, plan.rules, [0, 1, 2, *outputs])
    if has_servers and not prepare(plan):
        os._exit(1)
    if plan.abi:
        kernel.keep_only_capabilities(0)
    kernel.restore_signals()
    os.execve(plan.limits[0], [*plan.limits, *plan.argv], plan.variables)


def _leave_a_keeper(plan: Plan) -> None:
    """Returns only in the child."""
    kernel.adopt_orphans()
    listener = None
    if plan.abi:
        kernel.forbid_new_privileges()
        listener = confinement.filter_sockets()
    if command := os.fork():
        from .keeper import keep

        os._exit(keep(command, listener, plan))
    if listener is not None:
        os.close(listener)
    # A signal to the command's group must not reach the keeper.
    os.setpgid(0, 0)
