"""The step `images`: deep images, what follows an image's geometry, and aspect buckets."""

import io
import json
import random

import imagecodecs
import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image, ImageOps

from shardwright.steps.images.settings import Buckets
from shardwright.util.errors import BuildError
from support.inputs import image, write, write_parquet

CAT = skimage.data.chelsea()[::4, :444:4]
GREY = skimage.data.camera()[::8, ::8]


def saved(picture, kind="PNG", orientation=None, **options):
    file = io.BytesIO()
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    picture.save(file, kind, **options)
    return file.getvalue()


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def opened(cell):
    return Image.open(io.BytesIO(cell["bytes"] if isinstance(cell, dict) else cell))


def build(project, columns, **step):
    write_parquet(project / "a.parquet", columns)
    project.configure(
        source={"format": "parquet", "files": "a.parquet"},
        steps=[{"images": step}],
        output={"format": "parquet"},
        max_rejected=1,
    ).build()
    return project.rows()


def test_deep_images_look_as_their_8_bit_originals(project):
    grey, cat, rgb = GREY / 255, CAT / 255, {"photometric": "rgb"}
    stretched = (GREY - GREY.min()) / np.ptp(GREY) * 255
    holed = np.where(GREY > 5, grey, np.nan)
    files = [
        *((tiff((grey * top).astype(kind)), GREY) for top in (1, 255, 65535) for kind in "fd"),
        *((tiff((grey * top).astype("u2")), GREY) for top in (255, 1023, 4095, 65535)),
        (tiff(grey.astype("f2")), GREY),
        (tiff((grey * 1000).astype("u2"), extratags=[(281, "H", 1, 4095)]), GREY / 4.095),
        (tiff(holed.astype("f4")), np.where(GREY > 5, GREY, 0)),
        (tiff(GREY.astype("i4")), GREY),
        (tiff((grey * 4e9).astype("u4")), stretched),
        (tiff((grey * 3000 - 1000).astype("i2")), stretched),
        (tiff((grey * 20 + 280).astype("f4")), stretched),
        (tiff((grey * 65535).astype(">u2"), byteorder=">"), GREY),
        (tiff((65535 - grey * 65535).astype("u2"), photometric="miniswhite"), GREY),
        (imagecodecs.png_encode((grey * 4095).astype("u2")), GREY),
        (imagecodecs.png_encode((grey * 16000).astype("u2")), GREY / 4.096),
        *((imagecodecs.png_encode((cat * top).astype("u2")), CAT) for top in (4095, 65535)),
        *((tiff((cat * 4095).astype("u2"), compression=c, **rgb), CAT) for c in (None, "lzw")),
        (tiff(np.moveaxis(cat * 4095, 2, 0).astype("u2"), planarconfig="separate", **rgb), CAT),
        (tiff(cat.astype("f4"), compression="zlib", **rgb), CAT),
        (tiff(np.dstack([cat, np.ones(cat.shape[:2])]).astype("f4"), **rgb), CAT),
    ]
    built = build(project, {"image": [data for data, _ in files]}, format="png")
    assert not project.dropped()
    for number, (row, (_, look)) in enumerate(zip(built, files, strict=True)):
        got = np.asarray(opened(row["image"]))
        assert got.dtype == np.uint8
        assert np.abs(got - np.atleast_3d(look).astype(float)).max() <= 2, number
    assert "did not state which value is white" in project.manifest()["warnings"][0]


def test_what_has_no_look_is_rejected_for_that_cause(project):
    bands = {"photometric": "minisblack"}
    files = [
        tiff(np.zeros((8, 8, 13), "u2"), planarconfig="contig", **bands),
        tiff(np.zeros((13, 8, 8), "u1"), planarconfig="separate", **bands),
        tiff(np.zeros((8, 8, 5), "f4"), planarconfig="contig", **bands),
        tiff(np.zeros((8, 8), "c8")),
        tiff(np.zeros((64, 64, 3), "f4"), photometric="rgb")[:9000],
    ]
    assert len(build(project, {"image": [image(0), *files]})) == 1
    assert [row["reason"].partition(",")[0] for row in project.dropped()] == [
        *(f"unsupported image: it has {count} bands" for count in (13, 13, 5)),
        "unsupported image: its values have 64 bits",
        "bad image: a broken tiff file",
    ]


def extent(flags):
    """The box around the true pixels, as left, top, right and bottom."""
    return Image.fromarray(flags).getbbox()


