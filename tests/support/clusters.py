"""A real Dask scheduler on loopback, and workers with a folder and a key each."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import distributed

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


@contextmanager
def cluster_of_two(folder):
    """The scheduler's address, and the workers' processes by key."""
    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                local_directory=folder,
            )
        )
        address, keys = cluster.scheduler_address, ("first-key", "second-key")
        workers = {key: start_worker(stack, address, folder / key, key) for key in keys}
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
        yield address, workers


def key_of(request):
    return request.headers["Authorization"].split()[1]
