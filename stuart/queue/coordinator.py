"""Keep the workers busy, and land what they finish. Only this commits."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from stuart.agent.events import Replied
from stuart.agent.memory import PastAsk, remember
from stuart.agent.state import saved_state
from stuart.agent.usage import CapReached, Usage
from stuart.errors import Refused
from stuart.events import Event, EventBus, Notice
from stuart.person import ApproveTests, Person, always, never
from stuart.queue.backlog import Backlog, BacklogEntry
from stuart.queue.landing import Landing, LandingResult, Ready, warn_of_broken_batch
from stuart.queue.results import QueueProgress
from stuart.queue.work import AskJob, Ending, Permit, Workers, role_at_work
from stuart.sync.checkout import PATIENCE_S
from stuart.wording import on_draft, title_of
from stuart.workspace.disk import take_in_saved_files
from stuart.workspace.workspace import Workspace

_SEND_BACKS = 3
# So many asks in a row that fail before any reply show a fault of the set-up.
_FALSE_STARTS = 3
_SECONDS_BETWEEN_LOOKS = 0.25


@dataclass(frozen=True)
class QueueOptions:
    """The caps are for all the asks together."""

    max_tokens: float = math.inf
    max_cost: float = math.inf
    profile: Path | None = None


class Coordinator:
    """Workers' threads change the entries and start the next ask. Only this one emits events."""

    def __init__(
        self,
        workspace: Workspace,
        backlog: Backlog,
        options: QueueOptions,
        person: Person,
        events: EventBus,
    ) -> None:
        self._workspace, self._backlog, self._options = workspace, backlog, options
        self._person, self._events = person, events
        self._ended: SimpleQueue[tuple[BacklogEntry, Future[Ending]]] = SimpleQueue()
        self._lock = threading.RLock()
        # An ask is unread from its start until its ending has been taken from `_ended`.
        self._running, self._unread = 0, 0
        self._tokens, self._cost, self._false_starts = 0, 0.0, 0
        self._is_notice_told: dict[str, bool] = {}
        self._offered: set[tuple[str, int]] = set()
        self._has_news, self._is_over = True, False
        self.stopped_for = ""

    def run(self, open_workers: Callable[[Permit], Workers]) -> None:
        workspace = self._workspace
        warn_of_broken_batch(workspace)
        # Once, and not by every ask.
        workspace.gate.before_a_change(workspace.committed, ())
        self._backlog.save(workspace.layout)
        with closing(open_workers(self.permit)) as workers, self._events.subscribed(self._report):
            self._workers = workers
            try:
                self._work()
                while self._ask_for_approvals():
                    self._work()
            finally:
                with self._lock:
                    self._is_over = True
                    self._backlog.save(workspace.layout)
            self._report()

    def _work(self) -> None:
        while self._fill():
            self._take_in_what_ended()
            self._land(self._with_status("ready"), self._person.absent().approve_tests)

    def _ask_for_approvals(self) -> bool:
        """Once nothing else can go on. True if that has sent an ask back to its coder."""
        approve, sent_back = self._person.approve_tests, False
        if approve in (always, never):
            return False
        for entry in self._with_status("needs_approval"):
            if (entry.draft, entry.sent_back) not in self._offered:
                self._offered.add((entry.draft, entry.sent_back))
                self._events(Notice(f"{entry.draft} needs approval: {title_of(entry.text)}"))
                self._land([entry], approve)
                sent_back |= entry.status == "waiting"
        return sent_back

    def permit(self, tokens: int) -> None:
        if self._is_over:
            raise KeyboardInterrupt
        if cap := self._cap_reached(tokens):
            self.stopped_for = f"Stopped at {cap}."
            raise CapReached(cap)

    def _cap_reached(self, tokens: int) -> str:
        if self._tokens + tokens > self._options.max_tokens:
            return f"the queue's cap of {self._options.max_tokens:,} tokens (--max-tokens)"
        if self._cost >= self._options.max_cost:
            return f"the queue's cap of ${self._options.max_cost:g} (--max-cost)"
        return ""

    def _with_status(self, status: str) -> list[BacklogEntry]:
        return [entry for entry in self._backlog.entries if entry.status == status]

    def _fill(self) -> bool:
        """Start as many asks as there is room for. False once there is nothing to wait for."""
        with self._lock:
            waiting = sorted(self._with_status("waiting"), key=lambda entry: not entry.sent_back)
            may_install, profile = self._person.approve_install is always, self._options.profile
            may_start = waiting and not (self.stopped_for or self._is_over)
            room = max(self._workers.width - self._running, 0) if may_start else 0
            for entry in waiting[:room]:
                # An ask that ends at once has started the next already.
                if entry.status != "waiting":
                    continue
                job = AskJob(
                    entry.id, entry.text, entry.draft, bool(entry.sent_back), may_install, profile
                )
                future = self._workers.start(job, partial(self._watch, entry))
                entry.status, entry.role, self._has_news = "working", "", True
                self._running, self._unread = self._running + 1, self._unread + 1
                future.add_done_callback(partial(self._end, entry))
            return bool(self._unread)

    def _watch(self, entry: BacklogEntry, event: Event) -> None:
        with self._lock:
            match event:
                case Replied(usage=report):
                    was, entry.usage = entry.usage.total, Usage.of(report)
                    now, self._false_starts = entry.usage.total, 0
                    self._tokens += max(now.tokens - was.tokens, 0)
                    self._cost += max((now.cost or 0) - (was.cost or 0), 0)
                case Notice(text):
                    self._is_notice_told.setdefault(text, False)
                case _ if role := role_at_work(event):
                    entry.role = role
                case _:
                    return
            self._has_news = True

    def _end(self, entry: BacklogEntry, future: Future[Ending]) -> None:
        """In the worker's thread, so that the next ask starts even while a batch is judged."""
        with self._lock:
            self._running -= 1
            self._ended.put((entry, future))
            if future.exception():
                return
            has_failed = future.result().status == "failed"
            if has_failed and not entry.usage.total.requests:
                self._false_starts += 1
            if self._false_starts >= _FALSE_STARTS:
                self.stopped_for = f"Stopped, as {_FALSE_STARTS} asks in a row could not begin."
            self._fill()

    def _take_in_what_ended(self) -> None:
        self._report()
        with suppress(Empty):
            ended = self._ended.get(timeout=_SECONDS_BETWEEN_LOOKS)
            while True:
                entry, future = ended
                status, reason, _ = future.result()
                with self._lock:
                    self._unread -= 1
                if status == "drafted":
                    status, reason = "ready", ""
                self._set(entry, status, reason)
                ended = self._ended.get_nowait()

    def _set(self, entry: BacklogEntry, status: str, reason: str) -> None:
        with self._lock:
            entry.status, entry.reason = status, on_draft(reason, entry.draft)
            self._has_news = True
            self._backlog.save(self._workspace.layout)
        self._report()

    def _land(self, entries: Sequence[BacklogEntry], approve: ApproveTests) -> None:
        if not entries:
            return
        workspace, by_name = self._workspace, {entry.draft: entry for entry in entries}
        with workspace.writing(PATIENCE_S), ExitStack() as locks:
            workspace.require_branch(self._backlog.branch)
            take_in_saved_files(workspace, is_under_way=True)
            ready = [draft for entry in entries if (draft := self._ready(entry, locks))]
            not_landed = []
            for outcome in Landing(workspace, approve).land(ready) if ready else ():
                if outcome.commit:
                    by_name[outcome.name].landed(outcome.commit)
                    workspace.with_draft(outcome.name).forget_draft()
                    self._set(by_name[outcome.name], "committed", "")
                else:
                    not_landed.append(outcome)
            self._workers.catch_up()
        # Only now are their drafts unlocked, and the state that they must fit known.
        for outcome in not_landed:
            self._turn_back(by_name[outcome.name], outcome)

    def _ready(self, entry: BacklogEntry, locks: ExitStack) -> Ready | None:
        own = self._workspace.with_draft(entry.draft)
        try:
            locks.enter_context(own.drafting())
            if (state := saved_state(own.layout)) and (saved := own.saved_draft()):
                return Ready(entry.draft, state, saved.draft)
            raise Refused("Its draft has been committed or discarded.")
        except Refused as refusal:
            self._set(entry, "failed", str(refusal))
            return None

    def _turn_back(self, entry: BacklogEntry, outcome: LandingResult) -> None:
        status, reason = outcome.status, outcome.reason
        if status == "red" and entry.sent_back < _SEND_BACKS:
            entry.sent_back += 1
            return self._set(entry, "waiting", reason)
        status = "gave_up" if status == "red" else status
        past_ask = PastAsk(text=entry.text, status=status, said=reason)
        remember(self._workspace.layout.with_draft(entry.draft), past_ask, goes_on=True)
        return self._set(entry, status, reason)

    def _report(self, event: Event | None = None) -> None:
        """Also on each event of a landing, so that the table stays live."""
        with self._lock:
            if not self._has_news:
                return
            self._has_news, asks = False, tuple(entry.shown() for entry in self._backlog.entries)
            untold = [text for text, is_told in self._is_notice_told.items() if not is_told]
            self._is_notice_told |= dict.fromkeys(untold, True)
        for text in untold:
            self._events(Notice(text))
        self._events(QueueProgress(asks))
