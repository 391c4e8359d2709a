"""An issue as the text of an ask."""

from pathlib import Path

from stuart.agent.issue_text import quoted
from stuart.errors import StuartError
from stuart.events import Emit, Notice
from stuart.github.gh import gh_json
from stuart.markup import printable


def issue_request(folder: Path, number: int, emit: Emit) -> str:
    """Its title and body. Comments are left out: anyone can add one after you have read it."""
    if type(number) is not int or number < 1:
        raise StuartError(f"{number!r} is not an issue's number. Give one such as 12.")
    issue = gh_json(folder, "issue", "view", str(number), "--json=title,body,state,url")
    if issue["url"].endswith(f"/pull/{number}"):
        raise StuartError(f"#{number} is a pull request. Give the number of an issue.")
    closed = "" if issue["state"] == "OPEN" else ", which is closed"
    emit(Notice(f"Working on issue #{number}{closed}: {printable(issue['title'])}"))
    return quoted(number, issue["title"], issue["body"])
