"""Ports for programs that must be told one before they start."""

import socket


def reserved_port(port=0):
    """For the next minute the system gives it to nobody who asks for any port, such as a gateway.

    It is left in TIME_WAIT, where a server can still bind it by its number.
    """
    with (
        socket.create_server(("127.0.0.1", port)) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        listener.accept()[0].close()
        return listener.getsockname()[1]
