"""A process that imports what jobs need once, and forks for each job of a local build.

Imports take longer than a small job does. `scripts/job.py` is the client: it sends its arguments,
environment, folder and standard streams, and gets back the job's exit status.

    driver > server > a minder for each client > the job
"""

import atexit
import gc
import importlib
import marshal
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from shardwright.config.top import Config
from shardwright.storage.build import Build
from shardwright.workflow import job

VARIABLE = "SHARDWRIGHT_SERVER"
STAGES = "shardwright.workflow.stages"


def start(parent: Path, build: Path) -> str | None:
    """Start a server that ends with this process. Returns its address, if it can have one.

    Clients may connect at once. `parent` should be relative, as an address is about 100 bytes.
    """
    folder = parent / Path(tempfile.mkdtemp(prefix="server-", dir=parent)).name  # ours alone
    address = str(folder / "socket")
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address)
        except OSError:  # a file system without sockets
            folder.rmdir()
            return None
        listener.listen(socket.SOMAXCONN)
        # With `-m`, each worker process of a job would import this module again.
        program = f"from {__name__} import main; main()"
        command = [sys.executable, "-P", "-c", program, str(listener.fileno()), str(build)]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
    atexit.register(server.communicate)  # closes its stdin, as our death would
    return address


def _preload(build: Build) -> Iterator[bool]:
    """Import what the build's jobs will, and pause before each part that only later ones need.

    What fails here fails again in a job, which reports it. Steps and plugins are left to the job:
    a library's threads would not survive the fork.
    """
    job.prepare_imports(threads=1)
    with suppress(Exception):
        importlib.import_module(f"{STAGES}.scan")
        importlib.import_module(f"{STAGES}.convert")
        importlib.import_module("numpy.ma")  # Arrow does, for the first array it gets from NumPy
        job.spare_pandas()
        for component in (build.dataset.source, build.dataset.output):
            if component.fork_safe and not component.plugin:
                component.implementation()
        if build.dataset.source.tables:  # `scan` joins them
            importlib.import_module("duckdb")
        for stage in ("drop_to_factor", "merge_remainders", "write_indexes"):
            yield True
            importlib.import_module(f"{STAGES}.{stage}")
        yield True
        importlib.import_module("duckdb")
        yield True
        importlib.import_module("shardwright.report.page").template()


def _serve(listener: socket.socket, preloading: Iterator[bool]) -> socket.socket:
    """Fork for each client until the driver is gone. Only the forks return, with their client.

    While no client waits, the preloading goes on.
    """
    is_preloading = next(preloading, False)
    while True:
        ready = select.select([listener, sys.stdin], [], [], 0 if is_preloading else None)[0]
        if sys.stdin in ready:
            break
        if not ready:
            is_preloading = next(preloading, False)
            continue
        client, _ = listener.accept()
        gc.freeze()
        if os.fork() == 0:
            listener.close()
            return client
        client.close()
        _reap(os.WNOHANG)
    shutil.rmtree(os.path.dirname(listener.getsockname()), ignore_errors=True)
    listener.close()
    _reap(0)
    os._exit(0)


def _reap(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _fork_job(client: socket.socket) -> None:
    """Fork once more. The fork returns, standing in the client's place; this process minds it."""
    try:
        _, streams, _, _ = socket.recv_fds(client, 1, 3)
        with client.makefile("rb") as request:
            sys.argv, environment, folder = marshal.load(request)
        client.sendall(b".")
    except (OSError, EOFError):  # the client died
        os._exit(1)
    if pid := os.fork():
        _mind(pid, client)
    client.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # Snakemake may give each job its own
    if "numpy.random" in sys.modules:  # or all jobs would draw the same numbers
        sys.modules["numpy.random"].seed()


def _mind(pid: int, client: socket.socket) -> None:
    """Tell the client how the job ended, or kill the job if the client dies first."""

    def kill_without_client() -> None:
        with suppress(OSError):
            client.recv(1)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    threading.Thread(target=kill_without_client, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        client.sendall(b"%d" % status)
    os._exit(0)


def _skip_teardown(allowed: threading.Event) -> None:
    """End without freeing each object, which takes 0.05 s, and with torch over a second."""
    if allowed.is_set():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def _has_foreign_code(config: Config) -> bool:
    """A user's step or a plugin may leave a file open, which only the teardown flushes."""
    components = (one for dataset in config.datasets.values() for one in dataset.components)
    return any(one.runs_user_code or one.plugin for one in components)


def main() -> None:
    may_skip = threading.Event()
    atexit.register(_skip_teardown, may_skip)  # before the libraries do, so that it runs after them
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for driver and jobs
    _fork_job(_serve(socket.socket(fileno=int(sys.argv[1])), _preload(Build(Path(sys.argv[2])))))
    signal.signal(signal.SIGINT, on_interrupt)
    if not _has_foreign_code(job.main().build.config):
        may_skip.set()
