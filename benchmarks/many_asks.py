"""A queue beside the same asks one at a time; kills; and a Dask cluster beside threads.

    python -m benchmarks.many_asks one-module
    python -m benchmarks.many_asks real CLONE PACKAGE [--asks 64] [--serial N]
    python -m benchmarks.many_asks kills [--count 200]
    python -m benchmarks.many_asks cluster

The replies are scripted, and take 2 s each. In `kills` they take a tenth of that.
`--serial` times only the first N asks one at a time, and scales that up.
"""

import argparse
import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

from tests.support.clusters import start_worker
from tests.support.projects import STUART, git, make_project
from tests.support.queueing import Backlog, adding, serving


def slow(asks=None, seconds=2):
    return Backlog(asks, before=lambda request, role: time.sleep(seconds))


def stuart(root, *arguments):
    done = subprocess.run([*STUART, *arguments, "--json"], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def listed(root, asks):
    (path := root.with_suffix(".txt")).write_text("\n".join(asks))
    return path


def memory_of(process):
    """Proportional set sizes, so that pages shared by forks count once."""
    total = 0
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += member.memory_full_info().pss
    return total


def compare(make, asks, jobs, serial):
    with serving(slow(asks)):
        root, started = make("serial"), time.perf_counter()
        for text in list(asks)[:serial]:
            stuart(root, "ask", text)
        alone = (time.perf_counter() - started) * len(asks) / serial
    with serving(slow(asks)), TemporaryFile() as out, TemporaryFile("w+") as err:
        root, peak = make("queue"), 0
        command = [*STUART, "queue", listed(root, asks), "--jobs", str(jobs), "--json"]
        started = time.perf_counter()
        process = psutil.Popen(command, cwd=root, stdout=out, stderr=err)
        while process.returncode is None:
            peak = max(peak, memory_of(process))
            with suppress(psutil.TimeoutExpired):
                process.wait(1)
        together = time.perf_counter() - started
        out.seek(0), err.seek(0)
        assert process.returncode == 0, err.read()[-5000:] + out.read().decode()
        result = json.load(out)
    stuart(root, "check")
    statuses = Counter(ask["status"] for ask in result["asks"])
    batches = sum(ask["whole_suite"] for ask in result["asks"])
    print(f"one at a time {alone:.0f} s, queue {together:.0f} s: {together / alone:.2f}x")
    print(f"{dict(statuses)} in {batches} batches; peak memory {peak / 1e6:,.0f} MB")


def one_module(scratch, _):
    asks = {f"add wind{number}": None for number in range(8)}
    compare(lambda name: make_project(scratch / name), asks, jobs=8, serial=8)


def real(scratch, given):
    def make(name):
        git(scratch, "clone", "-q", given.clone.resolve(), name)
        stuart(scratch / name, "adopt")
        return scratch / name

    folder = next(given.clone.glob(f"**/{given.package}/__init__.py")).parent
    stems = sorted(path.stem for path in folder.glob("[a-z]*.py"))
    asks = {}
    for number in range(given.asks):
        stem = stems[number % len(stems)]
        module, name = f"{given.package}.{stem}", f"wind{number}"
        asks[f"add {name} to {stem}"] = adding(name, module, f"tests.test_{stem}")
    compare(make, asks, jobs=16, serial=given.serial or given.asks)


@contextmanager
def cluster(scratch):
    """The address of a scheduler in a process of its own, and a function that starts a worker."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--no-dashboard"]
    options += ["--dashboard-address", "127.0.0.1:0"]
    address, command = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask", "scheduler"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(subprocess.Popen([*command, *options]))
        stack.callback(scheduler.kill)
        yield address, lambda: start_worker(stack, address, scratch / os.urandom(4).hex(), "key")


def same_tree(scratch, _):
    # Where two asks add to one module, the order of its records follows that of their landing.
    names = [f"wind{number}" for number in range(6)]
    asks = {f"add {name}": adding(name, f"shop.{name}", f"tests.test_{name}") for name in names}
    trees = []
    with cluster(scratch) as (address, new_worker):
        new_worker(), new_worker()
        for name, options in (("threads", []), ("dask", ["--scheduler", address])):
            root = make_project(scratch / name)
            with serving(slow(asks)):
                stuart(root, "queue", listed(root, asks), *options)
            trees.append(git(root, "rev-parse", "HEAD:rendered").strip())
    print("the same tree" if len(set(trees)) == 1 else "DIFFERENT TREES", *trees)


def kills(scratch, given):
    """Every other queue runs on Dask, where half of the kills are a worker's."""
    # A background job would pass on that it ignores Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    chance, count = random.Random(given.seed), Counter()
    asks = [f"add wind{number}" for number in range(6)]
    with cluster(scratch) as (address, new_worker):
        workers = [new_worker(), new_worker()]

        def run_and_kill(command, root, on_dask):
            """The exit code and output. A kill follows a few requests or lines, at any speed."""
            said = root.with_suffix(".log")
            with said.open("w") as log:
                process = subprocess.Popen(command, cwd=root, stdout=log, stderr=log)

            def progress():
                return len(server.requests) + said.read_text().count("\n")

            while True:
                due = progress() + chance.randint(2, 14)
                while process.poll() is None and progress() < due:
                    time.sleep(0.02)
                time.sleep(chance.uniform(0, 0.5))
                if process.poll() is not None:
                    return process.returncode, said.read_text()
                if not (on_dask and chance.random() < 0.5):
                    break
                workers.pop(chance.randrange(2)).kill()
                workers.append(new_worker())
                count["worker"] += 1
            process.send_signal(chance.choice([signal.SIGKILL] * 3 + [signal.SIGINT]))
            count["coordinator"] += process.wait(60) != 0
            return None, ""

        while count["coordinator"] + count["worker"] < given.count:
            count["queues"] += 1
            root = make_project(scratch / f"q{count['queues']}")
            on_dask = (count["queues"] + given.seed) % 2
            command = [*STUART, "queue", listed(root, asks), "--resume", "--jobs", "3"]
            command += ["--scheduler", address] * on_dask
            with serving(slow(seconds=0.2)) as server:
                while (ending := run_and_kill(command, root, on_dask))[0] != 0:
                    if ending[0] is not None:
                        # Dask gives up on work that has lost its worker a few times.
                        assert "Dask cluster failed" in ending[1], ending[1]
                        count["Dask gave up"] += 1
            stuart(root, "check")
            in_git = git(root, "log", "--format=%s").splitlines()
            in_log = [commit["message"] for commit in stuart(root, "log")["commits"]]
            assert all(in_git.count(ask) == in_log.count(ask) == 1 for ask in asks), (
                in_git,
                in_log,
            )
            assert stuart(root, "test", "--all")["passed"] == 3 + len(asks)
            assert not git(root, "status", "--porcelain") and not stuart(root, "drafts")["drafts"]
            count["roles asked again after the next had begun"] += steps_back(server.requests)
            print(dict(count), flush=True)


def steps_back(requests):
    order, furthest, count = ["planner", "architect", "tester", "coder"], Counter(), 0
    for request in requests:
        ask, step = re.search(r"add wind\d+", request.text)[0], order.index(request.role)
        count += step < furthest[ask]
        furthest[ask] = max(furthest[ask], step)
    return count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = {"one-module": one_module, "real": real, "kills": kills, "cluster": same_tree}
    parser.add_argument("measure", choices=commands)
    parser.add_argument("clone", nargs="?", type=Path)
    parser.add_argument("package", nargs="?")
    for option, default in (("--asks", 64), ("--serial", 0), ("--count", 200), ("--seed", 0)):
        parser.add_argument(option, type=int, default=default)
    given = parser.parse_args()
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "Benchmark", f"GIT_{role}_EMAIL": "b@stuart.invalid"}
    os.environ["DASK_LOGGING__DISTRIBUTED"] = "critical"
    with TemporaryDirectory() as scratch:
        commands[given.measure](Path(scratch), given)


if __name__ == "__main__":
    main()
