"""Imports the modules named in its arguments, and then forks to run each Python command that it is sent.

Its standard input is a Unix socket. A request is four file descriptors: a channel, and the command's standard
streams. The channel brings the command, folder and environment, and takes back the pid and the exit status.
"""

import gc
import importlib
import os
import runpy
import signal
import socket
import sys
from multiprocessing.connection import Connection

from pydantic import TypeAdapter


def fork_for_each_request():
    """Returns only in a child, with the descriptors of its request."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
    sys.exit()


def become_command(channel, *streams):
    """Returns only in a child. Its parent stays to report how it ends."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with Connection(channel) as test:
        arguments, folder, environment = test.recv()
        if pid := os.fork():
            try:
                test.send(pid)
                test.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            finally:
                os._exit(0)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, folder)
    return arguments


def run_as_python(first, *rest):
    if first == "-m":
        sys.argv = list(rest)
        runpy.run_module(rest[0], run_name="__main__")
    elif first == "-c":
        sys.argv = [first, *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    else:
        sys.argv = [first, *rest]
        runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        importlib.import_module(name)
    TypeAdapter(int)  # typer loads all this to parse a number
    gc.freeze()  # or a collection in a child would copy every page
    run_as_python(*become_command(*fork_for_each_request()))
