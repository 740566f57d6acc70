"""A project with one `python` step, given by the body of its function."""

import json
import textwrap

import pyarrow as pa

from support.inputs import write, write_parquet


def configure(project, body, head="", before=(), members=None, rows=4, **step):
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    code = f"from shardwright import Drop; {head}\ndef clean(sample, **arguments):\n{body}\n"
    write(project / "my_steps.py", code)
    if not (project / "raw").exists():
        table = {"n": pa.array(range(rows), pa.int16()), "text": [f"t{n}" for n in range(rows)]}
        write_parquet(project / "raw/a.parquet", table)
    return project.configure(
        source={"format": "parquet", "files": "raw/*.parquet"},
        steps=[*before, {"python": {"function": "my_steps.py:clean", **step}}],
        output={"format": "webdataset", "members": members or {"json": "*"}},
        max_rejected=1,
    )


def stored(project):
    return [json.loads(sample["json"]) for sample in project.samples()]
