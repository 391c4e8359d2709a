import re
from pathlib import Path

import pytest
import typer

from stuart.cli.run import app
from stuart.settings import KEYS
from stuart.tools.registry import TOOLS

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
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


def prose_of(page):
    return re.sub(r"(?ms)^(`{3,}).*?^\1$", "", page.read_text())


def links_of(page):
    """The file and the anchor of each link that stays in the repository."""
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading_that_exist():
    broken = [
        f"{page.name} links to {target.name}#{anchor}"
        for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *PAGES]
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


@pytest.mark.parametrize("name", ["README.md", "docs/README.md"])
def test_the_readme_and_the_index_list_every_page(name):
    listed = {target for target, _ in links_of(ROOT / name)}
    assert set(PAGES) - listed - {ROOT / name} == set()
