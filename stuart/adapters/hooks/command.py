"""`stuart hook`: install, remove or run."""

from pathlib import Path

from stuart import HookResult, Project, StuartError
from stuart.adapters.hooks import agent_settings, commits, pre_commit, turns
from stuart.adapters.hooks.clients import CLIENTS
from stuart.adapters.hooks.files import PORTABLE, program
from stuart.adapters.hooks.worktree import Worktree


def require_known(action: str, agent: str) -> None:
    if action not in ("install", "remove", "run"):
        raise StuartError(f"A hook cannot {action!r}.", "Give install, remove or run.")
    if agent not in (*CLIENTS, "git"):
        raise StuartError(f"There is no hook for {agent!r}.", f"Give {', '.join(CLIENTS)} or git.")


def run(project: Project, folder: Path, agent: str, event: str | bytes) -> HookResult:
    if agent == "git":
        answer = commits.answer(project, str(folder))
    else:
        answer = turns.answer(str(folder), agent, event)
    return HookResult(
        ok=not answer.refusal,
        agent=agent,
        refusal=answer.refusal,
        notice=answer.notice,
        text=answer.notice if agent == "git" else answer.for_client,
        error=answer.refusal,
        exit_code=answer.exit_code,
    )


def set_up(start: Path, root: Path | None, agent: str, *, is_wanted: bool) -> HookResult:
    """For the Stuart project at `root`, or else for the whole repository around `start`."""
    folder = root or Path(Worktree(str(start)).top)
    worktree, client = Worktree(str(folder)), CLIENTS.get(agent)
    path = folder / client.settings if client else pre_commit.hook_path(worktree)
    try:
        if client:
            changed = (agent_settings.install if is_wanted else agent_settings.remove)(path, agent)
        else:
            changed = pre_commit.install(path, worktree) if is_wanted else pre_commit.remove(path)
    except OSError as error:
        problem = f"Cannot change {path}: {error.strerror}."
        raise StuartError(problem, "Put that right, then run the command again.") from None
    if not is_wanted:
        lines = [f"Removed Stuart from {path}." if changed else f"Stuart is not in {path}."]
    else:
        lines = [f"Added Stuart to {path}." if changed else f"Stuart is already in {path}."]
        if client:
            lines.append(client.next_step)
        if client and program() != [PORTABLE]:
            lines += ["The hooks name this machine's Python, so they will not run for teammates."]
    return HookResult(ok=True, agent=agent, path=str(path), changed=changed, text="\n".join(lines))
