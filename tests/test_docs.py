import re
from pathlib import Path

import typer

from stuart.cli.run import app
from stuart.settings import KEYS
from stuart.tools.registry import TOOLS

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs/reference.md").read_text()
COMMANDS = {
    name: command
    for name, command in typer.main.get_command(app).commands.items()
    if not command.hidden
}
SHARED = {"--json", "--verbose", "--draft"}


def rows_under(heading):
    section = REFERENCE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return [line.split("|")[1:] for line in section.splitlines() if line.startswith("| `")]


def test_the_reference_has_every_command_and_option_and_no_other():
    documented = {
        re.search(r"\w+", row[0])[0]: set(re.findall(r"--[\w-]+", row[1]))
        for row in rows_under("Commands")
    }
    assert documented == {
        name: {flag for option in command.params for flag in option.opts if flag[:2] == "--"}
        - SHARED
        for name, command in COMMANDS.items()
    }


def test_the_reference_has_every_tool_and_setting():
    calls = [f"`{name}({', '.join(tool.schema['properties'])})`" for name, tool in TOOLS.items()]
    assert [row[0].strip() for row in rows_under("Tools")] == calls
    settings = {key for row in rows_under("Settings") for key in re.findall(r"\w+", row[0])}
    assert settings == {key for key in KEYS if "." not in key}


def test_help_leads_with_ask_and_editable_and_every_command_has_an_example():
    assert list(COMMANDS)[:2] == ["ask", "editable"]
    for name, command in COMMANDS.items():
        assert command.epilog.startswith(f"Example: `stuart {name}")


def test_every_link_between_pages_leads_somewhere_and_the_readme_lists_them_all():
    pages = sorted((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", *pages]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in pages if f"docs/{page.name}" not in readme] == []
