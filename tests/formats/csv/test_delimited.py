"""CSV and TSV as people save them."""

import bz2
import csv
import gzip
import io
import lzma
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from shardwright.config.text import DelimitedSettings
from shardwright.core import text_stream as stream
from shardwright.formats.csv import cells as cutting
from shardwright.formats.csv.cells import Dialect, careful_rows, quick_columns
from shardwright.formats.csv.file import DelimitedFile
from shardwright.util.errors import BadFile
from support.inputs import image, write
from support.text import read_text

CLEAN = 'file,caption,size\n007.jpg,"café, ""crème""",3\nb.jpg,NA,4\nc.jpg,it’s 5 €,5\n'
ROWS = [
    {"file": "007.jpg", "caption": 'café, "crème"', "size": 3},
    {"file": "b.jpg", "caption": "NA", "size": 4},
    {"file": "c.jpg", "caption": "it’s 5 €", "size": 5},
]
TABLE = list(csv.reader(io.StringIO(CLEAN)))


def written(rows, **options):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **options}).writerows(rows)
    return file.getvalue()


def tsv(*captions):
    return "file\tcaption\n" + "".join(f"{n}.jpg\t{text}\n" for n, text in enumerate(captions))


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:9].encode()) + gzip.compress(CLEAN[9:].encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "crlf twice": CLEAN.replace("\n", "\r\r\n"),
    "some crlf": CLEAN.replace("4\n", "4\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "utf-16 from Excel": written(TABLE, dialect="excel-tab", lineterminator="\r\n").encode(
        "utf-16"
    ),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "semicolons": written(TABLE, delimiter=";"),
    "bars": written(TABLE, delimiter="|"),
    "sep hint": "sep=;\n" + written(TABLE, delimiter=";"),
    "all quoted": written(TABLE, delimiter="\t", quoting=csv.QUOTE_ALL),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Our photos\n" + CLEAN,
    "title in a sheet": "Our photos,,\n,,\n" + CLEAN,
    "title with commas": "Photos, by Ann, in May\n\n" + CLEAN,
    "export details above": "Photos\nExported:,2024-05-01\n" + CLEAN,
    "comments": "# made by a script, today\n# version 2\n" + CLEAN,
    "margins": written([["", *row, "", ""] for row in TABLE]),
    "delimiter after each row": CLEAN.replace("\n", ",\n").replace("size,", "size"),
    "spaces after commas": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "spaces except before quotes": CLEAN.replace(",", ", ")
    .replace(",  ", ", ")
    .replace(', "c', ',"c'),
    "groups above the names": "Photo,,Facts\n" + CLEAN,
    "spaces in the header": CLEAN.replace("file,caption", "file , caption"),
    "joined with cat": CLEAN.replace("c.jpg", "\ufefffile,caption,size\nc.jpg"),
}


