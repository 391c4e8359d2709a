import socket
import sys
import threading

import pytest

from stuart.execution.sandbox import bubblewrap
from tests.lab.scripted import Solver, serving, write_set
from tests.support.clusters import cluster_of_two, key_of
from tests.support.projects import stuart

pytestmark = pytest.mark.skipif(bool(bubblewrap.problem()), reason="needs bubblewrap")


def test_a_run_outlives_a_killed_worker_and_shares_neither_disk_nor_key(tmp_path, monkeypatch):
    solver, killed = Solver(write_set(tmp_path / "set", 3)), []
    monkeypatch.setenv("STUART_API_KEY", "the-clients-key")
    first = threading.Lock()

    def script(role, body):
        if role == "coder" and first.acquire(blocking=False):
            # The set is gone, so the worker that takes over has only what it was sent.
            (tmp_path / "set").rename(tmp_path / "gone")
            request = next(sent for sent in server.requests if sent.body is body)
            killed.append(workers[key_of(request)])
            killed[0].kill()
        return solver(role, body)

    with cluster_of_two(tmp_path) as (address, workers), serving(script) as server:
        ran = stuart(tmp_path, "eval", "set", "--scheduler", address, "--json")

    data = ran.json
    assert (ran.code, data["passed"], data["total"], len(killed)) == (0, 3, 3, 1), data
    assert (data["requests"], len(server.requests)) == (9, 12)
    assert set(map(key_of, server.requests)) == set(workers)
    assert len(list((tmp_path / "stuart-eval/1/results").glob("*.md"))) == 3


def test_a_scheduler_that_is_not_there_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr("stuart.lab.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unused.getsockname()[1]}", "nonsense://"):
            ran = stuart(tmp_path, "eval", "--scheduler", address)
            assert ran.code == 2 and ran.err.startswith("Cannot reach a Dask scheduler")


def test_without_dask_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    ran = stuart(tmp_path, "eval", "--scheduler", "nonsense://")
    assert ran.code == 2 and "pip install" in ran.err and "'distributed>=" in ran.err
