import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest

from stuart import Person, Project, QueueProgress
from stuart.queue.coordinator import Coordinator
from tests.support.asking import patch, plan, put
from tests.support.model_server import error
from tests.support.projects import STUART, git, make_project, stuart
from tests.support.queueing import Backlog, adding, serving

CART = "rendered/shop/cart.py"


def write_asks(shop, *asks):
    (path := shop.with_name("asks.txt")).write_text("\n".join(asks))
    return path


def statuses(result):
    return [ask.status for ask in result.asks]


@contextmanager
def one_batch(shop):
    """A project whose first landing waits until every ask has ended."""
    land = Coordinator._land

    def when_all_have_ended(coordinator, entries, approve):
        if not coordinator._unread:
            land(coordinator, entries, approve)

    with pytest.MonkeyPatch.context() as patching, Project(shop) as project:
        patching.setattr(Coordinator, "_land", when_all_have_ended)
        yield project


def test_asks_on_one_module_run_at_once_and_land_as_a_batch_of_commits(shop):
    asks, together = ["add north", "add south", "add east"], threading.Barrier(3, timeout=120)
    script = Backlog(before=lambda request, role: role == "coder" and together.wait() and None)
    with serving(script), one_batch(shop) as project:
        result = project.queue(write_asks(shop, *asks))
        assert (statuses(result), result.usage.requests) == (["committed"] * 3, 12), result.text
        assert [ask.whole_suite for ask in result.asks] == [False, False, True]
        assert [commit.message for commit in project.log().commits[2::-1]] == asks
        assert project.log("shop.cart:south").commits[0].id == result.asks[1].commit
        assert project.revert(result.asks[1].commit).ok and project.check().ok
        assert project.drafts().drafts == []
    assert "2 commits later. The whole suite did not run" in git(shop, "log", "-1", "HEAD~3")
    assert "south" not in (shop / CART).read_text() and "east" in (shop / CART).read_text()


def changing_tax(rate):
    test = f"from shop.cart import TAX\n\n\ndef test_tax_is_high():\n    assert TAX >= {rate}\n"
    return adding("unused") | {
        "tester": [put(test, f"tests.test_tax_{rate * 100:.0f}")],
        "coder": [put(f"TAX = {rate}\n")],
    }


def test_what_is_red_or_in_conflict_together_goes_back_to_its_coder_or_stays_a_draft(tmp_path):
    files = {"shop/__init__.py": "", "shop/cart.py": "TAX = 0.25\n"}
    shop = make_project(tmp_path / "shop", files | {"tests/test_cart.py": "def test_a(): assert 1"})
    mended = adding("quarter", body="TAX", value="0.25")
    mended["coder"].append(patch("shop.cart:quarter", "TAX", "0.25"))
    stubborn = adding("fourth", body="TAX", value="0.25")
    asks = {"raise": changing_tax(0.3), "raise more": changing_tax(0.4)}
    asks |= {"add quarter": mended, "add fourth": stubborn}
    with serving(Backlog(asks)) as server, one_batch(shop) as project:
        result = project.queue(write_asks(shop, *asks))
        assert statuses(result) == ["committed", "committed", "committed", "gave_up"], result.text
        (kept,) = project.drafts().drafts
        assert project.test(all=True).ok
    assert (kept.name, kept.status) == ("ask-4", "gave_up") and "test_fourth" in kept.reason
    assert "stuart diff --draft ask-4" in result.asks[3].reason
    text = (shop / CART).read_text()
    assert "TAX = 0.4" in text and "quarter" in text and "fourth" not in text
    told = "".join(request.text for request in server.requests if request.role == "coder")
    assert "conflicts with a later commit" in told and "0.3 == 0.25" in told


def test_an_ask_that_waits_for_a_person_holds_up_no_other(shop):
    unclear = adding("thing") | {"planner": [[("clarify", {"question": "Which?"})], plan()]}
    weakening = adding("unused") | {
        "planner": [plan("test")],
        "tester": [patch("tests.test_cart:test_total", "== 3", "> 2")],
    }
    asks = {"add a thing": unclear, "loosen": weakening, "add north": None}
    with serving(Backlog(asks)):
        ran = stuart(shop, "queue", write_asks(shop, *asks), "--json")
        found = [ask["status"] for ask in ran.json["asks"]]
        assert (ran.code, found) == (1, ["needs_answer", "needs_approval", "committed"])
        listing = stuart(shop, "drafts").out
        assert "Which?" in listing and "ask --draft ask-2 --resume --allow-test-changes" in listing
        assert stuart(shop, "ask", "--draft", "ask-1", "--continue", "Any").code == 0
        with Project(shop, person=Person(approve_tests=lambda _, diff: "> 2" in diff)) as project:
            result = project.queue(resume=True)
    assert (result.ok, result.usage.requests) == (True, 11), result.text


