"""Runs benchmarks and prints one table: python -m benchmarks [--scale 0.1] [name ...]"""

import argparse
import importlib
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.harness import OURS, Benchmark, Measure, call, check_out, snakemake

JOBS = [
    "sdxl", "yfcc14m", "deflated", "jsonl", "csv", "photos", "speech", "penguins", "normalization",
    "tiny", "diffusiondb",
]  # fmt: skip


def contenders(
    name: str, benchmark: Benchmark, folder: Path, arguments: argparse.Namespace
) -> dict[str, Callable[[], Measure]]:
    def function(expression: str, python: str | Path = sys.executable) -> Measure:
        measured, own_seconds = call(name, f"BENCHMARK.{expression}()", folder, python)
        return replace(measured, seconds=own_seconds or measured.seconds)

    found: dict[str, Callable[[], Measure]] = {}
    if not arguments.ours_only:
        if benchmark.limit:
            found["limit"] = partial(function, "limit")
        found[benchmark.script_name] = partial(function, "script")
        for peer in benchmark.peers if arguments.peers else ():
            python = arguments.peers.absolute() / "bin/python"
            found[peer] = partial(function, f"peers[{peer!r}]", python)
    for commit, root in arguments.checkouts.items():
        found[f"Shardwright at {commit}"] = partial(snakemake, folder, benchmark.dataset, root=root)
    found[OURS] = partial(snakemake, folder, benchmark.dataset)
    for variant, settings in benchmark.variants.items():
        found[f"{OURS}, {variant}"] = partial(snakemake, folder, benchmark.dataset | settings)
    skipped = {who for who in found if any(word in who for word in arguments.skip)}
    skipped -= {benchmark.script_name, OURS}
    return {who: contend for who, contend in found.items() if who not in skipped}


def run(name: str, folder: Path, arguments: argparse.Namespace) -> None:
    benchmark = importlib.import_module(f"benchmarks.{name}").BENCHMARK
    made, amount = call(name, f"BENCHMARK.make_inputs({arguments.scale})", folder)
    for note in re.findall("^NOTE (.*)", made.output, re.MULTILINE):
        print(f"{name}: {note}", file=sys.stderr)
    assert amount is not None
    everyone = contenders(name, benchmark, folder, arguments)
    runs: dict[str, list[Measure]] = {who: [] for who in everyone}
    for _ in range(arguments.runs):  # in turns, so that a slow spell falls on all alike
        for who, contend in everyone.items():
            runs[who].append(contend())
            for written in ("out", "work", "results", ".snakemake"):
                shutil.rmtree(folder / written, ignore_errors=True)
    seconds = {who: median(one.seconds for one in runs[who]) for who in runs}
    baseline = seconds.get(benchmark.script_name)
    for who, measured in runs.items():
        rate = f"{amount / seconds[who]:,.{int(amount < 100 * seconds[who])}f} {benchmark.unit}/s"
        ratio = f"{baseline / seconds[who]:.2f}" if baseline else "-"
        cpu = median(one.cpu_seconds for one in measured)
        peak = median(one.peak_bytes for one in measured) / 1e9
        cells = name, who, f"{seconds[who]:.1f}", f"{cpu:.1f}", rate, ratio, f"{peak:.2f}"
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=JOBS, help=f"default: {' '.join(JOBS)}")
    parser.add_argument("--scale", type=float, default=1, help="1 is the size in the docs")
    parser.add_argument("--runs", type=int, default=3, help="each figure is their median")
    parser.add_argument("--scratch", type=Path, help="where to write; needs 30 GB at scale 1")
    parser.add_argument("--peers", type=Path, help="a virtual environment with the other tools")
    parser.add_argument("--ours-only", action="store_true", help="skip the other contenders")
    parser.add_argument("--skip", nargs="+", default=[], help="words in contenders' names")
    parser.add_argument("--against", action="append", default=[], help="a commit to race too")
    arguments = parser.parse_args()
    print("| job | who | seconds | CPU seconds | rate | times the script | peak GB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as code:
        arguments.checkouts = {
            commit: check_out(commit, Path(code, str(number)))
            for number, commit in enumerate(arguments.against)
        }
        for name in arguments.names:
            with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
                run(name, Path(folder), arguments)


if __name__ == "__main__":
    main()
