"""`output.group_by`, and `shardwright query`."""

import contextlib
import csv
import json

import pytest
from typer.testing import CliRunner

import shardwright
from shardwright.cli.commands import app
from shardwright.storage.result.summary import summarise
from shardwright.util.errors import BuildError
from support.inputs import image, write_parquet
from support.planning import plan

LANGS = ["en", "de", "en", None, "en", "it's"]


@pytest.fixture
def texts(project):
    for n in range(2):
        columns = {"lang": LANGS, "n": range(6 * n, 6 * n + 6), "blob": [image(0)] * 6}
        write_parquet(project / f"{n}.parquet", columns)
    return project.configure(source={"format": "parquet", "files": "*.parquet"})


@pytest.mark.parametrize(
    ("kind", "numbers"),
    [
        ("webdataset", lambda data: [json.loads(sample["json"])["n"] for sample in data]),
        ("parquet", lambda data: list(data["n"])),
        ("huggingface", lambda data: list(data["n"])),
        ("lance", lambda data: data.to_table()["n"].to_pylist()),
    ],
)
def test_each_shard_holds_one_group_and_the_printed_line_loads_one(texts, kind, numbers):
    texts.configure(output={"format": kind, "group_by": "lang"}).build()
    result = shardwright.open_result(texts.result())
    assert list(result.groups().items()) == [("de", 2), ("en", 6), ("it's", 2), (None, 2)]
    assert result.shards(group=None) == result.shards()[-1:]
    with pytest.raises(BuildError, match="has no group 'eng'"):
        result.shards(group="eng")
    scope, summary = {}, summarise(texts.result(), texts.cache())
    exec(summary.partition("load one group: ")[2], scope)
    assert sorted(numbers(scope["data"])) == [1, 7]

    answer = query(texts, "SELECT count(DISTINCT lang) AS n FROM samples GROUP BY shard", "--json")
    assert sorted(row["n"] for row in json.loads(answer)) == [0, 1, 1, 1]
    assert "blob" not in query(texts, "SELECT * FROM samples")


def test_factor_and_remainders_work_within_a_group(texts):
    output = {"format": "webdataset", "group_by": "lang", "samples_per_shard": 2, "factor": 2}
    texts.configure(output=output).build()
    assert [shard["group"] for shard in texts.manifest()["splits"]["train"]["shards"]] == ["en"] * 2
    assert texts.counts() == {"read": 12, "written": 4, "held_back": 8}
    with pytest.raises(BuildError, match="6 samples in its largest group, too few"):
        texts.configure(output=output | {"factor": 4}).build()


def test_too_many_groups_are_refused():
    samples = [{"__key__": f"{n:06d}", "n": n} for n in range(10_001)]
    with pytest.raises(BuildError, match="'n' has more than 10,000 values"):
        plan({"a": samples}, {"group_by": "n"})


def query(project, *arguments, name="data", code=0):
    with contextlib.chdir(project.folder):
        done = CliRunner().invoke(app, ["query", name, *arguments])
    assert done.exit_code == code, (done.output, done.exception)
    return done.output


def test_query_prints_a_table_or_csv_or_json(texts):
    texts.configure(where="n != 3", output={"format": "parquet"}).build()
    sql = "SELECT lang, sum(n) AS total FROM samples WHERE split = 'train' GROUP BY 1 ORDER BY 1"
    assert query(texts, sql).split() == ["lang", "total", "de", "8", "en", "30", "it's", "16", "9"]
    assert list(csv.reader(query(texts, sql, "--csv").splitlines()))[3:] == [
        ["it's", "16"],
        ["", "9"],
    ]
    answer = query(texts, "SELECT key, outcome FROM dropped", "--json", name="results/data")
    assert json.loads(answer) == [{"key": "0.parquet/00000003", "outcome": "filtered"}]
    assert json.loads(query(texts, "FROM samples WHERE n < 0", "--json")) == []
    assert "\x1b" not in query(texts, "SELECT chr(27) || '[2J [red]x' AS a")
    assert "lnag" in query(texts, "SELECT lnag FROM samples", code=1)
    assert "Did you mean 'data'" in query(texts, "FROM samples", name="dta", code=1)


def test_query_spells_the_times_that_python_lacks(texts):
    texts.configure(output={"format": "parquet"}).build()
    times = ["infinity", "-infinity", "12000-01-01 00:00:00", "2020-01-02T03:04:05", None]
    listed = ", ".join(f"'{time}'" if time else "NULL" for time in times)
    answer = query(texts, f"SELECT unnest([{listed}])::TIMESTAMP AS t", "--json")
    assert [row["t"] for row in json.loads(answer)] == times
    sql = "SELECT ['infinity'::DATE] AS a, {'b': 'infinity'::TIMESTAMPTZ} AS c"
    assert json.loads(query(texts, sql, "--json")) == [{"a": ["infinity"], "c": {"b": "infinity"}}]


def test_query_loses_no_column(texts):
    texts.configure(output={"format": "parquet"}).build()
    header = "__key__,split,shard,lang,n"
    for sql in ["TABLE samples", "SELECT DISTINCT ON (shard) * FROM samples WHERE false"]:
        assert query(texts, sql, "--csv").splitlines()[0] == header
    sql = "SELECT a.n, b.n FROM samples a, samples b WHERE a.n = 0 AND b.n = 1"
    assert json.loads(query(texts, sql, "--json")) == [{"n": 0, "n:1": 1}]
    assert query(texts, "SHOW TABLES").split() == ["name", "dropped", "samples"]
