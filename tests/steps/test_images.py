"""The step `images`."""

import io
import json
import resource
import struct
import subprocess
import sys
import zlib
from importlib import metadata

import pytest
from PIL import Image

from shardwright.util.errors import BuildError
from support import ROOT
from support.inputs import image, write_parquet, write_zip
from support.project import Project

RED, BLUE = (255, 0, 0), (0, 0, 255)


def configure(project, files, members=None, **step):
    if files:
        write_zip(project / "raw/a.zip", files)
    return project.configure(
        source={"format": "zip", "files": "raw/*.zip", "key": "stem"},
        steps=[{"images": step}],
        output={"format": "webdataset", "members": members},
        max_rejected=1,
    )


def build(project, files, threads=1, **step):
    configure(project, files, {"img": "image"}, **step).build(threads=threads)
    return {sample["__key__"]: sample["img"] for sample in project.samples()}


def opened(data):
    return Image.open(io.BytesIO(data))


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def sideways(kind):
    """DataFile 64x32 with red on the left, and shown 32x64 with red on top."""
    picture = Image.new("RGB", (64, 32), BLUE)
    picture.paste(RED, (0, 0, 32, 32))
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(picture, kind, exif=exif)


def test_damage_that_only_decoding_shows_is_rejected(project):
    good = image(1, "PNG")
    damaged = good[:100] + bytes(50) + good[150:]
    files = {"good.png": good, "damaged.png": damaged, "small.png": image(2, "PNG", (9, 30))}
    assert build(project, files, min_size=16) == {"good": good}
    assert project.counts() == {"read": 3, "written": 1, "filtered": 1, "rejected": 1}
    build(project, files | {"large.png": image(3, "PNG", (20, 20))}, min_size=17)
    assert project.dropped()[1]["outcome"] == "rejected"  # though it is too small as well


def test_limits_are_inclusive(project):
    sizes = {"fits": (16, 32), "small": (15, 20), "tall": (16, 33), "wide": (33, 16)}
    files = {f"{name}.jpg": image(name, size=size) for name, size in sizes.items()}
    assert list(build(project, files, min_size=16, max_aspect_ratio=2)) == ["fits"]
    assert [drop["reason"] for drop in project.dropped()] == [
        "image too small: its shorter side is 15, and `min_size` is 16",
        *["image too elongated: 33 by 16, and `max_aspect_ratio` is 2.0"] * 2,
    ]


@pytest.mark.parametrize(
    ("fit", "sizes"),
    [
        ("shorter_side", [(40, 20), (20, 61), (12, 8), (900, 1)]),
        ("longer_side", [(20, 10), (7, 20), (12, 8), (20, 1)]),
        ("crop", [(20, 20)] * 4),
    ],
)
def test_resizing(project, fit, sizes):
    before = [(400, 200), (33, 100), (12, 8), (900, 1)]
    files = {f"{number}.jpg": image(number, size=size) for number, size in enumerate(before)}
    stored = build(project, files, resize=20, fit=fit)
    assert [opened(data).size for data in stored.values()] == sizes
    assert (stored["2"] == files["2.jpg"]) == (fit != "crop")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF"])
@pytest.mark.parametrize("step", [{}, {"resize": 8, "upright": False}])
def test_exif_orientation_is_applied_once(project, kind, step):
    picture = opened(build(project, {f"a.{kind.lower()}": sideways(kind)}, **step)["a"])
    assert (picture.format, picture.size) == (kind, (8, 16) if step else (32, 64))
    assert picture.getpixel((4, 1)) == pytest.approx(RED, abs=12)
    assert picture.getexif().get(0x0112, 1) == 1


def test_a_check_alone_keeps_every_byte(project):
    assert build(project, {"a.jpg": sideways("JPEG")}, upright=False) == {"a": sideways("JPEG")}


def test_re_encoding_shows_what_a_viewer_shows(project):
    frames = [Image.new("RGB", (8, 8), color) for color in (RED, BLUE)]
    files = {
        "clear.png": saved(Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG"),
        "deep.png": saved(Image.new("I;16", (8, 8), 0x8000), "PNG"),
        "print.tiff": saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "TIFF"),
        "moving.gif": saved(frames[0], "GIF", save_all=True, append_images=frames[1:]),
        "already.jpg": image(1),
    }
    stored = build(project, files, format="jpeg")
    assert stored.pop("already") == image(1)
    for data, color in zip(stored.values(), [(255,) * 3, (128,) * 3, RED, RED], strict=True):
        assert opened(data).format == "JPEG"
        assert opened(data).getpixel((4, 4)) == pytest.approx(color, abs=3)
    assert project.manifest()["warnings"] == [
        "1 image had several frames, and the step `images` kept only the first."
    ]


