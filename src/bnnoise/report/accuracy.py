"""The tables of one study by level: accuracy, confidence intervals and robustness."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from bnnoise.report import statistics
from bnnoise.report.paper import SERIES, paper_cells
from bnnoise.report.runs import NOISE_TYPES, RATE, TEST_RATE, Level, Study, sort_levels
from bnnoise.report.seeds import Seeds
from bnnoise.report.table import MISSING, NOT_APPLICABLE, Table, best_cells, number

SPREADS = {
    "paper": "the paper's mix of two quantities: for VI, the standard deviation of labels sampled "
    "from the prediction (label_sd), and for the other methods, the standard deviation of the "
    "predicted class's probability over posterior samples (probability_sd)",
    "probability_sd": "probability_sd, the standard deviation of the predicted class's "
    "probability over posterior samples, averaged over test rows",
    "label_sd": "label_sd, the standard deviation of labels sampled from the prediction",
    "draw_accuracy_sd": "draw_accuracy_sd, the standard deviation of posterior samples' accuracy",
}
NO_INTERVAL = "With one seed there is no interval."


def default_spread(study: Study) -> str:
    """Return the key of `SPREADS` that a study shows unless the user chooses another."""
    return "paper" if study.protocol == "paper" else "probability_sd"


def spread_values(runs: pd.DataFrame, spread: str) -> pd.Series:
    """Return each run's value of one of the `SPREADS`, or NaN where it logged none."""
    known = runs.reindex(columns=list(SPREADS))
    if spread == "paper":
        return known["label_sd"].where(runs["method"] == "vi", known["probability_sd"])
    return known[spread]


def _grid(study: Study, noise_type: str) -> tuple[list[str], list[Level]]:
    """Return the series and levels of a table's CSV. A replication has all of the paper's."""
    runs = study.of(noise_type)
    series = [name for name in study.series if name in set(runs["series"])]
    if not study.replicates_paper:
        return series, study.levels(noise_type)
    series += [name for method, name in SERIES.items() if method not in set(runs["method"])]
    first = [name for name in SERIES.values() if name in series]
    rest = [name for name in series if name not in first]
    return first + rest, sort_levels([*runs["x"], *paper_cells()[RATE]])


def paper_layout(study: Study, noise_type: str, spread: str) -> Table:
    """Tabulate accuracy ± spread by method and level, as the paper's Tables 1 to 3 do.

    A replication has the paper's numbers for its tables, and only the paper's dense network.
    """
    if study.replicates_paper:
        study = replace(study, frame=study.frame[study.is_dense])
    table = by_level(study, noise_type, spread)
    if table.cells.empty:
        return table
    seeds = Seeds(_accuracies(study, noise_type).values())
    numbers = table.numbers.dropna(subset="seeds")
    cells = table.cells.set_index("Method")
    for name, level, accuracy, its_spread, count in numbers.iloc[:, :5].itertuples(index=False):
        text = f"{accuracy:.2f} ± {number(its_spread, absent=NOT_APPLICABLE)}"
        cells.loc[name, study.level_name(level)] = text + seeds.mark(int(count))
    note = (
        f"{seeds.note} The ± is not a confidence interval, and is on a scale of 0 to 1, not in "
        f"percent. It is {SPREADS[spread]}."
    )
    axis = study.axis.replace(RATE, "noise rate")
    for heading, column, meaning in (
        ("−r", "minus_r", "minus the Pearson correlation of accuracy"),
        ("r_std", "r_std", "the correlation of the ±"),
    ):
        values = numbers.groupby("method")[column].first()
        if values.count():
            cells[heading] = values.map(lambda value: number(value, absent=NOT_APPLICABLE))
            note += f" {heading} is {meaning} with the {axis}."
    title = table.title
    if study.replicates_paper:
        title = f"Table {_position(noise_type)}. {title}"
    return replace(table, title=title, note=note, cells=cells.reset_index())


def by_level(study: Study, noise_type: str, spread: str) -> Table:
    """Tabulate accuracy by method and level, as mean ± standard deviation over seeds.

    Its CSV also has `spread`, which is one of the `SPREADS`, and the paper's correlations.
    """
    accuracies = _accuracies(study, noise_type)
    seeds, levels = Seeds(accuracies.values()), study.levels(noise_type)
    ran = {name for name, _ in accuracies}
    names = [name for name in _grid(study, noise_type)[0] if name in ran]
    rows, means = [], []
    for name in names:
        row = [accuracies.get((name, level), pd.Series(dtype=float)) for level in levels]
        texts = [seeds.mean_and_deviation(each, ".2f") if len(each) else MISSING for each in row]
        rows.append([name, *texts])
        of_levels = pd.Series([each.mean() for each in row], levels)
        means.append(_mask_chance(study, noise_type, of_levels))
    axis, noise = study.axis.replace(RATE, "noise rate"), f"noise in {NOISE_TYPES[noise_type]}"
    if study.axis == TEST_RATE and rows:
        axis, noise = "test noise rate", study.training_noise(noise_type)
    return Table(
        f"{study.slug}-table{_position(noise_type)}",
        f"Accuracy (%) by {axis}, with {noise}",
        seeds.note_with_deviation if rows else "",
        pd.DataFrame(rows, columns=["Method", *map(study.level_name, levels)]),
        _numbers_by_level(study, noise_type, spread) if rows else pd.DataFrame(),
        best=best_cells(pd.DataFrame(means)),
    )


def _position(noise_type: str) -> int:
    """Return the number of the paper's table for a type of noise."""
    return list(NOISE_TYPES).index(noise_type) + 1


