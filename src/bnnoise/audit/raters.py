"""The raters of a numeric target and their consensus, as tables and in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bnnoise.audit.review.sheets import identify
from bnnoise.data.annotations import Annotations
from bnnoise.data.columns.numeric_target import short_number
from bnnoise.data.dataset import Dataset
from bnnoise.inference.numbers.raters import Raters
from bnnoise.inference.true_accuracy import Z
from bnnoise.plural import counted

RATER_COLUMNS = ["annotator", "answers", "bias", "bias_low", "bias_high", "slope", "noise"]
_MOST_NAMED, _FEWEST_TO_NAME = 3, 20
# A rater is named for a bias this large beside the usual noise, or for this many times that noise.
_LARGE_BIAS, _LARGE_NOISE = 0.5, 1.5


def rater_table(answers: Annotations, raters: Raters) -> pd.DataFrame:
    """Return `RegressionAudit.annotators`."""
    low, high = raters.bias - Z * raters.bias_error, raters.bias + Z * raters.bias_error
    columns = (
        answers.names,
        answers.per_annotator,
        raters.bias,
        low,
        high,
        raters.slope,
        raters.noise,
    )
    table = pd.DataFrame(dict(zip(RATER_COLUMNS, columns, strict=True))).query("answers > 0")
    worst_first = np.argsort(-np.hypot(table["bias"], table["noise"]).to_numpy(), kind="stable")
    return table.iloc[worst_first].reset_index(drop=True)


def consensus_table(dataset: Dataset, values: np.ndarray, deviation: np.ndarray) -> pd.DataFrame:
    """Return `RegressionAudit.consensus`."""
    assert dataset.answers is not None
    rows = identify(dataset, np.arange(len(values))).drop(columns="given")
    return rows.assign(consensus=values, deviation=deviation, answers=dataset.answers.per_row)


def rater_lines(table: pd.DataFrame, is_merged: bool) -> Iterator[str]:
    """Yield a line on all the raters, and one on each of the few who stand out."""
    if len(table) < 2:
        return
    usual = float(np.quantile(table["noise"], 0.5, weights=table["answers"], method="inverted_cdf"))
    raters, noise = counted(len(table), "rater"), short_number(usual, 2)
    if is_merged:
        yield (
            f"The numbers of {raters} are merged by their bias and precision. One rating is "
            f"typically off by {noise}. A bias that all raters share cannot be seen."
        )
    else:
        yield f"The {raters} share no rows, so each is compared with what the models expect."
    least_bias = np.maximum(table["bias_low"], -table["bias_high"])
    is_noisy = (table["noise"] > _LARGE_NOISE * usual) & (table["answers"] >= _FEWEST_TO_NAME)
    for each in table[(least_bias > _LARGE_BIAS * usual) | is_noisy][:_MOST_NAMED].itertuples():
        side, bias = "above" if each.bias > 0 else "below", short_number(abs(each.bias), 2)
        yield (
            f"Rater {each.annotator}: {bias} {side} the others on average, with a noise of "
            f"{short_number(each.noise, 2)}, in {counted(each.answers, 'rating')}."
        )
