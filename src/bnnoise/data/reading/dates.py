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
    like = texts.str.fullmatch(_DATE_LIKE)
    if not len(texts) or like.mean() < _LEAST_PARSED:
        return None
    # pandas knows Jan and PM, but neither JAN nor pm.
    texts = texts.str.title().str.replace(r"[AP]m\b|Utc|Gmt", lambda m: m[0].upper(), regex=True)
    readings = {
        form: days(pd.to_datetime(texts, format=form, errors="coerce", utc=True))
        for form in _formats(texts[like], day_first)
    }
    counts = {form: np.isfinite(values).sum() for form, values in readings.items()}
    best, *rivals = (readings[form] for form in counts if counts[form] == max(counts.values()))
    if np.isfinite(best).mean() < _LEAST_PARSED:
        return None
    for rival in rivals:
        if (differs := np.abs(rival - best) > 0).any():
            raise InputError(
                f"In column {name!r}, {texts[differs].iloc[0]!r} could put the day or the month "
                f"first. Say which with {option('day_first', 'true')} or false."
            )
    return best


def _formats(texts: pd.Series, day_first: bool | None) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        guessed = [guess_datetime_format(t, first) for t in texts[:20] for first in (True, False)]
    kept = ["ISO8601"]
    for form in dict.fromkeys(filter(None, [*guessed, *_SHORT_YEARS])):
        if "%d" in form and "%m" in form:
            wanted = False if form.startswith("%Y") else day_first
            if wanted not in (None, form.index("%d") < form.index("%m")):
                continue
        kept.append(form)
    return kept
