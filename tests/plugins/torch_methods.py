"""Methods as people write them in torch, with no thought for seeds. torch is imported late."""

import random
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from bnnoise import BayesianClassifier


def trained(X, y, width):
    import torch

    layers = torch.nn.Linear(X.shape[1], width), torch.nn.ReLU(), torch.nn.Dropout(0.3)
    network = torch.nn.Sequential(*layers, torch.nn.Linear(width, int(y.max()) + 1))
    rate = 0.05 + random.random() / 100
    optimiser = torch.optim.SGD(network.parameters(), rate, momentum=0.9)
    for _ in range(20):
        rows = np.random.permutation(len(y))[:64]  # noqa: NPY002
        optimiser.zero_grad()
        logits = network(torch.tensor(X[rows]))
        torch.nn.functional.cross_entropy(logits, torch.tensor(y[rows]).long()).backward()
        optimiser.step()
    return network


def sampled(network, X, draws, logits=False):
    import torch

    values = torch.stack([network(torch.tensor(X)) for _ in range(draws)]).detach()
    return (values if logits else values.softmax(-1)).numpy()


@dataclass(kw_only=True, eq=False, repr=False)
class Subclass(BayesianClassifier):
    width: int = 8
    logits: bool = False

    def _fit(self, X, y, rng):
        self.network_ = trained(X, y, self.width)

    def _sample(self, X, draws, rng):
        return sampled(self.network_, X, draws, self.logits)


class Plain(ClassifierMixin, BaseEstimator):
    """It has a `sample`, and neither `draws` nor `random_state`."""

    def __init__(self, width=8, logits=False, unsaveable=False):
        self.width, self.logits, self.unsaveable = width, logits, unsaveable

    def fit(self, X, y):
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.network_ = trained(X, codes, self.width)
        if self.unsaveable:
            self.link_ = lambda values: values
        return self

    def sample(self, X, draws):
        return sampled(self.network_, X, draws, self.logits)
