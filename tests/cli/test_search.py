"""`shardwright search` and the vector index."""

import datetime
import shutil

import lance
import lancedb
import numpy as np
import pyarrow as pa
import pytest

from shardwright.formats.lance import table as tables
from shardwright.util.errors import BuildError
from support.clip import TOKENS, cosines, reference_vectors, tiny_clip
from support.inputs import image, write, write_parquet
from support.project import Project
from support.search import hits, run_search
from support.tables import open_table, read_table

pytestmark = pytest.mark.xdist_group("clip")

RESULT = "results/data"
TRICKY = '<script>alert("x")</script> [bold]\x1b[31m{{ 7 * 7 }}'


def build(project, model, **dataset):
    columns = {
        "n": list(range(12)),
        "image": [image(n % 11, "PNG") for n in range(12)],
        "caption": [TRICKY, *(f"photo {n}" for n in range(1, 12))],
        "score": [float("nan"), *range(1, 12)],
        "taken": [datetime.datetime(2022, 8, 7)] * 12,
        "odd name": [b"\xff"] * 12,
        "Mixed-Case": [[b"\xff"]] * 12,
    }
    write_parquet(project / "raw/a.parquet", columns)
    project.configure(
        source={"format": "parquet", "files": "raw/*.parquet", "key_column": "n"},
        embed={"model": model, "normalize": False},
        dedup={"column": "image"},
        output={"format": "lance"},
        **dataset,
    ).build()
    return project


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("search"))
    return build(project, tiny_clip(), split={"validation": 1e-9})


def test_text_ranks_by_cosine(built):
    query = reference_vectors(tiny_clip(), texts=["a cat"], max_length=TOKENS)
    scores = cosines(read_table(built)["vector"].to_pylist(), query)
    found = hits(built.folder, RESULT, "a cat", "-k", 4)
    assert [hit["__key__"] for hit in found] == [str(n) for n in np.argsort(-scores)[:4]]
    assert [hit["score"] for hit in found] == pytest.approx(sorted(scores)[::-1][:4], abs=1e-4)


def test_an_image_finds_itself(built, tmp_path):
    query = write(tmp_path / "query.png", image(0, "PNG"))
    found = hits(built.folder, RESULT, "--image", query, "-k", 10**12)
    assert len(found) == 11
    assert found[0] == {
        "__key__": "0",
        "score": pytest.approx(1, abs=1e-4),
        "n": 0,
        "caption": TRICKY,
        "score_": None,
        "taken": "2022-08-07T00:00:00",
        "Mixed-Case": ["/w=="],
    }


def test_the_filter_applies_before_the_nearest_are_chosen(built):
    found = hits(built.folder, RESULT, "a cat", "-k", 3, "--where", "n < 2 OR caption = 'photo 7'")
    assert sorted(hit["n"] for hit in found) == [0, 1, 7]
    assert hits(built.folder, RESULT, "a cat", "--where", "n > 10") == []
    assert hits(built.folder, RESULT, "a cat", "--split", "validation") == []


@pytest.mark.parametrize(
    "tail",
    [
        ", n = 0",
        "; n = 0",
        ";",
        " n = 0",
        " LIMIT 1",
        " ORDER BY n",
        " AS small",
        " UNION SELECT 1",
        ")",
        ") OR (n = 7",
        "), (n = 7",
        " AS boolean), CAST(n",
        " -- AND n = 0",
        ") --",
        " /* AND n = 0",
    ],
)
def test_a_filter_is_one_whole_condition(built, tail):
    with pytest.raises(BuildError, match="--where: "):
        run_search(built.folder, RESULT, "a cat", "--where", f"n < 2{tail}")


@pytest.mark.parametrize(
    "where",
    [
        "n IN (0, 1)",
        "(n == 0) OR (n == 1)",
        "n BETWEEN 0 AND 1\n",
        "n < 2 AND (caption IS NULL OR caption != 'it''s), ; -- /*')",
        "NOT CAST(n AS double) >= 2 AND `n` IS NOT NULL",
    ],
)
def test_a_whole_condition_may_hold_commas_and_brackets(built, where):
    found = hits(built.folder, RESULT, "a cat", "--where", where)
    assert sorted(hit["n"] for hit in found) == [0, 1]


