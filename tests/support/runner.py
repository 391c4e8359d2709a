"""Runs the steps of `action.yml` as GitHub's runner does, and reads its log for commands."""

import io
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote
from zipfile import ZipFile

import yaml

from tests.support.trees import write_files

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
TOKEN = "the-token-of-the-job"
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}")
_TERM = re.compile(r"'[^']*'|!?cancelled\(\)|[\w-]+(?:\.[\w-]+)+|&&|\|\|")
_OPERATORS = {"&&": "and", "||": "or", "!cancelled()": "True"}


@dataclass
class Job:
    """`commands` are those that the runner obeyed: each a name, properties and a message."""

    exit_code: int = 0
    log: str = ""
    summary: str = ""
    commands: list = field(default_factory=list)
    artifacts: dict = field(default_factory=dict)


def event_variables(folder, name, payload):
    (folder / "event.json").write_text(json.dumps(payload))
    return {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": str(folder / "event.json")}


def zipped(files):
    with ZipFile(archive := io.BytesIO(), "w") as opened:
        for name, data in files.items():
            opened.writestr(name, data)
    return archive.getvalue()


def run_action(workspace, temp, event, payload, inputs=None):
    """Stuart is really installed only with REAL_INSTALL=1, as that needs an index and a minute."""
    temp.mkdir(exist_ok=True)
    if not os.getenv("REAL_INSTALL"):
        script = f'#!/bin/sh\nexec "{sys.executable}" -P -m stuart "$@"\n'
        (write_files(temp / "stuart-venv/bin", {"stuart": script}) / "stuart").chmod(0o755)
    given = {name: spec["default"] for name, spec in ACTION["inputs"].items()} | (inputs or {})
    context = {f"inputs.{name}": value for name, value in given.items()}
    context |= {"runner.temp": str(temp), "github.token": TOKEN}
    variables = event_variables(temp, event, payload)
    variables |= {"RUNNER_TEMP": str(temp), "GITHUB_ACTION_PATH": str(ROOT), "CI": "true"}
    job = Job()
    for step in ACTION["runs"]["steps"]:
        if not (_value(step["if"][3:-2], context) if "if" in step else job.exit_code == 0):
            continue
        if "run" in step:
            _run_script(job, step, context, variables, workspace, temp)
        else:
            assert step["uses"].startswith("actions/upload-artifact@")
            name, path = (_filled(step["with"][key], context) for key in ("name", "path"))
            files = {file.name: file.read_bytes() for file in Path(path).iterdir()}
            job.artifacts[name] = zipped(files)
    return job


def _run_script(job, step, context, variables, workspace, temp):
    assert step["shell"] == "bash"
    write_files(temp, {"step.sh": _filled(step["run"], context), "output": "", "summary": ""})
    own = {name: _filled(value, context) for name, value in step.get("env", {}).items()}
    files = {"GITHUB_OUTPUT": str(temp / "output"), "GITHUB_STEP_SUMMARY": str(temp / "summary")}
    process = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", temp / "step.sh"],
        cwd=workspace / _filled(step["working-directory"], context),
        env=os.environ | variables | files | own,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    for line in (temp / "output").read_text().splitlines():
        name, _, value = line.partition("=")
        context[f"steps.{step['id']}.outputs.{name}"] = value
    job.exit_code = job.exit_code or process.returncode
    job.log += process.stdout + process.stderr
    job.summary += (temp / "summary").read_text()
    job.commands += [*commands_in(process.stdout), *commands_in(process.stderr)]


def commands_in(log):
    """The runner also knows an older form, `##[name]`, anywhere in a line."""
    resume = None
    for line in re.split(r"[\r\n]", log):
        found = re.match(r"\s*::([\w-]+) ?(.*?)::(.*)", line)
        if not (found := found or re.search(r"##\[([\w-]+) ?(.*?)\](.*)", line)):
            continue
        name, properties, message = found.groups()
        if resume:
            resume = None if name == resume else resume
        elif name == "stop-commands":
            resume = message
        else:
            pairs = (pair.split("=", 1) for pair in properties.split(",") if pair)
            yield name, {key: unquote(value) for key, value in pairs}, unquote(message)


def _filled(text, context):
    return _EXPRESSION.sub(lambda found: _value(found[1], context), text)


def _value(expression, context):
    def in_python(term):
        is_text = term[0].startswith("'")
        return term[0] if is_text else _OPERATORS.get(term[0], repr(context.get(term[0], "")))

    return eval(_TERM.sub(in_python, expression))
