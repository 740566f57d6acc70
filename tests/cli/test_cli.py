"""The commands, run as users run them."""

import contextlib
import gzip
import os
import pty
import re
import subprocess
import sys
import tarfile

import pytest
from typer.testing import CliRunner

from kinds import all_kinds
from shardwright.cli.api.command import snakemake_command
from shardwright.cli.commands import app
from shardwright.cli.demo.normalization import corpus
from shardwright.config.files import read_config
from support import ROOT
from support.inputs import image, write, write_parquet, write_tsv, write_zip
from support.project import BIN, Project
from support.scenario import Scenario, disk_use

KINDS = all_kinds()
OUTPUT_KINDS = ["zip_webdataset", "tfrecord_huggingface", "zip_lance", "jsonl_megatron"]


def shardwright(project, *arguments, code=0):
    with contextlib.chdir(project.folder):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_help_has_examples_and_imports_nothing_heavy(project):
    for command in ("init", "preview", "build", "verify", "search", "clean"):
        assert f"  shardwright {command}" in shardwright(project, command, "--help")
    code = "import sys, shardwright.cli.commands; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pyarrow", "numpy", "pydantic", "snakemake", "torch", "PIL"}


def zips_and_a_table(raw):
    for number in range(2):
        write_zip(raw / f"zips/{number}.zip", {f"x/{number}{n}.jpg": image(n) for n in range(2)})
    rows = [(f"photo {name}", f"{name}.jpg") for name in ("00", "01", "10", "11")]
    write_tsv(raw / "captions.tsv", ("caption", "file name"), rows)
    write(raw / "README.txt", "About this data.")
    return {"train": 4}, {"image", "caption", "file name"}


def class_folders(raw):
    for name in (
        "train/cat/1.jpg",
        "train/dog/2.png",
        "train/dog/3.JPG",
        "val/cat/4.jpg",
        "val/dog/5.jpg",
    ):
        write(raw / name, image(name))
    write(raw / "train/cat/broken.jpg", "<html>")
    return {"train": 3, "validation": 2}, {"image", "label"}


def hub_image_folder(raw):
    for split in ("train", "test"):
        write(raw / f"{split}/0.png", image(split, "PNG"))
        write(raw / f"{split}/metadata.jsonl", f'{{"file_name": "0.png", "text": "{split}"}}\n')
    return {"train": 1, "test": 1}, {"image", "file_name", "text"}


def competition(raw):
    for name in ("train/a1", "train/a2", "test/b1"):
        write(raw / f"{name}.jpg", image(name))
    write(raw / "train.csv", "id,label\na1,1\na2,2\n")
    write(raw / "sample_submission.csv", "id,label\nb1,0\n")
    return {"train": 2, "test": 1}, {"image", "id", "label"}


def captions_in_a_txt(raw):
    write(raw / "Images/1.jpg", image(1))
    write(raw / "captions.txt", "image,caption\n1.jpg,A dog runs .\n")
    return {"train": 1}, {"image", "table_image", "caption"}


def img2dataset(raw):
    with tarfile.open(write(raw / "00000.tar", b""), "w") as tar:
        tar.add(write(raw.parent / "0.jpg", image(0)), "0.jpg")
    write_parquet(raw / "00000.parquet", {"url": ["u"]})
    write(raw / "00000_stats.json", '{"count": 1}')
    return {"train": 1}, {"jpg"}


def captioned_images(raw):
    for number in range(3):
        write(raw / f"{number}.png", image(number, "PNG"))
        write(raw / f"{number}.txt", f"photo {number}")
    return {"train": 3}, {"image", "caption"}


def hub_parquet(raw):
    for name in ("train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001"):
        write_parquet(raw / f"data/{name}.parquet", {"text": [name]})
    return {"train": 2, "test": 1}, {"text"}


def nested_jsonl(raw):
    for day in (1, 2):
        write(raw / f"day={day}/rows [x].jsonl.gz", gzip.compress(b'{"n": 1}\n'))
    return {"train": 2}, {"n"}


def tfrecords_without_extension(raw):
    from shardwright.formats.tfrecord.framing import frame

    record = frame(bytes.fromhex("0a0d0a0b0a017312060a040a026869"))
    write(raw / "train-00000-of-00001", record * 2)
    write(raw / "validation-00000-of-00001", record)
    return {"train": 2, "validation": 1}, {"s"}


def plain_text(raw):
    write(raw / "book.txt", "one\ntwo\n")
    return {"train": 2}, {"text"}


def normalization_corpus(raw):
    write(raw / "output-00000-of-00100", corpus(0, 20))
    return None, None