def test_the_member_follows_the_format_and_sizes_are_the_stored_ones(project):
    files = {"a.jpg": sideways("JPEG"), "long.jpg": image(1, size=(17_000, 1))}
    configure(project, files, format="webp", size_columns=True).build()
    [sample] = project.samples()
    assert opened(sample["webp"]).format == "WEBP"
    assert json.loads(sample["json"]) == {"width": 32, "height": 64}
    assert project.dropped()[0]["reason"].startswith("image does not fit webp: 17000x1")


def test_plain_bytes_become_images(project):
    write_parquet(project / "raw/a.parquet", {"photo": [image(1), b"<html>", None]})
    configure(project, None, column="photo", format="png")
    project.configure(source={"format": "parquet", "files": "raw/*"}).build()
    assert [opened(sample["png"]).size for sample in project.samples()] == [(24, 16)]
    assert project.counts() == {"read": 3, "written": 1, "rejected": 2}


def test_threads_change_no_byte(project, tmp_path, monkeypatch):
    monkeypatch.setattr("shardwright.steps.images.step.LARGE_PIXELS", 4000)
    files = {f"{number}.jpg": image(number, size=(number + 1, 40)) for number in range(150)}
    other = Project(tmp_path / "other")
    for each, threads in ((project, 1), (other, 3)):
        build(each, files, threads, resize=16, min_size=8)
    assert project.checksums() == other.checksums()


@pytest.mark.parametrize(("step", "converted"), [({"upright": False}, 0), ({"resize": 8}, 1)])
def test_a_new_pillow_reconverts_only_what_it_may_encode(project, monkeypatch, step, converted):
    build(project, {"a.jpg": image(1)}, **step)
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "99" if n == "pillow" else version(n))
    assert project.configure(shuffle=True).build().made["parts"] == converted


def blank_png(side):
    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + zlib.crc32(name + data).to_bytes(4)

    header = struct.pack(">2I5B", side, side, 1, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((side // 8 + 1) * side), 1)
    chunks = [chunk(b"IHDR", header), chunk(b"IDAT", pixels), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def test_a_huge_image_is_refused_within_a_memory_cap(project):
    configure(project, {"huge.png": blank_png(32_000), "a.jpg": image(1)}, resize=8).save()
    code = (
        "import sys, yaml; from support.project import Project; p = Project(sys.argv[1]); "
        "p.config = yaml.safe_load((p / 'config.yaml').read_text()); p.build()"
    )
    subprocess.run(
        [sys.executable, "-c", code, project.folder],
        cwd=ROOT / "tests",
        env={"OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20)),
        check=True,
    )
    assert [drop["reason"] for drop in project.dropped()] == [
        "image too large: 32000x32000 is over 200,000,000 pixels"
    ]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"column": "imgae"}, "Did you mean 'image'"),
        ({"fit": "crop"}, "fit: does nothing without `resize`"),
        ({"format": "png", "quality": 80}, "quality: does nothing for png"),
    ],
)
def test_mistakes(project, step, message):
    with pytest.raises(BuildError, match=message):
        build(project, {"a.jpg": image(1)}, **step)


def test_rare_but_valid_files_stay_and_one_padded_with_zeros_does_not(project):
    picture = opened(image(1)).resize((96, 96))
    jpeg, avif = saved(picture, "JPEG"), saved(picture, "AVIF")
    valid = {
        "profile.png": saved(picture, "PNG", icc_profile=bytes(1_500_000)),
        "brand.avif": avif[:8] + b"mif1" + avif[12:],
        "big.tif": saved(picture, "TIFF", big_tiff=True),
        "trailing.jpg": jpeg + bytes(100),
    }
    kept = build(project, valid | {"stopped.jpg": jpeg[:-500] + bytes(500)})
    assert kept == {name.partition(".")[0]: data for name, data in valid.items()}
    assert "filled up with zeros" in project.dropped()[0]["reason"]
