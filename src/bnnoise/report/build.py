"""The assembly of a report from its sections, and the writing of its files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from bnnoise import parallel
from bnnoise.data.notes import abridge
from bnnoise.data.task import Task
from bnnoise.errors import InputError
from bnnoise.output import page
from bnnoise.output.folders import write_files
from bnnoise.output.text import markdown, to_csv
from bnnoise.plural import counted
from bnnoise.report import accuracy, noisy_test_rows, standard, uncertainty, winners
from bnnoise.report.claims import claims
from bnnoise.report.drawing import RECORD, Picture, PlannedFigure, draw_all, render
from bnnoise.report.glossary import glossary
from bnnoise.report.metric import Metric, choose_metrics
from bnnoise.report.number_plots import NumberPlots
from bnnoise.report.paper import compare_with_paper
from bnnoise.report.plots import Plots
from bnnoise.report.ranks import CAPTION, diagram
from bnnoise.report.runs import RATE, Runs, Study, collect, studies
from bnnoise.report.series import is_of_method
from bnnoise.report.styles import Look, looks
from bnnoise.report.table import Table
from bnnoise.report.uncertainty_plots import UncertaintyPlots
from bnnoise.study.result import StoredRun

PARTS = ("tables", "figures")
# The columns of CSV files that name a series.
_SERIES_COLUMNS = ("method", "best", "other")
_PLOTS = {Task.CLASSIFICATION: Plots, Task.REGRESSION: NumberPlots}


@dataclass
class Section:
    """The part of a report about one study, or about a summary of several.

    The `headline` tables are those that the command prints. `pictures` has each figure's caption,
    PNG and width in inches, and `stems` has the paths of their files without a suffix. `about`
    fills in the rest: the `subject` that captions name, the names of the `studies` by their slugs,
    and the series' `full_names` in CSV files.
    """

    title: str
    slug: str
    sentences: list[str]
    tables: list[Table]
    headline: list[Table]
    pictures: list[tuple[str, bytes, float]] = field(default_factory=list)
    stems: list[str] = field(default_factory=list)
    subject: str = ""
    studies: dict[str, str] = field(default_factory=dict)
    full_names: dict[str, str] = field(default_factory=dict)

    def about(self, *studies: Study) -> "Section":
        """Note which studies the section is about, for its captions and CSV files. Return it."""
        self.studies = {study.slug: study.name for study in studies}
        names = self.studies.values()
        self.subject = studies[0].title if len(studies) == 1 else abridge(names, 6)
        self.full_names = {key: name for each in studies for key, name in each.full_names.items()}
        return self

    @property
    def shown_tables(self) -> list[Table]:
        """The tables that have rows."""
        return [table for table in self.tables if len(table.cells)]

    def stem(self, figure: str) -> str:
        """Return the path of a figure's files, without a suffix."""
        return f"figures/{self.slug}-{figure}"


@dataclass
class Report:
    """A report's sections, notes, glossary (`terms`) and files, the last by their relative paths.

    The first `leading` sections summarise the others over several tables.
    """

    sections: list[Section] = field(default_factory=list)
    leading: int = 0
    notes: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)
    look: Look = field(default_factory=dict)

    @property
    def overview(self) -> list[Section]:
        """The sections that the page opens with and the command prints."""
        summaries = self.sections[: self.leading]
        return summaries + [s for s in self.sections[self.leading :] if s.headline]

    @property
    def opened(self) -> list[Section]:
        """The sections that are unfolded at first: the overview, and all about its studies."""
        slugs = {section.slug for section in self.overview}
        return [each for each in self.sections if each.slug in slugs or set(each.studies) <= slugs]

    def add(self, section: Section, drawn: Iterable[tuple[str, str, Figure]] = ()) -> None:
        """Add a section with its tables, and render any figures, each with its name and caption."""
        self.sections.append(section)
        full_names = dict.fromkeys(_SERIES_COLUMNS, section.full_names)
        for table in section.tables:
            if len(table.numbers):
                self.files[f"tables/{table.slug}.csv"] = to_csv(table.numbers.replace(full_names))
        for table in section.shown_tables:
            captioned = replace(table, subject=section.subject or section.title)
            self.files[f"tables/{table.slug}.tex"] = captioned.latex().encode()
        for name, caption, figure in drawn:
            self.add_picture(section, name, caption, render(figure))

    def add_picture(self, section: Section, name: str, caption: str, picture: Picture) -> None:
        """Add a rendered figure to a section."""
        stem = section.stem(name)
        self.files |= {f"{stem}.png": picture.png, f"{stem}.pdf": picture.pdf}
        section.pictures.append((caption, picture.png, picture.inches))
        section.stems.append(stem)

    def html(self, renamed: dict[str, str]) -> bytes:
        """Render the page. `renamed` maps each file to the name that it was written under."""
        return page.render("report.html", report=self, look=self.look, renamed=renamed)

    def write(self, folder: Path) -> dict[str, str]:
        """Write the files, and remove those that an earlier report left in the folder.

        A file that the user edited is kept, and the new one gets another name. The result maps each
        file to the name that it got.
        """
        used = write_files(folder, self.files, tidied=PARTS)
        any_renamed = list(used) != list(used.values())
        if any_renamed and self.files.get("report.html") == self.html({}):
            # The page must link to the new files, and not to those that the user edited.
            write_files(folder, {"report.html": self.html(used)})
        return used


