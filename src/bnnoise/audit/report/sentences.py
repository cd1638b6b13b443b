"""An audit's findings, in sentences that need no knowledge of statistics.

`source` says where the estimate comes from: "model", "answers" (the annotators) or "review".
A function that has nothing to say returns an empty text or list.
"""

from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np

from bnnoise.audit.shared import AuditLike
from bnnoise.data.dataset import Dataset
from bnnoise.data.notes import abridge
from bnnoise.inference.flips.checks import rare_classes
from bnnoise.inference.flips.estimate import Estimate
from bnnoise.inference.review.survey import Interval
from bnnoise.output.text import percent
from bnnoise.plural import counted

# The margins of error for which an audit says how large a review must be.
MARGINS = (0.05, 0.02, 0.01)
_MOST_CLASSES = 5


def headline(audit: AuditLike, source: str) -> str:
    """Say in one sentence how many labels are wrong."""
    rate, count = audit.noise_rate, len(audit.dataset)
    about, low, high = map(percent, rate)
    labels = f"the {count:,} {'consensus labels' if audit.dataset.voted else 'labels'}"
    wrong = f"{rate.estimate * count:,.0f} of {labels}"
    if source == "review":
        return (
            f"About {wrong} are wrong: {about}, with a 95% confidence interval of {low} to {high}."
        )
    if source == "answers":
        return (
            f"Going by the annotators, about {wrong} are wrong: {about}, probably {low} to {high}."
        )
    if rate.low * count >= 0.5:
        condition = "going by the answers so far" if audit.belief else "if the mistakes are random"
        estimate = f", and about {rate.estimate * count:,.0f} ({about}) {condition}"
        if not audit.estimate.informative and not audit.belief:
            estimate = ""
        return f"At least {rate.low * count:,.0f} of {labels} are wrong ({low}){estimate}."
    if not audit.estimate.informative:
        return f"The models cannot tell how many of {labels} are wrong."
    if not audit.worth_checking:
        return f"The models suspect none of {labels}."
    verb = "looks" if audit.worth_checking == 1 else "look"
    return f"{audit.worth_checking:,} of {labels} {verb} suspect, and may still be right."


def explanation(source: str, probabilities: np.ndarray) -> str:
    """Say what the estimate assumes. The models' `probabilities` are constant without features."""
    if source == "answers":
        models = " and with the models" if np.ptp(probabilities, axis=2).any() else ""
        return (
            f"This rests on how the annotators agree with each other{models}. It can only guess "
            "how often all of them make the same mistake."
        )
    return (
        "The estimate assumes that most labels of each class are right, and that mistakes fall at "
        "random. Real mistakes often fall on hard rows or follow a rule, and no model sees those."
    )


def planning_advice(
    rows: int, budget: int, variance: float, needed: dict[float, int], noun: str = "label"
) -> str:
    """Say how precisely a review would measure the noise rate of a table with that many `rows`.

    `variance` is that of one sampled row, and `needed` has the budget for each of the `MARGINS`.
    """
    points = ceil(100 * 2 * np.sqrt(variance * (1 / budget - 1 / rows)))
    if not points:
        return f"Reviewing all {rows:,} rows gives the exact share of wrong {noun}s."
    advice = (
        f"Reviewing {budget:,} rows measures the share of wrong {noun}s to about "
        f"±{counted(points, 'percentage point')}."
    )
    if finer := [margin for margin in MARGINS if 100 * margin < points - 0.5]:
        advice += f" For ±{100 * finer[0]:.0f}, set a budget of {needed[finer[0]]:,} rows."
    return advice


def progress_advice(budget: int, lacking: int) -> str:
    """Say how many answers a review that is under way still lacks."""
    return f"The interval narrows at the planned {budget:,} rows, which is {lacking:,} more."


def suspects_sentence(p_wrong: np.ndarray, has_answers: bool, by_annotators: bool) -> str:
    """Say how many rows are worth checking, from the probability that each is left wrong."""
    if not len(p_wrong):
        return "The models single out no row."
    if has_answers:
        rows = counted(len(p_wrong), "more row is", "more rows are")
        return f"{rows} worth checking, which should correct about {p_wrong.sum():,.0f}."
    reason = "the label is in doubt" if by_annotators else "the models contradict the label"
    return f"{counted(len(p_wrong), 'row is', 'rows are')} worth checking, because {reason}."


def corrected_sentence(changed: int, wrong_left: Interval, source: str) -> str:
    """Say how many labels the corrected table changes, and how many it leaves wrong."""
    left, low, high = map(percent, wrong_left)
    start = f"The corrected table changes {counted(changed, 'label')}, and leaves about {left}"
    if source == "review":
        return f"{start} wrong ({low} to {high})."
    return f"{start} wrong. That is the models' own estimate, and may be too low."


def class_lines(per_class: dict[str, dict[str, Any]]) -> Iterator[str]:
    """Yield a line for each of the classes whose rows are most often mislabelled."""
    worst = sorted(per_class.items(), key=lambda item: -item[1]["estimate"])
    for name, each in worst[:_MOST_CLASSES]:
        if each["estimate"] * each["rows"] >= 1:
            mostly = f", most often as {each['confused_with']}" if each["confused_with"] else ""
            interval = f"{each['low']:.1%} to {each['high']:.1%}"
            yield f"True class {name}: {each['estimate']:.1%} mislabelled ({interval}){mostly}."


def model_warnings(dataset: Dataset, estimate: Estimate, by_annotators: bool) -> Iterator[str]:
    """Yield the reasons to distrust an estimate that no review has measured."""
    if estimate.diagnostics and estimate.diagnostics.poor:
        yield (
            f"The sampler's chains mixed poorly ({estimate.diagnostics}), so the interval is "
            "rough. Run the audit with another seed, and compare."
        )
    if not estimate.informative:
        yield "The features do not predict the label, so the ranking of the rows says little."
    rare = np.array(dataset.classes)[rare_classes(dataset.labels, len(dataset.classes))]
    if len(rare) and not by_annotators:
        names = abridge([repr(str(name)) for name in rare], 6)
        yield f"There are too few rows to learn {names}, so right labels there can look wrong."
