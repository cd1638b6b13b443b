"""Models of images: from embeddings or pixels, through their files, to a server's replies."""

import base64
import json
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from tests.data.images import CLASSES, class_folders, encoded, picture, pictures, save_tiny_model

from bnnoise import (
    CNN,
    BayesianClassifier,
    InputError,
    MCDropout,
    ReadingWarning,
    audit_labels,
    fit_table,
    load_model,
    load_table,
)

pytestmark = pytest.mark.slow
QUICK = {"epochs": 8, "validation": 0, "batch_size": 16, "draws": 8}
NETWORK = MCDropout(network=partial(CNN, channels=4, width=16), **QUICK)


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("embedder"))


@pytest.fixture(scope="module")
def audit(tmp_path_factory, embedder):
    photos = tmp_path_factory.mktemp("photos")
    class_folders(photos, 100)
    return audit_labels(photos, embedder=embedder)


@pytest.fixture(scope="module")
def model(audit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    fit_table(audit, method=NETWORK).save(folder)
    return load_model(folder)


def test_a_network_learns_from_the_pixels_of_an_audit_that_embedded_them(model, tmp_path):
    assert model.schema.readings["image"].shape == (3, 24, 24)
    assert "3×24×24 pixels" in model.summary()
    class_folders(tmp_path, 40, (60, 45), first=500)
    found = model.predict_table(tmp_path)
    assert found["id"].equals(found["image"].rename("id")) and found["image"][0] == "dawn/500.png"
    assert (found["predicted"] == found["image"].str[:4]).mean() > 0.9
    assert found["unfamiliar"].mean() < 0.2
    noise = np.random.default_rng(0).integers(0, 256, (1, 24, 24, 3), np.uint8)
    assert model.predict_table(noise)["unfamiliar"].all()


def test_every_form_of_the_same_images_gives_the_same_predictions(model, tmp_path):
    arrays, _ = pictures(6, 24, first=700)
    files = [tmp_path / "new" / f"{number}.png" for number in range(6)]
    files[0].parent.mkdir()
    for file, array in zip(files, arrays, strict=True):
        Image.fromarray(array).save(file)
    table = pd.DataFrame({"id": list("abcdef"), "image": [f"new/{file.name}" for file in files]})
    table.to_csv(tmp_path / "new.csv", index=False)
    np.savez(tmp_path / "new.npz", photos=arrays)
    expected = model.predict_table(tmp_path / "new.csv")
    assert expected[["id", "image"]].equals(table)
    for source in (
        tmp_path / "new",
        tmp_path / "new.npz",
        arrays,
        files,
        [*map(Image.open, files)],
    ):
        found = model.predict_table(source)
        np.testing.assert_allclose(found["p_dawn"], expected["p_dawn"], atol=1e-5)
    assert model.predict_table(files[3])["p_dawn"][0] == pytest.approx(
        expected["p_dawn"][3], abs=1e-5
    )


def test_large_images_come_in_small_parts(model, monkeypatch):
    arrays, _ = pictures(10, 24)
    whole = model.predict_table(arrays)
    monkeypatch.setattr("bnnoise.model.new_rows._MOST_NUMBERS_A_PART", 4 * arrays[0].size)
    parts = list(model.predict_chunks(arrays))
    assert [len(part) for part in parts] == [4, 4, 2]
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), whole, atol=1e-5)


def test_broken_images_are_named_and_the_others_predicted(model, folder, command):
    files = class_folders(Path("new"), 6, first=600)
    whole = model.predict_table("new")
    files[1].write_bytes(files[1].read_bytes()[:60])
    with pytest.warns(ReadingWarning, match="dawn/602.png"):
        found = model.predict_table("new")
    pd.testing.assert_frame_equal(found.drop(1), whole.drop(1), atol=1e-5)
    assert found.loc[1, ["predicted", "p_dawn"]].isna().all() and found["set"][1] == []

    model.save("model")
    status, said = command("predict", "model", "new")
    assert status == 0 and "Predicted 5 rows" in said and "cannot be read: 1." in said
    assert pd.read_csv("predictions.csv")["predicted"].isna().tolist() == [0, 1, 0, 0, 0, 0]
    pd.DataFrame({"image": ["gone.png", "lost.png"]}).to_csv("paths.csv", index=False)
    status, said = command("predict", "model", "paths.csv")
    assert status == 2 and "No image can be read" in said and "gone.png" in said


