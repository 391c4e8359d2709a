"""Keep one comment on a pull request up to date, from the report of a job that ran its code.

This job's token can write, and a fork can upload anything. So GitHub's event says where the
comment goes, and the artifact is only read in memory, as typed data.
"""

import io
import json
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from zipfile import BadZipFile, ZipFile

from stuart.errors import StuartError
from stuart.github.event import WorkflowEvent
from stuart.github.gh import MAX_BODY, gh, gh_json
from stuart.github.report import REPORT, JobReport
from stuart.results import Result

_AUTHOR = "github-actions[bot]"
_MAX_BYTES = 20_000_000
_UNREADABLE = (BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)
# Said in place of a report, so that an earlier commit's verdict does not stand for this one.
_NO_REPORT = JobReport(False, "The run left no report that can be read. See its log.")


def comment(folder: Path, event: WorkflowEvent, name: str) -> Result:
    if event.name != "workflow_run":
        raise StuartError("`comment` needs a workflow of its own, started `on: workflow_run`.")
    run, api = event.payload["workflow_run"], f"repos/{event.payload['repository']['full_name']}"
    if run["event"] != "pull_request" or run["conclusion"] in ("cancelled", "skipped"):
        return Result(text="The run judged no pull request, so there is nothing to say.")
    if not (numbers := _pull_requests(folder, api, run)):
        return Result(text="No open pull request is still at the commit that the run judged.")
    report = _report(folder, api, run, name)
    # One branch can be offered to several bases. The report may only choose among those.
    numbers = [number for number in numbers if number == report.pull_request] or numbers
    marker = f"<!-- stuart: {quote(name)} -->"
    footer = f"\nAs [the run]({run['html_url']}) of {run['head_sha']} reported it.\n"
    body = f"{marker}\n{report.markdown(MAX_BODY - len(marker + footer) - 1)}{footer}"
    for number in numbers:
        _post(folder, api, number, marker, body)
    return Result(text=f"Commented on pull request {', '.join(map(str, numbers))}.")


def _pull_requests(folder: Path, api: str, run: dict[str, Any]) -> list[int]:
    """Looked up by their branch, because the event lists none for a fork."""
    if not (source := run["head_repository"]):
        return []
    query = urlencode({"head": f"{source['owner']['login']}:{run['head_branch']}"})
    return [
        pull["number"]
        for pull in gh_json(folder, "api", f"{api}/pulls?{query}")
        if pull["head"]["sha"] == run["head_sha"]
        if (pull["head"]["repo"] or {}).get("id") == source["id"]
    ]


def _report(folder: Path, api: str, run: dict[str, Any], name: str) -> JobReport:
    query = urlencode({"name": name})
    listed = gh_json(folder, "api", f"{api}/actions/runs/{run['id']}/artifacts?{query}")
    newest = max(listed["artifacts"], key=lambda artifact: artifact["id"], default=None)
    if newest is None or newest["size_in_bytes"] > _MAX_BYTES:
        return _NO_REPORT
    archive = gh(folder, "api", f"{api}/actions/artifacts/{newest['id']}/zip")
    try:
        with ZipFile(io.BytesIO(archive)) as files, files.open(REPORT) as file:
            return JobReport.parse(file.read(_MAX_BYTES))
    except _UNREADABLE:
        return _NO_REPORT


def _post(folder: Path, api: str, number: int, marker: str, body: str) -> None:
    """Anyone can write the marker, so the author counts too."""
    comments = f"{api}/issues/{number}/comments"
    is_ours = f'.user.login == "{_AUTHOR}" and (.body | startswith({json.dumps(marker)}))'
    ids = gh(folder, "api", "--paginate", comments, f"--jq=.[] | select({is_ours}) | .id").split()
    method, path = ("PATCH", f"{api}/issues/comments/{int(ids[0])}") if ids else ("POST", comments)
    gh(folder, "api", path, f"--method={method}", "--field=body=@-", stdin=body.encode())
