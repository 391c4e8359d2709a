"""The plain questions that a small model is asked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from stuart.agent.events import Replied, TurnStarted
from stuart.agent.roles import Roles
from stuart.agent.stepwise.blocks import code_blocks
from stuart.llm.messages import Reply, Request, Said, tokens_in
from stuart.llm.repair import parse_json
from stuart.markup import fenced

SYSTEM = "You are a careful Python programmer."
ONE_BLOCK = "Reply with one ```python code block, and no explanation."
# What follows the code is slow to write, and of no use.
_AFTER_A_BLOCK = "\n```\n\n"
_ONE_CHOICE = 'Reply with {"choice": "..."}.'
_TEST_TOKENS, _CHOICE_TOKENS, _CODE_TOKENS, _CHANGE_TOKENS = 300, 100, 1200, 250


@dataclass
class Questions:
    """Each is a conversation of its own about `task`. Replies are kept short, unless it reasons."""

    roles: Roles
    task: str
    _reasons: bool = False

    def choose(self, question: str, options: Mapping[str, str]) -> str | None:
        listing = "\n".join(f"- {name} {about}".rstrip() for name, about in options.items())
        prompt = _joined(f"The task:\n{self.task}", f"{question}\n{listing}", _ONE_CHOICE)
        text = self._ask("architect", prompt, _CHOICE_TOKENS, choices=tuple(options)).text
        answer = parse_json("".join(code_blocks(text)).strip())
        text = str(answer.get("choice")) if isinstance(answer, dict) else text
        return max((name for name in options if name in text), key=len, default=None)

    def tests(
        self, stubs: str, usage: str, subject: str, temperature: float | None, *, reproduce: bool
    ) -> str:
        """To `reproduce` is to write the task's own example as a test."""
        prompt = _joined(
            stubs and f"A project has this code. The bodies are hidden.\n{fenced(stubs, 'python')}",
            usage and f"One of its tests:\n{fenced(usage, 'python')}",
            f"The task:\n{self.task}",
            "Do not do the task. Write one short new test function. It sets up exactly the case "
            f"that the task describes, with the task's own values, calls {subject}, and asserts "
            "the correct result that the task asks for."
            if reproduce
            else f"Do not do the task. Write 5 short assert statements that check {subject} once "
            "the task is done. If the task has an example, start with its exact input and the "
            "result that it asks for. Use simple inputs, and check only what the task states.",
            ONE_BLOCK,
        )
        return self._ask("tester", prompt, _TEST_TOKENS, temperature).text

    def code(self, shown: str, failure: str, temperature: float | None) -> str:
        prompt = _joined(
            shown and f"A project has this code.\n{fenced(shown, 'python')}",
            f"The task:\n{self.task}",
            "Write the code, with no examples of use.",
            failure and f"An earlier attempt failed. Avoid this:\n{fenced(failure)}",
            ONE_BLOCK,
        )
        return self._code(prompt, temperature)

    def change(self, shown: str, suspect: str, temperature: float | None) -> str:
        """`shown` ends in the `suspect`. Unless it names a fault first, a model only copies it."""
        prompt = _joined(
            fenced(shown, "python"),
            f"A user reports:\n{self.task}",
            f"The cause is in `{suspect}`, above. Say in one sentence what it does wrong. Then "
            f"write a new `{suspect}` that does what the user asks, in one ```python code block.",
        )
        return self._code(prompt, temperature, tokens_in(shown) + _CHANGE_TOKENS)

    def repair(self, code: str, failure: str, temperature: float | None) -> str:
        prompt = _joined(
            f"The task:\n{self.task}",
            f"This code was written for it.\n{fenced(code, 'python')}",
            f"It fails a check:\n{fenced(failure)}",
            "Read the task again, and correct the code. If the check contradicts the task, repeat "
            "the code as it is.",
            ONE_BLOCK,
        )
        return self._code(prompt, temperature)

    def _code(self, prompt: str, temperature: float | None, tokens: int = _CODE_TOKENS) -> str:
        reply = self._ask("coder", prompt, tokens, temperature)
        return "" if reply.cut_off and reply.text.count("```") < 2 else reply.text

    def _ask(
        self,
        role: str,
        prompt: str,
        tokens: int,
        temperature: float | None = None,
        choices: tuple[str, ...] = (),
    ) -> Reply:
        meter, emit = self.roles.meter, self.roles.emit
        emit(TurnStarted(role, prompt))
        request = Request(role, SYSTEM, [Said(prompt)], (), temperature, choices)
        if not self._reasons:
            stop = () if choices else (_AFTER_A_BLOCK,)
            request = replace(request, reply_tokens=tokens, stop=stop)
        reply = meter.complete(request)
        emit(Replied(role, reply, meter.usage.report(), tokens_in(prompt)))
        is_cut = reply.cut_off or request.stop
        if is_cut and not self._reasons and not "".join(code_blocks(reply.text)).strip():
            self._reasons = True
            return self._ask(role, prompt, tokens, temperature, choices)
        return reply


def _joined(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))
