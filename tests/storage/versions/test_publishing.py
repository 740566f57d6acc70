"""`publish`, to a folder and to an S3 server on loopback."""

import asyncio
import itertools
import json
import os
import random
import signal
import subprocess

import fsspec
import pyarrow.parquet as pq
import pytest
import s3fs

import shardwright
from shardwright.config.load import load_config
from shardwright.core.sample_changes import sample_changes
from shardwright.core.verify import verify
from shardwright.storage.versions import history as histories
from shardwright.storage.versions import location as place
from shardwright.storage.versions.history import History, open_dataset
from shardwright.storage.versions.pruning import prune
from shardwright.storage.versions.publishing import Publisher
from shardwright.util.errors import BuildError
from support.inputs import write_parquet
from support.project import BIN, Project

TARS = {"format": "webdataset", "samples_per_shard": 4}
OUTPUTS = {
    "webdataset": TARS,
    "huggingface": {"format": "huggingface", "samples_per_shard": 4},
    "parquet": {"format": "parquet", "samples_per_shard": 4},
    "lance": {"format": "lance"},
}


def add_input(project, number, size=8):
    chance = random.Random(number)
    texts = [f"{number}-{row} {chance.randbytes(size // 2).hex()}" for row in range(4)]
    write_parquet(project / f"raw/{number:03}.parquet", {"text": texts})


def set_up(project, to, output=TARS, numbers=(1, 2), size=8, **publish):
    for number in numbers:
        add_input(project, number, size)
    source = {"format": "parquet", "files": "raw/*.parquet"}
    project.configure(source=source, output=output, publish={"to": str(to), **publish})
    return History(f"{to}/data")


def version(project):
    return project.manifest()["sha256"][:12]


def assert_latest_is_whole(history):
    assert verify(open_dataset(history.place.address), deep=False, threads=2) == []


def command(project, *arguments, fails=False):
    project.save()
    options = {"cwd": project.folder, "capture_output": True, "text": True}
    done = subprocess.run([BIN / "shardwright", *arguments], **options)
    assert bool(done.returncode) == fails and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def texts_in(url, kind):
    """By the format's own reader, one at a time."""
    if kind == "webdataset":
        from webdataset import tariterators

        for shard in shardwright.open_result(url).shards():
            with fsspec.open(shard) as file:
                members = tariterators.tar_file_expander([{"url": shard, "stream": file}])
                yield from (s["txt"].decode() for s in tariterators.group_by_keys(members))
    elif kind == "lance":
        import lance

        table = lance.dataset(f"{url}/train.lance", storage_options={"allow_http": "true"})
        for batch in table.to_batches(batch_size=2, fragment_readahead=1):
            yield from batch["text"].to_pylist()
    elif kind == "parquet":
        for shard in shardwright.open_result(url).shards():
            with fsspec.open(shard) as file:
                yield from pq.read_table(file)["text"].to_pylist()
    else:
        import datasets

        yield from datasets.load_from_disk(url)["train"]["text"]


@pytest.mark.parametrize("kind", OUTPUTS)
def test_a_reader_keeps_its_version_while_the_next_is_sent(project, bucket, s3_server, kind):
    history = set_up(project, bucket.url, OUTPUTS[kind], range(2, 12))
    project.build()
    old = version(project)
    reader = texts_in(history.place.of(old), kind)
    epoch = list(itertools.islice(reader, 6))
    add_input(project, 1)
    project.build()
    epoch += reader
    assert len(epoch) == len(set(epoch)) == 40
    assert history.latest() == version(project) != old
    assert set(epoch) < set(texts_in(history.place.of(version(project)), kind))
    assert s3_server.changes[-2][0].endswith("/LATEST")
    assert verify(open_dataset(history.place.address), deep=True, threads=2) == []

    s3_server.forget()
    assert not project.build().jobs and not s3_server.changes
    os.utime(project / "raw/001.parquet", (1, 1))
    assert project.build().made["parts"] == 1
    # A build that runs jobs first checks that it can write to the store.
    assert all(path.endswith("/.shardwright/about.txt") for path, _ in s3_server.changes)
    assert len(history.versions()) == 2


