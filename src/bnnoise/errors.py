"""The error and the warnings that users are meant to see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """An error in the input: a table, a setting, a sheet or a saved file that cannot be used.

    The message names the cause and the remedy. It is a `ValueError`. A command prints it as one
    line, without a traceback, and exits with status 2.
    """


class BnnoiseWarning(UserWarning):
    """The base class of bnnoise's warnings. A command prints each of them once, as one line."""


class SamplerWarning(BnnoiseWarning):
    """A warning that a sampler's chains mixed poorly, so its samples may not match the posterior.

    The model still predicts, but its uncertainty may be wrong. The message gives the diagnostics,
    and says what to change. It is a `UserWarning`.
    """


class CompilerWarning(BnnoiseWarning):
    """A warning that the C++ compiler does not work, so that PyMC compiles through numba."""


class ReadingWarning(BnnoiseWarning):
    """A warning that new rows could not all be read as the training rows were.

    `TableModel.predict_table` and `Schema.read` give it for a category that the training rows
    lacked, and for a cell that cannot be read. Such rows are kept. `predict_table` also gives it
    for a line that it sets aside, such as a line of totals, and for a column that has gone blank.
    It is a `UserWarning`, and `warnings.simplefilter("error", ReadingWarning)` turns it into an
    error.
    """


class DriftWarning(BnnoiseWarning):
    """A warning that a batch of new rows clearly differs from the training rows.

    A model's `predict_table` gives it for a column whose unit or distribution has changed, and for
    a batch with many unfamiliar rows. The rows are predicted all the same, but the model's accuracy
    and coverage do not apply to them. The model's `check` gives the details. It is a `UserWarning`.
    """


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists the first few."""
    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(wrong.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    names = [repr(name) for name in by_folded.values()]
    return f"Choose from {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"


class ForOtherTask(InputError):
    """The refusal of a setting that has a meaning only under the other task."""
