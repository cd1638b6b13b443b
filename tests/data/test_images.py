import base64
import io
import json
import os
import shutil
import struct
import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance
from tests.data.images import CLASSES, class_folders, encoded, picture, pictures

from bnnoise import Encoder, InputError, ReadingWarning, Schema, load_table, split
from bnnoise.data.array_columns import split_arrays
from bnnoise.data.ground_truth import GroundTruth, read_with_ground_truth
from bnnoise.data.images import column, near_duplicates
from bnnoise.data.images.collection import Images, media_type
from bnnoise.data.images.decoding import BrokenImage, decode
from bnnoise.data.io.sources import read_source
from bnnoise.data.read_options import ReadOptions


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def pixels_of(features):
    (array,) = split_arrays(features)[1].values()
    return array


def channels_first(image):
    return np.asarray(image).transpose(2, 0, 1)


def for_a_sweep(path, options=None, **scoring):
    return read_with_ground_truth(str(path), options or ReadOptions(), None, GroundTruth(**scoring))


def write_table(path, files, **columns):
    paths = [os.path.relpath(file, path.parent) for file in files]
    labels = [file.parent.name for file in files]
    pd.DataFrame({"photo": paths, "kind": labels, **columns}).to_csv(path, index=False)
    return path


def test_a_folder_for_each_class_gives_labels_ids_and_the_very_pixels(tmp_path):
    files = class_folders(tmp_path / "sky", size=(20, 12))
    data = load_table(tmp_path / "sky")
    assert (data.name, data.classes, data.kinds) == ("sky", CLASSES, {"image": "image"})
    assert data.labels.tolist() == [0] * 6 + [1] * 6 and data.ids[0] == "dawn/000.png"
    expected = [channels_first(Image.open(file)) for file in files]
    assert np.array_equal(pixels_of(data.features), expected) and data.groups is None


def test_what_lies_around_the_images_changes_nothing(tmp_path):
    class_folders(tmp_path / "clean")
    root = tmp_path / "download" / "sky"
    files = class_folders(root)
    (root / "dawn" / "zz").mkdir()
    files[5].rename(root / "dawn" / "zz" / "LAST.PNG")
    for junk in (".DS_Store", "dawn/Thumbs.db", "dawn/._000.png", "dusk/notes.txt", "info.json"):
        (root / junk).write_text("neither a table nor an image")
    for folder in ("__MACOSX/dawn", ".thumbnails", "mlruns/1", "report"):
        (root / folder).mkdir(parents=True)
        shutil.copy(files[0], root / folder)
    (root / "report" / ".files.json").write_text("{}")
    (root / "dusk" / "circle").symlink_to(root)
    for source in (root, root.parent):
        data = load_table(source)
        assert data.content_hash == load_table(tmp_path / "clean").content_hash
        assert not data.warnings and "Passed over 2 files" in data.describe()


def test_a_folder_with_a_table_stands_for_the_table(tmp_path):
    files = class_folders(tmp_path)
    write_table(tmp_path / "t.csv", files, height=np.linspace(0, 1, 12))
    data = load_table(tmp_path, "kind", drop="photo")
    assert data.kinds == {"height": "numeric"} and "move that file out" in data.describe()
    assert load_table(tmp_path, "kind", image="photo").kinds["photo"] == "image"
    with pytest.raises(InputError, match=r"Name the column of labels.*move that file out"):
        load_table(tmp_path)


def test_images_without_classes_are_refused_with_the_remedy(tmp_path):
    files = class_folders(tmp_path)
    for source in (tmp_path / "dawn", files[0]):
        with pytest.raises(InputError, match="a folder for each class"):
            load_table(source)


@pytest.mark.parametrize(
    "names", [("train", "test"), ("Training_set", "test_set"), ("seg_train/seg_train", "seg_test")]
)
def test_folders_called_train_and_test_are_the_split_and_not_the_classes(names, tmp_path):
    class_folders(tmp_path / names[0])
    class_folders(tmp_path / names[1], 4, first=100)
    assert load_table(tmp_path).class_counts == {"dawn": 8, "dusk": 8}
    data = for_a_sweep(tmp_path)
    assert (len(data), len(data.test), list(data.kinds)) == (12, 4, ["image"])


