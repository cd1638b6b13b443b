"""A model's two files, in JSON and safetensors. Loading builds only the classes listed here."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load, save

from bnnoise.data.encoders import column_encoding
from bnnoise.data.schema import Schema
from bnnoise.errors import InputError
from bnnoise.inference.class_model import ClassModelParameters
from bnnoise.inference.flips.ranking import Ranking
from bnnoise.inference.flips.transition_model import Parameters
from bnnoise.inference.numbers.likelihoods import ErrorDistribution
from bnnoise.inference.numbers.target_scale import TargetScale
from bnnoise.inference.numbers.transform import Transform
from bnnoise.inference.review.survey import Interval
from bnnoise.methods.robust_stack import RobustStack
from bnnoise.model import number_predictors, predictors
from bnnoise.model.card import ModelCard
from bnnoise.model.conformal import ClassThresholds, ConformalSets
from bnnoise.model.conformal_intervals import ConformalIntervals
from bnnoise.model.novelty import NoveltyDetector
from bnnoise.model.profile import ColumnProfile, Distribution, Profile
from bnnoise.model.saved_network import NetworkSource, SavedNetwork
from bnnoise.model.skops_files import dump_classifier, load_classifier
from bnnoise.model.trees import Trees
from bnnoise.model.trust import Trust, Untrusted
from bnnoise.output import folders
from bnnoise.version import __version__

Built = TypeVar("Built")
FORMAT = 5
DESCRIPTION, ARRAYS = "model.json", "arrays.safetensors"
PAGE = "report.html"
# These names, and the attributes of their classes, are the format.
_KINDS: dict[str, type] = {
    **column_encoding.SAVED_KINDS,
    "sets": ConformalSets,
    "familiarity": NoveltyDetector,
    "layers": predictors.Layers,
    "trees": Trees,
    "flipped": predictors.Flipped,
    "constant": predictors.Constant,
    "encoded": predictors.Encoded,
    "stack": predictors.StackedFolds,
    "average": predictors.Average,
    "ranking": Ranking,
    "link": ClassModelParameters,
    "link with flips": Parameters,
    "tempered": predictors.Tempered,
    "shaped": predictors.Shaped,
    "network": SavedNetwork,
    "network source": NetworkSource,
    "intervals": ConformalIntervals,
    "smooth layers": predictors.SmoothLayers,
    "trees with spread": number_predictors.TreesWithSpread,
    "own regressor": number_predictors.OwnRegressor,
    "own method": number_predictors.OwnMethod,
    "encoded regressor": number_predictors.EncodedRegressor,
    "fold": number_predictors.Fold,
    "robust stack": RobustStack,
    "transform": Transform,
    "target scale": TargetScale,
    "errors": ErrorDistribution,
    "profile": Profile,
    "column profile": ColumnProfile,
    "distribution": Distribution,
    "card": ModelCard,
    "class sets": ClassThresholds,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
# Reading a damaged model can raise any of these.
_DAMAGE = AttributeError, LookupError, RecursionError, SafetensorError, TypeError, ValueError


def check_folder(folder: Path) -> None:
    """Refuse a folder in which saving a model would replace a file of the user's."""
    folders.output_folder(folder)
    for name in (DESCRIPTION, ARRAYS):
        if folders.free_name(folder, name) != name:
            raise InputError(f"{folder / name} is yours, or has your edits. Choose another folder.")


def save_parts(parts: dict[str, Any], folder: Path, page: bytes | None = None) -> dict[str, bytes]:
    """Write a model's named parts and its page, and return each file's content by name."""
    check_folder(folder)
    arrays: dict[str, np.ndarray] = {}
    described = {name: _encode(part, arrays) for name, part in parts.items()}
    content = save(arrays)
    digest = _digest(described, content)
    description = {"format": FORMAT, "bnnoise": __version__, "digest": digest, "model": described}
    files = {ARRAYS: content, DESCRIPTION: json.dumps(description).encode()}
    if page:
        # An audit or a check in the same folder keeps its own page.
        files[f"model_{PAGE}" if folders.page_holder(folder, DESCRIPTION) else PAGE] = page
    return folders.save_files(folder, files)


