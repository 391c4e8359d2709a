import threading

from tests.support.clusters import cluster_of_two, key_of
from tests.support.model_server import error
from tests.support.projects import stuart
from tests.support.queueing import Backlog, serving


def test_a_lost_workers_ask_goes_on_elsewhere_and_the_coordinator_commits(shop, monkeypatch):
    monkeypatch.setenv("STUART_API_KEY", "the-coordinators-key")
    (path := shop.with_name("asks.txt")).write_text("add north\nadd south\n")
    first = threading.Lock()

    def kill_a_worker(request, role):
        if role != "coder" or not first.acquire(blocking=False):
            return None
        sent = next(one for one in server.requests if one.role == role and request in one.text)
        workers[key_of(sent)].kill()
        return error(400, "Too late")

    script = Backlog(before=kill_a_worker)
    with cluster_of_two(shop.parent) as (address, workers), serving(script) as server:
        ran = stuart(shop, "queue", path, "--scheduler", address, "--json")
    assert (ran.code, ran.json["usage"]["requests"]) == (0, 8), ran.json
    assert set(script.asked.values()) == {1}
    assert set(map(key_of, server.requests)) <= set(workers)
    assert stuart(shop, "check").code == 0
    assert "def south" in (shop / "rendered/shop/cart.py").read_text()