def test_subfolders_that_may_be_the_classes_bring_a_warning(tmp_path):
    class_folders(tmp_path / "2023")
    class_folders(tmp_path / "2024", first=100)
    assert "each has the subfolders 'dawn', 'dusk'" in load_table(tmp_path).warnings[0]


def test_paths_start_at_the_tables_file_and_may_be_spelled_loosely(tmp_path, monkeypatch):
    files = class_folders(tmp_path / "sky")
    (tmp_path / "tables").mkdir()
    table = write_table(tmp_path / "tables" / "t.csv", files)
    expected = load_table(tmp_path / "sky").images.keys
    frame = pd.read_csv(table)
    frame.loc[0, "photo"] = frame["photo"][0].replace("/", "\\")
    frame.loc[1, "photo"] = str(files[1])
    frame.loc[2, "photo"] = frame["photo"][2].removesuffix(".png")
    frame.to_csv(table, index=False)
    monkeypatch.chdir("/")
    data = load_table(table, "kind", image="photo", id="photo")
    assert np.array_equal(data.images.keys, expected) and not data.warnings
    elsewhere = load_table(frame, "kind", image=1, image_folder=tmp_path / "tables")
    assert elsewhere.content_hash == data.content_hash
    with pytest.raises(InputError, match=r"is missing\. Its path starts at /\..*--image-folder"):
        load_table(frame[3:], "kind", image="photo")


def test_a_column_that_seems_to_name_images_gets_a_hint(tmp_path):
    table = write_table(tmp_path / "t.csv", class_folders(tmp_path, 24))
    with pytest.raises(InputError, match=r"seems to name images.*--image photo"):
        load_table(table, "kind")


def huge_png(side):
    """A valid header of that size, with no pixels behind it."""
    content = bytearray(encoded(Image.new("L", (1, 1))))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


def test_broken_images_are_named_and_the_other_rows_keep_their_numbers(tmp_path):
    files = class_folders(tmp_path, 20)
    files[0].unlink()
    files[1].write_bytes(b"")
    files[2].write_text("<html>Not found</html>")
    files[3].write_bytes(encoded(picture(0, (64, 64)), "JPEG")[:-200])
    files[4].write_bytes(huge_png(9000))
    files[5].write_bytes(huge_png(50_000))
    files[6].unlink()
    os.mkfifo(files[6])
    table = write_table(tmp_path / "t.csv", files, ref=[f"r{n}" for n in range(20)])
    frame = pd.read_csv(table)
    frame.loc[10:11, "photo"] = ["https://example.invalid/a.png", None]
    frame.loc[12, "kind"] = None
    frame.to_csv(table, index=False)
    data = load_table(table, "kind", image="photo", id="ref")
    assert data.rows.tolist() == [8, 9, 10, *range(14, 21)] and data.ids[0] == "r7"
    assert data.images.paths.tolist() == [str(files[row - 1]) for row in data.rows]
    broken, unlabelled = data.warnings
    assert unlabelled == "set aside 1 unlabelled row: data row 13."
    for fault in (
        "'dawn/000.png' in data row 1 is missing",
        "row 2 is empty",
        "row 3 is no image",
        "row 4 is damaged or cut short",
        "row 5 is past the limit of 80 million pixels",
        "row 6 is past the limit",
        "row 7 is no regular file",
        "row 11 is an address",
        "data row 12 is empty",
    ):
        assert fault in broken


def test_annotations_of_a_broken_image_go_with_it(tmp_path):
    files = class_folders(tmp_path)
    files[1].write_bytes(b"")
    votes = ["dusk", "dawn", "dawn"] * 4
    table = write_table(tmp_path / "t.csv", files, ann=votes)
    data = load_table(table, image="photo", answer_columns=["kind", "ann"])
    assert 2 not in data.rows and len(data.answers) == 22
    given = data.answers.labels[data.answers.annotators == data.answers.names.index("ann")]
    assert [data.classes[label] for label in given] == votes[:1] + votes[2:]


