"""Dates as days since 1970."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from bnnoise.data.reading.options import option
from bnnoise.errors import InputError

_DATE_LIKE = r"\d{1,4}[-/. ]+(\d{1,2}|[a-z]{3,9})[-/., ]+\d{1,4}.*|[a-z]{3,9}\.? \d{1,2},? \d{4}.*"
_SHORT_YEARS = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y")
_LEAST_PARSED = 0.9


def days(moments: pd.Series) -> np.ndarray:
    since = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return (since / pd.Timedelta(days=1)).to_numpy(float)


def parse_dates(texts: pd.Series, name: str, day_first: bool | None) -> np.ndarray | None:
    """Folded texts as days, in the one format that reads most, or `None` if they are no dates."""
    form = date_format(texts, name, day_first)
    return None if form is None else days_in_format(texts, form)


def days_in_format(texts: pd.Series, form: str) -> np.ndarray:
    return days(pd.to_datetime(_titled(texts), format=form, errors="coerce", utc=True))


def date_format(
    texts: pd.Series, name: str, day_first: bool | None, known: str | None = None
) -> str | None:
    """The format that reads most of the folded texts, if they are dates. `known` wins a tie."""
    like = texts.str.fullmatch(_DATE_LIKE)
    if known and np.isfinite(days_in_format(texts[like], known)).all():
        return known
    if not len(texts) or like.mean() < _LEAST_PARSED:
        return known
    forms = [*filter(None, [known]), *_formats(_titled(texts[like][:20]), day_first)]
    readings = {form: days_in_format(texts, form) for form in forms}
    counts = {form: np.isfinite(values).sum() for form, values in readings.items()}
    best, *rivals = (form for form in counts if counts[form] == max(counts.values()))
    if best == known or counts[best] < _LEAST_PARSED * len(texts):
        return known
    for rival in rivals:
        if (differs := np.abs(readings[rival] - readings[best]) > 0).any():
            raise InputError(
                f"In column {name!r}, {texts[differs].iloc[0]!r} could put the day or the month "
                f"first. Say which with {option('day_first', 'true')} or false."
            )
    return best


def _titled(texts: pd.Series) -> pd.Series:
    """pandas knows Jan and PM, but neither JAN nor pm."""
    return texts.str.title().str.replace(r"[AP]m\b|Utc|Gmt", lambda m: m[0].upper(), regex=True)


def _formats(texts: pd.Series, day_first: bool | None) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        guessed = [guess_datetime_format(t, first) for t in texts for first in (True, False)]
    kept = ["ISO8601"]
    for form in dict.fromkeys(filter(None, [*guessed, *_SHORT_YEARS])):
        if "%d" in form and "%m" in form:
            wanted = False if form.startswith("%Y") else day_first
            if wanted not in (None, form.index("%d") < form.index("%m")):
                continue
        kept.append(form)
    return kept