@pytest.mark.parametrize("block", [3, 1 << 20])
@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_as_the_clean_one(how, block, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", block)
    read = read_text(SAVED[how])
    assert (read.rows, read.rejected) == (ROWS, [])


def test_guesses_are_told():
    assert read_text(CLEAN).warnings == ""
    assert "Windows-1252" in read_text(SAVED["windows-1252"]).warnings
    assert "UTF-16" in read_text(SAVED["utf-16 from Excel"]).warnings
    assert "`encoding`" in read_text("f,c\nx,a caption, Żółta łódź\n".encode("cp1250")).warnings
    assert "taken for the header" in read_text("what a fine day,joy\nso dull,gloom\n").warnings
    assert "a title above the header" in read_text(SAVED["title"]).warnings
    assert "line_end" in read_text(SAVED["some crlf"]).warnings
    assert "repeat> the header" in read_text(SAVED["joined with cat"]).warnings


@pytest.mark.parametrize(
    "captions",
    [
        ['"open', "plain", '12" pizza', "last"],
        ['"open', "plain", 'pizza 12"', 'a 5" nail'],
        ['"Wholly in quotes"', "plain", "last"],
        ['"Wholly, in quotes"', "plain, too"],
        ['"Wholly in quotes"', '"Yes" she said'],
        ["NA", "null", "None", "nan", "", " padded ", "007", "1.10"],
        ["one\rtwo", "ends\r", "\rstarts"],
        ["1", "2"],
    ],
)
def test_an_unquoted_tsv_keeps_its_captions(captions):
    assert read_text(tsv(*captions), suffix="tsv").column("caption") == captions


def test_a_tsv_from_pandas_keeps_its_captions():
    import pandas as pd

    captions = ["a\ttab", 'say "hi"', "two\nlines", "bare\rreturn", '"whole"', "", "x\ny\tz", "\r"]
    frame = pd.DataFrame({"file": [f"{n}.jpg" for n in range(8)], "caption": captions})
    assert read_text(frame.to_csv(sep="\t", index=False)).column("caption") == captions


@pytest.mark.parametrize(
    ("captions", "line", "as_csv"),
    [
        (['"open', "plain", 'pizza 12"'], 2, ["open\n1.jpg\tplain\n2.jpg\tpizza 12"]),
        (["plain", '"Hello, you"'], 3, ["plain", "Hello, you"]),
        (['"alone"'], 2, ["alone"]),
        (['"a ""b"""', '5" nail'], 3, ['a "b"', '5" nail']),
    ],
)
def test_quotes_that_can_be_read_in_two_ways_need_the_setting(captions, line, as_csv):
    with pytest.raises(BadFile, match=f"line {line} .*`quoting: none`"):
        read_text(tsv(*captions))
    assert read_text(tsv(*captions), quoting="none").column("caption") == captions
    assert read_text(tsv(*captions), quoting="csv").column("caption") == as_csv


def test_stray_quotes_late_in_a_quoted_file_swallow_nothing():
    text = tsv('"a ""b"""', *["plain"] * 500, '"open', 'pizza 12"', '5" nail')
    with mock.patch.object(stream, "BLOCK_BYTES", 1024), pytest.raises(BadFile, match="line 503"):
        read_text(text)


def test_quotes_that_writers_add_are_removed():
    assert read_text(tsv('"a"', '"b"', "", '"c"')).column("caption") == ["a", "b", "", "c"]
    assert read_text(tsv('""', "b")).column("caption") == ["", "b"]
    excel = tsv('"red, ripe"', "plain").replace("\n", "\r\n")
    assert read_text(excel).column("caption") == ["red, ripe", "plain"]
    assert read_text('a,b\nx,"y"\nz,5" nail\n').column("b") == ["y", '5" nail']


def test_backslashes_before_quotes_need_the_setting():
    text = 'a,b\nx,"say \\"hi\\", you"\ny,"c:\\\\"\n'
    with pytest.raises(BadFile, match=r"line 2 .*`quoting: backslash`"):
        read_text(text)
    assert read_text(text, quoting="backslash").column("b") == ['say "hi", you', "c:\\"]


def test_the_setting_is_asked_for_before_any_row_counts_as_bad(tmp_path):
    """A side table stops at its first bad row, with a hint that would not help."""
    path = write(tmp_path / "a.csv", 'a,b\nx,"plain, quoted"\ny,"say \\"hi\\", you"\n')
    file = DelimitedFile(str(path), path.name, DelimitedSettings(), None)
    with pytest.raises(BadFile, match=r"line 3 .*`quoting: backslash`"):
        next(file.read_text(file.names))


def test_bad_rows_are_rejected_with_their_line():
    text = b'Title\na,b\nx,"two\nlines \xc3\xa9"\nshort\ny,1,long\n\nz,caf\xe9\nw,"p,q"\nv,"cut'
    read = read_text(text)
    assert read.column("a") == ["x", "w"]
    assert [reason.split(" has")[0].split(" is")[0] for reason in read.rejected] == [
        "wrong number of cells: line 5",
        "wrong number of cells: line 6",
        "not UTF-8: line 8",
        "broken quotes: line 10",
    ]


def test_a_column_without_a_name_is_kept_if_it_has_values():
    assert read_text(",a,\n0,x\0,y\n").rows == [{"column_1": 0, "a": "x\0", "column_3": "y"}]


@pytest.mark.parametrize("line", ["# note {n}", "Station {n} was moved"])
def test_a_long_title_is_left_out(line):
    title = "".join(line.format(n=n) + "\n" for n in range(90))
    read = read_text(title + "name,score\n" + "".join(f"n{n},{n}\n" for n in range(300)))
    assert read.rows == [{"name": f"n{n}", "score": n} for n in range(300)]


def test_a_header_is_never_taken_for_a_title():
    read = read_text("file,caption\na.jpg,one, two\nb.jpg,red, ripe\nc.jpg,plain\n")
    assert (read.rows, len(read.rejected)) == ([{"file": "c.jpg", "caption": "plain"}], 2)
    for name in ("text", "review text"):
        read = read_text(f"{name}\nWell, hello you\nNo, thank you\n", suffix="tsv")
        assert read.column(name) == ["Well, hello you", "No, thank you"]


@pytest.mark.parametrize(
    ("text", "message", "settings", "rows"),
    [
        ("a.jpg,x\nb.jpg,y\n", "line 1 looks like data", {"columns": ["f", "c"]}, 2),
        ("i loved it,joy\nso dull,gloom\nat last,joy\n", "like data", {"columns": ["t", "l"]}, 3),
        ("Ann,1999,2004\nBob,1980,1991\n", "like data", {"columns": ["n", "a", "b"]}, 2),
        ("a|b,c\nd|e,f\n", "two ways. Set `delimiter`", {"delimiter": "|"}, 1),
        ("2020,2021\n1,2\n", "`header: true`", {"header": True}, 1),
        ("c,c\nx,y\n", "two columns named 'c'", {"header": True, "columns": ["f", "c"]}, 1),
        ("f,c\nx,Привет мир\n".encode("cp1251"), "`encoding`", {"encoding": "cp1251"}, 1),
        ("f,c\nx,東京の写真\n".encode("shift_jis"), "`encoding`", {"encoding": "sjis"}, 1),
        ("f,c\nx,crème\n".encode("mac_roman"), "`encoding`", {"encoding": "mac_roman"}, 1),
    ],
)
def test_an_unclear_file_names_the_setting_that_decides_it(text, message, settings, rows):
    with pytest.raises(BadFile, match=message):
        read_text(text)
    assert len(read_text(text, **settings).rows) == rows


@pytest.mark.parametrize(
    "text",
    [
        "I loved it.,joy\nSo dull!,gloom\nIt was fine.,calm\n",
        "a dog runs on the beach,dog\ntwo cats sleep on a sofa,cat\na bird sits on a wire,bird\n",
        "Who wrote it?,Ann\nWhere is it?,Rome\nWhat is it?,tea\n",
        "今日は晴れです。,a\n雨が降った。,b\n寒い。,c\n",
        "clips/ann,yes\nclips/bob,no\nclips/cy,maybe\n",
        "ann.pdf,tax\nbob.pdf,law\ncy.pdf,art\n",
        "ann@a.org,Ann\nbob@b.com,Bob\ncy@c.de,Cy\n",
        "ann.jpg,NA\nbob.jpg,3\ncy.jpg,4\n",
        "https://a.org/x,cat\nhttps://b.org/y,dog\nhttps://c.org/z,cow\nnone,hen\n",
    ],
)
def test_a_first_row_that_reads_like_the_others_is_not_lost(text):
    with pytest.raises(BadFile, match=r"line 1 looks like data.*`columns"):
        read_text(text)
    assert len(read_text(text, columns=["x", "y"]).rows) == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "text,label\nI loved it.,joy\nSo dull!,gloom\n",
        "Name,What did you think of it?\nAnn,I loved it a great deal.\nBob,It was so dull.\n",
        "Age,Tell us about your stay.\n31,I loved it.\n45,It was dull.\n",
        "Item,Description of the item\ncup,A cup for tea or coffee\npot,A pot for tea or soup\n",
        "user.name,user.email\nann.lee,ann@a.org\nbob.ray,bob@b.org\n",
        "image/path,yes/no\nclips/ann,n/a\nclips/bob,n/a\n",
    ],
)
def test_an_ordinary_header_is_not_taken_for_data(text):
    assert len(read_text(text).rows) == 2


