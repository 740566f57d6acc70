"""The step `python`."""

import io
import json
import pickle
import textwrap
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from shardwright.steps.python.values import Misfit, to_arrow, to_python
from shardwright.util.errors import BuildError
from support.inputs import image, write, write_parquet, write_zip
from support.project import Project

LATE = 500
"""A row after those that the types are inferred from."""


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


def test_changing_adding_and_dropping_through_snakemake(project):
    body = """
        if sample["n"] == 1:
            return Drop(f"odd one: {sample['text']}")
        if sample["n"] == 2:
            raise Drop("broken", rejected=True)
        sample["words"] = [sample.pop("text") + arguments["ending"]]
        return sample | {"n": sample["n"] * 2}
    """
    configure(project, body, arguments={"ending": "!"}).snakemake()
    assert stored(project) == [{"n": 0, "words": ["t0!"]}, {"n": 6, "words": ["t3!"]}]
    assert project.manifest()["columns"] == {"n": "int16", "words": "list<item: string>"}
    assert [(d["position"], d["outcome"], d["reason"]) for d in project.dropped()] == [
        (1, "filtered", "odd one: t1"),
        (2, "rejected", "broken"),
    ]


def test_a_job_keeps_to_its_threads_whatever_the_cores(project):
    body = "return {'threads': [pyarrow.cpu_count(), pyarrow.io_thread_count()]}"
    configure(project, body, "import pyarrow", rows=1).snakemake(cores=8)
    assert stored(project) == [{"threads": [1, 1]}]


def test_editing_the_file_or_what_it_uses_converts_again(project):
    write(project / "word_helper.py", "WORD = 'a'")
    write(project / "list.txt", "b")
    body = "return {'text': word_helper.WORD + open('list.txt').read() + 'c'}"
    configure(project, body, "import word_helper", depends_on="list.txt").build()
    assert not project.build().jobs
    for name, old, new, text in [
        ("word_helper.py", "'a'", "'AA'", "AAbc"),
        ("list.txt", "b", "BB", "AABBc"),
        ("my_steps.py", "'c'", "'CC'", "AABBCC"),
    ]:
        write(project / name, (project / name).read_text().replace(old, new))
        assert project.build().made["parts"] == 1
        assert stored(project)[0] == {"text": text}
    (project / "my_steps.py").touch()
    assert "parts" not in project.build().made


def test_state_randomness_jobs_and_folders_change_no_byte(project, tmp_path):
    other = Project(tmp_path / "other")
    body = "seen.append(1); return {'seen': len(seen), 'draw': random.random() + np.random.rand()}"
    for each, size in ((project, 1), (other, 2)):
        function = f"{each.folder}/my_steps.py:clean"
        configure(each, body, "import random, numpy as np; seen = []", function=function)
        write_parquet(each / "raw/b.parquet", {"n": [1], "text": ["x"]})
        each.config["inputs_per_job"] = size
        each.build()
    assert sorted(row["seen"] for row in stored(other)) == [1, 1, 2, 3, 4]
    assert len({row["draw"] for row in stored(other)}) == 5
    assert project.checksums() == other.checksums()


@pytest.mark.parametrize("row", [0, LATE])
def test_an_exception_names_the_input_the_position_and_the_line(project, row):
    configure(project, f"1 / (sample['n'] - {row})\nreturn sample", rows=LATE + 1)
    with pytest.raises(BuildError) as error:
        project.build()
    assert f"input a.parquet, position {row} " in str(error.value)
    assert "raised ZeroDivisionError" in str(error.value)
    assert f"my_steps.py, line 3, in clean: 1 / (sample['n'] - {row})" in str(error.value)


@pytest.mark.parametrize(
    ("body", "step", "message"),
    [
        ("pass", {"function": "mine.py:clean"}, "there is no file mine.py"),
        ("pass", {"function": "my_steps.py:claen"}, "Did you mean 'clean'"),
        ("pass", {"function": "my_steps.clean"}, "like my_steps.py:clean"),
        ("pass", {"depends_on": "gone.txt"}, "there is no file gone.txt"),
        ("return (", {}, r"SyntaxError.*my_steps.py, line 3"),
        ("sample['n'] = 1", {}, "returned None. Return the sample"),
        ("raise SystemExit(0)", {}, "raised SystemExit"),
        ("return sample | {'__key__': 'x'}", {}, "changed `__key__`"),
        ("return {'__position__': 1}", {}, "a column '__position__'"),
        ("return {'x': object()}", {}, "returned the object"),
        ("return {'x': sample['n'] or 'none'}", {}, "position 1 .* the int 1 for 'x'"),
        ("return sample | {'x': 1.5}", {"types": {"x": "int8"}}, "'x', which is int8 by `types`"),
    ],
)
def test_mistakes_are_found_before_any_conversion(project, body, step, message):
    with pytest.raises(BuildError, match=message):
        configure(project, body, **step).build()
    assert not list(project.folder.glob("work/*/parts/*"))


