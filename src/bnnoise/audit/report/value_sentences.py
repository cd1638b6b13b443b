"""The findings of an audit of numbers, in sentences that need no knowledge of statistics."""

from collections.abc import Iterator

from bnnoise.audit.shared import AuditLike
from bnnoise.output.text import percent
from bnnoise.plural import counted

# With less of the variance explained, a value is judged by little more than its size.
_LEAST_EXPLAINED = 0.1
# A review in which this share of the values counts as wrong has probably been given no tolerance.
_NEARLY_ALL = 0.7


def headline(audit: AuditLike) -> str:
    """Say in one sentence how many values are wrong, or look so."""
    rate, count = audit.noise_rate, len(audit.dataset)
    about, low, high = map(percent, rate)
    values = f"the {count:,} {'consensus values' if audit.dataset.voted else 'values'}"
    some = f"{rate.estimate * count:,.0f} of {values}"
    has_tolerance = audit.ledger.history.tolerance.amount > 0
    off = f"off by more than {audit.tolerance}" if has_tolerance else "wrong"
    if audit.basis == "review":
        return f"About {some} ({about}, 95% confidence interval {low} to {high}) are {off}."
    if audit.by_answers and has_tolerance:
        return f"Going by the raters, about {some} ({about}, probably {low} to {high}) are {off}."
    beyond = f" of more than {audit.tolerance}" if has_tolerance else ""
    if rate.low * count >= 0.5:
        return f"About {some} ({about}, probably {low} to {high}) look like gross errors{beyond}."
    if not audit.worth_checking:
        return f"None of {values} looks like a gross error{beyond}."
    verb = "is" if audit.worth_checking == 1 else "are"
    return (
        f"{audit.worth_checking:,} of {values} {verb} far from what was expected, and may still be "
        "right."
    )


def explanation(audit: AuditLike) -> str:
    """Say what the models can see, and what they cannot."""
    if audit.by_answers and not audit.dataset.voted:
        return (
            "This compares each value with the raters' consensus. Errors that the raters share, "
            "and errors that the features predict, are invisible to it."
        )
    return (
        "This counts the values that lie far from what the other columns predict, and some may be "
        "unusual rows that are right. Small errors are invisible to it, and so are errors that the "
        "features predict, such as a sensor's drift with the temperature."
    )


def suspects_sentence(audit: AuditLike) -> str:
    """Say how many rows are worth checking."""
    if not audit.worth_checking:
        return "The models single out no row."
    more = "more " * (audit.reviewed_rows > 0)
    rows = counted(audit.worth_checking, f"{more}row is", f"{more}rows are")
    return f"{rows} worth checking."


def corrected_sentence(changed: int, by_models: int) -> str:
    """Say how many values the corrected table changes, and how many of those are only estimates."""
    if not changed:
        return "The corrected table changes no value."
    start = f"The corrected table changes {counted(changed, 'value')}"
    if not by_models:
        return f"{start}, all of them by the review."
    which = "These are" if by_models == changed else f"Of these, {by_models:,} are"
    if by_models == 1:
        which = "It is" if changed == 1 else "One of these is"
        return f"{start}. {which} an estimate, and has the label_source model."
    return f"{start}. {which} estimates, and have the label_source model."


def warnings(audit: AuditLike) -> Iterator[str]:
    """Yield the reasons to be careful that only a numeric target has."""
    if audit.basis == "review":
        if not audit.ledger.history.tolerance.amount and audit.noise_rate.estimate > _NEARLY_ALL:
            yield (
                "With a tolerance of 0, any difference from a reviewer's number counts as wrong. "
                "Say how far off a value may be with --tolerance, which keeps every answer."
            )
    elif audit.expectations.explained < _LEAST_EXPLAINED and not audit.by_answers:
        yield "The features hardly predict the target, so only extreme values can look wrong."
