"""The typed schema of a run's settings."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from bnnoise.data.encoders.column_encoding import Encoding
from bnnoise.data.read_options import ReadOptions
from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.methods.calibration import Calibration
from bnnoise.methods.neural.method import Device
from bnnoise.noise.corruption import Noise
from bnnoise.study.identity import METRIC_PREFIX, digest, settings_key
from bnnoise.validation import CLOSED, BelowOne, Count, Whole

Name = Annotated[str, Field(min_length=1, max_length=250)]
_LONGEST_PARAM = 5000


def _as_class_names(value: Any) -> Any:
    """Take one class or several as text, though a config file may give numbers or booleans."""
    if value is None:
        return ()
    names = value if isinstance(value, list | tuple) else [value]
    return [str(name) if isinstance(name, int | float) else name for name in names]


@pydantic.dataclasses.dataclass(frozen=True, config=CLOSED)
class DataSettings(ReadOptions):
    """The keys `data.*`: how to read the table, how to split it, and what to score on."""

    path: str | None = None
    name: Name | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.2
    train_size: Annotated[int, Field(ge=2)] | None = None
    stratify: bool = True
    validation_size: BelowOne = 0.0
    truth: str | None = None
    test_path: str | None = None
    ood_classes: Annotated[tuple[str, ...], BeforeValidator(_as_class_names)] = ()
    ood_path: str | None = None
    splits: str | None = None

    def __post_init__(self) -> None:
        if self.ood_classes and self.ood_path:
            raise InputError("Give data.ood_classes or data.ood_path, not both. Sweep them apart.")
        if self.splits and self.test_path:
            raise InputError("Give data.splits or data.test_path, not both.")

    @property
    def chosen_task(self) -> Task:
        """The run's task. Planning sets `task` if the table turns out to be a regression."""
        return Task(self.task or Task.CLASSIFICATION)


class MethodSettings(BaseModel):
    """The keys `method.*`. All others are arguments of the classifier that `_target_` names."""

    model_config = ConfigDict(extra="allow")

    name: Name
    encoding: Encoding = "scaled"
    # A user's class may have a setting of this name too, so any value is let through.
    calibration: Annotated[Any, BeforeValidator(lambda v: "none" if v is None else v)] = "none"

    @property
    def bundled_calibration(self) -> Calibration:
        """The calibration that bnnoise adds to the classifier."""
        return "temperature" if self.calibration == "temperature" else "none"

    @property
    def arguments(self) -> dict[str, Any]:
        """The classifier's `_target_`, and the arguments of its constructor."""
        is_own = self.calibration not in ("none", "temperature")
        return (self.model_extra or {}) | ({"calibration": self.calibration} if is_own else {})


class Network(BaseModel):
    """A network other than the dense one. `call` has its `_target_` and arguments."""

    model_config = CLOSED

    name: Name
    call: dict[str, Any]


class OwnNoise(BaseModel):
    """A user's noise model. `call` has its `_target_` and arguments; `code` is their digest."""

    model_config = CLOSED

    name: Name
    corrupts: Literal["labels", "features"] = "labels"
    call: dict[str, Any]
    code: str = ""


class OwnMetric(BaseModel):
    """A user's metric, with the same `call` and `code` as `OwnNoise`."""

    model_config = CLOSED

    better: Literal["higher", "lower"]
    call: dict[str, Any]
    code: str = ""


class TrackingSettings(BaseModel):
    """The keys `tracking.*`."""

    model_config = CLOSED

    experiment: Name


class Settings(BaseModel):
    """All settings of one run. conf/config.yaml describes each key."""

    model_config = CLOSED

    method: MethodSettings
    protocol: Literal["paper", "fair"]
    data: DataSettings
    noise: Noise
    seed: Whole
    draws: Annotated[Count, Field(le=100_000)]
    device: Device
    rerun: bool
    tracking: TrackingSettings
    network: Network | None = None
    own_noise: OwnNoise | None = None
    metrics: dict[str, OwnMetric] = {}
    objective: Literal["validation_nll", "validation_accuracy", "validation_rmse"] = (
        "validation_nll"
    )

    @property
    def run_name(self) -> str:
        """The run's name in MLflow and in messages."""
        noise = self.noise
        parts = [self.method.name, self.data.name, self.protocol, noise.type, f"{noise.rate:g}"]
        if self.network:
            parts.insert(1, self.network.name)
        if noise.test_rate:
            parts.append(f"test{noise.test_rate:g}")
        return f"{'-'.join(map(str, parts))}-seed{self.seed}"

    def params(self) -> dict[str, str]:
        """Return every setting as text, under its dotted key."""
        apart = {"noise", "network", "own_noise", "metrics", "objective"}
        tree = self.model_dump(mode="json", exclude=apart)
        flat = dict(_flatten(tree)) | {f"noise.{k}": v for k, v in asdict(self.noise).items()}
        flat["method"] = flat.pop("method.name")
        flat["network"] = self.network.name if self.network else "mlp"
        if self.network:
            flat |= dict(_flatten(self.network.call, "network."))
        if own := self.own_noise:
            flat |= dict(_flatten(own.call, "noise."))
            flat |= {f"noise.{own.corrupts}": own.name, "noise.code": own.code}
        for name, metric in self.metrics.items():
            flat[f"{METRIC_PREFIX}{name}"] = metric.model_dump()
        return {key: param_text(value) for key, value in flat.items()}

    def key(self, data_hash: str) -> str:
        """Hash the run's identity, given the hash of its data."""
        return settings_key(self.params(), data_hash)


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and all(name.isidentifier() for name in value):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def param_text(value: Any) -> str:
    """Write a setting's value as the store holds it."""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)
    # MLflow cuts long values, which could make different settings look the same.
    return text if len(text) <= _LONGEST_PARAM else f"{text[:200]}… {digest(text.encode())}"
