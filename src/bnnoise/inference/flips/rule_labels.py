"""The order of the suspects in a table of texts where the models find no random flips.

Texts are often labelled by keyword rules, which give a default class to whatever they miss. The
models learn that habit, so a default label looks right to them. But it looks right only because
its class has swollen, and not because of anything in the text. Taking all classes as equally common
removes that support. benchmarks/rule_labels.py measures what this gains and loses.
"""

from dataclasses import replace

import numpy as np

from bnnoise.inference.flips.estimate import Estimate

# A row above this has a case against it as a random flip, and keeps its place.
_SUSPECTED = 0.1


def ranked_for_rules(found: Estimate, probabilities: np.ndarray, labels: np.ndarray) -> Estimate:
    """Share out the unsuspected rows' `p_wrong` anew, by their doubt under equal priors.

    The rows get the same values in another order, so the estimated rate stays as it is.
    """
    classes = probabilities.shape[1]
    balanced = probabilities.mean(0) / np.bincount(labels, minlength=classes).clip(1)[:, None]
    of_label = balanced[labels, np.arange(len(labels))] / balanced.sum(0)
    rows = np.flatnonzero(found.p_wrong < _SUSPECTED)
    p_wrong = found.p_wrong.copy()
    p_wrong[rows[np.argsort(-of_label[rows], kind="stable")]] = np.sort(p_wrong[rows])
    return replace(found, p_wrong=p_wrong)
