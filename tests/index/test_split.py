"""`split` by `group`, by `stratify`, and by the files that rows load."""

from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.core.samples.hashing import hash_bytes, uniform
from shardwright.util.errors import BuildError
from support.inputs import write, write_parquet
from support.planning import plan

SHARES = {"validation": 0.3, "test": 0.2}


def side(name, seed=0):
    (place,) = uniform(hash_bytes([name.encode()]), seed, "split")
    return "validation" if place < 0.3 else "test" if place < 0.5 else "train"


def planned(columns, **options):
    samples = [{"__key__": f"k{n}", **row} for n, row in enumerate(columns)]
    made = plan({"a": samples[:7], "b": samples[7:]}, **options)
    return [made.sides[n] for n in range(len(samples))]


@settings(max_examples=20)
@given(st.lists(st.none() | st.integers(0, 20), min_size=1), st.integers(0, 3))
def test_a_group_goes_by_a_seeded_hash_of_its_value(speakers, seed):
    split = {"shares": SHARES, "group": "speaker"}
    sides = planned([{"speaker": one} for one in speakers], split=split, seed=seed)
    names = (f"k{n}" if one is None else str(one) for n, one in enumerate(speakers))
    assert sides == [side(name, seed) for name in names]


@settings(max_examples=25)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=120), st.booleans())
def test_each_stratum_gets_its_shares_to_within_one_sample_or_group(speakers, grouped):
    rows = [{"speaker": one, "lang": ["en", "de", None][one % 3]} for one in speakers]
    split = {"shares": SHARES, "stratify": "lang", "group": "speaker" if grouped else None}
    sides = planned(rows, split=split)
    slack = max(Counter(speakers).values()) if grouped else 1
    for lang in ("en", "de", None):
        own = [one for one, row in zip(sides, rows, strict=True) if row["lang"] == lang]
        for name, share in (SHARES | {"train": 0.5}).items():
            assert abs(own.count(name) - share * len(own)) <= slack
    assert not grouped or len(set(zip(speakers, sides, strict=True))) == len(set(speakers))


@settings(max_examples=30)
@given(st.lists(st.lists(st.integers(0, 30), max_size=2), min_size=1, max_size=40))
def test_rows_that_files_link_take_the_side_of_the_first(files):
    first = list(range(len(files)))
    for _ in files:
        for n, own in enumerate(files):
            linked = (first[m] for m, other in enumerate(files) if {*own} & {*other})
            first[n] = min([first[n], *linked])
    rows = [{"loaded": own} for own in files]
    sides = planned(rows, source={"load": {"x": "a/{x}"}}, split=SHARES)
    assert sides == [side(f"k{n}") for n in first]


def test_captions_of_one_file_stay_together_by_default_and_a_new_split_converts_nothing(project):
    for n in range(20):
        write(project / f"notes/{n}.txt", f"note {n}")
    for name, start in {"a": "", "b": "./"}.items():
        write_parquet(project / f"{name}.parquet", {"file": [f"{start}{n}.txt" for n in range(20)]})
    source = {"format": "parquet", "files": "*.parquet", "load": {"note": "notes/{file}"}}
    project.configure(source=source, output={"format": "parquet"}).build()

    def sides():
        found = defaultdict(set)
        for split in ("train", "test"):
            for row in project.rows(split=split):
                found[row["note"]].add(split)
        return Counter(map(len, found.values()))

    assert project.configure(split={"test": 0.5}).build().made["parts"] == 0
    assert sides() == {1: 20}
    project.configure(split={"shares": {"test": 0.5}, "group": "__key__"}).build()
    assert sides()[2] > 3
    with pytest.raises(BuildError, match=r"split\.group: there is no column 'flie'"):
        project.configure(split={"shares": {"test": 0.5}, "group": "flie"}).build()
    with pytest.raises(BuildError, match=r"split\.shares: is required"):
        project.configure(split={"group": "file"}).build()


def test_a_mix_divides_groups_anew_and_keeps_copies_together(project):
    write_parquet(project / "a.parquet", {"speaker": range(200)})
    parquet, split = {"format": "parquet"}, {"shares": {"test": 0.3}, "group": "speaker"}
    project.configure("pool", source=parquet | {"files": "a.parquet"}, split=split, output=parquet)
    project.configure(source={"mix": {"pool": 2}}, output=parquet)
    for group in ("speaker", "__key__"):
        project.configure(split={"shares": {"validation": 0.25}, "group": group}).build()
        train, validation = (
            {row["speaker"] for row in project.rows(split=name)} for name in ("train", "validation")
        )
        assert 0.15 < len(validation) / len(train | validation) < 0.35
        assert not train & validation


def test_small_strata_do_not_all_round_the_same_way():
    rows = [{"label": n // 5} for n in range(2000)]
    split = {"shares": {"validation": 0.1, "test": 0.1}, "stratify": "label"}
    sizes = Counter(planned(rows, split=split))
    assert 170 < sizes["validation"] < 230 and sizes["validation"] + sizes["test"] == 400


@pytest.mark.parametrize("seed", range(10))
def test_a_stratum_of_one_sample_and_a_large_group_stay_in_train(seed):
    rows = [{"lang": "en", "site": f"en{max(n, 89)}"} for n in range(100)]
    rows += [{"lang": f"rare{n}", "site": f"rare{n}"} for n in range(20)]
    split = {"shares": {"validation": 0.1}, "group": "site", "stratify": "lang"}
    sides = planned(rows, split=split, seed=seed)
    assert {*sides[:90], *sides[100:]} == {"train"}


def test_a_second_glob_that_moves_samples_is_warned_of(project, capfd):
    for name in ("2023/a", "2023/b", "2024/c"):
        write_parquet(project / f"{name}.parquet", {"n": [1, 2, 3]})
    project.configure(split=SHARES, output={"format": "parquet"})
    for files in ("2023/a.parquet", "2023/*.parquet"):
        project.configure(source={"format": "parquet", "files": files}).build()
    assert "new name" not in capfd.readouterr().err
    project.configure(source={"format": "parquet", "files": ["2023/*", "2024/*"]}).build()
    assert "2023/a.parquet seems to be an earlier input" in capfd.readouterr().err
