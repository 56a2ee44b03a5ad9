"""The load driver's own promises: a suite that counts no failure proves nothing unless the driver can count one."""

import contextlib
import socket
import socketserver
import struct
import threading

import h2.config
import h2.connection
import h2.events
import pytest
from hyperframe.frame import GoAwayFrame

from gatewright.sandbox.ports import free_port
from tests.load import Backend, Load, Stream, Target
from tests.rig import wait_for


@contextlib.contextmanager
def serving(handle):
    """Yields the target, and the sockets that were accepted."""
    accepted = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            accepted.append(self.request)
            with contextlib.suppress(OSError):
                handle(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield Target("127.0.0.1", "example.com", server.server_address[1], server.server_address[1]), accepted
        server.shutdown()


def drive(target, stream, count=5, **options):
    with Load(target, [stream], at_least=count, **options) as load:
        pass
    return load


def answering(answer):
    def handle(connection):
        connection.recv(4096)
        connection.sendall(answer)

    return handle


def resetting(connection):
    connection.recv(4096)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def silent(connection):
    while connection.recv(4096):
        pass


FAULTS = {
    "status 503": answering(b"HTTP/1.1 503 No\r\ncontent-length: 0\r\n\r\n"),
    "wrong body": answering(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nno"),
    "closed": answering(b"HTTP/1.1 200 OK\r\ncontent-length: 20\r\n\r\ncut"),
    "reset": resetting,
    "timeout": silent,
}


@pytest.mark.parametrize("kind", FAULTS)
def test_each_failure_is_counted_by_its_kind_and_never_tried_again(kind):
    with serving(FAULTS[kind]) as (target, accepted):
        load = drive(target, Stream("new", 50, "new"), patience=1 if kind == "timeout" else 60)
        wait_for(lambda: len(accepted) == load.total)
    assert load.failures == {("new", kind): load.total} and load.total >= 5


def test_a_closed_port_and_a_broken_handshake_are_counted():
    closed = Target("127.0.0.1", "example.com", free_port())
    for connection in ("new", "kept", "http2"):
        assert set(drive(closed, Stream("any", 50, connection)).failures) == {("any", "refused")}
    with serving(answering(b"this is not TLS")) as (target, _):
        assert set(drive(target, Stream("tls", 50, "new", tls=True)).failures) == {("tls", "tls")}


def test_a_request_that_a_kept_connection_drops_is_lost():
    def one_answer(connection):
        token = connection.recv(4096).split()[1][1:].partition(b"?")[0]
        connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(token), token))
        connection.recv(4096)

    with serving(one_answer) as (target, _), Load(target, [Stream("kept", 20, "kept")], at_least=0) as load:
        wait_for(lambda: load.failed >= 2)
    assert load.failures == {("kept", "closed"): load.total - load.connections["kept"]}


def over_http2(on_request):
    def handle(connection):
        state = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        state.initiate_connection()
        while data := connection.recv(4096):
            for event in state.receive_data(data):
                connection.sendall(state.data_to_send())
                if isinstance(event, h2.events.RequestReceived):
                    on_request(connection, state, event)
            connection.sendall(state.data_to_send())

    return handle


def test_http2_finishes_its_streams_after_a_goaway_and_counts_those_that_are_ended():
    def goodbye(connection, state, request):
        connection.sendall(GoAwayFrame(last_stream_id=2**31 - 1).serialize())
        state.send_headers(request.stream_id, [(":status", "200")])
        state.send_data(request.stream_id, dict(request.headers)[b":path"][1:].partition(b"?")[0], end_stream=True)

    with serving(over_http2(goodbye)) as (target, accepted):
        with Load(target, [Stream("h2", 20, "http2")], at_least=0) as load:
            wait_for(lambda: len(accepted) >= 3)
        assert load.failed == 0, load

    for kind, ending in {
        "stream reset": lambda _, state, request: state.reset_stream(request.stream_id),
        "stream refused": lambda connection, *_: connection.sendall(GoAwayFrame(last_stream_id=0).serialize()),
        "closed": lambda connection, *_: connection.shutdown(socket.SHUT_WR),
    }.items():
        with serving(over_http2(ending)) as (target, _):
            load = drive(target, Stream("h2", 20, "http2"))
        assert load.failures == {("h2", kind): load.total}


def test_slow_requests_are_waited_for_and_a_healthy_server_loses_none():
    streams = [Stream("new", 50, "new"), Stream("kept", 50, "kept"), Stream("slow", 10, "new", seconds=1)]
    with Backend("127.0.0.1") as backend:
        with Load(Target("127.0.0.1", "example.com", backend.port), streams, at_least=100) as load:
            wait_for(lambda: backend.waiting)
        assert (load.failed, backend.waiting) == (0, 0) and load.total >= 100
    assert load.connections["kept"] < load.sent["kept"] and load.connections["new"] == load.sent["new"]


def test_it_stops_by_itself_and_says_so():
    closed = Target("127.0.0.1", "example.com", free_port())
    with pytest.raises(AssertionError, match="reached its limit before the test was done: 7 of 7 requests failed"):
        drive(closed, Stream("new", 200, "new"), count=100, max_requests=7)
    with pytest.raises(AssertionError, match="reached its limit"):
        drive(closed, Stream("new", 20, "new"), count=10_000, max_seconds=0.2)
    with pytest.raises(AssertionError, match="own hosts"):
        Load(Target("100.64.0.1", "example.com"))