def build(
    stored: list[StoredRun],
    draws: Callable[[str], list[float]],
    spread: str | None = None,
    x: str | None = None,
    metric: str | Sequence[str] | None = None,
    better: str | None = None,
    *,
    earlier: Path | None = None,
) -> Report:
    """Build the report on some stored runs.

    `draws` returns the accuracies of a run's posterior samples, given the run's id. `spread`, `x`,
    `metric` and `better` are the flags of `bnnoise report`. A figure in the folder `earlier` is
    reused if what it shows has not changed.
    """
    runs = collect(stored)
    axis = _axis(runs, x)
    if spread not in (None, *accuracy.SPREADS):
        raise InputError(f"--spread is one of {', '.join(accuracy.SPREADS)}, and not {spread!r}.")
    metrics = _metrics_by_task(runs, metric, better)
    # A user who names several metrics wants to see them side by side.
    side_by_side = metric is not None and max(map(len, metrics.values())) > 1
    first, *more = (each for its_metrics in metrics.values() for each in its_metrics)
    found = [
        replace(study, metric=metrics[study.task][0])
        for study in studies(runs, axis, first, more)
        if study.task in metrics
    ]
    shifted = noisy_test_rows.sweeps_of_test_noise(runs)
    whole = uncertainty.with_all_runs(found, runs)
    shown = found + whole + shifted
    look = looks(pd.concat([study.frame[["method", "series"]] for study in shown]))
    notes = [f"The report covers {counted(len(runs.frame), 'finished run')}.", *runs.notes]
    report = Report(notes=notes, terms=glossary(set(runs.frame["method"]), set(metrics)), look=look)
    if others := [key for key in runs.swept() if key not in (axis, RATE)]:
        notes.append(f"Runs that differ in {', '.join(others)} are never averaged.")
        notes.append(f"To plot against such a setting, add --x {others[0]}.")
    summarised, planned = set(), []
    for title, slug, group in winners.group_by_settings(found):
        planned.append(_summary(title, slug, group, metrics[group[0].task], side_by_side, look))
        summarised |= {study.slug for study in group}
    report.leading = len(planned)
    sections = parallel.map_in_workers(
        lambda index: _section(found[index], spread, metrics[found[index].task]),
        range(len(found)),
        brief=True,
    )
    on_uncertainty = _on_uncertainty(whole, look, runs)
    for study, section, follows in zip(found, sections, on_uncertainty, strict=True):
        if side_by_side:
            section.headline = section.tables[:1]
        elif study.slug in summarised and not study.replicates_paper:
            section.headline = []
        its_spread = spread or accuracy.default_spread(study)
        plots = _PLOTS[study.task](
            study.about(study.metric), look, its_spread, runs.curves, cache(draws)
        )
        planned.append((section.about(study), plots.recipes() if study.has_scores else []))
        if follows[0].sentences or follows[0].tables:
            planned.append(follows)
    planned += [_on_test_noise(study, look, runs) for study in shifted]
    by_stem = {section.stem(each.name): each for section, figures in planned for each in figures}
    pictures, report.files[RECORD] = draw_all(by_stem, earlier)
    for section, figures in planned:
        report.add(section)
        for each in figures:
            report.add_picture(section, each.name, each.caption, pictures[section.stem(each.name)])
    report.files["runs.csv"] = to_csv(runs.with_defaults())
    report.files["tables.md"] = _markdown(report).encode()
    report.files["report.html"] = report.html({})
    return report


def _metrics_by_task(
    runs: Runs, names: str | Sequence[str] | None, better: str | None
) -> dict[Task, list[Metric]]:
    """Choose each task's metrics. A task whose runs have none of the named ones is left out."""
    by_task = runs.by_task()
    if names is None or len(by_task) == 1:
        return {
            t: choose_metrics(own.frame, own.metrics, names, better) for t, own in by_task.items()
        }
    wanted = [each.name for each in choose_metrics(runs.frame, runs.metrics, names, better)]
    return {
        task: choose_metrics(own.frame, own.metrics, logged, better)
        for task, own in by_task.items()
        if (logged := [name for name in wanted if name in own.metrics])
    }