@pytest.mark.parametrize(
    ("early", "late", "declared"),
    [("{'x': 0}", 0.5, "float32"), ("{'x': None}", "a", "string"), ("{}", ["a"], ["string"])],
)
def test_a_late_type_is_an_error_until_it_is_declared(project, early, late, declared):
    body = f"return sample | ({{'x': {late!r}}} if sample['n'] == {LATE} else {early})"
    with pytest.raises(BuildError, match=f"position {LATE} .*'x'.*under the step's `types`"):
        configure(project, body, rows=LATE + 1).build()
    configure(project, body, types={"x": declared}).build()
    assert stored(project)[-1]["x"] == late


PAID = """
def note(sample):
    with open("calls", "a") as file:
        print(sample["n"], file=file)

def one(sample):
    note(sample)
    return sample | {"score": sample["n"] / 2}

def many(samples):
    return list(map(one, samples))

def tidy(sample):
    return sample | {"text": sample["text"].upper()}

def double(sample):
    return sample | {"double": 2 * sample["score"]}
"""
SCORE = {"types": {"score": "float32"}}


def calls(project):
    return sorted(map(int, (project / "calls").read_text().split()))


@pytest.mark.parametrize(
    "step",
    [
        {"function": "paid.py:one"},
        {"function": "paid.py:many", "batch_size": 7},
        {"function": "paid.py:one", "all_cores": True},
    ],
    ids=["plain", "batched", "all cores"],
)
def test_declared_types_make_one_call_a_sample(project, step):
    def add_input(name, numbers):
        write_parquet(project / f"raw/{name}.parquet", {"n": numbers, "text": ["t"] * len(numbers)})

    write(project / "paid.py", PAID)
    add_input("b", range(3))
    add_input("c", range(3, 600))
    configure(project, "return sample | {'letters': len(sample['text'])}")
    project.config["datasets"]["data"]["steps"] += [
        {"python": step | SCORE},
        {"python": {"function": "paid.py:tidy"}},
        {"python": {"function": "paid.py:double", "types": {"double": "float64"}}},
        {"rename": {"double": "twice"}},
    ]
    project.build(threads=2)
    assert calls(project) == list(range(600))
    add_input("a", range(600, 605))
    project.build()
    assert calls(project) == list(range(605))
    assert sorted(stored(project), key=lambda row: row["n"]) == [
        {"n": n, "text": "T", "letters": 1, "score": n / 2, "twice": n} for n in range(605)
    ]


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("sample | {'a': 1, 'b': 2}", "not declared: 'a', 'b'. With `types`"),
        ("{'score': 1.0}", "no column 'n'. With `types`.*`select`"),
    ],
)
def test_a_mistake_in_declared_columns_costs_one_call(project, returned, message):
    write(project / "paid.py", PAID)
    configure(project, f"paid.note(sample)\nreturn {returned}", "import paid", **SCORE)
    with pytest.raises(BuildError, match=message):
        project.build()
    assert calls(project) == [0]


def test_a_step_after_declared_types_declares_its_own(project):
    write(project / "paid.py", PAID)
    before = [{"python": {"function": "paid.py:one"} | SCORE}]
    configure(project, "return sample | {'a': 1}", before=before)
    with pytest.raises(BuildError, match=r"not declared: 'a'\. After a step with `types`"):
        project.build()


def test_images_in_another_format_must_be_declared_with_the_rest(project):
    write(project / "raw/a.jpg", image(0))
    body = f"return sample | {{'image': {image(0, 'PNG')!r}}}"
    folder = {"format": "folder", "files": "raw"}
    with pytest.raises(BuildError, match="a png for 'image', which holds jpg images"):
        configure(project, body, members={"png": "image"}, **SCORE).configure(source=folder).build()
    configure(project, body, members={"png": "image"}, types={"image": "image"})
    project.configure(source=folder).build()
    assert project.samples()[0]["png"] == image(0, "PNG")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pa.int64(), 1.0),
        (pa.int64(), True),
        (pa.int8(), 300),
        (pa.float64(), True),
        (pa.float64(), 2**53 + 1),
        (pa.float32(), 1e300),
        (pa.string(), b"a"),
        (pa.string(), "\ud800"),
        (pa.binary(), "a"),
        (pa.list_(pa.string()), "abc"),
        (pa.list_(pa.int64()), np.array([0.5])),
        (pa.struct({"a": pa.int64()}), {"a": 1, "b": 2}),
        (pa.timestamp("s"), datetime(2024, 1, 1, microsecond=1)),
        (pa.timestamp("s"), datetime(2024, 1, 1, tzinfo=UTC)),
        (pa.date32(), datetime(2024, 1, 1, 12)),
    ],
)
def test_nothing_is_coerced(kind, value):
    with pytest.raises(Misfit):
        to_arrow(pa.field("x", kind), [None, value])


