"""Reading dates as days since 1970. The texts here have been through `caseless`."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from bnnoise.data.read_options import option
from bnnoise.errors import InputError

_DATE_LIKE = r"\d{1,4}[-/. ]+(\d{1,2}|[a-z]{3,9})[-/., ]+\d{1,4}.*|[a-z]{3,9}\.? \d{1,2},? \d{4}.*"
_SHORT_YEARS = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y")
_LEAST_PARSED = 0.9
# A spreadsheet's own numbers for the dates from 1982 to 2091.
_SERIAL, SERIAL_OF_1970 = r"[3-6]\d{4}([.,]\d+)?", 25569
COMPACT, _COMPACT_DATE = "%Y%m%d", r"(19|20)\d{6}"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
_NAME_OF_DATES = re.compile(
    r"(?i:(.*[\W_])?(date|dob|birthday|timestamp)([\W_].*)?)|.*[a-z]Date"
    r"|(?i:(opened|closed|created|updated|modified)([ _]?(at|on))?)"
)


def to_days(moments: pd.Series) -> np.ndarray:
    """Convert timestamps to days since 1970, in UTC."""
    since = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return (since / pd.Timedelta(days=1)).to_numpy(float)


def parse_dates(texts: pd.Series, name: str, day_first: bool | None) -> np.ndarray | None:
    """Read texts as days in the format that fits most of them, or return `None` if none fits."""
    form = date_format(texts, name, day_first)
    return None if form is None else days_in_format(texts, form)


def days_in_format(texts: pd.Series, form: str) -> np.ndarray:
    """Read texts as days in one format, with NaN where it does not fit."""
    titled = _titled(_without_weekday(texts))
    return to_days(pd.to_datetime(titled, format=form, errors="coerce", utc=True))


def date_format(texts: pd.Series, name: str, day_first: bool | None) -> str | None:
    """Return the format that reads most of the texts, or `None` if they are not dates.

    If two formats fit equally well and give different dates, it raises an error.
    """
    texts = _without_weekday(texts)
    like = texts.str.fullmatch(_DATE_LIKE)
    if not len(texts) or like.mean() < _LEAST_PARSED:
        return None
    forms = _formats(_titled(texts[like][:20]), day_first)
    readings = {form: days_in_format(texts, form) for form in forms}
    counts = {form: np.isfinite(values).sum() for form, values in readings.items()}
    best, *rivals = (form for form in counts if counts[form] == max(counts.values()))
    if counts[best] < _LEAST_PARSED * len(texts):
        return None
    for rival in rivals:
        _check_alike(texts, name, readings[best], readings[rival])
    return best


def parse_new_dates(texts: pd.Series, name: str, day_first: bool | None, known: str) -> np.ndarray:
    """Read new rows' dates in the training rows' `known` format if it fits, else in their own."""
    if not _allows(day_first, known):
        # The user says that this file has the day and the month the other way round.
        known = known.replace("%d", "\0").replace("%m", "%d").replace("\0", "%m")
    serials = texts.where(texts.str.fullmatch(_SERIAL)).str.replace(",", ".").astype(float)
    values = np.where(serials.isna(), days_in_format(texts, known), serials - SERIAL_OF_1970)
    is_compact = texts.str.fullmatch(_COMPACT_DATE).to_numpy(bool)
    values[is_compact] = days_in_format(texts[is_compact], COMPACT)
    rest = texts[np.isnan(values) & _without_weekday(texts).str.fullmatch(_DATE_LIKE)]
    form = date_format(rest, name, day_first)
    if not form:
        return values
    others = days_in_format(texts, form)
    _check_alike(texts, name, values, others)
    return np.where(np.isnan(values), others, values)


def are_serials(numbers: np.ndarray) -> np.ndarray:
    """Return a mask of the numbers that could be a spreadsheet's own numbers for dates."""
    return (numbers >= 30_000) & (numbers < 70_000)


def numbers_as_days(numbers: np.ndarray, name: str) -> np.ndarray | None:
    """Return days if a column's numbers are dates, such as 20240809, or else `None`.

    A spreadsheet's serial numbers look like any salary, so only the column's name can tell.
    """
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return None
    if are_serials(known).all() and _NAME_OF_DATES.fullmatch(name):
        return numbers - SERIAL_OF_1970
    if known.min() < 19_000_101 or known.max() > 20_991_231 or (known % 1).any():
        return None
    days = to_days(
        pd.to_datetime(
            pd.Series(numbers).astype("Int64").astype(str), format=COMPACT, errors="coerce"
        )
    )
    return days if np.isfinite(days).sum() == len(known) else None


def _without_weekday(texts: pd.Series) -> pd.Series:
    return texts.str.replace(_WEEKDAY, "", regex=True)


def _check_alike(texts: pd.Series, name: str, one: np.ndarray, other: np.ndarray) -> None:
    if (differs := np.abs(one - other) > 0).any():
        raise InputError(
            f"In column {name!r}, {texts[differs].iloc[0]!r} could put the day or the month "
            f"first. Say which with {option('day_first', 'true')} or false."
        )


def _titled(texts: pd.Series) -> pd.Series:
    """Restore the letter case that pandas expects: it knows Jan and PM, but not JAN or pm."""
    return texts.str.title().str.replace(r"[AP]m\b|Utc|Gmt", lambda m: m[0].upper(), regex=True)


def _formats(texts: pd.Series, day_first: bool | None) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        guessed = [guess_datetime_format(t, first) for t in texts for first in (True, False)]
    forms = dict.fromkeys(filter(None, ["ISO8601", *guessed, *_SHORT_YEARS]))
    return [form for form in forms if _allows(day_first, form)]


def _allows(day_first: bool | None, form: str) -> bool:
    """Return whether a format agrees with `day_first`. After a year, the month must come first."""
    wanted = False if form.startswith("%Y") else day_first
    if wanted is None or "%d" not in form or "%m" not in form:
        return True
    return wanted == (form.index("%d") < form.index("%m"))
