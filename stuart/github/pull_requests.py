"""`ask --pr`: a branch before the ask, and a push and a pull request once it has committed."""

import re
import shlex
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

from stuart.agent.issue_text import commit_message
from stuart.agent.memory import recall
from stuart.agent.options import AskResult
from stuart.debug import without_secrets
from stuart.errors import Refused, StuartError
from stuart.events import Notice
from stuart.git import GitError, Repository
from stuart.github.gh import MAX_BODY, gh, gh_json
from stuart.layout import write_atomically
from stuart.markup import printable
from stuart.review import pages
from stuart.review.summary import summarise
from stuart.wording import counted, title_of
from stuart.workspace.workspace import Workspace

_OWNER_AND_NAME = re.compile(r"([^/:]+/[^/]+?)(?:\.git)?/*$")
_CLOSES = re.compile(r"^Closes #\d+\.$", re.MULTILINE)
_SLUG_WIDTH = 40


@dataclass(frozen=True)
class Destination:
    """`branch` goes to `remote`, which is `owner`'s, and is offered to `base` of `upstream`.

    `known_base` is this clone's name for that base.
    """

    upstream: str
    base: str
    known_base: str
    remote: str
    owner: str
    branch: str


def with_pull_request(workspace: Workspace, text: str, ask: Callable[[], AskResult]) -> AskResult:
    """`text` names the branch. It is empty for an ask that is resumed."""
    repository, began_on = workspace.repository, workspace.branch()
    if not (repository and workspace.settings.git):
        raise StuartError("--pr needs a project that commits to git. Leave it out.")
    if not (began_on and (start := repository.resolve("HEAD"))):
        raise StuartError("--pr needs a branch with a commit. Switch to one, or make the first.")
    if not text and (past_asks := recall(workspace.layout)):
        text = past_asks[-1].text
    destination = _destination(repository, text)
    branch, remote = destination.branch, destination.remote
    # No hook runs and nothing is sent, but a lack of access or a branch that is behind shows.
    _push(repository, "--dry-run", "--no-verify", "--", remote, f"HEAD:refs/heads/{branch}")
    if branch != began_on:
        repository.run("switch", "--quiet", "--no-track", "--create", branch)
        workspace.emit(Notice(f"Working on a new branch, {branch}."))
    unpushed = repository.query("rev-list", "--count", "HEAD", "--not", "--remotes")
    if earlier := int(unpushed or 0):
        workspace.emit(Notice(f"The push will include {counted(earlier, 'earlier commit')}."))
    try:
        result = ask()
    finally:
        is_unused = repository.resolve("HEAD") == start and not workspace.has_draft
        if is_unused and began_on != branch == workspace.branch():
            repository.query("switch", "--quiet", "--", began_on)
            repository.query("branch", "--delete", branch)
    if result.commit:
        return _publish(workspace, repository, destination, result)
    if result.status in ("answered", "declined"):
        return result
    return replace(result, text=f"{result.text}\nNothing was pushed. To go on, give --pr again.")


def _destination(repository: Repository, text: str) -> Destination:
    fields = "--json=nameWithOwner,url,defaultBranchRef,isArchived"
    upstream = gh_json(repository.folder, "repo", "view", fields)
    name, base = upstream["nameWithOwner"], (upstream["defaultBranchRef"] or {}).get("name")
    if upstream["isArchived"] or not base:
        state = "archived" if upstream["isArchived"] else "empty"
        raise StuartError(f"{name} is {state}, so it takes no pull request. Leave out --pr.")
    remotes, branch = _remotes(repository), repository.branch()
    chosen = (f"branch.{branch}.pushRemote", "remote.pushDefault")
    wanted = [*(repository.query("config", key) for key in chosen), "origin", *remotes]
    if not (remote := next((remote for remote in wanted if remote in remotes), None)):
        raise StuartError("There is no remote to push to. Add one with `git remote add`.")
    # A repository that was renamed matches no remote, and is then no fork.
    home = next((key for key in [remote, *remotes] if remotes[key].lower() == name.lower()), remote)
    known_base = f"{home}/{base}"
    if not repository.query("merge-base", "--", f"refs/remotes/{known_base}", "HEAD"):
        fetch = shlex.join(["git", "fetch", home])
        raise StuartError(f"This branch shares no known commit with {known_base}. Run `{fetch}`.")
    owner = (name if home == remote else remotes[remote]).partition("/")[0]
    branch = _new_branch(repository, remote, text) if branch == base else branch
    return Destination(upstream["url"], base, known_base, remote, owner, branch)