@pytest.mark.parametrize("kind", ["webdataset", "huggingface", "parquet", "lance", "megatron"])
@pytest.mark.slow
def test_one_input_in_a_hundred_uploads_under_a_tenth(project, bucket, s3_server, kind):
    bound = "bytes_per_fragment" if kind == "lance" else "bytes_per_shard"
    output = {"format": kind, bound: "500kB"}
    history = set_up(project, bucket.url, output, range(2, 102), size=50_000)
    if kind == "megatron":
        (project / "ids.py").write_text(
            "def ids(row):\n    return {'input_ids': [*row['text'].encode()]}"
        )
        project.configure(steps=[{"python": {"function": "ids.py:ids"}}])
    project.build()
    whole = sum(size for _, size in s3_server.changes)
    s3_server.forget()
    add_input(project, 1, 50_000)
    project.build()
    assert sum(size for _, size in s3_server.changes) < whole / 10
    assert_latest_is_whole(history)


@pytest.mark.slow
def test_a_request_that_fails_at_any_point_leaves_latest_whole(project, bucket, s3_server):
    history = set_up(project, bucket.url, numbers=[2], keep=1)
    project.build()
    add_input(project, 1)
    s3_server.forget()
    for failures in itertools.count():  # each build gets one request further
        done = set(s3_server.changes)
        s3_server.before_change = lambda path, done=done: 403 * bool({*s3_server.changes} - done)
        try:
            project.build()
            break
        except BuildError as error:
            assert str(error).startswith("Cannot ") and failures < 60
        assert_latest_is_whole(history)
    uploads = [path for path, size in s3_server.changes if size and "/.shardwright/" not in path]
    assert len(uploads) == len(set(uploads)) and failures > 10
    tops = {name.partition("/")[0] for name in history.place.sizes()}
    assert tops == {version(project), "LATEST", ".shardwright"}


def test_a_passing_failure_is_tried_again(project, bucket, s3_server, monkeypatch):
    monkeypatch.setattr(place, "RETRY_SECONDS", (0,))
    history, seen = set_up(project, bucket.url), set()
    s3_server.before_change = lambda path: path not in seen and not seen.add(path) and 400
    project.build()
    assert_latest_is_whole(history)