@pytest.mark.parametrize("header", ["country,2019,2020", "country,1/22/20,1/23/20", "id,0,1,2"])
def test_years_dates_and_counts_can_name_columns(header):
    numbers = ",17.5" * header.count(",")
    read = read_text(f"{header}\nChad{numbers}\nPeru{numbers}\n")
    assert (list(read.types), len(read.rows)) == (header.split(","), 2)


def test_commas_in_prose_are_not_the_delimiter():
    text = "".join(f"LJ-{n}|Line {n}, aloud.|Line {n}, aloud.\n" for n in range(4))
    assert read_text(text, columns=["id", "text", "plain"]).column("id")[1] == "LJ-1"


def test_a_quoted_cell_may_span_many_blocks_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 50)
    book = "Well, so it went on\n" * 500
    text = written([("title", "text"), ("a", book), ("b", "end")], quoting=csv.QUOTE_ALL)
    assert read_text(text).column("text") == [book, "end"]
    monkeypatch.setattr(cutting, "MAX_QUOTED_CHARACTERS", 9000)
    with pytest.raises(BadFile, match="quote in line 2 is still open"):
        read_text(text)


def test_settings_overrule_detection():
    read = read_text(
        "x:y\na:b\n NA :1,5\nz:NA\n", delimiter=":", skip_rows=1, decimal=",", nulls="NA"
    )
    assert read.rows == [{"a": " NA ", "b": 1.5}, {"a": "z", "b": None}]
    assert read_text("a,b\n x ,y\r\n", trim=True, line_end="lf").rows == [{"a": "x", "b": "y\r"}]
    assert "'b' looks like numbers" in read_text("a;b\nx;1,5\n").warnings
    with pytest.raises(BadFile, match="looks like a header"):
        read_text("a,b\nx,y\n", columns=["a", "b"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04rest", "Excel"),
        (b"<!DOCTYPE html>\n", "web page"),
        (image(1), "not text"),
        (b'{"a": 1}\n', "format: jsonl"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (CLEAN.encode("utf-16")[:-1], "not valid utf-16"),
    ],
)
def test_another_kind_of_file_is_refused(content, message):
    with pytest.raises(BadFile, match=message):
        read_text(content)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "-20"], [1, None, -20]),
        (["1", "2.5", "3.0", "1e-05", "0.30000000000000004"], [1.0, 2.5, 3.0, 1e-5, 0.1 + 0.2]),
        (["TRUE", "false", ""], [True, False, None]),
        ([str(2**53 + 1), "1"], [2**53 + 1, 1]),
        *(
            (cells, cells)
            for cells in (
                ["007", "8"],
                ["1.10", "1.1"],
                ["+1", "2"],
                ["-0", "2"],
                ["1.5 2", "2"],
                ["12e45", "2"],
                ["1e+999", "2"],
                ["NA", "2"],
                ["true", "1"],
                ["", ""],
                [str(2**53 + 1), "0.5"],
                [str(2**63), "1"],
                ["0.12345678901234567891", "1"],
            )
        ),
    ],
)
def test_a_column_gets_a_type_only_where_nothing_is_lost(cells, values):
    one_file = read_text("k,v\n" + "".join(f"x,{cell}\n" for cell in cells))
    assert list(map(repr, one_file.column("v"))) == list(map(repr, values))
    files = [f"k,v\nx,{cell}\n" for cell in cells]
    assert read_text(*files).rows == one_file.rows
    assert read_text(*files[::-1]).rows == one_file.rows[::-1]


