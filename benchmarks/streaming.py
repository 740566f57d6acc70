"""5 GB on a web server, streamed and filtered to 100 MB: python -m benchmarks.streaming [SCALE]"""

import functools
import http.server
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import call, snakemake

FILES, ROWS, WIDTH, ONE_IN = 20, 25_000, 10_000, 50


def write_inputs(scale: float) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    Path("served").mkdir()
    rows = int(ROWS * scale)
    for number in range(FILES):
        data = pa.py_buffer(np.random.default_rng(number).bytes(rows * WIDTH))
        cells = pa.Array.from_buffers(pa.binary(WIDTH), rows, [None, data]).cast(pa.binary())
        table = pa.table({"grade": np.arange(rows) % ONE_IN, "cell": cells})
        pq.write_table(table, f"served/{number}.parquet", row_group_size=5000)


class Handler(http.server.SimpleHTTPRequestHandler):
    """Python's file server, with range requests. It notes the length of each."""

    protocol_version = "HTTP/1.1"
    lengths: list[int] = []  # noqa: RUF012

    def log_message(self, *arguments: Any) -> None:
        pass

    def do_GET(self) -> None:
        path = self.translate_path(self.path)
        if os.path.isdir(path):
            super().do_GET()
            return
        start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.lengths.append(last + 1 - start)
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{last}/{os.path.getsize(path)}")
        self.send_header("Content-Length", str(last + 1 - start))
        self.end_headers()
        with open(path, "rb") as file:
            self.connection.sendfile(file, start, last + 1 - start)


def megabytes(folder: Path) -> int:
    found = subprocess.run(["du", "-sk", folder], capture_output=True, text=True).stdout
    return int(found.split()[0]) * 1024 // 10**6 if found else 0


def main(folder: Path, scale: float) -> None:
    call("streaming", f"write_inputs({scale})", folder)
    handler = functools.partial(Handler, directory=str(folder / "served"))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    files = f"http://127.0.0.1:{server.server_port}/*.parquet"
    dataset = {
        "source": {"format": "parquet", "files": files, "stream": True},
        "steps": [{"filter": {"column": "grade", "op": "==", "value": 0}}],
        "output": {"format": "parquet"},
    }
    print(f"{megabytes(folder / 'served'):,} MB of inputs\n")
    print(
        "| build | seconds | CPU seconds | ranges | fetched MB | peak `work_dir` MB | result MB |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for what in ("first", "next"):
        Handler.lengths.clear()
        with ThreadPoolExecutor(1) as pool:
            build, most = pool.submit(snakemake, folder, dataset), 0
            while wait([build], 0.1).not_done:
                most = max(most, megabytes(folder / "work"))
        run, lengths = build.result(), Handler.lengths
        print(
            f"| {what} | {run.seconds:.1f} | {run.cpu_seconds:.1f} | {len(lengths):,} | "
            f"{sum(lengths) / 1e6:,.0f} | {most:,} | {megabytes(folder / 'results'):,} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 1)
