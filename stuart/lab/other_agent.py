"""Run another command-line agent. It is the user's own command, so it is not sandboxed."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT
from tempfile import NamedTemporaryFile

from pydantic import BaseModel

from stuart.errors import StuartError
from stuart.execution.environment.interpreter import Interpreter
from stuart.execution.processes import CommandResult, Process, finish, run_unsandboxed
from stuart.lab.checkouts import check_out
from stuart.records.model import File
from stuart.records.tree import Tree
from stuart.sync.drift import folder_as_tree
from stuart.wording import last_line

_MAX_OUTPUT_BYTES = 16 << 20
_CANNOT_RUN = (126, 127)
_NOT_INHERITED = {"OLDPWD", "VIRTUAL_ENV", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
# Stuart holds the other end of stdin, so the group ends even if Stuart is killed.
_LAUNCH = """\
exec 3<&0
(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &
exec /bin/sh -c "$1" <"$2" 3<&-
"""


class OtherAgent(BaseModel, frozen=True):
    """`command` is for the shell, and may take `timeout` seconds over each request."""

    command: str
    timeout: float

    def require_valid(self) -> None:
        if not self.command.strip() or "\0" in self.command:
            raise StuartError("--agent needs a command, which reads the request from stdin.")
        if not 0 < self.timeout < float("inf"):
            raise StuartError(f"`agent_timeout` is {self.timeout:g}. Give seconds, more than 0.")
        code, said = run_unsandboxed(["/bin/sh", "-n", "-c", "--", self.command])
        if code:
            raise StuartError(f"The shell cannot read the --agent command: {said.strip()}")


@dataclass(frozen=True)
class Surroundings:
    """What the project's tests need. `built` are the files that its build made, by path."""

    interpreter: Interpreter
    variables: Mapping[str, str]
    built: Mapping[str, Path]
    tag: str = ""


def run_agent(
    agent: OtherAgent, request: str, folder: Path, files: Iterable[File], around: Surroundings
) -> tuple[CommandResult, Tree]:
    """Check the files out in `folder`, and run the agent there. The tree is what it leaves."""
    check_out(folder, files, around.tag)
    start = folder_as_tree(folder, Tree.of())
    for path, source in around.built.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / path)
    with (folder / ".git/info/exclude").open("a", encoding="utf-8") as ignored:
        ignored.writelines(f"/{path}\n" for path in around.built)
    ran = _run(agent, request, folder, _variables(folder, around))
    try:
        left = folder_as_tree(folder, start).changed(dict.fromkeys(around.built))
    except (StuartError, OSError) as error:
        output = f"{ran.output}\nWhat the agent left cannot be read. {error}"
        return CommandResult(ran.exit_code or 1, output, ran.timed_out), start
    is_absent = ran.exit_code in _CANNOT_RUN or _names_own_file(agent, ran, folder)
    if ran.exit_code and is_absent and not start.differences(left):
        raise StuartError(
            f"The agent could not be started ({last_words(ran)}).",
            "It runs in another folder, so give a program on your PATH, or its whole path.",
        )
    return ran, left


def _names_own_file(agent: OtherAgent, ran: CommandResult, folder: Path) -> bool:
    """As `python agent.py` does, when it complains of a file that is only where the user is."""
    words = (word.strip("'\"") for word in agent.command.split())
    named = (word for word in words if word in last_words(ran))
    return any(os.path.isfile(word) and not os.path.exists(folder / word) for word in named)


def last_words(ran: CommandResult) -> str:
    return last_line(ran.output)[:200] or "it printed nothing"


def _variables(folder: Path, around: Surroundings) -> dict[str, str]:
    """With no PYTHONPATH: the agent may itself import a package of the project's name."""
    inherited = {name: text for name, text in os.environ.items() if name not in _NOT_INHERITED}
    path = os.pathsep.join([str(around.interpreter.python.parent), *os.get_exec_path()])
    venv = {"VIRTUAL_ENV": str(around.interpreter.venv)} if around.interpreter.venv else {}
    return {**inherited, **around.variables, **venv, "PATH": path, "PWD": str(folder)}


def _run(agent: OtherAgent, request: str, folder: Path, variables: dict[str, str]) -> CommandResult:
    with NamedTemporaryFile(prefix="stuart-request-") as file:
        file.write(f"{request}\n".encode())
        file.flush()
        with subprocess.Popen(
            ["/bin/sh", "-c", _LAUNCH, "sh", agent.command, file.name],
            cwd=folder,
            env=variables,
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            start_new_session=True,
        ) as process:
            return finish(process, _end_group, agent.timeout, _MAX_OUTPUT_BYTES)


def _end_group(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
