"""What a build costs at any size: 20 short rows, beside a Snakefile of one rule."""

import os
import sys
from pathlib import Path

from benchmarks.harness import CORES, Benchmark

ROWS = 20


def make_inputs(scale: float) -> float:
    import pyarrow as pa
    import pyarrow.parquet as pq

    Path("raw").mkdir()
    pq.write_table(pa.table({"text": [f"row {row}" for row in range(ROWS)]}), "raw/rows.parquet")
    Path("one.smk").write_text('rule one:\n    output: "out/one"\n    shell: "touch {output}"\n')
    return ROWS


def script() -> None:
    print("\nRESULT None", flush=True)
    program = Path(sys.executable).with_name("snakemake")
    os.execv(program, [program, "-s", "one.smk", "--cores", str(CORES)])


BENCHMARK = Benchmark(
    unit="rows",
    make_inputs=make_inputs,
    dataset={"source": {"format": "parquet", "files": "raw/*"}, "output": {"format": "webdataset"}},
    script=script,
    script_name="a Snakefile of one rule",
    limit=None,
)
