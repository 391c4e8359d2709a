"""Runs every command with `--json`, in success and in failure, to learn the fields it prints."""

import json
import shlex
import sys

import pytest

from tests.lab.scripted import DONE, Solver, serving, write_set
from tests.support import asking, queueing
from tests.support.environments import make_wheel, use_only_wheels_in
from tests.support.projects import SHOP, git, hand_edit, make_repository, stuart
from tests.support.trees import write_files

ADVICE = "Mind the arithmetic."
# Their keys are data, such as names of roles, and not fields.
MAPS = {"roles", "settings", "by_difficulty", "callers", "in_files"}
SCHEMAS = {"parameters"}
TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "list"}


def fields_of(value, path=""):
    """A line for each field that has a value, with its type."""
    name = path.rpartition(".")[2]
    if path:
        yield path if value is None else f"{path}: {TYPES.get(type(value), 'object')}"
    if isinstance(value, list):
        for item in value:
            yield from fields_of(item, f"{path}[]")
    elif isinstance(value, dict) and name not in SCHEMAS:
        for key, item in value.items():
            yield from fields_of(item, f"{path}.{'*' if name in MAPS else key}")


class Tour:
    def __init__(self, folder):
        self.folder, self.root, self.lines = folder, folder / "shop", set()

    def note(self, label, printed):
        self.lines |= {f"json {label} {field}" for field in fields_of(printed)}
        return printed

    def run(self, command, *arguments, exit_code=0, stdin=b""):
        ran = stuart(self.root, command, "--json", *arguments, stdin=stdin)
        assert ran.code == exit_code, ran.out + ran.err
        return self.note(f"call {arguments[0]}" if command == "call" else command, ran.json)

    def call(self, tool, exit_code=0, **arguments):
        return self.run("call", tool, json.dumps(arguments), exit_code=exit_code)

    def patch(self, old, new, name="shop.cart:total"):
        self.call("patch", name=name, old=old, new=new)

    def setting_up(self):
        write_files(self.root / "rendered", SHOP)
        git(self.root, "init", "-q")
        for command in ("init", "import", "config", "tools", "check"):
            self.run(command)
        for action in ("install", "remove"):
            self.run("hook", action, "claude")
        self.run("config", "test_timeout", "90")
        self.run("doctor", exit_code=2)
        self.run("dump", "stuart.db")

    def reading(self):
        self.run("tree")
        self.run("show", "shop.cart:total")
        self.run("show", "nothing:here", exit_code=1)
        self.run("search", "total")
        self.run("refs", "shop.cart:with_tax")
        self.call("tree")
        self.call("search", query="total")
        self.call("show", name="shop.cart:total")
        self.call("refs", name="shop.cart:total")
        self.run("run", "python", "-c", "print(1)")

    def drafting(self):
        self.call("put", target="shop.tax", source="def rate():\n    return missing\n")
        self.run("test", exit_code=1)
        self.call("remove", name="shop.tax")
        self.call("put_file", path="rates.csv", text="a,1\n")
        self.patch("sum(prices)", "max(prices)")
        self.run("commit", "-m", "Break it", exit_code=1)
        self.call("test", exit_code=1)
        self.call("discard")
        self.call("rename", name="shop.cart:with_tax", new_name="taxed")
        self.call("move", name="shop.cart:Cart", module="shop.basket")
        for command in ("status", "diff"):
            self.run(command)
        self.call("diff")
        self.run("commit", "-m", "Rename and move")
        self.patch("def total(prices)", "def total(prices, start=0)")
        made = self.call("commit", message="Take a start")["data"]["commit"]
        self.run("review")
        self.run("revert", made)
        self.patch("sum(prices)", "max(prices)")
        self.run("discard")

    def asking(self):
        self.note("ask", asking.ask(self.root, asking.script())[0].json)
        self.run("ask", "", exit_code=2)
        self.run("why", "shop.cart")
        for command in ("log", "stats", "review"):
            self.run(command)
        self.run("forget", stdin=b"add a discount")
        self.run("demo", self.folder / "demo")

    def queueing(self):
        (self.folder / "asks.txt").write_text("add north")
        with queueing.serving(queueing.Backlog()):
            self.run("queue", self.folder / "asks.txt", "--max-tokens", "2000", exit_code=1)
        self.run("drafts")

    def editing_by_hand(self):
        swap = (
            "import pathlib, sys; path = pathlib.Path(sys.argv[1]); "
            "path.write_text(path.read_text().replace('0.25', '0.250'))"
        )
        with pytest.MonkeyPatch.context() as environment:
            environment.setenv("EDITOR", shlex.join([sys.executable, "-S", "-c", swap]))
            self.run("editable", "shop.cart:TAX")
            self.run("editable", "shop.cart:TAX", "--watch")
        hand_edit(self.root / "rendered/shop/cart.py", "Shopping", "Some")
        self.run("status")
        self.run("verify")
        self.run("check", exit_code=1)
        self.run("render", exit_code=1)
        self.run("render", "--force")

    def merging(self):
        git(self.root, "branch", "other")
        for branch, start in (("other", "0"), ("main", "0.0")):
            git(self.root, "checkout", "-q", branch)
            self.patch("sum(prices)", f"sum(prices, {start})")
            self.run("commit", "-m", f"Start from {start}")
        git(self.root, "merge", "other", check=False)
        self.run("merge", exit_code=1)
        git(self.root, "checkout", "--ours", "rendered/shop/cart.py")
        self.run("merge")

    def experimenting(self):
        problems = self.folder / "set"
        solver = Solver(write_set(problems, 2), lambda problem, prompt: ADVICE in prompt)
        edit = {"name": "coder.j2", "old": "# Your role", "new": f"{ADVICE} # Your role"}

        def script(role, body):
            return [("patch_file", edit), DONE] if role == "meta" else solver(role, body)

        with serving(script), pytest.MonkeyPatch.context() as patch:
            patch.setattr("stuart.lab.evolution.SIGNIFICANCE", 1)
            self.run("eval", problems, "--limit", "1")
            self.run("evolve", problems, "--generations", "1")

    def installing(self):
        with pytest.MonkeyPatch.context() as environment:
            wheels = use_only_wheels_in(self.folder / "wheels", environment, real_pytest=True)
            make_wheel(wheels, "tinylib")
            self.run("call", "add_dependency", '{"requirement": "tinylib"}', "--allow-install")
            self.run("install")
            self.run("call", "remove_dependency", '{"name": "tinylib"}', "--allow-install")
            blind = {"test_a.py": "import absent", "test_b.py": "def test_b(): pass"}
            self.root = make_repository(self.folder / "theirs", blind)
            self.run("adopt", exit_code=2)


def json_fields(folder):
    tour = Tour(folder)
    for part in (
        *(tour.setting_up, tour.reading, tour.drafting, tour.asking, tour.queueing),
        *(tour.editing_by_hand, tour.merging, tour.experimenting, tour.installing),
    ):
        part()
    # A field that was seen with a value needs no second line for when it is null.
    typed = {line.partition(":")[0] for line in tour.lines if ":" in line}
    return tour.lines - typed
