"""Ask a profile's Python module, which a model may have written, in the sandbox."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from tempfile import TemporaryDirectory
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from stuart import strategy
from stuart.errors import ProfileFault, StuartError
from stuart.events import ignore
from stuart.execution.processes import finish
from stuart.execution.sandbox import bubblewrap
from stuart.execution.sandbox.launcher import Sandbox
from stuart.execution.sandbox.mounts import Bind, Cover
from stuart.execution.sandbox.startup import starter_command, starter_mounts
from stuart.settings import Settings
from stuart.wording import last_line

T = TypeVar("T")

CODE_FILE = "strategy.py"
SECONDS = 10
_OUTPUT_BYTES = 1 << 18
_INSIDE = Path("/sandbox/strategy")
# The answer is the last line, after whatever the module prints.
_CALLER = """\
import json, sys, strategy
from stuart.strategy import Attempt, Candidate, Context

function, given = json.load(open("question.json"))
if function == "choose_context":
    question = Context(**given | {"candidates": [Candidate(**row) for row in given["candidates"]]})
else:
    question = Attempt(**given)
if not hasattr(strategy, "choose_context") and not hasattr(strategy, "next_step"):
    sys.exit("no function named choose_context or next_step")
answer = getattr(strategy, function, lambda question: question.suggested)(question)
sys.stderr.flush()
print("\\n" + json.dumps(answer))
"""


@dataclass(frozen=True)
class StrategyCode:
    """With no `source`, every answer is Stuart's own. `hidden` paths are covered in the sandbox."""

    source: str = ""
    hidden: Sequence[Path] = ()

    def choose_context(self, context: strategy.Context) -> list[str]:
        if not self.source:
            return context.suggested
        offered = {*context.suggested, *(candidate.name for candidate in context.candidates)}
        names = self._answer("choose_context", asdict(context), TypeAdapter(list[str]))
        return [name for name in names if name in offered]

    def next_step(self, attempt: strategy.Attempt) -> strategy.Step:
        if not self.source:
            return attempt.suggested
        return self._answer("next_step", asdict(attempt), TypeAdapter(strategy.Step))

    def check(self) -> None:
        """Raise ProfileFault unless both functions answer a simple question."""
        candidate = strategy.Candidate("shop:total", "function", "def total(prices)", 20)
        self.choose_context(strategy.Context("Add tax", 2000, [candidate], [candidate.name]))
        self.next_step(strategy.Attempt("Add tax", 1, 2, 5, ["assert 1 == 2"], False, "continue"))

    def _answer(self, function: str, question: object, expected: TypeAdapter[T]) -> T:
        if problem := bubblewrap.problem():
            raise StuartError(f"A profile's {CODE_FILE} runs only in bubblewrap, and {problem}.")
        files = {
            CODE_FILE: self.source,
            "caller.py": _CALLER,
            "question.json": json.dumps([function, question]),
            "stuart/strategy.py": Path(strategy.__file__).read_text(encoding="utf-8"),
        }
        sandbox = Sandbox(Settings(sandbox="require", memory_mb=512), ignore)
        with TemporaryDirectory(prefix="stuart-strategy-") as folder, closing(sandbox):
            Path(folder, "stuart").mkdir()
            for name, text in files.items():
                Path(folder, name).write_text(text, encoding="utf-8", errors="replace")
            # Stuart's own package holds the shipped problems.
            covers = map(Cover, [Path(strategy.__file__).resolve().parent, *self.hidden])
            mounts = [*starter_mounts(), *covers, Bind(_INSIDE, Path(folder))]
            command = starter_command("import caller", _INSIDE)
            process = sandbox.start(command, _INSIDE, mounts, {}, (DEVNULL, PIPE, STDOUT))
            ran = finish(process, sandbox.stop, SECONDS, _OUTPUT_BYTES)
        last = last_line(ran.output)
        if ran.timed_out:
            fault = f"takes over {SECONDS} s"
        elif ran.exit_code:
            fault = f"fails with {last[:300] or f'exit code {ran.exit_code}'}"
        else:
            try:
                return expected.validate_json(last)
            except ValidationError as error:
                fault = f"returns {last[:100] or 'nothing'} ({error.errors()[0]['msg']})"
        raise ProfileFault(f"{function} in the profile's {CODE_FILE} {fault}. Correct it.")
