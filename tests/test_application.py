"""A small web application on a real PostgreSQL and a real Redis."""

import glob
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack

import pytest

from tests.support.environments import free_port
from tests.support.projects import call, make_project, stuart

POSTGRES = os.path.dirname(max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=""))
PASSWORD = "dummy-password-7f3a"
APPLICATION = {
    "requirements.txt": "pg8000\nredis\n",
    "shop.py": """import os
from urllib.parse import urlsplit

import pg8000.native
import redis


def database():
    url = urlsplit(os.environ["DATABASE_URL"])
    return pg8000.native.Connection("postgres", url.hostname, port=url.port, password=url.password)


def stock(item):
    return database().run("SELECT sum(count) FROM stock WHERE item = :item", item=item)[0][0]


def application(request, start_response):
    visits = redis.Redis(port=int(os.environ["REDIS_PORT"])).incr("visits")
    start_response("200 OK", [])
    return [f"{stock(request['PATH_INFO'][1:])} left, visit {visits}".encode()]
""",
    "test_shop.py": """import os
import threading
from urllib.request import urlopen
from wsgiref.simple_server import make_server

import redis

from shop import application, database


def test_the_page_counts_one_item():
    print(os.environ["DATABASE_URL"])
    redis.Redis(port=int(os.environ["REDIS_PORT"])).flushdb()
    database().run("DROP TABLE IF EXISTS stock; CREATE TABLE stock (item text, count int)")
    database().run("INSERT INTO stock VALUES ('tea', 2), ('tea', 3), ('jam', 7)")
    server = make_server("127.0.0.1", 0, application)
    threading.Thread(target=server.handle_request).start()
    assert urlopen(f"http://127.0.0.1:{server.server_port}/tea").read() == b"5 left, visit 1"
""",
}

pytestmark = pytest.mark.skipif(
    not (POSTGRES and shutil.which("redis-server")), reason="needs postgresql and redis-server"
)


@pytest.fixture
def root(tmp_path):
    return make_project(tmp_path / "shop", APPLICATION, in_place=True)


def servers(folder):
    """The commands for PostgreSQL and Redis, as the services setting takes them."""
    postgres, redis = free_port(), free_port()
    initdb = f"{POSTGRES}/initdb -N -U postgres -A scram-sha-256 --pwfile {folder}/word {folder}/db"
    start = f"exec {POSTGRES}/postgres -D {folder}/db -k '' -F -p {postgres}"
    return [
        {"command": f"echo {PASSWORD} > {folder}/word && {initdb} && {start}", "port": postgres},
        {"command": f"exec redis-server --bind 127.0.0.1 --save '' --port {redis}", "port": redis},
    ]


@pytest.fixture
def on_the_host():
    """The ports of servers that run outside the sandbox."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        os.chmod(folder, 0o777)
        user = "nobody" if os.geteuid() == 0 else None
        for server in (started := servers(folder)):
            options = {"cwd": folder, "user": user, "stdout": subprocess.DEVNULL}
            process = running.enter_context(
                subprocess.Popen(server["command"], shell=True, **options)
            )
            running.callback(process.terminate)
            while not listens(server["port"]):
                assert process.poll() is None
                time.sleep(0.05)
        yield [server["port"] for server in started]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def break_the_query(root):
    call(root, "patch", name="shop:stock", old="item = :item", new="item <> :item")
    ran = stuart(root, "commit", "-m", "Break", "--verbose")
    assert ran.code == 1
    assert "7 left" in ran.out + ran.err
    return ran


def test_as_services(isolation, root):
    postgres, redis = services = servers("$TMPDIR")
    url = f"postgresql://postgres:{PASSWORD}@localhost:{postgres['port']}"
    stuart(root, "config", "--project", "services", json.dumps(services))
    stuart(root, "config", "--project", "env", json.dumps({"DATABASE_URL": url}))
    stuart(root, "config", "--project", "env.REDIS_PORT", redis["port"])
    assert stuart(root, "test", "--all", "--json").json["passed"] == 1
    if isolation == "bubblewrap":
        break_the_query(root)
    assert not listens(postgres["port"])


def test_through_ports_and_pass_env(root, on_the_host, monkeypatch):
    postgres, redis = on_the_host
    monkeypatch.setenv("DATABASE_URL", f"postgresql://postgres:{PASSWORD}@localhost:{postgres}")
    with (root / "stuart.toml").open("a") as clones_own:
        clones_own.write(f'pass_env = ["DATABASE_URL"]\nports = {on_the_host}\n')
    stuart(root, "config", "--project", "env.REDIS_PORT", redis)
    assert "stuart config --local pass_env" in stuart(root, "test", "--all").err
    stuart(root, "config", "--local", "pass_env", "DATABASE_URL")
    assert f"stuart config --local ports '[{redis}]'" in stuart(root, "test", "--all").err
    stuart(root, "config", "--local", "ports", f"{postgres},{redis}")
    assert stuart(root, "test", "--all", "--json").json["passed"] == 1
    ran = break_the_query(root)
    assert "[$DATABASE_URL]" in ran.out + ran.err
    assert PASSWORD not in ran.out + ran.err
    assert not any(
        PASSWORD.encode() in path.read_bytes() for path in root.rglob("*.*") if path.is_file()
    )
