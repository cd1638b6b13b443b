"""The paper's 18 runs, written the way the libraries' tutorials would: the baseline for speed.

One process, the libraries' defaults, and no tracking or artifacts.
"""

import logging

import numpy as np
import pymc as pm
import torch
import torchbnn
from common import mushroom_rows
from scipy.special import expit
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DRAWS = 100


def network_draws(model, kl, x, y, x_test):
    """`kl` gives the model's mean KL per weight, or is `None`."""
    optimiser = torch.optim.Adam(model.parameters(), lr=0.001)
    loader = DataLoader(TensorDataset(torch.tensor(x), torch.tensor(y)), 64, shuffle=True)
    for _ in range(30):
        for inputs, labels in loader:
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(model(inputs), labels)
            (0.7 * loss + 0.3 * kl(model) if kl else loss).backward()
            optimiser.step()
    with torch.no_grad():
        return torch.stack([model(torch.tensor(x_test)).softmax(1)[:, 1] for _ in range(DRAWS)])


def mcd(x, y, x_test):
    first = [nn.Linear(x.shape[1], 200), nn.ReLU(), nn.Dropout(0.7)]
    second = [nn.Linear(200, 300), nn.ReLU(), nn.Dropout(0.7)]
    return network_draws(nn.Sequential(*first, *second, nn.Linear(300, 2)), None, x, y, x_test)


def bbb(x, y, x_test):
    first, last = (torchbnn.BayesLinear(0, 0.1, *shape) for shape in ((x.shape[1], 200), (200, 2)))
    return network_draws(nn.Sequential(first, nn.ReLU(), last), torchbnn.BKLLoss(), x, y, x_test)


def vi(x, y, x_test):
    with pm.Model():
        bias, weights = pm.Normal("bias", 0, 10), pm.Normal("weights", 0, 10, shape=x.shape[1])
        pm.Bernoulli("label", logit_p=bias + pm.math.dot(x.astype(float), weights), observed=y)
        draws = pm.fit(20_000, progressbar=False).sample(DRAWS).posterior.sel(chain=0)
    return expit(draws["weights"].values @ x_test.T + draws["bias"].values[:, None])


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    for method in (mcd, bbb, vi):
        for rate in (0, 0.1, 0.2, 0.3, 0.4, 0.5):
            x, y, x_test, y_test = mushroom_rows(rate, "codes" if method is vi else "scaled")
            poisonous = np.asarray(method(x, y, x_test)).mean(0) > 0.5
            print(method.__name__, rate, f"{(poisonous == y_test).mean():.4f}")