def _accuracies(study: Study, noise_type: str) -> dict[tuple[str, Level], pd.Series]:
    """Return the accuracy in percent by seed, for each series and level that has runs."""
    runs = study.of(noise_type).set_index("seed")
    return {key: 100 * cell for key, cell in runs.groupby(["series", "x"], sort=False)["accuracy"]}


def _numbers_by_level(study: Study, noise_type: str, spread: str) -> pd.DataFrame:
    """Summarise accuracy and spread, with a row for each series and level."""
    runs = study.of(noise_type)
    runs = runs.assign(accuracy_percent=100 * runs["accuracy"], spread=spread_values(runs, spread))
    series, levels = _grid(study, noise_type)
    numeric_levels = [np.nan if isinstance(level, str) else level for level in levels]
    numbers = []
    for name in series:
        groups = runs[runs["series"] == name].groupby("x", sort=False)
        cells = groups[["accuracy_percent", "spread"]].mean().assign(seeds=groups.size())
        cells = cells.reindex(levels)
        cells["minus_r"] = -statistics.correlation(numeric_levels, cells["accuracy_percent"])
        cells["r_std"] = statistics.correlation(numeric_levels, cells["spread"])
        cells["accuracy_sd"] = groups["accuracy_percent"].std()
        tidy = cells.rename_axis(study.axis).reset_index()
        tidy.insert(0, "method", name)
        numbers.append(tidy)
    return pd.concat(numbers)


def _mask_chance(study: Study, noise_type: str, by_level: pd.Series) -> list[float]:
    """Put NaN at the levels where every method is guessing, so that none is marked as the best."""
    is_chance = [(noise_type, level) in study.chance_conditions for level in by_level.index]
    return by_level.mask(is_chance).tolist()


def intervals(study: Study) -> Table:
    """Tabulate the study's metric, as means over seeds with 95% confidence intervals."""
    metric = study.metric
    scores = [
        (noise_type, name, level, values)
        for noise_type, level in study.conditions
        for name, values in metric.scaled(study.by_seed(noise_type, level, metric.name)).items()
    ]
    title = f"Mean {metric.label} over seeds"
    return _means_table(study, "intervals", title, metric.direction, scores, metric.sign)


def robustness(study: Study) -> list[Table]:
    """Tabulate the accuracy lost to noise, pairing each seed's noisy run with its clean run."""
    measures = {
        "relative-loss": (statistics.relative_loss, "Relative", "(clean − noisy accuracy)"),
        "equalised-loss": (statistics.equalised_loss, "Equalised", "(1 − noisy accuracy)"),
    }
    clean = clean_accuracy(study)
    tables = []
    for slug, (loss, adjective, numerator) in measures.items():
        losses = [
            (noise_type, name, level, 100 * values)
            for noise_type, level in study.conditions
            for name, values in loss(clean, study.by_seed(noise_type, level, "accuracy")).items()
            if level and values.notna().any()
        ]
        if losses:
            title = f"{adjective} loss of accuracy (%)"
            note = f"The loss is {numerator} / clean accuracy. Lower is better."
            tables.append(_means_table(study, slug, title, note, losses, sign=-1))
    return tables


def clean_accuracy(study: Study) -> pd.DataFrame:
    """Return the accuracy without noise, with a row for each seed and a column for each series.

    At a rate of 0, all noise types give the same run.
    """
    runs = study.frame[(study.frame["x"] == 0) & (study.axis == RATE)]
    return runs.pivot_table(index="seed", columns="series", values="accuracy")


def interval_note(means: Iterable[statistics.Mean], meaning: str) -> str:
    """Explain the ± with `meaning` if any mean has one, and say why the other means have none."""
    means = list(means)
    without = {mean.size for mean in means if np.isnan(mean.margin)}
    sentences = [meaning] if any(not np.isnan(mean.margin) for mean in means) else []
    if 1 in without:
        sentences.append(NO_INTERVAL)
    if max(without, default=0) > 1:
        sentences.append("Seeds that all give the same value give no interval.")
    return " ".join(sentences)


def _means_table(
    study: Study, slug: str, title: str, note: str, values: list[tuple], sign: int
) -> Table:
    """Tabulate tuples of a noise type, a series, a level and the values by seed.

    `sign` is 1 if the highest mean is the best, and −1 if the lowest is.
    """
    seeds = Seeds(by_seed for *_, by_seed in values)
    means = [(kind, name, level, statistics.mean(each)) for kind, name, level, each in values]
    form = study.metric.form
    numbers = pd.DataFrame(
        [(*keys, m.value, m.value - m.margin, m.value + m.margin, m.size) for *keys, m in means],
        columns=["noise_type", "method", study.axis, "mean", "low", "high", "seeds"],
    )
    found = {(kind, name, level): mean for kind, name, level, mean in means}
    levels = sort_levels(level for _, _, level in found)
    rows: list[list[str]] = []
    best: set[tuple[int, int]] = set()
    for kind in study.noise_types:
        scores = {}
        for name in study.series:
            row = [found.get((kind, name, level)) for level in levels]
            if any(row):
                of_levels = pd.Series([mean.value if mean else np.nan for mean in row], levels)
                scores[len(rows)] = _mask_chance(study, kind, of_levels)
                texts = [m.text(form) + seeds.mark(m.size) if m else MISSING for m in row]
                rows.append([kind, name, *texts])
        best |= best_cells(pd.DataFrame(scores).T, sign, shift=2, form=form)
    cells = pd.DataFrame(rows, columns=["Noise in", "Method", *map(study.level_name, levels)])
    meaning = "The ± is a 95% confidence interval over seeds (Student's t)."
    note = f"{note} {seeds.note} {interval_note(found.values(), meaning)}".strip()
    return Table(f"{study.slug}-{slug}", title, note, cells, numbers, 2, best)
