"""Tables whose true labels are known: those with real mistakes, and those given mistakes here."""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import bnnoise
from bnnoise.inference.crossfit import cross_fit
from bnnoise.methods.panel import diverse_models

INJECTED = ("hard", "subgroup", "rare")
_MOST_ROWS = 6000


def real(folder: Path) -> tuple[bnnoise.Dataset, np.ndarray]:
    """From `table.csv`, with its labels under `label`, and `truth.csv`, in the same order."""
    table = pd.read_csv(folder / "table.csv", dtype={"label": str}, keep_default_na=False)
    if "text" in table:
        table = _text_as_numbers(table["text"], table["label"]).assign(label=table["label"])
    data = replace(bnnoise.load_table(table, "label"), name=folder.name)
    truth = pd.read_csv(folder / "truth.csv", dtype=str)["truth"]
    return data, np.array([data.classes.index(name) for name in truth])


def _text_as_numbers(text: pd.Series, labels: pd.Series) -> pd.DataFrame:
    """32 components of TF-IDF, and a logistic regression's out-of-fold log-probabilities on it."""
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(text)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = LogisticRegression(max_iter=300)
    logs = cross_val_predict(model, words, labels, cv=folds, method="predict_log_proba")
    components = TruncatedSVD(32, random_state=0).fit_transform(words)
    return pd.DataFrame(np.hstack([logs, components])).add_prefix("text")


def injected(path: Path, kind: str) -> tuple[bnnoise.Dataset, np.ndarray]:
    """At most 6,000 rows of a table whose labels, under `class`, are taken as true.

    `hard` moves 10% of the labels to the runner-up class, most often on the hardest rows.
    `subgroup` flips 40% of the labels in the fifth of the rows that is highest in a random
    column, and 2% elsewhere. `rare` flips 0.5%.
    """
    rng = np.random.default_rng(zlib.crc32(f"{path.stem}{kind}".encode()))
    clean = bnnoise.load_table(path, "class")
    clean = clean.take(np.sort(rng.permutation(len(clean))[:_MOST_ROWS]))
    count, classes = len(clean), len(clean.classes)
    other = (clean.labels + rng.integers(1, classes, count)) % classes
    if kind == "hard":
        guesses = cross_fit(clean.features, clean.labels, clean.row_hashes, rng, diverse_models)
        mean, own = guesses.mean(0), (clean.labels, np.arange(count))
        hardness = pd.Series(-mean[own]).rank(pct=True, method="first").to_numpy()
        mean[own] = -1
        other, wrong = mean.argmax(0), rng.random(count) < 0.6 * hardness**5
    elif kind == "subgroup":
        varied = [name for name, cells in clean.features.items() if cells.nunique() > 1]
        values = pd.factorize(clean.features[rng.choice(varied)], sort=True)[0]
        inside = values >= np.quantile(values, 0.8)
        # In a column of mostly zeros, that would be every row.
        inside = values > values.min() if inside.all() else inside
        wrong = rng.random(count) < np.where(inside, 0.4, 0.02)
    else:
        wrong = rng.permutation(count) < round(0.005 * count)
    labels = np.where(wrong, other, clean.labels)
    return replace(clean, labels=labels, name=f"{clean.name}, {kind}"), clean.labels