def _axis(runs: Runs, chosen: str | None) -> str:
    """Choose the x axis: the noise rate, unless the user named another or swept only another."""
    if chosen:
        return runs.column(chosen)
    swept = [key for key in runs.swept() if key != "noise.code"]
    return swept[0] if len(swept) == 1 and not is_of_method(swept[0]) else RATE


def _summary(
    title: str, slug: str, group: list[Study], metrics: list[Metric], side_by_side: bool, look: Look
) -> tuple[Section, list[PlannedFigure]]:
    """Make the section that compares the methods over several tables, and plan its figure."""
    by_data_set = standard.methods_by_data_sets(group, metrics, slug)
    scored = [study.about(metrics[0]) for study in group if study.has_scores]
    ranked, sentences, ranks = winners.rank_over_tables(scored, slug)
    headline = by_data_set if side_by_side else ranked[:1] or by_data_set[:1]
    section = Section(title, slug, sentences, [*by_data_set, *ranked], headline).about(*group)
    figure = PlannedFigure(
        "ranks", CAPTION, partial(diagram, ranks, look), f"{ranks.to_csv()} {look}"
    )
    return section, [figure] if ranked else []


def _section(study: Study, spread: str | None, metrics: Sequence[Metric] = ()) -> Section:
    """Make the sentences and tables about one study. The first is the table of all `metrics`."""
    by_metric = standard.methods_by_metrics(study, list(metrics) or [study.metric])
    if not study.has_scores:
        return Section(study.title, study.slug, [], [by_metric], [by_metric])
    study = study.about(study.metric)
    means = accuracy.intervals(study)
    paired, sentences = winners.compare_on_one_table(study)
    if study.metric != Metric():
        has_one_level = study.task is Task.REGRESSION and study.frame["x"].nunique() == 1
        headline = [by_metric if has_one_level else means]
        return Section(study.title, study.slug, sentences, [by_metric, means, *paired], headline)
    has_papers_layout = bool(spread or study.replicates_paper)
    layout = accuracy.paper_layout if has_papers_layout else accuracy.by_level
    spread = spread or accuracy.default_spread(study)
    by_level = [layout(study, kind, spread) for kind in study.noise_types]
    tables = [by_metric, *by_level, means]
    if study.replicates_paper and (comparison := compare_with_paper(study)):
        tables.append(comparison[0])
        sentences.append(comparison[1])
    tables += [*paired, *accuracy.robustness(study)]
    if verdicts := claims(study):
        tables.append(verdicts)
    headline = [table for table in by_level if len(table.cells)]
    if study.replicates_paper and not study.is_dense.all():
        # The paper's tables leave the other networks out.
        headline.append(by_metric)
    elif not has_papers_layout and study.frame["x"].nunique() == 1:
        headline = [by_metric]
    return Section(study.title, study.slug, sentences, tables, headline)


def _on_uncertainty(
    found: list[Study], look: Look, runs: Runs
) -> list[tuple[Section, list[PlannedFigure]]]:
    """Make the section on each study's uncertainty, and plan its figures."""
    slugs = [f"{study.slug}-uncertainty" for study in found]
    findings = parallel.map_in_workers(
        lambda index: uncertainty.findings(found[index], slugs[index]),
        range(len(found)),
        brief=True,
    )
    return [
        (
            Section(f"{uncertainty.TITLE} ({study.title})", slug, *its_findings).about(study),
            UncertaintyPlots(uncertainty.with_counts(study), look, runs.curves).recipes(),
        )
        for study, slug, its_findings in zip(found, slugs, findings, strict=True)
    ]


def _on_test_noise(study: Study, look: Look, runs: Runs) -> tuple[Section, list[PlannedFigure]]:
    """Make the section on a study along the test noise, and plan its figure."""
    title, slug = f"{noisy_test_rows.TITLE} ({study.title})", f"{study.slug}-test-noise"
    section = Section(title, slug, *noisy_test_rows.findings(study, slug)).about(study)
    return section, [UncertaintyPlots(study, look, runs.curves).under_test_noise()]


def _markdown(report: Report) -> str:
    """Render the notes, sentences and tables as one Markdown document."""
    parts = ["# Results\n", markdown(" ".join(report.notes)) + "\n"]
    for section in report.sections:
        parts.append(f"## {markdown(section.title)}\n")
        parts.append("".join(f"- {markdown(sentence)}\n" for sentence in section.sentences))
        parts += [table.markdown() for table in section.shown_tables]
    return "\n".join(parts)