@dataclass(kw_only=True, eq=False, repr=False)
class Slopes(BayesianClassifier):
    """Compares the left of an image with its right."""

    takes_arrays = True

    def _fit(self, X, y, rng):
        self.shape_ = X.shape[1:]

    def _sample(self, X, draws, rng):
        left, right = X[..., :8].mean((1, 2, 3)), X[..., -8:].mean((1, 2, 3))
        return softmax(5 * np.c_[right, left], axis=1)[None].repeat(draws, axis=0)


def test_a_classifier_of_ones_own_can_ask_for_whole_images(audit, tmp_path):
    fit_table(audit, method=Slopes(calibration="temperature")).save(tmp_path)
    model = load_model(tmp_path, trusted=[f"{__name__}.Slopes"])
    arrays, labels = pictures(30, 24, first=900)
    assert (model.predict_table(arrays)["predicted"] == np.array(CLASSES)[labels]).mean() > 0.9


def test_a_model_of_embeddings_names_its_embedder(audit, embedder, tmp_path):
    model = fit_table(audit, method=LogisticRegression())
    described = json.loads(model.save(tmp_path / "model")["model.json"])
    assert described["format"] == 5 and embedder in json.dumps(described["model"]["schema"])
    class_folders(tmp_path / "new", 30, first=500)
    found = load_model(tmp_path / "model").predict_table(tmp_path / "new")
    assert found.equals(model.predict_table(tmp_path / "new"))
    assert (found["predicted"] == found["image"].str[:4]).mean() > 0.7


def test_pixels_are_read_again_in_the_size_asked_for_unless_they_have_changed(embedder, tmp_path):
    from bnnoise.model.pixels import with_pixels

    files = class_folders(tmp_path / "photos", 8)
    embedded = load_table(tmp_path / "photos", embedder=embedder)
    assert with_pixels(embedded, 12).features.equals(
        load_table(tmp_path / "photos", image_size=12).features
    )
    picture(99).save(files[2])
    with pytest.raises(InputError, match=rf"1 image changed.*{files[2].name}"):
        with_pixels(embedded)

    arrays, labels = pictures(8)
    np.savez(tmp_path / "arrays.npz", x=arrays, y=labels)
    embedded = load_table(tmp_path / "arrays.npz", embedder=embedder)
    assert with_pixels(embedded).features.equals(load_table(tmp_path / "arrays.npz").features)


def test_a_served_model_takes_images_themselves_and_opens_no_file(
    embedder, store, command, monkeypatch
):
    import mlflow.pyfunc
    from mlflow.pyfunc import scoring_server

    monkeypatch.setattr("bnnoise.data.read_options.DEFAULT_IMAGE_EMBEDDER", embedder)
    class_folders(Path("photos"), 60)
    settings = [f"{key}={value}" for key, value in QUICK.items()]
    fit = ["fit", "photos", "--method", "mcd", "--network", "cnn", "--image-size", "16"]
    status, said = command(*fit, "--set", "network.channels=4", *settings)
    assert status == 0 and "3×16×16" in said and "--trust" not in said
    served = mlflow.pyfunc.load_model(shlex.split(said.split("To serve it: ")[1])[-1])

    def reply(*cells):
        body = json.dumps({"dataframe_records": [{"image": cell} for cell in cells]})
        schema = served.metadata.get_input_schema()
        text = scoring_server.invocations(body, "application/json", served, schema).response
        return json.loads(text, parse_constant=pytest.fail)["predictions"]

    image = picture(800, label=1)
    image.save("on_the_server.png")
    text = base64.b64encode(encoded(image)).decode()
    path = str(Path("on_the_server.png").absolute())
    *found, by_path = reply(text, f"data:image/png;base64,{text}", np.array(image).tolist(), path)
    expected = load_model().predict_table(path).loc[0]
    assert expected["predicted"] == CLASSES[1] and by_path["predicted"] is None
    assert [each["p_dusk"] for each in found] == pytest.approx([expected["p_dusk"]] * 3, abs=1e-5)
    assert found[0]["id"] is None
    for cell in (path, {"path": path}):
        with pytest.raises(Exception, match="No image can be read"):
            reply(cell)
