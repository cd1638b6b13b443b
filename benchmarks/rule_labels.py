"""How well the audit ranks the mistakes of keyword rules, which its models learn as the truth.

    python benchmarks/rule_labels.py

Generated texts of eight words get the class of their first keyword. A text without a keyword gets
either a default class or a random one. The ablation ranks the rows by the noise model alone,
without the step for rules.
"""

from itertools import product

import numpy as np
import pandas as pd
from common import quietly
from joblib import Parallel, delayed
from sklearn.metrics import average_precision_score

import bnnoise
from bnnoise.inference.flips.estimate import estimate
from bnnoise.inference.flips.transition_model import Observations

TEXTS, WORDS, VOCABULARY, KEYWORDS = 2000, 8, 1500, 6
SHARES = {"equal": [0.25] * 4, "unequal": [0.55, 0.25, 0.12, 0.08]}


def labelled_texts(
    shares: list[float], fallback: str, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the table and its true classes. A third of a text's words are typical of its class."""
    rng, classes = np.random.default_rng(seed), len(shares)
    words = np.array(["".join(w) for w in rng.choice(list("etaoinshrdlucmfw"), (VOCABULARY, 6))])
    truth = rng.choice(classes, TEXTS, p=shares)
    falling = 1 / np.arange(3, 103)
    ranks = rng.choice(100, (TEXTS, WORDS), p=falling / falling.sum())
    strays = rng.random(ranks.shape) < 0.15
    topics = np.where(strays, rng.integers(classes, size=ranks.shape), truth[:, None])
    is_typical = rng.random(ranks.shape) < 1 / 3
    drawn = np.where(is_typical, 100 * topics + ranks, rng.integers(400, VOCABULARY, ranks.shape))
    is_keyword = is_typical & (ranks < KEYWORDS)
    by_rule = topics[np.arange(TEXTS), is_keyword.argmax(1)]
    otherwise = rng.integers(classes, size=TEXTS if fallback == "random" else 1)
    labels = np.where(is_keyword.any(1), by_rule, otherwise)
    return pd.DataFrame({"text": map(" ".join, words[drawn]), "class": labels}), truth


def trial(shares: str, fallback: str, seed: int) -> dict:
    table, truth = labelled_texts(SHARES[shares], fallback, seed)
    audit = bnnoise.audit_labels(table, "class", seed=seed, progress=False, cells=False)
    labels = table["class"].to_numpy()
    wrong = labels != truth
    plain = estimate(audit.probabilities, Observations(labels), np.random.default_rng(seed))
    return {
        "true classes": shares,
        "without a keyword": fallback,
        "wrong": wrong.mean(),
        "estimate": audit.noise_rate.estimate,
        "the audit": average_precision_score(wrong, audit.estimate.p_wrong),
        "noise model alone": average_precision_score(wrong, plain.p_wrong),
    }


if __name__ == "__main__":
    cases = product(SHARES, ["default", "random"], range(3))
    trials = pd.DataFrame(Parallel(-1)(delayed(quietly)(trial, *case) for case in cases))
    print(trials.groupby(["true classes", "without a keyword"]).mean().round(2).to_string())
