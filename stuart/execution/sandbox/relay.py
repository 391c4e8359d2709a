"""Carries connections from listeners in the sandbox to the same ports of the host's loopback."""

import selectors
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
# Each takes two of Stuart's own descriptors, of which there are often only 1,024.
_MAX_CONNECTIONS = 400
_CONNECT_SECONDS = 10


def answers(port: int) -> bool:
    """Whether a server listens on a port of the host's loopback."""
    with suppress(OSError), socket.create_connection(("localhost", port), _CONNECT_SECONDS):
        return True
    return False


class Relay:
    def __init__(self, listeners: Sequence[socket.socket]):
        self._closing, self._closer = socket.socketpair()
        self._connections: dict[socket.socket, socket.socket | None] = {}
        self._acceptor = _in_thread(self._accept, listeners)

    def close(self) -> None:
        self._closer.close()
        self._acceptor.join()
        self._closing.close()
        for pair in list(self._connections.items()):
            for end in filter(None, pair):
                _shut(end, socket.SHUT_RDWR)

    def _accept(self, listeners: Sequence[socket.socket]) -> None:
        with selectors.DefaultSelector() as selector:
            for waiting in (self._closing, *listeners):
                waiting.setblocking(False)
                selector.register(waiting, selectors.EVENT_READ, waiting)
            while self._closing not in (ready := [key.data for key, _ in selector.select()]):
                for listener in ready:
                    with suppress(OSError):
                        inner = listener.accept()[0]
                        if len(self._connections) < _MAX_CONNECTIONS:
                            self._connections[inner] = None
                            _in_thread(self._carry, inner, listener.getsockname()[1])
                        else:
                            _reset(inner)

    def _carry(self, inner: socket.socket, port: int) -> None:
        if outer := _connect(port, inner.family):
            self._connections[inner] = outer
            with inner, outer:
                replies = _in_thread(_copy, outer, inner)
                _copy(inner, outer)
                replies.join()
        else:
            _reset(inner)
        del self._connections[inner]


def _connect(port: int, preferred: socket.AddressFamily) -> socket.socket | None:
    """Either loopback will do: inside, `localhost` cannot fall back from one to the other."""
    for family in sorted(LOOPBACKS, key=lambda family: family != preferred):
        with suppress(OSError):
            outer = socket.create_connection((LOOPBACKS[family], port), _CONNECT_SECONDS)
            outer.settimeout(None)
            return outer
    return None


def _copy(source: socket.socket, target: socket.socket) -> None:
    try:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
    except OSError:
        # Either end may still have unread data for the other direction.
        _shut(source, socket.SHUT_RD)
    _shut(target, socket.SHUT_WR)


def _shut(end: socket.socket, how: int) -> None:
    with suppress(OSError):
        end.shutdown(how)


def _reset(end: socket.socket) -> None:
    with end:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def _in_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="stuart-relay", daemon=True)
    thread.start()
    return thread