@pytest.mark.parametrize(
    "column",
    [
        pa.array([2**64 - 1, None], pa.uint64()),
        pa.array(np.float16([0.1, np.inf])),
        pa.array([[np.float16(0.5)], None], pa.list_(pa.float16())),
        pa.array([Decimal("1.10"), None]),
        pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Europe/Paris")),
        pa.array([{"a": [1, None], "b": b"x"}, None]),
        pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
        pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
        pa.nulls(2),
    ],
    ids=lambda column: str(column.type),
)
def test_untouched_values_come_back_as_they_were(column):
    field = pa.field("x", column.type)
    assert to_arrow(field, to_python(field, column)).equals(column)


def test_a_column_that_is_left_alone_keeps_what_python_cannot_hold(project):
    write_parquet(project / "raw/a.parquet", {"at": pa.array([1_001], pa.time64("ns"))})
    configure(project, "return sample").build()
    assert stored(project) == [{"at": "00:00:00.000001001"}]


def test_json_is_edited_in_place_or_else_keeps_its_text(project):
    exact = '{"a": 0.12345678901234567890123, "b": 1e400}'
    texts = [exact, '{"a": 1}', None, '{"a": 1}', exact]
    write_parquet(project / "raw/a.parquet", {"n": range(5), "m": pa.array(texts, pa.json_())})
    body = """
        if sample["n"] == 1:
            sample["m"]["a"] = True
        return Drop("three") if sample["n"] == 3 else sample
    """
    configure(project, body).configure(output={"format": "parquet"}).build()
    table = pq.read_table(project.result() / "train")
    assert table["m"].to_pylist() == [exact, '{"a":true}', None, exact]


def test_tensors_are_arrays(project):
    write_parquet(project / "raw/a.parquet", {"v": [[1, 2, 3, 4]]})
    tensors = {"tensors": {"v": {"dtype": "float16", "shape": [2, 2]}}}
    body = "sample['v'] *= 2; return sample | {'sums': sample['v'].sum(0).astype('int8')}"
    configure(project, body, before=[tensors], members={"pickle": "*"}).build()
    assert project.manifest()["columns"] == {"v": "float16[2, 2]", "sums": "int8[2]"}
    [sample] = (pickle.loads(sample["pickle"]) for sample in project.samples())
    assert (sample["v"].tolist(), sample["sums"].tolist()) == ([[2, 4], [6, 8]], [8, 12])


REUSED = {
    "array": ("np.zeros(1, 'i8')", "OUT[0] = n", "OUT"),
    "view": ("np.zeros((2, 1), 'i8')", "OUT[1] = n", "OUT[1]"),
    "list": ("[0]", "OUT[0] = n", "OUT"),
    "dict": ("{}", "OUT['n'] = n", "OUT"),
    "nested": ("[0]", "OUT[0] = n", "{'inner': (OUT,)}"),
    "objects": ("np.array([{}])", "OUT[0]['n'] = n", "OUT"),
    "bytearray": ("bytearray(1)", "OUT[0] = n", "OUT"),
    "memoryview": ("bytearray(1)", "OUT[0] = n", "memoryview(OUT)"),
}
CALLED = {
    "plainly": ("n = sample['n']; {fill}\nreturn {{'x': {value}}}", {}),
    "in batches": ("n = sample[0]['n']; {fill}\nreturn [{{'x': {value}}}]", {"batch_size": 1}),
    "as a generator": (
        "for n in 2 * sample['n'], 2 * sample['n'] + 1:\n    {fill}\n    yield {{'x': {value}}}",
        {},
    ),
}


