"""The statistical tests that `questions.py` plans, computed from the runs that `study.py` wrote."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd
import questions as plan
from scipy.stats import spearmanr

from bnnoise.report.statistics import holm, mean, signed_rank

PAPERS = ["mcd", "bbb", "vi"]
USEFUL_ERROR = 5


def read_runs(file: object) -> pd.DataFrame:
    """The runs, with accuracy in percent. One network ranks unfamiliar rows by its entropy."""
    runs = pd.read_csv(file)
    runs["accuracy"] *= 100
    runs["ood_auroc_mi"] = runs["ood_auroc_mi"].fillna(runs["ood_auroc"])
    return runs


def for_accuracy(runs: pd.DataFrame) -> pd.DataFrame:
    """Leave out the runs that may have a class held out."""
    return runs[~runs["part"].str.startswith("uncertainty")]


def by_unit(
    runs: pd.DataFrame, conditions: Iterable[str], metric: str, methods: Iterable[str]
) -> pd.DataFrame:
    """A column for each method, and a row for each table, or for each seed of a single table."""
    runs = runs[runs["condition"].isin(conditions) & runs["method"].isin(methods)]
    counts = pd.crosstab(runs["table"], runs["method"]).reindex(columns=methods, fill_value=0)
    if counts.empty or counts.min(axis=None) < counts.max(axis=None):
        raise ValueError(f"Runs of {', '.join(methods)} are missing under {', '.join(conditions)}.")
    unit = "table" if len(counts) > 1 else "seed"
    return runs.pivot_table(metric, unit, "method").reindex(columns=methods)


def tested(differences: dict, correlations: dict | None = None) -> pd.DataFrame:
    """One family of tests. Each difference has a value for each unit; a correlation is a pair."""
    rows = {}
    for name, values in differences.items():
        values = values.dropna().round(10)
        estimate = mean(values)
        rows[name] = *estimate[:2], sum(values > 0), len(values), signed_rank(values)
    for name, (first, second) in (correlations or {}).items():
        statistic, p = spearmanr(first, second)
        rows[name] = statistic, np.nan, np.nan, len(first), p
    found = pd.DataFrame(rows, ["effect", "margin", "above", "units", "p"]).T
    return found.assign(p=holm(found["p"]))


def compared(runs: pd.DataFrame, comparisons: list[plan.Comparison]) -> pd.DataFrame:
    """The tests of questions 1 to 3, by method, baseline, conditions and metric."""
    differences = {}
    for method, baseline, conditions, metrics in comparisons:
        for metric in metrics:
            wide = by_unit(for_accuracy(runs), conditions, metric, [method, baseline])
            labels = "Both kinds" if conditions == plan.WRONG_LABELS else conditions[0]
            differences[method, baseline, labels, metric] = wide[method] - wide[baseline]
    return tested(differences)


def uses(runs: pd.DataFrame, part: str) -> pd.DataFrame:
    """The tests of question 4 on one kind of data, by use and baseline."""
    runs, differences = runs[runs["part"] == part], {}
    methods = [*plan.POSTERIORS, *plan.WITHOUT_POSTERIOR]
    for use, metric in plan.USES.items():
        if runs[metric].notna().any():
            wide = by_unit(runs, runs["condition"].unique(), metric, methods)
            for baseline in plan.WITHOUT_POSTERIOR:
                differences[use, baseline] = wide[[*plan.POSTERIORS]].mean(axis=1) - wide[baseline]
    return tested(differences)


def papers_claims(runs: pd.DataFrame) -> pd.DataFrame:
    """The tests of question 5."""
    runs = for_accuracy(runs)
    clean, labels, features = (
        by_unit(runs, [each], "accuracy", PAPERS)
        for each in (plan.CLEAN, plan.UNIFORM, plan.FEATURES)
    )
    lost = 100 * (1 - (labels + features) / 2 / clean)
    found = {
        f"Accuracy without noise, `mcd` − `{other}`": clean["mcd"] - clean[other]
        for other in PAPERS[1:]
    }
    for first, second in combinations(PAPERS, 2):
        found[f"Percent of accuracy lost, `{second}` − `{first}`"] = lost[second] - lost[first]
    found["Accuracy under feature noise − under label noise"] = (features - labels).mean(axis=1)
    errors = []
    for condition, rate in ((plan.CLEAN, 0), (plan.UNIFORM, 30)):
        spread = by_unit(runs, [condition], "label_sd", ["vi"])["vi"]
        errors.append((100 * (1 - np.sqrt(1 - 4 * spread**2)) / 2 - rate).abs())
    found[f"Error of the rate from VI's spread − {USEFUL_ERROR}"] = sum(errors) / 2 - USEFUL_ERROR
    return tested(found)


def open_questions(runs: pd.DataFrame) -> pd.DataFrame:
    """The tests of question 6."""
    runs, differences = for_accuracy(runs), {}
    for name, metric in (("Accuracy", "accuracy"), ("Spread", "probability_sd")):
        many, few = (by_unit(runs, [c], metric, PAPERS) for c in (plan.CLEAN, plan.FEW_CLEAN))
        for method in PAPERS:
            differences[f"{name} of `{method}`, all rows − 200"] = many[method] - few[method]
    sizes = {"200": (plan.FEW_CLEAN, plan.FEW_UNIFORM), "all": (plan.CLEAN, plan.UNIFORM)}
    for size, conditions in sizes.items():
        wide = by_unit(runs, conditions, "accuracy", PAPERS)
        lead = differences[f"Accuracy with {size} rows, `bbb` − `mcd`"] = wide["bbb"] - wide["mcd"]
    difficulty = 100 - by_unit(runs, [plan.CLEAN], "accuracy", ["noise_aware"])["noise_aware"]
    spreads = by_unit(runs, [plan.CLEAN], "probability_sd", PAPERS)
    correlations = {"Correlation of that last lead with difficulty": (lead, difficulty)}
    for method in PAPERS:
        name = f"Correlation of the spread of `{method}` with difficulty"
        correlations[name] = spreads[method], difficulty
    return tested(differences, correlations)
