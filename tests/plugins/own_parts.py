"""A user's own noise models and metric."""

import numpy as np


def to_one_class(data, rate, rng, label):
    others = rng.permutation(np.flatnonzero(data.labels != label))
    data.labels[others[: round(rate * len(data))]] = label
    return data.labels


class Blanking:
    def __call__(self, data, rate, rng):
        data.features.iloc[: round(rate * len(data)), 0] = np.nan
        return data.features


def misses(predictive, cost):
    return cost * (~predictive.correct).mean()