@pytest.mark.slow
def test_the_real_commands_through_a_kill(project, bucket, s3_server):
    history = set_up(project, bucket.url)
    project.build()
    old = version(project)
    add_input(project, 3)
    add_input(project, 1, size=10)
    (project / "raw/002.parquet").unlink()
    project.configure(seed=1)
    options = {"cwd": project.folder, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(project.command(), **options) as build:
        kill = lambda: os.killpg(build.pid, signal.SIGKILL) or 403  # noqa: E731
        s3_server.before_change = lambda path: path.endswith("/manifest.json") and kill()
    assert build.returncode == -signal.SIGKILL and history.latest() == old

    s3_server.forget()
    new, outcome = version(project), project.snakemake()
    assert outcome.jobs.keys() == {"publish_version"}
    assert f"published: {bucket.url}/data/{new}" in outcome.text
    assert not any(path.endswith(".tar") for path, _ in s3_server.changes)
    s3_server.forget()
    assert not project.snakemake().jobs and not s3_server.changes

    _, first, second = command(project, "log", "data").splitlines()
    assert first.startswith(new) and first.endswith("latest") and second.split()[::3] == [old, "8"]
    lines = command(project, "diff", "data", old[:6], "--keys").splitlines()
    assert "  ~ seed: 0 -> 1" in lines and any("train: 0 the same, 2 new" in x for x in lines)
    signs = [(line[2], line.split()[2][:3]) for line in lines[lines.index("samples") + 1 :]]
    assert signs == [("~", "001")] * 4 + [("-", "002")] * 4 + [("+", "003")] * 4
    assert "is sound: 8 samples" in command(project, "verify", history.place.of(old))
    assert new in (project.result() / "report.html").read_text()


def test_a_place_that_cannot_be_written_stops_a_chain_before_it_converts(project, bucket):
    set_up(project, f"{bucket.url}-absent")
    project.configure("first", **project.config["datasets"]["data"] | {"publish": None})
    project.configure(source={"dataset": "first"})
    outcome = project.snakemake("data", fails=True)
    assert f"data: Cannot write {bucket.url}-absent/data/" in outcome.text and not outcome.jobs


def test_a_folder_gets_links_and_keep_removes_only_our_files(project, tmp_path):
    history, seen = set_up(project, tmp_path / "store", keep=2), []
    for number in (3, 4, 5):
        add_input(project, number)
        project.build()
        seen.append(version(project))
        (tmp_path / f"store/data/{seen[0]}/notes.txt").write_text("mine")
    assert [record["version"] for record in history.versions()] == seen[1:]
    assert (history.place / seen[0]).sizes() == {"notes.txt": 4}
    result = shardwright.open_result(tmp_path / "store/data")
    assert result.version == seen[2] and all(
        map(os.path.samefile, result.shards(), project.shards())
    )

    (project / "raw/005.parquet").unlink()
    project.build()
    assert [record["version"] for record in history.versions()] == [seen[2], seen[1]]
    project.configure(publish={"to": str(tmp_path / "store"), "keep": 1})
    assert project.build().jobs == {"publish_version": 1}
    assert sorted(os.listdir(history.place.address)) == sorted(
        [*seen[:2], "LATEST", ".shardwright"]
    )

    shardwright.open_result(history.place.address).shards()[0].unlink()
    project.build()
    assert_latest_is_whole(history)


def test_what_is_not_ours_is_refused(project, tmp_path):
    history = set_up(project, tmp_path / "store")
    project.build()
    history.forget(version(project))
    with pytest.raises(BuildError, match="no record of making it"):
        project.build()
    history.place.write("LATEST", b"my notes")
    with pytest.raises(BuildError, match="LATEST does not hold a version"):
        project.build()


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ("results", "leads into results/data"),
        ("sftp://me:hunter2@localhost/x", "holds a password"),
        ("s3:/bucket/x", "neither a folder nor a plain URL"),
        ("simplecache::s3://me:hunter2@bucket/x", "neither a folder nor a plain URL"),
        ("az://box/x?sig=hunter2", "holds a password"),
    ],
)
def test_a_bad_place_is_a_config_error(project, to, message):
    project.configure(source={"format": "csv", "files": "x"}, output=TARS, publish={"to": to})
    with pytest.raises(BuildError, match=message) as caught:
        load_config(project.config)
    assert "hunter2" not in str(caught.value)


def test_the_manifest_names_code_and_upstream_versions_by_content(project):
    set_up(project, "store", OUTPUTS["lance"])
    (project / "step.py").write_text("import helper\ndef same(sample):\n    return sample")
    (project / "helper.py").write_text("")
    (project / "words.txt").write_text("a")
    step = {"python": {"function": "step.py:same", "depends_on": "words.txt"}}
    project.configure("second", source={"dataset": "data"}, steps=[step], output=TARS)
    project.build("second")
    before = project.manifest("second")
    assert before["made_from"]["datasets"] == {"data": version(project)}
    files = {one["name"]: one["sha256"][:8] for one in before["made_from"]["files"]}
    assert (
        files.keys() == {"helper.py", "step.py", "words.txt"} and files["words.txt"] == "ca978112"
    )
    project.configure(seed=1).build("second")
    assert project.manifest("second")["made_from"]["datasets"] == {"data": version(project)}
    assert project.configure(seed=0).build("second").made["parts"] == 0
    assert project.manifest("second") == before