def test_text_stays_text_in_the_terminal_and_the_sheet(built, tmp_path):
    sheet = tmp_path / "new" / "sheet.html"
    shown = run_search(built.folder, RESULT, "<b>cat", "-k", 11, "--html", sheet).stdout
    assert "[bold]" in shown and "\x1b" not in shown and "photo 10" in shown
    page = sheet.read_text()
    assert page.count('src="data:image/jpeg;base64,') == 11
    assert "<script" not in page and "&lt;script&gt;" in page and "{{ 7 * 7 }}" in page
    assert "&lt;b&gt;cat" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([RESULT], "either a text"),
        ([RESULT, " "], "either a text"),
        ([RESULT, "cat", "--image", "config.yaml"], "either a text"),
        ([RESULT, "--image", "config.yaml"], "config.yaml: bad image"),
        ([RESULT, "--image", "gone.png"], "Cannot read gone.png"),
        (["results", "cat"], "manifest.json is missing"),
        ([RESULT, "cat", "--split", "trian"], "Did you mean 'train'"),
        ([RESULT, "cat", "--where", "colour = 1"], r"--where: [^/]*colour[^/]*SQL"),
        ([RESULT, "cat", "--where", "n >"], r"--where: [^/]*SQL"),
        ([RESULT, "cat", "--where", "n"], r"--where: [^/]*SQL"),
        ([RESULT, "cat", "--html", f"{RESULT}/report.html"], "inside the dataset"),
    ],
)
def test_mistakes_are_explained(built, arguments, message):
    with pytest.raises(BuildError, match=message):
        run_search(built.folder, *arguments)


def test_a_dataset_without_vectors_says_how_to_get_them(project):
    build(project, tiny_clip()).configure(embed=None).build()
    with pytest.raises(BuildError, match=r"has no vectors.*`embed"):
        run_search(project.folder, RESULT, "a cat")


def test_a_local_model_is_found_or_asked_for(project, tmp_path):
    shutil.copytree(tiny_clip(), project / "models/clip")
    build(project, "models/clip")
    expected = hits(project.folder, RESULT, "a cat")
    assert hits(tmp_path, project.result(), "a cat") == expected
    shutil.rmtree(project / "work")
    assert hits(tmp_path, project.result(), "a cat") == expected

    moved = shutil.move(project / "models/clip", tmp_path / "moved")
    shutil.copytree(tiny_clip(seed=1), project / "models/clip")
    with pytest.raises(BuildError, match=r"local model, 'clip'.*--model"):
        run_search(project.folder, RESULT, "a cat")
    assert hits(project.folder, RESULT, "a cat", "--model", moved) == expected
    assert "differs" in run_search(project.folder, RESULT, "a", "--model", "models/clip").stderr
    with pytest.raises(BuildError, match="vectors of 8 numbers"):
        run_search(project.folder, RESULT, "a cat", "--model", tiny_clip(seed=1, size=8))


def test_a_large_table_is_indexed_and_a_small_one_is_not(built, project, monkeypatch):
    assert not open_table(built).has_index
    monkeypatch.setattr(tables, "INDEX_FROM_ROWS", 10)
    build(project, tiny_clip())
    assert open_table(project).has_index
    assert project.manifest()["splits"]["train"]["index"]["metric"] == "cosine"
    keys = [[hit["__key__"] for hit in hits(p.folder, RESULT, "a cat")] for p in (built, project)]
    assert keys[0] == keys[1]


def test_recall_on_100_000_clustered_vectors(tmp_path):
    """With the reader's default settings, and on vectors of unequal length."""
    chance, size = np.random.default_rng(0), 64
    centres = chance.standard_normal((300, size), np.float32)
    points = centres[chance.integers(0, len(centres), 100_050)]
    points += 0.5 * chance.standard_normal(points.shape, np.float32)
    points *= chance.uniform(1, 10, (len(points), 1))
    queries, vectors = points[:50], points[50:]
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), size)
    rows = pa.table({"n": np.arange(len(vectors)), "vector": column})
    assert tables.add_index(lance.write_dataset(rows, tmp_path / "train.lance"))

    table = lancedb.connect(tmp_path).open_table("train")
    assert "ANN" in table.search(queries[0]).explain_plan()
    truths = np.argsort(-queries @ vectors.T / np.linalg.norm(vectors, axis=1))[:, :10]
    found = [table.search(query).limit(10).to_arrow()["n"].to_numpy() for query in queries]
    assert np.mean([np.isin(*pair) for pair in zip(truths, found, strict=True)]) >= 0.95
