import shutil
from importlib import metadata

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tests.data.images import class_folders, picture, pictures, save_tiny_model
from tests.data.test_images import own_cache  # noqa: F401

from bnnoise import InputError, ReadingWarning, load_table
from bnnoise.data import read_options
from bnnoise.data.images import embedding
from bnnoise.data.loading import read_dataset
from bnnoise.data.read_options import AuditOptions

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model"))


def test_the_features_are_the_models_summary_of_the_whole_image(model, tmp_path):
    import torch
    from transformers import AutoImageProcessor, AutoModel

    files = class_folders(tmp_path, 4, (40, 20))
    images = [Image.open(file).resize((16, 16), Image.Resampling.BICUBIC) for file in files]
    inputs = AutoImageProcessor.from_pretrained(model)(images, do_resize=False, return_tensors="pt")
    with torch.no_grad():
        expected = AutoModel.from_pretrained(model)(**inputs).pooler_output
    assert np.allclose(load_table(tmp_path, embedder=model).features, expected, atol=1e-5)


def test_only_new_pixels_are_embedded(model, tmp_path, monkeypatch):
    files = class_folders(tmp_path)
    before, counts = load_table(tmp_path, embedder=model), []
    embed = embedding._Embedder.embed
    monkeypatch.setattr(
        embedding._Embedder, "embed", lambda *both: counts.append(len(both[1])) or embed(*both)
    )
    Image.open(files[0]).save(files[0].with_suffix(".bmp"))
    files[0].unlink()
    assert load_table(tmp_path, embedder=model).content_hash == before.content_hash and not counts
    picture(99).save(files[1])
    shutil.copy(files[1], files[2])
    changed = (load_table(tmp_path, embedder=model).features != before.features).any(axis=1)
    assert counts == [1] and np.flatnonzero(changed).tolist() == [1, 2]


def test_new_rows_are_embedded_by_the_model_that_was_trained_on(tmp_path):
    files = class_folders(tmp_path / "sky")
    model = save_tiny_model(tmp_path / "model")
    data = load_table(tmp_path / "sky", embedder=model)
    with pytest.warns(ReadingWarning, match="is missing"):
        features = data.schema.read([files[3], tmp_path / "gone.png"])
    assert np.allclose(features[:1], data.features[3:4]) and features[1:].isna().all(axis=None)
    save_tiny_model(tmp_path / "model", seed=1)
    other = load_table(tmp_path / "sky", embedder=model)
    assert other.content_hash != data.content_hash and not other.features.equals(data.features)
    with pytest.raises(InputError, match="not the one that was trained on"):
        data.schema.read(files[3])


def test_a_classifiers_missing_pooler_is_not_used_with_random_weights(tmp_path, monkeypatch):
    from transformers import ViTConfig, ViTForImageClassification

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = ViTConfig(**sizes, intermediate_size=8, image_size=16, patch_size=8)
    ViTForImageClassification(config).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": 16}'
    )
    one, other = (embedding._Embedder(str(tmp_path), None, "cpu") for _ in range(2))
    images = [picture(0, (16, 16))]
    assert one.size == (16, 16) and np.array_equal(one.embed(images), other.embed(images))


def test_neither_pickled_weights_nor_a_models_own_code_are_loaded(model, tmp_path):
    import torch
    from safetensors.torch import load_file

    class_folders(tmp_path / "sky", 4)
    pickled, coded = (shutil.copytree(model, tmp_path / name) for name in ("pickled", "coded"))
    torch.save(load_file(pickled / "model.safetensors"), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    (coded / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (coded / "config.json").write_text(
        '{"model_type": "mine", "auto_map": {"AutoConfig": "mine.A", "AutoModel": "mine.B"}}'
    )
    for folder in (pickled, coded):
        with pytest.raises(InputError, match="Cannot load the image embedder"):
            load_table(tmp_path / "sky", embedder=str(folder))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        load_table(tmp_path / "sky", embedder=model, device="cuda:99")


def test_an_audit_embeds_photos_by_default_and_says_how_not_to(model, monkeypatch):
    def embedder(x, **options):
        data = read_dataset({"x": x, "y": labels}, AuditOptions(**options))
        return data.schema.readings["x"].embedder

    def absent(name):
        raise metadata.PackageNotFoundError(name)

    images, labels = pictures(4)
    monkeypatch.setattr(read_options, "DEFAULT_IMAGE_EMBEDDER", model)
    assert embedder(images) == embedder(images[..., 0], embedder=model) == model
    monkeypatch.setattr(metadata, "version", absent)
    assert embedder(images[..., 0]) is None and embedder(images, embedder="pixels") is None
    with pytest.raises(InputError, match=r"bnnoise\[embedder\].*--embedder pixels"):
        embedder(images)


def test_beside_images_text_keeps_its_own_encoding(model):
    images, labels = pictures(4)
    table = pd.DataFrame({"photo": images.tolist(), "note": list("abcd"), "label": labels})
    data = load_table(table, "label", text="note", embedder=model)
    assert data.kinds == {"photo": "image", "note": "text"} and data.features.shape[1] == 17
