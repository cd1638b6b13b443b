"""Which method is best at which noise, by how much, and whether that is within chance."""

from collections import Counter
from collections.abc import Iterator
from math import comb

import pandas as pd

from bnnoise.report import statistics
from bnnoise.report.accuracy import NO_INTERVAL, interval_note
from bnnoise.report.metric import Metric
from bnnoise.report.runs import Study, slugify
from bnnoise.report.table import Table, best_cells, number


def _conditions(study: Study) -> Iterator[tuple[str, pd.DataFrame]]:
    """The metric by seed and series. The noise types' runs without noise count once."""
    found: dict[str, pd.DataFrame] = {}
    for noise_type in study.noise_types:
        for level in study.levels(noise_type):
            name, wide = (
                study.condition(noise_type, level),
                study.by_seed(noise_type, level, study.metric.name),
            )
            found[name] = found[name].combine_first(wide) if name in found else wide
    return ((name, study.metric.scaled(wide)) for name, wide in found.items())


def _by_chance(study: Study) -> set[str]:
    return {
        study.condition(noise_type, level)
        for noise_type in study.noise_types
        for level in study.levels(noise_type)
        if study.is_chance(noise_type, level)
    }


def _on_common_seeds(wide: pd.DataFrame) -> pd.DataFrame:
    """Seeds differ in difficulty, so methods are ranked on those that all of them met."""
    return wide.dropna() if len(wide.dropna()) else wide


def leads_of_best(wide: pd.DataFrame) -> tuple[str, float, dict[str, statistics.Mean]]:
    """From a row a seed and a column a method: the best, its mean, and its lead over each other.

    The data pick the best, so the intervals hold for all pairs of methods at once.
    """
    means = _on_common_seeds(wide).mean().sort_values(ascending=False, kind="stable")
    best, *others = means.index
    pairs = comb(len(means), 2)
    return best, means[best], {o: statistics.mean(wide[best] - wide[o], pairs) for o in others}


def on_one_table(study: Study) -> tuple[list[Table], list[str]]:
    sentences, rows, numbers, metric = [], [], [], study.metric
    chance, shown = _by_chance(study), []
    for condition, wide in _conditions(study):
        best, value, leads = leads_of_best(metric.sign * wide)
        numbers += [(condition, best, other, *its_lead) for other, its_lead in leads.items()]
        if condition in chance:
            sentences.append(
                f"With {condition}, the labels say nothing, so every result is chance."
            )
            continue
        sentences.append(_sentence(condition, best, metric.sign * value, leads, metric))
        if leads:
            tied = _tied(leads)
            behind = {other: lead for other, lead in leads.items() if other not in tied}
            second, lead = next(iter(behind.items())) if behind else ("–", leads[tied[0]])
            close = [other for other, its_lead in behind.items() if its_lead.sign <= 0]
            shown.append(lead)
            rows.append(
                {"Condition": condition, "Best": " = ".join([best, *tied]), "Next": second}
                | {"Not clearly behind": ", ".join(close) or "none"}
                | {"Lead": lead.text(metric.form) if lead.size else "no common seed"}
            )
    if not numbers:
        return [], sentences
    cells = pd.DataFrame(rows, columns=["Condition", "Best", "Next", "Not clearly behind", "Lead"])
    if all(lead.size < 2 for lead in shown):
        cells = cells.drop(columns="Not clearly behind")
    table = Table(
        f"{study.slug}-paired",
        f"The best method, and its lead in {'points' if metric == Metric() else metric.label}",
        interval_note(
            shown,
            "Differences are paired by seed, and the ± is their 95% interval. Since the data pick "
            "the best, it is widened to hold for all pairs of methods at once (Bonferroni).",
        ),
        cells,
        pd.DataFrame(numbers, columns=["condition", "best", "other", "lead", "margin", "seeds"]),
        cells.shape[1] - 1,
    )
    if any(lead.size == 1 for lead in shown):
        sentences.append(f"{NO_INTERVAL} A lead may be chance: sweep 'seed=range(5)' too.")
    return [table], sentences


def _tied(leads: dict[str, statistics.Mean]) -> list[str]:
    return [other for other, lead in leads.items() if abs(lead.value) < 1e-9]


def _sentence(
    condition: str, best: str, value: float, leads: dict[str, statistics.Mean], metric: Metric
) -> str:
    scores = f"With {condition}, {best} scores {metric.text(value)}"
    if not leads:
        return f"{scores}."
    second, lead = next(iter(leads.items()))
    if not lead.size:
        return f"{scores}, but shares no seed with {second}."
    if tied := _tied(leads):
        names = f"{', '.join([best, *tied[:-1]])} and {tied[-1]}"
        return f"With {condition}, {names} tie at {metric.text(value)}."
    gap = f"{lead.text(metric.form)}{metric.unit} ahead of {second}"
    start = f"With {condition}, {best} is best at {metric.text(value)}, {gap}"
    if lead.size == 1:
        return f"{start}."
    return f"{start}: {'more than' if lead.sign > 0 else 'within'} chance."


