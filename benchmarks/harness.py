"""Times whole processes. A benchmark is a module with a `BENCHMARK`, listed in `__main__.py`."""

import compileall
import hashlib
import io
import mmap
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[1]
CORES = 2
OURS = "**Shardwright**"
BLOCK, SECTOR = 4 << 20, 4096


def one_pass() -> None:
    """The limit: one read, one SHA-256 and one direct write of the inputs, on all cores."""
    paths = [path for path in Path("raw").rglob("*") if path.is_file()]
    blocks = [(path, start) for path in paths for start in range(0, path.stat().st_size, BLOCK)]
    Path("out").mkdir()

    def copy(share: int) -> None:
        memory = mmap.mmap(-1, BLOCK, mmap.MAP_PRIVATE)
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)  # a disk takes those faster
        buffer, checksum = memoryview(memory), hashlib.sha256()
        target = os.open(f"out/{share}", os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
        for path, start in blocks[share :: 2 * CORES]:
            with path.open("rb", buffering=0) as file:
                size = os.preadv(file.fileno(), [buffer], start)
            checksum.update(buffer[:size])
            os.write(target, buffer[: size + -size % SECTOR])
        os.fsync(target)

    with ThreadPoolExecutor(2 * CORES) as pool:  # some hash while others wait for the disk
        list(pool.map(copy, range(2 * CORES)))


@dataclass(frozen=True)
class Benchmark:
    """Each function runs in a process of its own, in the benchmark's folder."""

    unit: str
    make_inputs: Callable[[float], float]
    """Writes `raw/` at a scale, where 1 is the stated size. Returns the amount, in `unit`."""
    dataset: dict[str, Any]
    """Shardwright's config for the job."""
    script: Callable[[], None]
    """The plain script, which writes to `out/`."""
    script_name: str = "plain script"
    limit: Callable[[], float | None] | None = one_pass
    """What no tool could beat. It may return its own seconds."""
    variants: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Settings to add to `dataset`, for further builds."""
    peers: dict[str, Callable[[], None]] = field(default_factory=dict)
    """Other tools, which run in the environment given by `--peers` and write to `out/`."""


@dataclass(frozen=True)
class Measure:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """The resident memory of the largest process."""
    output: str


def measure(command: Sequence[str | Path], folder: Path, *first: Path) -> Measure:
    """The libraries in `first` go before those of this environment."""
    libraries = os.pathsep.join(map(str, [ROOT, *first, ROOT / "src"]))
    os.sync()  # so that nobody pays for the writes of whoever ran before
    if (folder / "raw").exists():  # and everybody finds the inputs in the page cache
        subprocess.run(
            "find raw -type f -exec cat {} + >/dev/null", shell=True, cwd=folder, check=True
        )
    log = folder / "benchmark.log"
    with log.open("wb") as file:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdout=file,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONPATH": libraries, "PYTHONDONTWRITEBYTECODE": ""},
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed:\n{log.read_text()[-4000:]}")
    cpu = usage.ru_utime + usage.ru_stime
    return Measure(seconds, cpu, usage.ru_maxrss * 1024, log.read_text())


def snakemake(
    folder: Path, dataset: dict[str, Any], *flags: str, first: Path | None = None, root: Path = ROOT
) -> Measure:
    """Build with the workflow of the checkout `root`."""
    config = yaml.safe_dump({"datasets": {"bench": dataset}}, sort_keys=False)
    (folder / "config.yaml").write_text(config)
    program = Path(sys.executable).with_name("snakemake")
    command = [program, "-s", root / "Snakefile", "--cores", str(CORES), *flags]
    return measure(command, folder, *filter(None, [first]), root / "src")


def check_out(commit: str, folder: Path) -> Path:
    """Unpack a commit of this repository, and compile it, as an installed package is."""
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    compileall.compile_dir(folder / "src", quiet=1)
    return folder


def call(
    module: str, expression: str, folder: Path, python: str | Path = sys.executable
) -> tuple[Measure, float | None]:
    """Evaluate an expression on a module's names in a new process, and give its value too."""
    code = f"from benchmarks.{module} import *; print('\\nRESULT', {expression})"
    measured = measure([python, "-c", code], folder)
    value = measured.output.rpartition("\nRESULT")[2].split()[0]
    return measured, None if value == "None" else float(value)
