"""The meta role: it reads a profile's failures, and edits the profile through tools."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from stuart.agent import plan
from stuart.agent.conversation import Turn, converse
from stuart.agent.packing import clipped, within
from stuart.agent.usage import CapReached
from stuart.errors import Refused
from stuart.function_tool import Tool
from stuart.gate.pytest.outcomes import family_of
from stuart.lab.archive import Archive, Generation
from stuart.lab.attempt import Observer
from stuart.lab.baseline import patched
from stuart.lab.job import Conditions, ProblemResult
from stuart.lab.problem import Files
from stuart.lab.profiles import fault_in, in_full, patch_between
from stuart.lab.runs import ResultFolder
from stuart.layout import read_text
from stuart.llm.messages import tokens_in
from stuart.markup import fenced
from stuart.results import ToolResult

_STEPS = 20

FileName = Annotated[str, "A file of the profile, such as coder.j2 or profile.toml."]


@dataclass
class Desk:
    """What the meta role can reach: one profile, and how it failed on the training problems."""

    files: Files
    failed: list[str]
    journal: ResultFolder
    context_tokens: int
    _faults: dict[str, str | None] = field(default_factory=dict)

    def text_of(self, name: str) -> str:
        if name not in self.files:
            raise Refused(f"There is no {name!r}. The files are: {', '.join(self.files)}.")
        return self.files[name]

    def fault(self) -> str | None:
        state = repr(self.files)
        if state not in self._faults:
            self._faults[state] = fault_in(self.files)
        return self._faults[state]


def read_failure(
    desk: Desk,
    problem: Annotated[str, "Its name, from the list of failures."],
    page: Annotated[int, "Default: 1."] = 1,
) -> ToolResult:
    """Read all that the roles were told, and did, on one failed problem."""
    if problem not in desk.failed:
        raise Refused(f"{problem!r} is not among the failures. Use a name from that list.")
    text, size = read_text(desk.journal.transcript(problem)), desk.context_tokens
    pages = len(text) // size + 1
    if not 1 <= page <= pages:
        raise Refused(f"Give a page from 1 to {pages}.")
    return ToolResult(True, f"Page {page} of {pages}:\n{text[(page - 1) * size : page * size]}")


def read_file(desk: Desk, name: FileName) -> ToolResult:
    """Read a file of the profile."""
    return ToolResult(True, desk.text_of(name))


def write_file(desk: Desk, name: FileName, text: Annotated[str, "All of it."]) -> ToolResult:
    """Replace a file of the profile."""
    desk.text_of(name)
    if tokens_in(text) > (most := desk.context_tokens // 3):
        raise Refused(f"That is over {most:,} tokens, and would crowd out the code. Shorten it.")
    desk.files[name] = text
    return ToolResult(True, f"Changed {name}.")


def patch_file(
    desk: Desk,
    name: FileName,
    old: Annotated[str, "Exact text that occurs once in it."],
    new: Annotated[str, "The text to put there."],
) -> ToolResult:
    """Replace one piece of a file of the profile."""
    return write_file(desk, name, patched(desk.text_of(name), old, new))


_TOOLS = (
    Tool(read_failure, read_only=True),
    Tool(read_file, read_only=True),
    Tool(write_file),
    Tool(patch_file),
)


def propose(
    archive: Archive, parent: Generation, results: list[ProblemResult], conditions: Conditions
) -> Generation:
    """The next generation, unscored or rejected. `results` are the parent's."""
    number, cap = len(archive.generations), conditions.settings.context_tokens
    failed = [one.id for one in results if not one.passed]
    desk = Desk(in_full(parent.files), failed, archive.journal(parent.number), cap)

    def objection() -> str | None:
        for earlier in archive.generations:
            if in_full(earlier.files) == desk.files and not earlier.rejected:
                return f"This is the profile of generation {earlier.number}. Change something."
        return desk.fault()

    prompt = _prompt(archive, desk, results)
    turn = Turn("meta", prompt, _TOOLS, (Tool(plan.done),), desk, objection=objection)
    archive.place(number).mkdir(parents=True, exist_ok=True)
    observer = Observer.writing_to(archive.place(number) / "meta", conditions.settings)
    try:
        meter = observer.meter(conditions.max_steps)
        closed = converse(turn, meter, observer, context_tokens=cap, steps=_STEPS)
        rejected = "" if closed else objection() or "The meta role never called done."
    except CapReached as reached:
        closed, rejected = None, f"The meta role stopped at {reached}."
    usual = in_full({})
    files = {name: text for name, text in desk.files.items() if text != usual.get(name)}
    return Generation(
        number=number,
        parent=parent.number,
        files=files,
        summary=clipped(closed.value, 100) if closed else "",
        patch=patch_between(parent.files, files),
        rejected=rejected,
        usage=observer.usage,
    )


def _prompt(archive: Archive, desk: Desk, results: list[ProblemResult]) -> str:
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
    environment.filters["fenced"] = fenced
    history = (
        f"{one.number}, from {one.parent}: {one.rejected or f'{one.score:.0%}. {one.summary}'}"
        for one in reversed(archive.generations[1:])
    )
    failures = (_failure(one) for one in results if not one.passed)
    return environment.from_string(read_text(Path(__file__).with_name("meta.j2"))).render(
        passed=len(results) - len(desk.failed),
        total=len(results),
        names=list(desk.files),
        failures=within(failures, desk.context_tokens // 6),
        history=within(history, desk.context_tokens // 10),
    )


def _failure(result: ProblemResult) -> str:
    """Hidden tests are only named: their values could be copied into a prompt for the agent."""
    names = dict.fromkeys(family_of(one).rpartition("::")[2] for one in result.failed_tests)
    cause = f"committed, but failed {', '.join(names)}" if names else result.reason
    return f"{result.id}: {clipped(' '.join(cause.split()), 50)}"
