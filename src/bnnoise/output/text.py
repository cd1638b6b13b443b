"""Text made safe for spreadsheets, Markdown and LaTeX."""

import io
import re
import unicodedata
from csv import QUOTE_ALL, QUOTE_MINIMAL
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

_FORMULA_START = r"[=@\t\r+-]"
# A signed number, however it is written, is not a formula.
_SIGNED_NUMBER = r"[-+][\d.,' %$€£-]?[\d.,' %$€£]*([eE][-+]?\d+)?"
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"},
    **{"±": r"$\pm$", "−": "$-$", "–": "--", "…": r"\ldots{}", "×": r"$\times$", "*": "{*}"},
    **{"↑": r"$\uparrow$", "↓": r"$\downarrow$"},
}
# The accents that plain pdfLaTeX sets without a package.
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True)
)


def spreadsheet_text(value: object) -> object:
    """Guard a text that a spreadsheet would run as a formula, by starting it with an apostrophe."""
    if isinstance(value, str) and re.match(_FORMULA_START, value):
        return value if re.fullmatch(_SIGNED_NUMBER, value) else f"'{value}"
    # numpy would print a vector on several lines, and leave the middle of a long one out.
    return str(value.tolist()) if isinstance(value, np.ndarray) else value


def to_csv(
    frame: pd.DataFrame, bom: bool = False, delimiter: str = ",", header: bool = True
) -> bytes:
    """Return a table as CSV in UTF-8, with a guard on every cell that looks like a formula.

    `bom` adds a byte order mark, which Excel needs to show accents properly.
    """
    columns = [_guarded(cells) for _, cells in frame.items()]
    safe = pd.concat(columns, axis=1, ignore_index=True) if columns else frame
    names = list(map(spreadsheet_text, map(str, frame.columns))) if header else False
    encoding = "utf-8-sig" if bom else "utf-8"
    # Python before 3.13 leaves a lone carriage return unquoted, where it would end the row.
    for quoting in (QUOTE_MINIMAL, QUOTE_ALL):
        file = io.BytesIO()
        options = {"lineterminator": "\n", "encoding": encoding, "quoting": quoting}
        safe.to_csv(file, sep=delimiter, header=names, index=False, **options)
        content = file.getvalue()
        if b"\r" not in content:
            break
    return content


def json_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's lines as JSON can hold them, with `None` for NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def has_guards(csv: bytes) -> bool:
    """Tell whether a cell of the CSV starts with a guarding apostrophe."""
    return bool(re.search(rb"""'[=@+-](?<=[\n,;\t|"]..)""", csv))


def _guarded(cells: pd.Series) -> pd.Series:
    """Apply `spreadsheet_text` to a column, without a Python loop if it holds only text."""
    if cells.dtype == object or isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.map(spreadsheet_text)
    if not is_string_dtype(cells):
        return cells
    is_number = cells.str.fullmatch(_SIGNED_NUMBER, na=True)
    risky = cells.str.match(_FORMULA_START, na=False) & ~is_number
    return cells.mask(risky, "'" + cells) if risky.any() else cells


def signed(value: float, form: str) -> str:
    """Format a number with a true minus sign, and with no sign if it rounds to 0."""
    return format(value, f"z{form}").replace("-", "−")


def markdown(text: str) -> str:
    """Escape a text for Markdown. An underscore inside a word is not markup, so it stays."""
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def latex(text: str) -> str:
    """Escape a text for LaTeX. A character that pdfLaTeX cannot set becomes its code point."""
    return "".join(map(_latex_character, " ".join(text.split())))


def _latex_character(character: str) -> str:
    if character in _LATEX or " " <= character <= "~":
        return _LATEX.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"(U+{ord(character):04X})"


def percent(share: float) -> str:
    """Format a share as a percentage, without rounding a small one to 0 or a large one to 100."""
    if 0 < share < 0.0005:
        return f"{max(share, 1e-7):.{min(5, ceil(-np.log10(share)) - 1)}%}"
    return "99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def short(text: str, most: int = 16) -> str:
    """Cut a text to at most `most` characters, and end it in an ellipsis if it was longer."""
    return text if len(text) <= most else text[: most - 1] + "…"
