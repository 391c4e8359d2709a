import socket
import threading

import pytest

from stuart.errors import StuartError
from tests.support.environments import free_port, printed_by, processes_with
from tests.support.trees import tree_of

TREE = tree_of({"page.txt": "served"})


def serving(port):
    return {"command": f"python -m http.server --bind 127.0.0.1 {port}", "port": port}


def test_an_allowed_port_carries_data_and_no_other_is_reached(isolation, executor_with):
    def echo():
        with allowed.accept()[0] as peer:
            while data := peer.recv(1 << 16):
                peer.sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as allowed, socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        other.listen()
        threading.Thread(target=echo, daemon=True).start()
        code = f"""
import socket
with socket.create_connection(("localhost", {allowed.getsockname()[1]})) as peer:
    peer.sendall(b"x" * 100_000)
    peer.shutdown(socket.SHUT_WR)
    print(len(peer.makefile("rb").read()), socket.socket().connect_ex({other.getsockname()}) == 0)
"""
        executor = executor_with(ports=[allowed.getsockname()[1]])
        assert printed_by(executor, TREE, code) == "100000 False"


def test_a_service_is_awaited_and_ends_with_the_command(isolation, executor_with):
    port = free_port()
    code = (
        f"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{port}/page.txt').read())"
    )
    executor = executor_with(services=[serving(port)])
    assert [printed_by(executor, TREE, code) for _ in range(2)] == ["b'served'"] * 2
    assert not processes_with(f"127.0.0.1\0{port}")


def test_a_service_is_confined_like_the_tests(isolation, executor_with, tmp_path):
    service = serving(free_port())
    service["command"] = f"touch {tmp_path}/escaped; {service['command']}"
    assert executor_with(services=[service]).run(TREE, ["true"]).exit_code == 0
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo no such data; exit 3", "(?s)exit code 3.*no such data"),
        ("sleep 60", "did not listen"),
    ],
)
def test_a_service_that_does_not_start_is_named(isolation, executor_with, command, cause):
    executor = executor_with(services=[{"command": command, "port": free_port()}], test_timeout=0.5)
    with pytest.raises(StuartError, match=cause):
        executor.run(TREE, ["true"])


def test_another_server_is_never_taken_for_a_service(executor_with):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        executor = executor_with(services=[serving(theirs.getsockname()[1])], sandbox="off")
        with pytest.raises(StuartError, match="in use on this machine"):
            executor.run(TREE, ["true"])