@pytest.mark.parametrize(
    ("reused", "called"),
    [*((kind, "plainly") for kind in REUSED), ("array", "in batches"), ("array", "as a generator")],
)
def test_a_function_may_fill_the_same_memory_again(project, reused, called):
    (empty, fill, value), (body, step) = REUSED[reused], CALLED[called]
    head, body = f"import numpy as np; OUT = {empty}", body.format(fill=fill, value=value)
    configure(project, body, head, members={"pickle": ["x"]}, **step).build()

    def number(stored):
        if isinstance(stored, dict):
            return number(*stored.values())
        return stored if np.isscalar(stored) and not isinstance(stored, bytes) else number(*stored)

    numbers = [number(pickle.loads(sample["pickle"])) for sample in project.samples()]
    assert numbers == list(range(8 if called == "as a generator" else 4))


@pytest.mark.parametrize("step", [{}, {"types": {"x": {"dtype": "float64", "shape": [2]}}}])
def test_an_array_does_not_lose_its_mask(project, step):
    body = "return sample | {'x': np.ma.array([1.0, 2.0], mask=[False, sample['n'] == 2])}"
    with pytest.raises(BuildError, match=r"position 2.*masked.*filled"):
        configure(project, body, "import numpy as np", **step).build()
    configure(project, body[:-1] + ".filled(-1)}", "import numpy as np", **step).build()
    assert [row["x"][1] for row in stored(project)] == [2, 2, -1, 2]


def test_images_that_it_returns_are_checked_and_name_their_member(project):
    body = """
        file = io.BytesIO()
        Image.open(io.BytesIO(sample["image"])).save(file, "PNG")
        return {"image": file.getvalue()[: 99 if "bad" in sample["__key__"] else None]}
    """
    write_zip(project / "raw/a.zip", {"good.jpg": image(1), "bad.jpg": image(2)})
    configure(project, body, "import io; from PIL import Image")
    project.configure(source={"format": "zip", "files": "raw/*"}, output={"format": "webdataset"})
    project.build()
    assert [Image.open(io.BytesIO(sample["png"])).format for sample in project.samples()] == ["PNG"]
    assert project.counts() == {"read": 2, "written": 1, "rejected": 1}


def test_reasons_that_follow_the_data_make_few_kinds(project):
    body = """
        n = sample["n"]
        return Drop(f"{n} is low" if n < 300 else f"says {chr(n + 20000)}") if n else sample
    """
    configure(project, body, rows=600).build()
    kinds = {reason["kind"]: reason["count"] for reason in project.manifest()["reasons"]}
    assert list(kinds) == ["dropped by clean"]
    assert len({drop["reason"] for drop in project.dropped()}) == sum(kinds.values()) == 599


def test_all_cores_changes_no_byte(project, tmp_path):
    body = """
        seen.append(1)
        if sample["n"] % 100 == 1:
            return Drop("odd")
        return [{"seen": len(seen), "draw": random.random()}] * 2
    """
    other = Project(tmp_path / "other")
    configure(project, body, "import random; seen = []", rows=600, all_cores=True).build(threads=1)
    configure(other, body, "import random; seen = []", rows=600, all_cores=True).snakemake(cores=2)
    assert any("convert job 0, with 2" in log.read_text() for log in other.folder.rglob("*.log"))
    assert project.checksums() == other.checksums()
    assert project.counts() == {"read": 1194, "written": 1188, "filtered": 6}
    assert len({row["draw"] for row in stored(project)}) == 594


MODEL = """
class Model:
    def __init__(self, add):
        self.add = add
        with open("constructed", "a") as log:
            log.write("x")

    def __call__(self, samples):
        return [{"n": sample["n"] + self.add, "of": len(samples)} for sample in samples]
"""


def test_a_class_is_constructed_once_a_job_and_batches_stay_within_an_input(project):
    configure(project, "pass", function="model.py:Model", arguments={"add": 1}, batch_size=700)
    write(project / "model.py", MODEL)
    write_parquet(project / "raw/a.parquet", {"n": range(1500)}, row_group_size=300)
    write_parquet(project / "raw/b.parquet", {"n": range(2)})
    project.config["inputs_per_job"] = 2
    jobs = project.build().jobs
    expected = [(n, 700 if n <= 1400 else 100) for n in range(1, 1501)] + [(1, 2), (2, 2)]
    assert sorted((row["n"], row["of"]) for row in stored(project)) == sorted(expected)
    assert len((project / "constructed").read_text()) == jobs["scan"] + jobs["convert"] == 2


def test_a_batch_comes_back_as_long(project):
    with pytest.raises(BuildError, match=r"gave a list of 1\. .* return a list of 3"):
        configure(project, "return sample[:1]", batch_size=3).build()
