"""`decontaminate`, `dedup.near` and `top` in whole builds."""

import math
import os

import pytest

from shardwright.config.load import load_config
from shardwright.util.errors import BuildError
from support.inputs import write_parquet

TARS = {"format": "webdataset", "members": {"txt": "id"}}
OUTPUTS = [TARS, {"format": "huggingface"}, {"format": "lance"}]


def at(degrees, length=1):
    return [length * math.cos(math.radians(degrees)), length * math.sin(math.radians(degrees))]


def write(project, file, rows):
    ids, vectors, scores = zip(*((key, *row) for key, row in rows.items()), strict=True)
    write_parquet(project / file, {"id": ids, "v": vectors, "s": scores})


def files(pattern):
    return {"format": "parquet", "files": pattern, "key_column": "id"}


@pytest.fixture
def pool(project):
    write(project, "1.parquet", {"none": (None, 9.0), "worse": (at(40), 1.0), "leak": (at(2), 8.0)})
    rows = {"better": (at(43, 5), 7.0), "low": (at(90), 0.25), "nan": (at(130), math.nan)}
    write(project, "2.parquet", rows | {"null": (at(170), None)})
    write(project, "tests/1.parquet", {"far": (at(270), 0.0), "exam": (at(0), 0.0)})
    project.configure("tests", source=files({"test": "tests/*"}), output={"format": "huggingface"})
    return project.configure(
        source=files("*.parquet"),
        decontaminate={"against": "tests", "column": "v", "near": 0.99},
        dedup={"column": "v", "near": 0.99, "prefer": "s"},
        top={"column": "s", "count": 2},
        output=TARS,
    )


def fates(project):
    return {row["key"]: (row["outcome"], row["reason"]) for row in project.dropped()}


@pytest.mark.parametrize("output", OUTPUTS, ids=lambda output: output["format"])
def test_each_dropped_sample_has_its_reason_and_its_figures(pool, output):
    pool.configure(output=output).build()
    assert {row.get("id") or row["__key__"] for row in pool.rows()} == {"none", "better"}
    assert fates(pool) == {
        "leak": ("filtered", "contaminated: cosine 0.9993 with exam of tests"),
        "worse": ("duplicate", "near duplicate: cosine 0.9986 with better"),
        "low": ("filtered", "not in the top: s is 0.25, and the cut is 7"),
        "nan": ("filtered", "no score: s is null or NaN"),
        "null": ("filtered", "no score: s is null or NaN"),
    }
    details = {row["key"]: list(row.values())[-5:] for row in pool.dropped()}
    assert details["leak"] == ["tests", "test", "exam", pytest.approx(at(2)[0]), None]
    assert details["worse"] == ["data", "train", "better", pytest.approx(at(3)[0]), None]
    assert (details["low"], details["nan"]) == ([None] * 4 + [0.25], [None] * 5)
    assert pool.manifest()["curation"] == {"left_out": 5, "top": {"among": 5, "kept": 2, "cut": 7}}


def test_new_settings_convert_nothing_and_only_missing_inputs_count_as_shrinking(project):
    for n in range(4):
        write(project, f"{n}.parquet", {f"{n}-{i}": (at(90 * n + 9 * i), i) for i in range(10)})
    project.configure(
        source=files("*.parquet"),
        dedup={"column": "v", "near": 0.999},
        top={"column": "s", "share": 1},
        output=TARS,
    )
    project.configure("reader", source={"dataset": "data"}, output=TARS)
    project.build("reader")
    assert project.configure(top={"column": "s", "share": 0.15}).build().made["parts"] == 0
    project.build("reader")
    assert sorted(row["txt"] for row in project.rows("reader")) == [
        b"0-8", b"0-9", b"1-8", b"1-9", b"2-9", b"3-9",
    ]  # fmt: skip
    project.configure(dedup={"column": "v", "near": 0.9}, top={"column": "s", "share": 0.5})
    assert project.build().made["parts"] == 0
    assert project.counts() == {"read": 40, "written": 7, "filtered": 6, "duplicate": 27}
    for n in range(3):
        (project / f"{n}.parquet").unlink()
    with pytest.raises(BuildError, match="Are inputs missing"):
        project.build()


@pytest.mark.slow
def test_a_test_set_is_built_first_and_a_change_in_it_only_plans_again(pool):
    assert pool.snakemake("data").jobs["write_indexes"] == 2
    assert not pool.build().jobs
    write(pool, "tests/2.parquet", {"new": (at(44), 0.0)})
    assert pool.build().made["parts"] == 1
    assert fates(pool)["better"][1] == "contaminated: cosine 0.9998 with new of tests"


