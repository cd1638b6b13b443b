"""The pictures on the review page, and the route that gives them."""

import base64
import io

import pytest
from PIL import Image
from tests.audit.photos import BROKEN, SIDEWAYS, TWINS, audited_photos, row_of
from tests.data.images import picture
from tests.review import cases

from bnnoise.review.server import make_app
from bnnoise.review.session import Session

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    return audited_photos(tmp_path_factory.mktemp("project"))


@pytest.fixture
def changed(audit):
    """The row of an image whose file holds another picture for the time being."""
    file = audit.dataset.source / "dawn/003.png"
    content = file.read_bytes()
    picture(999).save(file)
    yield row_of(audit, "dawn/003.png")
    file.write_bytes(content)


def test_only_the_audited_pictures_are_served_and_only_by_row(audit, changed, tmp_path):
    client = make_app(Session(audit, tmp_path)).test_client()
    row = row_of(audit, "dawn/001.png")
    reply = client.post("/api/image", json={"row": row, "path": SIDEWAYS})
    served = Image.open(io.BytesIO(base64.b64decode(reply.json["source"].partition(",")[2])))
    assert served.tobytes() == picture(1, label=1).tobytes()
    assert client.post("/api/image", json={"row": changed}).json == {"source": None}

    of_broken = audit.corrected["image"].tolist().index(BROKEN) + 1
    for body in ({}, {"row": SIDEWAYS}, {"row": -1}, {"row": 10**6}, {"row": of_broken}):
        assert client.post("/api/image", json=body).status_code == 400
    body = {"row": row}
    assert client.post("/api/image", json=body | {"identity": "another"}).status_code == 400
    assert client.post("/api/image", json=body, headers={"Origin": "null"}).status_code == 403
    assert client.post("/api/image", json=body, headers={"Host": "a.example"}).status_code == 400
    assert client.get(f"/api/image?row={row}").status_code in (405, 415)


def test_a_table_without_images_has_none_to_give(tmp_path):
    client = make_app(Session(cases.three_classes(), tmp_path)).test_client()
    assert client.post("/api/image", json={"row": 1}).json == {"error": "This table has no images."}


def test_a_blind_card_has_the_picture_and_nothing_from_the_models(audit, tmp_path):
    card = Session(audit, tmp_path).state("measure")["row"]
    assert (set(card["image"]), card["cells"]) == ({"name", "source"}, [])


def test_the_page_shows_each_suspect_beside_its_similar_images(site, audit, changed):
    site.serve(audit)
    window = site.open(goal="fix")
    unseen = {row_of(audit, name) for name in (SIDEWAYS, "dawn/001.png", TWINS[1])} | {changed}
    for _ in range(10):
        row = window.row
        if row == changed:
            assert "gone, or has changed" in window.text("#picture")
            assert not window.shows("#picture img")
        elif row in unseen:
            shown = window.page.locator("#picture img")
            size = shown.evaluate(
                "async e => (await e.decode(), [e.naturalWidth, e.naturalHeight])"
            )
            assert shown.get_attribute("alt") == f"The image of row {row}"
            assert window.in_view("#picture img") and window.box("#picture img")["height"] > 200
            if row == row_of(audit, SIDEWAYS):
                assert (size, window.text("#file")) == ([768, 1024], SIDEWAYS)
            if row == row_of(audit, TWINS[1]):
                assert "has the same picture, or nearly" in window.text("#likeness")
            window.page.wait_for_selector("#alike-rows img")
            assert len(window.texts("#alike-rows .label")) == 4
            assert not window.shows("#reasons") and window.scrolling_areas() == []
        unseen.discard(row)
        window.press("Enter")
        if not unseen:
            break
    assert not unseen
    window.click("#history")
    window.page.wait_for_selector("#items .thumbnail img")
    assert window.scrolling_areas() == []