def test_a_new_version_does_not_inherit_corruption_that_the_result_has_shed(project, tmp_path):
    history = set_up(project, tmp_path / "store")
    project.build()
    shard = project.shards()[0]
    shard.chmod(0o644)
    shard.write_bytes(shard.read_bytes().replace(b"1-0 ", b"X-0 "))  # the version has this file too
    add_input(project, 3)
    project.build()
    assert_latest_is_whole(history)


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    return request.getfixturevalue("bucket").url if request.param == "s3" else tmp_path / "store"


def checkout(tmp_path, name, to, numbers, **publish):
    """Another project that publishes the same name."""
    (tmp_path / name).mkdir()
    set_up(other := Project(tmp_path / name), to, numbers=numbers, **publish)
    return other


def test_missing_inputs_are_refused_and_a_tighter_filter_is_not(project, store, tmp_path):
    history = set_up(project, store, numbers=[1, 2, 3], keep=1)
    project.build()
    project.configure(steps=[{"filter": {"column": "text", "op": "<", "value": "2"}}]).build()
    assert project.counts()["written"] == 4 and history.latest() == version(project)
    fresh = checkout(tmp_path, "fresh", store, [1], keep=1)
    for _ in range(2):
        with pytest.raises(BuildError, match="4 samples, under half of the 12"):
            fresh.build()
    assert history.recorded() == [version(project)]
    fresh.config["allow_shrink"] = True
    fresh.build()
    assert history.recorded() == [version(fresh)]


class Killed(BaseException):
    pass


def interrupted(monkeypatch, history, step, interruption, work):
    """Do the work, and the interruption before its change to the store that has this number."""
    steps = itertools.count()

    def wrapped(change):
        def wrapper(*arguments):
            if next(steps) == step:
                interruption()
            return change(*arguments)

        return wrapper

    with monkeypatch.context() as patch:
        for name in ("write_if", "send", "copy", "delete"):
            patch.setattr(history.place, name, wrapped(getattr(history.place, name)))
        work()
    return next(steps) > step


@pytest.mark.parametrize("rival", ["new", "same", "old", "after a kill"])
def test_another_publisher_at_any_step_leaves_latest_whole(project, tmp_path, monkeypatch, rival):
    """`old` makes the version the latest again that the first publisher is about to remove."""
    monkeypatch.setattr(histories, "REQUESTS", 1)
    monkeypatch.setattr(place, "sync", lambda path: None)
    results = {}
    for name, number in {"old": 1, "first": 2, "same": 2, "new": 3}.items():
        other = checkout(tmp_path, name, "unused", [number])
        other.build()
        results[name] = other.result()
    refusals = []

    def publish(name, history):
        try:
            Publisher(results[name], history, print).publish()
            prune(history, 1, results[name])
        except BuildError as error:
            assert str(error).startswith("Another build")
            refusals.append(name)
        assert_latest_is_whole(history)

    for step in itertools.count():
        history, before = History(str(tmp_path / f"store{step}")), len(refusals)
        publish("old", history)

        def interruption(address=history.place.address):
            if rival == "after a kill":
                raise Killed
            publish(rival, History(address))

        try:
            work = lambda history=history: publish("first", history)  # noqa: E731
            if not interrupted(monkeypatch, history, step, interruption, work):
                break
        except Killed:
            publish("new", history)
        assert len(refusals) - before <= 1
        publish("first", history)  # running it again works, and leaves nothing behind
        assert refusals[before + 1 :] == [] and len(history.versions()) == 1
    assert step > 15 and bool(refusals) == (rival != "after a kill")


