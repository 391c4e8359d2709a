"""What a hook says, and to whom."""

from __future__ import annotations

import json
import re

from stuart.errors import StuartError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from stuart import VerifyResult

REFUSED = 2
_PERMISSION = r"--(?:accept|allow-test-changes)\b"
_HOW_TO_PERMIT = re.compile(rf" \([^()\n]*{_PERMISSION}[^()\n]*\)|\n.*{_PERMISSION}.*")


class Answer:
    """A `refusal` sends the agent back, or stops git's commit. A `notice` is for the person."""

    def __init__(self, *, refusal: str = "", notice: str = "") -> None:
        self.refusal, self.notice = refusal, notice

    @property
    def exit_code(self) -> int:
        return REFUSED if self.refusal else 0

    @property
    def for_client(self) -> str:
        """All three clients show this field of stdout to the person, and not to the model."""
        return json.dumps({"systemMessage": self.notice}) if self.notice else ""

    @classmethod
    def of_fault(cls, error: Exception) -> Answer:
        cause = str(error)
        if not isinstance(error, StuartError | OSError):
            cause = f"It crashed with {error!r}. `stuart verify` may show where."
        return cls(notice=f"Stuart could not verify this work. {cause}")

    @classmethod
    def of_blind(cls, result: VerifyResult) -> Answer:
        return cls(notice=f"Stuart could not verify this work. {result.text}")


def digest(result: VerifyResult) -> str:
    """Why the work is refused, without the ways in which a person may allow it."""
    if not result.needs_approval:
        return _HOW_TO_PERMIT.sub("", result.text)
    from stuart.wording import listing

    changes = [f"{name} is changed or removed" for name in result.test_changes]
    doubts = [f"{finding.name} {finding.message}" for finding in result.findings]
    head = "The tests pass, but the work changes what they prove:"
    return f"{head}\n{listing([*changes, *doubts])}"
