"""The meta role: it reads a profile's failures, and edits the profile through tools."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from stuart import strategy
from stuart.agent.conversation import Turn, converse
from stuart.agent.decisions import done
from stuart.agent.packing import clipped, lines_within
from stuart.agent.usage import CapReached
from stuart.errors import Refused
from stuart.function_tool import Tool
from stuart.gate.pytest.outcomes import family_of
from stuart.lab.archive import Archive, Generation
from stuart.lab.baseline import patched
from stuart.lab.job import Conditions, ProblemResult
from stuart.lab.observer import Observer
from stuart.lab.problem import Files
from stuart.lab.profiles import patch_between, problem_with, with_defaults
from stuart.lab.runs import ResultFolder
from stuart.layout import read_text
from stuart.llm.messages import tokens_in
from stuart.markup import fenced
from stuart.results import ToolResult

_STEPS = 20

FileName = Annotated[str, "A file of the profile, such as coder.j2 or profile.toml."]


@dataclass
class MetaContext:
    """The first argument of the meta role's tools: a profile, and the problems that it failed."""

    files: Files
    failed: list[str]
    results: ResultFolder
    context_tokens: int

    def text_of(self, name: str) -> str:
        if name not in self.files:
            raise Refused(f"There is no {name!r}. The files are: {', '.join(self.files)}.")
        return self.files[name]


def read_failure(
    context: MetaContext,
    problem: Annotated[str, "Its name, from the list of failures."],
    page: Annotated[int, "Default: 1."] = 1,
) -> ToolResult:
    """Read all that the roles were told, and did, on one failed problem."""
    if problem not in context.failed:
        raise Refused(f"{problem!r} is not among the failures. Use a name from that list.")
    text, size = read_text(context.results.transcript(problem)), context.context_tokens
    pages = len(text) // size + 1
    if not 1 <= page <= pages:
        raise Refused(f"Give a page from 1 to {pages}.")
    return ToolResult(True, f"Page {page} of {pages}:\n{text[(page - 1) * size : page * size]}")


def read_file(context: MetaContext, name: FileName) -> ToolResult:
    """Read a file of the profile."""
    return ToolResult(True, context.text_of(name))


def write_file(
    context: MetaContext, name: FileName, text: Annotated[str, "All of it."]
) -> ToolResult:
    """Replace a file of the profile."""
    context.text_of(name)
    if tokens_in(text) > (most := context.context_tokens // 3):
        raise Refused(f"That is over {most:,} tokens, and would crowd out the code. Shorten it.")
    context.files[name] = text
    return ToolResult(True, f"Changed {name}.")


def patch_file(
    context: MetaContext,
    name: FileName,
    old: Annotated[str, "Exact text that occurs once in it."],
    new: Annotated[str, "The text to put there."],
) -> ToolResult:
    """Replace one piece of a file of the profile."""
    return write_file(context, name, patched(context.text_of(name), old, new))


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
    failed = [result.id for result in results if not result.passed]
    saved = archive.training_results(parent.number)
    context = MetaContext(with_defaults(parent.files), failed, saved, cap)
    # A check starts a process, and a model often calls done again with no change.
    check = cache(lambda items: problem_with(dict(items)))

    def objection() -> str | None:
        for earlier in archive.generations:
            if with_defaults(earlier.files) == context.files and not earlier.rejected:
                return f"This is the profile of generation {earlier.number}. Change something."
        return check(tuple(context.files.items()))

    prompt = _prompt(archive, context, results)
    turn = Turn("meta", _TOOLS, (Tool(done),), context, objection, prompt=prompt)
    archive.folder_of(number).mkdir(parents=True, exist_ok=True)
    observer = Observer(archive.folder_of(number) / "meta", conditions.settings)
    try:
        meter = observer.meter(conditions.max_steps)
        decision = converse(turn, meter, observer, context_tokens=cap, steps=_STEPS)
        rejected = "" if decision else objection() or "The meta role never called done."
    except CapReached as reached:
        decision, rejected = None, f"The meta role stopped at {reached}."
    defaults = with_defaults({})
    files = {name: text for name, text in context.files.items() if text != defaults.get(name)}
    return Generation(
        number=number,
        parent=parent.number,
        files=files,
        summary=clipped(decision.value, 100) if decision else "",
        patch=patch_between(parent.files, files),
        rejected=rejected,
        usage=observer.usage,
    )


def _prompt(archive: Archive, context: MetaContext, results: list[ProblemResult]) -> str:
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
    environment.filters["fenced"] = fenced
    history = (
        f"{past.number}, from {past.parent}: {past.rejected or f'{past.score:.0%}. {past.summary}'}"
        for past in reversed(archive.generations[1:])
    )
    failures = (_failure(result) for result in results if not result.passed)
    return environment.from_string(read_text(Path(__file__).with_name("meta.j2"))).render(
        passed=len(results) - len(context.failed),
        total=len(results),
        names=list(context.files),
        interface=read_text(Path(strategy.__file__)),
        failures=lines_within(failures, context.context_tokens // 6),
        history=lines_within(history, context.context_tokens // 10),
    )


def _failure(result: ProblemResult) -> str:
    """One line. Hidden tests are only named, so that no prompt can copy their values."""
    names = dict.fromkeys(family_of(test).rpartition("::")[2] for test in result.failed_tests)
    cause = f"committed, but failed {', '.join(names)}" if names else result.reason
    return f"{result.id}: {clipped(' '.join(cause.split()), 50)}"