@pytest.mark.parametrize(
    "make",
    [
        zips_and_a_table,
        class_folders,
        hub_image_folder,
        competition,
        captions_in_a_txt,
        img2dataset,
        captioned_images,
        hub_parquet,
        nested_jsonl,
        tfrecords_without_extension,
        plain_text,
        normalization_corpus,
    ],
)
def test_init_writes_a_config_that_builds(project, make):
    splits, columns = make(project / "my files")
    shardwright(project, "init", "my files")
    assert "#" in (project / "config.yaml").read_text()
    project.config = read_config(project / "config.yaml")
    (name,) = project.config["datasets"]
    project.build(name)
    manifest = project.manifest(name)
    if splits:
        assert {name: split["samples"] for name, split in manifest["splits"].items()} == splits
        assert manifest["columns"].keys() == columns
    else:
        assert manifest["splits"]["train"]["members"] == ["pkl"]


def test_init_in_the_data_folder_builds_twice_and_tells_what_it_left(project):
    for name in ("cars/a.parquet", "birds/b.parquet"):
        write_parquet(project / name, {name[0]: [7]})
    write(project / "1.jpg", image(1))
    write(project / "notes.pdf", "%PDF")
    assert "Not used: 1 file, such as notes.pdf" in shardwright(project, "init", ".")
    project.config = read_config(project / "config.yaml")
    assert sorted(project.config["datasets"]) == ["birds", "cars", "project"]
    project.build("project")
    write(project / "notes.pdf", "%PDF, which is only counted")
    assert not project.build("project").jobs
    assert "results/project is sound" in shardwright(project, "verify", "results")


def test_init_keeps_an_existing_config_and_admits_to_finding_nothing(project):
    write(project / "raw/notes.xyz", "nothing to read")
    assert "Found nothing to read" in shardwright(project, "init", "raw", code=1)
    write(project / "config.yaml", "mine")
    assert "--force" in shardwright(project, "init", "--demo", code=1)
    assert (project / "config.yaml").read_text() == "mine"


def test_preview_shows_samples_after_the_steps_and_writes_nothing(project):
    write_parquet(project / "a.parquet", {"s": ["one", "two \x1b[2J words", "three more words"]})
    project.configure(
        source={"format": "parquet", "files": "*.parquet"},
        steps=[{"min_words": {"column": "s", "count": 2}}, {"rename": {"s": "caption"}}],
        output={"format": "webdataset"},
    ).save()
    text = shardwright(project, "preview", "-n", "1")
    assert "caption (string)  two \\x1b[2J words" in text
    assert "filtered: a.parquet/00000000: min_words" in text
    assert "three" not in text
    assert sorted(os.listdir(project.folder)) == ["a.parquet", "config.yaml"]
    assert "Did you mean 'data'?" in shardwright(project, "preview", "dta", code=1)


FORGED = "a\nError: forged\n  warning: forged\u2028b"


@pytest.mark.parametrize("fault", ["bad file", "link", "no match", "column", "table", "step"])
def test_a_line_break_in_a_name_forges_no_line_of_an_error(project, fault):
    path = project / f"raw/{FORGED}.parquet"
    write_parquet(path, {"s": ["one"]})
    source, steps, lines = {"format": "parquet", "files": "raw"}, [], 1
    if fault == "bad file":
        write(path, "no Parquet")
    elif fault == "link":
        path.unlink()
        path.symlink_to("gone")
    elif fault == "no match":
        source["files"] = "raw/*.tar"
    elif fault == "column":
        steps, lines = [{"select": ["absent"]}], 2
    elif fault == "table":
        write(path, "no Parquet")
        write(project / "images/1.jpg", image(1))
        source = {"format": "folder", "files": "images", "table": {"files": "raw", "key": "s"}}
    else:
        write(project / "own.py", "def fail(sample):\n    raise ValueError(sample['s'])\n")
        write_parquet(path, {"s": [FORGED]})
        steps, lines = [{"python": {"function": "own.py:fail"}}], 3
    project.configure(source=source, steps=steps, output={"format": "parquet"}).save()

    shown = shardwright(project, "preview", code=1).strip()
    assert r"a\nError: forged\n  warning: forged\u2028b" in shown
    assert len(shown.splitlines()) == lines


def flip(path, at):
    """Damage that leaves the size and the modification time as they were."""
    status, data = path.stat(), bytearray(path.read_bytes())
    data[at] ^= 1
    path.chmod(0o644)
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("kind", OUTPUT_KINDS)
def test_verify_finds_a_flipped_byte_in_any_file_and_the_next_build_repairs_it(project, kind):
    scenario = Scenario(project, KINDS[kind], numbers=[1, 2])
    project.build()
    before = scenario.content()
    assert "is sound" in shardwright(project, "verify", "--deep", "results/data")
    for number in range(len(project.checksums())):
        name = sorted(project.checksums())[number]
        flip(project.result() / name, (project.result() / name).stat().st_size // 2)
        assert name == "manifest.json" or not project.build().jobs  # builds read that one
        assert f"results/data/{name} does not" in shardwright(
            project, "verify", "results/data", code=1
        )
        project.build()
        shardwright(project, "verify", "results/data")
    assert scenario.content() == before


def test_verify_refuses_what_is_no_dataset(project):
    assert "manifest.json is missing" in shardwright(project, "verify", "nowhere", code=1)


@pytest.mark.slow
def test_clean_frees_the_cache_and_the_next_build_runs_no_job(project):
    scenario = Scenario(project, KINDS["zip_webdataset"])
    project.snakemake()
    before = scenario.content()
    assert re.fullmatch(r"data: freed [\d.]+ kB\n", shardwright(project, "clean"))
    assert disk_use(project / "work") < 3000
    assert scenario.content() == before
    assert not project.snakemake().jobs


def on_a_terminal(project, *arguments):
    project.save()
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [BIN / "shardwright", *arguments],
        cwd=project.folder,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
    )
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            screen += chunk
    return process.wait(), screen.decode()