def test_a_wide_file_keeps_its_rows_and_line_numbers_when_blocks_are_joined(monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 2000)
    rows = [[row * column for column in range(200)] for row in range(60)]
    rows[-1][5] = 0.5
    lines = [[f"c{column}" for column in range(200)], *rows[:30], ["short"], *rows[30:], ["end"]]
    read = read_text(written(lines))
    assert [list(row.values()) for row in read.rows] == rows
    assert (read.types["c4"], read.types["c5"]) == ("int64", "double")
    assert [reason.split()[5] for reason in read.rejected] == ["32", "63"]


def test_the_key_and_chosen_columns_stay_text():
    read = read_text("ID,zip,n\n1,2,3\n", key_column="id", text_columns="zip")
    assert read.rows == [{"id": "1", "zip": "2", "n": 3}]


def test_files_agree_on_names_that_differ_in_case_spaces_or_order():
    read = read_text("File ,Image Size\na,1\n", "image_size,file,new\n2,b,x\n", "", "FILE\n")
    assert read.rows == [
        {"file": "a", "image_size": 1, "new": None},
        {"file": "b", "image_size": 2, "new": "x"},
    ]
    assert "no column 'new'" in read.warnings
    assert read_text("Caption,n\nx,1\n", wanted={"caption"}).rows == [{"caption": "x"}]
    assert read_text("x,X\na,b\n", "X\nc\n").column("X") == ["b", "c"]


