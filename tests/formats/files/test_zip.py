"""The `zip` source: the archive itself. What it shares with `folder` is in test_sample_files."""

import io
import os
import random
import resource
import struct
import subprocess
import sys
import unicodedata
import zipfile
import zlib
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.formats.files.members import BadMember
from shardwright.formats.files.zip_archive import METHODS, ZipArchive
from shardwright.formats.files.zip_directory import read_directory
from shardwright.util.errors import BadFile, BuildError
from support import ROOT
from support.archives import by_key, configure, reasons
from support.inputs import image, write, write_tsv, write_zip

PHOTOS = {f"{number}.jpg": image(number) for number in range(3)}
DIRECTORY_ENTRY = b"PK\1\2"


class Pipe(io.BytesIO):
    """A zip that is written to one has a data descriptor after each member."""

    def tell(self):
        raise OSError


def built(project, **source):
    configure(project, "zip", "raw/*.zip", **source).build()
    return {key.removeprefix("a.zip/"): sample["jpg"] for key, sample in by_key(project).items()}


def patch_directory(path, offset, layout, value):
    """Change a field of the last member's entry in the central directory."""
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, data.rindex(DIRECTORY_ENTRY) + offset, value)
    path.write_bytes(data)


def read_all(path):
    with path.open("rb") as file:
        archive = ZipArchive(file)
        archive.check(lambda name: name.endswith(("jpg", "png", "txt", "json")))
        contents = [bytearray(min(size, 1 << 23)) for size in archive.sizes]
        for member, content in enumerate(contents):
            archive.read_into(member, memoryview(content))
    return contents


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_original_bytes(project, method):
    members = PHOTOS | {"large.jpg": image(9, "BMP", (1000, 900))}  # several reads
    write_zip(project / "raw/a.zip", members, method)
    assert built(project) == members


