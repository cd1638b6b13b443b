"""Numbers as people write them: 1,234.5 or 1.234,5 or 1 234,5, $12 or 12%, and (12) or 12-."""

import re

import numpy as np
import pandas as pd

from bnnoise.data.read_options import option
from bnnoise.errors import InputError

# Among numbers these mean "no value". Among other text they are names like any other.
NO_NUMBER = re.compile(
    r"[\W_]*|n[./]?a\.?|<na>|\\n|nan|null|none|missing|[-+]?inf(inity)?|#[\w/]+[!?]?"
)

# A spreadsheet writes these for a failed formula, or for a number that is too wide for its column.
SPREADSHEET_ERROR = r"#(ref|value|div/0|name|num|null|spill|calc)[!?]|#{2,}"
_DURATION = (
    r"^(?:(?P<days>-?\d+) days?,? ?\+?)?"
    r"(?:(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?))$"
    r"|^(?P<whole_days>-?\d+) days$"
)

_EXPONENT = r"(e[-+]?\d+)?"
_WITH_POINT = r"[-+]?((\d+|[1-9]\d{0,2}(,\d\d)*([, ']\d{3})+)(\.\d*)?|\.\d+)" + _EXPONENT
_WITH_COMMA = r"[-+]?((\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?|,\d+)" + _EXPONENT


def _styles(texts: pd.Series) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Return the bare texts, and which are numbers with a decimal point and with a decimal comma.

    A bare text has no currency or percent sign, and has an accountant's negative sign in front.
    """
    bare = texts.str.replace("−", "-").str.replace(r" ?[$€£¥] ?| ?%", "", regex=True)
    bare = bare.str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2", regex=True)
    return bare, bare.str.fullmatch(_WITH_POINT), bare.str.fullmatch(_WITH_COMMA)


def evident_decimal(texts: pd.Series) -> str | None:
    """Return the decimal mark that more of the texts require, or `None` if there is a tie."""
    _, point, comma = _styles(texts)
    lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
    if lead == 0:
        return None
    return "point" if lead > 0 else "comma"


def unclear_numbers(texts: pd.Series) -> pd.Series:
    """Return the texts, such as 1,234, whose mark could separate decimals or thousands."""
    bare, point, comma = _styles(texts)
    return texts[point & comma & bare.str.contains("[.,]")]


def parse_numbers(texts: pd.Series, name: str, chosen: str | None, usual: str | None) -> np.ndarray:
    """Read texts that have been through `caseless` as floats, with NaN for any that is no number.

    The mark in a value such as 1,234 is read as the user has `chosen`, or else as its column shows,
    or else as is `usual` in the rest of the file.
    """
    if not texts.str.contains(r"\d").any():
        return np.full(len(texts), np.nan)
    bare, point, comma = _styles(texts)
    decimal = chosen or evident_decimal(texts) or usual
    if decimal is None and len(unclear := unclear_numbers(texts)):
        raise InputError(
            f"In column {name!r}, the mark in {unclear.iloc[0]!r} could separate decimals or "
            f"thousands. Name the decimal mark with {option('decimal', 'point')} or comma."
        )
    as_comma = comma & (~point | (decimal == "comma"))
    plain = bare.str.replace("[, ']", "", regex=True)
    plain = plain.mask(as_comma, bare.str.replace("[. ']", "", regex=True).str.replace(",", "."))
    return plain.where(point | comma).astype(float).to_numpy()


def parse_durations(texts: pd.Series) -> np.ndarray:
    """Read texts such as "2 days 04:50:00" or "4:50:00" as seconds, with NaN for any other."""
    if not texts.str.contains(r":\d\d:", regex=True).any():
        return np.full(len(texts), np.nan)
    parts = texts.str.extract(_DURATION).astype(float)
    return (parts * [86_400, 3600, 60, 1, 86_400]).sum(axis=1, min_count=1).to_numpy()
