"""Why NATS cannot be used, as told to whoever has to mend it."""

import os
import signal
import socket
import socketserver
import struct
import threading
from contextlib import closing, contextmanager

import pytest
import trustme

from gateway.cluster.jetstream.connection import Unreachable
from gateway.cluster.jetstream.streams import JetStream
from gateway.errors import BadRequest
from tests.cluster.rig import Cluster
from tests.support.programs import require


@contextmanager
def refusing_once_and_then(ending):
    """NATS closes as it refuses, so the client often gets only the end, and not the words."""
    refusals = [b"-ERR 'Authorization Violation'\r\n"]

    class Refuser(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b'INFO {"auth_required": true}\r\n')
            self.rfile.readline(), self.rfile.readline()  # CONNECT and PING
            if refusals:
                self.wfile.write(refusals.pop())
            elif ending == "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.connection.close()

    with socketserver.TCPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"nats://gateway:wrong@127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("ending", ["reset", "close"])
def test_a_refused_password_is_not_forgotten_at_the_next_attempt(ending):
    with (
        refusing_once_and_then(ending) as url,
        closing(JetStream(url)) as nats,
        pytest.raises(BadRequest, match="NATS refuses the user name"),
    ):
        nats.wait_until_connected()


def test_a_link_that_is_lost_with_a_request_under_way_is_named(one_server):
    (server,) = one_server.servers
    with closing(JetStream(one_server.url)) as nats:
        nats.wait_until_connected()
        server.process.send_signal(signal.SIGSTOP)
        os.waitpid(server.process.pid, os.WUNTRACED)  # until all its threads have stopped, it may answer
        threading.Timer(0.1, server.kill).start()
        with pytest.raises(Unreachable, match="NATS is unreachable"):
            nats.append("a", b"")


def test_a_certificate_that_is_not_trusted_is_named(tmp_path):
    pem = tmp_path / "nats.pem"
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    tls = ["--tls", "--tlscert", str(pem), "--tlskey", str(pem)]
    with (
        Cluster(require("nats-server"), tmp_path, servers=1, nats_arguments=tls) as cluster,
        closing(JetStream(cluster.url.replace("nats:", "tls:"))) as nats,
        pytest.raises(Unreachable, match="certificate is not trusted"),
    ):
        nats.wait_until_connected()
