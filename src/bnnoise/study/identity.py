"""A run's identity: its data, and those of its settings that can change a result."""

import hashlib
import json
import re

# Keys that cannot change a result. The data counts by its content, and not by its path.
INCIDENTAL = (
    *("rerun", "tracking.experiment"),
    *("data.path", "data.test_path", "data.ood_path", "data.truth", "data.image_folder"),
    *("data.splits", "data.task"),
)
# The user's metrics add to a run's result, and do not make it another run.
METRIC_PREFIX = "metrics."
# The defaults of a user's class are logged too. They are part of its code, and not of the settings.
DEFAULT_PREFIX = "default."
# Each key that version 0.1.0 lacked, with the value that does what that version did.
ADDED_LATER = {
    "data.keep_case": "False",
    "data.text": "[]",
    "data.embedder": "None",
    "data.image": "None",
    "data.image_size": "None",
    "data.image_folder": "None",
    "data.group": "None",
    "data.annotator": "None",
    "data.answer_columns": "[]",
    "data.validation_size": "0.0",
    "data.truth": "None",
    "data.test_path": "None",
    "data.ood_classes": "[]",
    "data.ood_path": "None",
    "data.splits": "None",
    "data.task": "None",
    "noise.test_rate": "0.0",
    "network": "mlp",
    "method.loss": "ce",
    "method.calibration": "none",
}
# The methods of version 0.1.0 that have gained the key `method.loss`.
_WITH_LOSS = "mcd|bbb|laplace|ensemble|mlp|vi|vi_fullrank|vi_hierarchical|nuts"
# Values that are written in another way now.
RENAMED = {"bnnoise.audit.classifier.NoiseAware": "bnnoise.methods.noise_aware.NoiseAware"}
_AS_RELEASED = {now: released for released, now in RENAMED.items()}


def current_params(params: dict[str, str]) -> dict[str, str]:
    """Return a stored run's settings as this version would write them."""
    later = dict(ADDED_LATER)
    if params.get("data.task") == "regression" or not re.fullmatch(
        _WITH_LOSS, params.get("method", "")
    ):
        del later["method.loss"]
    return later | {key: RENAMED.get(value, value) for key, value in params.items()}


def is_incidental(key: str) -> bool:
    """Tell whether a setting is no part of a run's identity."""
    return key in INCIDENTAL or key.startswith(METRIC_PREFIX)


def settings_key(params: dict[str, str], data_hash: str) -> str:
    """Hash a run's identity. Equal settings and data give equal keys in every version."""
    relevant = {
        key: _AS_RELEASED.get(value, value)
        for key, value in params.items()
        if not is_incidental(key) and ADDED_LATER.get(key) != value
    }
    return digest(json.dumps([relevant, data_hash], sort_keys=True).encode())


def digest(content: bytes) -> str:
    """Hash some bytes to 32 hexadecimal digits."""
    return hashlib.sha256(content).hexdigest()[:32]
