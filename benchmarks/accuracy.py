"""The three methods without noise, beside scikit-learn's on the same rows.

python benchmarks/accuracy.py FOLDER
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from common import tables
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import bnnoise
from bnnoise.study.run import streams


def accuracies(dataset: bnnoise.Dataset, seed: int) -> pd.Series:
    train, test = bnnoise.split(dataset, streams(seed)[0])
    encoder = bnnoise.Encoder()
    X, X_test = (
        encoder.fit_transform(train.features, train.labels),
        encoder.transform(test.features),
    )
    models = {
        "vi": bnnoise.MeanFieldVI(random_state=seed),
        "LogisticRegression": LogisticRegression(max_iter=1000),
        "mcd": bnnoise.MCDropout(random_state=seed),
        "bbb": bnnoise.BayesByBackprop(random_state=seed),
        "MLPClassifier": MLPClassifier(random_state=seed),
    }
    with warnings.catch_warnings(action="ignore"):
        scores = {
            name: m.fit(X, train.labels).score(X_test, test.labels) for name, m in models.items()
        }
    return 100 * pd.Series(scores, name=dataset.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", default="class")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    jobs = (delayed(accuracies)(table, args.seed) for table in tables(args.folder, args.target))
    found = pd.DataFrame(Parallel(-1)(jobs))
    found.loc["mean"] = found.mean()
    print(found.round(2).to_string())
