"""A model's accuracy and coverage on the true classes, estimated from labels with random flips.

The audit supplies the transition matrix T. The class model (1) is fitted again through T, with the
predictions among its features, so a model that knows more than the audit's own gets the credit for
it. See docs/statistics/true-accuracy.md.

Prediction sets grow in *steps*. `steps[k, i]` is the step at which class `k` joins the set of row
`i`. Step 0 holds the predicted class alone, so the coverage at step 0 is the accuracy.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from bnnoise.inference.class_model import ClassModel
from bnnoise.inference.flips.constants import DEPENDENCE_FACTOR
from bnnoise.inference.flips.estimate import Estimate
from bnnoise.inference.flips.ranking import centred_logs
from bnnoise.inference.label_model import LabelModel

# A 95% interval reaches this many standard deviations to each side.
Z = 1.96
_MOST_CELLS, _FEWEST_ROWS = 300_000, 3000
_WEIGHT_DEVIATION, _BIAS_DEVIATION = 3.0, 1.5
_DRAWS, _SHRINKAGE = 30, 0.8
_HIGHEST_CLASS_RATE, _RATE_STEP = 0.95, 0.05


def true_class_coverage(chances: np.ndarray, steps: np.ndarray, count: int) -> np.ndarray:
    """Return the expected coverage of the true class, at each of the first `count` steps.

    `chances` are the probabilities of the true class. They and `steps` have the shape (classes,
    rows).
    """
    return np.bincount(steps.ravel(), chances.ravel(), count)[:count].cumsum() / steps.shape[1]


@dataclass
class _KnownFlips:
    """A `NoiseModel` without parameters, whose likelihood `of_labels` is fixed."""

    of_labels: np.ndarray
    settles: bool = False

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(0), np.zeros((0, 0))

    def likelihood(self, point: np.ndarray) -> np.ndarray:
        return self.of_labels

    def gradient(self, point: np.ndarray, by_likelihood: np.ndarray) -> np.ndarray:
        return np.zeros(0)

    def settle(self, true_class: np.ndarray) -> None:
        """Do nothing, since there is nothing to estimate."""


def coverage_under_flips(
    found: Estimate,
    labels: np.ndarray,
    mean: np.ndarray,
    predicted: np.ndarray,
    steps: np.ndarray,
    count: int,
    dependence: float = 1.0,
) -> np.ndarray:
    """Return the coverage of the true class with its 95% interval, with the shape (3, count).

    The three rows are the estimates, the low ends and the high ends. `found` is the audit's
    estimate. `mean` is the base models' mean probability and `predicted` the judged model's, both
    of the shape (classes, rows). `dependence` is the design effect of the rows.

    The interval adds up three uncertainties: that of the noise rate, that of the class model's
    parameters, and that about which rows were flipped. A large table is subsampled, which adds a
    fourth.
    """
    classes, table_rows = mean.shape
    rng = np.random.default_rng(0)
    of_labels = np.bincount(steps[labels, np.arange(table_rows)], minlength=count)[:count].cumsum()
    rows = _subsample(classes, table_rows, rng)
    features, steps = _features(mean[:, rows], predicted[:, rows]), steps[:, rows]

    def fit(rate: float, start: np.ndarray | None) -> tuple[LabelModel, np.ndarray]:
        return _fit(features, labels[rows], _transition_matrix(found.counts, rate), start)

    def coverage(model: LabelModel, point: np.ndarray) -> np.ndarray:
        return true_class_coverage(model.true_class(point), steps, count)

    model, mode = fit(found.rate, None)
    shares = coverage(model, mode)
    # The coverage rises with the rate and then falls, so its maximum can lie inside the interval.
    low, high = found.interval
    rates = np.linspace(low, high, 2 + int((high - low) / _RATE_STEP))
    shifts = np.array([coverage(*fit(rate, mode)) - shares for rate in rates])
    of_rate = np.array([shifts.min(0).clip(max=0), shifts.max(0).clip(0)]) ** 2

    of_model = np.var([coverage(model, point) for point in _sample_points(model, mode, rng)], 0)
    right = (model.true_class(mode) * (steps == 0)).sum(0)
    of_rows = (right * (1 - right)).mean() / table_rows * (1 - shares) / max(1 - shares[0], 1e-9)
    of_sample = shares * (1 - shares) * (1 / len(rows) - 1 / table_rows)
    variance = dependence * (of_model + DEPENDENCE_FACTOR**2 * of_rows) + of_sample
    below, above = np.sqrt(of_rate + Z**2 * variance.clip(0))
    ends = np.array([shares, shares - below, shares + above])
    return _clip_to_possible(ends, of_labels / table_rows, found).clip(0, 1)


def chances_under_flips(
    found: Estimate, labels: np.ndarray, mean: np.ndarray, predicted: np.ndarray, cautious: bool
) -> np.ndarray:
    """Return each row's probabilities of its true class, with the shape (classes, rows).

    The arguments are those of `coverage_under_flips`. The class model is fitted to a subsample. If
    `cautious`, each flip is taken to be as rare as its interval allows, so that more of the hard
    rows keep their labels.
    """
    flips = _transition_matrix(found.counts, found.interval[0] if cautious else found.rate)
    features = _features(mean, predicted)
    rows = _subsample(len(mean), len(labels), np.random.default_rng(0))
    _, mode = _fit(np.ascontiguousarray(features[:, :, rows]), labels[rows], flips, None)
    return _label_model(features, labels, flips).true_class(mode)


def _subsample(classes: int, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Return the rows to which the class model is fitted, which are all those of a small table."""
    return np.sort(rng.permutation(rows)[: max(_FEWEST_ROWS, _MOST_CELLS // classes)])


def _class_model(features: np.ndarray) -> ClassModel:
    return ClassModel(np.eye(len(features))[0], _WEIGHT_DEVIATION, False, _BIAS_DEVIATION)


def _label_model(features: np.ndarray, labels: np.ndarray, flips: np.ndarray) -> LabelModel:
    known = _KnownFlips(flips.astype(np.float32).take(labels, axis=1))
    return LabelModel(features, _class_model(features), known)


def _fit(
    features: np.ndarray, labels: np.ndarray, flips: np.ndarray, start: np.ndarray | None
) -> tuple[LabelModel, np.ndarray]:
    """Fit the class model through known `flips`, and return the model and its mode."""
    model = _label_model(features, labels, flips)
    start = _class_model(features).point(len(flips), None) if start is None else start
    return model, model.climb(start)


def _sample_points(
    model: LabelModel, mode: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield samples of Laplace's approximation, shrunk until the posterior finds them plausible.

    On separable classes the posterior is flat around its mode and ends in a cliff, which the
    curvature does not show.
    """
    root = model.peak(mode).root
    top = model.log_density(mode)[0]
    for z in rng.standard_normal((_DRAWS, len(mode))):
        step = root @ z
        # The approximation itself expects the log density to fall by z · z / 2.
        while top - model.log_density(mode + step)[0] > z @ z:
            step *= _SHRINKAGE
        yield mode + step


def _clip_to_possible(ends: np.ndarray, of_labels: np.ndarray, found: Estimate) -> np.ndarray:
    """Clip the coverage to what the noise rate allows, given the coverage `of_labels`.

    A set can contain the true class and miss the label, or the reverse, only if the label is wrong.
    """
    low, high = found.interval
    ends = ends.clip(of_labels - high, of_labels + high)
    differing = 1 - of_labels[0]
    # Predictions that agree with more labels than are right have learnt wrong ones.
    if differing < low:
        most = 1 + differing - np.array([found.rate, np.inf, low])
        ends[:, 0] = np.minimum(ends[:, 0], most).clip(of_labels[0] - high)
    return ends


def _features(mean: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return the features of the class model, with the shape (features, classes, rows).

    As in step 4 of the audit, the log-odds may keep rising with a row's rank where the
    probabilities level off.
    """
    second, first = np.partition(mean, -2, axis=0)[-2:]
    rank = rankdata(first - second) / (len(first) + 1)
    classes = np.arange(len(mean))[:, None]
    top, chosen = classes == mean.argmax(0), classes == predicted.argmax(0)
    mean_logs, predicted_logs = centred_logs(np.array([mean, predicted]))
    features = [mean_logs, top * rank, top * ndtri((1 + rank) / 2), chosen]
    # Predictions without probabilities say no more than `chosen` does.
    if predicted.max(0).min() < 1:
        features.append(predicted_logs)
    return np.array(features, np.float32)


def _transition_matrix(counts: np.ndarray, rate: float) -> np.ndarray:
    """Return the transition matrix that has the counts' pattern of mistakes, at the given rate."""
    others = 1 - np.eye(len(counts))
    wrong = others * (counts + 1 / len(counts) ** 2)
    class_sizes = np.maximum(counts.sum(1, keepdims=True), 1)
    flips = wrong * (rate * counts.sum() / wrong.sum()) / class_sizes
    flips *= np.minimum(1, _HIGHEST_CLASS_RATE / np.maximum(flips.sum(1, keepdims=True), 1e-12))
    return flips + np.diag(1 - flips.sum(1))
