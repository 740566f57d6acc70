"""The source `google_tn`, without a tokenizer."""

import gzip
import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacremoses import MosesTokenizer

from shardwright.cli.demo.normalization import corpus
from shardwright.formats.google_tn import read as source
from shardwright.formats.google_tn import sentences
from shardwright.formats.google_tn.instances import BACKWARD, FORWARD, Tokens
from shardwright.formats.google_tn.moses import moses_for
from shardwright.formats.google_tn.settings import ENGLISH_CLASSES
from shardwright.util.errors import BuildError
from support import REAL_DATA, needs_real_data
from support.inputs import write
from support.language import EXAMPLES, sentence
from support.project import Project

LANGUAGES = ("en", "ru", "de", "multilingual")
PLAIN_MOSES = {lang: MosesTokenizer(lang) for lang in LANGUAGES}


def plain_moses(text, lang):
    return PLAIN_MOSES[lang].tokenize(text, escape=False, return_str=True).split()


def build(project, content, name="tn.v1.tsv", threads=1, dataset=None, **options):
    write(project / f"raw/{name}", content)
    project.configure(
        source={"format": "google_tn", "files": "raw/*", **options},
        output={"format": "webdataset", "members": {"json": "*"}},
        **dataset or {},
    ).build(threads=threads)
    return [json.loads(sample["json"]) for sample in project.samples()]


def marked(text):
    return text.replace("[", "<extra_id_0> ").replace("]", " <extra_id_1>")


def test_worked_examples(project):
    rows = build(project, "".join(EXAMPLES.values()), mode="joint", shuffle_sentences=False)
    phone = "five five five sil o one four two"
    expected = [
        ("0 old ferry carried [forty two] cars every single", "42"),
        ("1 old ferry carried [42] cars every single", "forty two"),
        ("0 On [may third nineteen ninety eight]  Ann's cafe", "May 3 , 1998"),
        ("1 On [May 3 , 1998] , Ann 's", "may third nineteen ninety eight"),
        ("0 Ann's cafe took [four dollars fifty cents]", "$ 4.50"),
        ("1 's cafe took [$ 4.50] .", "four dollars fifty cents"),
        ("0 [twelve kilometers] ( seven point five miles )", "12 km"),
        ("1 [12 km] ( 7.5 mi", "twelve kilometers"),
        ("0 twelve kilometers ( [seven point five miles] )", "7.5 mi"),
        ("1 12 km ( [7.5 mi] )", "seven point five miles"),
        (f"0 Call [{phone}] Dr. Lee at", "555-0142"),
        ("1 Call [555-0142] Dr. Lee at", phone),
        ("0 Dr. Lee at [nine thirty a m]", "9 : 30 a.m."),
        ("1 Dr. Lee at [9 : 30 a.m.]", "nine thirty a m"),
    ]
    assert [(r["input"], r["target"]) for r in rows] == [(marked(i), t) for i, t in expected]
    assert [row["direction"] for row in rows] == [0, 1] * 7
    assert [row["semiotic_class_id"] for row in rows[::2]] == [1, 2, 9, 8, 8, 13, 14]
    assert rows[3]["input_center"] == "May 3 , 1998"


def test_a_wider_span_speaks_silence_only_going_forward():
    data = EXAMPLES["B"].encode().split(b"<eos>")[0]
    parsed, _ = sentences.parse_tokens([sentences.Sentence(data, 1, 0)], ENGLISH_CLASSES)
    tokens, span = Tokens(parsed, "en"), (np.array([0, 0]), np.array([3, 3]))
    forward, backward = (
        tuple(texts[0].as_py() for texts in tokens.strings(direction, *span).values())
        for direction in (FORWARD, BACKWARD)
    )
    date = "On may third nineteen ninety eight"
    assert forward[::2] == (marked("1 [On May 3 , 1998 ,] Ann 's cafe"), f"{date} ,")
    assert backward[::2] == (marked(f"0 [{date}] Ann's cafe took"), "On May 3 , 1998")


def test_augmenting_follows_each_instance_with_a_wider_one(project):
    rows = build(project, sentence("a|b|c|CARDINAL/1/one|d|e|f") * 30, mode="joint", augment=True)
    assert [row["direction"] for row in rows] == [0, 0, 1, 1] * 30
    assert {row["target"] for row in rows[2::4]} == {"one"}
    wider = {f"{left} one {right}" for left in ("c", "b c") for right in ("d", "d e")}
    assert {row["target"] for row in rows[3::4]} == wider
    assert project.counts() == {"read": 120, "written": 120}  # so no key is there twice


@pytest.mark.parametrize(
    ("lang", "expected"),
    [
        ("en", "Ann 's Dr. Lee 3 . Mai"),
        ("de", "Ann ' s Dr. Lee 3. Mai"),
        ("ru", "Ann ' s Dr . Lee 3 . Mai"),
        ("multilingual", "Ann ' s Dr. Lee 3 . Mai"),
    ],
)
def test_languages(project, lang, expected):
    [row] = build(project, sentence("PLAIN/Ann's Dr. Lee 3. Mai/x"), lang=lang)
    assert row["input_center"] == expected


