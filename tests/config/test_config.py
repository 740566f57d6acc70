"""A mistake in the config is named by its path, with a suggestion, before any job runs."""

import json

import pytest
import yaml

from shardwright.config.files import read_config
from shardwright.config.load import load_config
from shardwright.util.errors import BuildError
from support import ROOT
from support.inputs import write, write_parquet

GOOD = {"source": {"format": "parquet", "files": "*.parquet"}, "output": {"format": "webdataset"}}
TARS = "output: {format: webdataset, "

MISTAKES = {
    "shufle: true": "d.shufle: unknown key. Did you mean 'shuffle'?",
    "source: {format: parqet, files: a}": "d.source.format: 'parqet' is not allowed. Did you mean",
    "source: {files: a}": "d.source.format: is required",
    "source: {format: zip}": "d.source.files: is required",
    "source: {format: zip, file: a}": "d.source.file: unknown key. Did you mean 'files'?",
    "source: {format: zip, files: []}": "d.source.files: ",
    "source: {format: zip, files: {a b: x}}": "d.source.files.a b: 'a b' is not a usable name",
    "source: {format: zip, files: a, table: {files: t, keys: k}}": "d.source.table.keys: unknown",
    "source: {format: parquet, files: a, classes: sorted}": "d.source.classes: does nothing for",
    "source: {format: parquet, files: a, key: stem}": "d.source.key: parquet rows have no file",
    "source: parquet": "d.source: should be a map",
    "steps: [{min_word: {}}]": "d.steps[0].min_word: unknown step. Did you mean 'min_words'?",
    "steps: [{min_words: {column: a}}]": "d.steps[0].min_words.count: is required",
    "steps: [{select: a, cast: {}}]": "d.steps[0]: a step has one key",
    "steps: [{cast: {a: flaot32}}]": "d.steps[0].cast.a: 'flaot32' is not a type. Did you mean",
    "steps: [{tensors: {a: {dtype: float, shape: [1]}}}]": "d.steps[0].tensors.a.dtype: 'float'",
    "steps: [{tensors: {a: {dtype: int8, shape: [0]}}}]": "d.steps[0].tensors.a.shape: has an axis",
    TARS + "samples_per_shard: true}": "d.output.samples_per_shard: should be a valid integer",
    TARS + "bytes_per_shard: big}": "d.output.bytes_per_shard: 'big' is not a size",
    TARS + "factor: 8}": "d.output.factor: needs shards of equal count",
    TARS + "remainder: spread}": "d.output.remainder: needs shards of equal count",
    TARS + "remainder: drop}": "d.output.remainder: 'drop' is not allowed. Choose from: keep,",
    TARS + "samples_per_shard: 2, factor: 2, remainder: keep}": "d.output.remainder: `keep` needs",
    TARS + "members: {JPG: image}}": "d.output.members.JPG: an extension has",
    "output: {format: huggingface, factor: 2}": "d.output.factor: does nothing for format",
    "embed: {}": "d.embed: needs `output: {format: lance}`",
    "split: {train: 0.9}": "d.split: list only the other splits",
    "dedup: contents": "d.dedup: 'contents' is not allowed. Did you mean 'content'?",
    "dedup: {colum: a}": "d.dedup.colum: unknown key. Did you mean 'column'?",
    "max_rejected: 5": "d.max_rejected: should be less than or equal to 1",
}


@pytest.mark.parametrize("change", MISTAKES)
def test_a_mistake_is_named(change):
    with pytest.raises(BuildError) as error:
        load_config({"datasets": {"d": GOOD | yaml.safe_load(change)}})
    _, line = str(error.value).splitlines()
    assert line.startswith(f"  datasets.{MISTAKES[change]}")


@pytest.mark.parametrize(
    ("text", "size"), [("1GB", 10**9), ("1.5 mb", 1_500_000), ("2GiB", 2 << 30), ("1e9", 10**9)]
)
def test_sizes(text, size):
    output = {"format": "webdataset", "bytes_per_shard": text}
    config = load_config({"datasets": {"d": GOOD | {"output": output}}})
    assert config.datasets["d"].output.limits() == (None, size)


def test_a_dataset_listed_twice_is_refused(tmp_path):
    with pytest.raises(BuildError, match=r"(?s)'a' appears twice.*line 3"):
        read_config(write(tmp_path / "c.yaml", "datasets:\n  a: {}\n  a: {}\n"))


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/**/*.yaml")), ids=lambda path: path.name)
def test_the_shipped_configs_are_valid(path):
    assert load_config(read_config(path)).datasets


def test_snakemake_reports_a_mistake_and_touches_nothing(project):
    outcome = project.configure(**GOOD, shufle=True).snakemake(fails=True)
    assert "datasets.data.shufle: unknown key. Did you mean 'shuffle'?" in outcome.text
    assert not outcome.jobs
    assert not (project / "work").exists()


@pytest.mark.slow
def test_a_configfile_replaces_the_default_and_only_requested_inputs_must_exist(project):
    write_parquet(project / "a.parquet", {"n": [1]})
    absent = GOOD | {"source": {"format": "zip", "files": "nowhere/*.zip"}}
    write(project / "mine.yaml", yaml.safe_dump({"datasets": {"my-data": GOOD, "later": absent}}))
    project.configure("default", **GOOD)
    failed = project.snakemake("--configfile", "mine.yaml", fails=True)
    assert "later: source.files: 'nowhere/*.zip' matches no file" in failed.text
    project.snakemake("my-data", "--configfile", "mine.yaml")
    assert [path.name for path in (project / "results").iterdir()] == ["my-data"]


def test_keys_stay_as_they_are_written(tmp_path):
    text = "base: &base {no: 0}\nvalues: {<<: *base, NO: 1, 010: 2, 1.10: 3}"
    values = read_config(write(tmp_path / "c.yaml", text))["values"]
    assert values == {"no": 0, "NO": 1, "010": 2, "1.10": 3}


@pytest.mark.parametrize("key", ["output_dir", "work_dir"])
def test_a_url_is_no_folder(key):
    with pytest.raises(BuildError, match=f"{key}: 's3://bucket/sets' is a URL"):
        load_config({key: "s3://bucket/sets", "datasets": {"data": GOOD}})


LEVELS = "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 10}]\n" for n in range(1, 10))


@pytest.mark.parametrize("text", ["datasets: &a {d: *a}", f"a0: &a0 x\n{LEVELS}"], ids=len)
def test_aliases_without_end_are_refused(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(BuildError, match="with its aliases spelt out"):
        read_config(tmp_path / "config.yaml")


def test_a_json_config_is_read_as_json(tmp_path):
    raw = {"arguments": {"eps": 1e-06, "large": 1e20, "face": "🙂", "most": float("inf")}}
    assert read_config(write(tmp_path / "c.json", json.dumps(raw, indent="\t"))) == raw
    with pytest.raises(BuildError, match="'a' appears twice"):
        read_config(write(tmp_path / "c.json", '{"a": 1, "a": 2}'))
    text = json.dumps({"datasets": {"d": GOOD}}).replace('set"}', 'set", "bytes_per_shard": 1e9}')
    config = load_config(read_config(write(tmp_path / "c.json", text)))
    assert config.datasets["d"].output.limits() == (None, 10**9)
