"""Runs one job of any rule. See `--help` to rerun one by hand.

A local build has a fork server, which has done the imports already: see `workflow/fork_server.py`.
So this script imports next to nothing, unless it must do the job itself.
"""

import marshal
import os
import signal
import socket
import sys


def hand_over(address: str) -> socket.socket | None:
    """Give the job to the server. Returns the connection, or None if no server took it."""
    server = socket.socket(socket.AF_UNIX)
    try:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(marshal.dumps((sys.argv, dict(os.environ), os.getcwd())))
        return server if server.recv(1) else None
    except OSError:
        return None


def end_as_the_job_does(server: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    status = int(server.recv(16) or 1)
    if status < 0:  # a signal, as from the out-of-memory killer
        os.kill(os.getpid(), -status)
    sys.exit(status)


if __name__ == "__main__":
    address = os.environ.pop("SHARDWRIGHT_SERVER", None)
    server = hand_over(address) if address else None
    if server:
        end_as_the_job_does(server)
    else:
        from shardwright.workflow.job import main

        main()
