"""The `tar` source."""

import gzip
import io
import lzma
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.formats.files.tar_stream import open_tar
from shardwright.util.errors import BadFile, BuildError
from support.archives import by_key, configure, reasons, tar_bytes, write_tar
from support.inputs import image, write, write_tsv

FORMATS = [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT]
SHARD = {"a.jpg": image(1), "a.txt": "one", "b.jpg": image(2), "b.txt": "two"}
# Loading it would fail: there is no such module.
PICKLE = b"cno_such_module\nthing\n."


def built(project, members=None, **source):
    configure(project, "tar", "raw/*", members, **source).build()
    return by_key(project)


def read_all(path):
    with open_tar(path) as archive:
        return [(member.name.decode(), archive.read(member)) for member in archive.members()]


def entry(name, **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return info


names = st.text(st.characters(codec="utf-8", exclude_characters="\0/"), min_size=1, max_size=90)


@given(
    st.lists(st.tuples(st.lists(names, min_size=1, max_size=3), st.binary(max_size=1100))),
    st.sampled_from(FORMATS),
    st.booleans(),
)
def test_files_equal_what_tarfile_wrote(tmp_path_factory, files, kind, compress):
    members = [("/".join(steps), data) for steps, data in files]
    path = write_tar(tmp_path_factory.getbasetemp() / "a.tar", members, kind, compress)
    assert read_all(path) == members


def test_a_long_ustar_name_and_joined_tars(tmp_path):
    long = f"{'d' * 120}/{'e' * 90}.txt"
    joined = tar_bytes({long: b"1"}, tarfile.USTAR_FORMAT) + tar_bytes({"b.txt": b"2"})
    assert read_all(write(tmp_path / "a.tar", joined)) == [(long, b"1"), ("b.txt", b"2")]


@pytest.mark.parametrize("kind", FORMATS)
def test_sizes_of_8_gib_and_more(tmp_path, kind):
    with (tmp_path / "a.tar").open("wb") as file:  # a hole, which takes no room
        file.write(entry("a.mp4", size=2**33).tobuf(kind))
        file.seek(2**33, io.SEEK_CUR)
        file.write(tar_bytes({"b.txt": "b"}))
    with open_tar(tmp_path / "a.tar") as archive:
        assert [member[:2] for member in archive.members()] == [(b"a.mp4", 2**33), (b"b.txt", 1)]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("skim", [False, True])
def test_a_tar_cut_anywhere_is_bad(tmp_path, kind, skim):
    members = {"a.txt": b"a" * 512, f"{'b' * 120}.bin": bytes(1500), "c.txt": b"", "d.txt": b"d"}
    whole = tar_bytes(members, kind)
    end = len(whole.rstrip(b"\0")) + 511
    for length in [*range(0, end + 1, 128), end + 511]:
        path = str(write(tmp_path / "a.tar", whole[:length]))
        with pytest.raises(BadFile, match=r"cut short|empty|not a tar"), open_tar(path) as archive:
            for member in archive.members():
                skim or archive.read(member)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


BAD_TARS = {
    "cut short, in or after 'a.txt'": tar_bytes({"a.txt": "one"})[:1024],
    "a header is damaged, in or after 'a.txt'": flipped(tar_bytes({"a.txt": "", "b.txt": ""}), 512),
    "compressed data is cut short": gzip.compress(tar_bytes(SHARD))[:-5],
    "compressed data is cut short or damaged": flipped(gzip.compress(tar_bytes(SHARD)), -6),
    "xz stream is cut short at byte": lzma.compress(tar_bytes(SHARD))[:-20],
    "not a tar archive: it starts b'<body>": b"<body>" * 200,
    "it is empty": b"",
    "no WebDataset shard": tar_bytes({f"shot.{number}.png": b"" for number in range(300)}),
    "cut short, in or after 'huge.bin'": entry("huge.bin", size=2**63 - 999).tobuf(FORMATS[1]),
}


@pytest.mark.parametrize("cause", BAD_TARS)
def test_an_unreadable_tar_fails_the_build_or_is_skipped(project, cause):
    write_tar(project / "raw/a.tar", SHARD)
    write(project / "raw/b.tar", BAD_TARS[cause])
    with pytest.raises(BuildError, match=rf"raw/b\.tar: .*{cause}.*on_bad_file: skip"):
        built(project)
    assert list(built(project.configure(on_bad_file="skip"))) == ["a.tar/a", "a.tar/b"]


@pytest.mark.parametrize("label", [b"3", b"003\n"])
def test_uneven_shards_are_evened_out_byte_for_byte(project, label):
    expected = {}
    for name, count in (("0.tar", 1), ("1.tar.gz", 7), ("gzip.tar", 4), ("none.tar", 0)):
        members = {}
        for row in range(count):
            expected[f"{name}/{row}"] = sample = {
                "jpg": image((name, row)),
                "seg.png": image(row, "PNG"),
                "txt": "\ufeffcafé \r\n".encode(),
                "json": b'{ "a":1.10 }\n',
                "cls": label,
                "pickle": PICKLE,
                "npy": b"\x93NUMPY",
            }
            members |= {f"{row}.{extension}": data for extension, data in sample.items()}
        write_tar(project / "raw" / name, members, compress="gz" in name)
    configure(project, "tar", "raw").configure(
        output={"format": "webdataset", "samples_per_shard": 4}
    ).build()
    assert by_key(project) == expected
    assert [s["samples"] for s in project.manifest()["splits"]["train"]["shards"]] == [4, 4, 4]


def test_shards_of_the_webdataset_library_keep_their_keys(project):
    import webdataset

    samples = {f"{n:04}": {"jpg": image(n), "txt": b"a b" if n else b"a"} for n in range(3)}
    with webdataset.TarWriter(file := io.BytesIO()) as writer:
        for key, sample in samples.items():
            writer.write({"__key__": key} | sample)
    write(project / "raw/a.tar", file.getvalue())
    project.configure(steps=[{"min_words": {"column": "txt", "count": 2}}])
    assert built(project, key="stem") == {key: samples[key] for key in ("0001", "0002")}
    assert project.counts()["filtered"] == 1


def test_grouping(project):
    members = [
        (entry("d.1", type=tarfile.DIRTYPE), b""),
        ("./d.1/a.TXT", "1"),
        ("d.1/._a.txt", "junk"),
        ("README", ""),
        ("./d.1/a.b.txt", "2"),
        (".hidden.txt", ""),
        ("__meta__/x.txt", ""),
    ]
    write_tar(project / "raw/a.tar", members)
    assert built(project) == {"a.tar/d.1/a": {"txt": b"1", "b.txt": b"2"}}
    assert [warning.partition(" were")[0] for warning in project.manifest()["warnings"]] == [
        "3 files in tars",
    ]


@pytest.mark.parametrize("compress", [False, True])
def test_a_link_is_the_file_that_it_leads_to_or_a_rejected_sample(project, compress):
    members = [
        ("./d/a.txt", "one"),
        ("d/b.txt", "two"),
        (entry("d/c.txt", type=tarfile.SYMTYPE, linkname="b.txt"), b""),
        (entry("e.txt", type=tarfile.LNKTYPE, linkname="./d/a.txt"), b""),
        (entry("f.txt", type=tarfile.SYMTYPE, linkname="../outside.txt"), b""),
        ("g.txt", "three"),
    ]
    write_tar(project / "raw/a.tar", members, compress=compress)
    texts = [sample["txt"] for sample in built(project).values()]
    assert texts == [b"one", b"two", b"two", b"one", b"three"]
    assert reasons(project)["a.tar/f"].startswith("link to no earlier file")


def test_encoding_applies_to_names_and_text_and_a_guess_is_told(project):
    name = "小狗.txt".encode("gbk").decode(errors="surrogateescape")
    write_tar(
        project / "raw/a.tar", {name: "一只小狗".encode("gbk"), "b.txt": b"caf\xe9"}, FORMATS[1]
    )
    assert built(project)["a.tar/b"] == {"txt": "café".encode()}
    warnings = " ".join(project.manifest()["warnings"])
    assert "1 name in an archive is not UTF-8" in warnings and "Windows-1252" in warnings
    assert built(project, encoding="gbk")["a.tar/小狗"] == {"txt": "一只小狗".encode()}


def test_bad_samples_are_rejected_one_by_one(project):
    members = [
        *SHARD.items(),
        *[("twice.jpg", image(3)), ("twice.txt", "1"), ("twice.TXT", "2")],
        *[("latin.jpg", image(4)), ("latin.txt", b"\x81\x8d\x90")],
        *[("cut.jpg", image(5)[:-200]), ("cut.txt", "")],
        *[("large.jpg", image(6, size=(99, 99))), ("large.txt", "")],
        ("a.txt", "far from its image"),
    ]
    write_tar(project / "raw/a.tar", members)
    assert list(built(project, max_member_bytes=2000)) == ["a.tar/a", "a.tar/b"]
    assert {key: reason.partition(":")[0] for key, reason in reasons(project).items()} == {
        "a.tar/twice": "repeated member",
        "a.tar/latin": "bad text",
        "a.tar/cut": "bad image",
        "a.tar/large": "member too large",
        "a.tar/a#2": "null in column 'jpg'",
    }
    assert any("--sort=name" in warning for warning in project.manifest()["warnings"])


def test_images_of_several_formats_are_one_column(project):
    write_tar(project / "raw/a.tar", {"a.jpg": image(1), "b.png": image(2, "PNG")})
    assert [sample["jpg"] for sample in built(project).values()] == [image(1), image(2, "PNG")]
    assert project.manifest()["columns"] == {"image": "image"}


def test_a_table_adds_columns(project):
    write_tar(project / "raw/a.tar", SHARD)
    write_tsv(project / "t.tsv", ("file", "better"), [("b.jpg", "second"), ("a", "first")])
    samples = built(project, {"txt": "better"}, table={"files": "t.tsv", "key": "file"})
    assert samples == {"a.tar/a": {"txt": b"first"}, "a.tar/b": {"txt": b"second"}}


def test_huggingface_gets_images_text_and_numbers(project):
    import datasets

    write_tar(project / "raw/a.tar", {"a.jpg": image(1), "a.txt": "one", "a.cls": "7"})
    configure(project, "tar", "raw").configure(output={"format": "huggingface"}).build()
    [row] = datasets.load_from_disk(str(project.result()))["train"]
    assert (row["jpg"].size, row["txt"], row["cls"]) == ((24, 16), "one", 7)


def test_lance_gets_every_member(project):
    import lance

    write_tar(project / "raw/a.tar", {"a.jpg": image(1), "a.seg.png": image(2, "PNG")})
    configure(project, "tar", "raw").configure(steps=[{"rename": {"seg.png": "mask"}}])
    project.configure(output={"format": "lance"}).build()
    [row] = lance.dataset(project.result() / "train.lance").to_table().to_pylist()
    assert list(row.values()) == ["a.tar/a", image(1), image(2, "PNG")]
