"""The decisions that are a person's, and never a model's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

ApproveTests = Callable[[Sequence[str], str], bool]
"""Asks about changes to existing tests, given their names and their diff."""


def always(*question: object) -> bool:
    return True


def never(*question: object) -> bool:
    return False


@dataclass(frozen=True, kw_only=True)
class Person:
    """How to put each question to a person. By default nobody is there, and every answer is no.

    `approve_install` is given a requirement, and `reopen_editor` why an edit was not committed.
    `approve_plan` and `approve_diff` are used only by an interactive ask, and `enter_request` only
    by an ask with no text. Text from `approve_plan` is a correction, and the plan is made again.
    Only a person `at_terminal` is given vi when no editor is set.
    """

    approve_tests: ApproveTests = never
    approve_install: Callable[[str], bool] = never
    approve_plan: Callable[[str], bool | str] = never
    approve_diff: Callable[[str], bool] = never
    reopen_editor: Callable[[str], bool] = never
    enter_request: Callable[[], str] = str
    at_terminal: bool = False

    def allowing(self, test_changes: bool, install: bool = False) -> "Person":
        """The same person, who has said yes to these beforehand."""
        return replace(
            self,
            approve_tests=always if test_changes else self.approve_tests,
            approve_install=always if install else self.approve_install,
        )

    def absent(self) -> "Person":
        """For work in the background: what was allowed beforehand stands, and nothing is asked."""
        return Person().allowing(self.approve_tests is always, self.approve_install is always)
