"""The study's comparisons, named before its results were seen. Tables are the units of each test.

Holm's correction runs over the comparisons of one question.
"""

from typing import NamedTuple

UNIFORM, UNEVEN, HARD, REAL = ("20% uniform", "40% uniform"), ("30% uneven",), ("20% hard",), "Real"
INJECTED = {"uniform": UNIFORM, "uneven": UNEVEN, "hard": HARD}
WRONG_LABELS = UNIFORM + UNEVEN + HARD


class Comparison(NamedTuple):
    """`method` minus `baseline`, as a mean over the conditions."""

    buys: str
    method: str
    baseline: str
    conditions: tuple[str, ...]


# Question 1, each in accuracy and in calibration error.
WHAT_BUYS_WHAT = [
    Comparison("A posterior", "mcd", "mlp", WRONG_LABELS),
    Comparison("A posterior", "bbb", "mlp", WRONG_LABELS),
    Comparison("Averaging like models", "ensemble", "mlp", WRONG_LABELS),
    Comparison("Averaging unlike models", "stack", "mlp", WRONG_LABELS),
    *(Comparison(f"A noise model, {k}", "noise_aware", "stack", c) for k, c in INJECTED.items()),
    *(Comparison(f"A noise model, {k}", "mcd, flips", "mcd", c) for k, c in INJECTED.items()),
]

# Question 2: for each of these, Spearman's correlation between the methods' mean ranks there and
# their accuracies on one real table is tested against 0. No noise is the control.
PREDICTORS = {"none": ("No noise",)} | INJECTED

# Question 3 has six tests. For MC dropout and BBB, the spread at the most rows minus that at the
# fewest, without noise (two). BBB's lead over MC dropout at the fewest rows and at the most, as a
# mean over the noise rates (two). BBB's lead at 40% uniform noise minus its lead without noise
# (one). And Spearman's correlation, over tables, of that lead under wrong labels with the table's
# difficulty: the error of `stack` without noise (one).
