"""What Stuart tells the starter. It travels in a file, since the variables may be secret."""

import marshal

READY = b"ready\n"


class Plan:
    argv: list[str]
    variables: dict[str, str]
    # Words before each command that set its limits.
    limits: list[str]
    # A socket to Stuart, for listeners and then one line: `READY`, or what went wrong.
    channel: int
    # Bubblewrap ends the command's processes itself. Otherwise the starter stays, to do so.
    stays: bool
    # 0 for no Landlock.
    abi: int
    # Paths, each with the name of a kind of access in `confinement.ACCESS`.
    rules: list[tuple[str, str]]
    network: bool
    # The loopback ports that Landlock's network filter lets through.
    open_ports: list[int]
    # The ports to listen on for Stuart, which relays them to the host.
    relayed_ports: list[int]
    # Each one's command, port, and the descriptor for its output.
    services: list[tuple[str, int, int]]
    service_seconds: float
    # The user and group for services, if Stuart's own will not do.
    service_user: tuple[int, int] | None

    def dumps(self) -> bytes:
        return marshal.dumps(vars(self))

    @classmethod
    def read(cls, descriptor: int) -> "Plan":
        plan = cls()
        with open(descriptor, "rb") as file:
            vars(plan).update(marshal.loads(file.read()))
        return plan