def test_after_a_kill_no_finished_role_is_asked_again_and_nothing_lands_twice(shop):
    path, process = write_asks(shop, "add north", "add south"), None

    def kill_once(request, role):
        if (request, role) != ("add south", "coder") or process.poll() is not None:
            return None
        process.kill()
        return error(400, "Too late")

    with serving(script := Backlog(before=kill_once)):
        process = subprocess.Popen([*STUART, "queue", path, "--jobs", "1"], cwd=shop)
        assert process.wait(180) == -signal.SIGKILL
        assert "--resume" in stuart(shop, "queue", path).err
        assert stuart(shop, "queue", path, "--resume").code == 0
        assert stuart(shop, "queue", path, "--resume").code == 0
    assert set(script.asked.values()) == {1}
    assert git(shop, "log", "--format=%s").split("\n")[:2] == ["add south", "add north"]


def test_a_cap_stops_the_whole_queue(shop):
    events = []
    with serving(Backlog()) as server, Project(shop, on_event=events.append) as project:
        result = project.queue(write_asks(shop, "add north", "add south"), jobs=1, max_tokens=2000)
    assert (statuses(result), len(server.requests)) == (["gave_up", "waiting"], 1)
    assert "is removed" in stuart(shop, "discard", "--draft", "ask-1").out
    with serving({}), Project(shop) as project:
        assert project.queue(resume=True, max_tokens=1).asks[0].status == "discarded"
    assert "cap of 2,000 tokens" in result.error and result.usage.total_tokens <= 2000
    assert (
        [event for event in events if isinstance(event, QueueProgress)][-1].asks[0].usage.requests
    )


def test_an_error_in_mid_queue_is_reported_with_how_far_each_ask_came(shop):
    def leave_the_branch_between_landings(event):
        if isinstance(event, QueueProgress) and event.asks[0].commit:
            has_landed.set()
            if event.asks[1].status == "ready":
                git(shop, "switch", "-qC", "other")

    def hold_the_second(request, role):
        if (request, role) == ("add south", "planner"):
            assert has_landed.wait(120)

    asks = {
        f"add {name}": adding(name) | {"planner": [plan("chore")]} for name in ("north", "south")
    }
    path, has_landed = write_asks(shop, *asks), threading.Event()
    with serving(Backlog(asks, hold_the_second)):
        with Project(shop, on_event=leave_the_branch_between_landings) as project:
            result = project.queue(path, jobs=1)
        assert (result.ok, result.exit_code) == (False, 1)
        assert statuses(result) == ["committed", "ready"]
        assert "1 of 2 asks committed" in result.error
        assert "git is now on other" in result.error
        assert "`stuart queue --resume` goes on" in result.error
        git(shop, "switch", "-q", "main")
        assert stuart(shop, "queue", "--resume").code == 0
    assert git(shop, "log", "--format=%s").split("\n")[:2] == ["add south", "add north"]


def test_a_server_that_refuses_all_is_not_asked_by_every_ask(shop):
    with serving(lambda *_: error(401, "Who?")) as server, Project(shop) as project:
        result = project.queue(write_asks(shop, *"abcde"), jobs=1)
    assert (statuses(result), len(server.requests)) == (["failed"] * 3 + ["waiting"] * 2, 3)


def test_independent_tasks_of_one_plan_run_at_once(shop):
    parts = {name: adding(name) for name in ("north", "south", "east")}
    tasks = [{"title": "north"}, {"title": "east", "after": [1]}, {"title": "south", "after": []}]
    together, order = threading.Barrier(2, timeout=120), []

    def script(role, body):
        if role == "planner":
            return [("submit_plan", {"tasks": tasks})]
        name = next(name for name in parts if f"this task: {name}" in str(body))
        if role == "coder":
            order.append(name)
            name == "east" or together.wait()
        return parts[name][role][0]

    with serving(script), Project(shop) as project:
        result = project.ask("add the winds")
    assert (result.status, result.usage.requests, order[2]) == ("committed", 10, "east")
    assert [task.title for task in result.plan] == ["north", "south", "east"]
    assert all(f"def {name}" in (shop / CART).read_text() for name in parts)
    assert not list((shop / ".stuart/drafts").iterdir())
