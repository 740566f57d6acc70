"""Shards that `convert` writes are those that a merge would, and a wrong guess changes no byte."""

import errno
import math
import random
import zipfile
from collections import Counter
from itertools import chain
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core.bounds import Bounds
from shardwright.core.recipes import RUN, expand
from shardwright.formats.files import read
from shardwright.formats.webdataset import write as webdataset
from shardwright.index import layout
from shardwright.util.dealing import deal
from shardwright.util.errors import BadFile
from shardwright.workflow.convert import early_shards, pipeline
from support.inputs import image, write_zip
from support.project import Project

PHOTO = image(0, size=(260, 200))
BOUNDS = {"samples": {"samples_per_shard": 16}, "bytes": {"bytes_per_shard": 18 * len(PHOTO)}}


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(early_shards, "LEAST_INPUT_BYTES", 0)
    monkeypatch.setattr(webdataset, "LARGE_INPUT", 0)
    monkeypatch.setattr(read, "BATCH", Bounds(read.MOST_ROWS, 3 * len(PHOTO)))


@pytest.fixture
def merged(monkeypatch):
    """How many samples each merged shard holds. The report's own merges are left out."""
    counts, merge = [], webdataset.merge_tar

    def counting(recipe, chunks, path, files):
        if path.name == "shard.tar":
            counts.append(int(recipe["count"].sum()))
        return merge(recipe, chunks, path, files)

    monkeypatch.setattr(webdataset, "merge_tar", counting)
    return counts


def add_zip(project, number, rows=7, photo=PHOTO, **more):
    members = {}
    for row in range(rows):
        members |= {f"{number}-{row}.jpg": photo, f"{number}-{row}.txt": b"photo %d" % row}
    method = zipfile.ZIP_DEFLATED if number % 2 else zipfile.ZIP_STORED
    return write_zip(project / f"raw/{number}.zip", members | more, method)


def configure(project, bounds="samples", **options):
    source = {"format": "zip", "files": "raw/*.zip", "key": "stem"}
    output = {"format": "webdataset", **BOUNDS[bounds]}
    return project.configure(**{"source": source, "output": output, "max_rejected": 1} | options)