CELL = st.text('ab ,;\t"\n\r\\é', max_size=6)
GRID = st.lists(st.tuples(CELL, CELL), min_size=1, max_size=8)


BLOCKS = st.integers(1, 60)


@given(GRID, st.sampled_from(",\t;"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), BLOCKS)
def test_what_a_csv_writer_wrote_comes_back_wherever_blocks_end(grid, delimiter, quoting, block):
    rows = [(f"row{n}", *cells) for n, cells in enumerate(grid * 3)]
    text = written([("k", "x", "y"), *rows], delimiter=delimiter, quoting=quoting)
    with mock.patch.object(stream, "BLOCK_BYTES", block):
        read = read_text(text, quoting="csv", line_end="lf", threads=1 + block % 2)
    assert [tuple(row.values()) for row in read.rows] == rows


@given(st.lists(st.text('ab ,"', max_size=5), min_size=1, max_size=6))
@example(['"a', 'b"'])
@example(['"a', "b", '1" a'])
def test_an_unquoted_tsv_never_loses_a_row_silently(captions):
    """It may be refused only if a cell starts with a quote, and then the hint has to work."""
    assert read_text(tsv(*captions), quoting="none", trim=False).column("caption") == captions
    could_be_quoted = any(text.startswith('"') for text in captions)
    try:
        read = read_text(tsv(*captions))
    except BadFile as error:
        assert could_be_quoted and "`quoting: none`" in str(error)
        return
    if not could_be_quoted:
        assert read.column("caption") == captions
    elif len(read.rows) + len(read.rejected) < len(captions):
        # Only where it is just what a CSV writer makes of a cell with quotes and lines in it.
        assert any('"' in text and "\n" in text for text in read.column("caption"))


MESS = st.lists(st.sampled_from(['"', '""', ",", "\n", "\r", "\r\n", "a", " ", "x,y\n"])).map(
    "".join
)


@given(MESS, st.sampled_from(["csv", "none"]), st.booleans(), st.integers(4, 40))
@example('"a""\r\n",\ra\r', "csv", False, 40)
@example('x,y\n"a\r\nb",c', "csv", False, 7)
@example('x,y\n"a\nb,c\n",c\nx,y', "csv", False, 8)
def test_the_quick_and_the_careful_parser_agree(text, quoting, keeps_returns, piece):
    block, dialect = f"{text}\n".encode(), Dialect(",", quoting, keeps_returns=keeps_returns)
    with mock.patch.multiple(
        "shardwright.formats.csv.cells", PIECE_BYTES=piece, PIECE_BYTES_A_COLUMN=0
    ):
        columns = quick_columns(block, dialect, 2)
    if columns is not None:
        quick = zip(*(column.to_pylist() for column in columns), strict=True)
        careful = (tuple(row.cells) for row in careful_rows(block, iter(()), dialect, 1))
        assert list(filter(any, quick)) == list(filter(any, careful))


@given(MESS, BLOCKS)
def test_no_result_depends_on_where_blocks_end(text, block):
    def outcome():
        try:
            return read_text(f"x,y\n{text}")
        except BadFile as error:
            return str(error)

    whole = outcome()
    with mock.patch.object(stream, "BLOCK_BYTES", block):
        assert outcome() == whole


def test_a_build_accounts_for_every_row(project):
    write(project / "raw/a.csv", gzip.compress(b"ID;Caption;label\n007;NA;1\n008\n\n009;x;2\n"))
    write(project / "raw/b.csv", "")
    source = {"format": "csv", "files": "raw/*.csv", "key_column": "id"}
    output = {"format": "webdataset", "members": {"txt": "caption", "cls": "label"}}
    project.configure(source=source, output=output, max_rejected=0.5).build()
    assert project.samples() == [
        {"__key__": "007", "txt": b"NA", "cls": b"1"},
        {"__key__": "009", "txt": b"x", "cls": b"2"},
    ]
    [dropped] = project.dropped()
    assert (dropped["position"], dropped["outcome"]) == (1, "rejected")
    assert "line 3" in dropped["reason"]
