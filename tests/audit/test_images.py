"""Audits of images: their reasons, their files, and a review that outlasts changes to them."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.audit.photos import (
    BROKEN,
    OPTIONS,
    SIDEWAYS,
    TWINS,
    WRONG,
    audited_photos,
    row_of,
    write_photos,
)
from tests.audit.test_report_page import opened
from tests.data.images import CLASSES, class_folders, encoded, picture, pictures

from bnnoise import InputError, audit_labels, load_audit, load_table
from bnnoise.audit.inputs.original_table import Original
from bnnoise.audit.report.page import notebook_html
from bnnoise.inference import cross_fitting

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder that has `photos`, and their `audit`."""
    root = tmp_path_factory.mktemp("project")
    audited_photos(root).save(root / "audit")
    return root


@pytest.fixture
def moved(saved, tmp_path, monkeypatch):
    """That folder in another place, seen from a third."""
    shutil.copytree(saved, tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    saved.rename(away := saved.with_name("away"))
    yield Path("moved")
    away.rename(saved)


def test_the_wrong_labels_come_first_with_the_labels_of_similar_images_as_reasons(saved):
    audit = load_audit(saved / "audit")
    top = audit.rows["id"][: WRONG + 2]
    assert sum(bool(re.search(rf"/00[0-{WRONG - 1}]", name)) for name in top) == WRONG
    (reason,) = audit.explain(row_of(audit, "dawn/001.png")).itertuples()
    assert (reason.column, reason.value) == ("image", "dawn/001.png")
    assert re.fullmatch(r"([6-9]|10) of the 10 most similar images", reason.typical_of_suggested)
    assert audit.explain(row_of(audit, "dusk/011.png")).empty
    assert audit.similar(row_of(audit, TWINS[0]))["content"][0] == TWINS[1]
    assert BROKEN in audit.summary()
    assert "data:image/" in notebook_html(audit)


def test_near_duplicates_share_a_fold(saved, monkeypatch):
    found, assign = [], cross_fitting.fold_numbers

    def watched(*arguments):
        found.extend(
            assign(arguments[0], np.random.default_rng(n), *arguments[2:]) for n in range(9)
        )
        raise KeyboardInterrupt

    monkeypatch.setattr(cross_fitting, "fold_numbers", watched)
    data = load_table(saved / "photos", image_size=8)
    with pytest.raises(KeyboardInterrupt):
        audit_labels(data)
    assert [len(set(folds[np.isin(data.ids, TWINS)])) for folds in found] == [1] * 9


def test_the_page_holds_its_pictures_upright_and_enlarged(saved, tmp_path, browser):
    audit = load_audit(saved / "audit")
    for _ in opened(browser, audit, tmp_path):
        sideways = browser.locator(".suspect", has_text=SIDEWAYS).locator(".own img")
        assert sideways.evaluate("e => [e.naturalWidth, e.naturalHeight]") == [216, 288]
        assert sideways.get_attribute("alt").endswith(f"{row_of(audit, SIDEWAYS)}, labelled dusk")
        small = browser.locator(".suspect", has_text="dawn/001.png")
        assert small.locator(".own img").bounding_box()["width"] > 200
        assert small.locator(".alike img").count() == 4
        assert BROKEN in browser.inner_text(".warnings")
        assert browser.locator("#left-out li").all_text_contents() == [BROKEN]
        assert browser.evaluate("[...document.images].every(e => e.naturalWidth && e.alt)")
    assert all(url.startswith("data:") or url.endswith(".html") for url in browser.requests_made)


def test_an_audit_that_has_moved_finds_its_images_and_survives_those_that_have_gone(moved):
    (moved / "photos/dawn/001.png").unlink()
    picture(999).save(moved / "photos/dusk/002.png")
    audit = load_audit(moved / "audit")
    absent = [
        name for at, name in enumerate(audit.dataset.ids) if not audit.dataset.images.open(at)
    ]
    assert absent == ["dawn/001.png", "dusk/002.png"]
    files = audit.save(moved / "audit")
    assert b"The file is gone, or has changed" in files["report.html"]
    assert b"\n../photos/dawn/003.png," in files["corrected.csv"]

    # Now the audit moves alone.
    (moved / "audit").rename("alone")
    audit = load_audit("alone")
    assert audit.dataset.images.open(1)
    assert b"\n../moved/photos/dawn/003.png," in audit.save("alone")["corrected.csv"]


def test_answers_follow_the_pixels_when_the_folder_changes(moved):
    photos, audit = moved / "photos", load_audit(moved / "audit")
    names = ["dawn/001.png", "dusk/002.png", "dawn/003.png"]
    lines = {"row": [row_of(audit, name) for name in names], "true_label": ["dusk", "dawn", "dusk"]}
    audit = audit.with_answers(pd.DataFrame(lines))
    sheet = audit.to_review(20, seed=0)
    (photos / names[0]).rename(photos / "dusk/renamed.png")
    picture(999).save(photos / names[1])
    class_folders(photos, 10, first=100)
    picture(998).save(photos / "dawn/0.png")

    later = audit_labels(photos, previous=audit, **OPTIONS)
    assert "60 rows recognised, 12 new, 1 removed, 1 with another label" in later.dataset.notes[-1]
    answered = later.corrected.query("label_source == 'review'").set_index("image")["label"]
    assert answered.to_dict() == {"dawn/003.png": "dusk", "dusk/renamed.png": "dusk"}
    later = later.with_answers(sheet.assign(true_label="ok"))
    reviewed = later.corrected.query("label_source == 'review'")["image"]
    assert set(reviewed) == {*sheet["image"], *answered.index}


def from_paths(root):
    files = class_folders(root / "files", 24)
    paths = [str(file.relative_to(root)) for file in files]
    table = pd.DataFrame({"photo": paths, "kind": [file.parent.name for file in files]})
    table.to_csv(root / "table.csv", index=False)
    return root / "table.csv", {"target": "kind", "image": "photo"}, paths[0]


def from_parts(root):
    class_folders(root / "photos/train", 20)
    class_folders(root / "photos/test", 4, first=20)
    return root / "photos", {}, "test/dawn/020.png"


def from_arrays(root):
    x, y = pictures(24)
    np.savez(root / "some.npz", x=x, y=np.array(CLASSES)[y], weight=np.linspace(0, 1, 24))
    return root / "some.npz", {}, "some.npz[0]"


def from_bytes(root):
    cells = [encoded(picture(number, label=number % 2)) for number in range(24)]
    table = pd.DataFrame(
        {"ref": [f"R{n}" for n in range(24)], "photo": cells, "kind": CLASSES * 12}
    )
    table.to_parquet(root / "table.parquet")
    return root / "table.parquet", {"target": "kind", "image": "photo", "id": "ref"}, None


@pytest.mark.parametrize("write", [from_paths, from_parts, from_arrays, from_bytes])
def test_files_name_the_images_and_the_corrected_table_reads_back(write, tmp_path):
    source, options, first = write(tmp_path)
    guesses = np.random.default_rng(0).dirichlet([1, 1], 24)
    audit = audit_labels(source, probabilities=guesses, **options, **OPTIONS)
    audit = audit.with_answers(pd.DataFrame({"row": [1], "true_label": ["dusk"]}))
    out = tmp_path / "deep/audit"
    audit.save(out)
    files = load_audit(out).save(out)
    if first:
        for content in (files["rows.csv"], files["review.csv"]):
            assert first.encode() in content
        sheet, column = audit.to_review(5), audit.dataset.images.column
        assert sheet[column].tolist() == audit.corrected[column][sheet["row"] - 1].tolist()

    # A spreadsheet has sorted it.
    pd.read_csv(out / "corrected.csv")[::-1].to_csv(out / "corrected.csv", index=False)
    again = load_table(out / "corrected.csv", image_size=8, **options)
    assert again.kinds == audit.dataset.kinds
    np.testing.assert_array_equal(again.features[::-1], audit.dataset.features)
    np.testing.assert_array_equal(again.labels[::-1], audit.best_labels)
    later = audit_labels(again, probabilities=guesses[::-1], previous=out)
    assert later.ledger.answered[0].tolist() == [23]
    later.save(tmp_path / "second")
    third = load_table(tmp_path / "second/corrected.csv", image_size=8, **options)
    np.testing.assert_array_equal(third.images.keys, again.images.keys)


@pytest.mark.parametrize("write", [from_paths, from_arrays, from_bytes])
def test_images_that_were_given_other_labels_in_python_are_audited_and_saved(write, tmp_path):
    source, options, _ = write(tmp_path)
    data = load_table(source, image_size=8, **options)
    data = replace(data, labels=1 - data.labels).take(np.arange(2, 24))
    guesses = np.random.default_rng(0).dirichlet([1, 1], 22)
    audit_labels(data, probabilities=guesses).save(tmp_path / "audit")
    opened_again = load_audit(tmp_path / "audit").dataset
    np.testing.assert_array_equal(opened_again.labels, data.labels)
    np.testing.assert_array_equal(opened_again.images.keys, data.images.keys)


def test_a_table_that_names_rows_of_a_missing_or_shorter_array_is_refused(tmp_path):
    table = pd.DataFrame({"x": [f"some.npz[{n}]" for n in range(20, 32)], "y": CLASSES * 6})
    table.to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match=r"names arrays in some\.npz, which cannot be read"):
        load_table(tmp_path / "table.csv", "y")
    from_arrays(tmp_path)
    with pytest.raises(InputError, match="has no array 'x' with 32 rows"):
        load_table(tmp_path / "table.csv", "y")


def test_an_image_that_arrives_during_the_audit_shifts_no_row(tmp_path):
    data = load_table(write_photos(tmp_path), image_size=8)
    picture(999).save(tmp_path / "dawn/0.png")
    original = Original.of(data)
    assert all(original.image_name(at).endswith(name) for at, name in enumerate(data.ids))