def assert_as_merged(project):
    """Compare the result and the cached shards with those of a build that merges all."""
    other = Project(project.folder)
    other.config = project.config | {"output_dir": "other/results", "work_dir": "other/work"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(early_shards, "LEAST_INPUT_BYTES", math.inf)
        other.build()
    assert project.checksums() == other.checksums()
    names = [{entry.name for entry in p.cache().glob("shards/*")} for p in (project, other)]
    assert names[0] == names[1]


@pytest.mark.parametrize("bounds", BOUNDS)
@pytest.mark.parametrize(
    "steps", [[], [{"min_words": {"column": "caption", "count": 2}}]], ids=["plain", "light step"]
)
def test_most_shards_need_no_merge(project, merged, bounds, steps):
    for number in range(40):  # each with a rejected image
        add_zip(project, number, **{"bad.jpg": PHOTO[:50], "bad.txt": b"a b"})
    configure(project, bounds, steps=steps).build()
    assert project.counts() == {"read": 320, "written": 280, "rejected": 40}
    assert sum(merged) < 280 / 2
    assert_as_merged(project)


def test_each_split_has_its_own_tree(project, merged):
    for number in range(10, 50):
        add_zip(project, number)
    files = {"train": "raw/[12]*.zip", "test": "raw/[34]*.zip"}
    configure(project, source={"format": "zip", "files": files}).build()
    assert sum(merged) < 280 / 2
    assert_as_merged(project)


@pytest.mark.parametrize("option", [{"shuffle": True}, {"split": {"validation": 0.3}}], ids=str)
def test_nothing_is_written_early_for_a_plan_that_cannot_be_foreseen(project, monkeypatch, option):
    monkeypatch.delattr(early_shards, "_Shard")
    for number in range(20):
        add_zip(project, number)
    assert configure(project, **option).build().made["shards"] >= 8


@pytest.mark.parametrize(("name", "duplicates"), [("again/{}-1", 40), ("everywhere", 39)])
def test_a_job_stops_guessing_at_a_repeated_key(project, monkeypatch, name, duplicates):
    opened, shard = [], early_shards._Shard
    monkeypatch.setattr(early_shards, "_Shard", lambda *given: opened.append(1) or shard(*given))
    for number in range(40):
        stem = name.format(number)
        add_zip(project, number, **{f"{stem}.jpg": PHOTO, f"{stem}.txt": b"x"})
    configure(project).build()
    assert project.counts()["duplicate"] == duplicates
    assert len(opened) <= 6
    assert_as_merged(project)


def test_no_sample_of_an_input_that_fails_halfway_is_in_a_shard(project, monkeypatch):
    reject_broken, batches = pipeline.reject_broken, Counter()

    def failing(batch, field, ledger):
        batches[ledger] += 1
        if batches[ledger] == 3 and ledger.input_name.startswith("1"):
            raise BadFile("it ends here")
        return reject_broken(batch, field, ledger)

    monkeypatch.setattr(pipeline, "reject_broken", failing)
    for number in range(40):
        add_zip(project, number)
    configure(project, on_bad_file="skip").build()
    assert project.counts() == {"read": 29 * 7, "written": 29 * 7}
    assert_as_merged(project)


def test_a_job_that_fails_leaves_no_unfinished_shard(project, monkeypatch):
    fill = early_shards.EarlyShards._fill

    def failing(shards, encoded):
        fill(shards, encoded)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(early_shards.EarlyShards, "_fill", failing)
    for number in range(40):
        add_zip(project, number)
    with pytest.raises(OSError, match="No space left"):
        configure(project).build()
    assert not list(project.cache().rglob("shard.tar"))


@given(st.lists(st.integers(1, 9) | st.just(40), max_size=60), st.integers(1, 5))
def test_jobs_get_their_inputs_in_order_and_in_even_shares(loads, jobs):
    numbers, ranks = range(len(loads)), sorted(layout.rank(str(n)) for n in range(len(loads)))
    shares, plain = deal(numbers, loads, jobs, ranks), deal(numbers, loads, jobs)
    assert sorted(chain(*shares)) == sorted(chain(*plain)) == [*numbers]
    assert all(share == sorted(share) for share in shares)
    ours, best = ([sum(loads[n] for n in share) for share in one] for one in (shares, plain))
    assert max(ours, default=0) <= 1.1 * max(best, default=0)


def test_jobs_get_whole_nodes_of_the_tree():
    ranks = [number << 124 for number in (0, 1, 2, 4, 5, 8, 9, 10, 12, 13)]
    assert deal(range(10), [1] * 10, 2, ranks) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    assert deal(range(10), [1] * 10, 4, ranks) == [[0, 1, 2], [5, 6, 7], [3, 4], [8, 9]]


@pytest.mark.parametrize("seed", range(4))
def test_random_histories_of_uneven_zips_end_as_merged_builds(project, seed):
    """Sizes mislead the guess, keys repeat across zips, and some zips are empty or fill shards."""
    chance = random.Random(seed)
    configure(project, chance.choice([*BOUNDS])).config["allow_shrink"] = True
    for added in (30, 2, 20):
        for number in chance.sample(range(50), added):
            photo = image(chance.random(), size=(260, chance.choice([200, 200, 200, 120])))
            shared = {"shared.jpg": photo, "shared.txt": b"x"} if chance.random() < 0.1 else {}
            add_zip(project, number, chance.choice([0, 3, 5, 7, 7, 9, 9, 25]), photo, **shared)
        chance.choice(sorted(project.folder.glob("raw/*"))).unlink()
        project.build()
        assert_as_merged(project)


@given(
    st.dictionaries(
        st.integers(0, 1 << 20), st.tuples(st.integers(1, 9), st.integers(0, 9)), min_size=1
    )
)
def test_with_exact_sizes_each_foreseen_shard_is_one_that_the_tree_emits(leaves):
    """The leaves are played into open shards as a job does. One in ten is another job's."""
    ranks = sorted(leaves)
    sizes, luck = np.array([leaves[rank] for rank in ranks]).T
    runs = [[(leaf, row, 1, 1) for row in range(size)] for leaf, size in enumerate(sizes)]
    blocks = [(rank, [np.array(own, RUN)]) for rank, own in zip(ranks, runs, strict=True)]
    shards = layout.merge_up(blocks, None, Bounds(10, None))
    emitted = [[*zip(*expand(s.recipe), strict=True)] for s in shards if s.place == layout.MERGED]
    with mock.patch.object(layout, "CLOSE_CALL", 0):
        counts = layout.shards_by_first_leaf(ranks, sizes / 10 + 1e-9, luck > 0)
    opened, full = [], []
    for leaf in np.flatnonzero(luck).tolist():
        opened += [[] for _ in range(counts[leaf])]
        for row in range(sizes[leaf]):
            if opened:
                opened[-1].append((leaf, row))
                if len(opened[-1]) == 10:
                    full.append(opened.pop())
    assert not opened
    assert all(shard in emitted for shard in full)
    assert len(full) == len(emitted) or not luck.all()


@pytest.mark.parametrize(
    ("fills", "ours", "counts"),
    [
        ([0.6, 0.6, 0.5, 0.4], [1, 1, 1, 1], {0: 2}),
        ([0.3, 0.3, 0.6, 0.6], [1, 1, 1, 1], {2: 1}),
        ([0.4, 0.4, 0.4, 0.4], [1, 1, 1, 0], {0: 1}),
        ([0.4, 0.4, 0.4, 0.7], [1, 1, 1, 0], {}),
        ([1.5, 0.6, 0.6, 0.6], [1, 1, 1, 1], {2: 1}),
        ([0.5, 0.51, 0.9, 0.9], [1, 1, 1, 1], {2: 1}),
    ],
)
def test_no_shard_is_foreseen_that_is_in_doubt_or_needs_another_job(fills, ours, counts):
    assert layout.shards_by_first_leaf(range(4), np.array(fills), np.array(ours, bool)) == counts


@pytest.mark.slow
def test_large_zips_through_the_real_command_also_after_a_kill(project):
    photo = PHOTO[:-2] + random.Random(0).randbytes(5_000_000) + PHOTO[-2:]
    for number in range(0, 32, 2):
        assert add_zip(project, number, photo=photo).stat().st_size > 32 << 20
    configure(project).kill("convert", r"shard\.idx$")
    outcome = project.snakemake()
    logs = "".join(log.read_text() for log in project.cache().rglob("merge_remainders/*.log"))
    assert 0 < logs.count("Made shards/") < outcome.made["shards"]
    assert_as_merged(project)
