"""The event that started a workflow, as the runner describes it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stuart.errors import StuartError
from stuart.git import Repository
from stuart.layout import read_text

# Others, such as pull_request_target, give secrets and a token that writes to a stranger's code.
_MAY_RUN_CODE = ("pull_request", "merge_group", "push", "workflow_dispatch")


@dataclass(frozen=True)
class WorkflowEvent:
    name: str
    payload: dict[str, Any]

    @classmethod
    def current(cls) -> "WorkflowEvent":
        name, path = os.getenv("GITHUB_EVENT_NAME"), os.getenv("GITHUB_EVENT_PATH")
        if not (name and path):
            raise StuartError("This runs only in GitHub Actions. Here, run `stuart verify`.")
        return cls(name, json.loads(read_text(Path(path))))

    @property
    def pull_request(self) -> int | None:
        return int(self.payload["number"]) if self.name == "pull_request" else None

    def require_unprivileged(self) -> None:
        if self.name not in _MAY_RUN_CODE:
            raise StuartError(
                f"On {self.name}, a stranger's code could reach secrets and a token that writes.",
                "Start this workflow `on: pull_request`.",
            )

    def base(self, repository: Repository, given: str = "") -> str:
        """The commit at which the checkout left what it is to be compared with."""
        wanted = given or self._based_on(repository)
        tip = repository.resolve(wanted)
        if fork := tip and repository.query("merge-base", tip, "HEAD"):
            return fork
        raise StuartError(
            f"The checkout shares no history with {wanted}.",
            "Run actions/checkout first, with `fetch-depth: 0`.",
        )

    def _based_on(self, repository: Repository) -> str:
        if self.name == "pull_request":
            pull = self.payload["pull_request"]
            # GitHub merges into the base's tip, which can be newer than the event says.
            is_merge = repository.resolve("HEAD^2") == pull["head"]["sha"]
            return "HEAD^1" if is_merge else str(pull["base"]["sha"])
        if self.name == "merge_group":
            return str(self.payload["merge_group"]["base_sha"])
        # A new branch has nothing before it, and a forced push leaves that out of the checkout.
        before = self.payload.get("before")
        default = f"origin/{self.payload['repository']['default_branch']}"
        return (before and repository.resolve(before)) or default
