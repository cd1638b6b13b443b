"""The audit, the review, the raters' consensus and the intervals of a numeric target, beside peers.

python benchmarks/wrong_numbers.py --tables regression --real regression_real

`--tables` has clean tables, into which outliers are put. `--real` has a folder for each table with
real errors, with table.csv, truth.csv and perhaps answers.csv. It needs `make peers`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, quietly, resumed
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict

import bnnoise

RATE, TEST_SHARE, MOST_ROWS, REVIEWS = 0.2, 0.2, 3000, 20


def peer_models() -> dict[str, object]:
    return {
        "ridge": RidgeCV(np.logspace(-2, 4, 13)),
        "forest": ExtraTreesRegressor(50, min_samples_leaf=3, max_features=0.5, random_state=0),
        "boosting": HistGradientBoostingRegressor(random_state=0),
        "robust boosting": HistGradientBoostingRegressor(loss="absolute_error", random_state=0),
    }


def encoded(data: bnnoise.Dataset) -> np.ndarray:
    return bnnoise.Encoder().fit_transform(data.features)


def precisions(audit: bnnoise.RegressionAudit, is_wrong: np.ndarray) -> dict[str, float]:
    """The average precision of the audit, and of cleanlab with each model and score."""
    from cleanlab.regression.learn import CleanLearning
    from cleanlab.regression.rank import get_label_quality_scores

    X, y = encoded(audit.dataset), audit.dataset.labels
    scores = {"bnnoise": audit.rows.sort_values("row")["p_wrong"]}
    for name, model in peer_models().items():
        predicted = cross_val_predict(model, X, y, cv=KFold(5, shuffle=True, random_state=0))
        for method in ("outre", "residual"):
            quality = get_label_quality_scores(y, predicted, method=method)
            scores[f"cleanlab {method}, {name}"] = -quality
    learner = CleanLearning(HistGradientBoostingRegressor(max_iter=40, learning_rate=0.2), seed=0)
    scores["cleanlab CleanLearning"] = -learner.find_label_issues(X, y)["label_quality"]
    return {f"AP {name}": average_precision_score(is_wrong, each) for name, each in scores.items()}


def reviews(audit: bnnoise.RegressionAudit, truth: np.ndarray, tolerance: float) -> dict:
    """Review the audit several times, with a reviewer who types each true value."""
    share, held, widths = np.mean(np.abs(audit.dataset.labels - truth) > tolerance), [], []
    audit = audit.with_tolerance(tolerance)
    for seed in range(REVIEWS):
        sheet = audit.to_review(audit.budget, seed=seed)
        rate = audit.with_answers(sheet.assign(true_label=truth[sheet["row"] - 1])).noise_rate
        held.append(rate.low <= share <= rate.high)
        widths.append(rate.high - rate.low)
    return {"review holds": np.mean(held), "review width": np.mean(widths)}


def interval_scores(name: str, low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> dict:
    holds = np.mean((low <= truth) & (truth <= high))
    return {f"holds {name}": holds, f"width {name}": np.mean(high - low)}


def injected(path: Path, rate: float, seed: int) -> dict:
    from mapie.regression import CrossConformalRegressor

    rng, table = np.random.default_rng(seed), pd.read_csv(path)
    table = table.take(rng.permutation(len(table))[:MOST_ROWS]).reset_index(drop=True)
    cut = round(TEST_SHARE * len(table))
    test, train = table[:cut], table[cut:].reset_index(drop=True)
    truth, wanted = train["target"].to_numpy(float), test["target"].to_numpy(float)
    is_wrong = rng.random(len(train)) < rate
    train["target"] = truth + is_wrong * rng.normal(0, 3 * truth.std(), len(train))

    audit = bnnoise.audit_labels(train, "target", task="regression", seed=seed)
    model = bnnoise.fit_table(audit, seed=seed)
    found = model.predict_table(test)
    row = {"table": path.stem, "rate": rate, "seed": seed, "noisy": audit.verdict == "noisy"}
    row |= {"share": audit.noise_rate.estimate, "changed": audit.changed_labels / len(train)}
    row["share holds"] = audit.noise_rate.low <= is_wrong.mean() <= audit.noise_rate.high
    row["test RMSE / stated"] = np.sqrt(np.mean((found["predicted"] - wanted) ** 2))
    row["test RMSE / stated"] /= model.rmse.estimate
    row |= interval_scores("bnnoise", found["low"], found["high"], wanted)
    if not rate:
        return row
    X, new = (each.drop(columns="target").to_numpy(float) for each in (train, test))
    for name in ("forest", "robust boosting"):
        peer = CrossConformalRegressor(peer_models()[name], 0.9, random_state=seed)
        ends = peer.fit_conformalize(X, train["target"]).predict_interval(new)[1][:, :, 0]
        row |= interval_scores(f"MAPIE, {name}", *ends.T, wanted)
    return row | precisions(audit, is_wrong) | reviews(audit, truth, seed % 2 * truth.std() / 2)


def real(folder: Path, seed: int) -> dict:
    """A value is wrong if the source says so, or else if it is a deviation from the truth."""
    known = pd.read_csv(folder / "truth.csv")
    truth, table = known["truth"].to_numpy(float), pd.read_csv(folder / "table.csv")
    options = {"task": "regression", "seed": seed}
    if folder.name == "emotions":
        # One headline is rated for several emotions.
        table["headline"] = table["text"]
        options |= {"group": "headline", "text": "text"}
    audit = bnnoise.audit_labels(table, "label", **options)
    tolerance = truth.std()
    is_wrong = known.get("is_error", np.abs(audit.dataset.labels - truth) > tolerance)
    row = {"table": folder.name, "seed": seed, "wrong": np.mean(is_wrong)}
    row |= {"share": audit.noise_rate.estimate}
    row |= precisions(audit, is_wrong) | reviews(audit, truth, tolerance)
    if (answers := folder / "answers.csv").exists():
        merged = bnnoise.audit_labels(table, "label", answers=answers, **options)
        ratings = merged.dataset.answers
        by_row = pd.Series(ratings.labels).groupby(ratings.rows)
        values = {"consensus": merged.consensus["consensus"], "mean": by_row.mean()}
        for name, each in (values | {"median": by_row.median()}).items():
            row[f"RMSE {name}"] = np.sqrt(np.mean((each - truth) ** 2))
    return row


def show(title: str, rows: pd.DataFrame) -> None:
    means = (
        rows.drop(columns=["seed", "rate"], errors="ignore")
        .groupby("table")
        .mean()
        .T.dropna(how="all")
    )
    print(f"\n{title}\n", means.assign(mean=means.mean(axis=1)).round(4).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--real", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    seeds, folders = range(given.seeds), sorted(given.real.glob("*/"))
    wanted = {(each.name, seed): (real, each, seed) for seed in seeds for each in folders}
    file = RESULTS / "wrong_numbers_real.jsonl"
    show("Real errors", pd.DataFrame(resumed(quietly, wanted, ("table", "seed"), file, given.jobs)))
    wanted = {
        (path.stem, rate, seed): (injected, path, rate, seed)
        for seed in seeds
        for rate in (RATE, 0.0)
        for path in sorted(given.tables.glob("*.csv"))
    }
    file = RESULTS / "wrong_numbers.jsonl"
    rows = pd.DataFrame(resumed(quietly, wanted, ("table", "rate", "seed"), file, given.jobs))
    show("With outliers", rows[rows["rate"] > 0])
    show("Clean", rows[rows["rate"] == 0])