def test_exact_values_of_several_test_sets_and_of_train_alone(project):
    write_parquet(project / "a.parquet", {"id": list("abcde"), "q": ["x", "y", None, "x", "z"]})
    write_parquet(project / "b.parquet", {"id": ["f"], "q": ["x"]})
    for name, values in {"one": ["x", None], "two": ["z", "x"]}.items():
        write_parquet(project / f"{name}.parquet", {"id": ["p", "q"], "q": values})
        project.configure(name, source=files(f"{name}.parquet"), output={"format": "webdataset"})
    project.configure(
        source=files({"train": "a.parquet", "test": "b.parquet"}),
        decontaminate={"against": ["one", "two"], "column": "q"},
        output=TARS,
    ).build()
    assert {key: reason for key, (_, reason) in fates(project).items()} == {
        "a": "contaminated: equal to p of one",
        "d": "contaminated: equal to p of one",
        "e": "contaminated: equal to p of two",
    }
    project.configure("one", steps=[{"select": "id"}, {"rename": {"id": "q"}}])
    project.configure("two", steps=[{"map_values": {"column": "q", "values": {"x": 1, "z": 2}}}])
    with pytest.raises(BuildError, match=r"dataset 'two': 'q' is int64, but string in 'data'"):
        project.build()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"top": {"column": "ss", "count": 1}}, "top.column: there is no column 'ss'. Did you"),
        ({"top": {"column": "id", "count": 1}}, "top.column: 'id' is string, not a number"),
        ({"dedup": {"column": "s", "near": 0.9}}, "dedup.column: 's' is float64, but `near`"),
        ({"dedup": {"column": "s", "prefer": "v"}}, "dedup.prefer: 'v' is list"),
        (
            {"steps": [{"rename": {"v": "w"}}], "dedup": None}
            | {"decontaminate": {"against": "tests", "column": "w"}},
            "in the dataset 'tests': there is no column 'w', .* the step `rename: {OLD: w}`",
        ),
    ],
)
def test_a_column_that_does_not_suit_converts_nothing(pool, change, message):
    with pytest.raises(BuildError, match=message):
        pool.configure(**change).build()
    assert not (pool / "work/data/parts").exists()


def test_vectors_of_other_lengths_are_refused(pool):
    write(pool, "tests/1.parquet", {"exam": ([1.0, 2, 3], 0.0)})
    with pytest.raises(BuildError, match=r"vectors of 3 numbers in 'tests', and vectors of 2"):
        pool.build()
    write(pool, "3.parquet", {"odd": ([1.0, 2, 3], 0.0)})
    with pytest.raises(BuildError, match="vectors of 2 numbers, but 3 for the key odd"):
        pool.build()


def test_rotten_scores_are_noticed_and_made_anew(pool):
    pool.build()
    before = pool.checksums()
    file = min(pool.folder.glob("work/data/parts/*/criteria.arrow"))
    times, data = file.stat(), bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(BuildError, match=r"criteria\.arrow is damaged"):
        pool.configure(max_rejected=0.5).build()
    assert pool.build().made["parts"] == 1
    assert pool.checksums() == before


LANCE = {"output": {"format": "lance"}}


@pytest.mark.parametrize(
    ("data", "tests", "message"),
    [
        ({"top": {"column": "s"}}, {}, "top.share: is required"),
        ({"top": {"column": "s", "share": 30}}, {}, "top.share"),
        ({"top": {"column": "s", "share": 0.3, "count": 3}}, {}, "cannot go with `share`"),
        ({"source": files({"test": "*"})}, {}, "top: chooses among `train`"),
        ({"decontaminate": {"against": "test", "column": "v"}}, {}, "Did you mean 'tests'"),
        ({"decontaminate": {"against": "data", "column": "v"}}, {}, "cannot be its own test set"),
        ({}, {"source": {"dataset": "data"}}, "reads .* reads .* cannot be its own"),
        (
            LANCE | {"embed": {}, "decontaminate": {"against": "tests", "column": "vector"}},
            LANCE | {"embed": {"model": "a/b"}},
            "made by a/b in 'tests', but here by openai",
        ),
    ],
)
def test_mistakes_in_the_config(pool, data, tests, message):
    with pytest.raises(BuildError, match=message):
        load_config(pool.configure(**data).configure("tests", **tests).config)


def test_large_integer_scores_do_not_tie(project):
    first = 1_700_000_000_000_000_000
    rows = {"a": (at(0), first + 1), "b": (at(0), first + 2), "c": (at(90), first + 3)}
    write(project, "1.parquet", rows | {"d": (at(180), first + 4), "e": (at(270), None)})
    dedup, top = {"column": "v", "prefer": "s"}, {"column": "s", "count": 2}
    project.configure(source=files("*.parquet"), dedup=dedup, top=top, output=TARS).build()
    assert [row["__key__"] for row in project.rows()] == ["c", "d"]
    assert fates(project)["a"][0] == "duplicate"
    assert fates(project)["b"][1] == f"not in the top: s is {first + 2}, and the cut is {first + 3}"


def test_a_reason_and_the_report_give_a_score_to_three_digits(project):
    scores = [12345.678, 1234.567, 0.123456789, 0.0, -0.000987654, -math.inf]
    write(project, "1.parquet", {str(n): (None, score) for n, score in enumerate(scores)})
    project.configure(source=files("*.parquet"), top={"column": "s", "count": 1}, output=TARS)
    project.build()
    shown = [row["reason"].split()[6] for row in project.dropped()]
    assert shown[:4] == ["1235,", "0.123,", "0,", "-0.000988,"]
    assert [row["score"] for row in project.dropped()][:4] == scores[1:5]
    page = (project.cache() / "full-report.html").read_text()
    assert "s 0.123<" in page
    assert "0.1234" not in page