@pytest.mark.slow
def test_build_shows_progress_and_then_the_summary(project):
    for number in range(3):
        write_parquet(project / f"{number}.parquet", {"n": [number]})
    slow = "import time\n\ndef wait(sample):\n    time.sleep(0.6)\n    return sample\n"
    write(project / "slow.py", slow)
    project.configure(
        source={"format": "parquet", "files": "*.parquet"},
        steps=[{"python": {"function": "slow.py:wait"}}],
        output={"format": "huggingface"},
    )
    code, screen = on_a_terminal(project, "build", "--cores", "1")
    assert code == 0
    assert re.search(r"data: convert.*[12]/3 .*B/s .*0:00:\d\d left", screen)
    assert "3 read = 3 written" in screen
    assert "jobid" not in screen


def test_build_shows_the_cause_of_a_failure(project):
    write(project / "a.parquet", "not parquet")
    project.configure(source={"format": "parquet", "files": "*.parquet"})
    code, screen = on_a_terminal(project.configure(output={"format": "lance"}), "build")
    assert code == 1
    assert "Error: data: Cannot read a.parquet: not a readable Parquet file" in screen
    assert "log" not in screen
    code, screen = on_a_terminal(project, "build", "--no-such-flag")
    assert code == 2
    assert "unrecognized arguments: --no-such-flag" in screen


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--configfile", "other.yaml"], "Cannot read the config other.yaml: No such file"),
        (["--configfile=broken.yaml", "-n"], 'in "broken.yaml", line 2'),
        (["--configfile", "config.yaml", "data"], "put it before --configfile"),
        (["dta"], "There is no dataset 'dta'. Did you mean 'data'?"),
    ],
)
def test_build_explains_a_mistyped_argument(project, arguments, cause):
    project.configure(source={"format": "parquet", "files": "*"}, output={"format": "lance"})
    write(project / "broken.yaml", "datasets:\n  a: {source: [}\n")
    code, screen = on_a_terminal(project, "build", *arguments)
    assert code == 1
    assert cause in screen
    assert "snakemake" not in screen


def test_build_reads_a_config_that_windows_saved_and_outlives_its_pipe(project):
    write(project / "a.jsonl", '{"n": 1}\n')
    text = "datasets: {data: {source: {format: jsonl, files: a.jsonl}, output: {format: parquet}}}"
    write(project / "mine.yaml", text.encode("utf-16"))
    line = f"set -o pipefail; {BIN}/shardwright build --configfile mine.yaml 2>&1 | head -1"
    subprocess.run(["bash", "-c", line], cwd=project.folder, check=True)
    assert project.counts()["written"] == 1


def test_build_finds_the_shipped_profile_unless_the_user_has_one(project, monkeypatch):
    with contextlib.chdir(project.folder):
        assert snakemake_command(["--profile=slurm"])[-1] == str(ROOT / "profiles/slurm")
        write(project / "profiles/slurm/config.yaml", "")
        assert snakemake_command(["--profile", "slurm", "a b"])[-2:] == ["profiles/slurm", "a b"]
        monkeypatch.setenv("XDG_CONFIG_HOME", str(project / "home"))
        monkeypatch.setenv("SNAKEMAKE_PROFILE", "slurm")
        write(project / "home/snakemake/slurm/profile.yaml", "jobs: 5")
        assert snakemake_command([])[-2:] == ["--profile", "slurm"]
        assert "--cores" not in snakemake_command([])


def test_build_without_a_terminal_prints_a_few_lines(project):
    Scenario(project, KINDS["parquet_webdataset"], numbers=[1, 2])
    project.save()
    options = {"cwd": project.folder, "stderr": subprocess.STDOUT, "text": True}
    text = subprocess.check_output([BIN / "shardwright", "build"], **options)
    assert "data: convert 2/2" in text
    assert len(text.splitlines()) < 15
    text = subprocess.check_output([BIN / "shardwright", "build", "--snakemake-log"], **options)
    assert "Building DAG" in text


def test_a_folder_whose_name_is_not_utf8_is_refused(tmp_path):
    project = Project(tmp_path / os.fsdecode(b"caf\xe9"))
    write(project / "a.csv", "text\na\n")
    project.configure(source={"format": "csv", "files": "a.csv"}, output={"format": "parquet"})
    assert "is not UTF-8, which Arrow needs. Rename" in project.snakemake(fails=True).text
