"""The study's plan: its questions and tests, committed before any of its tables was opened.

The methods and conditions are those of conf/experiment/study.yaml and of `study.py`, with the seeds
0, 1 and 2. Each comparison takes one difference for each table, as a mean over the seeds and over
its conditions. It reports the mean difference with Student's 95% interval, and Wilcoxon's two-sided
signed-rank test, with Holm's correction over the tests of one question. A difference is clear if
that p is below 0.05. Fashion-MNIST is one table, so there the seeds are the units.

The findings lead with one claim on each of the first five questions, whatever comes out.

The audit is judged by `audit.py` on the same tables and seeds, with 0 to 40% uniform noise and with
10% and 30% class noise. Its target is a mean error of 0.6 points under uniform noise, on the tables
of more than 1,500 rows.
"""

from typing import NamedTuple

CLEAN, UNIFORM, UNEVEN, FEATURES = "No noise", "30% uniform", "30% uneven", "30% features"
FEW_CLEAN, FEW_UNIFORM = "200 rows, no noise", "200 rows, 30% uniform"
WRONG_LABELS, REAL = (UNIFORM, UNEVEN), "Real mistakes"
SCORES = "accuracy", "nll", "brier", "ece"


class Comparison(NamedTuple):
    """`method` minus `baseline`, in each of the `metrics`."""

    method: str
    baseline: str
    conditions: tuple[str, ...]
    metrics: tuple[str, ...] = SCORES


# Question 1: under wrong labels, does a posterior or an ensemble predict better than one network?
A_POSTERIOR = [
    Comparison("tuned_mcd", "tuned_mlp", WRONG_LABELS),
    Comparison("tuned_bbb", "tuned_mlp", WRONG_LABELS),
    Comparison("tuned_ensemble", "tuned_mlp", WRONG_LABELS),
    Comparison("mcd", "mlp", WRONG_LABELS),
    Comparison("bbb", "mlp", WRONG_LABELS),
]

# Question 2: does an untuned noise model beat tuned baselines and cleanlab, and what does it cost?
A_NOISE_MODEL = [
    *(Comparison("flips", "tuned_mcd", (noise,)) for noise in WRONG_LABELS),
    *(Comparison("noise_aware", "cleanlearning", (noise,)) for noise in WRONG_LABELS),
    Comparison("flips", "mcd", (CLEAN,)),
]
ON_REAL_MISTAKES = [
    Comparison("flips", "tuned_mcd", (REAL,)),
    Comparison("noise_aware", "cleanlearning", (REAL,)),
]

# Question 3: which part of `loss=flips` does the work, and how far is it from its ceiling?
PARTS_OF_FLIPS = [
    Comparison(method, baseline, (noise,), ("accuracy", "nll"))
    for noise in WRONG_LABELS
    for method, baseline in [
        ("flips_likelihood", "mcd"),
        ("flips_stopping", "mcd"),
        ("flips", "flips_likelihood"),
        ("flips_pilot", "flips"),
        ("flips_true_matrix", "flips"),
    ]
]

# Question 4: what is a posterior for? "A posterior" is the mean of these three methods, which is
# compared with each baseline in each use. The fresh tables, the real ones, the numeric targets and
# the images are each a family of tests.
POSTERIORS, WITHOUT_POSTERIOR = ("mcd", "bbb", "laplace"), ("mlp", "ensemble")
# Each use has the metric of the score that is usual for it. One network has no mutual information,
# and ranks unfamiliar rows by its entropy. For numbers, `aurc` is the mean of the RMSE that remains
# after rejection, as a share of the whole RMSE.
USES = {
    "Selective prediction": "aurc",
    "Unfamiliar rows": "ood_auroc_mi",
    "Corrupted rows": "label_noise_auroc_loss",
}

# Question 5: do the paper's claims hold on these tables? Its tests are:
# - without noise, the lead of MC dropout over BBB, and over VI;
# - for each pair of the three, the difference in the share of accuracy that is lost, as a mean over
#   30% uniform label noise and 30% feature noise;
# - the accuracy under feature noise minus that under label noise, as a mean over the three;
# - the error of the rate that VI's spread implies at 0 and 30% uniform noise, against 5 points.
#   If all doubt were noise, `label_sd` would be √(rate · (1 − rate)).
#
# Question 6, the paper's open questions. Its tests are:
# - for each of the three, the accuracy and the spread with all rows minus those with 200, without
#   noise;
# - BBB's lead over MC dropout with 200 rows, and with all, as a mean over 0 and 30% uniform noise;
# - Spearman's correlation with a table's difficulty, which is the error of `noise_aware` without
#   noise, of that last lead, and of each method's spread without noise.
