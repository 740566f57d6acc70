"""Tables that go by a column: several at once, and on any source."""

import json
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.core.database import Database
from shardwright.index.join.match import Values, match_rows
from shardwright.util.errors import BuildError
from support.clip import tiny_clip
from support.inputs import image, write, write_parquet, write_zip
from support.tables import read_table


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def clips(project):
    write(
        project / "raw/a.jsonl",
        lines({"uid": 1, "text": "x"}) + "{\n" + lines({"uid": 2, "text": "y"}),
    )
    write(project / "raw/b.jsonl", lines({"uid": 3, "text": "z"}, {"text": "no id"}))
    scores = {"uid": [3, 2, 1, 9], "score": [0.3, 0.2, 0.1, 0.9], "speaker": list("abab")}
    write_parquet(project / "scores.parquet", scores)
    write(project / "speakers.csv", "id;text\na;of a\nb;of b\na;again\n")
    tables = [
        {"files": "scores.parquet", "key": "uid"},
        {"files": "speakers.csv", "key": "id", "match": "speaker"},
    ]
    source = {"format": "jsonl", "files": "raw/*.jsonl", "table": tables}
    return project.configure(source=source, output={"format": "parquet"}, max_rejected=0.5)


def test_several_tables_join_rows_and_an_edit_converts_only_its_input(clips):
    clips.build()
    assert clips.rows() == [
        {"uid": 1, "text": "x", "score": 0.1, "speaker": "a", "table_text": "of a"},
        {"uid": 2, "text": "y", "score": 0.2, "speaker": "b", "table_text": "of b"},
        {"uid": 3, "text": "z", "score": 0.3, "speaker": "a", "table_text": "of a"},
    ]
    assert clips.dropped()[1]["reason"].startswith("no table[0] row: nothing in the column 'uid'")
    unused, repeated = clips.manifest()["warnings"]
    assert unused == "source.table[0]: 1 table row has no sample."
    assert repeated.startswith("source.table[1]: 1 table row repeats a key. The first")
    write(clips / "speakers.csv", "id;text\na;of a\nb;new\n")
    assert clips.configure(where="score > 0.15").build().made["parts"] == 2
    write(clips / "speakers.csv", "id;text\na;of a\nb;newer\n")
    assert clips.build().made["parts"] == 1
    assert [row["table_text"] for row in clips.rows()] == ["newer", "of a"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"match": "speakr"}, r"source.table\[1\].match: .* Did you mean 'speaker'"),
        ({"match": "text"}, r"A key is 'a', and a sample's 'text' is 'x'"),
        ({"strip": "a/"}, r"source.table\[1\]: `strip` and `per_folder` work on members"),
        ({"key": "idd"}, r"source.table\[1\].key: speakers.csv has no column 'idd'"),
        ({"kye": "a"}, r"source.table\[1\].kye: unknown key"),
    ],
)
def test_mistakes_name_their_table(clips, change, message):
    clips.config["datasets"]["data"]["source"]["table"][1].update(change)
    with pytest.raises(BuildError, match=message):
        clips.build()


def test_a_dataset_takes_a_table_by_its_keys_and_every_type_arrives_as_it_is(project):
    write_parquet(project / "a.parquet", {"n": [0, 1]})
    project.configure(
        "pool", source={"format": "parquet", "files": "a.parquet"}, output={"format": "lance"}
    )
    extra = pa.table(
        {
            "half": pa.array(np.float16([0.1, 2])),
            "at": pa.array([datetime(2020, 1, 1), None], pa.timestamp("ns", "Asia/Tokyo")),
            "lasts": pa.array([timedelta(seconds=1), None], pa.duration("ms")),
            "price": [Decimal("1.10"), None],
            "nested": [{"a": [1.5], "A": "x"}, None],
            "counts": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
            "vector": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        }
    )
    keys = pa.array(["a.parquet/00000000", "a.parquet/00000001"])
    pq.write_table(extra.append_column("__key__", keys).take([1, 0]), project / "t.parquet")
    source = {"dataset": "pool", "table": {"files": "t.parquet", "key": "__key__"}}
    project.configure(source=source, output={"format": "parquet"}).build()
    project.configure(
        "alone", source={"format": "parquet", "files": "u.parquet"}, output={"format": "parquet"}
    )
    pq.write_table(extra, project / "u.parquet")
    project.build("alone")
    assert pq.read_table(project.shards()[0]).drop_columns("n") == pq.read_table(
        project.shards("alone")[0]
    )


