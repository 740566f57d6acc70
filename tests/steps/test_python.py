"""The step `python`."""

import pytest

from shardwright.util.errors import BuildError
from support.inputs import image, write, write_parquet
from support.project import Project
from support.python_step import configure, stored

LATE = 500
"""A row after those that the types are inferred from."""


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
