"""The tables and sentences that answer "Is the uncertainty any good?" for one study."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnnoise.data.notes import abridge
from bnnoise.data.task import Task
from bnnoise.evaluation import directions
from bnnoise.output.text import signed
from bnnoise.plural import counted
from bnnoise.report.metric import Metric, choose_metrics
from bnnoise.report.runs import Runs, Study, studies_of_all_runs
from bnnoise.report.standard import methods_by_metrics
from bnnoise.report.statistics import FEWEST_SEEDS, Scoring, paired_lead
from bnnoise.report.table import Table
from bnnoise.study.identity import METRIC_PREFIX

TITLE = "Is the uncertainty any good?"
# An AUROC with fewer rows than this of the rarer kind is rough.
_FEWEST_ROWS = 10
_MOST_NAMED = 6
_GUESSING = 0.5


class Findings(NamedTuple):
    """A section's sentences and tables, and the `headline` tables, which the command prints."""

    sentences: list[str]
    tables: list[Table]
    headline: list[Table]


@dataclass(frozen=True)
class Question:
    """One kind of row that uncertainty might find, which is `sought`.

    `auroc` is the metric that says how well entropy does. `counts` are the columns with the number
    of rows that are sought and of the others. The table has the `columns`, and explains them in its
    `note`.
    """

    slug: str
    sought: str
    auroc: str
    counts: tuple[str, str]
    columns: tuple[str, ...]
    note: str


ERRORS = Question(
    "errors",
    "a method's own errors",
    "error_auroc",
    ("test_errors", "test_hits"),
    ("aurc", "aurc_mi", "error_auroc", "error_auroc_mi", "test_errors"),
    "The AURC also rewards accuracy, and the AUROC needs at least one error.",
)
OOD = Question(
    "ood",
    "out-of-distribution rows",
    "ood_auroc",
    ("ood_rows", "test_rows"),
    ("ood_auroc", "ood_auroc_mi", "ood_fpr95", "ood_fpr95_mi", "ood_rows"),
    "FPR95 is the share of the test rows that are flagged along with 95% of the OOD rows.",
)
CORRUPTED = Question(
    "corrupted-rows",
    "corrupted training rows",
    "noise_auroc",
    ("corrupted_rows", "clean_rows"),
    ("noise_auroc", "noise_auroc_mi", "noise_auroc_loss", "corrupted_rows", "clean_rows"),
    "A row is corrupted if its label is wrong or any of its features was changed, and the AUROC "
    "needs a clean row too. The loss is a baseline that also sees the row's label.",
)
WRONG_LABELS = Question(
    "wrong-labels",
    "wrong training labels",
    "label_noise_auroc",
    ("wrong_labels", "right_labels"),
    ("label_noise_auroc", "label_noise_auroc_mi", "label_noise_auroc_loss"),
    "Here only a row's label counts, whether or not its features were changed. The loss is a "
    "baseline that also sees that label.",
)


def with_all_runs(found: list[Study], runs: Runs) -> list[Study]:
    """Give some studies back the runs that they left out for lacking the report's metric.

    A report on `error_auroc`, for example, leaves out the very runs that made no error.
    """
    whole = studies_of_all_runs(runs, found[0].axis) if found else []
    frames = {run: study.frame for study in whole for run in study.frame["run_id"]}
    return [replace(study, frame=frames[study.frame["run_id"].iloc[0]]) for study in found]


def with_counts(study: Study) -> Study:
    """Return the study with the columns that the questions need, and with bundled metrics only."""
    runs = study.frame
    needed = sorted(directions.REPLACEABLE | {"test_rows", "train_rows", "labels_changed"})
    logged = runs.reindex(columns=[*needed, "accuracy", "labels_wrong"])
    for name in directions.REPLACEABLE:
        # A user's own metric of this name may mean something else.
        if (declared := runs.get(METRIC_PREFIX + name)) is not None:
            logged[name] = logged[name].where(declared.isna())
    wrong_share = logged["labels_wrong"].fillna(logged["labels_changed"])
    counts = {
        "test_errors": logged["test_rows"] * (1 - logged["accuracy"]),
        "test_hits": logged["test_rows"] * logged["accuracy"],
        "wrong_labels": logged["train_rows"] * wrong_share,
        "right_labels": logged["train_rows"] * (1 - wrong_share),
    }
    frame = runs.assign(**logged[needed], **pd.DataFrame(counts).round())
    return replace(study, frame=frame, metric=Metric())


def questions(study: Study) -> list[Question]:
    """Return the questions that the runs of a study from `with_counts` can answer."""
    runs = study.frame
    labels = runs[[WRONG_LABELS.auroc, CORRUPTED.auroc]].dropna(subset=WRONG_LABELS.auroc)
    is_asked = {
        ERRORS: runs[["aurc", ERRORS.auroc]].count().any(),
        OOD: runs[OOD.auroc].count(),
        CORRUPTED: runs["corrupted_rows"].count(),
        # Where only labels are corrupted, the two questions are one.
        WRONG_LABELS: (labels[WRONG_LABELS.auroc] != labels[CORRUPTED.auroc]).any(),
    }
    return [question for question, asked in is_asked.items() if asked]


