"""A quarter of the `yfcc14m` job, from deflated zips."""

import zipfile
from dataclasses import replace

from benchmarks import yfcc14m

BENCHMARK = replace(
    yfcc14m.BENCHMARK,
    make_inputs=lambda scale: yfcc14m.make_inputs(scale / 4, zipfile.ZIP_DEFLATED),
    script=yfcc14m.shard_writer,
    script_name="`ShardWriter`, 2 processes",
    variants={},
    peers={},
)
