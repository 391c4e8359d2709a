"""A loopback server with the parts of GitHub's API that Stuart reaches through the real `gh`."""

import json
import re
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.projects import git

needs_gh = pytest.mark.skipif(not shutil.which("gh"), reason="needs GitHub's gh")
# The one host for which gh speaks plain HTTP, which it then sends to the proxy.
HOST = "github.localhost"
URL = f"http://{HOST}/acme/shop"
BOT = "github-actions[bot]"


class GitHub:
    """`created` are the inputs of new pull requests. Requests that name `refused` fail."""

    def __init__(self):
        self.issues, self.open_pulls, self.created = {}, [], []
        self.pulls, self.comments, self.artifacts = [], [], {}
        self.refused = None

    def graphql(self, query, variables):
        if self.refused and self.refused in query:
            return {"errors": [{"message": "Resource not accessible"}]}
        if "createPullRequest" in query:
            self.created.append(variables["input"])
            pull = {"id": "P", "url": f"{URL}/pull/{len(self.created)}"}
            return {"data": {"createPullRequest": {"pullRequest": pull}}}
        if "issueOrPullRequest" in query:
            number = variables["number"]
            if number not in self.issues:
                return {"errors": [{"message": f"Could not resolve to an issue of {number}."}]}
            issue = {"state": "OPEN", "url": f"{URL}/issues/{number}"} | self.issues[number]
            found = {"hasIssuesEnabled": True, "issue": issue}
        elif "pullRequests(" in query:
            found = {"pullRequests": {"nodes": self.open_pulls * ("PullRequestList" in query)}}
        else:
            found = {"id": "R", "name": "shop", "owner": {"login": "acme"}, "url": URL}
            found |= {"nameWithOwner": "acme/shop", "defaultBranchRef": {"name": "main"}}
        return {"data": {"repository": found}}

    def rest(self, method, path, query, body):
        path = path.removeprefix("/repos/acme/shop/")
        if path == "pulls":
            return [pull for pull in self.pulls if [pull["head"]["label"]] == query["head"]]
        if path.endswith("/artifacts"):
            rows = self.artifacts.items()
            listed = [{"id": id_, "size_in_bytes": len(data)} for id_, data in rows]
            return {"artifacts": listed * (query["name"] == ["stuart"])}
        number = int(re.search(r"\d+", path)[0])
        if path.endswith("/zip"):
            return self.artifacts[number]
        if method == "GET":
            return [comment for comment in self.comments if comment["on"] == number]
        if method == "POST":
            self.comments.append({"id": len(self.comments), "on": number, "user": {"login": BOT}})
            number = -1
        self.comments[number] |= body
        return self.comments[number]


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        address, github = urlsplit(self.path), self.server.github
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        if address.path == "/graphql":
            reply = github.graphql(body["query"], body.get("variables"))
        else:
            reply = github.rest(self.command, address.path, parse_qs(address.query), body)
        is_zip = isinstance(reply, bytes)
        self.send_response(200)
        self.send_header("Content-Type", "application/zip" if is_zip else "application/json")
        self.end_headers()
        self.wfile.write(reply if is_zip else json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(monkeypatch, folder):
    """All of gh's traffic goes to the server, whatever its host."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.github = GitHub()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in ("GH_REPO", "GITHUB_TOKEN", "NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        variables = {"HOST": HOST, "TOKEN": "dummy", "CONFIG_DIR": str(folder / "gh")}
        for name, value in (variables | {"NO_UPDATE_NOTIFIER": "1", "TELEMETRY": "0"}).items():
            monkeypatch.setenv(f"GH_{name}", value)
        try:
            yield server.github
        finally:
            server.shutdown()


def add_remote(root, name="origin", owner="acme"):
    """A bare repository that takes the pushes of a remote on the server. Returns its folder."""
    bare = root.parent / f"{owner}.git"
    git(root, "init", "-q", "--bare", str(bare))
    git(root, "remote", "add", name, f"http://{HOST}/{owner}/shop.git")
    git(root, "remote", "set-url", "--push", name, str(bare))
    git(root, "push", "-q", name, "main")
    return bare