def load_parts(folder: Path, build: Callable[..., Built], trust: Trust) -> Built:
    """Read a model's parts from the folder, and pass them to `build` as keywords."""
    if not (folder / DESCRIPTION).is_file():
        raise InputError(
            f"There is no model in {folder}. Make one with: bnnoise fit FILE --target COLUMN"
        )
    try:
        described = json.loads((folder / DESCRIPTION).read_bytes())
        if described["format"] > FORMAT:
            raise InputError(
                f"A newer bnnoise saved the model in {folder}, in format {described['format']}. "
                "Upgrade to load it."
            )
        content = (folder / ARRAYS).read_bytes()
        if _digest(described["model"], content) != described["digest"]:
            raise ValueError("the digests differ")
        return build(**_decode({"dict": described["model"]}, load(content), trust))
    except InputError:
        raise
    except (*_DAMAGE, FileNotFoundError):
        raise InputError(
            f"The model in {folder} is damaged or incomplete. Copy {DESCRIPTION} and {ARRAYS} "
            "again, or fit the model again."
        ) from None


def saved_and_loaded(part: Built) -> Built:
    """Pass a part of a model through the saved format in memory, to see whether it survives."""
    arrays: dict[str, np.ndarray] = {}
    plain = json.loads(json.dumps(_encode(part, arrays)))
    try:
        return _decode(plain, arrays, Trust())
    except Untrusted as error:
        return _decode(plain, arrays, Trust(frozenset(error.names)))


def _digest(described: Any, content: bytes) -> str:
    return hashlib.sha256(json.dumps(described).encode() + content).hexdigest()


def _encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Turn a value into something that JSON can hold, and move its arrays into `arrays`.

    JSON's own values stay as they are. Any other value becomes `{kind: content}`.
    """
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {"array": name}
    if isinstance(value, float) and value == np.inf:
        return {"infinity": None}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list):
        return [_encode(each, arrays) for each in value]
    # An Interval is a tuple too, so it comes first.
    for kind, sequence in (("interval", Interval), ("index", pd.Index), ("tuple", tuple)):
        if isinstance(value, sequence):
            return {kind: _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": {key: _encode(each, arrays) for key, each in value.items()}}
    if isinstance(value, Schema):
        return {"schema": value.to_plain()}
    if isinstance(value, predictors.Foreign):
        content, has_torch = dump_classifier(value.classifier)
        stored = [_encode(np.frombuffer(content, np.uint8), arrays), value.draws]
        return {"foreign with torch" if has_torch else "foreign": stored}
    saved_as = SavedNetwork if isinstance(value, SavedNetwork) else type(value)
    if saved_as not in _NAMES:
        return value
    names = [each.name for each in fields(value)] if is_dataclass(value) else vars(value)
    return {_NAMES[saved_as]: {name: _encode(getattr(value, name), arrays) for name in names}}


def _decode(plain: Any, arrays: dict[str, np.ndarray], trust: Trust) -> Any:
    """Undo `_encode`. Objects get their attributes directly, so no constructor runs."""
    if isinstance(plain, list):
        return [_decode(each, arrays, trust) for each in plain]
    if not isinstance(plain, dict):
        return plain
    ((kind, content),) = plain.items()
    match kind:
        case "array":
            return arrays[content]
        case "infinity":
            return np.inf
        case "interval":
            return Interval(*content)
        case "index":
            return pd.Index(content)
        case "schema":
            return Schema.from_plain(content)
        case "tuple":
            return tuple(_decode(content, arrays, trust))
        case "foreign" | "foreign with torch":
            dumped, draws = _decode(content, arrays, trust)
            return predictors.Foreign(load_classifier(dumped.tobytes(), trust), draws)
    parts = {name: _decode(each, arrays, trust) for name, each in content.items()}
    if kind == "dict":
        return parts
    made: Any = object.__new__(_KINDS[kind])
    if any(name.startswith("_") or callable(getattr(made, name, None)) for name in parts):
        raise ValueError("a part would stand in for code")
    vars(made).update(parts)
    if isinstance(made, Trees):
        made.check()
    if isinstance(made, SavedNetwork):
        network = made.source.resolve(trust)
        from bnnoise.model.network_predictor import NetworkPredictor

        return NetworkPredictor.loaded(made, network)
    return made
