"""Which method is best at which noise, by how much, and whether its lead is significant."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import comb

import numpy as np
import pandas as pd

from bnnoise.data.notes import abridge
from bnnoise.plural import counted
from bnnoise.report import statistics
from bnnoise.report.metric import Metric
from bnnoise.report.runs import Study, slugify
from bnnoise.report.seeds import Seeds, list_seeds
from bnnoise.report.statistics import FEWEST_SEEDS, Scoring
from bnnoise.report.table import Table, as_shown, best_cells, number


def leads_of_best(
    wide: pd.DataFrame, scoring: Scoring | None = None
) -> tuple[str, float, dict[str, statistics.Mean]]:
    """Return the best method, its mean, and its paired lead over each other method.

    `wide` has a row for each seed and a column for each method, and higher is better. A mean is
    over all of a method's seeds, as in the tables, and a lead is over the seeds that two share.
    Since the data pick the best, the intervals are widened to cover all pairs of methods at once.
    """
    means = wide.mean().sort_values(ascending=False, kind="stable")
    best, *others = means.index
    pairs = comb(len(means), 2)
    leads = {
        other: statistics.paired_lead(wide[best], wide[other], scoring or Scoring(), pairs)
        for other in others
    }
    return best, means[best], leads


def compare_on_one_table(study: Study) -> tuple[list[Table], list[str]]:
    """Compare the methods in each condition. Return one table or none, and the sentences."""
    metric = study.metric
    sentences, rows, numbers, shown = [], [], [], []
    for condition, wide in study.scores.items():
        best, _, leads = leads_of_best(metric.sign * wide, study.scoring)
        numbers += [(condition, best, other, *its_lead) for other, its_lead in leads.items()]
        if condition in study.chance_names:
            sentences.append(f"With {condition}, the labels are random, so no method is best.")
            continue
        means = wide.mean().apply(as_shown, form=metric.form)
        tied = [other for other in leads if means[other] == means[best]]
        sentences.append(f"With {condition}, {_comparison(wide, best, tied, leads, metric)}")
        if leads:
            behind = {other: lead for other, lead in leads.items() if other not in tied}
            second, lead = next(iter(behind.items())) if behind else ("–", leads[tied[0]])
            close = ", ".join(other for other in behind if behind[other].sign <= 0) or "none"
            text = lead.text(metric.form) + Seeds(wide[name] for name in wide).mark(lead.size)
            text = text if lead.size else "no common seed"
            rows.append([condition, " = ".join([best, *tied]), second, close, text])
            shown.append(lead)
    if not numbers:
        return [], sentences
    cells = pd.DataFrame(rows, columns=["Condition", "Best", "Next", "Not clearly behind", "Lead"])
    if all(lead.size < FEWEST_SEEDS for lead in shown):
        cells = cells.drop(columns="Not clearly behind")
    if any(0 < lead.size < FEWEST_SEEDS for lead in shown):
        sentences.append(
            f"With fewer than {FEWEST_SEEDS} seeds there is no interval, and a lead may be due to "
            "chance. To add seeds, sweep 'seed=range(5)'."
        )
    title = f"The best method, and its lead in {'points' if metric == Metric() else metric.label}"
    note = _note_on_leads(shown, study.scoring)
    data = pd.DataFrame(numbers, columns=["condition", "best", "other", "lead", "margin", "seeds"])
    return [Table(f"{study.slug}-paired", title, note, cells, data, cells.shape[1] - 1)], sentences


def _note_on_leads(leads: list[statistics.Mean], scoring: Scoring) -> str:
    """Explain the intervals of some leads, and why the others have none."""
    sentences = ["A lead is the mean difference over the seeds that both methods have."]
    has_interval = [not np.isnan(lead.margin) for lead in leads]
    if any(has_interval):
        limit = "allows for the finite number of test rows"
        if scoring == Scoring(None, None):
            limit = "holds for these test rows only"
        sentences.append(
            f"The ± is its 95% confidence interval, which {limit}. Since the data pick the best, "
            "it is widened to cover all pairs of methods at once (Bonferroni)."
        )
    if not all(has_interval):
        sentences.append(f"An interval needs {FEWEST_SEEDS} seeds, with unequal differences.")
    return " ".join(sentences)


def _comparison(
    wide: pd.DataFrame,
    best: str,
    tied: list[str],
    leads: dict[str, statistics.Mean],
    metric: Metric,
) -> str:
    """Say which method is best in one condition, on which seeds, and whether that is chance."""
    value = metric.text(wide[best].mean())
    if not leads:
        return f"{best} scores {value}."
    if tied:
        return f"{', '.join([best, *tied[:-1]])} and {tied[-1]} tie at {value}."
    second, lead = next(iter(leads.items()))
    if not lead.size:
        return f"{best} scores {value}, but shares no seed with {second}."
    side = "behind" if lead.value < 0 else "ahead of"
    gap = f"{lead._replace(value=abs(lead.value)).text(metric.form)}{metric.unit} {side} {second}"
    if lead.size < FEWEST_SEEDS:
        verdict = "." if lead.size == 1 else ". Two seeds cannot tell that from chance."
    elif np.isnan(lead.margin):
        verdict = f". The difference is the same on all {lead.size} seeds, so it cannot be tested."
    else:
        verdict = f", which is {_significance(lead.sign != 0)}."
    both = wide[[best, second]]
    if (both.count() == lead.size).all():
        return f"{best} is best at {value}, {gap}{verdict}"
    return (
        f"{best} has the best mean, {value} over {counted(wide[best].count(), 'seed')}, and "
        f"{second} has {metric.text(wide[second].mean())} over {wide[second].count()}. On the "
        f"{counted(lead.size, 'seed')} that both have ({list_seeds(list(both.dropna().index))}), "
        f"{best} is {gap}{verdict}"
    )


def _significance(is_significant: bool) -> str:
    return "statistically significant" if is_significant else "not statistically significant"


def group_by_settings(studies: list[Study]) -> Iterator[tuple[str, str, list[Study]]]:
    """Yield a title, a slug and the studies, for each group of tables with the same settings."""
    groups: dict[tuple, dict[str, Study]] = {}
    for study in studies:
        first = study.frame.iloc[0]
        # A table counts once, however many other tables it was scored on.
        others = {first.get(key, "None") for key in ("data.test_path", "data.ood_path")}
        table = first["data_hash" if others == {"None"} else "data.path"]
        groups.setdefault(study.context, {})[table] = study
    groups = {context: group for context, group in groups.items() if len(group) > 1}
    slugs = Counter[str]()
    for context, group in groups.items():
        own = ["=".join(pair) for pair in context if any(pair not in other for other in groups)]
        title = ", ".join([f"Over {len(group)} tables", *own])
        yield title, slugify("-".join(["all-tables", *own]), slugs), list(group.values())


def rank_over_tables(
    studies: list[Study], slug: str
) -> tuple[list[Table], list[str], pd.DataFrame]:
    """Rank the methods over tables, and return the report's tables, sentences and numbers.

    Each table counts once in a condition, however many seeds it has.
    """
    metric = studies[0].metric if studies else Metric()
    # Tables have units of their own, so each one's scores are divided by its best.
    is_relative = metric.in_target_units
    by_condition: dict[str, list[pd.Series]] = {}
    for study in studies:
        for condition, wide in study.scores.items():
            if condition not in study.chance_names:
                best = (wide.mean().min() or 1) if is_relative else 1
                by_condition.setdefault(condition, []).append(wide.mean() / best)
    if is_relative:
        metric = replace(metric, magnitude=1.0)
    sentences, results, incomplete = [], {}, set()
    for condition, means in by_condition.items():
        everything = pd.DataFrame(means)
        scores = everything.dropna(axis=1)
        incomplete |= set(everything) - set(scores)
        if min(scores.shape) > 1:
            ranks = statistics.compare_over_tables(metric.sign * scores).assign(tables=len(means))
            sentences.append(_rank_sentence(condition, ranks, metric))
            results[condition] = ranks.assign(**{metric.name: metric.sign * ranks["accuracy"]})
    if not results:
        return [], [], pd.DataFrame()
    numbers = pd.concat(results, names=["condition", "method"]).reset_index()
    order = numbers.groupby("method")["mean_rank"].mean().sort_values(kind="stable").index
    left_out = ""
    if incomplete:
        left_out = f" Left out where they lack a table: {abridge(sorted(incomplete), 10)}."
    for condition in results:
        if len(by_condition[condition]) < len(studies):
            left_out += f" With {condition}, only {len(by_condition[condition])} tables count."
    if any(wide.isna().any(axis=None) for study in studies for wide in study.scores.values()):
        left_out += " On some tables, the methods' means are over unequal seeds."

    def table(column: str, form: str, title: str, note: str, sign: int = 0) -> Table:
        wide = numbers.pivot(index="method", columns="condition", values=column)
        wide = wide.loc[order, list(results)]
        cells = wide.map(number, form=form, absent="–")
        cells = cells.rename(columns=lambda name: name.replace(" noise in", ""))
        cells = cells.rename_axis(index="Method", columns=None).reset_index()
        data = numbers[["condition", "method", column, "tables"]]
        best = best_cells(wide.reset_index(drop=True), sign, form=form)
        name = f"{slug}-{column.replace('_', '-')}"
        return Table(name, title, note + left_out, cells, data, best=best)

    rank_note = f"Methods are ranked by their mean {metric.name} on each table, and 1 is best."
    mean_title = f"Mean {metric.label}" + (", as a multiple of the best" if is_relative else "")
    mean_note = f"Each table counts once.{metric.direction}"
    test_note = (
        "The test is Wilcoxon's exact signed-rank test over tables. Since the data pick the best, "
        "Holm's correction is over all pairs of methods in a column."
    )
    tables = [
        table("mean_rank", ".2f", "Mean rank", rank_note, -1),
        table(metric.name, metric.form, mean_title, mean_note, metric.sign),
        table("p_holm", ".3f", "p-value against the best-ranked method", test_note),
    ]
    return tables, sentences, numbers


def _rank_sentence(condition: str, result: pd.DataFrame, metric: Metric) -> str:
    """Say which method ranks best over the tables, and whether its lead is significant."""
    best, second = result.iloc[0], result.iloc[1]
    tied = result.index[result["mean_rank"] == best["mean_rank"]]
    if len(tied) > 1:
        names = f"{', '.join(tied[:-1])} and {tied[-1]}"
        return f"With {condition}, {names} tie for the best mean rank, {best['mean_rank']:.2f}."
    beaten = result["p_holm"] < statistics.LEVEL
    needed = statistics.fewest_tables(len(result))
    verdict = f"It significantly beats {beaten.sum()} of {counted(len(result) - 1, 'other')}."
    if best["tables"] < needed:
        verdict = f"Among {len(result)} methods, a significant lead needs at least {needed} tables."
    unit = " times a table's best" if metric.in_target_units else metric.unit
    return (
        f"With {condition}, {best.name} has the best mean rank, {best['mean_rank']:.2f}. Its mean "
        f"lead over {second.name} is {number(second['behind_best'], metric.form)}{unit}, "
        f"which is {_significance(beaten.iloc[1])} (p = {second['p_holm']:.3f}). {verdict}"
    )
