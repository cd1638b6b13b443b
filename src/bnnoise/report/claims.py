"""A computed verdict on each of the paper's five claims."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnnoise.report import statistics
from bnnoise.report.accuracy import NO_INTERVAL, clean_accuracy
from bnnoise.report.paper import CHANCE_RATE, SERIES
from bnnoise.report.runs import RATE, Study
from bnnoise.report.table import Table

# Half of the paper's step between rates, in points.
_USEFUL_ERROR = 5.0
_METHODS = list(SERIES.values())


class Verdict(NamedTuple):
    word: str
    evidence: str


_LACKING = Verdict("undecided", "The runs that it needs are missing.")


def claims(study: Study) -> Table | None:
    if study.axis != RATE or not set(_METHODS) <= set(study.series):
        return None
    checks: dict[str, Callable[[Study], Verdict]] = {
        "MC-D is the most accurate without noise": _most_accurate,
        "BBB is the most robust to noise": lambda study: _extreme_loss(study, "BBB", -1),
        "VI is the most sensitive to noise": lambda study: _extreme_loss(study, "VI", 1),
        "VI's spread can estimate the noise rate": _spread_estimates_rate,
        "Label noise hurts more than feature noise": _labels_hurt_more,
    }
    rows = [(claim, *check(study)) for claim, check in checks.items()]
    cells = pd.DataFrame(rows, columns=["Claim", "Verdict", "Evidence"])
    note = (
        "A claim holds if all its 95% intervals over seeds are on its side, and fails if one is "
        "on the other. Only MC-D, VI and BBB count, at rates below 50%."
    )
    numbers = cells.rename(columns=str.lower)
    return Table(f"{study.slug}-claims", "The paper's claims", note, cells, numbers, 3)


def _verdict(margins: list[statistics.Mean], evidence: str) -> Verdict:
    """Each margin is above 0 where the claim is right."""
    if not margins or not all(margin.size for margin in margins):
        return _LACKING
    signs = {margin.sign for margin in margins}
    word = "fails" if -1 in signs else "holds" if signs == {1} else "undecided"
    single = any(margin.size == 1 for margin in margins)
    return Verdict(word, f"{evidence} {NO_INTERVAL}" if single else evidence)


def _listed(means: dict[str, statistics.Mean]) -> str:
    return "; ".join(f"{name} {mean.text()}" for name, mean in means.items())


def _noisy(study: Study) -> pd.DataFrame:
    """Accuracy by noise type, rate and seed, wherever all three methods have a run."""
    runs = study.frame[study.frame[RATE].between(0, CHANCE_RATE, inclusive="neither")]
    wide = runs.pivot(index=["noise_type", RATE, "seed"], columns="series", values="accuracy")
    return wide.reindex(columns=_METHODS).dropna()


def _most_accurate(study: Study) -> Verdict:
    clean = 100 * clean_accuracy(study).reindex(columns=_METHODS)
    leads = {other: statistics.mean(clean["MC-D"] - clean[other]) for other in ("VI", "BBB")}
    return _verdict(list(leads.values()), f"Its lead in points over {_listed(leads)}.")


def _extreme_loss(study: Study, name: str, direction: int) -> Verdict:
    clean = clean_accuracy(study).reindex(columns=_METHODS)
    loss = 100 * statistics.relative_loss(clean, _noisy(study).groupby("seed").mean())
    others = [other for other in _METHODS if other != name]
    margins = [statistics.mean(direction * (loss[name] - loss[other])) for other in others]
    losses = {method: statistics.mean(loss[method]) for method in _METHODS}
    return _verdict(margins, f"Mean relative loss of accuracy (%): {_listed(losses)}.")


def _spread_estimates_rate(study: Study) -> Verdict:
    """Reads each run's rate off the other seeds' curve of `label_sd` against rate."""
    from sklearn.isotonic import IsotonicRegression

    runs = study.frame[(study.frame["series"] == "VI") & (study.frame[RATE] < CHANCE_RATE)]
    errors = {}
    for noise_type, curve in runs.groupby("noise_type"):
        if curve[RATE].nunique() < 3 or curve["seed"].nunique() < 2:
            continue
        by_seed = []
        for seed, held in curve.groupby("seed"):
            others = curve[curve["seed"] != seed]
            line = IsotonicRegression(out_of_bounds="clip").fit(others["label_sd"], others[RATE])
            by_seed.append(100 * np.abs(line.predict(held["label_sd"]) - held[RATE]).mean())
        errors[noise_type] = statistics.mean(by_seed)
    if not errors:
        return Verdict("undecided", "It needs three rates and two seeds.")
    return _verdict(
        [error._replace(value=_USEFUL_ERROR - error.value) for error in errors.values()],
        f"Error in points, against a bar of {_USEFUL_ERROR:g}, given a curve of label_sd "
        f"calibrated on this table and this type of noise: {_listed(errors)}.",
    )


def _labels_hurt_more(study: Study) -> Verdict:
    noisy = 100 * _noisy(study)
    if not {"features", "labels"} <= set(noisy.index.get_level_values("noise_type")):
        return _LACKING
    extra = (noisy.loc["features"] - noisy.loc["labels"]).dropna().groupby("seed").mean()
    overall = statistics.mean(extra.mean(axis=1))
    each = {method: statistics.mean(extra[method]) for method in _METHODS}
    evidence = f"Extra points lost to label noise: {overall.text()} on average ({_listed(each)})."
    return _verdict([overall], evidence)