@pytest.mark.parametrize(
    "step", [{}, {"resize": 50}, {"resize": 60, "fit": "crop"}, {"buckets": [[64, 48], [32, 64]]}]
)
def test_masks_and_boxes_stay_on_their_object(project, step):
    generator, columns = random.Random(0), []
    for orientation in range(1, 9):
        width, height = generator.randrange(201, 400), generator.randrange(201, 400)
        box = [width // 3, height // 4, width // 2 + 9, height // 2]
        photo, mask = Image.new("RGB", (width, height)), Image.new("L", (width, height), 3)
        photo.paste("white", box)
        mask.paste(200, box)
        data = saved(photo, generator.choice(["JPEG", "PNG", "TIFF"]), orientation)
        drawn_upright = ImageOps.exif_transpose(opened(saved(mask, "PNG", orientation)))
        left, top, right, bottom = box
        centre = [(left + right) / 2 / width, (top + bottom) / 2 / height]
        columns.append(
            {
                "image": data,
                "masks": [saved(mask), saved(mask, "PNG", orientation)]
                + [saved(drawn_upright)] * (orientation > 4),
                "objects": {"bbox": [box], "name": ["it"]},
                "yolo": [*centre, (right - left) / width, (bottom - top) / height],
                "meta": json.dumps({"points": [[left, top], [right, bottom]]}),
            }
        )
    boxes = {"objects.bbox": "xyxy", "yolo": "relative_cxcywh", "meta.points": "xy"}
    built = build(project, {k: [c[k] for c in columns] for k in columns[0]}, boxes=boxes, **step)
    assert len(built) == 8
    for row in built:
        photo, (box,) = opened(row["image"]), row["objects"]["bbox"]
        assert extent(np.asarray(photo.convert("L")) > 127) == pytest.approx(box, abs=0.8)
        for mask in map(opened, row["masks"]):
            assert (mask.size, mask.mode, set(np.unique(mask))) == (photo.size, "L", {3, 200})
            assert extent(np.asarray(mask) == 200) == pytest.approx(box, abs=0.51)
        centre, size = np.reshape(row["yolo"], (2, 2)) * photo.size
        assert [*centre - size / 2, *centre + size / 2] == pytest.approx(box)
        points = np.array(json.loads(row["meta"])["points"])
        assert [*points.min(axis=0), *points.max(axis=0)] == pytest.approx(box)
    assert project.manifest()["warnings"] == []


def test_label_maps_keep_their_values_and_mode_and_photographs_stay_smooth(project):
    classes = np.random.default_rng(0).integers(0, 21, CAT.shape[:2])
    palette = Image.fromarray(classes.astype("u1"))
    palette.putpalette(random.Random(0).randbytes(768))
    maps = {
        "palette": saved(palette),
        "gif": saved(palette, "GIF", optimize=False),
        "colours": saved(palette.convert("RGB")),
        "webp": saved(palette.convert("RGB"), "WEBP", lossless=True),
        "ids": saved(Image.fromarray(classes.astype("u2") * 3000)),
        "metres": tiff(classes.astype("f4") / 7),
        "big": tiff(classes.astype(">u2"), byteorder=">"),
        "bits": saved(Image.fromarray(classes > 9)),
    }
    cat = Image.fromarray(CAT)
    photos = {"target": saved(cat), "grey": saved(cat.convert("L"))}
    kept = {"thumbnail": image(1), "spared": saved(cat), "text": b"BM is no image"}
    columns = {"image": saved(cat)} | maps | photos | kept | {"bbox": [1, 2, 3, 4]}
    step = {"resize": 25, "fit": "crop", "treat": {"spared": "keep"}}
    (row,) = build(project, {name: [value] for name, value in columns.items()}, **step)
    for name, data in maps.items():
        before, after = opened(data), opened(row[name])
        assert (after.mode[:4], after.format) == (before.mode[:4], before.format), name
        assert after.getpalette() == before.getpalette()
        assert np.array_equal(after, np.asarray(before)[1::3, 19::3][:, :25]), name
    assert row["target"] == row["image"]["bytes"]
    smooth = np.asarray(opened(row["image"]).convert("L"), int)
    assert np.abs(smooth - np.asarray(opened(row["grey"]))).max() <= 2
    assert {name: row[name] for name in kept} == kept
    unnamed, other_size = project.manifest()["warnings"]
    assert unnamed.startswith("'bbox' may hold boxes")
    assert other_size.startswith("1 image in 'thumbnail' did not have the size")


@pytest.mark.parametrize(
    ("step", "orientation", "expected"),
    [
        ({"resize": 16}, None, lambda mask: mask[1::2, 1::2]),
        ({"resize": 16, "fit": "crop"}, None, lambda mask: mask[1::2, 9:24:2]),
        ({}, 6, lambda mask: np.rot90(mask, -1)),
    ],
)
def test_a_mask_of_another_resolution_keeps_its_proportion(project, step, orientation, expected):
    mask = np.random.default_rng(0).integers(0, 9, (16, 32), "u1")
    half, square = saved(Image.fromarray(mask)), saved(Image.fromarray(mask[:, :16]))
    photo = saved(Image.new("RGB", (64, 32)), orientation=orientation)
    alone = {"object_mask": square, "thumbnail": half}
    columns = {"image": photo, "mask": half, "parts": half} | alone
    cells = {name: [value] for name, value in columns.items()}
    (row,) = build(project, cells, treat={"parts": "labels"}, **step)
    assert np.array_equal(opened(row["mask"]), expected(mask))
    assert row["parts"] == row["mask"]
    assert {name: row[name] for name in alone} == alone
    assert [warning.split("'")[1] for warning in project.manifest()["warnings"]] == list(alone)


def test_cocos_fields_move_unasked(project):
    write(project / "raw/1.png", image(0, "PNG", (16, 8)))
    left_half = {"size": [8, 16], "counts": [0, 64, 64]}
    outlines = [[[6, 2, 10, 2, 10, 6]], left_half, left_half | {"counts": "0P2P2"}]
    notes = [
        {"image_id": 1, "bbox": box, "area": 16, "segmentation": outline, "keypoints": points}
        for box, outline in zip([[6, 2, 4, 4], [2, 0, 4, 4], [0, 0, 4, 4]], outlines, strict=True)
        for points in [[6, 2, 2, 1, 1, 2]]
    ]
    images = [{"id": 1, "file_name": "1.png", "width": 16, "height": 8}]
    write(project / "t.json", json.dumps({"images": images, "annotations": notes}))
    table = {"files": "t.json", "key": "file_name", "coco": True}
    project.configure(
        source={"format": "folder", "files": "raw", "table": table},
        steps=[{"rename": {"bbox": "places"}}, {"images": {"resize": 4, "fit": "crop"}}],
        output={"format": "webdataset"},
    ).build()
    row = json.loads(project.samples()[0]["json"])
    assert (row["width"], row["height"], row["area"]) == (4, 4, [4, 2, 0])
    assert row["places"] == [[1, 1, 2, 2], [0, 0, 1, 2], [0, 0, 0, 2]]
    assert row["keypoints"][0] == [1, 1, 2, 0, 0, 0]
    assert row["segmentation"] == [
        [[1, 1, 3, 1, 3, 3]],
        {"size": [4, 4], "counts": [0, 8, 8]},
        {"size": [4, 4], "counts": "088"},
    ]


def test_buckets_are_sdxls():
    sizes = Buckets().sizes()
    assert {(1024, 1024), (1152, 896), (832, 1216), (1344, 768), (512, 2048)} <= set(sizes)
    assert all(0.9 < width * height / 1024**2 <= 1 for width, height in sizes)


def test_an_image_is_its_crop_of_the_scaled_original(project):
    cat = Image.fromarray(CAT)
    files = [saved(cat), saved(cat, orientation=6), saved(cat.crop((0, 0, 30, 31)))]
    built = build(project, {"image": files}, buckets={"area": 64, "step": 16}, upright=False)
    names = "bucket", "original_size", "crop_corner", "target_size"
    assert [[row[name] for name in names] for row in built] == [
        ["80x48", [75, 111], [3, 0], [48, 80]],
        ["48x80", [111, 75], [0, 3], [80, 48]],
        ["64x64", [31, 30], [1, 0], [64, 64]],
    ]
    expected = cat.resize((80, 54), Image.Resampling.LANCZOS).crop((0, 3, 80, 51))
    assert np.abs(np.asarray(opened(built[0]["image"]), int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"buckets": {"area": 32}}, "step: is larger than `area`"),
        ({"buckets": {"aera": 512}}, "Did you mean 'area'"),
        ({"buckets": [[8, 8]], "resize": 8}, "buckets: sets the size itself"),
        ({"boxes": {"objects.box": "xyxy"}}, "'objects' has no 'box'. Did you mean 'bbox'"),
        ({"treat": {"msk": "keep"}}, "there is no column 'msk'"),
    ],
)
def test_mistakes(project, step, message):
    with pytest.raises(BuildError, match=message):
        build(project, {"image": [image(0)], "objects": [{"bbox": [1, 2, 3, 4]}]}, **step)