def test_the_store_refuses_a_write_of_latest_that_was_overtaken(
    project, bucket, tmp_path, monkeypatch
):
    history = set_up(project, bucket.url, keep=1)
    rivals = [checkout(tmp_path, f"rival{n}", bucket.url, [n, 9], keep=1) for n in (3, 4)]
    monkeypatch.setattr(place, "RETRY_SECONDS", (0,))
    pipe_file = s3fs.S3FileSystem._pipe_file
    for rival in rivals:  # with no LATEST, and with one
        waiting = [rival]

        async def overtaken(self, path, *arguments, waiting=waiting, **options):
            if path.endswith("/LATEST") and waiting:
                await asyncio.to_thread(waiting.pop().build)
            return await pipe_file(self, path, *arguments, **options)

        monkeypatch.setattr(s3fs.S3FileSystem, "_pipe_file", overtaken)
        s3fs.S3FileSystem.clear_instance_cache()
        with pytest.raises(BuildError, match="Another build changed"):
            project.build()
        assert history.latest() == version(rival)
        assert verify(history.place / version(project), deep=False, threads=2) == []
    s3fs.S3FileSystem.clear_instance_cache()
    monkeypatch.setitem(histories.CLAIM_SECONDS, "publish", 0)
    rival.build()
    assert history.recorded() == [version(rival)]


def test_damage_is_mended_and_never_copied_forward(project, store):
    history = set_up(project, store)
    project.build()

    def damage(name, change):
        path = f"{history.latest()}/{name}"
        history.place.write(path, change(history.place.read(path)))
        problems = verify(history.place / history.latest(), deep=False, threads=2)
        assert [problem.file for problem in problems] == [name]

    damage(".nv-meta/dataset.yaml", lambda content: content + b"# more\n")
    project.build()
    assert_latest_is_whole(history)
    first = version(project)
    damage("train/data-000000.tar", lambda content: content.replace(b"1-0 ", b"X-0 "))
    add_input(project, 3)
    project.build()
    assert_latest_is_whole(history)
    (project / "raw/003.parquet").unlink()
    project.build()
    assert history.latest() == first
    assert_latest_is_whole(history)


def test_a_file_that_cannot_be_copied_is_sent(project, bucket):
    history = set_up(project, bucket.url)
    project.build()
    key = f"data/{version(project)}/train/data-000000.tar"
    body = project.shards()[0].read_bytes()
    bucket.client.put_object(Bucket=bucket.name, Key=key, Body=body, StorageClass="GLACIER")
    add_input(project, 3)
    project.build()
    assert_latest_is_whole(history)


def test_a_record_without_tags_or_a_claim_is_listed_and_pruned(project, store):
    history = set_up(project, store, keep=1)
    project.build()
    record = history.record(version(project))
    del record["tags"], record["claim"]
    history.place.write(f".shardwright/{version(project)}.json", json.dumps(record).encode())
    assert history.versions() == [record] and not project.build().jobs
    add_input(project, 3)
    project.build()
    assert history.recorded() == [version(project)]
    assert not (history.place / record["version"]).sizes()


def test_an_edit_of_the_result_is_saved_and_reaches_no_version(project, tmp_path):
    history = set_up(project, tmp_path / "store")
    project.build()
    (path := project.result() / ".nv-meta/dataset.yaml").chmod(0o644)
    path.write_text(edited := path.read_text().replace("txt", "cls"))
    assert_latest_is_whole(history)
    project.build()
    (saved,) = (project / "results").glob("data~yours-*/*/*")
    assert saved.read_text() == edited != path.read_text()


@pytest.mark.parametrize("kind", OUTPUTS)
def test_samples_are_compared_by_a_key_column(project, tmp_path, kind):
    history = set_up(project, tmp_path / "store", OUTPUTS[kind], numbers=[])
    project.config["datasets"]["data"]["source"]["key_column"] = "id"
    for ids, texts in ((["a", "b", "c.d"], "xyz"), (["b", "c.d", "e"], "yZw")):
        write_parquet(project / "raw/1.parquet", {"id": ids, "text": list(texts)})
        project.build()
    old, new = (history.place / record["version"] for record in history.versions())
    changes = [(sign, key) for sign, _, key in sample_changes(old, new)]
    assert changes == [("-", "a"), ("~", "c.d"), ("+", "e")]
