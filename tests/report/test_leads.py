"""When one method's lead over another is called significant."""

import numpy as np
import pandas as pd
import pytest
from tests.report.cases import run, study

from bnnoise.report import accuracy, winners
from bnnoise.report.statistics import Scoring, mean, paired_lead


def sentence(right, leads, rows=30, **settings):
    """`right` counts the test rows that mlp gets right on each seed, and boosting leads it."""
    runs = [
        run(method, 0.3, count / rows, seed, logged={"test_rows": rows}, **settings)
        for seed, (own, lead) in enumerate(zip(right, leads, strict=True))
        for method, count in (("mlp", own), ("boosting", own + lead))
    ]
    return winners.compare_on_one_table(study(runs))[1][0]


@pytest.mark.parametrize(
    ("leads", "ending"),
    [
        ([1, 1], "3.33 points ahead of mlp. Two seeds cannot tell that from chance."),
        ([9, 8], "Two seeds cannot tell that from chance."),
        ([1] * 5, "The difference is the same on all 5 seeds, so it cannot be tested."),
        ([1] * 19 + [0], "not statistically significant."),
        ([9, 8, 10, 9, 11], "which is statistically significant."),
    ],
)
def test_equal_differences_few_seeds_and_few_rows_prove_nothing(leads, ending):
    assert sentence([15 + seed % 3 for seed in range(len(leads))], leads).endswith(ending)


def test_more_seeds_do_not_enlarge_a_test_table():
    leads, fixed = [3, 4] * 10, {"data.test_path": "test.csv"}
    assert "not statistically" in sentence([80] * 20, leads, 100, **fixed)
    assert "is statistically" in sentence([8000] * 20, [100 * n for n in leads], 10_000, **fixed)


def test_the_intervals_by_hand():
    first, second = pd.Series([90, 92, 94]), pd.Series([89, 91.2, 92.8])
    # Student's quantile is 4.303, and the differences have a mean of 1 and a variance of 0.04.
    margins = [
        paired_lead(first, second, Scoring(share, rows)).margin
        for share, rows in [(0.2, None), (0.2, 1000), (None, None), (None, 1000)]
    ]
    expected = [4.303 * (variance * (1 / 3 + 1 / 4)) ** 0.5 for variance in (0.04, 0.099)]
    expected += [4.303 * (0.04 / 3) ** 0.5, (4.303**2 * 0.04 / 3 + 1.96**2 * 1.7) ** 0.5]
    assert margins == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("share", "seeds"), [(0.2, 20), (None, 5)])
def test_methods_that_are_equal_on_new_rows_are_seldom_told_apart(share, seeds):
    """Each errs on its own rows of a small table, so its luck there is the same on every seed."""
    rng, called, by_student = np.random.default_rng(0), [], []
    for _ in range(300):
        is_right = rng.random((2, 1, 150)) < 0.85
        held_out = [rng.permutation(150)[:30] if share else range(30) for _ in range(seeds)]
        scored = is_right[:, 0, np.array(held_out)] ^ (rng.random((2, seeds, 30)) < 0.01)
        first, second = map(pd.Series, 100 * scored.mean(2))
        called.append(paired_lead(first, second, Scoring(share, 30)).sign != 0)
        by_student.append(mean(first - second).sign != 0)
    assert np.mean(called) <= 0.05 and np.mean(by_student) > 0.25


def test_with_unequal_seeds_the_sentence_has_the_tables_figures_and_names_the_common_seeds():
    runs = [run("mlp", 0.3, score, seed) for seed, score in enumerate([0.8, 0.9, 1, 1, 1])]
    runs += [run("boosting", 0.3, score, seed) for seed, score in enumerate([0.85, 0.93])]
    assert winners.compare_on_one_table(study(runs))[1][0] == (
        "With 30% noise in labels, mlp has the best mean, 94.00% over 5 seeds, and boosting has "
        "89.00% over 2. On the 2 seeds that both have (0, 1), mlp is 4.00 points behind boosting. "
        "Two seeds cannot tell that from chance."
    )
    table = accuracy.by_level(study(runs), "labels", "label_sd")
    assert table.cells["30%"].tolist() == ["94.00 ± 8.94", "89.00 ± 5.66 (n=2)"]


def test_equal_scores_give_no_interval_of_zero_width():
    table = accuracy.intervals(study([run("mlp", 0, 28 / 30, seed) for seed in range(3)]))
    assert table.cells["0%"].tolist() == ["93.33"] and "give no interval" in table.note
