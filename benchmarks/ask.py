"""What a small ask costs: requests, tokens and Stuart's own time, on a project and a tenth of it.

    python -m benchmarks.ask DJANGO/django PYTHON

PYTHON has pytest and Django's dependencies.
The replies are scripted and go through the real openai client, to a loopback server.
"""

import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.support.asking import plan, put, script, select
from tests.support.model_server import ModelServer
from tests.support.projects import make_project

DEPENDENCIES = "import sqlalchemy, alembic, libcst, typer, openai, pytest, jinja2"
# Reports the command's own CPU time, without that of the tests and git that it starts.
OWN_TIME = (
    "import atexit, sys, time; from stuart.cli import main; "
    "atexit.register(lambda: print(time.process_time(), file=sys.stderr)); main()"
)
ASK = "add a function that counts the words of a text, beside the other text helpers"
CODE = 'def count_words(text):\n    """The number of words."""\n    return len(text.split())\n'
VERSION_TEST = b"import django\n\n\ndef test_version():\n    assert django.VERSION\n"
TEST = (
    "from django.utils.text import count_words\n\n\n"
    "def test_count_words():\n    assert count_words('a b') == 2\n"
)


def ask(root, text, replies):
    with ModelServer(replies) as server:
        variables = os.environ | {"STUART_BASE_URL": server.url, "STUART_MODEL": "scripted"}
        command = [sys.executable, "-c", OWN_TIME, "-C", root, "ask", text]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [request.tokens for request in server.requests], float(done.stderr.split()[-1])


def import_time():
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", DEPENDENCIES], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def small_ask(scratch):
    ratios = []
    for run in range(5):
        tokens, seconds = ask(make_project(scratch / f"shop{run}"), "add a discount", script())
        ratios.append(seconds / import_time())
    print(f"small ask: {len(tokens)} requests, {sum(tokens):,} prompt tokens")
    print(f"own CPU time: {median(ratios):.2f}x importing the dependencies")


def tenth_of(package, files, python):
    """What `django.utils.text` imports, then other files up to a tenth of the bytes."""
    probe = "import sys, django.utils.text; print(*(m.__file__ for n, m in sys.modules.items() "
    probe += "if n.startswith('django')), sep='\\n')"
    needed = subprocess.check_output([python, "-c", probe], cwd=package.parent, text=True)
    kept = {Path(line).resolve() for line in needed.splitlines()}
    room = sum(file.stat().st_size for file in files) / 10 - sum(f.stat().st_size for f in kept)
    for file in random.Random(0).sample(files, len(files)):
        if file not in kept and file.stat().st_size <= room:
            kept.add(file)
            room -= file.stat().st_size
    return sorted(kept)


def flat_context(scratch, package, python):
    os.environ["STUART_PYTHON"] = python
    files, largest = sorted(package.rglob("*.py")), {}
    tasks = plan()
    tasks[0][1]["tasks"][0] |= {"title": "Count words", "detail": ASK}
    replies = script(
        planner=[tasks],
        architect=[select("django.utils.text:capfirst", "django.utils.text:Truncator.words")],
        tester=[put(TEST, "tests.test_text")],
        coder=[put(CODE, "django.utils.text")],
    )
    for label, chosen in (("whole", files), ("tenth", tenth_of(package, files, python))):
        contents = {str(file.relative_to(package.parent)): file.read_bytes() for file in chosen}
        # With none, the files that only look like tests would block the ask.
        contents["tests/test_version.py"] = VERSION_TEST
        tokens, _ = ask(make_project(scratch / label, contents, in_git=False), ASK, replies)
        largest[label] = max(tokens)
        print(f"{label}: {len(chosen)} files, largest request {max(tokens):,} tokens of {tokens}")
        shutil.rmtree(scratch / label)
    print(f"apart: {max(largest.values()) / min(largest.values()):.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        small_ask(Path(folder))
        flat_context(Path(folder), Path(sys.argv[1]).resolve(), sys.argv[2])