def test_zip64(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        path = write_zip(project / "raw/a.zip", PHOTOS)
    assert b"PK\6\6" in path.read_bytes()
    assert built(project) == PHOTOS


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_data_descriptors_as_written_to_a_pipe(project, method):
    with zipfile.ZipFile(pipe := Pipe(), "w", method) as archive:
        for name, data in PHOTOS.items():
            archive.writestr(name, data)
    assert pipe.getvalue().count(b"PK\7\x08") == len(PHOTOS)
    write(project / "raw/a.zip", pipe.getvalue())
    assert built(project) == PHOTOS


def test_a_bad_crc_rejects_that_sample_alone(project):
    path = write_zip(project / "raw/a.zip", PHOTOS)
    data = bytearray(path.read_bytes())
    data[data.index(PHOTOS["1.jpg"]) + 700] ^= 1
    path.write_bytes(data)
    assert built(project) == {name: PHOTOS[name] for name in ("0.jpg", "2.jpg")}
    [row] = project.dropped()
    assert (row["input"], row["position"], row["outcome"]) == ("a.zip", 1, "rejected")
    assert row["reason"].startswith("bad CRC")


def test_one_path_twice_gives_two_samples(project):
    with pytest.warns(UserWarning, match="Duplicate name"):
        write_zip(project / "raw/a.zip", [("1.jpg", image(1)), ("1.jpg", image(2))])
    assert built(project) == {"1.jpg": image(1), "1.jpg#2": image(2)}


def test_backslashes_and_folder_entries(project):
    members = {"d/": b"", "d\\a\\1.jpg": image(1), "d\\b\\1.jpg": image(2), "e\\": b""}
    write_zip(project / "raw/a.zip", members)
    write_tsv(project / "t.tsv", ("file", "caption"), [("b/1.jpg", "two"), ("a\\1.jpg", "one")])
    built(
        project, table={"files": "t.tsv", "key": "file"}, members={"jpg": "image", "txt": "caption"}
    )
    assert by_key(project) == {
        "a.zip/d/a/1.jpg": {"jpg": image(1), "txt": b"one"},
        "a.zip/d/b/1.jpg": {"jpg": image(2), "txt": b"two"},
    }
    assert project.manifest()["warnings"] == []


def test_names_without_the_utf8_flag(project):
    decomposed, russian = unicodedata.normalize("NFD", "é.jpg"), "кот.jpg"
    tagged = zipfile.ZipInfo("CCC.jpg")
    field = struct.pack("<BI", 1, zlib.crc32(russian.encode("cp866"))) + russian.encode()
    tagged.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for seed, name in enumerate(["AAA.jpg", "BBB.jpg", tagged]):
            archive.writestr(name, image(seed))
    data = file.getvalue().replace(b"AAA.jpg", decomposed.encode())
    data = data.replace(b"BBB.jpg", "süd.jpg".encode("cp437"))
    write(project / "raw/a.zip", data.replace(b"CCC.jpg", russian.encode("cp866")))
    assert list(built(project)) == [decomposed, "süd.jpg", russian]


def test_names_in_another_encoding_are_warned_of(project):
    path = write_zip(project / "raw/a.zip", {"QQQQ.jpg": image(1)})
    write(path, path.read_bytes().replace(b"QQQQ", "小狗".encode("gbk")))
    built(project)
    assert "set `encoding`" in project.manifest()["warnings"][0]


def test_an_encoding_that_turns_only_valid_utf8_names_is_warned_of(project):
    path = write_zip(project / "raw/a.zip", {"QQ.jpg": image(1)})
    write(path, path.read_bytes().replace(b"QQ", "é".encode()))
    assert list(built(project, encoding="cp1252")) == ["Ã©.jpg"]
    assert "could be UTF-8" in project.manifest()["warnings"][0]


def test_a_member_that_is_never_read_may_be_packed_in_any_way(project):
    patch_directory(write_zip(project / "raw/a.zip", PHOTOS | {"notes.csv": b"x"}), 10, "<H", 9)
    assert built(project) == PHOTOS


def test_offsets_that_wrap_at_4_gib(project, monkeypatch):
    """As the macOS Finder writes them. The gap is a hole, which takes no room."""
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 2**40)
    with (
        write(project / "raw/a.zip", b"").open("wb") as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        for name, data in PHOTOS.items():
            archive.writestr(name, data)
            archive.start_dir += 2**31
        for info in archive.infolist():
            info.header_offset %= 2**32
        monkeypatch.setattr(zipfile, "struct", Wrapping)
    monkeypatch.setattr(zipfile, "struct", struct)
    assert built(project) == PHOTOS


class Wrapping:
    @staticmethod
    def pack(layout, *values):
        return struct.pack(layout, *(v % 2**32 if isinstance(v, int) else v for v in values))


@pytest.mark.parametrize("stated", [1, 0xFFFF])
def test_a_count_of_members_that_overflowed_is_no_damage(tmp_path, stated):
    data = bytearray(write_zip(tmp_path / "a.zip", PHOTOS).read_bytes())
    struct.pack_into("<HH", data, data.rindex(b"PK\5\6") + 8, stated, stated)
    assert read_all(write(tmp_path / "a.zip", data)) == [*PHOTOS.values()]


def encrypted(path):
    patch_directory(write_zip(path, PHOTOS), 8, "<H", 1)


def overlapping(path):
    patch_directory(write_zip(path, PHOTOS), 20, "<I", path.stat().st_size - 100)


def last_entry_taken_for_a_comment(path):
    data = bytearray(write_zip(path, PHOTOS).read_bytes())
    last = data.rindex(DIRECTORY_ENTRY)
    data[data.rindex(DIRECTORY_ENTRY, 0, last) + 32] = data.rindex(b"PK\5\6") - last
    path.write_bytes(data)


BAD_ZIPS = {
    "its directory lists 2 of 3 members": last_entry_taken_for_a_comment,
    "'2.jpg' is encrypted; zip it again without a password": encrypted,
    "compression method 9": lambda path: patch_directory(write_zip(path, PHOTOS), 10, "<H", 9),
    "overlap as in a zip bomb": overlapping,
    "cut short": lambda path: write(path, write_zip(path, PHOTOS).read_bytes()[:-30]),
    "not a zip archive": lambda path: write(path, b""),
}


@pytest.mark.parametrize("cause", BAD_ZIPS)
def test_an_unreadable_zip_fails_the_build_or_is_skipped(project, cause):
    write_zip(project / "raw/a.zip", PHOTOS)
    BAD_ZIPS[cause](project / "raw/b.zip")
    with pytest.raises(BuildError, match=rf"raw/b\.zip: .*{cause}.*on_bad_file: skip"):
        built(project)
    assert built(project.configure(on_bad_file="skip")) == PHOTOS
    assert cause.partition(";")[0] in project.manifest()["inputs"][1]["skipped"]


def test_a_zip_without_members_is_an_empty_input(project):
    write_zip(project / "raw/a.zip", PHOTOS)
    write_zip(project / "raw/b.zip", {})
    assert built(project) == PHOTOS
    assert [item["read"] for item in project.manifest()["inputs"]] == [3, 0]


def test_an_archive_of_sound_says_what_it_holds(project):
    write_zip(project / "raw/a.zip", {"1.wav": b"RIFF", "2.wav": b"RIFF"})
    with pytest.raises(BuildError, match=r"No input holds an image, only 2 \.wav files"):
        built(project)


def test_the_folder_that_was_zipped_is_no_class(project):
    for part in "ab":
        write_zip(project / f"raw/{part}.zip", {f"{part}/{n}": data for n, data in PHOTOS.items()})
    built(project)
    assert list(project.manifest()["columns"]) == ["image"]


def test_bombs_are_refused_under_a_memory_cap(project):
    """Both inflate to 2 GiB. One admits it, and one declares a size that passes."""
    deflater = zlib.compressobj(wbits=-15)
    block = deflater.compress(bytes(1 << 20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    for name, declared in (("honest", 2**31), ("lying", 5000)):
        path = write_zip(project / f"raw/{name}.zip", PHOTOS | {"bomb.jpg": block * 2048})
        patch_directory(path, 10, "<H", zipfile.ZIP_DEFLATED)
        patch_directory(path, 24, "<I", declared)
    configure(project, "zip", "raw/*.zip")
    script = (
        f"from support.project import *; p = Project('.'); p.config = {project.config}; p.build()"
    )
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=project.folder,
        env={"PYTHONPATH": str(ROOT / "tests"), "OMP_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20)),
        check=True,
    )
    assert project.counts() == {"read": 8, "written": 6, "rejected": 2}
    found = reasons(project)
    assert "2,147,483,648 bytes, and `max_member_bytes` is" in found["honest.zip/bomb.jpg"]
    assert found["lying.zip/bomb.jpg"].startswith("bad CRC")


@given(
    st.lists(st.binary(max_size=200), min_size=1, max_size=3),
    st.sampled_from(METHODS[:2]),
)
def test_members_equal_what_was_zipped(tmp_path_factory, contents, method):
    members = [(str(number), content) for number, content in enumerate(contents)]
    assert (
        read_all(write_zip(tmp_path_factory.getbasetemp() / "a.zip", members, method)) == contents
    )


@given(
    st.lists(st.tuples(st.integers(0, 9000), st.sampled_from(METHODS[:2]), st.booleans())),
    st.sampled_from([io.BytesIO, Pipe]),
    st.randoms(use_true_random=False),
)
def test_a_byte_range_holds_its_member_whatever_the_headers(tmp_path_factory, members, kind, rng):
    contents = [random.Random(size).randbytes(size) for size, _, _ in members]
    with zipfile.ZipFile(made := kind(), "w") as archive:
        for number, (_, method, zip64) in enumerate(members):
            archive.compression = method
            with archive.open(str(number), "w", force_zip64=zip64) as member:
                member.write(contents[number])
        if rng.random() < 0.3:
            rng.shuffle(archive.filelist)
    path = write(tmp_path_factory.getbasetemp() / "a.zip", b"a program" + made.getvalue())
    with path.open("rb") as file:
        archive = ZipArchive(file)
        for member, name in enumerate(archive.names):
            target = memoryview(bytearray(archive.sizes[member]))
            byte_range = archive.read_into(member, target)
            assert target == contents[int(name)]
            if len(target):
                offset, size, crc, deflated_length = byte_range
                held = os.pread(file.fileno(), deflated_length or size, offset)
                assert (zlib.decompress(held, -15) if deflated_length else held) == target
                assert crc == zlib.crc32(target)


def test_damage_to_a_header_and_to_content_have_their_own_reasons(tmp_path):
    whole = write_zip(tmp_path / "a.zip", {"a": b"one", "b": bytes(9), "c": b""}).read_bytes()
    for at, reason in (0, "damaged member: no header at byte 0"), (whole.index(b"one"), "bad CRC"):
        path = write(tmp_path / "a.zip", whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(BadMember, match=reason):
            read_all(path)


@pytest.mark.parametrize("method", METHODS)
def test_a_short_read_is_made_good(tmp_path, monkeypatch, method):
    read, pread = os.preadv, os.pread
    monkeypatch.setattr(os, "pread", lambda file, length, at: pread(file, min(length, 3), at))
    monkeypatch.setattr(os, "preadv", lambda file, spaces, at: read(file, [spaces[0][:3]], at))
    assert read_all(write_zip(tmp_path / "a.zip", PHOTOS, method)) == [*PHOTOS.values()]


@given(
    st.lists(st.tuples(st.text(min_size=1, max_size=9), st.binary(max_size=30)), max_size=4),
    st.binary(max_size=40),
    st.sampled_from([b"", b"a comment", b"x" * 0xFFFF]),
    st.sampled_from([0, 45, 2**31]),
)
def test_the_directory_is_what_zipfile_finds(members, program, comment, zip64_limit):
    with (
        mock.patch.object(zipfile, "ZIP64_LIMIT", zip64_limit),
        zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.comment = comment
        for number, (name, data) in enumerate(members):
            info = zipfile.ZipInfo(f"{number}{name}")
            info.comment, info.extra = data, struct.pack("<HH", 0xCAFE, len(data)) + data
            archive.writestr(info, data)
    file = io.BytesIO(program + file.getvalue())  # as in a zip that unpacks itself
    names, _, entries = read_directory(file)
    infos = zipfile.ZipFile(file).infolist()
    assert [name.decode() for name in names] == [info.orig_filename for info in infos]
    assert entries.tolist() == [
        (i.flag_bits, i.compress_type, i.CRC, i.compress_size, i.file_size, i.header_offset)
        for i in infos
    ]


@pytest.mark.parametrize("zip64_limit", [0, 2**31])
@pytest.mark.parametrize("method", METHODS)
def test_no_damaged_byte_is_misread(tmp_path, monkeypatch, method, zip64_limit):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_limit)
    content = b"the quick brown fox " * 3
    whole = write_zip(tmp_path / "a.zip", {"a": content, "b": content[4:]}, method).read_bytes()
    refused = 0
    for at in range(len(whole)):
        write(tmp_path / "a.zip", whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            assert read_all(tmp_path / "a.zip") == [content, content[4:]]
            with open(tmp_path / "a.zip", "rb") as file:
                assert ZipArchive(file).names == ["a", "b"]
        except (BadFile, BadMember):
            refused += 1
    assert refused > 30


def test_a_name_may_be_spelt_otherwise_in_its_own_header(tmp_path):
    whole = write_zip(tmp_path / "a.zip", {"d/é.jpg": b"one"}).read_bytes()
    other = whole.replace("d/é".encode(), b"d\\\x82\x82", 1)
    assert other != whole
    assert read_all(write(tmp_path / "a.zip", other)) == [b"one"]


def test_a_zip_is_not_taken_for_one_within_or_after_it(tmp_path):
    inner = write_zip(tmp_path / "a.docx", {"a.xml": b"text"}).read_bytes()
    outer = write_zip(tmp_path / "a.zip", PHOTOS | {"a.docx": inner}).read_bytes()
    assert read_all(tmp_path / "a.zip")[-1] == inner
    for content in outer[:-30], outer + inner:
        with pytest.raises(BadFile, match="cut short, or several zips were joined"):
            read_all(write(tmp_path / "a.zip", content))
