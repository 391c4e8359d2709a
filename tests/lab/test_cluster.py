import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from stuart.execution.sandbox import bubblewrap
from tests.lab.scripted import Solver, serving, write_set
from tests.support.projects import stuart

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(bool(bubblewrap.problem()), reason="needs bubblewrap")

WORKER = """
import asyncio, sys
from distributed import Worker

async def work():
    loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with Worker(sys.argv[1], nthreads=1, **loopback) as worker:
        await worker.finished()

asyncio.run(work())
"""


def start_worker(stack, address, folder, key):
    folder.mkdir()
    variables = {name: text for name, text in os.environ.items() if not name.startswith("STUART_")}
    variables |= {"STUART_API_KEY": key, "TMPDIR": str(folder)}
    command = [sys.executable, "-c", WORKER, address]
    worker = stack.enter_context(subprocess.Popen(command, cwd=folder, env=variables))
    stack.callback(worker.kill)
    return worker


def test_a_run_outlives_a_killed_worker_and_shares_neither_disk_nor_key(tmp_path, monkeypatch):
    solver, workers, killed = Solver(write_set(tmp_path / "set", 3)), {}, []
    monkeypatch.setenv("STUART_API_KEY", "the-clients-key")
    first = threading.Lock()

    def script(role, body):
        if role == "coder" and first.acquire(blocking=False):
            # The set is gone, so the worker that takes over has only what it was sent.
            (tmp_path / "set").rename(tmp_path / "gone")
            request = next(sent for sent in server.requests if sent.body is body)
            killed.append(workers[request.headers["Authorization"].split()[1]])
            killed[0].kill()
        return solver(role, body)

    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                local_directory=tmp_path,
            )
        )
        address = cluster.scheduler_address
        for key in ("first-key", "second-key"):
            workers[key] = start_worker(stack, address, tmp_path / key, key)
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
        server = stack.enter_context(serving(script))
        ran = stuart(tmp_path, "eval", "set", "--scheduler", address, "--json")

    data = ran.json
    assert (ran.code, data["passed"], data["total"], len(killed)) == (0, 3, 3, 1), data
    assert (data["requests"], len(server.requests)) == (9, 12)
    assert {sent.headers["Authorization"].split()[1] for sent in server.requests} == set(workers)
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
