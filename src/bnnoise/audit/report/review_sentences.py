"""What a review has found, what that rests on, and what to do next, in plain sentences."""

from collections.abc import Iterator

import numpy as np

from bnnoise.audit.review.ledger import CHECK_BUDGET, Ledger
from bnnoise.audit.review.measurement import FEWEST_MEASURED
from bnnoise.audit.review.second_opinions import FEWEST_PAIRS
from bnnoise.audit.review.sheets import SampleInterval
from bnnoise.audit.shared import AuditLike
from bnnoise.inference.review.reviewer_errors import corrected_for_errors
from bnnoise.output.text import percent
from bnnoise.plural import counted

# To show how much wrong answers would matter, the audit supposes that this share of them is wrong.
_SUPPOSED_ERROR = 0.05
_MOST_BATCHES, _MOST_REVIEWERS = 6, 5


def assumption(audit: AuditLike) -> str:
    """Say what a measured share rests on, and how much it matters if answers are wrong."""
    ledger = audit.ledger
    start = "This rests on how the reviewed rows were sampled, whatever the models predict."
    if ledger.history.earlier:
        start = (
            "This rests on how the reviewed rows were sampled. Where rows were removed or "
            "relabelled since, the models help, and your own corrections count as right."
        )
    if ledger.checks.rates:
        opinions = counted(ledger.second_opinions, "blind second opinion")
        return f"{start} It allows for the reviewers' errors, which {opinions} have measured."
    by_chance = 1 / max(1, ledger.history.class_count - 1)
    rate = corrected_for_errors(np.array(audit.noise_rate.estimate), _SUPPOSED_ERROR, by_chance)
    return (
        f"{start} It takes every answer as right: if {_SUPPOSED_ERROR:.0%} of them are wrong, the "
        f"share is about {percent(float(np.clip(rate, 0, 1)))}. Second opinions, with the goal "
        "'check', measure that."
    )


def findings(
    ledger: Ledger, labels: np.ndarray, sample: SampleInterval | None, noun: str = "label"
) -> str:
    """Say how many wrong labels the reviewers found, and whether the rows were a random sample."""
    rows, answers = ledger.answered
    if not len(rows):
        return ""
    wrong = answers != ledger.labels_when_asked[rows]
    found = f"The review found {counted(int(wrong.sum()), f'wrong {noun}')}"
    if sample and sample.rows == len(rows):
        return f"{found} in {counted(len(rows), 'random row')}."
    corrected = int((wrong & (answers == labels[rows])).sum())
    since = f", and the table has {corrected:,} of them corrected" if corrected else ""
    return (
        f"{found} in {counted(len(rows), 'row')}{since}. Some rows were likelier to be picked "
        "than others, so the share in the whole table can differ."
    )


def detail_lines(audit: AuditLike) -> Iterator[str]:
    """Yield a line for each of the latest batches, and for each reviewer, if there are several."""
    if len(audit.batches) > 1:
        for each in audit.batches.tail(_MOST_BATCHES).itertuples():
            start = f"Batch {each.batch}, of {counted(each.rows, 'row')}"
            if each.basis == "review":
                interval = f"{percent(each.low)} to {percent(each.high)}"
                yield f"{start}: {percent(each.estimate)} wrong ({interval})."
            else:
                yield f"{start}: not measured yet. The models expect {percent(each.estimate)}."
    if audit.ledger.checks.rates:
        for each in audit.reviewers.head(_MOST_REVIEWERS).itertuples():
            yield (
                f"Reviewer {each.reviewer}: about {each.estimate:.0%} of "
                f"{counted(each.answers, 'answer')} are wrong ({each.low:.0%} to {each.high:.0%})."
            )


def warnings(audit: AuditLike) -> Iterator[str]:
    """Yield a warning if the review contradicts the models, has gaps or measures nothing."""
    ledger, rate, model = audit.ledger, audit.noise_rate, audit.model_rate
    is_measured = audit.basis == "review"
    # The models count only the gross errors among wrong numbers, so a review may well find more.
    finds_more = rate.low > model.high and audit.dataset.classes
    if is_measured and (finds_more or rate.high < model.low):
        yield (
            f"The models alone estimated {percent(model.estimate)}, which the review "
            "contradicts. The figures here follow the review."
        )
    if ledger.disputed:
        yield (
            f"The reviewers disagree on {counted(len(ledger.disputed), 'row')}. Every answer is "
            "kept, and none counts until the row is settled. conflicts.csv lists them."
        )
    if skipped := len(set(ledger.unanswered_samples) - set(ledger.disputed)):
        yield (
            f"{counted(skipped, 'sampled row was', 'sampled rows were')} skipped. A skipped row "
            "widens the interval until it is answered, so it will be handed out again."
        )
    if is_measured and len(ledger.measurement.out_of_reach):
        suspects = counted(len(ledger.measurement.out_of_reach), "suspect")
        yield (
            f"The sample could not reach {suspects} that had gone out to be corrected. They widen "
            "the interval until they are answered."
        )
    for name, status in ledger.sheets.items():
        if status.sheet.samples and status.is_chosen_from:
            yield (
                f"Sheet {name} has too many blanks between its answers for them to measure. "
                "Fill in every row from the top, and write ok where the label is right."
            )
    unmeasured = audit.batches.loc[audit.batches["basis"] == "model", "rows"].sum()
    if is_measured and unmeasured:
        yield (
            f"The review has yet to measure {counted(int(unmeasured), 'row')}, so the interval "
            "allows any share of them to be wrong."
        )
    if 0 < ledger.second_opinions < FEWEST_PAIRS:
        yield f"It takes {FEWEST_PAIRS} second opinions to measure how often reviewers err."
    if not is_measured and len(ledger.answered[0]) - ledger.measured >= FEWEST_MEASURED:
        yield (
            "The answers correct their rows and improve the ranking, but do not measure the share "
            "of wrong labels, because their rows were not sampled for that."
        )


def next_step(audit: AuditLike) -> tuple[str, str | None]:
    """Say what to do next, and return that with the goal of the review that does it, if any."""
    ledger = audit.ledger
    if ledger.lacking and audit.basis == "model":
        rows = counted(ledger.lacking, "sampled row")
        return f"Next, review {rows} to measure the share, which gives an upper bound.", "measure"
    if ledger.lacking:
        rows = counted(ledger.lacking, "more sampled row")
        return f"Next, review {rows} to narrow the interval.", "measure"
    if ledger.disputed:
        rows = counted(len(ledger.disputed), "row")
        return f"Next, settle the {rows} in dispute, or get a third opinion.", "check"
    if 0 < ledger.second_opinions < min(CHECK_BUDGET, len(ledger.answered[0])):
        return "Next, get more second opinions to narrow the interval.", "check"
    if audit.worth_checking:
        rows = counted(audit.worth_checking, "row")
        return f"Next, check the {rows} still in doubt, or use the corrected table.", "fix"
    return "Next, use the corrected table, or train a model on it with bnnoise fit.", None
