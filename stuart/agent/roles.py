"""Each role: what it is told, which tools it has, and what it may not see or touch."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from stuart.agent import decisions
from stuart.agent.conversation import Turn, converse
from stuart.agent.decisions import CodeSelection, Decision, NoPlan, Ruling, Task
from stuart.agent.events import Assumed
from stuart.agent.guides import folder_guides, root_guides
from stuart.agent.history import Handover, History
from stuart.agent.objections import assertless_tests, newly_undefined
from stuart.agent.overview import Overview
from stuart.agent.packing import clipped, lines_within
from stuart.agent.profile import Briefing, Profile
from stuart.agent.prompting import Filler, Prompter, briefing_tokens
from stuart.agent.room import Room, room_for
from stuart.agent.strategy_code import StrategyCode
from stuart.agent.tracebacks import without_library_frames
from stuart.agent.usage import Meter
from stuart.agent.views import Views
from stuart.edit.edit import Edit
from stuart.edit.mend_names import mend_names
from stuart.errors import Refused, StuartError
from stuart.events import Emit
from stuart.function_tool import Tool
from stuart.llm.messages import NoTools, Traits, tokens_in, traits_of
from stuart.person import Person, never
from stuart.records.changes import unified_diff
from stuart.records.tree import Tree
from stuart.tools.context import ToolContext, Visibility
from stuart.tools.registry import EDITING, READING, RUN, TOOLS, WHY
from stuart.workspace.workspace import Workspace

T = TypeVar("T")

_TESTER_TOOLS = [*READING, *(TOOLS[name] for name in ("put", "patch", "remove", "put_file"))]
_PLANNER_CLOSING = (
    Tool(decisions.submit_plan),
    Tool(decisions.decline),
    Tool(decisions.explain),
    Tool(decisions.clarify),
)
_LOOKING = (*READING, RUN, WHY)
_ANSWER = Tool(decisions.answer)
_GUIDE_TOKENS = 2_000
# No traceback shrinks by more than this.
_FOLDING = 20
_SELECT, _DONE = Tool(decisions.select), Tool(decisions.done)
_LESSON, _VERDICT = Tool(decisions.lesson), Tool(decisions.verdict)
# The asks behind the code that these roles see come with it, so `why` is not listed.
_TEAM = (*READING, RUN, *EDITING, _SELECT, _DONE)


@dataclass(frozen=True)
class Roles:
    """The methods each run one role's turn, and return None or False if it did not finish.

    Work that is handed on, to be judged with other work, never `runs_whole_suite` itself.
    """

    workspace: Workspace
    meter: Meter
    profile: Profile
    person: Person
    views: Views
    emit: Emit
    runs_whole_suite: bool = True

    def traits(self, role: str) -> Traits:
        return traits_of(self.meter.model, role)

    def room(self, role: str) -> Room:
        return room_for(self.workspace.settings, self.traits(role))

    @property
    def strategy_code(self) -> StrategyCode:
        hidden = [path.resolve() for path in self.workspace.executor.hidden]
        return replace(self.profile.code, hidden=hidden)

    def require_room(self, text: str) -> None:
        most, tree = self.room("planner").cap // 2, self.workspace.committed
        if (
            tokens_in(text) > _FOLDING * most
            or tokens_in(without_library_frames(text, tree)) > most
        ):
            raise StuartError(
                f"The ask is over {most:,} tokens, half of context_tokens. Split it, "
                "or raise that with `stuart config context_tokens N`."
            )

    def plan(self, briefing: Briefing) -> list[Task] | NoPlan | None:
        briefing = replace(briefing, description=self.workspace.settings.description)
        turn = Turn[list[Task] | NoPlan]("planner", (), _PLANNER_CLOSING)
        return self._run(turn, self._guided("planner", briefing))

    def design(
        self, briefing: Briefing, query: str, given: Sequence[str]
    ) -> tuple[CodeSelection | None, Handover | None]:
        """Also returns what the coder may have of the conversation: all before any test."""

        def visibility(path: str) -> Visibility:
            if self.views.is_test(path):
                history.keep_private()
            return Visibility.ALL

        context = replace(self._looking_context(), visibility=visibility)
        turn = Turn("architect", _LOOKING, (_SELECT,), context)
        turn, history = self._with_overview(turn, briefing, query, given)
        if any(self.views.is_test(target.path) for target in self.views.locate_all(given)):
            return self._converse(turn, history), None
        return self._converse(turn, history), history.handover(turn.role)

    def explain(self, briefing: Briefing, given: Sequence[str]) -> str | None:
        """A model that cannot call tools answers from the first request alone."""
        turn = Turn("explainer", _LOOKING, (_ANSWER,), self._looking_context(), from_text=Decision)
        query, is_stepwise = briefing.ask[:1000], self.workspace.settings.stepwise
        if not (self.traits(turn.role).is_small if is_stepwise is None else is_stepwise):
            with suppress(NoTools):
                return self._converse(*self._with_overview(turn, briefing, query, given))
        plain, briefing = replace(turn, tools=(), closing=()), replace(briefing, note="no tools")
        return self._converse(*self._with_overview(plain, briefing, query, given))

    def _with_overview(
        self, turn: Turn[T], briefing: Briefing, query: str, given: Sequence[str]
    ) -> tuple[Turn[T], History]:
        overview = Overview(self.workspace, self.views, self.strategy_code, query, given)

        def fill(briefing: Briefing, tokens: int, known: str) -> Briefing:
            bodies = overview.bodies(tokens)
            history = lines_within(self.views.asks_behind(bodies, known).splitlines(), tokens // 8)
            hits = self.profile.strategy.search_hits
            code = overview.text(bodies, hits, tokens - tokens_in(history))
            return replace(briefing, code=code, history=history)

        names = [*given, *overview.likely_paths]
        return self._prepared(turn, self._guided(turn.role, briefing, names), fill)

    def _guided(self, role: str, briefing: Briefing, names: Sequence[str] = ()) -> Briefing:
        """With the guides of the folders that hold the named code, and the tests' for a tester."""
        views, task = self.views, briefing.task
        paths = [target.path for target in views.locate_all([*names, *briefing.selection.names])]
        text = f"{(task and task.detail) or briefing.ask}\n{briefing.selection.interface}"
        if role in ("coder", "refactorer"):
            paths = [path for path in paths if not views.is_test(path)]
        also = views.is_test if role == "tester" else never
        guide = folder_guides(self.workspace, self._guide_tokens(role) // 2, paths, text, also)
        return replace(briefing, guide=guide)

    def _guide_tokens(self, role: str) -> int:
        return min(briefing_tokens(self.room(role).cap) // 6, _GUIDE_TOKENS)

    def _looking_context(self) -> ToolContext:
        def check_edit(edit: Edit) -> None:
            raise Refused("Your role changes nothing.")

        return ToolContext(self.workspace, check_edit=check_edit)

    def write_tests(self, briefing: Briefing, own: Sequence[str], start: Tree) -> bool:
        """`own` names the tests to show again. `start` is the tree as the task found it."""
        views = self.views
        is_chore = briefing.task is not None and briefing.task.kind == "chore"
        is_optional = (
            bool(briefing.checks)
            or briefing.has_failing_test
            or (is_chore and not briefing.selection.outdated_tests)
        )
        objection = partial(self.problem_with_tests, start, are_optional=is_optional)
        turn = Turn("tester", _TESTER_TOOLS, (_DONE,), self.tester_context(), objection)
        code = partial(views.for_tester, briefing, own)
        return self._run(turn, self._guided("tester", briefing, own), code) is not None

    def problem_with_tests(self, start: Tree, *, are_optional: bool = False) -> str | None:
        """What is wrong with the tests written since `start`, as far as reading them shows."""
        tested = self._with_changes(start, self.views.is_for_tester)
        if not (are_optional or start.differences(tested)):
            return "You have written no test. Add one with put."
        return assertless_tests(start, tested) or newly_undefined(start, tested)

    def write_code(
        self,
        briefing: Briefing,
        names: Sequence[str],
        *,
        role: str = "coder",
        temperature: float | None = None,
        handover: Handover | None = None,
    ) -> tuple[bool, Handover | None]:
        """Whether the role finished, and its conversation. It may continue that of `handover`."""
        workspace, views, before = self.workspace, self.views, self.workspace.tree

        def objection() -> str | None:
            if (mended := mend_names(before, workspace.tree)).changes:
                workspace.keep(workspace.draft.with_edit(mended))
            return newly_undefined(before, workspace.tree)

        context = self.coder_context()
        turn = Turn(role, (*_LOOKING, *EDITING), (_DONE,), context, objection, temperature)
        briefing = self._guided(role, replace(briefing, mypy=workspace.gate.mypy), names)
        room = self.room(role)
        extra = (room.cap - room.budget) * 3 // 5

        def fill(briefing: Briefing, tokens: int, known: str) -> Briefing:
            history = lines_within(views.asks_behind(names, known).splitlines(), tokens // 8)
            code = views.for_coder(names, briefing, extra, known, tokens - tokens_in(history))
            return replace(briefing, code=code, history=history)

        if handover and not self._have_one_model(handover.role, role):
            handover = None
        turn, history = self._prepared(turn, briefing, fill, handover)
        return self._converse(turn, history) is not None, history.handover(role)

    def _have_one_model(self, first: str, second: str) -> bool:
        """A cache, and signed reasoning, belong to one model on one server."""
        own = self.workspace.settings.model_dump(include={"roles"})["roles"]
        servers = [
            [own.get(role, {}).get(key) for key in ("backend", "base_url", "model")]
            for role in (first, second)
        ]
        return servers[0] == servers[1]

    def reflect(self, briefing: Briefing, before_coding: Tree) -> str | None:
        """A lesson from a failed attempt. The reflector sees the code's diff, and no test."""
        coded = self._with_changes(before_coding, lambda path: not self.views.is_test(path))
        diff = unified_diff(before_coding, coded)
        turn = Turn("reflector", (), (_LESSON,))
        return self._run(turn, briefing, lambda tokens: clipped(diff, tokens))

    def supervise(self, briefing: Briefing, names: Sequence[str]) -> Ruling | None:
        turn = Turn("supervisor", _LOOKING, (_VERDICT,), self._looking_context())
        briefing = self._guided("supervisor", briefing, names)
        return self._run(turn, briefing, partial(self.views.code, names))

    def tester_context(self) -> ToolContext:
        views = self.views

        def check_edit(edit: Edit) -> None:
            if code := [path for path in edit.changes if not views.is_for_tester(path)]:
                raise Refused(
                    f"{code[0]} is not a test file. Write tests only, as in tests.test_x."
                )

        def visibility(path: str) -> Visibility:
            return Visibility.SIGNATURES if views.is_under_test(path) else Visibility.ALL

        return ToolContext(self.workspace, visibility=visibility, check_edit=check_edit)

    def coder_context(self) -> ToolContext:
        workspace, views = self.workspace, self.views

        def check_edit(edit: Edit) -> None:
            if tests := list(filter(views.is_test, _edited_paths(edit, workspace.tree))):
                raise Refused(f"{tests[0]} is a test file, which you may not change. Fix the code.")

        def visibility(path: str) -> Visibility:
            # Even a test's stub gives it away, by its parameters and tables of cases.
            return Visibility.NAMES if views.is_test(path) else Visibility.ALL

        return ToolContext(
            workspace,
            allow_install=self.person.approve_install,
            visibility=visibility,
            check_edit=check_edit,
        )

    def _with_changes(self, start: Tree, is_wanted: Callable[[str], bool]) -> Tree:
        tree = self.workspace.tree
        paths = filter(is_wanted, start.differences(tree))
        return start.changed({path: tree.get(path) for path in paths})

    def _run(
        self, turn: Turn[T], briefing: Briefing, code: Callable[[int], str] = lambda tokens: ""
    ) -> T | None:
        """Run a fresh turn. `code` gives the code to show, within some tokens."""

        def fill(briefing: Briefing, tokens: int, known: str) -> Briefing:
            return replace(briefing, code=code(tokens))

        return self._converse(*self._prepared(turn, briefing, fill))

    def _prepared(
        self, turn: Turn[T], briefing: Briefing, fill: Filler, handover: Handover | None = None
    ) -> tuple[Turn[T], History]:
        workspace, room = self.workspace, self.room(turn.role)
        briefing = replace(briefing, ask=without_library_frames(briefing.ask, workspace.tree))
        if isinstance(turn.context, ToolContext):
            # About two pages then fit beside the prompt. Fixed by the budget, so parts are stable.
            turn = replace(turn, context=replace(turn.context, page_chars=room.budget * 2 // 3))
        is_guided = turn.role != "reflector"
        guides = root_guides(workspace, self._guide_tokens(turn.role)) if is_guided else ""
        prompter = Prompter(self.profile, room, guides, _TEAM, _PLANNER_CLOSING)
        return prompter.prepared(turn, briefing, fill, handover)

    def _converse(self, turn: Turn[T], history: History) -> T | None:
        cap, steps = self.room(turn.role).cap, self.profile.strategy.turn_steps
        decision = converse(
            turn, self.meter, self.emit, context_tokens=cap, steps=steps, history=history
        )
        for text in decision.assumptions if decision else ():
            self.emit(Assumed(turn.role, text))
        return decision.value if decision else None


def _edited_paths(edit: Edit, before: Tree) -> list[str]:
    """The files that an edit changes, except where a rename or move only updates uses."""
    after = before.changed(edit.changes)
    ends = [*map(before.find, edit.renames), *map(after.find, edit.renames.values())]
    return [target.path for target in ends if target] or list(edit.changes)