def test_members_take_one_table_by_path_and_keep_their_sidecars_for_one_by_a_column(project):
    members = {"1.jpg": image(1), "1.json": '{"user": "ann"}', "2.jpg": image(2), "2.json": "{}"}
    write_zip(project / "a.zip", members)
    write(project / "users.csv", "user,likes\nann,cats\nann,dogs\n")
    users = {
        "files": "users.csv",
        "key": "user",
        "match": "user",
        "repeats": "list",
        "unmatched": "keep",
    }
    project.configure(
        source={"format": "zip", "files": "a.zip", "table": users}, output={"format": "parquet"}
    )
    project.build()
    assert [row["likes"] for row in project.rows()] == [["cats", "dogs"], None]
    write(project / "files.csv", "file,user\n2.jpg,ann\n1.jpg,bo\n")
    project.config["datasets"]["data"]["source"]["table"] = [
        {"files": "files.csv", "key": "file"},
        users,
    ]
    project.build()
    assert [row["likes"] for row in project.rows()] == [None, ["cats", "dogs"]]


def test_a_key_may_be_a_nested_field_and_an_id_a_whole_float(project):
    write_parquet(project / "a.parquet", {"id": [12345678901.0, None, 5.0]})
    rows = [{"meta": {"id": id}, "score": n} for n, id in enumerate([5, 12345678901])]
    write(project / "t.jsonl", lines(*rows))
    table = {"files": "t.jsonl", "key": "meta.id", "match": "id", "unmatched": "keep"}
    source = {"format": "parquet", "files": "a.parquet", "table": table}
    project.configure(source=source, steps=[{"select": ["score"]}], output={"format": "parquet"})
    project.build()
    assert project.rows() == [{"score": 1}, {"score": None}, {"score": 0}]


@pytest.mark.xdist_group("clip")
def test_an_embedded_pool_takes_tables_and_thresholds_without_embedding_again(project):
    write_zip(project / "a.zip", {f"{n}.png": image(n, "PNG") for n in range(4)})
    write(project / "old.csv", "file,caption,n\n" + "".join(f"{n}.png,old,{n}\n" for n in range(4)))
    project.configure(
        "pool",
        source={"format": "zip", "files": "a.zip", "table": {"files": "old.csv", "key": "file"}},
        embed={"model": tiny_clip(), "text": "caption"},
        output={"format": "lance"},
    )
    assert project.build("pool").made["vectors"] == 1
    scores = sorted(read_table(project, "pool")["similarity"].to_pylist())
    for where, parts, kept in [
        (f"similarity > {scores[0] + 1e-6}", 0, 3),
        ("n > 1", 1, 2),
        ("n > 0", 0, 3),
    ]:
        done = project.configure("pool", where=where).build("pool")
        assert (done.made["parts"], done.jobs["embed"]) == (parts, 0)
        assert project.counts("pool")["written"] == kept

    source = {"dataset": "pool", "table": {"files": "new.csv", "key": "n"}}
    project.configure(source=source, where="score > 1", output={"format": "lance"})
    for caption in ("new", "newer"):
        rows = (f"{n},{caption} {n},{n}\n" for n in range(4))
        write(project / "new.csv", "n,caption,score\n" + "".join(rows))
        assert project.build().jobs["embed"] == 0
        joined = read_table(project)
        assert joined["table_caption"].to_pylist() == [f"{caption} 2", f"{caption} 3"]
        assert joined["vector"].equals(read_table(project, "pool")["vector"][1:])


texts = st.lists(st.sampled_from([None, "", "a", "a/b", "b", "b.jpg", "B"]))


@settings(max_examples=25)
@given(texts, texts)
def test_a_value_takes_the_first_equal_key(tmp_path_factory, keys, values):
    database = Database(tmp_path_factory.getbasetemp())
    table = pa.record_batch({"row": np.arange(len(keys)), "name": pa.array(keys, pa.string())})
    database.run("CREATE TABLE keys AS FROM given", given=[table])
    samples = Values([lambda: pa.array(values, pa.string())])
    found = match_rows(database, "keys", len(keys), samples, by_path=False)
    assert found.rows.tolist() == [keys.index(v) if v and v in keys else -1 for v in values]
    assert found.repeated.tolist() == [n for n, key in enumerate(keys) if key and key in keys[:n]]