PIECES = [*"abZ19-.,'`\"$(/ \t\xa0\x01\x1céЖж東½_", " ", " ", "Dr", "No", "DOT", "MULTI", "..", "s"]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=10), st.sampled_from(LANGUAGES))
def test_the_shortcut_equals_moses(pieces, lang):
    for text in ("".join(pieces), " ".join(pieces)):
        assert moses_for(lang).words(text) == plain_moses(text, lang)


def test_the_shortcut_equals_moses_on_every_character_that_it_skips():
    moses = moses_for("en")
    for text in ("".join(sorted(moses.INERT)), " ".join(map(chr, range(33, 0x3000))), "DOTMULTI"):
        assert moses.words(text) == plain_moses(text, "en")


@needs_real_data
def test_the_shortcut_equals_moses_on_real_text():
    lines = (REAL_DATA / "google_tn/output-00099-of-00100").read_text().splitlines()
    written = [line.split("\t")[1] for line in lines]
    for start in random.Random(0).sample(range(len(written)), 2000):
        text = " ".join(written[start : start + 3])
        assert moses_for("en").words(text) == plain_moses(text, "en")


CLEAN = corpus(0, 12).decode() + sentence('PUNCT/"/sil|None|PLAIN/<eos>/end|CARDINAL/7/seven')


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "\n" + CLEAN.replace("\n", "\n \n"),
        CLEAN.removesuffix("\n<eos>\t<eos>\n"),
        CLEAN.replace("<eos>\t<eos>\n", " <eos>\n<eos>\t<eos>\n"),
    ],
    ids=["crlf", "bom", "blank lines", "no last eos", "bare and doubled eos"],
)
def test_files_as_people_save_them(project, tmp_path, monkeypatch, saved):
    expected = build(Project(tmp_path / "clean"), CLEAN)
    assert marked('1 " None [< eos >] 7') in [row["input"] for row in expected]
    monkeypatch.setattr(source, "BLOCK_BYTES", 50)
    assert build(project, saved) == expected
    assert "rejected" not in project.counts()


def test_a_bad_line_rejects_its_sentence(project):
    good = sentence("à|CARDINAL/1/one").encode()
    bad = [b"CARDINAL\t2\n", b"NUMBER\t2\ttwo\n", b"PLAIN\tcaf\xe9\t<self>\n"]
    content = good + b"".join(b"CARDINAL\t3\tthree\n" + line + good for line in bad) + good
    with pytest.raises(BuildError, match="malformed line: line 5 should have 3 fields, not 2"):
        build(project, content)
    assert len(build(project, content, dataset={"max_rejected": 1})) == 2
    assert project.counts() == {"read": 5, "written": 2, "rejected": 3}
    assert [(drop["position"], drop["reason"][:34]) for drop in project.dropped()] == [
        (5, "malformed line: line 5 should have"),
        (10, "unknown class: line 10 has 'NUMBER"),
        (15, "not UTF-8: line 15"),
    ]


@pytest.mark.parametrize(
    "content", [gzip.compress(CLEAN.encode()), CLEAN.encode("utf-16"), CLEAN.replace("\n", "\r")]
)
def test_a_file_saved_in_another_way_gives_the_same_instances(project, content):
    assert build(project, content) == build(project, CLEAN)


def test_own_classes(project):
    [row] = build(project, sentence("NUMBER/2/two"), classes=["WORD", "NUMBER"])
    assert row["semiotic_class_id"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\3\4", "zip archive"),
        (CLEAN.replace("\t", ","), "neither a token nor an `<eos>` line"),
    ],
)
def test_another_kind_of_file_is_not_one_bad_sentence(project, content, message):
    write(project / "raw/good", corpus(1, 200))
    with pytest.raises(BuildError, match=f"tn.v1.tsv: .*{message}"):
        build(project, content)


def test_an_empty_file_has_no_instances(project):
    write(project / "raw/empty", "")
    assert len(build(project, EXAMPLES["A"])) == 1


def test_the_shuffle_follows_seed_and_name_and_keeps_sentences_together(tmp_path):
    content = "".join(sentence(f"DIGIT/{n}/a|DIGIT/{n}/b") for n in range(20))

    def order(folder, **options):
        rows = build(Project(tmp_path / folder), content, **options)
        return [int(row["input_center"]) for row in rows]

    first = order("a")
    assert first[::2] == first[1::2] != sorted(first[::2]) == list(range(20))
    assert first == order("elsewhere")
    assert first != order("b", dataset={"seed": 1})
    assert first != order("c", name="other")


def test_threads_change_no_byte(project, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SENTENCES", 2)
    content, other = corpus(0, 100) + b"broken\n", Project(tmp_path / "other")
    build(project, content, augment=True)
    build(other, content, threads=2, augment=True)
    assert project.checksums() == other.checksums()
