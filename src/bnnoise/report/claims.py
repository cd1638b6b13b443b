"""A computed verdict on each of the paper's five claims."""

from typing import NamedTuple

import pandas as pd

from bnnoise.report import statistics
from bnnoise.report.accuracy import clean_accuracy
from bnnoise.report.paper import CHANCE_RATE, SERIES
from bnnoise.report.runs import RATE, Study
from bnnoise.report.table import Table

# An estimate is useful if it is within half of the paper's step between rates, in points.
_USEFUL_ERROR = 5.0
_METHODS = list(SERIES.values())


class Verdict(NamedTuple):
    """The word `holds`, `fails` or `undecided`, and a sentence with the numbers behind it."""

    word: str
    evidence: str


_NO_RUNS = Verdict("undecided", "The runs that it needs are missing.")


def claims(study: Study) -> Table | None:
    """Tabulate the verdicts, or return None if the study lacks one of the paper's methods."""
    if study.axis != RATE or not set(_METHODS) <= set(study.series):
        return None
    verdicts = {
        "MC-D is the most accurate without noise": _most_accurate(study),
        "BBB is the most robust to noise": _extreme_loss(study, "BBB", -1),
        "VI is the most sensitive to noise": _extreme_loss(study, "VI", 1),
        "VI's spread can estimate the noise rate": _spread_estimates_rate(study),
        "Label noise hurts more than feature noise": _labels_hurt_more(study),
    }
    rows = [(claim, *verdict) for claim, verdict in verdicts.items()]
    cells = pd.DataFrame(rows, columns=["Claim", "Verdict", "Evidence"])
    note = (
        "A claim holds if all of its 95% confidence intervals over seeds support it, and fails if "
        "one contradicts it. Only MC-D, VI and BBB count, at noise rates below 50%."
    )
    numbers = cells.rename(columns=str.lower)
    return Table(f"{study.slug}-claims", "The paper's claims", note, cells, numbers, 3)


def _verdict(margins: list[statistics.Mean], evidence: str) -> Verdict:
    """Judge a claim by its weakest margin. Each margin is above 0 where the claim is right."""
    if not margins or not all(margin.size for margin in margins):
        return _NO_RUNS
    word = {-1: "fails", 0: "undecided", 1: "holds"}[min(margin.sign for margin in margins)]
    if any(margin.size < statistics.FEWEST_SEEDS for margin in margins):
        evidence += f" A verdict needs at least {statistics.FEWEST_SEEDS} seeds."
    return Verdict(word, evidence)


def _as_text(means: dict[str, statistics.Mean]) -> str:
    return "; ".join(f"{name} {mean.text()}" for name, mean in means.items())


def _noisy_accuracy(study: Study) -> pd.DataFrame:
    """Return the accuracy by noise type, rate and seed, wherever all three methods have a run."""
    runs = study.frame[study.frame[RATE].between(0, CHANCE_RATE, inclusive="neither")]
    wide = runs.pivot(index=["noise_type", RATE, "seed"], columns="series", values="accuracy")
    return wide.reindex(columns=_METHODS).dropna()


def _most_accurate(study: Study) -> Verdict:
    """Judge whether MC-D beats both other methods without noise."""
    clean = 100 * clean_accuracy(study).reindex(columns=_METHODS)
    leads = {
        other: statistics.paired_lead(clean["MC-D"], clean[other], study.scoring)
        for other in ("VI", "BBB")
    }
    return _verdict(list(leads.values()), f"Its lead in points over {_as_text(leads)}.")


def _extreme_loss(study: Study, name: str, direction: int) -> Verdict:
    """Judge whether a method loses the most accuracy to noise (`direction` 1) or the least (−1)."""
    clean = clean_accuracy(study).reindex(columns=_METHODS)
    loss = 100 * statistics.relative_loss(clean, _noisy_accuracy(study).groupby("seed").mean())
    others = [other for other in _METHODS if other != name]
    margins = [statistics.mean(direction * (loss[name] - loss[other])) for other in others]
    losses = {method: statistics.mean(loss[method]) for method in _METHODS}
    return _verdict(margins, f"Mean relative loss of accuracy (%): {_as_text(losses)}.")


def _spread_estimates_rate(study: Study) -> Verdict:
    """Judge whether a run's `label_sd` gives its noise rate, on a curve fitted to other seeds."""
    from sklearn.isotonic import IsotonicRegression

    runs = study.frame[(study.frame["series"] == "VI") & (study.frame[RATE] < CHANCE_RATE)]
    errors = {}
    for noise_type, curve in runs.groupby("noise_type"):
        if curve[RATE].nunique() < 3 or curve["seed"].nunique() < 2:
            continue
        by_seed = []
        for seed, held_out in curve.groupby("seed"):
            others = curve[curve["seed"] != seed]
            line = IsotonicRegression(out_of_bounds="clip").fit(others["label_sd"], others[RATE])
            by_seed.append(100 * (held_out[RATE] - line.predict(held_out["label_sd"])).abs().mean())
        errors[noise_type] = statistics.mean(by_seed)
    if not errors:
        return Verdict("undecided", "It needs three rates and two seeds.")
    return _verdict(
        [error._replace(value=_USEFUL_ERROR - error.value) for error in errors.values()],
        f"Error in points, against a bar of {_USEFUL_ERROR:g}, given a curve of label_sd "
        f"calibrated on this table and this type of noise: {_as_text(errors)}.",
    )


def _labels_hurt_more(study: Study) -> Verdict:
    """Judge whether label noise costs more accuracy than feature noise at the same rate."""
    noisy = 100 * _noisy_accuracy(study)
    if not {"features", "labels"} <= set(noisy.index.get_level_values("noise_type")):
        return _NO_RUNS
    extra = (noisy.loc["features"] - noisy.loc["labels"]).dropna().groupby("seed").mean()
    overall = statistics.mean(extra.mean(axis=1))
    each = {method: statistics.mean(extra[method]) for method in _METHODS}
    evidence = f"Extra points lost to label noise: {overall.text()} on average ({_as_text(each)})."
    return _verdict([overall], evidence)
