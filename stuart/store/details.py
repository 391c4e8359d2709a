"""What history keeps about a commit besides its changes. It is stored as JSON."""

import json

from stuart.results import JsonObject
from stuart.wording import counted


class StoredSurvivor(JsonObject):
    name: str
    line: int
    mutation: str


class GateSummary(JsonObject):
    """The tests that a commit passed. `untested` are the changed functions that no test entered.

    The other fields are as in a commit's result, and older commits lack them. `allowed` are the
    findings that a person allowed. In a batch, the tests ran on the tree so many `commits_later`.
    """

    ran: int
    passed: int
    summary: str
    known_failures: list[str]
    flaky: list[str]
    untested: list[str]
    accepted: list[str] | None
    removed: list[str] | None
    special_cased: list[str] | None
    allowed: list[str] | None
    mutants: int | None
    survivors: list[StoredSurvivor]
    commits_later: int | None


class RoleUsage(JsonObject):
    """`cost` is in dollars, and None if the price of any request is unknown.

    Cached and cache-write tokens are among the prompt's, and reasoning tokens among the
    completion's. Older commits lack those three.
    """

    requests: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    cached_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None


class AskUsage(RoleUsage):
    """`estimated` says that the server left out some counts, which Stuart then estimated."""

    total_tokens: int
    estimated: bool
    roles: dict[str, RoleUsage]

    @classmethod
    def nothing(cls) -> "AskUsage":
        counts = dict.fromkeys(("requests", "prompt_tokens", "completion_tokens"), 0)
        counts |= dict.fromkeys(("cached_tokens", "cache_write_tokens", "reasoning_tokens"), 0)
        return cls(counts, cost=0.0, total_tokens=0, estimated=False, roles={})

    def in_words(self) -> str:
        roles = ", ".join(
            f"{role} {spent.prompt_tokens + spent.completion_tokens:,}"
            for role, spent in self.roles.items()
        )
        tokens = ("about " if self.estimated else "") + counted(self.total_tokens, "token")
        cost = "cost unknown" if self.cost is None else f"${self.cost:.4f}"
        kinds = {
            "cached": self.cached_tokens,
            "written to cache": self.cache_write_tokens,
            "of reasoning": self.reasoning_tokens,
        }
        apart = "".join(f", {count:,} {kind}" for kind, count in kinds.items() if count)
        return f"{counted(self.requests, 'request')}, {tokens} ({roles}){apart}; {cost}."


class PlannedTask(JsonObject):
    title: str
    detail: str
    kind: str
    after: list[int] | None


class AskSummary(JsonObject):
    """`assumptions` were decided without the user. Older commits lack them, and a `title`."""

    plan: list[PlannedTask]
    usage: AskUsage
    attempts: int
    rejected_calls: int
    resumed: bool
    assumptions: list[str] | None
    title: str | None


class Details(JsonObject):
    """A field that does not apply to the commit is absent.

    `test_changes` are those that a person allowed. `reverts` is the id of the commit undone, `git`
    that of the git commit taken in, and `folder` the name of the folder imported. `own_edits` are
    files whose earlier edits by a person went into git with it. `draft` is the name of its draft.
    """

    tests: GateSummary | None
    test_changes: list[str] | None
    ask: AskSummary | None
    reverts: str | None
    git: str | None
    folder: str | None
    own_edits: list[str] | None
    draft: str | None

    @classmethod
    def parse(cls, stored: str) -> "Details":
        """Raises if a field that Stuart prints or counts has another type."""
        details = cls(json.loads(stored))
        tests, ask = details.tests or GateSummary(), details.ask or AskSummary()
        texts = [
            tests.summary,
            details.folder,
            ask.title,
            *(task.detail for task in ask.plan or ()),
        ]
        names = [*(tests.untested or ()), *(details.test_changes or ())]
        names += (task.title for task in ask.plan or ())
        for listed in (tests.accepted, tests.removed, tests.special_cased, tests.allowed):
            names += listed or ()
        names += [*(ask.assumptions or ()), *(details.own_edits or ())]
        survivors = tests.survivors or []
        names += (text for survivor in survivors for text in (survivor.name, survivor.mutation))
        counts = [
            *(survivor.line for survivor in survivors),
            tests.ran,
            ask.attempts,
            ask.usage.total_tokens if ask.usage else None,
        ]
        for values, expected in ((texts, str | None), (names, str), (counts, int | None)):
            if not all(isinstance(value, expected) for value in values):
                raise TypeError("a detail of a commit has the wrong type")
        return details


def assumptions_in(details: Details) -> list[str]:
    return list((details.ask and details.ask.assumptions) or ())
