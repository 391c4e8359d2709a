"""What an ask has spent, and the caps on it."""

import threading
from dataclasses import asdict, dataclass, field, replace

from stuart.llm.messages import Filtered, Model, Reply, Request, message_tokens, request_tokens
from stuart.store.details import AskUsage, RoleUsage


class CapReached(Exception):
    """The next request would pass a cap."""


@dataclass
class Tally:
    """Totals over some requests. `cost` is None once any of them had no known price."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = 0.0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def add(self, prompt_tokens: int, completion_tokens: int, reply: Reply) -> None:
        cached = reply.cached_tokens, reply.cache_write_tokens, reply.reasoning_tokens
        self.include(Tally(1, prompt_tokens, completion_tokens, reply.cost, *cached))

    def include(self, other: "Tally") -> None:
        for name, more in vars(other).items():
            own = getattr(self, name)
            setattr(self, name, None if own is None or more is None else own + more)


@dataclass
class Usage:
    """An ask's totals. `estimated` is true if Stuart had to estimate some token counts."""

    total: Tally = field(default_factory=Tally)
    roles: dict[str, Tally] = field(default_factory=dict)
    estimated: bool = False
    rejected_calls: int = 0

    @classmethod
    def of(cls, report: AskUsage) -> "Usage":
        def tally(counts: RoleUsage) -> Tally:
            return Tally(**{name: counts[name] for name in vars(Tally())})

        roles = {role: tally(counts) for role, counts in report.roles.items()}
        return cls(tally(report), roles, report.estimated)

    def count(self, role: str, reply: Reply, prompt_estimate: int) -> None:
        self.estimated |= not reply.prompt_tokens or reply.completion_tokens is None
        written = reply.completion_tokens or message_tokens(reply)
        for tally in (self.total, self.roles.setdefault(role, Tally())):
            tally.add(reply.prompt_tokens or prompt_estimate, written, reply)

    def include(self, other: "Usage") -> None:
        self.total.include(other.total)
        for role, tally in other.roles.items():
            self.roles.setdefault(role, Tally()).include(tally)
        self.estimated |= other.estimated
        self.rejected_calls += other.rejected_calls

    def report(self) -> AskUsage:
        return AskUsage(
            asdict(self.total),
            total_tokens=self.total.tokens,
            estimated=self.estimated,
            roles={role: asdict(tally) for role, tally in self.roles.items()},
        )


@dataclass
class Meter:
    """Counts a model's requests into `usage`. The caps ignore what `usage` held at the start."""

    model: Model
    max_steps: int
    max_tokens: int
    max_cost: float
    usage: Usage = field(default_factory=Usage)
    _spent: Usage = field(default_factory=Usage)
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def complete(self, request: Request) -> Reply:
        size, spent = request_tokens(request), self._spent.total
        if spent.requests >= self.max_steps:
            raise CapReached(f"the cap of {self.max_steps:,} requests (--max-steps)")
        if spent.tokens + size > self.max_tokens:
            raise CapReached(
                f"the cap of {self.max_tokens:,} tokens (--max-tokens, or the setting max_tokens)"
            )
        if (spent.cost or 0) >= self.max_cost:
            raise CapReached(f"the cap of ${self.max_cost:g} (--max-cost, or the setting max_cost)")
        try:
            return self._counted(self.model.complete(request), request.role, size)
        except Filtered as stop:
            self._counted(stop.reply, request.role, size)
            raise

    def _counted(self, reply: Reply, role: str, size: int) -> Reply:
        with self._counting:
            self.usage.count(role, reply, size)
            self._spent.count(role, replace(reply, cost=reply.cost or 0), size)
        return reply
