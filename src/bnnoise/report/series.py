"""The names of a report's series. A series is a method with one choice of its own settings."""

import pandas as pd

from bnnoise.methods import registry
from bnnoise.report.metric import tasks_of
from bnnoise.study.revisions import are_several_versions

DENSE = "mlp"
# The choices that a short name gives by their values alone, each with its default.
_CHOICES = {"network": DENSE, "method.loss": "ce", "method.calibration": "none"}
_CHOICES |= {"method.likelihood": "gaussian"}


def is_of_method(key: str) -> bool:
    """Tell whether a setting makes a variant of a method, and not another study."""
    return key.partition(".")[0] in ("method", "network")


def choice(runs: pd.DataFrame, key: str) -> pd.Series:
    """Return each run's value of one of the choices. A run that logged none has the default."""
    logged = runs.reindex(columns=[key])[key].astype(object)
    return logged.mask(logged.isna() | (logged == "None"), _CHOICES[key])


def name_series(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Name the runs, so that those which differ in one of the settings `keys` or in code differ.

    The result has two columns. `series` is for people, as in `MC-D (cnn, flips)`, and leaves out
    the default network, loss and calibration. `full_name` is for programs, and spells out whatever
    varies among the method's runs, as in `MC-D (loss=flips, network=cnn)`.
    """
    values = runs[[*keys, "code"]].astype(object).fillna("unset")
    choices = [key for key in _CHOICES if key in keys]
    values = values.assign(**{key: choice(runs, key) for key in choices})
    names = {}
    for (*_, method), of_method in runs.groupby([tasks_of(runs), "protocol", "method"]):
        chosen = [key for key in choices if values.loc[of_method.index, key].nunique() > 1]
        # Networks have settings and code of their own, so these are compared within a network.
        for _, of_network in of_method.groupby(choice(of_method, "network")):
            own = values.loc[of_network.index]
            others = [key for key in keys if key not in choices and own[key].nunique() > 1]
            if _has_several_versions(of_network):
                others.append("code")
            spelled_out = [key for key in values if key in chosen + others]
            for index, run in own.to_dict("index").items():
                words = [run[key] for key in choices if run[key] != _CHOICES[key]]
                names[index] = (
                    _name(method, words + _assignments(run, others)),
                    _name(method, _assignments(run, spelled_out)),
                )
    named = pd.DataFrame.from_dict(names, "index", columns=["series", "full_name"]).loc[runs.index]
    # A user's network could be called flips, for example.
    meanings = named.groupby([tasks_of(runs), runs["protocol"], "series"])["full_name"].transform(
        "nunique"
    )
    return named.assign(series=named["series"].mask(meanings > 1, named["full_name"]))


def _has_several_versions(runs: pd.DataFrame) -> bool:
    """Tell whether the runs of one method and network were made by different versions of its code.

    The noise estimate behind loss=flips and a calibration add their code, which is no new version.
    The estimate's revision depends on the groups, and runs with other groups are another study.
    """
    kinds = runs.assign(
        flips=choice(runs, "method.loss") == "flips",
        calibration=choice(runs, "method.calibration"),
        group=runs.get("data.group"),
    )
    alike = kinds.groupby(["flips", "calibration", "group"], dropna=False)
    return any(are_several_versions(each["code"], each["data_hash"]) for _, each in alike)


def _assignments(run: dict[str, str], keys: list[str]) -> list[str]:
    return [f"{key.removeprefix('method.')}={run[key]}" for key in keys]


def _name(method: str, details: list[str]) -> str:
    label = registry.label(method)
    return f"{label} ({', '.join(details)})" if details else label