def _remotes(repository: Repository) -> dict[str, str]:
    """Each remote's owner/name."""
    rows = repository.query("config", "--get-regexp", r"^remote\..*\.url$") or ""
    found = re.findall(r"^remote\.(\S+)\.url (.+)$", rows, re.MULTILINE)
    return {remote: name[1] for remote, url in found if (name := _OWNER_AND_NAME.search(url))}


def _new_branch(repository: Repository, remote: str, text: str) -> str:
    """Only letters, digits and hyphens, and a name that neither side has."""
    title = title_of(commit_message(without_secrets(text)))
    title = unicodedata.normalize("NFKD", title).lower()
    words = re.findall(r"[a-z0-9]+", title.encode("ascii", "ignore").decode())
    name = "stuart-" + ("-".join(words)[:_SLUG_WIDTH].strip("-") or "change")
    address = repository.query("remote", "get-url", "--push", "--", remote) or remote
    theirs = repository.query("ls-remote", "--heads", "--", address, f"{name}*") or ""
    taken = {*theirs.split(), *(repository.query("show-ref", "--heads") or "").split()}
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(name for name in names if f"refs/heads/{name}" not in taken)


def _push(repository: Repository, *arguments: str) -> None:
    try:
        repository.run("push", "--no-follow-tags", *arguments)
    except GitError as error:
        raise StuartError(f"Git cannot push: {error.last_output.rstrip('.')}.") from None


def _publish(
    workspace: Workspace, repository: Repository, to: Destination, result: AskResult
) -> AskResult:
    """A failure keeps the commit and the body, and gives the commands that are left."""
    commit, body = workspace.store.commit(str(result.commit)), workspace.layout.scratch("pr.md")
    closing = "".join(f"{line}\n\n" for line in _CLOSES.findall(commit.message))
    review = summarise(workspace, to.known_base)
    text = closing + pages.markdown(review, MAX_BODY - len(closing))
    write_atomically(body, text.encode())
    push = ["--set-upstream", "--", to.remote, f"refs/heads/{to.branch}:refs/heads/{to.branch}"]
    create = [
        *("pr", "create", f"--repo={to.upstream}", f"--base={to.base}"),
        *(f"--head={_head(to)}", f"--title={printable(commit.title)}", f"--body-file={body}"),
    ]
    left, url = [["git", "push", *push], ["gh", *create]], None
    try:
        if url := _open_already(repository, to):
            left.pop()
        _push(repository, *push)
        left.pop(0)
        ending = f"Pushed to {url}"
        if not url:
            url = gh(repository.folder, *create).decode().strip()
            ending = f"Opened {url}"
    except StuartError as error:
        commands = " && ".join(map(shlex.join, left))
        ending = f"{error}\nThe commit is safe on {to.branch}. To finish, run: {commands}"
        return replace(result, text=f"{result.text}\n{ending}", exit_code=Refused.exit_code)
    return replace(result, text=f"{result.text}\n{ending}", pull_request=url)


def _head(to: Destination) -> str:
    is_fork = to.upstream.split("/")[-2].lower() != to.owner.lower()
    return f"{to.owner}:{to.branch}" if is_fork else to.branch


def _open_already(repository: Repository, to: Destination) -> str | None:
    """Other people's forks may have a branch of the same name."""
    options = (f"--repo={to.upstream}", f"--head={to.branch}", "--json=url,headRepositoryOwner")
    for pull in gh_json(repository.folder, "pr", "list", *options):
        if (pull["headRepositoryOwner"] or {}).get("login", "").lower() == to.owner.lower():
            return str(pull["url"])
    return None
