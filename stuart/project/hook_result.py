"""What `Project.hook` returns."""

from dataclasses import dataclass

from stuart.results import Result


@dataclass(frozen=True, kw_only=True)
class HookResult(Result):
    """`install` and `remove` give the `path` of the hook's file, and whether it `changed`.

    `run` gives a `refusal` for the agent or the committer, or a `notice` for the person.
    """

    ok: bool
    agent: str
    path: str | None = None
    changed: bool = False
    refusal: str = ""
    notice: str = ""
