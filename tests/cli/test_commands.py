import subprocess
import sys

import pytest
import typer

from stuart.cli.app import app
from stuart.cli.completion import record_names
from stuart.cli.help_pages import SUMMARIES
from stuart.workspace import status
from tests.support.projects import SHOP, call, make_project, stuart

LATIN = b"# coding: latin-1\r\nNAME = 'caf\xe9'"


@pytest.fixture
def root(tmp_path):
    return make_project(tmp_path, SHOP | {"latin.py": LATIN, "logo.png": b"\0\xff"}, in_git=False)


FAILURES = [
    (["show", "nonesuch"], 1, "search"),
    (["show", "\udcff"], 1, "search"),
    (["show"], 2, "stuart show --help"),
    (["shwo"], 2, "stuart --help"),
    (["search", "(", "--regex"], 1, "regular expression"),
    (["search", "a", "--limit", "0"], 2, "--help"),
    (["log", "nonesuch"], 1, "search"),
    (["revert", "nonesuch"], 1, "stuart log"),
    (["commit", "-m", "Nothing"], 1, "no changes"),
    (["commit", "-m", " "], 1, "needs a message"),
    (["call", "nonesuch"], 2, "stuart tools"),
    (["call", "show", "{"], 2, "not JSON"),
    (["call", "show", "[]"], 2, "one JSON object"),
    (["call", "put_file", '{"path": "../x", "text": ""}'], 1, "../x"),
    (["config", "modle"], 2, "Did you mean model"),
    (["config", "test_timeout", "0"], 2, "greater than 0"),
    (["status", "-C", "nonesuch"], 2, "not a folder"),
    (["init", "-C", "stuart.toml/x"], 2, "Not a directory"),
]


def test_an_expected_failure_is_one_line_or_one_json_object_with_its_exit_code(root):
    for arguments, code, advice in FAILURES:
        ran = stuart(root, *arguments)
        assert (ran.code, ran.out, ran.err.count("\n")) == (code, "", 1), (arguments, ran)
        assert advice in ran.err
        ran = stuart(root, *arguments, "--json")
        assert (ran.code, ran.err) == (code, "") and advice in ran.json["error"]


def test_outside_a_project_the_way_forward_is_init(tmp_path):
    ran = stuart(tmp_path, "--json", "status")
    assert ran.code == 2 and "stuart init" in ran.json["error"]


def test_reads_give_one_json_object_and_never_write_the_database(root):
    def state():
        status = (root / "stuart.db").stat()
        return status.st_ino, status.st_mtime_ns, sorted(root.iterdir())

    before = state()
    call(root, "patch", name="shop.cart:TAX", old="0.25", new="0.2")
    for arguments, key in (
        (["tree"], None),
        (["show", "with_tax"], None),
        (["search", "sum of prices"], "results"),
        (["refs", "total"], "used_by"),
        (["log", "--limit", "1"], "commits"),
        (["status"], "draft"),
        (["diff"], "diff"),
        (["check"], "ok"),
        (["config"], "settings"),
        (["tools"], "tools"),
        (["discard"], "paths"),
    ):
        ran = stuart(root, *arguments, "--json")
        assert ran.code == 0 and "error" not in ran.json
        assert ran.json[key] if key else ran.json
    assert state() == before


def test_piped_show_prints_the_exact_bytes(root):
    assert stuart(root, "show", "latin").stdout == LATIN
    assert stuart(root, "show", "logo.png").stdout == b"\0\xff"
    assert stuart(root, "show", "shop.cart:TAX").stdout == b"TAX = 0.25\n"


def test_call_reads_its_arguments_from_stdin_with_or_without_a_bom(root):
    for encoding in ("utf-8", "utf-8-sig"):
        ran = stuart(root, "call", "show", "--json", stdin='{"name": "TAX"}\r\n'.encode(encoding))
        assert ran.json["ok"] and "0.25" in ran.json["text"]


def test_json_as_a_value_is_not_the_flag(root):
    assert stuart(root, "commit", "-m", "--json").out == ""


def test_ctrl_c_exits_130_with_valid_json(root, monkeypatch):
    def interrupt(workspace, **_):
        raise KeyboardInterrupt

    monkeypatch.setattr(status, "drift", interrupt)
    ran = stuart(root, "status", "--json")
    assert ran.code == 130 and "Interrupted" in ran.json["error"]


def test_every_command_has_help_an_example_and_the_shared_options():
    for name, command in typer.main.get_command(app).commands.items():
        options = {option for parameter in command.params for option in parameter.opts}
        assert command.help and f"stuart {name}" in command.epilog and {"--json", "-C"} <= options


def test_the_help_fits_two_screens_with_a_line_for_each_command(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = stuart(tmp_path, "--help").out.splitlines()
    assert len(lines) <= 62
    assert max(map(len, lines)) <= 80
    commands = typer.main.get_command(app).commands
    assert commands.keys() - SUMMARIES.keys() == {"dump", "action"}
    rows = [tuple(line.split(maxsplit=1)) for line in lines]
    assert [row for row in rows if row and row[0] in commands] == list(SUMMARIES.items())
    assert list(SUMMARIES)[:5] == ["ask", "chat", "verify", "adopt", "init"]


def test_a_commands_own_help_has_its_full_text_and_no_value_after_a_flag(tmp_path):
    page = stuart(tmp_path, "verify", "--help").out
    assert "Changes nothing." in page
    assert "--allow-test-changes" in page
    assert "bool" not in page


def test_names_are_completed_by_module_and_then_by_record(root, monkeypatch):
    monkeypatch.chdir(root)
    assert record_names("sh") == ["shop", "shop.cart"]
    assert record_names("shop.cart:Cart.a") == ["shop.cart:Cart.add"]
    monkeypatch.chdir(root.parent)
    assert record_names("sh") == []


@pytest.mark.parametrize(("typed", "first"), [([":"], "TAX"), ([":", "Cart.a"], "Cart.add")])
def test_bash_gets_the_part_after_the_colon(root, monkeypatch, typed, first):
    monkeypatch.chdir(root)
    monkeypatch.setenv("_STUART_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "\n".join(["stuart", "show", "shop.cart", *typed]))
    monkeypatch.setenv("COMP_CWORD", str(2 + len(typed)))
    assert stuart(root).out.split()[0] == first


def test_show_imports_nothing_heavy_that_it_does_not_need(root):
    script = (
        "import sys; from stuart.cli.run import run; run(['show', 'shop.cart:TAX']);"
        "print({'alembic', 'libcst', 'openai', 'jinja2', 'rich', 'pytest'} & sys.modules.keys())"
    )
    ran = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("TAX = 0.25\nset()\n", "")


def test_the_log_of_a_drafted_name_says_that_it_has_no_history_yet(tmp_path):
    root = make_project(tmp_path)
    call(root, "put", target="shop.cart", source="def fresh(): ...")
    assert stuart(root, "log", "fresh").err.startswith("shop.cart:fresh is only in the draft.")
    assert stuart(root, "log", "stale").err.startswith("Nothing is named")