def comparable(studies: list[Study]) -> Iterator[tuple[str, str, list[Study]]]:
    """A title, a slug and the studies, for each set of different tables with equal settings."""
    groups: dict[tuple, dict[str, Study]] = {}
    for study in studies:
        first = study.frame.iloc[0]
        # A table counts once, however many test tables it met.
        table = first["data_hash" if first.get("data.test_path", "None") == "None" else "data.path"]
        groups.setdefault(study.context, {})[table] = study
    groups = {context: group for context, group in groups.items() if len(group) > 1}
    slugs = Counter[str]()
    for context, group in groups.items():
        own = [
            f"{key}={value}" for key, value in context if any((key, value) not in c for c in groups)
        ]
        title = ", ".join([f"Over {len(group)} tables", *own])
        yield title, slugify("-".join(["all-tables", *own]), slugs), list(group.values())


def over_tables(studies: list[Study], slug: str) -> tuple[list[Table], list[str], pd.DataFrame]:
    """Each table counts once for a condition, however many seeds and rates it has."""
    by_condition: dict[str, list[pd.Series]] = {}
    for study in studies:
        chance = _by_chance(study)
        for condition, wide in _conditions(study):
            if condition not in chance:
                by_condition.setdefault(condition, []).append(_on_common_seeds(wide).mean())
    sentences, results, partial, metric = [], {}, set(), studies[0].metric
    for condition, means in by_condition.items():
        everything = pd.DataFrame(means)
        accuracy = everything.dropna(axis=1)
        partial |= set(everything) - set(accuracy)
        if min(accuracy.shape) > 1:
            compared = statistics.compare_over_tables(metric.sign * accuracy)
            results[condition] = compared.assign(
                mean=metric.sign * compared["accuracy"], tables=len(means)
            )
            sentences.append(_rank_sentence(condition, compared.assign(tables=len(means)), metric))
    if not results:
        return [], [], pd.DataFrame()
    numbers = pd.concat(results, names=["condition", "method"]).reset_index()
    numbers[metric.name] = numbers.pop("mean")
    order = numbers.groupby("method")["mean_rank"].mean().sort_values(kind="stable").index
    left_out = f" Left out where they lack a table: {', '.join(sorted(partial))}." * bool(partial)
    for condition in results:
        if (count := len(by_condition[condition])) < len(studies):
            left_out += f" With {condition}, {count} tables count."

    def table(column: str, form: str, title: str, note: str, sign: int = 0) -> Table:
        wide = numbers.pivot(index="method", columns="condition", values=column)
        wide = wide.loc[order, list(results)]
        cells = wide.map(number, form=form, absent="–")
        cells = cells.rename(columns=lambda name: name.replace(" noise in", ""))
        cells = cells.rename_axis(index="Method", columns=None).reset_index()
        data = numbers[["condition", "method", column, "tables"]]
        name, best = (
            f"{slug}-{column.replace('_', '-')}",
            best_cells(wide.reset_index(drop=True), sign),
        )
        return Table(name, title, note + left_out, cells, data, best=best)

    tests = (
        "Wilcoxon's exact signed-rank test over tables. Since the data pick the best, Holm's "
        "correction is over all pairs of methods in a column."
    )
    tables = [
        table(
            "mean_rank",
            ".2f",
            "Mean rank",
            f"By {metric.name} over seeds on each table; 1 is best.",
            -1,
        ),
        table(
            metric.name,
            metric.form,
            f"Mean {metric.label}",
            f"Each table counts once.{metric.direction}",
            metric.sign,
        ),
        table("p_holm", ".3f", "p-value against the best-ranked method", tests),
    ]
    return tables, sentences, numbers


def _rank_sentence(condition: str, result: pd.DataFrame, metric: Metric) -> str:
    best, second = result.iloc[0], result.iloc[1]
    beaten = int((result["p_holm"] < statistics.LEVEL).sum())
    needed = statistics.fewest_tables(len(result))
    verdict = f"It clearly beats {beaten} of {len(result) - 1} others."
    if best["tables"] < needed:
        verdict = f"Among {len(result)} methods, no lead can be clear on under {needed} tables."
    chance = "more than" if second["p_holm"] < statistics.LEVEL else "within"
    if (tied := result.index[result["mean_rank"] == best["mean_rank"]]).size > 1:
        names = f"{', '.join(tied[:-1])} and {tied[-1]}"
        return f"With {condition}, {names} tie for the best mean rank, {best['mean_rank']:.2f}."
    return (
        f"With {condition}, {best.name} has the best mean rank, {best['mean_rank']:.2f}. Its mean "
        f"lead over {second.name} is {number(second['behind_best'], metric.form)}{metric.unit}: "
        f"{chance} chance (p = {second['p_holm']:.3f}). {verdict}"
    )