def test_formats_that_would_run_a_program_are_not_opened():
    with pytest.raises(BrokenImage, match="no image of a known format"):
        decode(encoded(picture(0), "EPS"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_undone(orientation):
    upright, turn = picture(0, (20, 12)), Image.Transpose
    stored = {2: turn.FLIP_LEFT_RIGHT, 3: turn.ROTATE_180, 4: turn.FLIP_TOP_BOTTOM}
    stored |= {5: turn.TRANSPOSE, 6: turn.ROTATE_90, 7: turn.TRANSVERSE, 8: turn.ROTATE_270}
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = upright.transpose(stored[orientation]) if orientation > 1 else upright
    for kind in ("PNG", "TIFF"):
        assert np.array_equal(decode(encoded(image, kind, exif=exif)), upright)
    jpeg = decode(encoded(image, "JPEG", exif=exif, quality=95, subsampling=0))
    assert np.abs(jpeg - np.asarray(upright, float)).mean() < 4


def test_every_mode_gives_the_picture_that_a_person_sees():
    colour = picture(0).quantize(64).convert("RGB")
    grey = np.asarray(colour.convert("L"))
    for content in (
        encoded(colour.quantize(64, dither=Image.Dither.NONE)),
        encoded(colour.convert("RGBA")),
        encoded(colour.convert("CMYK"), "TIFF"),
        encoded(colour, "BMP"),
        encoded(colour, "WEBP", lossless=True),
        encoded(colour, "GIF", save_all=True, append_images=[picture(1)]),
    ):
        assert np.array_equal(decode(content), colour)
    for content in (
        encoded(Image.fromarray(grey.astype(np.uint16) * 257)),
        encoded(Image.fromarray(np.rint(grey / 255 * 4095).astype(np.uint16)), "TIFF"),
        encoded(Image.fromarray(grey / np.float32(255)), "TIFF"),
        encoded(Image.fromarray(grey).convert("LA")),
    ):
        assert np.array_equal(decode(content)[:, :, 0], grey)
    assert (decode(encoded(Image.new("RGBA", (4, 4), (9, 9, 9, 0)))) == 255).all()


@pytest.mark.parametrize(
    ("sizes", "asked", "shape"),
    [
        ([(28, 20)] * 4, None, (3, 20, 28)),
        ([(28, 28)] * 3 + [(300, 200)], None, (3, 28, 28)),
        ([(96, 96)] * 4, None, (3, 64, 64)),
        ([(300, 200), (200, 300), (90, 70), (10, 500)], None, (3, 64, 64)),
        ([(20, 20), (30, 30), (30, 24), (24, 30)], None, (3, 30, 30)),
        ([(28, 28)] * 4, 12, (3, 12, 12)),
        ([(300, 200)] * 4, 96, (3, 96, 96)),
    ],
)
def test_the_size_of_the_pixels_is_the_same_for_new_rows(sizes, asked, shape):
    table = pd.DataFrame({"photo": [encoded(picture(n, size)) for n, size in enumerate(sizes)]})
    data = load_table(table.assign(kind=list("abab")), "kind", image_size=asked)
    assert Encoder().fit(data.features).input_shape_ == shape
    schema = Schema.from_plain(json.loads(json.dumps(data.schema.to_plain())))
    assert schema == data.schema and schema.read(table).equals(data.features)


def test_identity_follows_the_pixels_and_not_paths_times_or_metadata(tmp_path):
    files = class_folders(tmp_path / "a", size=(100, 80))
    before = for_a_sweep(tmp_path / "a").content_hash
    exif = Image.Exif()
    exif[0x010F] = "a camera"
    for number, file in enumerate(files):
        (tmp_path / "b" / file.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(file).save(tmp_path / "b" / file.parent.name / f"{99 - number}.tif", exif=exif)
    assert for_a_sweep(tmp_path / "b").content_hash == before
    image, status = Image.open(files[3]), files[3].stat()
    red, green, blue = image.getpixel((50, 40))
    image.putpixel((50, 40), (red ^ 1, green, blue))
    image.save(files[3])
    os.utime(files[3], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert for_a_sweep(tmp_path / "a").content_hash != before


def noisy_photos(root, count, side):
    rng = np.random.default_rng(0)
    for number in range(count):
        (root / CLASSES[number % 2]).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(rng.integers(256, size=(side, side, 3), dtype=np.uint8))
        image.save(root / CLASSES[number % 2] / f"{number}.bmp")


def test_large_files_are_decoded_once_until_their_content_changes(tmp_path, monkeypatch):
    noisy_photos(tmp_path, 4, 140)
    before, decoded = load_table(tmp_path), []
    monkeypatch.setattr(column, "decode", lambda file: decoded.append(file.name) or decode(file))
    again = load_table(tmp_path)
    assert again.features.equals(before.features) and again.content_hash == before.content_hash
    assert decoded == []
    picture(0, (140, 140)).save(tmp_path / "dawn" / "2.bmp")
    assert (load_table(tmp_path).images.keys != before.images.keys).tolist() == [0, 1, 0, 0]
    assert decoded == ["2.bmp"]


def test_only_one_large_image_is_in_memory_at_a_time(tmp_path):
    noisy_photos(tmp_path, 30, 500)
    tracemalloc.start()
    load_table(tmp_path, image_size=8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * 500 * 500 * 3


def test_a_thumbnail_is_upright_bare_and_only_of_the_pixels_that_were_read(tmp_path):
    files = class_folders(tmp_path / "project" / "sky", size=(300, 200))
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "a camera"
    Image.open(files[1]).save(files[1], exif=exif)
    images = load_table(tmp_path / "project" / "sky").take(np.array([1, 2, 3])).images
    content = images.thumbnail(0, 150)
    shown = Image.open(io.BytesIO(content))
    assert (shown.size, shown.mode, media_type(content)) == ((100, 150), "RGB", "image/jpeg")
    assert b"a camera" not in content and images.data_uri(0, 30).startswith("data:image/png;")
    picture(99, (300, 200)).save(files[2])
    files[3].unlink()
    assert images.thumbnail(1) is None and images.thumbnail(2) is None
    saved = images.to_arrays(tmp_path / "project" / "audit")
    (tmp_path / "project").rename(tmp_path / "moved")
    assert Images.from_arrays(saved, tmp_path / "moved" / "audit").thumbnail(0, 150) == content


def test_images_in_cells_equal_those_in_files(tmp_path):
    files = class_folders(tmp_path / "sky")
    data, contents = load_table(tmp_path / "sky"), [file.read_bytes() for file in files]
    labels = [file.parent.name for file in files]
    structs = [{"bytes": content, "path": "x.png"} for content in contents]
    pd.DataFrame({"image": structs, "label": labels}).to_parquet(tmp_path / "hub.parquet")
    from_cells = load_table(tmp_path / "hub.parquet", "label")
    assert from_cells.content_hash == data.content_hash
    again = Images.from_arrays(from_cells.images.take(np.array([3])).to_arrays(tmp_path), tmp_path)
    assert np.array_equal(again.open(0), Image.open(files[3]))
    texts = [base64.b64encode(content).decode() for content in contents]
    for source in (
        [Image.open(file) for file in files],
        list(map(str, files)),
        tmp_path / "sky",
        np.stack([Image.open(file) for file in files]) / 255,
        pd.DataFrame({"IMAGE": texts}),
        pd.DataFrame({"image": [f"data:image/png;base64,{text}" for text in texts]}),
        pd.DataFrame({"image": [np.asarray(Image.open(file)).tolist() for file in files]}),
    ):
        assert data.schema.read(source).equals(data.features)
    assert data.schema.read(files[0]).equals(data.features[:1])


def test_a_server_opens_no_file_that_a_cell_names(tmp_path):
    class Served(ReadOptions):
        def reads_files(self):
            return False

    files = class_folders(tmp_path)
    cells = [str(files[0]), {"bytes": None, "path": str(files[0])}, files[0].read_bytes()]
    table = read_source(pd.DataFrame({"image": cells}), Served())
    assert load_table(tmp_path).schema.read_rows(table, Served()).readable.tolist() == [0, 0, 1]


def test_a_broken_new_image_is_named_and_has_no_numbers(tmp_path):
    files = class_folders(tmp_path)
    data = load_table(tmp_path)
    files[1].write_bytes(b"")
    with pytest.warns(ReadingWarning, match="002.png is empty"):
        features = data.schema.read(tmp_path / "dawn")
    assert features.isna().all(axis=1).tolist() == [0, 1, 0, 0, 0, 0]
    encoder = Encoder().fit(data.features)
    assert np.array_equal(encoder.transform(features)[2:], encoder.transform(data.features)[2:6])


def test_a_sweep_takes_true_labels_and_test_images_in_another_form(tmp_path):
    files = class_folders(tmp_path / "sky")
    files[0].write_bytes(b"")
    table = write_table(tmp_path / "t.csv", files)
    (tmp_path / "truth.csv").write_text("truth\n" + "dawn\n" * 7 + "dusk\n" * 5)
    others = class_folders(tmp_path / "more", 6, (50, 40), first=100)
    others[0].write_bytes(b"")
    images, labels = pictures(4, first=200)
    np.savez(tmp_path / "more.npz", x=images, y=np.array(CLASSES)[labels])
    options = ReadOptions(target="kind", image="photo")
    for name, expected in (("more", [0, 0, 1, 1, 1]), ("more.npz", [0, 1, 0, 1])):
        data = for_a_sweep(table, options, truth="truth.csv", test_path=str(tmp_path / name))
        assert data.rows[data.truth != data.labels].tolist() == [7]
        assert data.test.labels.tolist() == expected
        assert data.test.features.dtypes.equals(data.features.dtypes)


def changed_copies(image):
    noise = np.random.default_rng(0).normal(0, 6, np.shape(image))
    return [
        encoded(image, "JPEG", quality=40),
        encoded(image.resize((90, 70))),
        encoded(image.resize((20, 20))),
        encoded(ImageEnhance.Brightness(image).enhance(0.85)),
        encoded(Image.fromarray((image + noise).clip(0, 255).astype(np.uint8))),
        encoded(image.crop((1, 1, 47, 47))),
        encoded(image, "BMP"),
    ]


def test_near_duplicates_and_no_others_share_a_side_of_every_split():
    originals = [picture(n, (48, 48), n % 2) for n in range(100)]
    copies = [changed_copies(originals[n])[n] for n in range(7)]
    table = pd.DataFrame({"photo": [*map(encoded, originals), *copies]})
    table["kind"] = np.arange(107) % 2
    data = load_table(table, "kind")
    assert pd.factorize(data.groups)[0].tolist() == [*range(100), *range(7)]
    for seed in range(10):
        train, test = split(data, np.random.default_rng(seed), stratify=bool(seed % 2))
        assert not np.isin(test.images.copies, train.images.copies).any()
    grouped = load_table(table.assign(camera=np.arange(107) // 2), "kind", group="camera")
    assert (grouped.groups[:7] == grouped.groups[100:]).all() and len(set(grouped.groups)) == 50


def test_near_duplicates_are_found_across_the_leaves_of_a_large_set():
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(5000, 8, 8, 1))
    images[-200:] = images[:200] + rng.normal(0, 3, (200, 8, 8, 1))
    keys = rng.permutation(5000)
    copies = near_duplicates.find_copies(keys, near_duplicates.signatures(images))
    assert (copies[:200] == copies[-200:]).all() and len(set(copies)) == 4800


def test_look_alikes_are_no_near_duplicates():
    from sklearn.datasets import load_digits

    digits = load_digits()
    data = load_table({"x": digits.images, "y": digits.target})
    assert len(set(data.images.copies)) > 0.985 * len(data)
    assert pd.Series(data.labels).groupby(data.images.copies).nunique().max() == 1
    # A class that is one pattern under faint noise must not become one group.
    stripes = np.indices((16, 16))[np.arange(30) % 2] // 4 % 2 * 200
    noise = np.random.default_rng(0).integers(10, size=stripes.shape)
    assert load_table({"x": stripes + noise, "y": np.arange(30) % 2}).groups is None