def findings(study: Study, slug: str) -> Findings:
    """Make a table and sentences for each question. `slug` starts the names of the files."""
    sentences = _note_on_older_runs(study.frame) if study.task is Task.CLASSIFICATION else []
    study = with_counts(study)
    tables = {question: _table(study, question, slug) for question in questions(study)}
    for question in tables:
        sentences += _sentences(study, question)
    if tables and study.frame["seed"].nunique() < FEWEST_SEEDS:
        sentences.append(
            f"With fewer than {FEWEST_SEEDS} seeds, none of these figures is tested. To add "
            "seeds, sweep 'seed=range(5)'."
        )
    # A user who names out-of-distribution rows is waiting for this table.
    return Findings(sentences, list(tables.values()), [tables[OOD]] if OOD in tables else [])


def _note_on_older_runs(runs: pd.DataFrame) -> list[str]:
    """Say how many runs are older than the metrics. All others have an AURC, or the user's own."""
    older = int(runs.reindex(columns=["aurc"])["aurc"].isna().sum())
    if not older or f"{METRIC_PREFIX}aurc" in runs:
        return []
    return [
        f"An earlier version made {older:,} of {counted(len(runs), 'run')}, and logged no metrics "
        "of uncertainty. To get them, repeat that sweep with rerun=true."
    ]


def _table(study: Study, question: Question, slug: str) -> Table:
    """Tabulate a question's metrics by condition and method, as the standard table does."""
    logged = [name for name in question.columns if study.frame[name].count()]
    scores = [name for name in logged if name not in question.counts]
    metrics = choose_metrics(study.frame, scores, scores, None) if scores else []
    # Values of this size are shown as whole numbers.
    metrics += [Metric(name, 0, magnitude=1000) for name in logged if name in question.counts]
    table = methods_by_metrics(study, metrics)
    title = table.title.replace("Methods by metrics", f"Finding {question.sought}")
    ranking = "Rows are ranked by their entropy, or by their mutual information (MI)."
    note = f"{ranking} {question.note} {table.note}"
    return replace(table, slug=f"{slug}-{question.slug}", title=title, note=note)


def _sentences(study: Study, question: Question) -> list[str]:
    """Answer a question for the first and the last condition that have enough rows for it.

    If none has, the answer is for the one with the most, and says that it is rough.
    """
    rows = _rows_on_smaller_side(study, question)
    if not rows:
        return [f"Finding {question.sought} has no AUROC here. {question.note}"]
    enough = [condition for condition, count in rows.items() if count >= _FEWEST_ROWS]
    chosen = [enough[0], enough[-1]] if enough else [max(rows, key=rows.__getitem__)]
    by_score = {
        end: replace(study, metric=Metric(question.auroc + end))
        for end in ("", "_mi", "_loss")
        if question.auroc + end in study.frame
    }
    sentences = []
    for condition in dict.fromkeys(chosen):
        aurocs = {end: each.scores[condition] for end, each in by_score.items()}
        sentences.append(_answer(condition, question, aurocs, by_score[""].scoring))
    if not enough:
        count = counted(round(rows[chosen[0]]), "row")
        sentences[0] += f" This is rough, since a run has only about {count} of the rarer kind."
    return sentences


def _rows_on_smaller_side(study: Study, question: Question) -> dict[str, float]:
    """Return how many rows of the rarer kind a run has, in each condition that has an AUROC.

    Conditions with random labels are left out, since no method has learnt anything there.
    """
    runs = study.frame.dropna(subset=question.auroc)
    runs = runs.assign(fewest=runs[list(question.counts)].min(axis=1))
    by_condition = replace(study, frame=runs, metric=Metric("fewest")).scores
    return {
        condition: by_seed.mean(axis=None)
        for condition, by_seed in by_condition.items()
        if condition not in study.chance_names
    }


def _answer(
    condition: str, question: Question, aurocs: dict[str, pd.DataFrame], scoring: Scoring
) -> str:
    """Give the AUROCs of one condition, which are by seed and series, and what the seeds show."""
    entropy, information, loss = (
        aurocs.get(end, pd.DataFrame()).dropna(axis=1, how="all") for end in ("", "_mi", "_loss")
    )
    found = f"entropy finds {question.sought} with an AUROC of {span(entropy.mean())}"
    parts = [f"With {condition}, {found}."]
    parts += _verdict(entropy, 0 * entropy + _GUESSING, "guessing", scoring)
    if information.size:
        parts.append(f"Mutual information gives {span(information.mean())}.")
        parts += _verdict(information, entropy, "entropy", scoring)
    if loss.size:
        parts.append(f"The loss, which sees the label, gives {span(loss.mean())}.")
    return " ".join(parts)


def span(means: pd.Series, form: str = ".2f") -> str:
    """Give the lowest and the highest of some series' means, with the series' names."""
    low, high = signed(means.min(), form), signed(means.max(), form)
    if low == high:
        return f"{low} ({abridge(list(means.index), _MOST_NAMED)})"
    return f"{low} ({means.idxmin()}) to {high} ({means.idxmax()})"


def _verdict(first: pd.DataFrame, second: pd.DataFrame, other: str, scoring: Scoring) -> list[str]:
    """Say for which series `first` differs significantly from `second`, which is `other`.

    The tests hold for all the series at once. A series whose seeds allow no test is not named.
    """
    among = first.shape[1]
    leads = {name: paired_lead(first[name], second[name], scoring, among) for name in first}
    signs = {name: lead.sign for name, lead in leads.items() if not np.isnan(lead.margin)}
    words = {1: "significantly better", -1: "significantly worse", 0: "not clearly different"}
    parts = []
    for sign, word in words.items():
        if names := [name for name in signs if signs[name] == sign]:
            who = f"all {among}" if len(names) == among > 2 else abridge(names, _MOST_NAMED)
            parts.append(f"{word} for {who}")
    return [f"Compared with {other}, that is {'; '.join(parts)}."] if parts else []
